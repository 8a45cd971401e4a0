"""From rows of cells to a Table: which rows are data, and whether the first is a header."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from cvx2.core import limits
from cvx2.core.cells import DASHES, MISSING, is_number, key, readings, tidy
from cvx2.core.delimited import Row, filled
from cvx2.core.errors import InputError
from cvx2.numerics.arrays import Array
from cvx2.tables.table import TEXT, Table, listed, unique_names

_TOTAL = re.compile(r"(grand |sub)?(totals?|totale|sum|summe|gesamt|mean|average):?")


def require_room(path: Path, cells: int) -> None:
    """Refuse a table of this many cells, if they are too many."""
    limits.require(cells, f"cells of {path}", limits.TABLE_CELLS, "split it")


def cell_array(path: Path, rows: Iterator[Row], width: int) -> tuple[Array, Array]:
    """The rows' numbers and cells. Few are held as Python strings at a time."""
    blocks: list[Array] = [np.empty((0, width), TEXT)]
    numbers, count, size = [np.empty(0, int)], 0, 0
    while block := list(islice(rows, 1 + (1 << 16) // width)):
        # A workbook stores a repeated text once, so its own size is no limit on the table's.
        count, size = count + len(block), size + sum(sum(map(len, row)) for _, row in block)
        require_room(path, count * width)
        limits.require(size, f"characters of {path}", limits.FILE_BYTES, "split it")
        numbers.append(np.array([number for number, _ in block]))
        blocks.append(np.array([row for _, row in block], dtype=TEXT))
    return np.concatenate(numbers), np.concatenate(blocks)


def assemble(
    path: Path,
    rows: Iterator[Row],
    start: int,
    titles: list[str] | int,
    delimiter: str | None,
    chosen: bool,
) -> Table:
    """`titles` is the header in row `start`, or the number of columns if that row is data.

    A workbook has no `delimiter`. `chosen` says that the user named the header's row.
    """
    titled = isinstance(titles, list)
    header = titles if isinstance(titles, list) else [str(j + 1) for j in range(titles)]
    width, skipped = len(header), dict[str, list[int]]()
    rows = (row for row in rows if not (titled and row[0] == start))
    numbers, cells = cell_array(path, _data(path, rows, start, header, delimiter, skipped), width)
    if not len(cells):
        raise InputError(f"{path} has no data rows below its header (row {start})")
    while len(cells) > 1 and _is_total(cells):
        skipped.setdefault("skipped, a row of totals", []).insert(0, numbers[-1])
        numbers, cells = numbers[:-1], cells[:-1]
    if titled and _are_units(cells[:21].tolist()):
        skipped["skipped, a row of units"] = [numbers[0]]
        numbers, cells = numbers[1:], cells[1:]
    while width > 1 and not header[width - 1].strip() and not cells[:, width - 1].any():
        width -= 1  # a separator at the end of every row
    return Table(
        path=path,
        header=header[:width],
        names=unique_names(header[:width]),
        cells=cells[:, :width],
        row_numbers=numbers,
        header_row=start if titled else None,
        doubtful_header=titled and not chosen and _is_like_data(header, cells[:200]),
        delimiter=delimiter or ",",
        typed=delimiter is None,
        notes=[f"{_row_list(found)}: {reason}" for reason, found in skipped.items()],
    )


def _data(
    path: Path,
    rows: Iterator[Row],
    start: int,
    header: list[str],
    delimiter: str | None,
    skipped: dict[str, list[int]],
) -> Iterator[Row]:
    """The rows that are data, each as wide as the header. The others go to `skipped`."""
    width = len(header)
    for number, row, last in _with_ends(rows):
        # A workbook's row has no length of its own, and its first cell may be a whole sentence.
        alone = delimiter is None and filled(row[1:]) == 0
        reason = _not_data(row[:1] if alone else row, header, last)
        if number < start:
            reason = "skipped, above the header"
        if delimiter and ("\n" in (joined := "".join(row)) or "\r" in joined):
            _require_closed_quotes(path, number, row, header, delimiter)
        if reason is not None:
            skipped.setdefault(reason, []).append(number)
            continue
        if len(row) < width:
            reason = f"short, so taken as blank from column {tidy(header[len(row)])!r} on"
            skipped.setdefault(reason, []).append(number)
            row += [""] * (width - len(row))
        if any(cell.strip() for cell in row[width:]):
            quote = f"quote any cell that holds a {delimiter!r}, or " * bool(delimiter)
            raise InputError(
                f"{path}, row {number}, column {width + 1}: the row has {len(row)} cells and the "
                f"header (row {start}) has {width}; {quote}give every column a title"
            )
        yield number, row[:width]


def _is_like_data(header: list[str], cells: Array) -> bool:
    """Whether each column of numbers has one for a title or, if there are none, each title recurs.

    Titles that rise or fall in turn, as positions, years and wavelengths do, are names.
    """
    columns = [pair for pair in zip(header, cells.T, strict=False) if key(pair[0]) not in MISSING]
    numeric = [(top, below) for top, below in columns if _mostly_numbers(below[:20].tolist())]
    if not numeric:
        return all(top in below.tolist() for top, below in columns)
    if not all(is_number(top) for top, _ in numeric):
        return False
    values = np.array([next(x for x in readings(top) if x is not None) for top, _ in numeric])
    steps = np.diff(values)
    if not len(steps) or not (steps * steps[0] > 0).all():
        return True
    fractions = any(re.search(r"[.,]\d*[1-9]", below[0]) for _, below in numeric)
    whole = steps[0] > 0 and (values % 1 == 0).all()
    return not (len(steps) > 6 or (whole and (fractions or (steps == 1).all())))


def _mostly_numbers(cells: Sequence[str]) -> bool:
    return 2 * sum(map(is_number, cells)) > len(cells)


def _with_ends(rows: Iterator[Row]) -> Iterator[tuple[int, list[str], bool]]:
    """Each row, and whether it is one of the last three."""
    waiting = list(islice(rows, 3))
    for item in rows:
        waiting.append(item)
        yield *waiting.pop(0), False
    for item in waiting:
        yield *item, True


def _not_data(row: list[str], header: list[str], near_end: bool) -> str | None:
    """Why a row below the header is no data row, if it is not."""
    if row == header and not all(map(is_number, row)):
        return "skipped, the header again"
    if len(row) < len(header) and row[0].startswith(("#", "```")) and filled(row) == 1:
        return "skipped, a comment"
    if near_end and len(row) == 1 and len(header) > 2 and not is_number(row[0]):
        return "skipped, a note below the table"
    return None


def _is_total(cells: Array) -> bool:
    """Whether the last row is numbers after a word such as Total, new to its column."""
    word, *rest = cells[-1].tolist()
    if not _TOTAL.fullmatch(key(word)) or not all(is_number(c) for c in rest if c.strip()):
        return False
    return key(word) not in map(key, set(cells[:-1, 0].tolist()))


def _are_units(head: list[list[str]]) -> bool:
    """Whether the first row has only words or dashes, each above a column of numbers."""
    columns = [column for column in zip(*head, strict=True) if column[0].strip()]
    return bool(columns) and all(
        not is_number(top) and key(top) not in MISSING - DASHES and _mostly_numbers(below)
        for top, *below in columns
    )


def _require_closed_quotes(
    path: Path, number: int, row: list[str], header: list[str], delimiter: str
) -> None:
    """A stray quote makes one cell of the rows that follow it, and the reader does not object."""
    for name, cell in zip(header, row, strict=False):
        inner = cell.splitlines()[1:]
        whole_rows = sum(line.count(delimiter) == len(header) - 1 for line in inner)
        if whole_rows and (whole_rows > 1 or len(header) > 3 or len(row) < len(header)):
            raise InputError(
                f"{path}, row {number}, column {tidy(name)!r}: a quote opens here and swallows "
                "the rows below; close it or remove it"
            )


def _row_list(numbers: list[int]) -> str:
    return f"row{'s' * (len(numbers) > 1)} {listed(list(map(str, numbers)), 5)}"
