"""From a file to a Table: the encoding, the separator, the header and the rows that are data."""

import codecs
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
from charset_normalizer import from_bytes

from cvx2.core import limits
from cvx2.core.cells import DASHES, MISSING, is_number, key, tidy
from cvx2.core.delimited import filled, layout, numbered_rows
from cvx2.core.errors import InputError
from cvx2.core.interchange import reading
from cvx2.numerics.arrays import Array
from cvx2.tables.svmlight import is_svmlight, read_svmlight
from cvx2.tables.table import TEXT, Table, listed

ENCODINGS = ["utf_8", "cp1252", "utf_16", "utf_16_le", "utf_16_be", "utf_32"]
_TOTAL = re.compile(r"(grand |sub)?(totals?|totale|sum|summe|gesamt|mean|average):?")
_NOT_TEXT = {
    (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"): "a workbook or an archive; save the sheet as CSV",
    (b"\x1f\x8b", b"BZh9", b"\xfd7zXZ"): "compressed; unpack it first",
    (b"PAR1", b"\x93NUMPY", b"%PDF-"): "a binary file; export the table as CSV",
}


def read_table(
    path: Path, wanted: Sequence[str], *, encoding: str | None = None, header: bool = True
) -> Table:
    """Read a delimited or svmlight file. The header is the row that has the `wanted` names."""
    data, encoding = _load(path, encoding)
    try:
        if is_svmlight(_lines(data, encoding)):
            return read_svmlight(path, _lines(data, encoding), encoding)
        delimiter, start, titles = layout(
            path, partial(_lines, data, encoding), wanted if header else ()
        )
        rows = numbered_rows(path, _lines(data, encoding), delimiter)
        return _assemble(path, rows, start, titles, header, delimiter, encoding)
    except UnicodeError as error:
        raise InputError(f"{path} is not {encoding} text ({error}); set --encoding") from error


def _load(path: Path, encoding: str | None) -> tuple[bytes, str]:
    advice = "fit on a part of it with --model, and run cvx2 predict on each other part"
    with reading(path, "a table", advice):
        data = path.read_bytes()
    for signatures, what in _NOT_TEXT.items():
        if data.startswith(signatures):
            raise InputError(f"{path} is {what}")
    if encoding is None:
        match = from_bytes(data, cp_isolation=ENCODINGS, threshold=10).best()
        if match is None:
            raise InputError(f"{path} is not UTF-8, UTF-16 or Windows-1252 text; set --encoding")
        encoding = match.encoding
    try:
        "".encode(encoding)
    except LookupError as error:
        raise InputError(f"unknown encoding {encoding!r}; try utf-8 or cp1250, say") from error
    return data, "utf-8-sig" if data.startswith(codecs.BOM_UTF8) else codecs.lookup(encoding).name


def _lines(data: bytes, encoding: str) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(data), encoding, newline="")


def _assemble(
    path: Path,
    rows: Iterator[tuple[int, list[str]]],
    start: int,
    first: list[str],
    has_header: bool,
    delimiter: str,
    encoding: str,
) -> Table:
    header = list(first) if has_header else [str(j + 1) for j in range(len(first))]
    width = len(header)
    skipped: dict[str, list[int]] = {}
    blocks, block, numbers = [], [], []
    for number, row, last in _with_ends(rows):
        if number == start and has_header:
            continue
        reason = "skipped, above the header" if number < start else _not_data(row, header, last)
        if "\n" in (joined := "".join(row)) or "\r" in joined:
            _require_closed_quotes(path, number, row, header, delimiter)
        if reason is not None:
            skipped.setdefault(reason, []).append(number)
            continue
        if len(row) < width:
            reason = f"short, so taken as blank from column {tidy(header[len(row)])!r} on"
            skipped.setdefault(reason, []).append(number)
            row += [""] * (width - len(row))
        if any(cell.strip() for cell in row[width:]):
            raise InputError(
                f"{path}, row {number}, column {width + 1}: the row has {len(row)} cells and the "
                f"header (row {start}) has {width}; quote any cell that holds a {delimiter!r}"
            )
        block.append(row[:width])
        numbers.append(number)
        if len(block) * width >= 1 << 16:
            blocks.append(np.array(block, dtype=TEXT))
            block = []
        limits.require(len(numbers) * width, f"cells of {path}", limits.TABLE_CELLS, "split it")
    if not numbers:
        raise InputError(f"{path} has no data rows below its header (row {start})")
    cells = np.concatenate([*blocks, np.array(block, dtype=TEXT).reshape(-1, width)])
    while len(cells) > 1 and _is_total(cells):
        skipped.setdefault("skipped, a row of totals", []).insert(0, numbers.pop())
        cells = cells[:-1]
    if has_header and _are_units(cells[:21].tolist()):
        skipped["skipped, a row of units"] = [numbers.pop(0)]
        cells = cells[1:]
    while width > 1 and not header[width - 1].strip() and not cells[:, width - 1].any():
        width -= 1  # a separator at the end of every row
    return Table(
        path=path,
        header=header[:width],
        names=_names(header[:width]),
        cells=cells[:, :width],
        row_numbers=np.array(numbers),
        delimiter=delimiter,
        encoding=encoding,
        notes=[f"{_row_list(found)}: {reason}" for reason, found in skipped.items()],
    )


def _with_ends(rows: Iterator[tuple[int, list[str]]]) -> Iterator[tuple[int, list[str], bool]]:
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
        not is_number(top)
        and key(top) not in MISSING - DASHES
        and 2 * sum(map(is_number, below)) > len(below)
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


def _names(header: list[str]) -> list[str]:
    names: list[str] = []
    seen: Counter[str] = Counter()
    for j, title in enumerate(header):
        name = base = tidy(title) or f"(column {j + 1})"
        while seen[name]:
            seen[base] += 1
            name = f"{base} ({seen[base]})"
        seen[name] += 1
        names.append(name)
    return names


def _row_list(numbers: list[int]) -> str:
    return f"row{'s' * (len(numbers) > 1)} {listed(list(map(str, numbers)), 5)}"
