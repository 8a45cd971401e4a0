"""One sheet of an .xlsx workbook, read by calamine."""

import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from cvx2.core import limits
from cvx2.core.errors import InputError
from cvx2.tables.cells import key, spelt
from cvx2.tables.guesses import assemble, first_row
from cvx2.tables.table import Row, Table, listed, require_cells

# Calamine reads a formula with no saved result as a blank, and holds a sheet as a full rectangle.
_UNSAVED = re.compile(
    rb'<c r="([A-Z]+)(\d+)"(?![^>]*"str")[^>]*><f[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>'
)
_FILLED = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>]*(?<!/)>')


def read_workbook(
    path: Path, data: bytes, wanted: Sequence[str], name: str | None, at: int | None, titled: bool
) -> Table:
    """The sheet of that name, or else the first visible one with the most `wanted` columns."""
    try:
        unsaved = _unsaved_formulas(path, zipfile.ZipFile(io.BytesIO(data)))
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        titles = [title for title in book.sheet_names if name is None or key(title) == key(name)]
        sheets = {title: _cells(book.get_sheet_by_name(title)) for title in titles}
    except (CalamineError, zipfile.BadZipFile, KeyError, ElementTree.ParseError) as error:
        raise InputError(
            f"{path} is damaged, or no .xlsx workbook ({error}); save the sheet as CSV"
        ) from error
    if not sheets:
        raise InputError(f"{path} has no sheet {name!r}; it has {listed(book.sheet_names)}")
    tops = {title: top for title in sheets if (top := first_row(_rows(sheets[title]), wanted, at))}
    if not tops:
        raise InputError(f"{path} is empty")
    shown = {each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible}
    title = max(tops, key=lambda title: (tops[title].names, title in shown))
    table = assemble(path, _rows(sheets[title]), tops[title], titled, None)
    for letters, row in unsaved[title]:
        if int(row) in table.row_numbers:
            raise InputError(
                f"{path}, cell {letters.decode()}{int(row)} is a formula with no saved result; "
                "open the workbook in a spreadsheet, and save it"
            )
    if others := [other for other in tops if other != title]:
        table.notes.insert(0, f"not read: {listed(others)} (--sheet chooses)")
    table.form = f"sheet {title!r}"
    return table


def _unsaved_formulas(path: Path, archive: zipfile.ZipFile) -> dict[str, list[Any]]:
    """Their columns and rows, by sheet. A sheet that is too large is refused on the way."""
    size = sum(member.file_size for member in archive.infolist())
    limits.require(size, f"bytes that {path} unpacks to", limits.FILE_BYTES, "save it as CSV")
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    parts = {link.attrib["Id"]: link.attrib["Target"].removeprefix("/xl/") for link in links}
    found = {}
    for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
        link = next(value for name, value in sheet.items() if name.endswith("}id"))
        xml = archive.read(f"xl/{parts[link]}")
        places = _FILLED.findall(xml) or [(b"A", b"1")]
        widest = max({letters for letters, _ in places}, key=lambda text: (len(text), text))
        width = sum((letter - 64) * 26**n for n, letter in enumerate(reversed(widest)))
        require_cells(path, width * int(places[-1][1]))
        found[sheet.attrib["name"]] = _UNSAVED.findall(xml)
    return found


def _cells(sheet: Any) -> list[list[Any]]:
    """Each merged cell has its range's value, unless that is a title or a note alone in its row."""
    rows = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
        if top < len(rows) and left < len(rows[top]) and rows[top].count("") < len(rows[top]) - 1:
            for row in rows[top : bottom + 1]:
                row[left : right + 1] = [rows[top][left]] * len(row[left : right + 1])
    return list(rows)


def _rows(cells: list[list[Any]]) -> Iterator[Row]:
    """The rows that hold anything, each as long as the longest before it."""
    width = 0
    for number, values in enumerate(cells, 1):
        row = list(map(spelt, values))
        while row and not row[-1].strip():
            row.pop()
        width = max(width, len(row))
        if row:
            yield number, row + [""] * (width - len(row))
