"""One sheet of an .xlsx workbook, read by calamine."""

import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from python_calamine import CalamineWorkbook, CellError, SheetVisibleEnum

from cvx2.core import limits
from cvx2.core.errors import InputError
from cvx2.tables.cells import key, spelt
from cvx2.tables.guesses import Knows, assemble, first_row
from cvx2.tables.table import Row, Table, listed, require_cells

# Calamine reads a formula with no saved result as a blank, and holds a sheet as a full rectangle.
# So both are looked for in the XML, where a tag may have a prefix for its namespace.
_PREFIX = re.compile(rb"<(\w+:)?sheetData\b")
_UNSAVED = re.compile(
    rb"""<c\b(?![^>]*["']str["'])([^>]*)>\s*<f\b[^<]*(?:</f>\s*)?(?:<v ?/>|<v></v>)?\s*</c>"""
)
_PLACE = re.compile(rb"""\br=["']([A-Z]+)(\d+)""")
_FILLED = re.compile(rb"""<c (?:[^>]*? )??r=["']([A-Z]+)(\d+)[^>]*(?<!/)>""")


def read_workbook(
    path: Path,
    data: bytes,
    wanted: Sequence[str],
    name: str | None,
    at: int | None,
    titled: bool,
    knows: Knows | None,
) -> Table:
    """The sheet of that name, or else the first visible one with the most `wanted` columns."""
    try:
        unsaved = _unsaved_formulas(path, zipfile.ZipFile(io.BytesIO(data)))
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        titles = [title for title in book.sheet_names if name is None or key(title) == key(name)]
        sheets = {title: _cells(path, book, title) for title in titles}
    except (InputError, MemoryError):
        raise
    except Exception as error:  # three libraries, each with several types of its own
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
    table = assemble(path, _rows(sheets[title]), tops[title], titled, None, knows)
    for place in unsaved[title]:
        if place is None or int(place[2]) in table.row_numbers:
            cell = "a cell" if place is None else f"cell {(place[1] + place[2]).decode()}"
            raise InputError(
                f"{path}, {cell} is a formula with no saved result; "
                "open the workbook in a spreadsheet, and save it"
            )
    others = [other for other in tops if other != title]
    if others:
        table.notes.insert(0, f"not read: {listed(others)} (--sheet chooses)")
    table.form = f"sheet {title!r}"
    table.typed = frozenset(
        j
        for j in range(len(table.columns))
        if any(isinstance(row[j], float) and row[j] % 1 for row in sheets[title])
    )
    return table


def _unsaved_formulas(
    path: Path, archive: zipfile.ZipFile
) -> dict[str, list[re.Match[bytes] | None]]:
    """Find each sheet's formulas that have no saved result, and refuse a sheet that is too large.

    Each formula is given by its cell reference, or by None if the XML has none.
    """
    size = sum(member.file_size for member in archive.infolist())
    limits.require(size, f"bytes that {path} unpacks to", limits.FILE_BYTES, "save it as CSV")
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    parts = {link.attrib["Id"]: link.attrib["Target"].removeprefix("/xl/") for link in links}
    found = {}
    for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
        link = next(value for name, value in sheet.items() if name.endswith("}id"))
        xml = archive.read(f"xl/{parts[link]}")
        tag = _PREFIX.search(xml)
        if tag and tag[1]:
            xml = xml.replace(b"<" + tag[1], b"<").replace(b"</" + tag[1], b"</")
        places = _FILLED.findall(xml) or [(b"A", b"1")]
        widest = max({letters for letters, _ in places}, key=lambda text: (len(text), text))
        width = sum((letter - 64) * 26**n for n, letter in enumerate(reversed(widest)))
        require_cells(path, width * int(places[-1][1]))
        cells = _UNSAVED.findall(xml) if b"<f" in xml else []
        found[sheet.attrib["name"]] = [_PLACE.search(attributes) for attributes in cells]
    return found


def _cells(path: Path, book: CalamineWorkbook, title: str) -> list[list[Any]]:
    """Read a sheet's cells, and copy each merged range's value into all of its cells.

    A value that is alone in its row is not copied, since it is a title or a note.
    """
    sheet = book.get_sheet_by_name(title, load_merged_cells=True)
    try:
        rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    except BaseException as error:
        # A panic in calamine is not an Exception, and its class cannot be imported.
        if not isinstance(error, OverflowError) and type(error).__name__ != "PanicException":
            raise
        raise InputError(
            f"{path}, sheet {title!r} has a number that is too large for its date or time format; "
            "format that cell as a number"
        ) from error
    for (top, left), (bottom, right) in sheet.merged_cell_ranges:
        if top < len(rows) and left < len(rows[top]) and rows[top].count("") < len(rows[top]) - 1:
            for row in rows[top : bottom + 1]:
                row[left : right + 1] = [rows[top][left]] * len(row[left : right + 1])
    return rows


def _rows(cells: list[list[Any]]) -> Iterator[Row]:
    """The rows that hold anything, each as long as the longest before it."""
    width = 0
    for number, values in enumerate(cells, 1):
        row = [value.value if type(value) is CellError else spelt(value) for value in values]
        while row and not row[-1].strip():
            row.pop()
        width = max(width, len(row))
        if row:
            yield number, row + [""] * (width - len(row))
