"""What a column is good for."""

import re
from collections import Counter

import numpy as np

from cvx2.core.cells import key
from cvx2.numerics.arrays import Array
from cvx2.tables.numbers import Parsed
from cvx2.tables.table import PREDICTION

NUMBER, CATEGORY = "number", "category"
MAX_CATEGORIES = 50
_ID_WORDS = {"id", "uuid", "guid", "identifier"}
_SERIAL_WORDS = {"index", "idx", "row", "no", "nr", "number", "key", "code", "unnamed"}
_UNIT = re.compile(r"[-+]?[\d.,]+ ?[^\d\s]{1,5}")
_DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?|\d\d?[ -][a-z]{3,9}[ -]\d{2,4})"
    r"([t ]\d\d?:.*)?"
)


def role(name: str, cells: Array, column: Parsed, *, forced: bool = False) -> str:
    """NUMBER, CATEGORY, or the reason to leave the column out. `forced` overrules most reasons."""
    present = int((~column.missing).sum())
    if not present:
        return "empty"
    if not forced and re.fullmatch(rf"{PREDICTION}(_\d+)?", key(name)):
        return "an earlier prediction"
    if not forced and _is_identifier(name, column):
        return "an identifier"
    if not column.text.any():
        values = column.values[int("," in column.marks)][column.numeric]
        return "constant" if values.min() == values.max() else NUMBER
    counts = category_counts(cells, column)
    words = Counter(map(key, cells[column.text][:1000].tolist()))
    # "0", "1", "2", "3+" are categories; a rare word among numbers is a mistake to point out.
    if column.numeric.sum() >= 0.8 * present and (len(counts) > 10 or min(words.values()) < 3):
        return NUMBER
    if len(words) <= 3 and len(counts) > 20 and not forced:  # measurements, and words such as <0.1
        return NUMBER
    if len(counts) == 1 and not column.missing.any():
        return "constant"
    if forced:
        return CATEGORY
    if 2 * sum(bool(_DATE.fullmatch(word)) for word in words) > len(words):
        return "dates"
    if len(counts) <= min(MAX_CATEGORIES, present / 2):
        return CATEGORY
    return "numbers with a unit in each cell" if all(map(_UNIT.fullmatch, words)) else "free text"


def category_counts(cells: Array, column: Parsed) -> Counter[str]:
    """How often each value occurs, whatever its spelling."""
    counts: Counter[str] = Counter()
    for cell, count in Counter(cells[~column.missing].tolist()).items():
        counts[key(cell)] += count
    return counts


def _is_identifier(name: str, column: Parsed) -> bool:
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())
    ends = {*words[:1], *words[-1:]}
    values = column.values[0][column.numeric]
    if (values % 1 != 0).any():  # NaN too, which is a decimal comma
        return False
    if ends & _ID_WORDS:
        return True
    if column.text.any() or len(np.unique(values)) < len(column.missing):
        return False
    consecutive = len(values) >= 8 and np.ptp(values) == len(values) - 1
    return bool(consecutive or ends & _SERIAL_WORDS or name in ("#", "(column 1)"))
