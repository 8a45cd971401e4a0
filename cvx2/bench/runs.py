"""Each solver on each problem. A finished run is saved, and is not made again."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from cvx2.bench.entrants import Entrant
from cvx2.checking.verdict import Standards
from cvx2.core.files import keep_record
from cvx2.testing import instances
from cvx2.testing.cases import Case
from cvx2.testing.shrinking import as_code
from cvx2.testing.trial import Examiner
from cvx2.two_layer.evaluation import require_checkable

TIERS = (1e-3, 1e-6)
VERSION = 1
_TAG = "cvx2.run", VERSION
_STANDARDS = Standards.of(min(TIERS), "tier")


@dataclass(frozen=True)
class Result:
    solver: str
    problem: str
    t: int
    seconds: float
    error: float | None  # the larger of N's proved gap and its violation; None with no N in time
    mishap: str | None = None

    def passes(self, tier: float) -> bool:
        return self.error is not None and self.error <= tier

    def __str__(self) -> str:
        return self.mishap or f"error {self.error:.1e} in {self.seconds:.2f} s"


def results(entrants: Sequence[Entrant], names: Sequence[str], folder: Path) -> Iterator[Result]:
    """Problem by problem. Every file is read first, so that a bad one wastes no work."""
    problems = {name: instances.open_problem(name) for name in names}
    for problem in problems.values():
        require_checkable(problem)
    folder.mkdir(parents=True, exist_ok=True)
    for name, problem in problems.items():
        case, code = cache(partial(_case, name, problem)), as_code(problem)
        for entrant in entrants:
            key = json.dumps([entrant.name, entrant.identity, entrant.limit, name, code])
            path = folder / f"{hashlib.sha256(key.encode()).hexdigest()[:16]}.json"
            if (result := read_result(path)) is None:
                result = _measured(entrant, case())
                keep_record(path, {"format": "cvx2.run", "version": VERSION} | asdict(result))
            yield result


def read_result(path: Path) -> Result | None:
    """None if the file is absent or damaged."""
    try:
        saved = json.loads(path.read_bytes())
        return Result(**saved) if (saved.pop("format"), saved.pop("version")) == _TAG else None
    except (FileNotFoundError, ValueError, KeyError, TypeError, AttributeError):
        return None


def _case(name: str, problem: Any) -> Case:
    solution = (
        instances.certified(problem) if Path(name).is_file() else instances.load(name).solution
    )
    return Case(name, problem, solution.recheck(), solution.primal)


def _measured(entrant: Entrant, case: Case) -> Result:
    examiner = Examiner(lambda problem: entrant.program(problem).without_claims(), _STANDARDS)
    trial = examiner.run(case)
    result = Result(entrant.name, case.name, case.problem.t, trial.seconds, None, trial.reason)
    if trial.verdict is None:
        return result
    if trial.seconds > entrant.limit:
        return replace(result, mishap=f"timed out: it took {trial.seconds:.3g} s")
    error = min(1.0, max(trial.verdict.gap, trial.verdict.violation))
    return replace(result, error=error, mishap=None)
