"""The conformance suite: run a solver on every case, and say what it gets wrong and why."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import fields
from pathlib import Path
from time import perf_counter
from typing import Any, Self

from cvx2.checking.diagnosis import Explanation
from cvx2.checking.verdict import FeasTol, Outcome, Tolerances
from cvx2.core.errors import InputError, NotCertifiedWarning, warn
from cvx2.core.files import PathLike
from cvx2.core.validation import positive_number
from cvx2.testing.cases import Case, LeftOut, Suite
from cvx2.testing.failures import investigate
from cvx2.testing.running import Runner, Solver, Trial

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


class Report(tuple[Trial, ...]):
    """A trial for each case. Printed, it counts the passes and names what was not run."""

    left_out: tuple[LeftOut, ...]

    def __new__(cls, trials: Iterable[Trial], left_out: Iterable[LeftOut] = ()) -> Self:
        report = super().__new__(cls, trials)
        report.left_out = tuple(left_out)
        return report

    def __str__(self) -> str:
        passed = sum(trial.outcome is Outcome.OPTIMAL for trial in self)
        return "\n".join([f"{passed} of {len(self)} cases passed", *_not_run(self.left_out)])


def check_solver(
    solve: Solver,
    *,
    tol: float = Suite.tol,
    feas_tol: FeasTol = Suite.feas_tol,
    relaxed: bool = Suite.relaxed,
    max_points: int = Suite.max_points,
    random_cases: int = Suite.random_cases,
    seed: int = Suite.seed,
    kernels: bool = Suite.kernels,
    timeout: float | None = Suite.timeout,
    save_to: PathLike = Suite.save_to,
    model: str = Suite.model,
    options: str | Iterable[str] = (),
    cases: str | Iterable[str] = (),
    known: str | Iterable[str] = (),
    replay: PathLike | Iterable[PathLike] = (),
    shrink: bool = True,
    diagnose: bool = True,
    diagnose_seconds: float | None = None,
) -> Report:
    """Run `solve(problem)` on closed forms, known optima, invariances and random problems.

    It returns N, a sibling's primal, a mapping of that and its claims as `cvx2.check` takes them,
    or a `Solution`. Every case is run, whatever happens on the others. If any answer is proved
    wrong, or is missing, the worst is shrunk, saved, and raised in a `SolverFailure`, which is an
    AssertionError. Cases that are proved neither way give a warning. Otherwise the result is a
    tuple with a trial for each case; print it to see which groups of cases were not run.

    Parameters
    ----------
    tol, feas_tol, relaxed
        As in `cvx2.check`, with the same defaults.
    max_points : int, default 20
        Leave out larger problems. The library goes up to 200.
    random_cases, seed : int, default 20 and 0
        How many random problems to add, and which.
    kernels : bool
        Include problems that have `K` and no `X`.
    timeout : float or None, default 60
        Seconds for each call. It is kept on the main thread of a Unix process, and a call into
        compiled code has to return first; `cvx2 verify` can stop anything.
    save_to : path, default "cvx2-failures"
        The folder for the shrunk problem. It is made only if there is one.
    model : str
        "two-layer", or the name of a sibling such as "svm".
    options : any of "softmax", "weights", "prior", "squared" and "units"
        Add cases on which each of these matters. "units" has X from 1e-12 to 1e12 in size.
    cases, known : patterns such as "library/*"
        The only cases to run, and those that are expected to fail.
    replay : paths
        Saved problems to run in place of the suite.
    shrink, diagnose : bool, default True
        Whether to shrink the worst failure, and to look for the mistakes behind them all.
    diagnose_seconds : float, optional
        How long to look for those mistakes. By default it is as long as the cases took to run.
    """
    __tracebackhide__ = True  # pytest then shows the caller's line
    suite = _suite(locals())
    return _examine(solve, suite, suite.chosen(), suite.left_out())


def solver_tests(
    solve: Solver,
    *,
    tol: float = Suite.tol,
    feas_tol: FeasTol = Suite.feas_tol,
    relaxed: bool = Suite.relaxed,
    max_points: int = Suite.max_points,
    random_cases: int = Suite.random_cases,
    seed: int = Suite.seed,
    kernels: bool = Suite.kernels,
    timeout: float | None = Suite.timeout,
    save_to: PathLike = Suite.save_to,
    model: str = Suite.model,
    options: str | Iterable[str] = (),
    cases: str | Iterable[str] = (),
    known: str | Iterable[str] = (),
    replay: PathLike | Iterable[PathLike] = (),
    shrink: bool = False,
    diagnose: bool = False,
    diagnose_seconds: float | None = None,
) -> Callable[..., None]:
    """A pytest test with a case for each of the suite's: `test_mine = solver_tests(solve)`.

    The options are those of `check_solver`, but `shrink` and `diagnose` are off unless asked for.
    A known failure is a strict xfail.
    """
    import pytest

    suite = _suite(locals())
    xfail = pytest.mark.xfail(reason="a known failure", raises=SolverFailure, strict=True)
    parameters = [
        pytest.param(case._replace(known=False), id=case.name, marks=[xfail] if case.known else [])
        for case in suite.chosen()
    ]

    @pytest.mark.parametrize("case", parameters)
    def test(case: Case) -> None:
        __tracebackhide__ = True
        _examine(solve, suite, [case], [])

    return test


def _suite(arguments: dict[str, Any]) -> Suite:
    """The suite that the arguments of either function above describe."""
    return Suite(**{field.name: arguments[field.name] for field in fields(Suite)})


def _examine(solve: Solver, suite: Suite, cases: list[Case], left_out: list[LeftOut]) -> Report:
    __tracebackhide__ = True
    if not callable(solve):
        raise InputError(f"solve must be a function from a Problem to N, got {solve!r}")
    timeout = None if suite.timeout is None else min(positive_number("timeout", suite.timeout), 1e8)
    runner = Runner(solve, Tolerances.of(suite.tol, suite.feas_tol), timeout, suite.relaxed)
    start = perf_counter()
    trials = Report(map(runner.run, cases), left_out)
    found = investigate(runner, trials, suite, perf_counter() - start)
    if found is not None:
        count = f"{len(found.failures)} of {len(trials)} cases at tol = {suite.tol:g}"
        lines = [f"the solver failed {count}", _listed(found.failures), found.text]
        error = SolverFailure("\n".join(lines + _not_run(left_out)))
        error.problem = found.trial.problem
        error.path = found.path
        error.trials = trials
        error.explanations = found.explanations
        raise error from getattr(found.trial.error, "__cause__", None)
    undecided = [t for t in trials if t.outcome is Outcome.UNDECIDED and not t.known]
    if undecided:
        text = f"{len(undecided)} of {len(trials)} cases are proved neither right nor wrong"
        warn(f"{text}\n{_listed(undecided)}", NotCertifiedWarning, stacklevel=3)
    mended = [t.name for t in trials if t.known and t.outcome is Outcome.OPTIMAL]
    if mended:
        warn(f"known failures that now pass: {', '.join(mended)}", stacklevel=3)
    return trials


def _not_run(left_out: Sequence[LeftOut]) -> list[str]:
    return [f"not run: {group.what}; pass {group.argument}" for group in left_out]


def _listed(trials: list[Trial]) -> str:
    """The worst few, among them one of each kind."""
    trials = sorted(trials, key=lambda trial: -round(trial.severity, 3))
    kinds = {trial.fault: trial.name for trial in reversed(trials)}
    first = sorted(trials, key=lambda trial: trial.name not in kinds.values())[:_LISTED]
    lines = [f"  {trial.name}: {trial.reason}" for trial in first]
    if len(trials) > _LISTED:
        lines.append(f"  and {len(trials) - _LISTED} more")
    return "\n".join(lines)
