"""How a model's columns become its features, and whether a new table fits them."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc

from cvx2.core.errors import InputError, warn
from cvx2.numerics.arrays import Array, Matrix
from cvx2.tables.cells import MISSING, key, name_key, other_boolean, spelt, tidy
from cvx2.tables.chance import CHANCE
from cvx2.tables.parsing import parse_column, settled
from cvx2.tables.quantities import NEITHER, NUMBER, Notation, notation_of
from cvx2.tables.svmlight import aligned
from cvx2.tables.table import TEXT, Table, as_cells, listed, require_cells

ABSENT = -1  # in place of a category's position: the cell has no value
UNKNOWN = -2  # its value is none of the categories

_NEARLY_ALL = 0.9  # a column is refused only if this fraction of a new table's rows do not fit
# Any column may have this fraction of cells that do not fit, so three such rows alone prove
# nothing.
_LEAST_GAPS = 0.1
_USUAL_MARKS = {",": ".", ";": ","}  # the decimal mark that goes with each separator


class Column(NamedTuple):
    """How one column of a table becomes features.

    A quantity gives one feature, which is `fill` where the cell is missing. A categorical column
    gives one 0/1 feature for each of its `categories`.
    """

    name: str
    mean: float = 0.0  # `mean` and `unit` serve only old model files, which scaled numbers here
    unit: float = 1.0
    categories: list[str] | None = None
    fill: float = 0.0
    keep: str | None = None  # which differences of spelling count: see `cells.key`
    kind: str = NUMBER  # with `symbol`, its `Notation`
    symbol: str = ""
    style: str | None = None  # the style that training read it in: see `quantities.STYLES`
    span: tuple[float, float] | None = None  # its training range, rounded outwards
    # The fraction of training rows with no value, or None if a new table may have any number of
    # gaps.
    gaps: float | None = None

    @property
    def features(self) -> list[str]:
        """The names of its features."""
        values = self.categories
        return [self.name] if values is None else [f"{self.name}={value}" for value in values]

    @property
    def is_tick(self) -> bool:
        """Whether the column had one value and blanks, so that a blank is its second value."""
        return self.span is not None and self.gaps is None

    def codes(self, values: Array, missing: Sequence[str]) -> Array:
        """Each cell's position among the categories, or ABSENT, or UNKNOWN."""
        position = {name: n for n, name in enumerate(self.categories or ())}
        unpadded = {name.lstrip("0"): n for name, n in position.items() if name.isdigit()}
        absent = MISSING | set(map(key, missing))
        # Libraries spell a date or a duration in several ways.
        notation = notation_of(list(position)[:5])
        times = {notation.read(name): n for name, n in position.items() if notation.kind != NUMBER}
        times.pop(NEITHER, None)

        def code(cell: str) -> int:
            plain = key(cell)
            for spelling in (tidy(cell), key(cell, self.keep), other_boolean(plain)):
                if spelling in position:
                    return position[spelling]
            if plain in absent:
                return ABSENT
            if times:
                return times.get(notation.read(cell), UNKNOWN)
            # Model files up to version 3 have a long code as the double nearest to it.
            rounded = spelt(float(plain)) if plain.isdecimal() else ""
            return unpadded.get(plain.lstrip("0"), position.get(rounded, UNKNOWN))

        cells = as_cells(values).tolist()
        lookup = {cell: code(cell) for cell in set(cells)}
        return np.array([lookup[cell] for cell in cells])

    def far(self, values: Array) -> Array:
        """The mask of the values that lie far outside the training range.

        Such a value is beyond the range by more than its width, or is under a quarter of the
        range's least magnitude, as it might be after a change of unit.
        """
        if self.span is None:
            return np.zeros(len(values), bool)
        low, high = self.span
        least = max(2 * low - high, low / 4 if low > 0 else -math.inf)
        most = min(2 * high - low, high / 4 if high < 0 else math.inf)
        return (values < least) | (values > most)


def rounded_outwards(low: float, high: float) -> tuple[float, float]:
    """A slightly wider range, whose ends are round numbers and not the values of two rows.

    Each end moves by at most an eighth of the width, and keeps its sign.
    """

    def down(value: float) -> float:
        most = min((high - low) / 8, abs(value) / 2)
        if not most > 0:
            return value
        step = 2.0 ** math.floor(math.log2(most))
        return step * math.floor(value / step)

    return down(low), -down(-high)


