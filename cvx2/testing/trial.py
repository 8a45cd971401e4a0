"""One run of someone's solver on one case, whatever it does."""

import time
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

from cvx2.checking.answer import Answer, as_answer, of_solution, point_name
from cvx2.checking.judging import Optimum, judge, solve_quietly
from cvx2.checking.verdict import Outcome, Standards, Verdict
from cvx2.core.errors import InputError, collected_warnings
from cvx2.core.solution import Solution
from cvx2.testing.cases import Case
from cvx2.testing.mishaps import BAD_ANSWER, CRASHED, NO_ANSWER, TIMED_OUT, Mishap, alarm

Solver: TypeAlias = Callable[[Any], Any]


@dataclass(frozen=True)
class Trial:
    """A case and what became of it: a verdict on the solver's answer, or else a mishap."""

    name: str
    problem: Any
    seconds: float  # the solver's own
    verdict: Verdict | None = None
    mishap: Mishap | None = None
    point: Any = None  # N or a primal, or whatever was given in its place
    known: bool = False  # whether the case is listed as a known failure

    def at(self, tol: float) -> "Trial":
        """The same evidence, judged at another tolerance."""
        return self if self.verdict is None else replace(self, verdict=self.verdict.at(tol))

    @property
    def outcome(self) -> Outcome:
        return Outcome.WRONG if self.verdict is None else self.verdict.outcome

    @property
    def fault(self) -> str | None:
        """The kind of failure, if there was one."""
        return getattr(self.mishap, "kind", None) if self.verdict is None else self.verdict.fault

    @property
    def severity(self) -> float:
        """The largest relative error, up to 1. A time-out counts least: it is slow to repeat."""
        if (verdict := self.verdict) is None:
            return float(self.fault != TIMED_OUT)
        claims = (claim.off for claim in verdict.false_claims.values())
        return min(1.0, max(verdict.violation, verdict.excess, *claims))

    @property
    def reason(self) -> str:
        return str(self.mishap) if self.verdict is None else self.verdict.reason


@dataclass(frozen=True)
class Examiner:
    """A solver, and the standards that it is held to."""

    solve: Solver
    standards: Standards
    timeout: float | None = None
    relaxed: bool = False

    def run(self, case: Case) -> Trial:
        start, problem, given = time.perf_counter(), case.problem, None
        try:
            given = self._call(problem)
            seconds, answer = time.perf_counter() - start, _validated(problem, given)
        except Mishap as mishap:
            seconds = time.perf_counter() - start
            return Trial(case.name, problem, seconds, None, mishap, given, case.known)
        target, optimum = problem.relaxation() if self.relaxed else problem, case.optimum
        if self.relaxed or optimum is None or case.point is None:
            found = solve_quietly(
                target, min(self.standards.accuracy, self.standards.feas_tol / 10)
            )
            bracket = found.bracket if self.relaxed else optimum or found.bracket
            best = Optimum(bracket, found.primal)
        else:
            best = Optimum(optimum, case.point)
        verdict = judge(target, answer, best, self.standards)
        seconds = seconds if answer.seconds is None else answer.seconds
        return Trial(case.name, problem, seconds, verdict, None, answer.point, case.known)

    def _call(self, problem: Any) -> Any:
        try:
            with alarm(self.timeout), collected_warnings():  # only the answer is judged
                return self.solve(problem)
        except (Exception, SystemExit) as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            what = " ".join(f"{type(error).__name__}: {error}".split())[:300]
            place = f"{Path(frame.filename).name}, line {frame.lineno}"
            raise Mishap(CRASHED, f"{what} ({place})") from error


def _validated(problem: Any, given: Any) -> Answer:
    name = point_name(problem)
    if given is None:
        raise Mishap(NO_ANSWER, f"the solver returned None, and should return {name}")
    if isinstance(given, str):
        raise Mishap(NO_ANSWER, f"its status is {given!r}, but the problem has an optimum")
    try:
        return as_answer(problem, of_solution(given) if isinstance(given, Solution) else given)
    except InputError as error:
        missing = isinstance(given, Mapping) and given.get(name) is None
        raise Mishap(NO_ANSWER if missing else BAD_ANSWER, str(error)) from error
