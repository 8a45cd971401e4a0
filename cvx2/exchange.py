"""Writing problems for solvers in any language, and reading their answers.

A file's suffix chooses its format.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from cvx2.checking.answer import Answer, as_answer, of_solution, point_name
from cvx2.core import archives, files
from cvx2.core.archives import read_archive
from cvx2.core.errors import InputError
from cvx2.core.files import PathLike
from cvx2.core.problem import BaseProblem
from cvx2.core.solution import Solution
from cvx2.core.validation import choice
from cvx2.numerics.arrays import Array
from cvx2.tables.guesses import separator
from cvx2.two_layer import sdp, sdp_answers
from cvx2.two_layer.evaluation import require_checkable
from cvx2.two_layer.problem import Problem
from cvx2.two_layer.sdp import ConicForm as ConicForm
from cvx2.two_layer.sdp import LmiForm as LmiForm
from cvx2.two_layer.sdp import conic_form as conic_form
from cvx2.two_layer.sdp import lmi_form as lmi_form

PROBLEM_FORMATS = ("npz", "mat", "json", "dat-s")
SDP_ANSWERS = ("sol", "out", "result")
KERNEL_FORMATS = ("npy", "csv", "tsv", "txt", "mat", "json", "npz", *SDP_ANSWERS)


def load(path: PathLike) -> BaseProblem[Any, Any] | Solution[Any, Any, Any]:
    """Return the problem or the solution that a file holds, for any model.

    Parameters
    ----------
    path : str or path
        An .npz, .mat or .json file.
    """
    archive = archives.open_fields(path)
    solved = "lower_bound" in archive and "format" in archive
    kind = "solution" if solved else "problem"
    with archives.checked(archive, path, kind, archives.LATEST, allow_plain=True):
        return (Solution if solved else BaseProblem).from_archive(archive)


def write_problem(problem: Any, path: PathLike, *, form: str = "standard") -> None:
    """Write a problem to a file that a solver in any language can read.

    Parameters
    ----------
    problem : BaseProblem
        The problem to write. Only problem (20) can be written as .dat-s.
    path : str or path
        The file, whose suffix chooses the format. The formats .npz, .mat and .json all hold the
        same fields. A .dat-s file holds the SDP in SDPA sparse format.
    form : "standard" or "lmi"
        The form of the SDP in a .dat-s file. "lmi" writes it as a linear matrix inequality, which
        most solvers find much easier.
    """
    kind = _format_of(path, PROBLEM_FORMATS, "a problem is written as")
    require_form(form, kind)
    if kind != "dat-s":
        problem.save(path)
    else:
        sdp.write(problem, path, form)


def require_form(form: str, kind: str) -> None:
    """Refuse a form that this kind of file does not have."""
    if choice("form", form, sdp.FORMS) != "standard" and kind != "dat-s":
        raise InputError(f"only the SDP has the form {form!r}; use the format dat-s, not {kind}")


def read_problem(path: PathLike) -> Any:
    """Read any model's problem from a file.

    Parameters
    ----------
    path : str or path
        A .mat or .json file. A file with any other suffix is read as an .npz archive.
    """
    return BaseProblem.load(path)


def read_kernel(path: PathLike, problem: Problem) -> Array:
    """Read a solver's latent kernel N from a file, without the file's other claims.

    Parameters
    ----------
    path : str or path
        The file, in any format that `read_answer` takes.
    problem : Problem
        The instance of problem (20) that was solved.
    """
    require_checkable(problem)
    return read_answer(path, problem).point


def read_answer(path: PathLike, problem: Any) -> Answer:
    """Read a solver's N or a sibling's primal, with whatever the file claims, for `cvx2.check`.

    Parameters
    ----------
    path : str or path
        The file, whose suffix gives the format. Text (.csv, .tsv, .txt) has a row of N on each
        line, with no header. An .npy file holds N alone. A .mat, .npz or .json file holds N under
        that name, or holds nothing else; a saved solution will do too. A .sol, .out or .result file
        is the answer of CSDP, DSDP or SDPA to the exported SDP.
    problem : BaseProblem
        The problem that was solved.
    """
    name = point_name(problem)
    if name == "N":
        require_checkable(problem)
    kind = _format_of(path, KERNEL_FORMATS, f"{name} is read from")
    readers: dict[str, Callable[[PathLike], Any]] = {
        "npy": _npy,
        "npz": _npz,
        "mat": archives.READERS[".mat"],
        "json": archives.READERS[".json"],
    } | dict.fromkeys(SDP_ANSWERS, partial(sdp_answers.read, problem=problem))
    with files.reading(path, name):
        given = readers.get(kind, _text)(path)
        if isinstance(given, dict) and len(given) == 1 and "status" not in given:
            given = next(iter(given.values()))
        fields = given if isinstance(given, dict) else {name: given}
        if kind == "json" and problem.t == 1 and np.size(fields.get("N", ())) == 1:
            fields["N"] = np.reshape(fields["N"], (1, 1))  # MATLAB and R write it as a number
        return as_answer(problem, fields)


def _format_of(path: PathLike, known: tuple[str, ...], verb: str) -> str:
    kind = Path(path).suffix.lower().removeprefix(".")
    if kind not in known:
        suffixes = ", ".join(f".{name}" for name in known)
        raise InputError(f"cannot tell the format of {path} from its suffix: {verb} {suffixes}")
    return kind


def _npy(path: PathLike) -> Array:
    try:
        # Mapping checks its shape against its size. The copy lets Windows delete the file.
        return np.array(np.lib.format.open_memmap(path, mode="r"))
    except ValueError as error:
        raise InputError(
            f"it is not a whole .npy file of numbers ({error}); write it with numpy.save"
        ) from error


def _npz(path: PathLike) -> Any:
    with read_archive(path, "solution", archives.LATEST, allow_plain=True) as archive:
        if not archive.version:
            fields = archive.fields()
            return {"N": fields["arr_0"]} if "arr_0" in fields else fields
    return of_solution(Solution.load(path))


def _text(path: PathLike) -> Array:
    text = Path(path).read_text(encoding="utf-8-sig")
    # "# " starts a comment from NumPy or Octave, but "#N/A" is a spreadsheet's broken cell.
    lines = [line for line in text.splitlines() if line.strip(' \t,;"#') and line[:2] != "# "]
    if not lines:
        return np.empty((0, 1))
    delimiter = separator(lines).strip(" ") or None
    if delimiter in (";", "\t") and not any("." in line for line in lines):
        lines = [line.replace(",", ".") for line in lines]
    rows = [line.strip().rstrip(delimiter) for line in lines]
    try:
        return np.loadtxt(rows, delimiter=delimiter, comments=None, quotechar='"', ndmin=2)
    except ValueError as error:
        raise InputError(
            f"{str(error).partition('; use `usecols`')[0].rstrip('.')}; write one row of N on each "
            "line, numbers only, with no header or row names"
        ) from error
