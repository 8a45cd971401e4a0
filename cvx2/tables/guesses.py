"""Every guess about a file's layout: its separator, its header, and the rows that are not data.

docs/data/files.md lists them. Each skipped row is named in the table's notes.
"""

import csv
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np

from cvx2.core.errors import InputError
from cvx2.numerics.arrays import Array
from cvx2.tables.cells import MISSING, is_number, key, name_key, readings, tidy
from cvx2.tables.quantities import is_quantity
from cvx2.tables.table import Row, Table, cell_array, listed

SEPARATORS = {";": "semicolons", "\t": "tabs", ",": "commas", "|": "bars", " ": "spaces"}
_HEAD = 100  # the header is among this many rows
_BELOW = 20  # rows under a header that are compared with it
_TOTAL = re.compile(r"(grand |sub)?(totals?|sum|mean|average):?")

# knows(title, cell) says whether a model has that cell among the categories of that column.
Knows: TypeAlias = Callable[[str, str], bool]


class Top(NamedTuple):
    """A table's first row."""

    number: int
    cells: list[str]
    names: int  # how many of the wanted column names it holds
    regular: bool  # whether most rows below have the same number of cells
    short: bool  # every row below has one more cell, as R writes row names


def split_rows(lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    """The rows that hold anything, with their numbers."""
    csv.field_size_limit(2**31 - 1)  # the file's size is the limit
    rows = enumerate(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 1)
    return (row for row in rows if any(cell.strip(" \t\r\n\0\x1a\xa0") for cell in row[1]))


def first_row(rows: Iterable[Row], wanted: Sequence[str], at: int | None) -> Top | None:
    """Find the table's first row, which is row `at` if that is given.

    Otherwise it is the row with the most `wanted` names. Ties go to a row that is as wide as those
    below it, then to a well-filled one, and then to the earliest.
    """
    keys = set(map(name_key, wanted))
    found = []
    head = list(islice((row for row in rows if row[0] >= (at or 0)), _HEAD + _BELOW))
    cells = [row for _, row in head]
    for i, (number, row) in enumerate(head[: 1 if at else _HEAD]):
        under_full_row = len(cells[i - 1]) == len(row) < 2 * _filled(cells[i - 1])
        if i and (_filled(row) < 2 or (under_full_row and any(map(is_number, row)))):
            continue
        below = cells[i + 1 : i + 1 + _BELOW]
        names = len(keys.intersection(map(name_key, row)))
        short = (i == 0 or names > 0) and _has_row_names(row, below)
        alike = sum(len(other) == len(row) + short for other in below)
        regular = len(row) > 1 and 2 * alike >= max(1, len(below))
        # An index column has no name, so the first cell counts as filled.
        fill = 1 + _filled(row[1:]) if names else 2 * _filled(row) > len(row)
        found.append(((names, regular, fill), Top(number, row, names, regular, short)))
    return max(found, key=lambda pair: pair[0])[1] if found else None


def separator(lines: Sequence[str], wanted: Sequence[str] = (), at: int | None = None) -> str:
    """Choose the separator that reveals the most wanted names, and then gives a regular table.

    A library's dialect detector cannot use the names, and is misled by titles and by decimal
    commas. In a tie, a separator that can be part of a number or a sentence loses.
    """

    def merit(mark: str) -> tuple[int, ...]:
        top = first_row(split_rows(lines, mark), wanted, at) or Top(0, [], -1, False, False)
        sure = top.regular and mark in ";\t"
        return top.names, top.regular, mark != " ", -top.number, sure, len(top.cells), mark == ","

    return max(SEPARATORS, key=merit)


def assemble(
    path: Path, rows: Iterator[Row], top: Top, titled: bool, mark: str | None, knows: Knows | None
) -> Table:
    """Build the table from row `top` down. That row is the header if `titled`.

    `mark` is the separator, or None for a workbook's sheet. `knows` is given if a model is to
    predict the rows. A row that starts with one of its categories is then never taken for a
    comment, a note or a total.
    """
    header = top.cells if titled else [str(j + 1) for j in range(len(top.cells))]
    start = top.number
    skipped = defaultdict[str, list[int]](list)

    def is_comment(row: list[str]) -> bool:
        alone = _filled(row) == 1 and (len(row) < width or not mark)
        return alone and not (knows and knows(header[0], row[0]))

    def data() -> Iterator[Row]:
        for number, row in rows:
            if number < start:
                skipped["skipped, above the header"].append(number)
            elif titled and number == start:
                continue
            elif row == header and not all(map(is_number, row)):
                skipped["skipped, the header again"].append(number)
            elif row[0].startswith("#") and is_comment(row):
                skipped["skipped, a comment"].append(number)
            elif _filled(row[width:]):
                quote = f"quote any cell that holds a {mark!r}, or " if mark else ""
                raise InputError(
                    f"{path}, row {number}, column {width + 1}: the row has {len(row)} cells and "
                    f"the header (row {start}) has {width}; {quote}give every column a title"
                )
            else:
                if len(row) < width:
                    short[number] = f"short, so blank from column {tidy(header[len(row)])!r} on"
                yield number, (row + [""] * (width - len(row)))[:width]

    width = len(header)
    short = dict[int, str]()
    numbers, cells = cell_array(path, data(), width)
    while len(cells) > 1 and (reason := _below_table(header, cells, knows)):
        skipped[reason].insert(0, numbers[-1])
        numbers = numbers[:-1]
        cells = cells[:-1]
    if titled and _are_units(cells[: _BELOW + 1].tolist()):
        skipped["skipped, a row of units"].append(numbers[0])
        numbers = numbers[1:]
        cells = cells[1:]
    for number in filter(lambda number: numbers[0] <= number <= numbers[-1], short):
        skipped[short[number]].append(number)
    while width > 1 and not header[width - 1].strip() and not cells[:, width - 1].any():
        width -= 1  # a separator at the end of every row
    table = Table(path, header[:width], list(cells.T[:width]), numbers, delimiter=mark)
    if titled:
        table.header_row = start
        table.doubtful_header = _is_like_data(header, cells[:200])
    for reason, found in skipped.items():
        noun = "rows" if len(found) > 1 else "row"
        table.notes.append(f"{noun} {listed([*map(str, found)], 5)}: {reason}")
    return table


def _filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _mostly_numbers(cells: Sequence[str]) -> bool:
    return 2 * sum(map(is_number, cells)) > len(cells)


def _has_row_names(header: list[str], below: list[list[str]]) -> bool:
    if any(len(row) != len(header) + 1 for row in below) or any(map(is_number, header)):
        return False
    return any(row[-1].strip() for row in below) and len({row[0] for row in below}) == len(below)


def _below_table(header: list[str], cells: Array, knows: Knows | None) -> str | None:
    """The reason to skip the last row, or None if it is data.

    It is skipped if it holds totals, or is a single text at the table's left edge.
    """
    row = cells[-1].tolist()
    j = next((j for j, cell in enumerate(row) if cell.strip()), 0)
    word = key(row[j])
    rest = [cell for cell in row[j + 1 :] if cell.strip()]
    if _filled(header[:j]) or is_quantity(row[j]) or word in MISSING:
        return None
    if knows and knows(header[j], row[j]):
        return None
    if _TOTAL.fullmatch(word) and all(map(is_quantity, rest)):
        recurs = word in map(key, set(cells[:-1, j].tolist()))
        # Training on a row of totals does harm, but predicting one does none. So for prediction,
        # the row is skipped only if its numbers really add up.
        if recurs or (knows and rest and not _adds_up(cells, j)):
            return None
        return "skipped, a row of totals"
    if rest or (len(header) <= 2 and not _mostly_numbers(cells[:_BELOW, j].tolist())):
        return None
    return None if (cells[:-1, j] == row[j]).any() else "skipped, a note below the table"


def _adds_up(cells: Array, titles: int) -> bool:
    """Whether most numbers of the last row are sums or means. Column `titles` names such rows."""
    # An earlier row with such a name may be another total, or may be data.
    plain = np.array([not _TOTAL.fullmatch(key(cell)) for cell in cells[:-1, titles].tolist()])
    agree = []
    for j in [j for j, cell in enumerate(cells[-1].tolist()) if is_number(cell)][:5]:
        values = np.array([*map(readings, cells[:, j].tolist())], dtype=float)  # under each mark
        expected = []
        for above in (values[:-1], values[:-1][plain]):
            sums = np.nansum(above, axis=0)
            expected += [sums, sums / np.isfinite(above).sum(axis=0).clip(min=1)]
        decimals = re.search(r"[.,](\d+)\D*$", cells[-1, j])
        rounding = 0.5 * 10.0 ** -len(decimals[1] if decimals else "")
        agree.append(bool(np.isclose(expected, values[-1], rtol=1e-3, atol=rounding).any()))
    return 2 * sum(agree) > len(agree)


def _are_units(head: list[list[str]]) -> bool:
    """Whether the first row has only words or dashes, each above a column of numbers."""
    columns = [column for column in zip(*head, strict=True) if column[0].strip()]
    return bool(columns) and all(
        not is_quantity(top) and key(top) not in MISSING - {"-"} and _mostly_numbers(below)
        for top, *below in columns
    )


def _is_like_data(header: list[str], cells: Array) -> bool:
    """Whether the header looks like a row of data.

    It does if every numeric column has a number for its title. If there is no numeric column, it
    does if every title also occurs in its own column. But numeric titles that steadily rise or
    fall, as positions, years and wavelengths do, are taken as names.
    """
    columns = [pair for pair in zip(header, cells.T, strict=True) if key(pair[0]) not in MISSING]
    numeric = [(top, below) for top, below in columns if _mostly_numbers(below[:_BELOW].tolist())]
    if not numeric or not all(is_number(top) for top, _ in numeric):
        return not numeric and all(top in below.tolist() for top, below in columns)
    values = np.array([next(x for x in readings(top) if x is not None) for top, _ in numeric])
    steps = np.diff(values)
    if not len(steps) or not (steps * steps[0] > 0).all():
        return True
    fractions = any(re.search(r"[.,]\d*[1-9]", below[0]) for _, below in numeric)
    whole = steps[0] > 0 and (values % 1 == 0).all()
    return not (len(steps) > 6 or (whole and (fractions or (steps == 1).all())))
