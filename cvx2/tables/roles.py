"""What a column's own cells and name say that it is: a quantity, a category, or neither."""

import re
from collections import Counter
from itertools import islice

import numpy as np

from cvx2.numerics.arrays import Array
from cvx2.tables.cells import key
from cvx2.tables.chance import CHANCE, is_erratic
from cvx2.tables.parsing import Parsed
from cvx2.tables.quantities import Notation, symbol_of
from cvx2.tables.row_order import FEW_ROWS, is_run
from cvx2.tables.table import TEXT, Table

QUANTITY = "quantity"
CATEGORY = "category"
BOTH = "quantity and category"
USED = (QUANTITY, CATEGORY, BOTH)  # any other role is the reason to leave the column out

EMPTY = "empty"
CONSTANT = "constant"
FREE_TEXT = "free text"
IDENTIFIER = "an identifier"
INDEX = "the rows' index"
ONLY_LABELLED = "constant on the unlabelled rows"

EXACT_WHOLE = 2**53  # a double holds every whole number up to this
_FEW_VALUES = 10
_FEW_CODES = 50
_FEW_WORDS = 8  # the most distinct words and units that a column of measurements may hold

# What pandas, readr and the exports of R call an index that had no name.
_NAMELESS = re.compile(r"|unnamed: \d+(\.\d+)?|\.\.\.1|__index_level_\d+__|row[._]?names")
_ID_WORDS = "id|uid|uuid|guid|pid|patid|idno|identifier"
_ID = re.compile(rf"^({_ID_WORDS})\b|\b({_ID_WORDS})$|^(index|level 0)$")
_COUNTER = re.compile(
    r"^(|v1|s ?no)$|\b(no|nr|num|number|idx|index|key|seq|sequence|serial|order|row|line"
    r"|obs|observation|record|entry|item|case|sample|subject|patient|participant|respondent)$"
)
_YEAR_OR_AGE = re.compile(r"\b(year|yr|age)\b")


def is_index(table: Table, j: int) -> bool:
    """Whether the file itself calls column j an index, or gives no name to its first column.

    The values must all differ, or else be whole numbers, which repeat where tables were joined.
    """
    if j in table.index:
        return True
    if not all(_NAMELESS.fullmatch(key(title)) for title in islice(table.header, j + 1)):
        return False
    cells = table.text(j).tolist()
    return len(set(cells)) == len(cells) or all(map(str.isdigit, cells))


def of_cells(cells: Array, column: Parsed, *, nominal: bool, forced: bool) -> str:
    """Decide from its cells whether a column is a QUANTITY or a CATEGORY, or why it is left out.

    `nominal` says that the file or the frame calls it categorical, and `forced` that the user has
    asked to use it.
    """
    if column.missing.all():
        return EMPTY
    text = column.text
    coded = cells.dtype == TEXT and _has_long_codes(cells, column)
    if not (nominal or coded or column.has_limits or text.any()):
        return QUANTITY
    sizes = Counter(cells[~column.missing].tolist())
    distinct = len({key(str(cell)) for cell in sizes})
    repeats = 2 * distinct <= sizes.total() or distinct == 1
    if nominal and (repeats or distinct <= _FEW_VALUES):
        return CATEGORY
    if coded:
        return CATEGORY if repeats else QUANTITY if forced else IDENTIFIER
    if not text.any():  # "<30" and ">=30" are categories, and limits among measurements are not
        return CATEGORY if distinct <= _FEW_VALUES and repeats else QUANTITY
    # From here on the column has some text. If it is returned as a QUANTITY, it is later refused
    # with a message that names the cell which is not a number.
    words = Counter(map(key, cells[text][:1000].tolist()))
    plain = column.notation == Notation()
    # "0", "1", "2", "3+" are categories; a rare word among numbers is a mistake to point out.
    rare = text.sum() <= 0.2 * sizes.total()
    if rare and (distinct > _FEW_VALUES or (plain and min(words.values()) < 3)):
        return QUANTITY
    if len(words) <= 3 and distinct > 2 * _FEW_VALUES and not forced:
        return QUANTITY
    if repeats or forced:
        return CATEGORY
    return QUANTITY if _is_mostly_measured(words, text.sum() / sizes.total()) else FREE_TEXT


def _has_long_codes(cells: Array, column: Parsed) -> bool:
    """Whether it holds whole numbers, of which most have more digits than a double keeps."""
    long = np.abs(column.first) > EXACT_WHOLE
    if 2 * np.count_nonzero(long) <= np.count_nonzero(~column.missing):
        return False
    return bool(np.strings.isdigit(np.strings.strip(cells[long], " +-")).all())


def _is_mostly_measured(words: Counter[str], share: float) -> bool:
    """Whether most cells are measurements, beside a few units or words such as "trace".

    `words` are the cells that could not be read, and `share` is their share of the column.
    """
    units = {word: symbol_of(word) for word in words}
    others = sum(count for word, count in words.items() if not units[word]) / words.total()
    return len({units[word] or word for word in words}) <= _FEW_WORDS and others * share < 0.5


def of_numbers(name: str, padded: bool, values: Array, labels: Array) -> str:
    """Decide whether a column of numbers is a QUANTITY, a CATEGORY, BOTH or an IDENTIFIER.

    `padded` says that some cell has a leading zero.
    """
    x = values[~np.isnan(values)]
    if (x % 1).any():
        return QUANTITY
    distinct = np.unique(x)
    named = _ID.search(_words(name))
    if 2 * len(distinct) > len(x):
        # R gives the name X to an index that it reads back.
        counts = len(x) >= FEW_ROWS and (name == "X" or _COUNTER.search(_words(name))) and is_run(x)
        return IDENTIFIER if named or counts else QUANTITY
    if len(distinct) <= 2:
        return QUANTITY
    if named or (padded and len(distinct) > _FEW_CODES):
        return CATEGORY
    few = len(distinct) <= _FEW_CODES
    return BOTH if few and (distinct[0] >= 1000 or is_erratic(values, labels)) else QUANTITY


def is_year_or_age(name: str) -> bool:
    """Whether the name is that of a year or an age.

    Tables are often sorted by such a column, but it is seldom a mere row number.
    """
    return bool(_YEAR_OR_AGE.search(_words(name)))


def _words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).strip().casefold()


def only_where_labelled(values: Array, labels: Array) -> bool:
    """Whether the column is constant on the unlabelled rows, by more than chance.

    Chance is judged by how often the labelled rows have that same value.
    """
    rest = values[labels < 0]
    if len(rest) < FEW_ROWS or len(rest) == len(values) or not _equal(rest, rest[0]).all():
        return False
    return bool(_equal(values[labels >= 0], rest[0]).mean() ** len(rest) < CHANCE)


def _equal(values: Array, value: object) -> Array:
    return np.asarray(values == value if value == value else values != values)
