"""Columns as numbers, with the decimal mark settled from the whole file."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from cvx2.core import limits
from cvx2.core.errors import InputError
from cvx2.numerics.arrays import Array
from cvx2.tables.cells import MISSING, key, readings
from cvx2.tables.table import TEXT, Table


class Parsed(NamedTuple):
    """One column under each decimal mark. NaN stands for a cell that is no number under it."""

    point: Array
    comma: Array
    missing: Array  # the mask of cells that say they have no value

    @property
    def text(self) -> Array:
        return np.isnan(self.point) & np.isnan(self.comma) & ~self.missing

    @property
    def marks(self) -> set[str]:
        """The decimal marks that some cell cannot be read without."""
        point, comma = ~np.isnan(self.point), ~np.isnan(self.comma)
        return {mark for mark, only in ((".", point > comma), (",", comma > point)) if only.any()}


def parse_column(cells: Array, missing: Sequence[str] = ()) -> Parsed:
    """Both readings of every cell. `missing` has the user's own words for no value."""
    if cells.dtype != TEXT:
        named = [readings(word)[0] or 0.0 for word in missing if readings(word)[0] is not None]
        values = np.where(np.isin(cells, named), np.nan, cells) if named else cells
        return Parsed(values, values, np.isnan(values))
    with suppress(ValueError):  # the usual case, at NumPy's speed
        point = np.where(cells == "", "nan", cells).astype(float)
        if not (missing or np.isinf(point).any() or np.strings.count(cells, "_").any()):
            place = np.strings.find(cells, ".")
            comma = np.where(place < 0, point, np.nan)
            # Only a point with just three digits after it can be a thousands separator.
            grouped = (place >= 0) & (np.strings.str_len(np.strings.rstrip(cells)) == place + 4)
            grouped &= np.abs(point) >= 1
            comma[grouped] = [readings(cell)[1] for cell in cells[grouped].tolist()]
            return Parsed(point, comma, np.isnan(point))
    words, places = MISSING | set(map(key, missing)), dict[str, int]()
    inverse = np.array([places.setdefault(cell, len(places)) for cell in cells.tolist()])
    absent = np.array([key(cell) in words for cell in places])
    point, comma = np.where(absent, np.nan, np.array([*map(readings, places)], dtype=float).T)
    return Parsed(point[inverse], comma[inverse], absent[inverse])


def settled(table: Table, parsed: dict[int, Parsed], decimal: str | None) -> dict[int, Array]:
    """The numbers of each column. `parsed` is emptied on the way, to save memory."""
    marks = set().union(*(column.marks for column in parsed.values() if table.delimiter))
    return {j: _settle(table, j, parsed.pop(j), marks, decimal) for j in list(parsed)}


def _settle(table: Table, j: int, column: Parsed, marks: set[str], decimal: str | None) -> Array:
    """The numbers of column j, and NaN where they are missing.

    A cell such as 1,234 is read by `decimal`, or else by the other cells of its column, or else
    by the file's `marks`. With no such evidence only a point, outside a semicolon file, is safe.
    """
    point, comma, _ = column
    values = np.where(np.isnan(point), comma, point)
    if (bad := column.text | (np.abs(values) > limits.LARGEST_ENTRY)).any():
        i = int(bad.argmax())
        fault = "not a finite number, as the others are" if column.text[i] else "beyond 1e100"
        flags = ", name it with --missing, or pass its column to --ignore" * bool(table.form)
        raise InputError(f"{table.at(i, j)} is {fault}; correct it{flags}")
    if (doubtful := ~np.isnan(comma) & (values != comma)).any():
        evidence = {decimal} if decimal else column.marks or marks
        has_comma = (np.abs(point[doubtful]) > np.abs(comma[doubtful])).any()
        if not evidence and table.delimiter != ";" and not has_comma:
            evidence = {"."}
        if len(evidence) != 1:
            i = int(doubtful.argmax())
            way = "pass --decimal point or comma" if table.form else "convert its column to numbers"
            raise InputError(f"{table.at(i, j)} could be {point[i]:g} or {comma[i]:g}; {way}")
        values = np.where(doubtful & (evidence == {","}), comma, values)
    return values
