"""A table of text cells, and how it is written back."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from cvx2.core.cells import FORMULA_STARTS, as_text, key, name_key, tidy
from cvx2.core.errors import InputError
from cvx2.core.files import atomic_write
from cvx2.numerics.arrays import Array, Sparse, row_blocks

TEXT = np.dtypes.StringDType()
PREDICTION, CONFIDENCE = "prediction", "confidence"
_DECIMAL_COMMA = re.compile(r"\d,(\d\d?|\d{4,})\b")


@dataclass(frozen=True, eq=False, kw_only=True)
class Table:
    """The data rows of a file, still as text."""

    path: Path
    header: list[str]  # as written
    names: list[str]  # tidy, never empty, and all different
    cells: Array  # rows x columns
    row_numbers: Array  # as a spreadsheet shows them
    form: str = ""  # the format, for the report
    encoding: str | None = None
    delimiter: str = ","
    header_row: int | None = None
    doubtful_header: bool = False  # it looks like the rows below it
    row_names: bool = False  # the first column holds them
    typed: bool = False  # the format has numbers of its own, which come with a decimal point
    nominal: frozenset[int] = frozenset()  # the columns that the file calls categories
    absent: str | None = None  # the format's own word for no value
    features: Sparse | None = None  # an svmlight file's matrix, with columns numbered as written
    notes: list[str] = field(default_factory=list)  # what reading left out or filled in

    def find(self, name: str) -> int | None:
        """The column with exactly this name or, failing that, with another spelling of it."""
        if name in self.names:
            return self.names.index(name)
        found = [j for j, own in enumerate(self.names) if name_key(own) == name_key(name)]
        if len(found) > 1:
            raise InputError(
                f"{self.path}: {name!r} could be column {self.names[found[0]]!r} or "
                f"{self.names[found[1]]!r}; spell it as one of them"
            )
        return found[0] if found else None

    def column(self, name: str, purpose: str) -> int:
        """`find`, for a column that has to be there."""
        if (j := self.find(name)) is None:
            raise InputError(
                f"{self.path} has no column {name!r} ({purpose}); it has {listed(self.names)}"
            )
        return j

    def at(self, i: int, j: int) -> str:
        """The start of a message about one cell."""
        cell = str(self.cells[i, j]).strip()
        shown = cell if len(cell) <= 40 else cell[:37] + "..."
        return f"{self.path}, row {self.row_numbers[i]}, column {self.names[j]!r}: {shown!r}"


def unique_names(header: list[str]) -> list[str]:
    """The titles, tidied, with a name for an empty one and a number on a repeated one."""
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


def spelt(value: Any) -> str:
    """A typed value as a cell."""
    text = "" if value is None else str(value)
    return text.removesuffix(".0") if isinstance(value, float) else text


def listed(names: list[str], most: int = 14) -> str:
    """Names for a message, shortened if they are many."""
    text = ", ".join(name if len(name) <= 40 else name[:37] + "..." for name in names[:most])
    return text if len(names) <= most else f"{text} and {len(names) - most} more"


def _decimal_mark(table: Table) -> str:
    """A comma if the table's own numbers have one."""
    cells = table.cells[:1000].ravel().tolist()
    return "," if table.delimiter != "," and any(map(_DECIMAL_COMMA.search, cells)) else "."


def write_predictions(path: Path, table: Table, labels: Array, confidence: Array | None) -> None:
    """Every row, its label and any confidence, in UTF-8 with the input's separator.

    The file starts with a byte-order mark unless the input was plain UTF-8, since the
    spreadsheets that write other encodings need one to recognise UTF-8.
    """
    header, added = list(table.header), {PREDICTION: labels.astype(TEXT)}
    if confidence is not None:
        numbers = np.strings.mod("%.4f", confidence).astype(TEXT)
        added[CONFIDENCE] = np.strings.replace(numbers, ".", _decimal_mark(table))
    for j, name in enumerate(header):
        if key(name) in added:
            free = (f"{key(name)}_{n}" for n in range(1, len(header) + 2))
            header[j] = next(other for other in free if other not in map(key, header))
    plain = table.encoding in ("utf-8", "ascii")
    with atomic_write(path) as stream:
        text = io.TextIOWrapper(stream, "utf-8" if plain else "utf-8-sig", newline="")
        writer = csv.writer(text, delimiter=table.delimiter.replace(" ", ","))
        writer.writerow([*map(as_text, header), *added])
        for rows in row_blocks(len(table.cells), len(header), entries=1 << 16):
            block = np.column_stack([table.cells[rows], *(new[rows] for new in added.values())])
            risky = np.isin(np.strings.lstrip(block).astype("U1"), FORMULA_STARTS)
            block[risky] = [as_text(cell) for cell in block[risky].tolist()]
            writer.writerows(block.tolist())
        text.flush()
        text.detach()
