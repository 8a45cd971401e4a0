"""How a model's columns become its features."""

import warnings
from dataclasses import dataclass, field

import numpy as np

from cvx2.core import limits
from cvx2.core.errors import InputError
from cvx2.estimators.model_file import Column
from cvx2.numerics.arrays import Array, Matrix
from cvx2.tables.categories import category_codes
from cvx2.tables.numbers import parse_column, settled
from cvx2.tables.svmlight import aligned
from cvx2.tables.table import Table, listed


@dataclass(frozen=True, eq=False)
class Schema:
    """The way from a table to a feature matrix."""

    columns: list[Column] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)  # the user's own words for no value
    indices: Array | None = None  # for svmlight files: the indices that training saw

    @property
    def width(self) -> int:
        """The number of features."""
        if self.indices is not None:
            return len(self.indices)
        return sum(len(column.features) for column in self.columns)

    def encode(self, table: Table, decimal: str | None = None, shift: int | None = None) -> Matrix:
        """The features of a new table, whose columns are matched by name."""
        if (self.indices is None) != (table.features is None):
            kind = "a table with named columns" if self.indices is None else "an svmlight file"
            raise InputError(f"the model was trained on {kind}, and {table.path} is not one")
        if self.indices is not None:
            return aligned(table, self.indices, shift)
        if absent := [c.name for c in self.columns if table.find(c.name) is None]:
            raise InputError(
                f"{table.path} lacks columns that the model needs: {listed(absent)}; "
                f"it has {listed(table.names)}"
            )
        numeric = [table.column(c.name, "") for c in self.columns if c.categories is None]
        parsed = {j: parse_column(table.cells[:, j], self.missing) for j in numeric}
        numbers = settled(table, parsed, decimal)
        if empty := [table.names[j] for j in numeric if np.isnan(numbers[j]).any()]:
            warnings.warn(f"missing values in {listed(empty)} count as the mean", stacklevel=2)
        return self.features(table, numbers)

    def features(self, table: Table, numbers: dict[int, Array]) -> Array:
        advice = "use fewer rows, or leave columns out with --ignore"
        limits.require(len(table.cells) * self.width, "entries", limits.TABLE_CELLS, advice)
        X, start = np.zeros((len(table.cells), self.width)), 0
        for column in self.columns:
            j = table.column(column.name, "")
            if column.categories is None:
                X[:, start] = np.nan_to_num(
                    (numbers[j] - column.mean) / column.unit, nan=column.fill
                )
                start += 1
            else:
                codes = category_codes(table, j, column, self.missing)
                X[codes >= 0, start + codes[codes >= 0]] = 1.0
                start += len(column.categories)
        return np.clip(X, -1e50, 1e50, out=X)  # a far row stays far, and stays acceptable
