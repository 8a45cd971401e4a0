"""DataFrames as the tables that `cvx2 fit` reads."""

from pathlib import Path
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from cvx2.numerics.arrays import dense
from cvx2.tables.cells import spelt
from cvx2.tables.table import TEXT, Table, as_cells


def as_frame(X: Any) -> nw.DataFrame[Any] | None:
    """X, if it is a pandas, polars or Arrow frame."""
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    return frame if isinstance(frame, nw.DataFrame) else None


def is_named(frame: nw.DataFrame[Any]) -> bool:
    """pandas numbers the columns of a frame that was made from an array."""
    return all(isinstance(name, str) for name in frame.columns)


def is_numeric(table: Table) -> bool:
    """Whether an array could hold it."""
    return all(x.dtype != TEXT and not np.isnan(x).any() for x in table.columns)


def table_of(X: Any, names: list[str]) -> Table:
    """A frame or a validated array, with these names for its columns."""
    if (frame := as_frame(X)) is not None:
        table = frame_table(frame)
        return Table("X", names, table.columns, table.row_numbers)
    X = dense(X)
    text = X.dtype.kind not in "iuf"
    columns = [as_cells(x) if text else 1.0 * x for x in X.T]
    return Table("X", names, columns, np.arange(len(X)))


def frame_table(frame: nw.DataFrame[Any], name: Path | str = "X") -> Table:
    """A pandas, polars or Arrow frame. Whatever is no number becomes the text that a file has."""
    columns, nominal = list[Any](), set()
    for j, series in enumerate(frame.iter_columns()):
        if series.dtype.is_numeric():
            series = series if series.dtype == nw.Float64 else series.cast(nw.Float64)
            columns.append(np.asarray(series.to_numpy(), dtype=float))
            continue
        pairs = zip(series.to_list(), series.is_null().to_list(), strict=True)
        columns.append(np.array(["" if null else spelt(value) for value, null in pairs], TEXT))
        if series.dtype in (nw.Categorical, nw.Enum):
            nominal.add(j)
    header = [str(title) for title in frame.columns]
    return Table(name, header, columns, np.arange(len(frame)), nominal=frozenset(nominal))
