"""The conformance suite: run a solver on every case, and shrink what it gets wrong."""

import hashlib
import warnings
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path

from cvx2.checking.judging import FEAS_TOL
from cvx2.checking.verdict import Outcome
from cvx2.core.errors import InputError, NotCertifiedWarning
from cvx2.core.interchange import PathLike
from cvx2.core.validation import positive_integer, positive_number
from cvx2.exchange import write_problem
from cvx2.testing.cases import Case, all_cases
from cvx2.testing.shrinking import as_code, shrink
from cvx2.testing.trial import TIMED_OUT, Examiner, Solver, Trial
from cvx2.two_layer.problem import Problem

FAILURES = "cvx2-failures"
MAX_POINTS = 20
RANDOM_CASES = 20
TIMEOUT = 60.0
_LISTED = 8  # failures named in a message


class SolverFailure(AssertionError):
    """A solver failed the suite.

    `problem` is the shrunk problem, `path` the file that holds it (None if it could not be
    saved), and `trials` every case's result.
    """

    problem: Problem
    path: Path | None
    trials: tuple[Trial, ...]


@dataclass(frozen=True)
class Counterexample:
    """The smallest failure found, and where it was saved."""

    trial: Trial
    path: Path | None
    text: str


def check_solver(
    solve: Solver,
    *,
    tol: float = 1e-3,
    feas_tol: float = FEAS_TOL,
    max_points: int = MAX_POINTS,
    random_cases: int = RANDOM_CASES,
    seed: int = 0,
    kernels: bool = False,
    timeout: float | None = TIMEOUT,
    save_to: PathLike = FAILURES,
) -> tuple[Trial, ...]:
    """Run `solve(problem) -> N` on closed forms, known optima, invariances and random problems.

    Every case is run, whatever happens on the others. If any answer is proved wrong, or is
    missing, the smallest such problem is shrunk, saved, and raised in a `SolverFailure`, which
    is an AssertionError. Cases that are proved neither way give a warning.

    Parameters
    ----------
    tol, feas_tol : float
        As in `cvx2.check`.
    max_points : int
        Leave out larger problems. The library goes up to 200.
    random_cases, seed : int
        How many random problems to add, and which.
    kernels : bool
        Include problems that have `K` and no `X`.
    timeout : float or None
        Seconds for each call. It is kept on the main thread of a Unix process, and a call into
        compiled code has to return first; `cvx2 verify` can stop anything.
    save_to : path
        The folder for the shrunk problem. It is made only if there is one.
    """
    __tracebackhide__ = True  # pytest then shows the caller's line
    if not callable(solve):
        raise InputError(f"solve must be a function from a Problem to N, got {solve!r}")
    tol = positive_number("tol", tol)
    examiner = Examiner(
        solve=solve,
        tol=tol,
        feas_tol=positive_number("feas_tol", feas_tol),
        accuracy=tol / 1e3,
        timeout=None if timeout is None else min(positive_number("timeout", timeout), 1e8),
    )
    trials = tuple(map(examiner.run, chosen_cases(max_points, random_cases, seed, kernels)))

    if failures := [trial for trial in trials if trial.fault]:
        example = counterexample(examiner, failures, save_to, "npz")
        error = SolverFailure(
            f"the solver failed {len(failures)} of {len(trials)} cases at tol = {tol:g}\n"
            f"{_listed(failures)}\n{example.text}"
        )
        error.problem, error.path, error.trials = example.trial.problem, example.path, trials
        raise error from getattr(example.trial.mishap, "__cause__", None)
    if undecided := [trial for trial in trials if trial.outcome is Outcome.UNDECIDED]:
        warnings.warn(
            f"{len(undecided)} of {len(trials)} cases are proved neither right nor wrong\n"
            + _listed(undecided),
            NotCertifiedWarning,
            stacklevel=2,
        )
    return trials


def chosen_cases(max_points: int, random_cases: int, seed: int, kernels: bool) -> list[Case]:
    """The cases for a user's options."""
    for name, value in (("random_cases", random_cases), ("seed", seed)):
        if not isinstance(value, Integral) or value < 0:
            raise InputError(f"{name} must be a whole number, 0 or more, got {value!r}")
    max_points = positive_integer("max_points", max_points)
    return all_cases(max_points=max_points, random_cases=random_cases, seed=seed, kernels=kernels)


def counterexample(
    examiner: Examiner, failures: list[Trial], folder: PathLike, suffix: str
) -> Counterexample:
    """Shrink the smallest failure, and save it as .npz and in the format `suffix`."""
    start = min(failures, key=lambda trial: (trial.fault == TIMED_OUT, trial.problem.t))
    trial = shrink(examiner, start)
    code = as_code(trial.problem)
    # Named by its content, so that no other failure is ever overwritten.
    stem = Path(folder) / f"shrunk-{hashlib.sha256(code.encode()).hexdigest()[:8]}"
    paths = [stem.with_suffix(f".{kind}") for kind in dict.fromkeys(("npz", suffix))]
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
        for path in paths:
            write_problem(trial.problem, path)
        saved, where = paths[0], f"saved for replay in {' and '.join(map(str, paths))}"
    except (OSError, InputError) as error:
        saved, where = None, f"it could not be saved: {error}"
    shown = code if len(code) <= 2000 else repr(trial.problem)
    return Counterexample(
        trial,
        saved,
        f"smallest example, shrunk from {start.name}:\n  {shown}\n  {trial.reason}\n{where}",
    )


def _listed(trials: list[Trial]) -> str:
    """The first few, among them one of each kind."""
    kinds = {trial.fault: trial.name for trial in reversed(trials)}
    first = sorted(trials, key=lambda trial: trial.name not in kinds.values())[:_LISTED]
    lines = [f"  {trial.name}: {trial.reason}" for trial in first]
    if len(trials) > _LISTED:
        lines.append(f"  and {len(trials) - _LISTED} more")
    return "\n".join(lines)
