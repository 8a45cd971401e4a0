"""Which columns a model uses, and how they become its features."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy import sparse

from cvx2.core import limits
from cvx2.core.cells import MISSING, key
from cvx2.core.errors import InputError
from cvx2.estimators.model_file import Column
from cvx2.numerics.arrays import Array, Matrix, Sparse
from cvx2.tables.numbers import Parsed, file_marks, parse_column, settle
from cvx2.tables.roles import CATEGORY, NUMBER, category_counts, may_be_dates, role, share_a_unit
from cvx2.tables.table import CONFIDENCE, PREDICTION, Table, listed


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

    def encode(self, table: Table, decimal: str | None = None) -> Matrix:
        """The features of a new table, whose columns are matched by name."""
        if (self.indices is None) != (table.features is None):
            kind = "a table with named columns" if self.indices is None else "an svmlight file"
            raise InputError(f"the model was trained on {kind}, and {table.path} is not one")
        if self.indices is not None:
            return _selected(table.features, self.indices)
        if absent := [c.name for c in self.columns if table.find(c.name) is None]:
            raise InputError(
                f"{table.path} lacks columns that the model needs: {listed(absent)}; "
                f"it has {listed(table.names)}"
            )
        numeric = [table.column(c.name, "") for c in self.columns if c.categories is None]
        parsed = {j: parse_column(table.cells[:, j], self.missing) for j in numeric}
        numbers = _settled(table, parsed, decimal)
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
                codes = self._category_codes(table, j, column.categories)
                X[codes >= 0, start + codes[codes >= 0]] = 1.0
                start += len(column.categories)
        return np.clip(X, -1e50, 1e50, out=X)  # a far row stays far, and stays acceptable

    def _category_codes(self, table: Table, j: int, categories: list[str]) -> Array:
        position = dict.fromkeys([*MISSING, *map(key, self.missing)], -1)
        position |= {name: n for n, name in enumerate(categories)}
        cells = table.cells[:, j].tolist()
        lookup = {cell: position.get(key(cell), -2) for cell in set(cells)}
        codes = np.array([lookup[cell] for cell in cells])
        if (new := codes == -2).any():
            warnings.warn(
                f"{table.at(int(new.argmax()), j)} was not seen in training; it counts as "
                f"missing, as do all {new.sum()} such cells of the column",
                stacklevel=2,
            )
        return codes


@dataclass(frozen=True, eq=False)
class Design:
    """A training table's features, with an account of how they were made."""

    schema: Schema
    X: Matrix
    standardize: bool  # left to the estimator, for sparse X
    report: dict[str, str]


def design(
    table: Table,
    label: int,
    *,
    ignore: Sequence[str] = (),
    use: Sequence[str] = (),
    categorical: Sequence[str] = (),
    missing: Sequence[str] = (),
    scale: str = "auto",
    decimal: str | None = None,
) -> Design:
    """Choose a role for each column but the label, and put the numbers on one scale."""
    if table.features is not None:
        if ignore or use or categorical or missing:
            raise InputError("an svmlight file has no named columns or missing values to choose")
        return _sparse_design(table, scale)
    roles = {table.column(name, "--categorical"): CATEGORY for name in categorical}
    roles |= {table.column(name, "--ignore"): "--ignore" for name in ignore}
    forced = {table.column(name, "--use") for name in use}
    if PREDICTION in table.names and CONFIDENCE in table.names[table.names.index(PREDICTION) :]:
        earlier = {table.names.index(CONFIDENCE)} - forced
        roles |= dict.fromkeys(earlier, "an earlier prediction")
    roles.pop(label, None)
    parsed, columns = {}, {}
    for j, name in enumerate(table.names):
        if j != label and roles.get(j) != "--ignore":
            cells = table.cells[:, j]
            column = parse_column(cells, missing)
            roles[j] = roles.get(j) or role(name, cells, column, forced=j in forced)
            if roles[j] == NUMBER:
                parsed[j] = column
            elif roles[j] == CATEGORY:
                columns[j] = Column(name, categories=sorted(category_counts(cells, column)))
    report = {
        "categories": listed([f"{c.name} ({len(c.categories or ())})" for c in columns.values()])
    }
    unused = [j for j in sorted(roles) if roles[j] not in (NUMBER, CATEGORY)]
    unused.sort(key=lambda j: roles[j] in ("constant", "empty"))  # a long list is cut at its end
    left_out = [f"{table.names[j]} ({roles[j]})" for j in unused]
    if not parsed and not columns:
        raise InputError(
            f"{table.path} has no column to learn from; left out: {listed(left_out) or 'nothing'}"
            " (--use overrules that)"
        )
    numbers = _settled(table, parsed, decimal)
    for j, values in numbers.items():
        if j not in forced and may_be_dates(values):
            warnings.warn(
                f"{table.at(int(np.nanargmin(values)), j)} and the rest of its column may be dates "
                "saved as day numbers; they are used as numbers unless you pass --ignore",
                stacklevel=2,
            )
    if numbers:
        scaled, account = _scaled_columns(table, numbers, scale)
        columns |= scaled
        report = account | report
    # In order of name, so that moving a column in the file changes no digit of the result.
    schema = Schema(sorted(columns.values(), key=lambda c: key(c.name)), list(missing))
    report = {
        name: text for name, text in (report | {"left out": listed(left_out)}).items() if text
    }
    return Design(schema, schema.features(table, numbers), False, report)


