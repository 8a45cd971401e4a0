"""Problems out to solvers in any language, and their N back in. The suffix picks the format."""

import json
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from scipy.io import loadmat, savemat

from cvx2 import sdpa
from cvx2.arrays import Array
from cvx2.checking.evaluation import require_checkable, validated_kernel_of
from cvx2.errors import InputError, SizeError
from cvx2.problem import FORMAT_VERSION, Problem, problem_fields, problem_from_archive
from cvx2.solution import Solution
from cvx2.storage import MAX_UNPACKED_BYTES, Archive, PathLike, atomic_write, read_archive

__all__ = ["read_kernel", "read_problem", "write_problem"]

PROBLEM_FORMATS = ("npz", "mat", "json", "dat-s")
KERNEL_FORMATS = ("npy", "csv", "tsv", "txt", "mat", "json", "npz", "sol")
MAX_DENSE_ENTRIES = 20_000_000  # of a matrix in JSON, which has no sparse form
_FORMAT = "cvx2.problem"
_FIELDS = {"X", "K", "y", "alpha", "beta", "gamma", "k", "n_classes"}


def write_problem(problem: Problem, path: PathLike) -> None:
    """Write .npz, .mat or .json with the same fields, or .dat-s: the SDP in SDPA sparse format."""
    kind = _format_of(path, PROBLEM_FORMATS, "a problem is written as")
    if kind == "npz":
        problem.save(path)
        return
    if kind == "dat-s":
        sdpa.write(problem, path)
        return
    fields = {name: value for name, value in problem_fields(problem).items() if value is not None}
    with atomic_write(path) as stream:
        if kind == "mat":  # all doubles: MATLAB rounds whatever touches an integer type
            numbers = {name: 1.0 * value for name, value in fields.items()}
            header = {"format": _FORMAT, "version": float(FORMAT_VERSION)}
            savemat(stream, header | numbers, oned_as="column")
        else:
            lists = {name: _listed(value) for name, value in fields.items()}
            text = json.dumps({"format": _FORMAT, "version": FORMAT_VERSION} | lists)
            stream.write(text.encode() + b"\n")


def read_problem(path: PathLike) -> Problem:
    """Read .mat or .json with X or K, y, and any of the settings. Any other file is an .npz."""
    kind = Path(path).suffix.lower()
    if kind not in (".mat", ".json"):
        return Problem.load(path)
    with _reading(path, "a problem"):
        fields = _mat(path) if kind == ".mat" else _json(path)
        if not isinstance(fields, dict):
            raise InputError("it must be an object with the fields X (or K) and y")
        for name in sorted(fields.keys() - _FIELDS):  # a misspelt one would take its default
            if close := get_close_matches(name.lower(), _FIELDS - fields.keys(), cutoff=0.8):
                raise InputError(f"it has a field {name!r} and no {close[0]!r}; rename it")
        arrays = {n: v if sparse.issparse(v) else np.asarray(v) for n, v in fields.items()}
        if "y" in arrays and arrays["y"].size == max(arrays["y"].shape, default=1):
            arrays["y"] = arrays["y"].ravel()  # MATLAB has no vectors
        archive = Archive(arrays)
        if "format" in archive:
            found = archive.scalar("format"), archive.scalar("version")
            if found[0] != _FORMAT or found[1] not in range(1, FORMAT_VERSION + 1):
                raise InputError(
                    f"it is {found[0]!r} of version {found[1]!r}, and this release reads "
                    f"{_FORMAT!r} up to version {FORMAT_VERSION}"
                )
            archive.version = int(found[1])
        return problem_from_archive(archive)


