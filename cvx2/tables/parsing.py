"""Reading a column's cells as numbers, using the whole file to settle ambiguous ones."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from cvx2.core import limits
from cvx2.core.errors import InputError
from cvx2.numerics.arrays import Array
from cvx2.tables.cells import MISSING, key, readings
from cvx2.tables.quantities import (
    DATE,
    DURATION,
    LIMIT_SIGNS,
    NUMBER,
    STYLES,
    Notation,
    notation_of,
)
from cvx2.tables.table import TEXT, Table, as_cells

_SAMPLE = 40  # the number of distinct cells from which a column's notation is chosen


class Parsed(NamedTuple):
    """One column, read in both styles of its notation, such as with either decimal mark.

    NaN stands for a cell that is not valid in that style.
    """

    first: Array
    second: Array
    missing: Array  # the mask of cells that say they have no value
    notation: Notation = Notation()
    has_limits: bool = False  # whether some cell is a detection limit

    @property
    def text(self) -> Array:
        """The mask of the cells that are neither missing nor a quantity."""
        return np.isnan(self.first) & np.isnan(self.second) & ~self.missing

    @property
    def styles(self) -> set[str]:
        """The styles for which the column has evidence: a cell that is valid only in that style."""
        no_first = np.isnan(self.first)
        no_second = np.isnan(self.second)
        needs = (no_second > no_first, no_first > no_second)
        pairs = zip(STYLES[self.notation.kind], needs, strict=True)
        return {style for style, cells in pairs if cells.any()}


class Settled(NamedTuple):
    """A column's numbers, which are NaN where they are missing, and how they were read."""

    values: Array
    notation: Notation
    style: str | None  # None if the file did not show the style, and no cell was ambiguous


def parse_column(
    cells: Array, missing: Sequence[str] = (), notation: Notation | None = None
) -> Parsed:
    """Read every cell in both styles of `notation`, which by default is inferred from the cells.

    `missing` has the user's own markers of a missing value.
    """
    if notation is not None and notation.kind != NUMBER:
        return _parse_each(as_cells(cells), missing, notation)
    if cells.dtype != TEXT:
        values = cells.astype(float, copy=False)
        if missing:  # in the column's own precision, since -999.9 is another number as a float32
            values = np.where(np.isin(cells, _markers(missing).astype(cells.dtype)), np.nan, values)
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
    return _parse_each(cells, missing, notation)


