"""One sheet of an .xlsx workbook, read by openpyxl."""

import io
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, time
from pathlib import Path
from typing import Any

from openpyxl import load_workbook

from cvx2.core import limits
from cvx2.core.cells import key
from cvx2.core.delimited import Row, candidates
from cvx2.core.errors import InputError
from cvx2.tables.assembly import assemble
from cvx2.tables.table import Table, listed, spelt


def read_workbook(
    path: Path, data: bytes, wanted: Sequence[str], name: str | None, at: int | None, titled: bool
) -> Table:
    """The sheet of that name, or else the first visible one with the most `wanted` columns."""
    try:
        size = sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(data)).infolist())
        limits.require(size, f"bytes that {path} unpacks to", limits.FILE_BYTES, "save it as CSV")
        sheets = load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets
        return _chosen(path, sheets, wanted, name, at, titled)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # openpyxl lets through whatever its parsers raise
        raise InputError(
            f"{path} is damaged, or an archive that is no .xlsx workbook ({error}); "
            "unpack it, or save the sheet as CSV"
        ) from error


def _chosen(
    path: Path, sheets: Any, wanted: Sequence[str], name: str | None, at: int | None, titled: bool
) -> Table:
    titles = [sheet.title for sheet in sheets]
    if name is not None and not (sheets := [s for s in sheets if key(s.title) == key(name)]):
        raise InputError(f"{path} has no sheet {name!r}; it has {listed(titles)}")
    tops = [(s, max(candidates(_rows(s), wanted, at=at), default=None)) for s in sheets]
    if not (used := [(sheet, top) for sheet, top in tops if top is not None]):
        raise InputError(f"{path} is empty")
    sheet, top = max(used, key=lambda pair: (pair[1].names, pair[0].sheet_state == "visible"))
    rows = _rows(sheet)
    table = assemble(path, rows, top.number, top.cells if titled else top.width, None, bool(at))
    if others := [other.title for other, _ in used if other is not sheet]:
        table.notes.insert(0, f"not read: {listed(others)} (--sheet chooses)")
    return replace(table, form=f"sheet {sheet.title!r}")


def _rows(sheet: Any) -> Iterator[Row]:
    """The rows that hold anything, each as long as the longest before it."""
    sheet.reset_dimensions()  # some programs record them wrongly
    width = 0
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        row = [_text(value) for value in values]
        while row and not row[-1].strip():
            row.pop()
        width = max(width, len(row))
        if row:
            yield number, row + [""] * (width - len(row))


def _text(value: Any) -> str:
    """A formula has become its last result, and a number has lost its format."""
    if isinstance(value, bool):
        return str(value).upper()
    return spelt(value.date() if isinstance(value, datetime) and value.time() == time() else value)
