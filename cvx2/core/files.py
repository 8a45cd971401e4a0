"""Atomic writes, records of finished runs, and errors that name the file."""

import json
import os
import secrets
import shutil
import stat
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, TypeAlias, TypeVar

from cvx2.core import limits
from cvx2.core.errors import InputError, SizeError, warn

_RECORD_VERSION = 1
_LOCKS_OPEN_FILES = os.name == "nt"  # a file that a spreadsheet has open cannot be replaced there
Record = TypeVar("Record")

PathLike: TypeAlias = str | os.PathLike[str]


def require_writable(path: PathLike) -> None:
    """Refuse a path that cannot be written, before the work whose result would be lost.

    The only reliable test is to write a file in that folder.
    """
    folder = os.path.dirname(os.path.realpath(path))
    if not os.path.isdir(folder):
        raise InputError(f"cannot write {path}: the folder {folder} does not exist")
    try:
        with suppress(FileNotFoundError):
            mode = os.stat(path).st_mode
            if stat.S_ISDIR(mode):
                raise InputError(f"cannot write {path}: it is a folder; name a file")
            if not stat.S_ISREG(mode):  # a device or a pipe
                return
            if _LOCKS_OPEN_FILES:
                open(path, "r+b").close()
        # Before Python 3.13, `tempfile` retries without end in a Windows folder that refuses it.
        probe = _draft_in(Path(folder))
        try:
            probe.write_bytes(b"0")
        finally:
            with suppress(OSError):
                probe.unlink()
    except OSError as error:
        advice = "name another file"
        if _LOCKS_OPEN_FILES:
            advice = f"close any program that has it open, or {advice}"
        raise InputError(f"cannot write {path}: {error.strerror}; {advice}") from error


def _draft_in(folder: Path) -> Path:
    return folder / f".{secrets.token_hex(8)}.part"


@contextmanager
def atomic_write(path: PathLike) -> Iterator[IO[bytes]]:
    """A binary file that takes the place of `path` only once it is complete."""
    require_writable(path)
    target = Path(path).resolve()
    draft = _draft_in(target.parent)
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
        _replace(draft, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from error
    finally:
        with suppress(OSError):
            draft.unlink()


def _replace(draft: Path, target: Path) -> None:
    """Move the draft onto the target. If the target is locked, keep the draft beside it."""
    try:
        draft.replace(target)
    except PermissionError as error:
        kept = draft.rename(target.with_name(f"{secrets.token_hex(3)}-{target.name}"))
        cause = f"{error.strerror}; another program may have it open, so the result is in {kept}"
        raise PermissionError(error.errno, cause) from error


def write_bytes(path: PathLike, content: bytes) -> None:
    """Write a whole file, atomically."""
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


def keep_record(path: PathLike, kind: str, content: Mapping[str, Any]) -> None:
    """Save a finished run for a rerun to find. A failure only warns, so the run is not lost."""
    try:
        write_json(path, {"format": f"cvx2.{kind}", "version": _RECORD_VERSION, **content})
    except (OSError, InputError) as error:
        warn(f"{error}; a rerun will have to repeat this run")


def kept_record(path: Path, kind: str, make: Callable[..., Record]) -> Record | None:
    """`make(**content)`, or None if the record is absent or damaged."""
    with suppress(FileNotFoundError, ValueError, KeyError, TypeError, AttributeError):
        saved = json.loads(path.read_bytes())
        if (saved.pop("format"), saved.pop("version")) == (f"cvx2.{kind}", _RECORD_VERSION):
            return make(**saved)
    return None


def write_json(path: PathLike, content: Mapping[str, Any]) -> None:
    """Write a report or a record as JSON, atomically."""
    write_bytes(path, json.dumps(content, indent=1).encode() + b"\n")


@contextmanager
def reading(path: PathLike, what: str, advice: str = "use a smaller one") -> Iterator[None]:
    """Turn any error in the block into an `InputError` that names the file.

    It catches every type, since SciPy's MAT reader alone raises a dozen.
    """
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
