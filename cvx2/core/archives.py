"""Versioned files of named fields, which never hold a pickle: .npz, .mat and .json."""

import json
import math
import tokenize
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from difflib import get_close_matches
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib.format import read_array_header_1_0, read_array_header_2_0
from scipy import sparse

from cvx2.core import limits
from cvx2.core.errors import InputError, SizeError, warn
from cvx2.core.files import PathLike, atomic_write, reading
from cvx2.numerics.arrays import Matrix, dense, is_sparse

# Version 1 of a problem or a solution has only problem (20). Version 2 adds models and options.
LATEST = 2
_SPARSE_PARTS = ("data", "indices", "indptr", "shape")
_FEWER = "use fewer rows or columns"
_DAMAGE = (
    OSError,
    EOFError,
    ValueError,
    MemoryError,  # a header that claims an absurd shape
    RuntimeError,  # what zipfile raises for encryption and unknown compression
    zipfile.BadZipFile,
    zlib.error,
    tokenize.TokenError,
)


def write_archive(path: PathLike, kind: str, fields: Mapping[str, Any]) -> None:
    """Save arrays, sparse arrays and scalars as an .npz under exactly this path.

    The first field is the `version`. A field that is None is left out.
    """
    arrays: dict[str, Any] = {}
    for name, value in _saved(kind, fields).items():
        if is_sparse(value):
            csr = sparse.csr_array(value)
            arrays |= {f"{name}.{part}": getattr(csr, part) for part in _SPARSE_PARTS}
        else:
            arrays[name] = value
    with atomic_write(path) as stream:
        np.savez_compressed(stream, **arrays)


def write_fields(path: PathLike, kind: str, fields: Mapping[str, Any]) -> None:
    """Save the fields as .mat or .json if the path has that suffix, and otherwise as .npz."""
    writer = WRITERS.get(Path(path).suffix.lower())
    if writer is None:
        return write_archive(path, kind, fields)
    with atomic_write(path) as stream:
        return writer(stream, _saved(kind, fields))


def _saved(kind: str, fields: Mapping[str, Any]) -> dict[str, Any]:
    saved = {name: value for name, value in fields.items() if value is not None}
    for name, value in saved.items():
        if not is_sparse(value) and np.asarray(value).dtype.hasobject:
            raise InputError(f"cannot save {name!r}: it holds Python objects, not numbers or text")
    return {"format": f"cvx2.{kind}"} | saved


class Archive:
    """The fields of a file. `version` is 0 for a plain .npz that names no format."""

    def __init__(self, arrays: dict[str, Any], *, may_be_cut: bool = False) -> None:
        self._arrays = arrays
        self.may_be_cut = may_be_cut
        self.version = 0

    def __contains__(self, name: str) -> bool:
        return name in self._arrays or f"{name}.data" in self._arrays

    def fields(self) -> dict[str, Any]:
        """Everything that the file holds."""
        sparse_names = [n.removesuffix(".indptr") for n in self._arrays if n.endswith(".indptr")]
        return self._arrays | {name: self.array(name) for name in sparse_names}

    def array(self, name: str) -> Matrix:
        """The dense or sparse array saved under this name."""
        if f"{name}.data" in self._arrays:
            data, indices, indptr, shape = (self.array(f"{name}.{p}") for p in _SPARSE_PARTS)
            matrix = sparse.csr_array((data, indices, indptr), shape=tuple(shape))
            matrix.check_format(full_check=True)
            return matrix
        if name not in self._arrays:
            found = ", ".join(sorted(self._arrays)[:12]) or "nothing"
            raise InputError(f"it has no field {name!r} (found: {found})")
        return self._arrays[name]

    def scalar(self, name: str) -> Any:
        """The Python number, bool or string saved under this name."""
        value = self.array(name)
        if value.size != 1:
            raise InputError(f"{name} must be a single value, got shape {value.shape}")
        return value.item()

    def refuse_misspellings(self, names: Sequence[str]) -> None:
        """Refuse a field that looks like a misspelling of one of `names`.

        The setting would otherwise take its default silently. In a plain file, other unknown scalar
        fields give a warning.
        """
        absent = [name for name in names if name not in self and name.islower()]
        strays = [
            n for n in self._arrays if n.partition(".")[0] not in (*names, "format", "version")
        ]
        for name in strays:
            close = get_close_matches(name.lower(), absent, cutoff=0.65)
            if close:
                raise InputError(f"it has a field {name!r} and no {close[0]!r}; rename it")
        if not self.version and (single := [n for n in strays if self._arrays[n].size == 1]):
            known = ", ".join(names)
            warn(f"ignoring {', '.join(single[:9])}; the fields are {known}")


