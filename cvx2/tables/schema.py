"""How a model's columns become its features."""

import warnings
from typing import NamedTuple

import numpy as np

from cvx2.core.errors import InputError
from cvx2.numerics.arrays import Array, Matrix
from cvx2.tables.cells import MISSING, key, tidy
from cvx2.tables.numbers import parse_column, settled
from cvx2.tables.svmlight import aligned
from cvx2.tables.table import Table, as_cells, listed, require_cells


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
                    warnings.warn(
                        f"{table.at(int(new.argmax()), j)} was not seen in training; it counts as "
                        f"missing, as do all {new.sum()} such cells of the column",
                        stacklevel=2,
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