class Schema(NamedTuple):
    """The description of how a table becomes a feature matrix."""

    columns: list[Column]
    missing: list[str]  # the user's own markers of a missing value
    indices: Array | None = None  # for svmlight files: the indices that training saw
    delimiter: str | None = None  # the training file's separator

    @property
    def numeric(self) -> Array:
        """For each feature, whether it is a number rather than a category's 0/1 indicator."""
        return np.array([c.categories is None for c in self.columns for _ in c.features], bool)

    def knows(self, title: str, cell: str) -> bool:
        """Whether the cell is one of the categories of the column with this title."""
        named = (c for c in self.columns if c.categories and name_key(c.name) == name_key(title))
        return any(column.codes(np.array([cell], TEXT), self.missing)[0] >= 0 for column in named)

    def encode(
        self,
        table: Table,
        styles: Collection[str | None] = (),
        shift: int | None = None,
        trusted: Sequence[str] = (),
    ) -> Matrix:
        """The features of a new table, whose columns are matched by name.

        `styles` are those that the user named. A column that is unlike the training table's in
        nearly every row is refused, unless it is `trusted`.
        """
        if self.indices is not None and table.features is not None:
            return aligned(table, table.features, self.indices, shift)
        if self.indices is not None or table.features is not None:
            kind = "a table with named columns" if self.indices is None else "an svmlight file"
            raise InputError(f"the model was trained on {kind}, and {table.path} is not one")
        places = [table.find(column.name) for column in self.columns]
        absent = [c.name for c, j in zip(self.columns, places, strict=True) if j is None]
        if absent:
            raise InputError(
                f"{table.path} lacks columns that the model needs: "
                f"{listed([*dict.fromkeys(absent)])}; it has {listed(table.names)}"
            )
        parsed = {}
        remembered = {}
        for column, j in zip(self.columns, places, strict=True):
            if j is not None and column.categories is None:
                notation = Notation(column.kind, column.symbol)
                parsed[j] = parse_column(table.columns[j], self.missing, notation)
                remembered[j] = self._remembered(column, table)
        found = settled(table, parsed, styles, remembered)
        numbers = {j: column.values for j, column in found.items()}
        checked = set(range(len(table.names))) - set(map(table.find, trusted))
        return self.features(table, numbers, checked)

    def marks(self, table: Table) -> set[str]:
        """The styles that the model remembers for the numbers of this table."""
        numbers = (column for column in self.columns if column.kind == NUMBER)
        return set[str]().union(*(self._remembered(column, table) for column in numbers))

    def _remembered(self, column: Column, table: Table) -> set[str]:
        """The styles that training suggests for this column of a new table.

        If the table has another separator than the training file, that separator's usual decimal
        mark is included too. An ambiguous number is then refused unless the two marks agree.
        """
        if column.style is None:
            return set()
        if table.delimiter != self.delimiter and table.delimiter in _USUAL_MARKS:
            return {column.style, _USUAL_MARKS[table.delimiter]}
        return {column.style}

    def features(
        self, table: Table, numbers: dict[int, Array], checked: Collection[int] = ()
    ) -> Array:
        """Build a table's features, given the `numbers` already read from its quantities.

        A column in `checked` is refused if it is unlike the training table's in nearly every row.
        """
        shape = (len(table.row_numbers), len(self.numeric))
        require_cells(f"the features of {table.path}", shape[0] * shape[1])
        X = np.zeros(shape)
        start = 0
        filled = []
        for column in self.columns:
            j = table.column(column.name, "")
            if column.categories is None:
                absent = np.isnan(numbers[j])
                X[:, start] = np.where(absent, column.fill, numbers[j])
                if absent.any() and not column.is_tick:
                    filled.append(f"{column.name} ({absent.sum()})")
                if j in checked:
                    _check_quantities(table, j, column, absent, column.far(numbers[j]))
            else:
                codes = column.codes(numbers.get(j, table.columns[j]), self.missing)
                X[codes >= 0, start + codes[codes >= 0]] = 1.0
                # A column that is also used as a number may have new values.
                if j in checked and j not in numbers:
                    _check_categories(table, j, column, codes)
            start += len(column.features)
        if filled:
            table.notes.append(f"missing numbers count as the column's mean: {listed(filled)}")
        return X


def _check_quantities(table: Table, j: int, column: Column, absent: Array, far: Array) -> None:
    if column.span is None or not far.any():
        _require_some_values(table, j, column, absent, "has no value")
        return
    low, high = column.span
    fault = "lies far outside the training range"
    if column.kind == NUMBER:
        fault += f" of {low:g} to {high:g}"
    if _nearly_all(far[~absent], 0.0):
        raise _misfit(table, j, far, fault, "check its unit and its decimal mark")
    _require_some_values(table, j, column, absent | far, f"has no value, or {fault}")
    if far[~absent].all():  # in too few rows to be sure
        warn(f"{table.at(int(far.argmax()), j)} {fault}")


def _check_categories(table: Table, j: int, column: Column, codes: Array) -> None:
    unknown = codes == UNKNOWN
    # Beside a single category, a blank is the other value.
    odd = unknown if len(column.features) == 1 else codes < 0
    fault = f"is none of the model's categories ({listed(column.categories or [], 3)})"
    _require_some_values(table, j, column, odd, fault)
    if unknown.any():
        warn(
            f"{table.at(int(unknown.argmax()), j)} was not seen in training, or only once; it "
            f"counts as missing, as do all {unknown.sum()} such cells of the column"
        )


def _require_some_values(table: Table, j: int, column: Column, odd: Array, fault: str) -> None:
    if column.gaps is not None and _nearly_all(odd, column.gaps):
        raise _misfit(table, j, odd, fault, "check its spelling and the file's encoding")


def _nearly_all(odd: Array, usual_share: float) -> bool:
    """Whether nearly all rows are `odd`, and that is too many to be chance."""
    count = int(odd.sum())
    if count < _NEARLY_ALL * len(odd):
        return False
    return bool(bdtrc(count - 1, len(odd), max(usual_share, _LEAST_GAPS)) < CHANCE / 2)


def _misfit(table: Table, j: int, odd: Array, fault: str, advice: str) -> InputError:
    name = table.names[j]
    way = f"pass --use {name!r}" if table.is_file else f"set_params(use_columns=[{name!r}])"
    return InputError(
        f"{table.at(int(odd.argmax()), j)} {fault}, and {odd.sum()} of the {len(odd)} rows are "
        f"like it; {advice}, or {way} to predict all the same"
    )