def _unpack(path: PathLike) -> dict[str, Any]:
    try:
        with zipfile.ZipFile(path) as packed:
            size = sum(member.file_size for member in packed.infolist())
            limits.require(size, f"bytes that {path} unpacks to", limits.ARCHIVE_BYTES, _FEWER)
            for member in packed.infolist():
                if member.file_size > limits.ARRAY_ENTRIES:  # narrow integers grow as doubles
                    with packed.open(member) as stream:
                        old = np.lib.format.read_magic(stream) == (1, 0)
                        read = read_array_header_1_0 if old else read_array_header_2_0
                        entries = math.prod(read(stream)[0])
                    limits.require(entries, f"entries in {path}", limits.ARRAY_ENTRIES, _FEWER)
        with np.load(path, allow_pickle=False) as npz:
            return {name: np.asarray(npz[name]) for name in npz.files}
    except SizeError:
        raise
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except _DAMAGE as error:
        if "allow_pickle" in str(error):
            raise InputError(
                f"{path} holds pickled objects, which cvx2 never loads; save plain arrays"
            ) from error
        raise InputError(
            f"{path} is truncated, damaged or not an .npz file ({error}); save it again"
        ) from error


def read_archive(
    path: PathLike, kind: str, version: int, *, allow_plain: bool = False
) -> AbstractContextManager[Archive]:
    """Open an .npz of this kind, of any version up to the given one.

    A ValueError, TypeError or IndexError inside the block becomes an InputError naming the file.
    """
    return checked(Archive(_unpack(path)), path, kind, version, allow_plain=allow_plain)


def open_fields(path: PathLike) -> Archive:
    """The fields of an .npz under any name, or of a .mat or .json file."""
    if Path(path).suffix.lower() == ".dat-s" and not zipfile.is_zipfile(path):
        raise InputError(
            f"{path} is an SDPA export, which has lost X and y; pass the .npz, .mat or .json file "
            "that it was made from"
        )
    reader = READERS.get(Path(path).suffix.lower())
    if reader is None or zipfile.is_zipfile(path):
        return Archive(_unpack(path))
    with reading(path, "a problem"):
        fields = reader(path)
        if not isinstance(fields, dict):
            raise InputError("it must be an object with the fields X (or K) and y")
        arrays = {n: v if is_sparse(v) else np.asarray(v) for n, v in fields.items()}
        return Archive(arrays, may_be_cut=reader is READERS[".mat"])


@contextmanager
def checked(
    archive: Archive, path: PathLike, kind: str, version: int, *, allow_plain: bool = False
) -> Iterator[Archive]:
    """Check an open archive's format and version, and name the file in errors in the block."""
    try:
        if "format" in archive or not allow_plain:
            found = archive.scalar("format")
            if found != f"cvx2.{kind}":
                raise InputError(f"its format is {found!r}")
            archive.version = archive.scalar("version")
            if archive.version not in range(1, version + 1):
                raise InputError(
                    f"its format version is {archive.version!r}, and this release reads up to "
                    f"version {version}; upgrade cvx2"
                )
        yield archive
    except SizeError:
        raise
    except (ValueError, TypeError, IndexError, OverflowError) as error:
        raise InputError(f"{path} is not a usable cvx2 {kind} file: {error}") from error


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
            variables = loadmat(stream, spmatrix=False)
    except (FileNotFoundError, IsADirectoryError, PermissionError, SizeError, MemoryError):
        raise
    except Exception as error:
        raise InputError(
            f"it is not a MAT-file of version 7 or earlier ({error}); in MATLAB or Octave, "
            "save it with the option '-v7'"
        ) from error
    return {name: value for name, value in variables.items() if not name.startswith("__")}


def _write_mat(stream: IO[bytes], fields: Mapping[str, Any]) -> None:
    """Write every number as a double, since MATLAB rounds any arithmetic on an integer type."""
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
    arrays = {name: np.asarray(dense(value)) for name, value in fields.items()}
    lists = {name: np.ma.array(v, mask=v != v).tolist() for name, v in arrays.items()}  # NaN: null
    stream.write(json.dumps(lists).encode() + b"\n")


READERS: dict[str, Callable[[PathLike], Any]] = {".mat": _read_mat, ".json": _read_json}
WRITERS = {".mat": _write_mat, ".json": _write_json}
