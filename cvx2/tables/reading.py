"""From a file to a Table: its compression, its encoding and its format."""

import bz2
import codecs
import gzip
import io
import json
import lzma
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from bs4.dammit import UnicodeDammit

from cvx2.core import limits
from cvx2.core.delimited import layout, numbered_rows
from cvx2.core.errors import InputError, SizeError
from cvx2.core.interchange import reading
from cvx2.tables.arff import is_arff, read_arff
from cvx2.tables.assembly import assemble, require_room
from cvx2.tables.svmlight import is_svmlight, read_svmlight
from cvx2.tables.table import Table

_ADVICE = "fit on a part of it with --model, and run cvx2 predict on each other part"
_PACKED: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh9": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_NOT_TEXT = {
    (b"\xd0\xcf\x11\xe0",): "an old or encrypted workbook; save the sheet as CSV or .xlsx",
    (b"PAR1", b"\x93NUMPY", b"%PDF-", b"\x28\xb5\x2f\xfd"): "a binary file; export it as CSV",
}
_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}
_QUOTED_HEADER = re.compile(rb'"[^"\n]*"([,;\t ]"[^"\n]*")+\r?\n')
_R_ESCAPE = re.compile(rb'\\"[^\s,;"]')  # a quote inside a cell, as write.table marks it


def read_table(
    path: Path,
    wanted: Sequence[str],
    *,
    encoding: str | None = None,
    header: bool | int = True,
    sheet: str | None = None,
) -> Table:
    """Read a file of any format. The header is the row with the `wanted` names, or that number."""
    with reading(path, "a table", _ADVICE):
        data = _unpacked(path, path.read_bytes())
    wanted, at = wanted if header else (), None if isinstance(header, bool) else header
    if data.startswith(b"PK\x03\x04"):
        from cvx2.tables.workbook import read_workbook  # slow to import

        return read_workbook(path, data, wanted, sheet, at, bool(header))
    if sheet is not None:
        raise InputError(f"--sheet is for workbooks, and {path} is not one")
    for signatures, what in _NOT_TEXT.items():
        if data.startswith(signatures):
            raise InputError(f"{path} is {what}")
    data, encoding = _as_utf8(path, data, encoding)
    if is_arff(_lines(data)):
        table = read_arff(path, partial(_lines, data))
    elif is_svmlight(_lines(data)):
        table = read_svmlight(path, _lines(data))
    else:
        table = _read_delimited(path, data, wanted, at, bool(header))
    return replace(table, encoding=encoding)


def _unpacked(path: Path, data: bytes) -> bytes:
    for signature, unpack in _PACKED.items():
        if data.startswith(signature):
            with unpack(io.BytesIO(data)) as stream:
                most = int(limits.FILE_BYTES)
                if stream.seek(most + 1) > most:  # seeking keeps nothing
                    raise SizeError(f"{path} unpacks to over the limit of {most} bytes; {_ADVICE}")
                stream.seek(0)
                return bytes(stream.read())
    return data


def _as_utf8(path: Path, data: bytes, encoding: str | None) -> tuple[bytes, str]:
    """The text in its most compact form, and the name of its encoding."""
    try:
        if encoding is None:
            found = UnicodeDammit(data, user_encodings=[json.detect_encoding(data), "windows-1252"])
            if found.contains_replacement_characters or found.original_encoding is None:
                raise InputError(f"{path} is not UTF-8, UTF-16 or cp1252 text; set --encoding")
            text, encoding = found.unicode_markup or "", found.original_encoding
        else:
            text = data.decode(encoding).removeprefix("\ufeff")
        name = "utf-8-sig" if data.startswith(codecs.BOM_UTF8) else codecs.lookup(encoding).name
        return text.encode(), name
    except LookupError as error:
        raise InputError(f"unknown encoding {encoding!r}; try utf-8 or cp1250, say") from error
    except UnicodeError as error:
        raise InputError(f"{path} is not {encoding} text ({error}); set --encoding") from error


def _lines(data: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")


def _read_delimited(
    path: Path, data: bytes, wanted: Sequence[str], at: int | None, titled: bool
) -> Table:
    quoted = bool(_QUOTED_HEADER.match(data))
    if quoted and _R_ESCAPE.search(data):
        data = data.replace(b'\\"', b'""')
    top = layout(path, partial(_lines, data), wanted, at)
    rows = partial(numbered_rows, path, delimiter=top.delimiter)
    if (data.count(b"\n") + data.count(b"\r")) * top.width > limits.TABLE_CELLS:
        require_room(path, (sum(1 for _ in rows(_lines(data))) - titled) * top.width)
    # Among commas, a cell too many in every row is as likely to be a decimal comma.
    named = titled and top.short and (quoted or top.delimiter != ",")
    header = [""] * named + top.cells if titled else top.width
    table = assemble(path, rows(_lines(data)), top.number, header, top.delimiter, at is not None)
    table.notes[:0] = ["the header is one cell short, so column 1 is taken as row names"] * named
    # R puts text in quotes, and writes a bare NA for no value.
    absent = "NA" if (named or quoted) and b'"NA"' not in data else None
    form = _SEPARATORS[top.delimiter]
    return replace(table, form=form, absent=absent, row_names=named)