def row_weights(table: Table, name: str, missing: Sequence[str], decimal: str | None) -> Array:
    """The numbers in the column of that name."""
    j = table.column(name, "--sample-weight")
    weights = _settled(table, {j: parse_column(table.cells[:, j], missing)}, decimal)[j]
    if (bad := ~(weights >= 0)).any():
        raise InputError(f"{table.at(int(bad.argmax()), j)} is no weight; give a number, 0 or more")
    return weights


def _settled(table: Table, parsed: dict[int, Parsed], decimal: str | None) -> dict[int, Array]:
    """The numbers of each column. `parsed` is emptied on the way, to save memory."""
    marks = file_marks(parsed.values())
    return {j: settle(table, j, parsed.pop(j), marks, decimal) for j in list(parsed)}


def _scaled_columns(
    table: Table, numbers: dict[int, Array], scale: str
) -> tuple[dict[int, Column], dict[str, str]]:
    means = np.array([np.nanmean(x) for x in numbers.values()])
    units = np.array([np.nanstd(x) for x in numbers.values()])
    stride = 1 + len(table.cells) // 5000
    sample = np.column_stack([x[::stride] for x in numbers.values()])
    together, account = _scaling(np.where(np.isnan(sample), means, sample), scale)
    if together:
        units[:] = np.sqrt(np.mean(np.sort(units) ** 2))
    columns = {
        j: Column(table.names[j], float(mean), float(unit) or 1.0)
        for j, mean, unit in zip(numbers, means, units, strict=True)
    }
    gaps = [f"{table.names[j]} ({n})" for j, x in numbers.items() if (n := np.isnan(x).sum())]
    return columns, {
        "numbers": listed([column.name for column in columns.values()]),
        "scaling": account,
        "missing": f"filled with the column's mean: {listed(gaps)}" if gaps else "",
    }


def _scaling(X: Matrix, scale: str) -> tuple[bool, str]:
    """Whether one factor serves all columns, and the line that says so."""
    together = share_a_unit(X) if scale == "auto" else scale == "together"
    what = "all columns by one factor" if together else "each column to variance 1"
    if scale != "auto":
        return together, f"{what} (--scale {scale})"
    if together:
        return True, f"{what}, as they look like pixels or counts (or pass --scale each)"
    return False, f"{what}, as units may differ (or pass --scale together)"


def _sparse_design(table: Table, scale: str) -> Design:
    assert table.features is not None
    indices = np.unique(table.features.indices[table.features.data != 0]).astype(np.int64)
    if not len(indices):
        raise InputError(f"{table.path} has no column to learn from: every value is 0")
    X = _selected(table.features, indices)
    together, account = _scaling(X, scale)
    report = {"numbers": f"{len(indices)} svmlight features", "scaling": account}
    return Design(Schema(indices=indices), X, not together, report)


def _selected(X: Sparse, indices: Array) -> Matrix:
    """X[:, indices] for sorted indices, which may lie past X's width or be very large."""
    entries = X.tocoo()
    place = np.minimum(np.searchsorted(indices, entries.col), len(indices) - 1)
    keep = indices[place] == entries.col
    coordinates = (entries.row[keep].astype(np.int32), place[keep].astype(np.int32))
    return sparse.csr_array((entries.data[keep], coordinates), shape=(X.shape[0], len(indices)))
