"""Named fields as MAT and JSON files, which programs in other languages can read and write."""

import json
import math
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np

from cvx2.core import limits
from cvx2.core.errors import InputError, SizeError
from cvx2.numerics.arrays import dense, is_sparse

PathLike: TypeAlias = str | os.PathLike[str]


@contextmanager
def reading(path: PathLike, what: str, advice: str = "use a smaller one") -> Iterator[None]:
    """Name the file in whatever goes wrong. SciPy's MAT reader alone raises a dozen types."""
    try:
        size = Path(path).stat().st_size
        limits.require(size, f"bytes of {path}", limits.FILE_BYTES, advice)
        if size == 0 and Path(path).is_file():
            raise InputError("the file is empty")
        yield
    except SizeError:
        raise
    except Exception as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"cannot read {what} from {path}: {cause}") from error


def _read_json(path: PathLike) -> Any:
    try:
        return json.loads(Path(path).read_bytes())
    except ValueError as error:
        raise InputError(f"it is not valid JSON ({error})") from error


def _read_mat(path: PathLike) -> dict[str, Any]:
    from scipy.io import loadmat, whosmat

    try:
        with open(path, "rb") as stream:
            size = sum(math.prod(shape) for _, shape, kind in whosmat(stream) if kind != "sparse")
            limits.require(size, f"entries in {path}", limits.ARRAY_ENTRIES, "use fewer rows")
            stream.seek(0)
            variables = loadmat(stream)
    except (FileNotFoundError, IsADirectoryError, PermissionError, SizeError, MemoryError):
        raise
    except Exception as error:
        raise InputError(
            f"it is not a MAT-file of version 7 or earlier ({error}); in MATLAB or Octave, "
            "save it with the option '-v7'"
        ) from error
    return {name: value for name, value in variables.items() if not name.startswith("__")}


def _write_mat(stream: IO[bytes], fields: Mapping[str, Any]) -> None:
    """Every number is a double: MATLAB rounds whatever touches an integer type."""
    from scipy.io import savemat

    arrays = {n: v if is_sparse(v) else np.asarray(v) for n, v in fields.items()}
    for value in filter(is_sparse, arrays.values()):  # it would be stored column by column
        limits.require(value.shape[1], "columns of a matrix in .mat", limits.COLUMNS, "use .npz")
    doubles = {name: v.item() if v.dtype.kind == "U" else 1.0 * v for name, v in arrays.items()}
    savemat(stream, doubles, oned_as="column")


def _write_json(stream: IO[bytes], fields: Mapping[str, Any]) -> None:
    for value in fields.values():
        size = np.prod(np.shape(value), dtype=float)
        limits.require(size, "entries of a matrix in JSON", limits.JSON_ENTRIES, "use .npz or .mat")
    lists = {name: np.asarray(dense(value)).tolist() for name, value in fields.items()}
    stream.write(json.dumps(lists).encode() + b"\n")


READERS: dict[str, Callable[[PathLike], Any]] = {".mat": _read_mat, ".json": _read_json}
WRITERS = {".mat": _write_mat, ".json": _write_json}
