"""A table written back, with its predictions."""

import csv
import io
import re
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import IO, Any

import numpy as np

from cvx2.core.errors import InputError
from cvx2.core.files import atomic_write
from cvx2.numerics.arrays import Array, row_blocks
from cvx2.tables.cells import FORMULA_STARTS, as_text, key
from cvx2.tables.reading import ASSUMED_ENCODING, arrow_library
from cvx2.tables.table import CONFIDENCE, PREDICTION, TEXT, Table

_AS_TEXT = ("", ".csv", ".tsv", ".txt", ".tab", ".dat", ".out")
_DIGITS = {PREDICTION: ".10g", CONFIDENCE: ".4f"}
_DECIMAL_COMMA = re.compile(r"\d,(\d\d?|\d{4,})\b")
_MAY_BE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?([eE][-+]\d+)?")


def require_format(path: Path) -> None:
    """Refuse a name that promises a format which cannot be written."""
    if _is_parquet(path):
        arrow_library()
    elif path.suffix.lower() not in _AS_TEXT:
        raise InputError(f"cannot write {path.suffix} files; name a .csv, .tsv or .parquet file")


def output_encoding(path: Path, table: Table, labels: Sequence[str], assumed: bool) -> str:
    """Choose an encoding that preserves both the table's text and these labels.

    `assumed` says that the labels' encoding was only assumed. Text that was read in an assumed
    encoding is sure to be right only as its original bytes. So it is written in that same encoding,
    or else refused.
    """
    foreign = [label for label in labels if not label.isascii()]
    if table.assumed:
        if _is_parquet(path):
            raise InputError(
                f"Parquet holds UTF-8, and {table.path} does not say which encoding it has; pass "
                f"--encoding (it is {ASSUMED_ENCODING} in Western Europe), or write a .csv file"
            )
        for label in foreign:
            if label.encode(ASSUMED_ENCODING, "replace").decode(ASSUMED_ENCODING) != label:
                raise InputError(
                    f"{table.path} does not say which encoding it has, and the label {label!r} "
                    f"cannot be written in {ASSUMED_ENCODING}; pass --encoding"
                )
        return ASSUMED_ENCODING
    if assumed and foreign:
        plain = all(map(str.isascii, [*table.header, *table.cells.ravel().tolist()]))
        if _is_parquet(path) or not plain:
            raise InputError(
                f"the label {foreign[0]!r} was read as {ASSUMED_ENCODING}, which was only assumed, "
                f"and {path} has to be UTF-8; fit the model again with --encoding"
            )
        return ASSUMED_ENCODING
    # The spreadsheets that write other encodings need a byte-order mark to recognise UTF-8.
    return "utf-8" if table.encoding == "utf-8" else "utf-8-sig"


def write_predictions(path: Path, table: Table, added: dict[str, Array], encoding: str) -> None:
    """Write every row with the `added` columns. An existing column of such a name gets a suffix."""
    header = list(table.names if _is_parquet(path) else table.header)
    for j, name in enumerate(header):
        if key(name) in added:
            free = (f"{key(name)}_{n}" for n in range(1, len(header) + 2))
            header[j] = next(other for other in free if other not in map(key, header))
    with atomic_write(path) as stream:
        if _is_parquet(path):
            _write_parquet(stream, table, header, added)
            return
        mark = "\t" if path.suffix.lower() == ".tsv" else (table.delimiter or ",").replace(" ", ",")
        text = io.TextIOWrapper(stream, encoding, newline="")
        _write_text(text, table.cells, header, added, mark)
        text.flush()
        text.detach()


def _is_parquet(path: Path) -> bool:
    return path.suffix.lower() == ".parquet"


def _write_text(
    stream: IO[str], cells: Array, header: list[str], added: dict[str, Array], mark: str
) -> None:
    comma = mark != "," and any(map(_DECIMAL_COMMA.search, cells[:1000].ravel().tolist()))
    columns = []
    for name, column in added.items():
        if column.dtype == float:
            column = np.array([f"{x:{_DIGITS[name]}}" for x in column], TEXT)
            column = np.strings.replace(column, ".", "," if comma else ".")
        columns.append(column)
    writer = csv.writer(stream, delimiter=mark)
    writer.writerow([*map(as_text, header), *added])
    for rows in row_blocks(len(cells), len(header), entries=1 << 16):
        block = np.column_stack([cells[rows], *(column[rows] for column in columns)])
        risky = np.isin(np.strings.lstrip(block).astype("U1"), FORMULA_STARTS)
        block[risky] = [as_text(cell) for cell in block[risky].tolist()]
        writer.writerows(block.tolist())


def _write_parquet(
    stream: IO[bytes], table: Table, header: list[str], added: dict[str, Array]
) -> None:
    arrow = arrow_library()
    if table.arrow is None:
        points = table.delimiter in (",", None)
        columns = [_typed(cells, points) for cells in table.columns]
    else:
        columns = table.arrow.columns
    columns += [column.tolist() for column in added.values()]
    written = arrow.table(columns, [*header, *added])
    if table.arrow is not None and header == table.header:  # so that pandas finds its index again
        written = written.replace_schema_metadata(table.arrow.schema.metadata)
    arrow.parquet.write_table(written, stream)


def _typed(cells: Array, points: bool) -> Any:
    """Make an Arrow column of numbers if no cell would lose anything, and otherwise one of text.

    `points` says that 4.250 is a decimal in this file, and cannot be 4250.
    """
    words = cells.tolist()
    column = arrow_library().array([word or None for word in words], "string")
    filled = [word for word in words if word]
    dotted = [word for word in filled if "." in word]
    if dotted and not points and all(map(_MAY_BE_THOUSANDS.fullmatch, dotted)):
        return column
    for kind in ("int64", "float64"):
        with suppress(ValueError):
            numbers = column.cast(kind)
            if all(map(_is_same_number, filled, numbers.drop_null().to_pylist())):
                return numbers
    return column


def _is_same_number(word: str, number: float) -> bool:
    """Whether storing `word` as `number` loses no digit, leading zero or plus sign."""
    if not _PLAIN_NUMBER.fullmatch(word):
        return False
    in_full = (f"{number:.17g}", f"{number:.18e}")  # as C and NumPy print a double
    return Decimal(word) == Decimal(str(number)) or word in in_full
