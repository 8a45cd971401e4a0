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
    """The AssertionError that `check_solver` raises when a solver fails the suite."""

    #: The problem of the worst failure, after any shrinking.
    problem: Any
    #: The file that holds that problem, or None if it could not be saved.
    path: Path | None
    #: The result of every case.
    trials: tuple[Trial, ...]
    #: The mistakes that account for the failures, if any were found.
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
    """Test a solver on closed forms, known optima, invariances and random problems.

    Every case is run, whatever happens on the others. A case that is proved neither right nor wrong
    gives a `NotCertifiedWarning`.

    Parameters
    ----------
    solve : function
        The solver, which is called as `solve(problem)`. It returns N, a sibling's primal, a mapping
        of the point and its claims as `cvx2.check` takes, or a `Solution`.
    tol : float, default 1e-3
        The largest relative gap with which a case passes.
    feas_tol : float or "tier", default 1e-6
        How far an answer may violate each constraint, as in `cvx2.check`.
    relaxed : bool, default False
        Whether to judge the answers for the paper's additional relaxation, as in `cvx2.check`.
    max_points : int, default 20
        Problems with more points than this are left out. The largest in the library has 200.
    random_cases : int, default 20
        The number of random problems to add to the fixed ones.
    seed : int, default 0
        The seed of the random problems.
    kernels : bool, default False
        Whether to include problems that have an input kernel `K` and no `X`.
    timeout : float or None, default 60
        The number of seconds that each call may take. The limit is enforced only on the main thread
        of a Unix process, and only once any call into compiled code has returned. `cvx2 verify` can
        stop any solver.
    save_to : path, default "cvx2-failures"
        The folder in which the worst failing problem is saved. It is made only if a case fails.
    model : str, default "two-layer"
        The model that the solver solves: "two-layer", or the name of a sibling such as "svm".
    options : str or iterable of str, optional
        Any of "softmax", "weights", "prior", "signed", "squared" and "units". Each adds two-layer
        cases on which that option matters. "signed" is a prior with negative entries, and "units"
        scales X by factors from 1e-12 to 1e12.
    cases : str or iterable of str, optional
        Patterns such as "library/*". Only the cases whose names match are run.
    known : str or iterable of str, optional
        Patterns for the cases that are expected to fail. Their failures raise nothing, and a
        warning names any of them that pass.
    replay : path or iterable of paths, optional
        Saved problems to run in place of the suite.
    shrink : bool, default True
        Whether to simplify the worst failing problem for as long as it still fails.
    diagnose : bool, default True
        Whether to look for the mistakes behind the failures.
    diagnose_seconds : float, optional
        How long to look for those mistakes. By default it is as long as the cases took to run.

    Returns
    -------
    tuple
        The result of each case. Print it to see how many passed, and which groups of cases were not
        run.

    Raises
    ------
    SolverFailure
        If any answer is missing or is proved wrong. It describes the worst failure.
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
    """Make a pytest test that has one parametrised case for each case of the suite.

    Assign it to a name that pytest collects, as in `test_mine = solver_tests(solve)`.

    Parameters
    ----------
    solve : function
        The solver, as in `check_solver`.
    tol : float, default 1e-3
        The largest relative gap with which a case passes.
    feas_tol : float or "tier", default 1e-6
        How far an answer may violate each constraint, as in `cvx2.check`.
    relaxed : bool, default False
        Whether to judge the answers for the paper's additional relaxation, as in `cvx2.check`.
    max_points : int, default 20
        Problems with more points than this are left out.
    random_cases : int, default 20
        The number of random problems to add to the fixed ones.
    seed : int, default 0
        The seed of the random problems.
    kernels : bool, default False
        Whether to include problems that have an input kernel `K` and no `X`.
    timeout : float or None, default 60
        The number of seconds that each call may take, as in `check_solver`.
    save_to : path, default "cvx2-failures"
        The folder in which each failing problem is saved.
    model : str, default "two-layer"
        The model that the solver solves, as in `check_solver`.
    options : str or iterable of str, optional
        Further groups of cases to add, as in `check_solver`.
    cases : str or iterable of str, optional
        Patterns for the only cases to run, as in `check_solver`.
    known : str or iterable of str, optional
        Patterns for the cases that are expected to fail. Each is marked as a strict xfail.
    replay : path or iterable of paths, optional
        Saved problems to run in place of the suite.
    shrink : bool, default False
        Whether to simplify each failing problem for as long as it still fails.
    diagnose : bool, default False
        Whether to look for the mistake behind each failure.
    diagnose_seconds : float, optional
        How long to look for each mistake. By default it is as long as that case took to run.

    Returns
    -------
    function
        The test.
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
    """List the worst few failures, including one of each kind of fault."""
    trials = sorted(trials, key=lambda trial: -round(trial.severity, 3))
    kinds = {trial.fault: trial.name for trial in reversed(trials)}
    first = sorted(trials, key=lambda trial: trial.name not in kinds.values())[:_LISTED]
    lines = [f"  {trial.name}: {trial.reason}" for trial in first]
    if len(trials) > _LISTED:
        lines.append(f"  and {len(trials) - _LISTED} more")
    return "\n".join(lines)
