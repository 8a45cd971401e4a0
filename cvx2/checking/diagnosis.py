"""Explaining wrong answers, by finding a mistake under which they are proved optimal.

An answer that has merely not converged can be optimal for some other problem by chance, especially
since stopping early acts like a regulariser. So an answer must fit the mistaken problem much better
than it fits the true one. Where there are many answers, several must do so, and the solver's right
answers must seldom contradict the mistake.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from cvx2.checking import measuring, wrong_axis
from cvx2.checking.answer import Answer, as_answer
from cvx2.checking.judging import Optimum, check, judge, solve_quietly
from cvx2.checking.mistakes import CATALOGUE, WEIGHTS, Mistake, of_sibling, scaled
from cvx2.checking.verdict import FEAS_TOL, FeasTol, Tolerances, Verdict
from cvx2.core.errors import InputError
from cvx2.core.oracle import BackendError
from cvx2.core.status import Monitor
from cvx2.two_layer.evaluation import validated_kernel_of
from cvx2.two_layer.problem import Problem

# A diagnosis makes about a hundred solves. On larger problems they take minutes, so it runs only on
# request.
DIAGNOSED_POINTS = 40

_PROBES = 10  # failures on which the whole catalogue is tried
_CONTROLS = 10  # passed cases on which a suspected mistake is tried
# To fit a factor on a weight, these are tried first, and the search continues between the
# neighbours of the best.
_TRIAL_FACTORS = (0.01, 0.1, 0.4, 0.8, 1.25, 2.5, 10.0, 100.0)
# The evidence for a mistake is the number of digits by which it shrinks an answer's error, summed
# over the answers.
_SOME = 0.5  # the digits that an answer needs in order to count at all
_ALONE = 1.0  # the evidence that is needed if there is only one answer
_SEVERAL = 3.5  # the evidence that is needed if there are several
_FEW_FAILURES = 4  # with more failures than this, a mistake must explain at least two
# The most evidence that one answer gives for a fitted factor, which may suit it by chance.
_FITTED = 1.5
_EXACT = 1e-8  # a violation this small is only rounding error
_BROKEN = 0.1  # a violation this large seldom fades with more iterations
# An answer is informative if its off-diagonal entries span more than this fraction of its largest
# entry.
_TELLING = 0.05
_NEAR_MISS = 30  # a few more iterations would close a gap of up to this many times tol
# Stopping early is suspected only if this fraction of the cases fail. A loose stopping rule fails
# many, whereas a bug may fail just one.
_WIDESPREAD = 0.2


class Exhibit(NamedTuple):
    """An answer, and how far it is from solving the problem as given."""

    problem: Any
    point: Any
    gap: float = 1.0
    violation: float = 1.0
    kind: object = None  # answers of one kind solve equivalent problems, and count only once

    @classmethod
    def of(cls, problem: Any, point: Any, verdict: Verdict, kind: object = None) -> "Exhibit":
        return cls(problem, point, verdict.gap, verdict.violation, kind)

    @property
    def error(self) -> float:
        return min(1.0, max(self.gap, self.violation))

    @property
    def telling(self) -> bool:
        """Whether the point is informative enough to be evidence for a mistake.

        A starting point such as I or 11' is not, since it is optimal for many problems.
        """
        if not isinstance(self.problem, Problem):
            return True
        others = self.point[np.eye(*self.point.shape) == 0]
        return bool(others.size and np.ptp(others) > _TELLING * np.abs(self.point).max())


@dataclass(frozen=True)
class Explanation:
    """A mistake that accounts for one or more wrong answers."""

    #: The kind of mistake in a few words, such as "alpha off by a factor".
    mistake: str
    #: The statement that was proved, such as "N is optimal for twice the alpha given".
    text: str
    #: The relative gap, or the violation if that is larger, to within which the statement is
    #: proved.
    gap: float
    #: The number of wrong answers for which it is proved.
    count: int = 1

    def __str__(self) -> str:
        return self.text


def diagnose(
    problem: Any,
    N: Any,
    *,
    tol: float = 1e-3,
    feas_tol: FeasTol = FEAS_TOL,
    time_limit: float | None = None,
) -> list[Explanation]:
    """Find the common mistakes that would explain a wrong answer.

    A mistake explains N if N is optimal for the problem that a solver with that mistake would
    solve. That is proved as `check` proves an answer, and takes one solve for each mistake tried.

    Parameters
    ----------
    problem : Problem, or a sibling's problem
        The problem that N is meant to solve.
    N : array, primal or mapping
        The answer, in any form that `check` takes. It may also be an array with a row and a column
        for each labelled point only.
    tol : float, default 1e-3
        The relative gap to within which each explanation is proved. An explanation also allows N to
        violate the constraints by this much.
    feas_tol : float or "tier", default 1e-6
        The tolerance on the constraints, as in `check`.
    time_limit : float, optional
        The number of seconds after which the search ends, with what it has found so far.

    Returns
    -------
    list of Explanation
        The explanations, with the closest fit first. There are none unless N is proved wrong.
    """
    monitor = Monitor(tol, time_limit)
    tolerances = Tolerances.of(tol, feas_tol)
    part = problem.subset(problem.labelled) if isinstance(problem, Problem) else None
    if part is not None and part.t < problem.t and getattr(N, "shape", None) == (part.t,) * 2:
        return explain([Exhibit(problem, validated_kernel_of(part, N))], tolerances, monitor)
    N = as_answer(problem, N).point
    verdict = check(problem, N, tol=tol, feas_tol=feas_tol, time_limit=time_limit)
    return explain([Exhibit.of(problem, N, verdict)], tolerances, monitor) if verdict.wrong else []


def advice(failures: Sequence[Exhibit], cases: int, tolerances: Tolerances) -> str:
    """Advice on wrong answers that no mistake explains. `cases` is the number that were run."""

    def unfinished(exhibit: Exhibit) -> bool:
        # With two points, every N has just one value off its diagonal, so that does not show that
        # the solver is still at its starting point.
        at_start = not exhibit.telling and len(exhibit.point) > 2
        if exhibit.violation <= tolerances.feas_tol:
            near_an_end = exhibit.gap <= _NEAR_MISS * tolerances.tol or at_start
            return near_an_end and len(failures) >= _WIDESPREAD * cases
        # A real mistake causes a large violation, and affects every diagonal entry alike.
        is_kernel = isinstance(exhibit.problem, Problem)
        uneven = is_kernel and np.ptp(exhibit.point.diagonal()) > tolerances.feas_tol
        return bool(uneven) or exhibit.violation < _BROKEN or at_start

    text = "no usual mistake was found"
    if 2 * sum(map(unfinished, failures)) >= len(failures):
        text += ", and the errors look like stopping early: let the solver iterate longer"
    return text


def explain(
    exhibits: Sequence[Exhibit], tolerances: Tolerances, monitor: Monitor, *, fit: bool = True
) -> list[Explanation]:
    """Find the mistakes behind one solver's answers, starting with those that explain the most.

    With `fit`, a weight may be off by any factor, and not only by those of the catalogue.
    """
    inquiry = _Inquiry(exhibits, tolerances, monitor)
    probes = [n for n, each in enumerate(inquiry.failures) if each.telling or len(exhibits) == 1]
    for turn in range(_PROBES):
        explained = set[int]().union(*inquiry.found.values())
        probes = [n for n in probes if n not in explained]
        if not probes or monitor.remaining <= 0:
            break
        # Every third turn tries a small problem with an infeasible answer, such as a dropped
        # constraint or a wrong scale would give.
        failures = inquiry.failures
        small = min(probes, key=lambda n: (failures[n].violation < _BROKEN, failures[n].problem.t))
        n = small if turn % 3 == 2 else probes[0]
        probes = [x for x in probes if (failures[x].kind or x) != (failures[n].kind or n)]
        inquiry.probe(n, fit=fit and turn < 2)
        if inquiry.found and turn >= _PROBES // 2:
            break
    found = inquiry.found
    widest = (each for each, cases in found.items() if not any(cases < x for x in found.values()))
    return sorted(widest, key=lambda each: (-each.count, each.gap))


class _Inquiry:
    """The state of a search for mistakes: the wrong answers, the right ones, and the findings."""

    def __init__(
        self, exhibits: Sequence[Exhibit], tolerances: Tolerances, monitor: Monitor
    ) -> None:
        self.tolerances = tolerances
        self.monitor = monitor
        self._alone = len(exhibits) == 1
        self._near = max(tolerances.tol, tolerances.feas_tol)
        right = [x.gap <= tolerances.tol and x.violation <= self._near for x in exhibits]
        self._controls = [x for x, ok in zip(exhibits, right, strict=True) if ok and x.telling]
        # An answer that is feasible and yet far off has most likely converged to something else.
        self.failures = sorted(
            (x for x, ok in zip(exhibits, right, strict=True) if not ok),
            key=lambda x: (x.problem.t > 20, max(x.violation, _EXACT) / x.error),
        )
        self.found: dict[Explanation, set[int]] = {}
        self._tested: set[str] = set()

    def probe(self, n: int, *, fit: bool) -> None:
        """Try every mistake on failure n."""
        problem = self.failures[n].problem
        before = len(self.found)
        weights = [name for name in WEIGHTS if problem.arguments().get(name)]
        for mistake in CATALOGUE if isinstance(problem, Problem) else of_sibling(weights):
            self._test(mistake, n, math.inf)
        if not fit or len(self.found) > before:
            return
        for weight in weights:
            factor = self._fit(weight, self.failures[n : n + 2])
            if factor is not None:
                self._test(_times(weight, factor), n, _FITTED)

    def _test(self, mistake: Mistake, probe: int, most: float) -> None:
        """Try a mistake on failure `probe` and, if it fits, on the other answers.

        It is recorded in `found` if the evidence is enough. One answer gives at most `most` digits.
        """
        tol = self.tolerances.tol
        failures = self.failures

        @cache
        def error(n: int) -> float:
            return self.error(mistake, failures[n])

        def digits(n: int) -> float:
            return (
                math.log10(failures[n].error / max(error(n), tol / 1e4)) if error(n) <= tol else 0
            )

        if mistake.text in self._tested or digits(probe) < _SOME:
            return
        self._tested.add(mistake.text)
        # The right answers are tried first, so that running out of time can only lose evidence for
        # the mistake, and never evidence against it.
        against = sum(10 * tol < self.error(mistake, x) for x in self._controls[:_CONTROLS])
        explained = set()
        evidence = {}
        for n in sorted(range(len(failures)), key=lambda n: n != probe):
            if digits(n) >= _SOME:
                explained.add(n)
                if self._alone or self._shows(mistake, failures[n]):
                    evidence[failures[n].kind or n] = min(digits(n), most)
        if sum(evidence.values()) < (_ALONE if self._alone else _SEVERAL):
            return
        if len(evidence) == 1 and len(failures) > _FEW_FAILURES:  # one of many can fit by chance
            return
        if against > len(evidence) / 4:
            return
        text = mistake.text
        problem = failures[probe].problem
        if mistake.weight and len(failures) == 1:
            value = getattr(mistake.problem(problem), mistake.weight)
            text = text.replace(" for ", f" for {mistake.weight} = {value:g}, ", 1)
        text = text if isinstance(problem, Problem) else text.replace("N", "the point", 1)
        if self._alone and most == _FITTED:
            text += "; but stopping early can look the same, so first iterate longer"
        worst = max(map(error, explained))
        self.found[Explanation(mistake.name, text, worst, len(explained))] = explained

    def _shows(self, mistake: Mistake, exhibit: Exhibit) -> bool:
        """Whether this answer is evidence for the mistake, because a right one would not fit."""
        problem = exhibit.problem
        if not isinstance(problem, Problem) or len(exhibit.point) != problem.t:
            return True
        if not exhibit.telling:
            return False
        right = Exhibit(problem, solve_quietly(problem, self.tolerances.accuracy).N)
        fits_too = self.error(mistake, right) <= self.tolerances.tol
        return not fits_too and self.monitor.remaining > 0

    def error(self, mistake: Mistake, exhibit: Exhibit) -> float:
        """The larger of the answer's proved gap and its violation, under that mistake.

        It is NaN if time has run out, or if the mistake does not apply to this answer.
        """
        tolerances = self.tolerances
        problem, point = exhibit[:2]
        if self.monitor.remaining <= 0:
            return math.nan
        try:
            with np.errstate(all="ignore"):
                other = mistake.problem(problem)
                broken = 0.0
                if isinstance(other, Problem):
                    point = validated_kernel_of(other, mistake.kernel(problem, point))
                    broken = max(measuring.violations(other, point)[0].values()) / other.k
            if broken > self._near:
                return broken
            broken *= tolerances.tol / self._near
            if mistake.axis is not None:
                H = measuring.repaired(other, point, 1.0)
                return max(wrong_axis.gap(other, H, mistake.axis), broken)
        except (InputError, BackendError, np.linalg.LinAlgError, IndexError, ValueError):
            return math.nan  # the mistake makes no sense for this answer
        accuracy = tolerances.accuracy if other.t <= DIAGNOSED_POINTS else tolerances.tol / 30
        optimum = Optimum.of(solve_quietly(other, accuracy, max(0.0, self.monitor.remaining)))
        verdict = judge(other, Answer(point), optimum, tolerances)
        return max(verdict.gap, verdict.violation * tolerances.tol / self._near)

    def _fit(self, weight: str, failures: Sequence[Exhibit]) -> float | None:
        """Find the factor on that weight that best explains these failures, to a few digits."""

        def misfit(factor: float) -> float:
            """Sum the gaps' square roots, since a gap is quadratic in the factor's error."""
            return sum(math.sqrt(self.error(_times(weight, factor), each)) for each in failures)

        if any(each.violation > self._near for each in failures[:1]):
            return None
        values = [misfit(factor) for factor in _TRIAL_FACTORS]
        if not math.isfinite(sum(values)):
            return None
        ends = np.log([1e-4, *_TRIAL_FACTORS, 1e4])
        best = int(np.argmin(values))
        found = minimize_scalar(
            lambda x: misfit(math.exp(x)), bounds=ends[[best, best + 2]], options={"xatol": 2e-3}
        )
        enough = found.fun + 0.05 * math.sqrt(self.tolerances.tol)
        rounded = (float(f"{math.exp(found.x):.{digits}g}") for digits in (1, 2, 3))
        return next((factor for factor in rounded if misfit(factor) <= enough), math.exp(found.x))


def _times(weight: str, factor: float) -> Mistake:
    return scaled(weight, f"{factor:g} times", lambda _: factor)
