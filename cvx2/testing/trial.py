"""One run of someone's solver on one case, whatever it does."""

import signal
import threading
import time
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NoReturn, TypeAlias

from cvx2.checking.judging import judge, solve_quietly
from cvx2.checking.verdict import Outcome, Verdict
from cvx2.core.errors import InputError, NotCertifiedWarning
from cvx2.testing.cases import Case
from cvx2.two_layer.evaluation import validated_kernel_of
from cvx2.two_layer.problem import Problem

Solver: TypeAlias = Callable[[Problem], Any]

TIMED_OUT, CRASHED, NO_ANSWER, BAD_ANSWER = "timed out", "crashed", "no answer", "bad answer"


class Mishap(BaseException):
    """The solver gave no N. Not an Exception, so that a solver's own handlers let it through."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(f"{kind}: {message}")
        self.kind = kind


@dataclass(frozen=True)
class Trial:
    """A case and what became of it: a verdict on the solver's N, or else a mishap."""

    name: str
    problem: Problem
    seconds: float  # the solver's own
    verdict: Verdict | None = None
    mishap: Mishap | None = None

    def at(self, tol: float) -> "Trial":
        """The same evidence, judged at another tolerance."""
        return (
            self if self.verdict is None else replace(self, verdict=replace(self.verdict, tol=tol))
        )

    @property
    def outcome(self) -> Outcome:
        return Outcome.WRONG if self.verdict is None else self.verdict.outcome

    @property
    def fault(self) -> str | None:
        """The kind of failure, if there was one."""
        if self.mishap is not None:
            return self.mishap.kind
        assert self.verdict is not None
        if not self.verdict.wrong:
            return None
        return "not optimal" if self.verdict.feasible else "infeasible"

    @property
    def reason(self) -> str:
        return str(self.mishap) if self.verdict is None else self.verdict.reason


@dataclass(frozen=True, kw_only=True)
class Examiner:
    """A solver, and the standards that it is held to."""

    solve: Solver
    tol: float
    feas_tol: float
    accuracy: float  # of our own bounds
    timeout: float | None

    def run(self, case: Case) -> Trial:
        start = time.perf_counter()
        try:
            N = self._answer(case.problem)
        except Mishap as mishap:
            return Trial(case.name, case.problem, time.perf_counter() - start, mishap=mishap)
        seconds = time.perf_counter() - start
        optimum = case.optimum or solve_quietly(case.problem, self.accuracy).bracket
        verdict = judge(case.problem, N, optimum, self.tol, self.feas_tol, self.accuracy)
        return Trial(case.name, case.problem, seconds, verdict)

    def _answer(self, problem: Problem) -> Any:
        try:
            with _alarm(self.timeout), warnings.catch_warnings():
                warnings.simplefilter("ignore", NotCertifiedWarning)  # only N is judged
                N = self.solve(problem)
        except (Exception, SystemExit) as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            what = " ".join(f"{type(error).__name__}: {error}".split())[:300]
            place = f"{Path(frame.filename).name}, line {frame.lineno}"
            raise Mishap(CRASHED, f"{what} ({place})") from error
        if N is None:
            raise Mishap(NO_ANSWER, "the solver returned None, and should return N")
        try:
            return validated_kernel_of(problem, N)
        except InputError as error:
            raise Mishap(BAD_ANSWER, str(error)) from error


@contextmanager
def _alarm(seconds: float | None) -> Iterator[None]:
    """Break into the block once its time is up. Only a Unix main thread can be broken into."""
    on_main_thread = threading.current_thread() is threading.main_thread()
    if seconds is None or not on_main_thread or not hasattr(signal, "setitimer"):
        yield
        return

    def ring(*_: Any) -> NoReturn:
        raise Mishap(TIMED_OUT, f"the solver was stopped after {seconds:g} s")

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
