"""Running someone's solver on one case, even if it crashes, hangs or returns nonsense."""

import signal
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NoReturn, TypeAlias

from cvx2.checking.answer import Answer, as_answer, of_solution, point_name
from cvx2.checking.judging import Optimum, judge, solve_quietly
from cvx2.checking.verdict import Outcome, Tolerances, Verdict
from cvx2.core.errors import InputError, collected_warnings
from cvx2.core.solution import Solution
from cvx2.testing.cases import Case

TIMED_OUT = "timed out"
CRASHED = "crashed"
NO_ANSWER = "no answer"
BAD_ANSWER = "bad answer"

TIERS = (1e-3, 1e-6)  # the accuracies at which results are reported
Solver: TypeAlias = Callable[[Any], Any]


class SolverError(BaseException):
    """The solver gave no N.

    This is not an Exception, so that the solver's own `except Exception` cannot catch it.
    """

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(f"{kind}: {message}")
        self.kind = kind
        self.output = ""  # what a program printed


@contextmanager
def alarm(seconds: float | None) -> Iterator[None]:
    """Interrupt the block once its time is up. This works only on the main thread under Unix."""
    on_main_thread = threading.current_thread() is threading.main_thread()
    if seconds is None or not on_main_thread or not hasattr(signal, "setitimer"):
        yield
        return

    def ring(*_: Any) -> NoReturn:
        raise SolverError(TIMED_OUT, f"the solver was stopped after {seconds:g} s")

    start = time.monotonic()
    handler = signal.signal(signal.SIGALRM, ring)
    pending, interval = signal.setitimer(signal.ITIMER_REAL, seconds, 1.0)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, signal.SIG_DFL if handler is None else handler)
        if pending:  # the test runner has a timer of its own
            left = max(1e-3, pending - (time.monotonic() - start))
            signal.setitimer(signal.ITIMER_REAL, left, interval)


def printable(text: str) -> str:
    """Remove the control characters, which XML forbids and terminals would act on."""
    return "".join(c for c in text if c.isprintable() or c in "\n\t")


@dataclass(frozen=True)
class Trial:
    """A case and what became of it: a verdict on the solver's answer, or else an error."""

    name: str
    problem: Any
    seconds: float  # the time that the solver took, without the time to judge it
    verdict: Verdict | None = None
    error: SolverError | None = None
    point: Any = None  # N or a primal, or whatever was given in its place
    known: bool = False  # whether the case is listed as a known failure
    cpu_seconds: float | None = None  # known only if the solver is a program, or reports it

    def at(self, tol: float) -> "Trial":
        """The same evidence, judged at another tolerance."""
        return self if self.verdict is None else replace(self, verdict=self.verdict.at(tol))

    @property
    def outcome(self) -> Outcome:
        return Outcome.WRONG if self.verdict is None else self.verdict.outcome

    @property
    def fault(self) -> str | None:
        """The kind of failure, if there was one."""
        return getattr(self.error, "kind", None) if self.verdict is None else self.verdict.fault

    @property
    def severity(self) -> float:
        """The largest relative error, up to 1.

        A missing answer counts as 1. A time-out counts as 0, because it is slow to reproduce.
        """
        verdict = self.verdict
        if verdict is None:
            return float(self.fault != TIMED_OUT)
        claims = (claim.off for claim in verdict.false_claims.values())
        return min(1.0, max(verdict.violation, verdict.excess, *claims))

    @property
    def reason(self) -> str:
        return str(self.error) if self.verdict is None else self.verdict.reason


@dataclass(frozen=True)
class Runner:
    """A solver, and the tolerances that it is held to."""

    solve: Solver
    tolerances: Tolerances
    timeout: float | None = None
    relaxed: bool = False

    def run(self, case: Case) -> Trial:
        start = time.perf_counter()
        problem = case.problem
        given = None
        try:
            given = self._call(problem)
            seconds = time.perf_counter() - start
            answer = _validated(problem, given)
        except SolverError as error:
            seconds = time.perf_counter() - start
            return Trial(case.name, problem, seconds, None, error, given, case.known)
        target = problem.relaxation() if self.relaxed else problem
        optimum = case.optimum
        if self.relaxed or optimum is None or case.point is None:
            found = solve_quietly(
                target, min(self.tolerances.accuracy, self.tolerances.feas_tol / 10)
            )
            bracket = found.bracket if self.relaxed else optimum or found.bracket
            best = Optimum(bracket, found.primal)
        else:
            best = Optimum(optimum, case.point)
        verdict = judge(target, answer, best, self.tolerances)
        seconds = seconds if answer.seconds is None else answer.seconds
        return Trial(
            case.name, problem, seconds, verdict, None, answer.point, case.known, answer.cpu_seconds
        )

    def _call(self, problem: Any) -> Any:
        try:
            with alarm(self.timeout), collected_warnings():  # only the answer is judged
                return self.solve(problem)
        except (Exception, SystemExit) as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            what = " ".join(f"{type(error).__name__}: {error}".split())[:300]
            place = f"{Path(frame.filename).name}, line {frame.lineno}"
            raise SolverError(CRASHED, f"{what} ({place})") from error


def _validated(problem: Any, given: Any) -> Answer:
    name = point_name(problem)
    if given is None:
        raise SolverError(NO_ANSWER, f"the solver returned None, and should return {name}")
    if isinstance(given, str):
        raise SolverError(NO_ANSWER, f"its status is {given!r}, but the problem has an optimum")
    try:
        return as_answer(problem, of_solution(given) if isinstance(given, Solution) else given)
    except InputError as error:
        missing = isinstance(given, Mapping) and given.get(name) is None
        raise SolverError(NO_ANSWER if missing else BAD_ANSWER, str(error)) from error
