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
from cvx2.tables.guesses import Knows
from cvx2.tables.svmlight import is_svmlight, read_svmlight
from cvx2.tables.table import Table, require_cells
from cvx2.tables.workbook import read_workbook

ASSUMED_ENCODING = "windows-1252"  # for text that is not valid Unicode

_ADVICE = "fit on a part of it with --model, and run cvx2 predict on each other part"
_BLOCK = 1 << 20
_BINARY = (b"\xd0\xcf\x11\xe0", b"\x93NUMPY", b"%PDF-", b"\x28\xb5\x2f\xfd")  # .xls is the first
_MARKS = (codecs.BOM_UTF8, codecs.BOM_LE, codecs.BOM_BE, codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)
_QUOTED_HEADER = re.compile(r'"[^"\n]*"([,;\t ]"[^"\n]*")+\r?\n')
_R_ESCAPE = re.compile(r'\\"[^\s,;"]')  # a quote inside a cell, as write.table marks it


def read_table(
    path: Path,
    wanted: Sequence[str],
    *,
    encoding: str | None = None,
    header: bool | int = True,
    sheet: str | None = None,
    remembered: str | None = None,
    knows: Knows | None = None,
) -> Table:
    """Read a file of any format.

    `header` is the number of the header's row, True to find the row that has the `wanted` names, or
    False if there is no header.

    `remembered` and `knows` come from a model that is to predict the rows. `remembered` is the
    encoding that was named for its training file, and `knows` goes to `guesses.assemble`.
    """
    data = _unpacked(path)
    wanted = wanted if header else ()
    at = None if isinstance(header, bool) else header
    if data.startswith(b"PAR1") and data.endswith(b"PAR1"):
        with reading(path, "a table", _ADVICE):
            table = _read_parquet(path, data)
    elif data.startswith(b"PK\x03\x04"):
        table = read_workbook(path, data, wanted, sheet, at, bool(header), knows)
    elif data.startswith(_BINARY):
        raise InputError(
            f"{path} is an old workbook or another binary file; save it as CSV or .xlsx"
        )
    else:
        text, name = _decoded(path, data, encoding, remembered or ASSUMED_ENCODING)
        del data
        lines = io.StringIO(text, newline="").readlines()
        del text
        if is_arff(lines):
            table = read_arff(path, lines)
        elif is_svmlight(lines):
            table = read_svmlight(path, lines)
        else:
            table = _read_delimited(path, lines, wanted, at, bool(header), knows)
        table.encoding = name
        table.assumed = name == ASSUMED_ENCODING and not (encoding or remembered)
    is_workbook = table.form.startswith("sheet")
    if sheet is not None and not is_workbook:
        raise InputError(f"--sheet is for workbooks, and {path} is not one")
    if encoding is not None and table.encoding is None:
        raise InputError(f"--encoding is for text files, and {path} is not one; leave it out")
    if header is not True and not (table.delimiter or is_workbook):
        raise InputError(f"{path} names its own columns; leave out --no-header and --header-row")
    table.doubtful_header &= at is None
    return table


def _unpacked(path: Path) -> bytes:
    """Read the file's bytes, and decompress them if need be.

    threads=0 keeps xopen from starting another program, whose failures it would only print.
    """
    with (
        reading(path, "a table", _ADVICE),
        xopen(io.BytesIO(path.read_bytes()), "rb", threads=0) as stream,
    ):
        blocks = iter(partial(stream.read, _BLOCK), b"")
        data = b"".join(islice(blocks, int(limits.FILE_BYTES / _BLOCK) + 1))
    limits.require(len(data), f"or more bytes of {path}, unpacked,", limits.FILE_BYTES, _ADVICE)
    return data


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
    arrow = source.read()
    table = frame_table(nw.from_native(arrow, eager_only=True), path)
    table.form = "Parquet"
    table.arrow = arrow
    table.row_numbers += 1
    return table


def _decoded(path: Path, data: bytes, named: str | None, usual: str) -> tuple[str, str]:
    """Return the text and the name of its encoding. `usual` is tried if the text is not Unicode."""
    if data in (b"", *_MARKS):
        raise InputError(f"{path} is empty")
    advice = "set --encoding, to utf-8 or cp1250, say"
    if named is not None:
        try:
            text = data.decode(named).removeprefix("\ufeff")
        except (LookupError, UnicodeError) as error:
            raise InputError(f"{path} is not {named} text; {advice}") from error
        name = codecs.lookup(named).name.removesuffix("-sig")
    else:
        tried = [json.detect_encoding(data), usual]
        found = UnicodeDammit(data, user_encodings=tried)
        # After these encodings, UnicodeDammit asks whichever detector happens to be installed. Such
        # a guess is not accepted.
        if found.contains_replacement_characters or len(found.tried_encodings) > len(tried):
            raise InputError(f"{path} is not UTF-8, UTF-16 or {usual} text; {advice}")
        text = found.unicode_markup or ""
        name = str(found.original_encoding)
    return text, "utf-8-sig" if name == "utf-8" and data.startswith(codecs.BOM_UTF8) else name


def _read_delimited(
    path: Path,
    lines: list[str],
    wanted: Sequence[str],
    at: int | None,
    titled: bool,
    knows: Knows | None,
) -> Table:
    quoted = bool(lines and _QUOTED_HEADER.match(lines[0]))
    if quoted and any(map(_R_ESCAPE.search, lines)):
        lines = [line.replace('\\"', '""') for line in lines]
    mark = guesses.separator(lines, wanted, at)
    top = guesses.first_row(guesses.split_rows(lines, mark), wanted, at)
    if top is None:
        raise InputError(f"{path} is empty from row {at} on" if at else f"{path} is empty")
    if any('"' in line for line in lines):
        _require_closed_quotes(path, lines, mark, top.cells)
    # In a comma-separated file, one extra cell in every row may just be a decimal comma. So there,
    # the first column is taken as row names only if the header is quoted, as R writes it.
    named = titled and top.short and (quoted or mark != ",")
    if named:
        top = top._replace(cells=["", *top.cells])
    table = guesses.assemble(path, guesses.split_rows(lines, mark), top, titled, mark, knows)
    table.form = guesses.SEPARATORS[mark]
    if named:
        table.notes.insert(0, "the header is one cell short, so column 1 is taken as row names")
        table.index = frozenset({0})
    if (named or quoted) and not any('"NA"' in line for line in lines):
        table.absent = "NA"  # R puts text in quotes, and writes a bare NA for no value
    return table


def _require_closed_quotes(path: Path, lines: list[str], mark: str, header: list[str]) -> None:
    """Refuse a stray quote, which would merge many rows into one cell.

    To find one, each row that spans several lines is parsed again strictly.
    """
    reader = csv.reader(lines, delimiter=mark, skipinitialspace=True)
    start = 0
    for number, row in enumerate(reader, 1):
        own = lines[start : reader.line_num]
        start = reader.line_num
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
