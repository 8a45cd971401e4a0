"""Atomic writes, and versioned files of named fields that never hold a pickle."""

import json
import math
import os
import secrets
import shutil
import tempfile
import tokenize
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from difflib import get_close_matches
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib.format import read_array_header_1_0, read_array_header_2_0
from scipy import sparse

from cvx2.core import interchange, limits
from cvx2.core.errors import InputError, SizeError
from cvx2.core.interchange import PathLike
from cvx2.numerics.arrays import Matrix, is_sparse

# Version 1 of a problem or a solution has only problem (20). Version 2 names another model, or
# has some of the first model's options.
FIRST_MODEL, LATEST = "two-layer", 2
OPTIONS = ("loss", "sample_weight", "class_weight", "affinity")
_SPARSE_PARTS = ("data", "indices", "indptr", "shape")
_FEWER = "use fewer rows or columns"
_DAMAGE = (
    OSError,
    EOFError,
    ValueError,
    MemoryError,  # a header that claims an absurd shape
    RuntimeError,  # zipfile's word for encryption and unknown compression
    zipfile.BadZipFile,
    zlib.error,
    tokenize.TokenError,
)


def require_writable(path: PathLike) -> None:
    """Refuse an output path before the work whose result would be lost."""
    target = Path(os.path.realpath(path) if os.path.islink(path) else path)
    if os.path.isdir(target):
        raise InputError(f"cannot write {target}: it is a folder; name a file")
    if not os.path.isdir(target.parent):
        raise InputError(f"cannot write {target}: the folder {target.parent} does not exist")
    if os.path.exists(path) and not os.path.isfile(path):  # a device or a pipe
        return
    try:  # only trying shows a read-only disk, a full one, a loop of links or too long a name
        with suppress(FileNotFoundError):
            os.stat(path)
        with tempfile.TemporaryFile(dir=target.parent, buffering=0) as probe:
            probe.write(b"0")
    except OSError as error:
        raise InputError(f"cannot write {target}: {error.strerror}; name another file") from error


@contextmanager
def atomic_write(path: PathLike) -> Iterator[IO[bytes]]:
    """A binary file that takes the place of `path` only once it is complete."""
    require_writable(path)
    target = Path(path).resolve()
    draft = target.with_name(f".{secrets.token_hex(8)}.part")
    try:
        if Path(path).exists() and not Path(path).is_file():  # a device or a pipe is not replaced
            with open(path, "wb") as stream:
                yield stream
            return
        with draft.open("xb") as stream:
            if target.exists():  # before any content, which may be private
                shutil.copymode(target, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from error
    finally:
        with suppress(OSError):
            draft.unlink()


def write_bytes(path: PathLike, content: bytes) -> None:
    """A whole file, atomically."""
    with atomic_write(path) as stream:
        stream.write(content)


def write_each(*writers: Callable[[], object]) -> None:
    """Call every writer, even after one fails, and then name each file that was not written."""
    failures = []
    for writer in writers:
        try:
            writer()
        except (OSError, InputError) as error:
            failures.append(error)
    if failures:
        raise OSError("; ".join(map(str, failures))) from failures[0]


def keep_record(path: PathLike, content: Mapping[str, Any]) -> None:
    """Save a finished run for a rerun to find. Failing to is no reason to lose the run."""
    try:
        write_json(path, content)
    except (OSError, InputError) as error:
        warnings.warn(f"{error}; a rerun will have to repeat this run", stacklevel=2)


def write_json(path: PathLike, content: Mapping[str, Any]) -> None:
    """A report or a record, atomically."""
    write_bytes(path, json.dumps(content, indent=1).encode() + b"\n")


def version_for(fields: Mapping[str, Any]) -> int:
    """The lowest version that can hold a problem's fields, so that older releases can read it."""
    return LATEST if fields.keys() & {"model", *OPTIONS} else 1


def write_archive(path: PathLike, kind: str, version: int, fields: Mapping[str, Any]) -> None:
    """Save arrays, sparse arrays and scalars as an .npz under exactly this path, less any None."""
    arrays: dict[str, Any] = {}
    for name, value in _saved(kind, version, fields).items():
        if is_sparse(value):
            csr = sparse.csr_array(value)
            arrays |= {f"{name}.{part}": getattr(csr, part) for part in _SPARSE_PARTS}
        else:
            arrays[name] = value
    with atomic_write(path) as stream:
        np.savez_compressed(stream, **arrays)


def write_fields(path: PathLike, kind: str, version: int, fields: Mapping[str, Any]) -> None:
    """The same, or .mat or .json if the path ends so."""
    writer = interchange.WRITERS.get(Path(path).suffix.lower())
    if writer is None:
        return write_archive(path, kind, version, fields)
    with atomic_write(path) as stream:
        return writer(stream, _saved(kind, version, fields))


def _saved(kind: str, version: int, fields: Mapping[str, Any]) -> dict[str, Any]:
    saved = {name: value for name, value in fields.items() if value is not None}
    for name, value in saved.items():
        if not is_sparse(value) and np.asarray(value).dtype.hasobject:
            raise InputError(f"cannot save {name!r}: it holds Python objects, not numbers or text")
    # A .mat file that is cut between two variables is valid, so it must end in a required one.
    options = {name: saved[name] for name in OPTIONS if name in saved}
    return {"format": f"cvx2.{kind}", "version": version} | options | saved


class Archive:
    """The fields of a file. `version` is 0 for a plain .npz that names no format."""

    def __init__(self, arrays: dict[str, Any]) -> None:
        self._arrays = arrays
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
        """A misspelt setting would silently take its default. Other stray settings are named."""
        absent = [name for name in names if name not in self and name.islower()]
        strays = [
            n for n in self._arrays if n.partition(".")[0] not in (*names, "format", "version")
        ]
        for name in strays:
            if close := get_close_matches(name.lower().replace("alf", "alph"), absent, cutoff=0.8):
                raise InputError(f"it has a field {name!r} and no {close[0]!r}; rename it")
        if not self.version and (single := [n for n in strays if self._arrays[n].size == 1]):
            known = ", ".join(names)
            warnings.warn(f"ignoring {', '.join(single[:9])}; the fields are {known}", stacklevel=2)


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
    reader = interchange.READERS.get(Path(path).suffix.lower())
    if reader is None or zipfile.is_zipfile(path):
        return Archive(_unpack(path))
    with interchange.reading(path, "a problem"):
        if not isinstance(fields := reader(path), dict):
            raise InputError("it must be an object with the fields X (or K) and y")
        bare = "n_classes" in fields and version_for(fields) == 1
        if bare and reader is interchange.READERS[".mat"] and np.any(fields.get("version") == 2):
            raise InputError("it says version 2 and has no option, so it was cut; save it again")
        return Archive({n: v if is_sparse(v) else np.asarray(v) for n, v in fields.items()})


@contextmanager
def checked(
    archive: Archive, path: PathLike, kind: str, version: int, *, allow_plain: bool = False
) -> Iterator[Archive]:
    """`read_archive`, for fields that have been read."""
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
