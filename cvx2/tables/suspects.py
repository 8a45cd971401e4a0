"""Warnings of columns that are used as they are, though they may not be what they seem."""

import re
import warnings

import numpy as np

from cvx2.core.cells import key
from cvx2.numerics.arrays import Array
from cvx2.tables.table import Table

_PADDED = re.compile(r"0\d+")
_SAMPLE = 2000
_SPARE = 10  # labelled rows beyond one for each class: so many seldom agree by chance


def question_numbers(table: Table, j: int, values: Array) -> None:
    """Warn of a spreadsheet's day numbers (a few years' worth, from 2000 to 2040), and of codes."""
    days = values[~np.isnan(values)]
    if (days % 1 != 0).any():
        return
    if len(days) >= 10 and days.min() >= 36_526 and days.max() <= 51_136 and np.ptp(days) < 3660:
        warnings.warn(
            f"{table.at(int(np.nanargmin(values)), j)} and the rest of its column may be dates "
            "saved as day numbers; they are used as numbers unless you pass --ignore",
            stacklevel=3,
        )
    cells = np.strings.strip(table.cells[:, j])
    for i in np.flatnonzero(np.strings.startswith(cells, "0") & (values > 0))[:_SAMPLE]:
        if _PADDED.fullmatch(cells[i]):
            warnings.warn(
                f"{table.at(i, j)} has a leading zero, as a code would; its column is used as a "
                "quantity unless you pass --categorical or --ignore (--use confirms it)",
                stacklevel=3,
            )
            return


def question_copy(table: Table, j: int, codes: Array) -> None:
    """Warn if, in the labelled rows, each class has one value of the column to itself."""
    rows = np.flatnonzero((codes >= 0) & (table.cells[:, j] != ""))
    rows = rows[:: 1 + len(rows) // _SAMPLE]
    pairs = set(zip(table.cells[rows, j].tolist(), codes[rows].tolist(), strict=True))
    classes = len({code for _, code in pairs})
    if classes < 2 or len(pairs) > 4 * classes or len(rows) < classes + _SPARE:
        return
    pairs = {(key(cell), code) for cell, code in pairs}
    if len(pairs) == len({value for value, _ in pairs}) == classes:
        warnings.warn(
            f"{table.path}, column {table.names[j]!r} copies the label, so the model will learn "
            "little else; leave it out with --ignore (--use confirms it)",
            stacklevel=3,
        )
