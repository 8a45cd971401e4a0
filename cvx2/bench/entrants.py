"""The solvers of a benchmark. Each runs as a program, so that any of them can be stopped."""

import hashlib
import re
import sys
from importlib.metadata import distributions, version
from pathlib import Path
from typing import NamedTuple

from cvx2 import __version__
from cvx2.core.errors import InputError
from cvx2.testing.program import ADAPTERS, Program

OURS = {"cvx2": "auto", "cvx2-admm": "admm"}
BUILT_IN = (*OURS, "clarabel", "scs", *ADAPTERS)
_START_UP = 10.0  # seconds for Python, and for CVXPY to compile, which are not counted


class Entrant(NamedTuple):
    name: str
    program: Program
    limit: float
    identity: str  # a saved run with another is made again


def entrant(words: str, limit: float, takes: str, gives: str | None) -> Entrant:
    """From a built-in name, one of CVXPY's, a command, or NAME=COMMAND."""
    if "{" in words or words.lower() in ADAPTERS:
        named = re.fullmatch(r"([\w.+-]+)=(.*)", words, re.DOTALL)
        program = Program.of(named[2] if named else words, takes, gives, limit)
        name = named[1] if named else re.split(r"[/\\]", program.words[0])[-1].lower()
        name = words.lower() if words.lower() in ADAPTERS else name
        contents = " ".join(map(_digest, program.files))  # a program has no other version
        return Entrant(name, program, limit, f"{words} {program.takes} {program.gives} {contents}")
    name, release = words.lower(), __version__
    if name not in OURS:
        import cvxpy as cp

        if name.upper() not in cp.installed_solvers():
            raise InputError(
                f"there is no solver {words!r}; name one of {', '.join(BUILT_IN)} or of CVXPY's, "
                "or give a command with {problem} and {out}"
            )
        packages = (each for each in distributions() if name in each.name.lower())
        release = " ".join([version("cvxpy"), *sorted(each.version for each in packages)])
    command = [sys.executable, "-m", "cvx2.bench.worker", name, str(limit), "{problem}", "{out}"]
    return Entrant(name, Program(command, "npz", "npz", limit + _START_UP), limit, release)


def _digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
