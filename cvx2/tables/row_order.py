"""Columns that may only record the order of the rows, as serial numbers and time stamps do.

No look tells such a column from a measurement that the table is sorted by. So it is judged by
what would follow from using it, and from leaving it out.
"""

from enum import Enum

import numpy as np

from cvx2.numerics.arrays import Array
from cvx2.tables.chance import predicts

FEW_ROWS = 8  # fewer show no order
_STEADY = 0.99  # the correlation with the row number. A sorted normal sample has about 0.98
_OUTSIDE = 0.8  # of the rows to be labelled


class Verdict(Enum):
    """What to do with a column. The value is the reason that the report gives."""

    USE = "it is no doubtful column"
    USE_HERE = "it is right for this table's rows, but may mislead a saved model"
    ORDER = "follows the order of the rows"
    OUTSIDE = "outside its labelled values on the other rows"
    ASK = "the table cannot tell"


def judge(values: Array, labels: Array, *, dated: bool, measured: bool, saving: bool) -> Verdict:
    """`labels` are class numbers, and -1 for a row to be labelled. Missing values are NaN.

    `dated` says that the values are dates, `measured` that the column's name is a measurement's,
    and `saving` that the model is meant for other rows.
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
    """The share of the rows to be labelled that lie beyond the others. NaN if either is none."""
    known = x[y >= 0]
    rest = x[y < 0]
    if not len(known) or not len(rest):
        return np.nan
    return np.count_nonzero((rest < known.min()) | (rest > known.max())) / len(rest)


def _is_sorted(x: Array) -> bool:
    """Whether it only rises or only falls, and does so in about every other row at least."""
    rises = np.count_nonzero(x[1:] > x[:-1])
    falls = np.count_nonzero(x[1:] < x[:-1])
    return bool(min(rises, falls) == 0 and 2 * (1 + rises + falls) >= len(x))


def _is_steady(x: Array) -> bool:
    """Whether it grows in step with the row number, as a count or a clock does."""
    return bool(abs(np.corrcoef(x, np.arange(len(x)))[0, 1]) > _STEADY)


def _parts_classes(x: Array, y: Array) -> bool:
    """Whether each class has one stretch of it, as when rows were entered class by class."""
    ordered = y[y >= 0][np.argsort(x[y >= 0], kind="stable")]
    return 0 < int(np.count_nonzero(np.diff(ordered))) < len(np.unique(ordered))
