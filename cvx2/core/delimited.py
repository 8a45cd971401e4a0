"""The separator and the first row of delimited text."""

import csv
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TypeAlias

from cvx2.core.cells import is_number, name_key
from cvx2.core.errors import InputError

Row: TypeAlias = tuple[int, list[str]]  # its number, as a spreadsheet shows it, and its cells

DELIMITERS = ",;\t| "
_HEAD = 100  # the header is among this many rows
_BELOW = 20  # rows under a candidate that are compared with it


class Top(NamedTuple):
    """A candidate for a table's first row. The greatest is the best.

    The separator is chosen with it, because a dialect detector that does not know the wanted
    names is misled by long preambles, and by short rows with decimal commas.
    """

    names: int  # how many of the wanted ones it holds
    regular: bool  # most rows below are as wide
    unspaced: bool
    fill: int
    height: int
    sure: bool  # its separator cannot be a decimal mark
    width: int
    delimiter: str
    cells: list[str]
    short: bool  # every row below has one more cell, as R writes row names

    @property
    def number(self) -> int:
        return -self.height


def numbered_rows(path: Path, lines: Iterator[str], delimiter: str) -> Iterator[Row]:
    """The rows that hold anything, with their numbers."""
    number = 0
    try:
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        for number, row in enumerate(reader, 1):
            if any(cell.strip(" \t\r\n\0\x1a\xa0") for cell in row):
                yield number, row
    except csv.Error as error:
        raise InputError(f"{path}, row {number + 1}: {error}; is a quote left open?") from error


def filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def candidates(
    rows: Iterable[Row], wanted: Sequence[str], delimiter: str = ",", at: int | None = None
) -> Iterator[Top]:
    """The rows that could be the first, or only the one whose number is `at`."""
    keys = set(map(name_key, wanted))
    head = list(islice((row for row in rows if row[0] >= (at or 0)), _HEAD + _BELOW))
    cells = [row for _, row in head]
    for i, (number, row) in enumerate(head[: 1 if at else _HEAD]):
        if i > 0 and (filled(row) < 2 or _continues(cells[i - 1], row)):
            continue
        below, width = cells[i + 1 : i + 1 + _BELOW], len(row)
        names = len(keys.intersection(map(name_key, row)))
        short = (i == 0 or names > 0) and _has_row_names(row, below)
        alike = sum(len(other) == width + short for other in below)
        regular = width > 1 and 2 * alike >= max(1, len(below))
        # An index column has no name, so the first cell counts as filled.
        fill = 1 + filled(row[1:]) if names else 2 * filled(row) > width
        sure = regular and delimiter in ";\t"
        rank = names, regular, delimiter != " ", fill, -number, sure, width
        yield Top(*rank, delimiter, row, short)


def layout(
    path: Path,
    lines: Callable[[], Iterator[str]],
    wanted: Sequence[str] = (),
    at: int | None = None,
) -> Top:
    """The best first row under any separator."""
    found: list[Top] = []
    failure = None
    for delimiter in DELIMITERS:
        try:
            found += candidates(numbered_rows(path, lines(), delimiter), wanted, delimiter, at)
        except InputError as error:  # as when a long line has none of this separator
            failure = failure or error
    if not found:
        raise failure or InputError(f"{path} is empty" + f" from row {at} on" * bool(at))
    top = max(found)
    if failure is not None and not (top.names or top.regular):
        raise failure
    return top


def _has_row_names(header: list[str], below: list[list[str]]) -> bool:
    if any(len(row) != len(header) + 1 for row in below) or any(map(is_number, header)):
        return False
    return any(row[-1].strip() for row in below) and len({row[0] for row in below}) == len(below)


def _continues(above: list[str], row: list[str]) -> bool:
    """Whether the row holds a number and lies under a full row: data, whatever words it has."""
    return len(above) == len(row) < 2 * filled(above) and any(map(is_number, row))