def _parse_each(cells: Array, missing: Sequence[str], notation: Notation | None) -> Parsed:
    """Parse the cells one by one, reading each distinct cell only once."""
    places: dict[str, int] = {}
    inverse = np.array([places.setdefault(cell, len(places)) for cell in cells.tolist()])
    words = MISSING | set(map(key, missing))
    absent = np.array([key(cell) in words for cell in places])
    present = [cell for cell, gone in zip(places, absent, strict=True) if not gone]
    notation = notation or notation_of(present[:: 1 + len(present) // _SAMPLE])
    values = np.array([*map(notation.read, places)], dtype=float)
    if notation.kind == NUMBER:  # a marker may be spelt in several ways, as -9.9 and -9,90 are
        absent |= np.isin(np.where(np.isnan(values[:, 0]), *values.T[::-1]), _markers(missing))
    values[absent] = np.nan
    has_limits = any(cell.lstrip().startswith(LIMIT_SIGNS) for cell in present)
    return Parsed(values[inverse, 0], values[inverse, 1], absent[inverse], notation, has_limits)


def _markers(missing: Sequence[str]) -> Array:
    """The values of those of the user's missing-value markers that are numbers."""
    pairs = np.array([*map(readings, missing)], dtype=float).reshape(-1, 2)
    return np.where(np.isnan(pairs[:, 0]), pairs[:, 1], pairs[:, 0])


def settled(
    table: Table,
    parsed: dict[int, Parsed],
    given: Collection[str | None],
    remembered: Mapping[int, set[str]] | None = None,
) -> dict[int, Settled]:
    """Choose each column's style, and return its numbers. `parsed` is emptied, to save memory.

    An ambiguous cell takes the style that the user has `given`, or else the one that its column
    needs, or else the one that the file's other columns need, or else the `remembered` one.
    """
    own = {j: column.styles for j, column in parsed.items() if not _is_typed(table, j, column)}
    shared = set[str]().union(*own.values())
    found = {}
    for j in list(parsed):
        column = parsed.pop(j)
        known = (remembered or {}).get(j, set())
        sources: list[Collection[str | None]]
        if j not in own:
            sources = [{"."}]
        elif column.notation.kind == DURATION:  # no flag names their style, and columns differ
            sources = [known, own[j]]
        else:
            sources = [given, own[j], shared, known]
        styles = set(STYLES[column.notation.kind])
        evidence = next(filter(None, map(styles.intersection, sources)), set[str]())
        found[j] = _settle(table, j, column, evidence)
    return found


def numbers_in(
    table: Table, j: int, missing: Sequence[str], decimal: str | None, marks: Collection[str] = ()
) -> Array:
    """The plain numbers of one column by itself, such as the targets or the weights.

    `marks` are the decimal marks that a model remembers.
    """
    column = parse_column(table.columns[j], missing, Notation())
    if column.has_limits:
        i = next(i for i, cell in enumerate(table.text(j)) if cell.lstrip().startswith(LIMIT_SIGNS))
        raise InputError(f"{table.at(i, j)} is only a limit; give a number, or leave it blank")
    return settled(table, {j: column}, [decimal], {j: set(marks)})[j].values


def _is_typed(table: Table, j: int, column: Parsed) -> bool:
    """Whether the file stores the column as numbers, so that its decimal mark is not in doubt."""
    return column.notation == Notation() and j in table.typed


def _settle(table: Table, j: int, column: Parsed, evidence: set[str]) -> Settled:
    values = np.where(np.isnan(column.first), column.second, column.first)
    _require_quantities(table, j, column, values)
    doubtful = ~np.isnan(column.second) & (values != column.second)
    if doubtful.any():
        evidence = evidence or _usual_style(table, column, doubtful)
        if len(evidence) != 1:
            raise InputError(_ambiguity(table, int(doubtful.argmax()), j, column))
        if evidence == {STYLES[column.notation.kind][1]}:
            values = np.where(doubtful, column.second, values)
    return Settled(values, column.notation, min(evidence) if len(evidence) == 1 else None)


def _require_quantities(table: Table, j: int, column: Parsed, values: Array) -> None:
    text = np.isnan(values) & ~column.missing
    bad = text | (np.abs(values) > limits.LARGEST_ENTRY)
    if not bad.any():
        return
    i = int(bad.argmax())
    kind, symbol = column.notation
    fault = "beyond 1e100"
    if text[i]:
        name = "finite number" if kind == NUMBER else kind
        fault = f"not a {name}{f' in {symbol}' if symbol else ''}, as the others are"
    advice = "correct it"
    if table.is_file:
        advice += ", name it with --missing, or pass its column to --ignore"
    raise InputError(f"{table.at(i, j)} is {fault}; {advice}")


def _usual_style(table: Table, column: Parsed, doubtful: Array) -> set[str]:
    """The style that is safe with no evidence, if there is one."""
    if column.notation.kind == DATE:
        return set()
    if column.notation.kind == DURATION:
        # The two readings are a factor of 60 apart, so the column's other cells tell which fits.
        others = column.first[~doubtful & ~column.missing]
        if not others.any():
            return {"h:mm"}
        usual = np.median(np.abs(others[others != 0]))
        as_minutes = np.median(np.abs(column.second[doubtful]))
        return {"h:mm" if usual > as_minutes * 60**0.5 else "m:ss"}
    has_comma = (np.abs(column.first[doubtful]) > np.abs(column.second[doubtful])).any()
    return set() if has_comma or table.delimiter == ";" else {"."}


def _ambiguity(table: Table, i: int, j: int, column: Parsed) -> str:
    if column.notation.kind == DATE:
        meanings = "have the day or the month first"
        flag = "--date-order day-first or month-first"
    else:
        meanings = f"be {column.first[i]:g} or {column.second[i]:g}"
        flag = "--decimal point or comma"
    advice = f"pass {flag}" if table.is_file else f"convert its column to {column.notation.kind}s"
    return f"{table.at(i, j)} could {meanings}; {advice}"
