"""The runs of `cvx2 bench`: each solver on each problem, judged by the certificate.

Each solver runs as a separate program, so that it can be stopped at the time limit. A finished run
is saved, and is not repeated.
"""

import hashlib
import json
import math
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache, partial
from importlib.metadata import distributions, version
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from cvx2 import __version__
from cvx2.checking.verdict import Tolerances
from cvx2.core.errors import InputError
from cvx2.core.files import keep_record, kept_record
from cvx2.exchange import SDP_ANSWERS
from cvx2.testing import instances
from cvx2.testing.cases import Case
from cvx2.testing.failures import as_code
from cvx2.testing.program import ADAPTERS, Program
from cvx2.testing.running import TIERS, Runner
from cvx2.two_layer.evaluation import require_checkable
from cvx2.two_layer.sdp import FORMS

OURS = {"cvx2": "auto", "cvx2-admm": "admm"}
BUILT_IN = (*OURS, "clarabel", "scs", "qics", *ADAPTERS)
# Extra seconds, which are not counted, for Python to start and for CVXPY or Numba to compile.
_START_UP = 30.0

VERSION = 1
_TOLERANCES = Tolerances.of(min(TIERS), "tier")


class Peer(NamedTuple):
    """One of the solvers that are compared."""

    name: str
    # One for each form of the SDP, or one under None if the solver reads the problem's data.
    programs: dict[str | None, Program]
    limit: float
    identity: str  # its version or contents. A saved run is repeated if this has changed


def named_peer(
    words: str, limit: float, takes: str, gives: str | None, forms: Sequence[str] = FORMS
) -> Peer:
    """Make a solver from a built-in name, a CVXPY solver's name, a command, or NAME=COMMAND."""
    if "{" in words or words.lower() in ADAPTERS:
        named = re.fullmatch(r"([\w.+-]+)=(.*)", words, re.DOTALL)
        program = Program.of(named[2] if named else words, takes, gives, limit)
        name = named[1] if named else re.split(r"[/\\]", program.words[0])[-1].lower()
        name = words.lower() if words.lower() in ADAPTERS else name
        contents = " ".join(map(_digest, program.files))  # the files' hashes serve as its version
        # A program that extracts N from the SDP's solution itself can do so for one form only.
        either = program.gives in SDP_ANSWERS or len(forms) == 1
        tried = [None] if program.takes != "dat-s" else forms if either else forms[:1]
        programs = {form: replace(program, form=form or FORMS[0]) for form in tried}
        return Peer(name, programs, limit, f"{words} {program.takes} {program.gives} {contents}")
    name = words.lower()
    command = [sys.executable, "-m", "cvx2.testing.worker"]
    programs = {
        form: Program(
            [*command, name, str(form), str(limit), "{problem}", "{out}"],
            "npz",
            "npz",
            limit + _START_UP,
        )
        for form in ([None] if name in OURS else forms)
    }
    return Peer(name, programs, limit, __version__ if name in OURS else _release(name))


def _release(name: str) -> str:
    import cvxpy as cp

    solver = name.removeprefix("cvxpy:")
    if name == "qics" and find_spec("qics") is None:
        raise InputError("QICS is not installed; install the Python package qics")
    if name != "qics" and solver.upper() not in cp.installed_solvers():
        raise InputError(
            f"there is no solver {name!r}; name one of {', '.join(BUILT_IN)} or of CVXPY's, "
            "or give a command with {problem} and {out}"
        )
    packages = (each for each in distributions() if solver in each.name.lower())
    return " ".join([version("cvxpy"), *sorted(each.version for each in packages)])


def _digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


@dataclass(frozen=True)
class Result:
    solver: str
    problem: str
    t: int
    seconds: float
    # The larger of N's proved gap and its violation, or None if no N came in time.
    error: float | None
    mishap: str | None = None  # why there is no N
    form: str | None = None  # of the SDP
    cpu_seconds: float | None = None

    def passes(self, tier: float) -> bool:
        return self.error is not None and self.error <= tier

    @property
    def rank(self) -> tuple[int, float]:
        """A sort key that puts the best run first.

        The run that reaches more accuracy tiers is better. Ties go to the faster run or, if neither
        reaches any tier, to the one with the smaller error.
        """
        tiers = sum(map(self.passes, TIERS))
        return -tiers, self.seconds if tiers else self.error or math.inf


def results(peers: Sequence[Peer], names: Sequence[str], folder: Path) -> Iterator[Result]:
    """Yield each solver's result on each problem in turn, for its better form of the SDP.

    Every problem is read first, so that a bad file is refused before any solver runs.
    """
    problems = {name: instances.open_problem(name) for name in names}
    for problem in problems.values():
        require_checkable(problem)
    folder.mkdir(parents=True, exist_ok=True)
    for name, problem in problems.items():
        case = cache(partial(_case, name, problem))
        code = as_code(problem)
        for peer in peers:
            runs = []
            for form in peer.programs:
                key = json.dumps([peer.name, peer.identity, peer.limit, name, code, form])
                path = folder / f"{hashlib.sha256(key.encode()).hexdigest()[:16]}.json"
                result = kept_record(path, "run", Result)
                if result is None:
                    result = _measured(peer, form, case())
                    keep_record(path, "run", asdict(result))
                runs.append(result)
            yield min(runs, key=lambda run: run.rank)


def _case(name: str, problem: Any) -> Case:
    solution = (
        instances.certified(problem) if Path(name).is_file() else instances.load(name).solution
    )
    return Case(name, problem, solution.recheck(), solution.primal)


def _measured(peer: Peer, form: str | None, case: Case) -> Result:
    runner = Runner(lambda problem: peer.programs[form](problem).without_claims(), _TOLERANCES)
    trial = runner.run(case)
    result = Result(
        peer.name,
        case.name,
        case.problem.t,
        trial.seconds,
        None,
        trial.reason,
        form,
        trial.cpu_seconds,
    )
    if trial.verdict is None:
        return result
    if trial.seconds > peer.limit:
        return replace(result, mishap=f"timed out: it took {trial.seconds:.3g} s")
    error = min(1.0, max(trial.verdict.gap, trial.verdict.violation))
    return replace(result, error=error, mishap=None)
