"""Columns of text as numbers, with the decimal mark settled from the whole file."""

from collections.abc import Sequence, Set
from dataclasses import dataclass

import numpy as np

from cvx2.core import limits
from cvx2.core.cells import MISSING, key, readings
from cvx2.core.errors import InputError
from cvx2.numerics.arrays import Array
from cvx2.tables.table import Table

MARKS = (".", ",")


@dataclass(frozen=True, eq=False)
class Parsed:
    """One column under each decimal mark. NaN stands for a cell that is no number under it."""

    values: Array  # 2 x rows, in the order of MARKS
    missing: Array  # the mask of cells that say they have no value

    @property
    def numeric(self) -> Array:
        return np.asarray(~np.isnan(self.values).all(axis=0))

    @property
    def text(self) -> Array:
        return ~self.numeric & ~self.missing

    @property
    def marks(self) -> set[str]:
        """The decimal marks that some cell cannot be read without."""
        valid = ~np.isnan(self.values)
        return {mark for n, mark in enumerate(MARKS) if (valid[n] & ~valid[1 - n]).any()}


def parse_column(cells: Array, missing: Sequence[str] = (), usual: Set[str] = MISSING) -> Parsed:
    """Both readings of every cell. `missing` has the user's own words for no value."""
    words = usual | set(map(key, missing))
    if not missing and (plain := _parse_plain(cells)) is not None:
        return plain
    positions: dict[str, int] = {}
    inverse = np.array([positions.setdefault(cell, len(positions)) for cell in cells.tolist()])
    values = np.array([readings(cell) for cell in positions], dtype=float).T
    suspects = np.isnan(values).all(axis=0) | bool(missing)
    absent = np.array(
        [bool(s) and key(cell) in words for cell, s in zip(positions, suspects, strict=True)]
    )
    values[:, absent] = np.nan
    return Parsed(values[:, inverse], absent[inverse])


def _parse_plain(cells: Array) -> Parsed | None:
    """The usual case at NumPy's speed: blanks, and numbers as programs write them."""
    blank = cells == ""
    values = np.full((2, len(cells)), np.nan)
    try:
        values[0, ~blank] = cells[~blank].astype(float)
    except ValueError:
        return None
    if np.isinf(values[0]).any() or (np.strings.find(cells, "_") >= 0).any():
        return None
    point = np.strings.find(cells, ".")
    values[1] = np.where(point < 0, values[0], np.nan)
    # Only a point with just three digits after it can be a thousands separator.
    grouped = (point >= 0) & (np.strings.str_len(np.strings.rstrip(cells)) == point + 4)
    grouped &= np.abs(values[0]) >= 1
    values[1, grouped] = [readings(cell)[1] for cell in cells[grouped].tolist()]
    return Parsed(values, np.isnan(values[0]))


def settled(table: Table, parsed: dict[int, Parsed], decimal: str | None) -> dict[int, Array]:
    """The numbers of each column. `parsed` is emptied on the way, to save memory."""
    marks = set().union(*(column.marks for column in parsed.values() if not table.typed))
    return {j: _settle(table, j, parsed.pop(j), marks, decimal) for j in list(parsed)}


def _settle(table: Table, j: int, column: Parsed, marks: set[str], decimal: str | None) -> Array:
    """The numbers of column j, and NaN where they are missing.

    A cell such as 1,234 is read by `decimal`, or else by the other cells of its column, or else
    by the file's `marks`. With no such evidence only a point, outside a semicolon file, is safe.
    """
    if column.text.any():
        i = int(column.text.argmax())
        advice = "correct it, name it with --missing, or give its column to --ignore"
        raise InputError(f"{table.at(i, j)} is not a finite number, as the others are; {advice}")
    point, comma = column.values
    values = np.where(np.isnan(point), comma, point)
    doubtful = ~np.isnan(comma) & (values != comma)
    if doubtful.any():
        evidence = {decimal} if decimal else column.marks or marks
        has_comma = (np.abs(point[doubtful]) > np.abs(comma[doubtful])).any()
        if not evidence and table.delimiter != ";" and not has_comma:
            evidence = {"."}
        if len(evidence) != 1:
            i = int(doubtful.argmax())
            raise InputError(
                f"{table.at(i, j)} could be {point[i]:g} or {comma[i]:g}; "
                "say which mark is decimal with --decimal point or --decimal comma"
            )
        values = np.where(doubtful & (evidence == {","}), comma, values)
    if (huge := np.abs(values) > limits.LARGEST_ENTRY).any():
        raise InputError(
            f"{table.at(int(huge.argmax()), j)} is beyond {limits.LARGEST_ENTRY:g}; "
            "rescale the column, "
            "or name the value with --missing if it stands for no value"
        )
    return values
