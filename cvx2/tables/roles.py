"""What a column is good for, and which of its spellings are one value, judged by the labels."""

import re
from collections import Counter
from collections.abc import Callable

import numpy as np
from scipy.special import fdtrc, stdtr

from cvx2.numerics.arrays import Array
from cvx2.tables.cells import key, tidy
from cvx2.tables.schema import Parsed
from cvx2.tables.table import listed

NUMBER, CATEGORY, BOTH = "number", "category", "number and category"
_FEW_ROWS, _FEW_CODES = 8, 50
_ID = re.compile(r"^(id|uuid|guid|identifier)\b|\b(id|uuid|guid|identifier)$")
_UNIT = re.compile(r"[-+]?[\d.,]+ ?[^\d\s]{1,5}")
_DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?|\d\d?[ -][a-z]{3,9}[ -]\d{2,4})"
    r"([t ]\d\d?:.*)?"
)

CHANCE = 1e-3  # a pattern that is less likely than this by chance is taken as real
_COMMON = 3  # rows that a spelling needs before it can be told from another


def of_words(cells: Array, column: Parsed, forced: bool) -> str:
    """NUMBER, CATEGORY, or the reason to leave out a column that has some text."""
    present = [key(cell) for cell in cells[~column.missing].tolist()]
    words = Counter(map(key, cells[column.text][:1000].tolist()))
    distinct = len(set(present))
    # "0", "1", "2", "3+" are categories; a rare word among numbers is a mistake to point out.
    if column.text.sum() <= 0.2 * len(present) and (distinct > 10 or min(words.values()) < 3):
        return NUMBER
    if len(words) <= 3 and distinct > 20 and not forced:  # measurements, and words such as <0.1
        return NUMBER
    if 2 * sum(bool(_DATE.fullmatch(word)) for word in words) > len(words) and not forced:
        return "dates"
    if 2 * distinct <= len(present) or distinct == 1 or forced:
        return CATEGORY
    return "numbers with a unit in each cell" if all(map(_UNIT.fullmatch, words)) else "free text"


def of_numbers(name: str, padded: bool, x: Array, labels: Array) -> str:
    """NUMBER, CATEGORY, BOTH, or a reason. `padded` says that some cell has a leading zero."""
    labels, x = labels[~np.isnan(x)], x[~np.isnan(x)]
    distinct, whole = np.unique(x), not (x % 1).any()
    named = _ID.search(re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).strip().casefold())
    repeated = 2 * len(distinct) <= len(x)
    if whole and named and not repeated:
        return "an identifier"
    if len(x) >= _FEW_ROWS and (reason := _counting(x, labels, whole and len(distinct) == len(x))):
        return reason
    if not (whole and repeated and len(distinct) > 2):
        return NUMBER
    if named or (padded and len(distinct) > _FEW_CODES):
        return CATEGORY
    few = len(distinct) <= _FEW_CODES
    return BOTH if few and (distinct[0] >= 1000 or _is_erratic(x, labels)) else NUMBER


def only_where_labelled(values: Array, labels: Array) -> bool:
    """Whether it is constant on the rows to be labelled, and too seldom so elsewhere for chance."""
    rest = values[labels < 0]
    if len(rest) < _FEW_ROWS or len(rest) == len(values) or not _equal(rest, rest[0]).all():
        return False
    return bool(_equal(values[labels >= 0], rest[0]).mean() ** len(rest) < CHANCE)


def _equal(values: Array, value: object) -> Array:
    return np.asarray(values == value if value == value else values != values)