def read_kernel(path: PathLike, problem: Problem) -> Array:
    """Read a solver's N for this problem, and check that it is finite and t x t.

    Text (.csv, .tsv, .txt) has a row of N on each line, with no header. A .mat, .npz or .json
    file holds N under that name, or holds nothing else; a saved solution will do too. A .sol
    file is CSDP's solution of the exported SDP.
    """
    require_checkable(problem)
    kind = _format_of(path, KERNEL_FORMATS, "N is read from")
    readers: dict[str, Callable[[PathLike], Any]] = {
        "npy": _npy,
        "npz": _npz,
        "mat": _mat,
        "json": _json,
        "sol": lambda path: sdpa.read_kernel(path, problem),
    }
    with _reading(path, "N"):
        N = readers.get(kind, _text)(path)
        if isinstance(N, dict):
            if "N" not in N and len(N) != 1:
                raise InputError(f"it has no variable N (found: {', '.join(N) or 'nothing'})")
            N = N["N"] if "N" in N else next(iter(N.values()))
        if kind == "json" and problem.t == 1 and np.size(N) == 1:
            N = np.reshape(N, (1, 1))  # MATLAB and R write a 1 x 1 matrix as a number
        return validated_kernel_of(problem, N)


def _format_of(path: PathLike, known: tuple[str, ...], verb: str) -> str:
    kind = Path(path).suffix.lower().removeprefix(".")
    if kind not in known:
        suffixes = ", ".join(f".{name}" for name in known)
        raise InputError(f"cannot tell the format of {path} from its suffix: {verb} {suffixes}")
    return kind


@contextmanager
def _reading(path: PathLike, what: str) -> Iterator[None]:
    """Name the file in whatever goes wrong. SciPy's MAT reader alone raises a dozen types."""
    try:
        size = Path(path).stat().st_size
        if size > MAX_UNPACKED_BYTES / 8:
            raise SizeError(f"{path} has {size / 1e9:.1f} GB, past the limit of 1 GB for {what}")
        if size == 0 and Path(path).is_file():
            raise InputError("the file is empty")
        yield
    except SizeError:
        raise
    except Exception as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"cannot read {what} from {path}: {cause}") from error


def _listed(value: Any) -> Any:
    if np.prod(np.shape(value)) > MAX_DENSE_ENTRIES:
        raise SizeError(f"a matrix of shape {value.shape} is too large for JSON; use .npz or .mat")
    return np.asarray(value.toarray() if sparse.issparse(value) else value).tolist()


def _json(path: PathLike) -> Any:
    try:
        return json.loads(Path(path).read_bytes())
    except ValueError as error:
        raise InputError(f"it is not valid JSON ({error})") from error


def _mat(path: PathLike) -> dict[str, Any]:
    try:
        with open(path, "rb") as stream:
            variables = loadmat(stream)
    except (FileNotFoundError, IsADirectoryError, PermissionError):
        raise
    except Exception as error:
        raise InputError(
            f"it is not a MAT-file of version 7 or earlier ({error}); in MATLAB or Octave, "
            "save it with the option '-v7'"
        ) from error
    return {name: value for name, value in variables.items() if not name.startswith("__")}


def _npy(path: PathLike) -> Array:
    try:
        return np.lib.format.open_memmap(path, mode="r")  # its shape is checked before it is read
    except ValueError as error:
        raise InputError(
            f"it is not a whole .npy file of numbers ({error}); write it with numpy.save"
        ) from error


def _npz(path: PathLike) -> Any:
    with read_archive(path, "solution", 1, allow_plain=True) as archive:
        if not archive.version:
            return archive.array("arr_0" if "arr_0" in archive else "N")
    return Solution.load(path).N


def _text(path: PathLike) -> Array:
    text = Path(path).read_text(encoding="utf-8-sig")
    # "# " starts a comment from NumPy or Octave, but "#N/A" is a spreadsheet's broken cell.
    lines = [line for line in text.splitlines() if line.strip(' \t,;"#') and line[:2] != "# "]
    first = lines[0] if lines else ""
    # A comma beside another separator can only be a decimal mark.
    delimiter = next((mark for mark in ";\t," if mark in first.strip()), None)
    if delimiter in (";", "\t") and not any("." in line for line in lines):
        lines = [line.replace(",", ".") for line in lines]
    rows = [line.strip().rstrip(delimiter) for line in lines]
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of a file with no numbers
            return np.loadtxt(rows, delimiter=delimiter, comments=None, quotechar='"', ndmin=2)
    except ValueError as error:
        raise InputError(
            f"{str(error).partition('; use `usecols`')[0].rstrip('.')}; write one row of N on each "
            "line, numbers only, with no header or row names"
        ) from error
