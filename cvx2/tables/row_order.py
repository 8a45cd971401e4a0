"""Columns that may only record the order of the rows, as serial numbers and time stamps do.

The values alone cannot tell such a column from a measurement that the table is sorted by. So it is
judged by what would follow from using it, and from leaving it out.
"""

from enum import Enum

import numpy as np

from cvx2.numerics.arrays import Array
from cvx2.tables.chance import predicts

FEW_ROWS = 8  # fewer rows than this cannot show an order
# A column grows steadily if its correlation with the row number is above this. A sorted normal
# sample has about 0.98.
_STEADY = 0.99
# A column is "outside" if more than this fraction of the unlabelled rows lie beyond the labelled
# rows' range.
_OUTSIDE = 0.8


class Verdict(Enum):
    """What to do with a column. The value is the reason that the report gives."""

    USE = "it is no doubtful column"
    USE_HERE = "it is right for this table's rows, but may mislead a saved model"
    ORDER = "follows the order of the rows"
    OUTSIDE = "outside its labelled values on the other rows"
    ASK = "the table cannot tell"


def judge(values: Array, labels: Array, *, dated: bool, measured: bool, saving: bool) -> Verdict:
    """Decide whether to use a numeric column that may only record the order of the rows.

    `labels` are class numbers, with -1 for an unlabelled row. Missing values are NaN. `dated` says
    that the values are dates, `measured` that the column is named like a measurement, and `saving`
    that the model will be used on other rows.
    """
    present = ~np.isnan(values)
    x = values[present]
    y = labels[present]
    if len(x) < FEW_ROWS:
        return Verdict.USE
    share = _share_outside(x, y)
    outside = share > _OUTSIDE and FEW_ROWS <= np.count_nonzero(y < 0) <= len(y) - FEW_ROWS
    run = is_run(x)
    in_order = _is_sorted(x)
    if not (run or in_order or outside):
        return Verdict.USE
    counts = run or (in_order and _is_steady(x))
    doubtful = dated or _parts_classes(x, y) or (counts and (outside or not measured))
    if not (doubtful or outside):
        return Verdict.USE
    among = share <= 0.5 and not saving
    if not predicts(x, y):
        if among and not (run and x.min() in (0, 1)):
            return Verdict.USE
        return Verdict.ORDER if doubtful else Verdict.OUTSIDE
    if not doubtful:
        return Verdict.USE
    if among:
        return Verdict.USE_HERE
    return Verdict.OUTSIDE if outside and not saving else Verdict.ASK


def is_run(x: Array) -> bool:
    """Whether these are consecutive whole numbers, each once, in any order."""
    if x.max() - x.min() != len(x) - 1:
        return False
    return not (x % 1).any() and len(np.unique(x)) == len(x)


def _share_outside(x: Array, y: Array) -> float:
    """The fraction of unlabelled rows outside the labelled rows' range, or NaN without both."""
    known = x[y >= 0]
    rest = x[y < 0]
    if not len(known) or not len(rest):
        return np.nan
    return np.count_nonzero((rest < known.min()) | (rest > known.max())) / len(rest)


def _is_sorted(x: Array) -> bool:
    """Whether the values never fall or never rise, and change in at least about half the rows."""
    rises = np.count_nonzero(x[1:] > x[:-1])
    falls = np.count_nonzero(x[1:] < x[:-1])
    return bool(min(rises, falls) == 0 and 2 * (1 + rises + falls) >= len(x))


def _is_steady(x: Array) -> bool:
    """Whether it grows in step with the row number, as a count or a clock does."""
    return bool(abs(np.corrcoef(x, np.arange(len(x)))[0, 1]) > _STEADY)


def _parts_classes(x: Array, y: Array) -> bool:
    """Whether each class fills one interval of x, as when rows were entered class by class."""
    ordered = y[y >= 0][np.argsort(x[y >= 0], kind="stable")]
    return 0 < int(np.count_nonzero(np.diff(ordered))) < len(np.unique(ordered))