def _counting(x: Array, labels: Array, unique: bool) -> str | None:
    """Whether x counts rows or time, and so says only when a row was entered.

    A measurement that the table is sorted by has uneven steps, and seldom parts the classes
    exactly. A date as a number is large, and its range is small beside it.
    """
    steps, date = np.diff(x), x.min() >= 3e4 and np.ptp(x) < x.min() / 4
    if unique and np.ptp(x) == len(x) - 1:
        return "an identifier"
    ordered = (steps >= 0).all() or (steps <= 0).all()
    # A sorted sample's steps have a deviation of 1 +- 1/sqrt(n) times their mean.
    even = steps.std() < min(0.7, 1 - 3 / len(x) ** 0.5) * abs(steps.mean())
    if ordered and (date or (unique and even)):
        return "a serial number or a date"
    known, rest = x[labels >= 0], x[labels < 0]
    if min(len(known), len(rest)) < _FEW_ROWS:
        return None
    by_value = labels[labels >= 0][np.argsort(known, kind="stable")]
    parted = not (x % 1).any() and np.count_nonzero(np.diff(by_value)) < len(set(by_value))
    outside = ((rest < known.min()) | (rest > known.max())).mean() > 0.8
    return "outside its labelled values on the other rows" if outside and (date or parted) else None


def _is_erratic(x: Array, labels: Array) -> bool:
    """Whether a mean for each value fits the labels far better than a cubic does: an F-test."""
    values, groups = np.unique(x[labels >= 0], return_inverse=True)
    if (extra := len(values) - 4) < 1 or (free := len(groups) - len(values)) < 1:
        return False
    Y = labels[labels >= 0, None] == np.unique(labels[labels >= 0])
    designs = np.vander(np.linspace(-1, 1, len(values)), 4)[groups], np.eye(len(values))[groups]
    smooth, own = (((D @ np.linalg.lstsq(D, 1.0 * Y)[0] - Y) ** 2).sum() for D in designs)
    return bool(fdtrc(extra, free, (smooth - own) / extra / (own / free + 1e-9)) < CHANCE)


def values_of(cells: Array, keep: str | None, others: Callable[[], Array]) -> dict[str, list[str]]:
    """Each value's name, and its spellings with the commonest first.

    Spellings with one `key` are merged under it, unless they go with different rows of `others()`,
    in which NaN is unknown. 1,000 is never merged with 1.
    """
    groups: dict[str, Counter[str]] = {}
    raw: dict[str, list[str]] = {}
    for cell, count in Counter(cells.tolist()).items():
        groups.setdefault(key(cell, keep), Counter())[tidy(cell)] += count
        raw.setdefault(tidy(cell), []).append(cell)
    found: dict[str, list[str]] = {}
    for name, counts in groups.items():
        spelt = [text for text, _ in counts.most_common()]
        usual = [text for text in spelt if len(spelt) > 1 and counts[text] >= _COMMON]
        common = [np.isin(cells, raw[text]) for text in usual]
        apart = any(_differ(others()[common[0]], others()[rows]) for rows in common[1:])
        if apart or (len(spelt) > 1 and any(text.endswith(",000") for text in spelt)):
            found |= {text: [text] for text in spelt}
        else:
            found[name] = spelt
    return found


def merges(what: str, values: dict[str, list[str]]) -> list[str]:
    """A note on the values that have several spellings, if there are any."""
    merged = [spelt for spelt in values.values() if len(spelt) > 1]
    by_case = all(len({text.casefold() for text in spelt}) == 1 for spelt in merged)
    shown = [f"{listed([*map(repr, rest)], 3)} read as {first!r}" for first, *rest in merged[:4]]
    more = f" and {len(merged) - 4} more" * (len(merged) > 4)
    flag = "--keep-case" if by_case else "--exact-spelling"
    return [f"{what} {', '.join(shown)}{more} ({flag} keeps them apart)"] * bool(merged)


def _differ(A: Array, B: Array) -> bool:
    """Whether some column has another mean in A than in B, by Student's test."""
    with np.errstate(all="ignore"):
        m, n = (np.isfinite(M).sum(axis=0) for M in (A, B))
        a, b = np.nansum(A, axis=0) / m, np.nansum(B, axis=0) / n
        squares = np.nansum((A - a) ** 2, axis=0) + np.nansum((B - b) ** 2, axis=0)
        # Half a row of the other kind keeps a few rows that agree from counting as certain.
        error = np.sqrt((squares + (a - b) ** 2 / 2) / (m + n - 2) * (1 / m + 1 / n))
        return bool((2 * stdtr(m + n - 2, -np.abs(a - b) / error) * A.shape[1] < CHANCE).any())
