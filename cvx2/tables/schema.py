"""How a model's columns become its features, with the decimal mark settled from the whole file."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from cvx2.core import limits
from cvx2.core.errors import InputError, warn
from cvx2.numerics.arrays import Array, Matrix
from cvx2.tables.cells import MISSING, key, readings, tidy
from cvx2.tables.svmlight import aligned
from cvx2.tables.table import TEXT, Table, as_cells, listed, require_cells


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


def numbers_in(table: Table, j: int, missing: Sequence[str], decimal: str | None) -> Array:
    """Those of one column by itself."""
    return settled(table, {j: parse_column(table.columns[j], missing)}, decimal)[j]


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


class Column(NamedTuple):
    """A number is one feature, which is `fill` if it is missing. A category is 0/1 features."""

    name: str
    mean: float = 0.0  # these two are for old files, whose numbers were scaled here
    unit: float = 1.0
    categories: list[str] | None = None
    fill: float = 0.0
    keep: str | None = None  # what more sets two of its categories apart: see `cells.key`

    @property
    def features(self) -> list[str]:
        """The names of its features."""
        values = self.categories
        return [self.name] if values is None else [f"{self.name}={value}" for value in values]


class Schema(NamedTuple):
    """The way from a table to a feature matrix."""

    columns: list[Column]
    missing: list[str]  # the user's own words for no value
    indices: Array | None = None  # for svmlight files: the indices that training saw

    @property
    def numeric(self) -> Array:
        """For each feature, whether it is a number and no category."""
        return np.array([c.categories is None for c in self.columns for _ in c.features], bool)

    def encode(self, table: Table, decimal: str | None = None, shift: int | None = None) -> Matrix:
        """The features of a new table, whose columns are matched by name."""
        if self.indices is not None and table.features is not None:
            return aligned(table, table.features, self.indices, shift)
        if self.indices is not None or table.features is not None:
            kind = "a table with named columns" if self.indices is None else "an svmlight file"
            raise InputError(f"the model was trained on {kind}, and {table.path} is not one")
        if absent := [*dict.fromkeys(c.name for c in self.columns if table.find(c.name) is None)]:
            raise InputError(
                f"{table.path} lacks columns that the model needs: {listed(absent)}; "
                f"it has {listed(table.names)}"
            )
        numeric = [table.column(c.name, "") for c in self.columns if c.categories is None]
        parsed = {j: parse_column(table.columns[j], self.missing) for j in numeric}
        return self.features(table, settled(table, parsed, decimal), training=False)

    def features(self, table: Table, numbers: dict[int, Array], *, training: bool) -> Array:
        """The same, from the numbers of its numeric columns."""
        shape, start, gaps = (len(table.row_numbers), len(self.numeric)), 0, []
        require_cells(f"the features of {table.path}", shape[0] * shape[1])
        X = np.zeros(shape)
        for column in self.columns:
            j = table.column(column.name, "")
            if column.categories is None:
                absent = np.isnan(numbers[j])
                X[:, start] = np.where(absent, column.fill, numbers[j])
                gaps += [f"{column.name} ({absent.sum()})"] if absent.any() else []
            else:
                codes = self._codes(column, numbers.get(j, table.columns[j]))
                X[codes >= 0, start + codes[codes >= 0]] = 1.0
                if (new := codes == -2).any() and not training and j not in numbers:
                    warn(
                        f"{table.at(int(new.argmax()), j)} was not seen in training; it counts as "
                        f"missing, as do all {new.sum()} such cells of the column"
                    )
            start += len(column.features)
        table.notes += [f"missing numbers count as the column's mean: {listed(gaps)}"] * bool(gaps)
        return X

    def _codes(self, column: Column, values: Array) -> Array:
        """Each cell's position among the categories; -1 if it is missing, and -2 if it is new."""
        position = {name: n for n, name in enumerate(column.categories or ())}
        unpadded = {name.lstrip("0"): n for name, n in position.items() if name.isdigit()}
        absent, cells = MISSING | set(map(key, self.missing)), as_cells(values).tolist()

        def code(cell: str) -> int:
            usual = -1 if key(cell) in absent else unpadded.get(key(cell).lstrip("0"), -2)
            return position.get(tidy(cell), position.get(key(cell, column.keep), usual))

        lookup = {cell: code(cell) for cell in set(cells)}
        return np.array([lookup[cell] for cell in cells])
