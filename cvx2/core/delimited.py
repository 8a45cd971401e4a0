"""The separator and the first row of delimited text."""

import csv
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from cvx2.core.cells import is_number, name_key
from cvx2.core.errors import InputError

DELIMITERS = ",;\t| "
_HEAD = 100  # the header is among this many rows
_BELOW = 20  # rows under a candidate that are compared with it


def numbered_rows(
    path: Path, lines: Iterator[str], delimiter: str
) -> Iterator[tuple[int, list[str]]]:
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


def layout(
    path: Path, lines: Callable[[], Iterator[str]], wanted: Sequence[str] = ()
) -> tuple[str, int, list[str]]:
    """The separator, and the number and cells of the table's first row.

    The candidates are ranked by the wanted names they hold, then by how many of the rows
    below are as wide as they are, then by their width.
    """
    keys, ranked, failure = set(map(name_key, wanted)), [], None
    for delimiter in DELIMITERS:
        try:
            head = list(islice(numbered_rows(path, lines(), delimiter), _HEAD + _BELOW))
        except InputError as error:
            failure = failure or error
            continue
        rows = [row for _, row in head]
        for i, (number, row) in enumerate(head[:_HEAD]):
            if i > 0 and (filled(row) < 2 or _continues(rows[i - 1], row)):
                continue
            below = [len(other) == len(row) for other in rows[i + 1 : i + 1 + _BELOW]]
            regular = len(row) > 1 and 2 * sum(below) >= max(1, len(below))
            names = len(keys.intersection(map(name_key, row)))
            # An index column has no name, so the first cell counts as filled.
            fill = 1 + filled(row[1:]) if names else 2 * filled(row) > len(row)
            sure = regular and delimiter in ";\t"  # commas may be decimal marks
            rank = (names, regular, delimiter != " ", fill, -number, sure, len(row))
            ranked.append((rank, delimiter, number, row))
    if not ranked:
        raise failure or InputError(f"{path} is empty")
    rank, delimiter, number, row = max(ranked, key=lambda candidate: candidate[0])
    if failure is not None and not rank[0]:
        raise failure
    return delimiter, number, row


def _continues(above: list[str], row: list[str]) -> bool:
    """Whether the row holds a number and lies under a full row: data, whatever words it has."""
    return len(above) == len(row) < 2 * filled(above) and any(map(is_number, row))
