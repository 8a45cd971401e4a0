"""The columns of a file or a DataFrame, under their names."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from cvx2.core import limits
from cvx2.core.errors import InputError
from cvx2.numerics.arrays import Array, Sparse
from cvx2.tables.cells import name_key, spelt, tidy

TEXT = np.dtypes.StringDType()
PREDICTION = "prediction"
CONFIDENCE = "confidence"
Row: TypeAlias = tuple[int, list[str]]  # its number, as a spreadsheet shows it, and its cells


@dataclass(eq=False)
class Table:
    """The columns of a file or a DataFrame, and how they were read.

    A column holds text as it was written. One from a DataFrame may hold numbers instead.
    """

    path: Path | str
    header: list[str]  # as written
    columns: list[Array]
    row_numbers: Array
    form: str = ""  # the format, for the report
    encoding: str | None = None
    # Whether the encoding was only assumed, so non-ASCII letters may be wrong.
    assumed: bool = False
    delimiter: str | None = None  # None unless the file is delimited text
    header_row: int | None = None
    doubtful_header: bool = False  # whether the header looks like a row of data
    index: frozenset[int] = frozenset()  # the columns that the source calls the rows' names
    typed: frozenset[int] = frozenset()  # the columns of text that the source stores as numbers
    nominal: frozenset[int] = frozenset()  # the columns that the source calls categories
    absent: str | None = None  # the format's own marker of a missing value, such as R's NA
    features: Sparse | None = None  # an svmlight file's matrix, with columns numbered as written
    arrow: Any = None  # a Parquet file's own table
    notes: list[str] = field(default_factory=list)  # what reading left out or filled in

    @property
    def is_file(self) -> bool:
        """Whether advice should name the flags of a command, and not an estimator's parameters."""
        return isinstance(self.path, Path)

    @cached_property
    def names(self) -> list[str]:
        """The titles, tidied, with a name for an empty one and a number on a repeated one."""
        names = []
        seen = Counter[str]()
        for j, title in enumerate(self.header):
            name = base = tidy(title) or f"(column {j + 1})"
            while seen[name]:
                seen[base] += 1
                name = f"{base} ({seen[base]})"
            seen[name] += 1
            names.append(name)
        return names

    @cached_property
    def _places(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        for j, name in enumerate(self.names):
            places.setdefault(name_key(name), []).append(j)
        return places

    def find(self, name: str) -> int | None:
        """The column with exactly this name or, failing that, with another spelling of it."""
        found = self._places.get(name_key(name), [])
        found = [j for j in found if self.names[j] == name] or found
        if len(found) > 1:
            spellings = " or ".join(repr(self.names[j]) for j in found[:2])
            raise InputError(f"{self.path}: {name!r} could be column {spellings}; spell it as one")
        return found[0] if found else None

    def column(self, name: str, purpose: str) -> int:
        """Like `find`, but refuse a missing column. The message gives the column's `purpose`."""
        j = self.find(name)
        if j is None:
            has = listed(self.names)
            raise InputError(f"{self.path} has no column {name!r} ({purpose}); it has {has}")
        return j

    def text(self, j: int) -> Array:
        """Column j as text."""
        return as_cells(self.columns[j])

    @property
    def cells(self) -> Array:
        """The whole table as text, rows by columns."""
        return np.column_stack([*map(as_cells, self.columns)])

    def at(self, i: int, j: int) -> str:
        """The start of a message about one cell."""
        shown = listed([spelt(self.columns[j][i]).strip()])
        return f"{self.path}, row {self.row_numbers[i]}, column {self.names[j]!r}: {shown!r}"


def as_cells(column: Array) -> Array:
    """A column as text."""
    if column.dtype == TEXT:
        return column
    # A float32 would gain digits as a Python float.
    return np.array([*map(spelt, column.tolist() if column.dtype == float else column)], TEXT)


def require_cells(path: Path | str, count: int) -> None:
    """Refuse a table, or a matrix of its features, that is past the limit."""
    limits.require(count, f"cells of {path}", limits.TABLE_CELLS, "use fewer rows or columns")


def cell_array(path: Path, rows: Iterator[Row], width: int) -> tuple[Array, Array]:
    """Collect the rows' numbers and cells in arrays, a block at a time to save memory."""
    numbers = list[int]()
    blocks = list[Array]()
    size = 0
    while block := list(islice(rows, 1 + (1 << 16) // width)):
        # The characters are counted here because a workbook stores a repeated text only once, so a
        # small file can hold a huge table.
        numbers += [number for number, _ in block]
        size += sum(sum(map(len, row)) for _, row in block)
        require_cells(path, len(numbers) * width)
        limits.require(size, f"characters of {path}", limits.FILE_BYTES, "split it")
        blocks.append(np.array([row for _, row in block], dtype=TEXT))
    if not numbers:
        raise InputError(f"{path} has no data rows below its header")
    return np.array(numbers), np.concatenate(blocks)


def listed(names: list[str], most: int = 14, length: int = 40) -> str:
    """Names for a message, shortened if they are many."""
    text = ", ".join(
        name if len(name) <= length else name[: length - 3] + "..." for name in names[:most]
    )
    return text if len(names) <= most else f"{text} and {len(names) - most} more"
