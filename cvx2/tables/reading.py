"""From a file or a DataFrame to a Table. The content decides the format."""

import codecs
import csv
import io
import json
import re
from collections.abc import Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import narwhals.stable.v2 as nw
from bs4.dammit import UnicodeDammit
from xopen import xopen

from cvx2.core import limits
from cvx2.core.errors import InputError
from cvx2.core.files import reading
from cvx2.tables import guesses
from cvx2.tables.arff import is_arff, read_arff
from cvx2.tables.cells import tidy
from cvx2.tables.frames import frame_table
from cvx2.tables.svmlight import is_svmlight, read_svmlight
from cvx2.tables.table import Table, require_cells
from cvx2.tables.workbook import read_workbook

_ADVICE = "fit on a part of it with --model, and run cvx2 predict on each other part"
_BLOCK = 1 << 20
_BINARY = (b"\xd0\xcf\x11\xe0", b"\x93NUMPY", b"%PDF-", b"\x28\xb5\x2f\xfd")  # .xls is the first
_QUOTED_HEADER = re.compile(r'"[^"\n]*"([,;\t ]"[^"\n]*")+\r?\n')
_R_ESCAPE = re.compile(r'\\"[^\s,;"]')  # a quote inside a cell, as write.table marks it


def read_table(
    path: Path,
    wanted: Sequence[str],
    *,
    encoding: str | None = None,
    header: bool | int = True,
    sheet: str | None = None,
) -> Table:
    """Read a file of any format. The header is the row with the `wanted` names, or that number."""
    with reading(path, "a table", _ADVICE), xopen(io.BytesIO(path.read_bytes()), "rb") as stream:
        data = b"".join(
            islice(iter(partial(stream.read, _BLOCK), b""), int(limits.FILE_BYTES / _BLOCK) + 1)
        )
        limits.require(len(data), f"or more bytes of {path}, unpacked,", limits.FILE_BYTES, _ADVICE)
        if data.startswith(b"PAR1") and data.endswith(b"PAR1"):
            return _read_parquet(path, data)
    wanted, at = wanted if header else (), None if isinstance(header, bool) else header
    if data.startswith(b"PK\x03\x04"):
        table = read_workbook(path, data, wanted, sheet, at, bool(header))
    elif sheet is not None:
        raise InputError(f"--sheet is for workbooks, and {path} is not one")
    elif data.startswith(_BINARY):
        raise InputError(
            f"{path} is an old workbook or another binary file; save it as CSV or .xlsx"
        )
    else:
        lines, encoding = _lines(path, data, encoding)
        del data
        if is_arff(lines) or is_svmlight(lines):
            table = (read_arff if is_arff(lines) else read_svmlight)(path, lines)
        else:
            table = _read_delimited(path, lines, wanted, at, bool(header))
        table.encoding = encoding
    table.doubtful_header &= at is None
    return table


def arrow_library() -> Any:
    """PyArrow, with its module for Parquet."""
    try:
        import pyarrow.parquet
    except ImportError as error:
        raise InputError(
            'Parquet needs PyArrow; in the checkout, pip install ".[parquet]"'
        ) from error
    return pyarrow


def _read_parquet(path: Path, data: bytes) -> Table:
    source = arrow_library().parquet.ParquetFile(io.BytesIO(data))
    size = source.metadata.num_rows * source.metadata.num_columns
    require_cells(path, size)
    if not size:
        raise InputError("it has no data rows")
    table = frame_table(nw.from_native(arrow := source.read(), eager_only=True), path)
    table.form, table.arrow, table.row_numbers = "Parquet", arrow, table.row_numbers + 1
    return table


def _lines(path: Path, data: bytes, encoding: str | None) -> tuple[list[str], str]:
    """The lines of text, and the name of their encoding."""
    tried = [encoding] if encoding else [json.detect_encoding(data), "windows-1252"]
    found = UnicodeDammit(data, tried if encoding else [], user_encodings=tried)
    # Past those it would ask whichever detector is installed, so nothing else is accepted.
    if found.contains_replacement_characters or len(found.tried_encodings) > len(tried):
        known = encoding or "UTF-8, UTF-16 or cp1252"
        raise InputError(f"{path} is not {known} text; set --encoding, to utf-8 or cp1250, say")
    name = "utf-8-sig" if data.startswith(codecs.BOM_UTF8) else str(found.original_encoding)
    return io.StringIO(found.unicode_markup, newline="").readlines(), name


def _read_delimited(
    path: Path, lines: list[str], wanted: Sequence[str], at: int | None, titled: bool
) -> Table:
    quoted = bool(lines and _QUOTED_HEADER.match(lines[0]))
    if quoted and any(map(_R_ESCAPE.search, lines)):
        lines = [line.replace('\\"', '""') for line in lines]
    mark = guesses.separator(lines, wanted, at)
    if (top := guesses.first_row(guesses.split_rows(lines, mark), wanted, at)) is None:
        raise InputError(f"{path} is empty" + f" from row {at} on" * bool(at))
    if any('"' in line for line in lines):
        _require_closed_quotes(path, lines, mark, top.cells)
    # Among commas, a cell too many in every row is as likely to be a decimal comma.
    named = titled and top.short and (quoted or mark != ",")
    top = top._replace(cells=[""] * named + top.cells)
    table = guesses.assemble(path, guesses.split_rows(lines, mark), top, titled, mark)
    table.notes[:0] = ["the header is one cell short, so column 1 is taken as row names"] * named
    table.form, table.row_names = guesses.SEPARATORS[mark], named
    if (named or quoted) and not any('"NA"' in line for line in lines):
        table.absent = "NA"  # R puts text in quotes, and writes a bare NA for no value
    return table


def _require_closed_quotes(path: Path, lines: list[str], mark: str, header: list[str]) -> None:
    """A stray quote makes one cell of many rows, so a row of several lines is read strictly."""
    reader, start = csv.reader(lines, delimiter=mark, skipinitialspace=True), 0
    for number, row in enumerate(reader, 1):
        own, start = lines[start : reader.line_num], reader.line_num
        try:
            if len(own) > 1:
                list(csv.reader(own, delimiter=mark, skipinitialspace=True, strict=True))
        except csv.Error as error:
            long = (
                title for title, cell in zip(header, row, strict=False) if cell.splitlines()[1:]
            )
            raise InputError(
                f"{path}, row {number}, column {tidy(next(long, header[-1]))!r}: a quote opens "
                "here and swallows the rows below; close it or remove it"
            ) from error
