"""The conformance suite: run a solver on every case, and say what it gets wrong and why."""

import warnings
from collections.abc import Callable, Iterable
from inspect import signature
from pathlib import Path
from typing import Any

from cvx2.checking.diagnosis import Explanation
from cvx2.checking.verdict import FEAS_TOL, FeasTol, Outcome, Standards
from cvx2.core.errors import InputError, NotCertifiedWarning
from cvx2.core.files import FIRST_MODEL
from cvx2.core.interchange import PathLike
from cvx2.core.validation import positive_number
from cvx2.testing.cases import MAX_POINTS, RANDOM_CASES, Case, chosen_cases
from cvx2.testing.postmortem import postmortem
from cvx2.testing.trial import Examiner, Solver, Trial

FAILURES = "cvx2-failures"
TIMEOUT = 60.0
_LISTED = 8  # failures named in a message


class SolverFailure(AssertionError):
    """A solver failed the suite.

    `problem` is the shrunk problem, `path` the file that holds it (None if it could not be
    saved), `trials` every case's result, and `explanations` the mistakes that account for them.
    """

    problem: Any
    path: Path | None
    trials: tuple[Trial, ...]
    explanations: tuple[Explanation, ...]


def check_solver(
    solve: Solver,
    *,
    tol: float = 1e-3,
    feas_tol: FeasTol = FEAS_TOL,
    max_points: int = MAX_POINTS,
    random_cases: int = RANDOM_CASES,
    seed: int = 0,
    kernels: bool = False,
    timeout: float | None = TIMEOUT,
    save_to: PathLike = FAILURES,
    model: str = FIRST_MODEL,
    relaxed: bool = False,
    cases: str | Iterable[str] = (),
    known: str | Iterable[str] = (),
    replay: PathLike | Iterable[PathLike] = (),
    shrink: bool = True,
    diagnose: bool = True,
) -> tuple[Trial, ...]:
    """Run `solve(problem)` on closed forms, known optima, invariances and random problems.

    It returns N, a sibling's primal, a mapping of that and its claims as `cvx2.check` takes them,
    or a `Solution`. Every case is run, whatever happens on the others. If any answer is proved
    wrong, or is missing, the worst is shrunk, saved, and raised in a `SolverFailure`, which is an
    AssertionError. Cases that are proved neither way give a warning.

    Parameters
    ----------
    tol, feas_tol, relaxed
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
    model : str
        "two-layer", or the name of a sibling such as "svm".
    cases, known : patterns such as "library/*"
        The only cases to run, and those that are expected to fail.
    replay : paths
        Saved problems to run in place of the suite.
    shrink, diagnose : bool
        Whether to shrink the worst failure, and to look for a mistake that explains them all.
    """
    __tracebackhide__ = True  # pytest then shows the caller's line
    options = dict(locals())
    return _examine(options, _cases(options))


def solver_tests(solve: Solver, **options: Any) -> Callable[..., None]:
    """A pytest test with a case for each of the suite's: `test_mine = solver_tests(solve)`.

    The options are those of `check_solver`, but `shrink` and `diagnose` are off unless asked for.
    A known failure is a strict xfail.
    """
    import pytest

    bound = signature(check_solver).bind(solve, **{"shrink": False, "diagnose": False} | options)
    bound.apply_defaults()
    known = pytest.mark.xfail(reason="a known failure", raises=SolverFailure, strict=True)
    parameters = [
        pytest.param(case._replace(known=False), id=case.name, marks=[known] * case.known)
        for case in _cases(bound.arguments)
    ]

    @pytest.mark.parametrize("case", parameters)
    def test(case: Case) -> None:
        __tracebackhide__ = True
        _examine(bound.arguments, [case])

    return test


def _cases(options: dict[str, Any]) -> list[Case]:
    if not callable(solve := options["solve"]):
        raise InputError(f"solve must be a function from a Problem to N, got {solve!r}")
    return chosen_cases(**{name: options[name] for name in signature(chosen_cases).parameters})


def _examine(options: dict[str, Any], cases: list[Case]) -> tuple[Trial, ...]:
    __tracebackhide__ = True
    standards, timeout = Standards.of(options["tol"], options["feas_tol"]), options["timeout"]
    timeout = None if timeout is None else min(positive_number("timeout", timeout), 1e8)
    examiner = Examiner(options["solve"], standards, timeout, options["relaxed"])
    trials = tuple(map(examiner.run, cases))
    if failures := [trial for trial in trials if trial.fault and not trial.known]:
        steps = {name: options[name] for name in ("shrink", "diagnose")}
        found = postmortem(examiner, failures, options["save_to"], **steps)
        error = SolverFailure(
            f"the solver failed {len(failures)} of {len(trials)} cases at tol = {standards.tol:g}\n"
            f"{_listed(failures)}\n{found.text}"
        )
        error.problem, error.path, error.trials = found.trial.problem, found.path, trials
        error.explanations = found.explanations
        raise error from getattr(found.trial.mishap, "__cause__", None)
    if undecided := [
        each for each in trials if each.outcome is Outcome.UNDECIDED and not each.known
    ]:
        warnings.warn(
            f"{len(undecided)} of {len(trials)} cases are proved neither right nor wrong\n"
            + _listed(undecided),
            NotCertifiedWarning,
            stacklevel=3,
        )
    if mended := [
        trial.name for trial in trials if trial.known and trial.outcome is Outcome.OPTIMAL
    ]:
        warnings.warn(f"known failures that now pass: {', '.join(mended)}", stacklevel=3)
    return trials


def _listed(trials: list[Trial]) -> str:
    """The worst few, among them one of each kind."""
    trials = sorted(trials, key=lambda trial: -round(trial.severity, 3))
    kinds = {trial.fault: trial.name for trial in reversed(trials)}
    first = sorted(trials, key=lambda trial: trial.name not in kinds.values())[:_LISTED]
    lines = [f"  {trial.name}: {trial.reason}" for trial in first]
    if len(trials) > _LISTED:
        lines.append(f"  and {len(trials) - _LISTED} more")
    return "\n".join(lines)
