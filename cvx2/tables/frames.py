"""DataFrames as the tables that `cvx2 fit` reads."""

from pathlib import Path
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.exceptions import DuplicateError

from cvx2.core.errors import InputError
from cvx2.numerics.arrays import Array, dense
from cvx2.tables.cells import spelt
from cvx2.tables.roles import EXACT_WHOLE
from cvx2.tables.table import TEXT, Table, as_cells


def as_frame(X: Any) -> nw.DataFrame[Any] | None:
    """Wrap X for narwhals if it is a pandas, polars or Arrow frame, and otherwise return None."""
    try:
        frame = nw.from_native(X, eager_only=True, pass_through=True)
    except DuplicateError as error:
        raise InputError("two columns have the same name; rename one") from error
    return frame if isinstance(frame, nw.DataFrame) else None


def is_named(frame: nw.DataFrame[Any]) -> bool:
    """Whether the columns have real names. pandas only numbers those of a frame from an array."""
    return all(isinstance(name, str) for name in frame.columns)


def is_numeric(table: Table) -> bool:
    """Whether every column holds numbers, with none missing."""
    return all(x.dtype != TEXT and not np.isnan(x).any() for x in table.columns)


def table_of(X: Any, names: list[str]) -> Table:
    """Make a table from a frame or a validated array, with these names for its columns."""
    frame = as_frame(X)
    if frame is not None:
        table = frame_table(frame)
        return Table("X", names, table.columns, table.row_numbers, typed=table.typed)
    X = dense(X)
    text = X.dtype.kind not in "iuf"
    columns = [as_cells(x) if text else 1.0 * x for x in X.T]
    return Table("X", names, columns, np.arange(len(X)))


def frame_table(frame: nw.DataFrame[Any], name: Path | str = "X") -> Table:
    """Make a table from a pandas, polars or Arrow frame.

    A column that floats cannot hold becomes text, written as it would be in a file.
    """
    columns = []
    nominal = set()
    typed = set()
    for j, series in enumerate(frame.iter_columns()):
        dtype = series.dtype
        columns.append(_cells(series, dtype))
        if dtype.is_decimal():
            typed.add(j)
        elif isinstance(dtype, nw.Categorical | nw.Enum):
            nominal.add(j)
    header = [str(title) for title in frame.columns]
    table = Table(name, header, columns, np.arange(len(frame)))
    table.nominal = frozenset(nominal)
    table.typed = frozenset(typed)
    if frame.implementation.is_pyarrow():
        index = (frame.to_native().schema.pandas_metadata or {}).get("index_columns", ())
        table.index = frozenset(j for j, title in enumerate(header) if title in index)
    return table


def _cells(series: Any, dtype: Any) -> Array:
    if dtype.is_float():
        return np.asarray(series.to_numpy(), dtype=np.float32 if dtype == nw.Float32 else float)
    if dtype.is_integer():
        values = np.asarray(series.to_numpy(), dtype=float)
        if not (np.abs(values) >= EXACT_WHOLE).any():
            return values
    # Python's own types for times have no nanoseconds, so datetimes, durations and times of day are
    # converted to text without them.
    if isinstance(dtype, nw.Datetime):
        return _moments(series, zoned=dtype.time_zone is not None)
    if isinstance(dtype, nw.Duration):
        return _durations(np.asarray(series.to_numpy()))
    if isinstance(dtype, nw.Time) and series.implementation.is_pyarrow():
        series = series.cast(nw.String)
    return np.array([*map(spelt, series.to_list())], TEXT)


def _moments(series: nw.Series[Any], zoned: bool) -> Array:
    """Write datetimes in ISO 8601, with no needless digits, and in UTC if they have a time zone."""
    if zoned:
        series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    moments = np.asarray(series.to_numpy())
    present = moments[~np.isnat(moments)]
    units = ("s", "ms", "us", "ns") if zoned else ("D", "s", "ms", "us", "ns")
    unit: Any = next(u for u in units if (present.astype(f"datetime64[{u}]") == present).all())
    cells = np.datetime_as_string(moments, unit, "UTC" if zoned else "naive").astype(TEXT)
    cells[np.isnat(moments)] = ""
    return np.strings.replace(cells, "T", " ")


def _durations(spans: Array) -> Array:
    """Write durations as hours:minutes:seconds."""
    per_second = int(np.timedelta64(1, "s").astype(spans.dtype).astype(np.int64))
    digits = len(str(per_second)) - 1

    def cell(ticks: int) -> str:
        seconds, rest = divmod(abs(ticks), per_second)
        sign = "-" if ticks < 0 else ""
        fraction = f".{rest:0{digits}}".rstrip("0") if rest else ""
        return f"{sign}{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}{fraction}"

    cells = np.array([*map(cell, spans.astype(np.int64).tolist())], TEXT)
    cells[np.isnat(spans)] = ""
    return cells
