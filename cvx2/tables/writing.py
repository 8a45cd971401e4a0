"""A table written back, with its predictions."""

import csv
import io
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from cvx2.core.errors import InputError
from cvx2.core.files import atomic_write
from cvx2.numerics.arrays import Array, row_blocks
from cvx2.tables.cells import FORMULA_STARTS, as_text, key
from cvx2.tables.reading import arrow_library
from cvx2.tables.table import CONFIDENCE, PREDICTION, TEXT, Table

_AS_TEXT = ("", ".csv", ".tsv", ".txt", ".tab", ".dat", ".out")
_DIGITS = {PREDICTION: ".10g", CONFIDENCE: ".4f"}
_DECIMAL_COMMA = re.compile(r"\d,(\d\d?|\d{4,})\b")


def require_format(path: Path) -> None:
    """Refuse a name that promises a format which cannot be written."""
    if path.suffix.lower() == ".parquet":
        arrow_library()
    elif path.suffix.lower() not in _AS_TEXT:
        raise InputError(f"cannot write {path.suffix} files; name a .csv, .tsv or .parquet file")


def write_predictions(path: Path, table: Table, labels: Array, confidence: Array | None) -> None:
    """Every row, its label or number, and any confidence. Earlier such columns get a suffix."""
    added = {PREDICTION: labels} | ({} if confidence is None else {CONFIDENCE: confidence})
    parquet = path.suffix.lower() == ".parquet"
    header = list(table.names if parquet else table.header)
    for j, name in enumerate(header):
        if key(name) in added:
            free = (f"{key(name)}_{n}" for n in range(1, len(header) + 2))
            header[j] = next(other for other in free if other not in map(key, header))
    with atomic_write(path) as stream:
        if parquet:
            arrow = arrow_library()
            own = map(_typed, table.columns) if table.arrow is None else table.arrow.columns
            columns = [*own, *(column.tolist() for column in added.values())]
            return arrow.parquet.write_table(arrow.table(columns, [*header, *added]), stream)
        mark = "\t" if path.suffix.lower() == ".tsv" else (table.delimiter or ",").replace(" ", ",")
        cells = table.cells
        for name in [name for name, column in added.items() if column.dtype == float]:
            comma = mark != "," and any(map(_DECIMAL_COMMA.search, cells[:1000].ravel().tolist()))
            texts = (f"{x:{_DIGITS[name]}}".replace(".", ".,"[comma]) for x in added[name])
            added[name] = np.array(list(texts))
        # The spreadsheets that write other encodings need a byte-order mark to recognise UTF-8.
        text = io.TextIOWrapper(stream, "utf-8" + "-sig" * (table.encoding != "utf-8"), newline="")
        writer = csv.writer(text, delimiter=mark)
        writer.writerow([*map(as_text, header), *added])
        for rows in row_blocks(len(cells), len(header), entries=1 << 16):
            block = np.column_stack([cells[rows], *(x[rows].astype(TEXT) for x in added.values())])
            risky = np.isin(np.strings.lstrip(block).astype("U1"), FORMULA_STARTS)
            block[risky] = [as_text(cell) for cell in block[risky].tolist()]
            writer.writerows(block.tolist())
        text.flush()
        text.detach()


def _typed(cells: Array) -> Any:
    """Numbers if that loses nothing, such as a leading zero, and otherwise the text."""
    arrow, words = arrow_library(), cells.tolist()
    column = arrow.array([word or None for word in words], "string")
    if not any(re.match(r"0\d|\d{16}", word) for word in words):
        for kind in ("int64", "float64"):
            with suppress(ValueError):
                return column.cast(kind)
    return column
