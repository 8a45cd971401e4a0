"""Why an N is wrong: the mistakes under which it is proved optimal."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar

from cvx2.checking import measuring, wrong_axis
from cvx2.checking.answer import Answer, as_answer
from cvx2.checking.judging import Optimum, check, judge, solve_quietly
from cvx2.checking.mistakes import CATALOGUE, WEIGHTS, Mistake, scaled
from cvx2.checking.verdict import FEAS_TOL, FeasTol, Tolerances
from cvx2.core.errors import InputError
from cvx2.core.oracle import BackendError
from cvx2.core.status import Monitor
from cvx2.numerics.arrays import Array
from cvx2.two_layer.evaluation import require_checkable, validated_kernel_of
from cvx2.two_layer.problem import Problem

_PROBES = 3  # failures on which the whole catalogue is tried, until one mistake explains all
_TRIAL_FACTORS = (0.01, 0.1, 0.4, 0.8, 1.25, 2.5, 10.0, 100.0)  # the best brackets a fitted one
_SMALL = 40  # points up to which a solve is as cheap at any tolerance

Failure = tuple[Problem, Array]


@dataclass(frozen=True)
class Explanation:
    """A statement that is proved to within `gap`, for `count` of the failures."""

    mistake: str  # its kind, in a few words
    text: str
    gap: float
    count: int = 1

    def __str__(self) -> str:
        return self.text


def diagnose(
    problem: Problem,
    N: Any,
    *,
    tol: float = 1e-3,
    feas_tol: FeasTol = FEAS_TOL,
    time_limit: float | None = None,
) -> list[Explanation]:
    """The usual mistakes under which a wrong N would be right, the closest fit first.

    Each is proved as `check` proves an answer, to the same `tol` and `feas_tol`. There are none
    unless N is proved wrong. Each mistake takes a solve, and `time_limit` ends the search.
    """
    monitor = Monitor(tol, time_limit)
    require_checkable(problem)
    labelled = problem.labelled
    if len(labelled) < problem.t and getattr(N, "shape", None) == (len(labelled),) * 2:
        N = validated_kernel_of(problem.subset(labelled), N)
    else:
        N = as_answer(problem, N).point
        if not check(problem, N, tol=tol, feas_tol=feas_tol, time_limit=time_limit).wrong:
            return []
    return explain([(problem, N)], Tolerances.of(tol, feas_tol), monitor)


def explain(
    failures: Sequence[Failure], tolerances: Tolerances, monitor: Monitor
) -> list[Explanation]:
    """The mistakes that explain the most failures, if that is at least half. The worst go first."""
    inquiry = _Inquiry(failures, tolerances, monitor)
    for probe in range(min(_PROBES, len(failures))):
        for mistake in CATALOGUE:
            inquiry.test(mistake, probe)
        if not inquiry.settled and probe == 0:
            for mistake in inquiry.fitted():
                inquiry.test(mistake, probe)
        if inquiry.settled:
            break
    found = sorted(inquiry.found.values(), key=lambda each: each.gap)
    return [each for each in found if each.count == inquiry.most]


class _Inquiry:
    def __init__(
        self, failures: Sequence[Failure], tolerances: Tolerances, monitor: Monitor
    ) -> None:
        self.failures, self.tolerances, self.monitor = failures, tolerances, monitor
        self.found: dict[str, Explanation] = {}
        self.most = math.ceil(len(failures) / 2)  # failures that a mistake has to explain
        self._tested: set[Mistake] = set()

    @property
    def settled(self) -> bool:
        return bool(self.found) and self.most == len(self.failures)

    def test(self, mistake: Mistake, probe: int) -> None:
        """Try it on one failure and, if it holds there, on the others."""
        tol, others = self.tolerances.tol, [*self.failures[:probe], *self.failures[probe + 1 :]]
        if mistake in self._tested or (first := self.gap(mistake, *self.failures[probe])) > tol:
            return
        self._tested.add(mistake)
        gaps = [first]
        for tried, failure in enumerate(others, 1):
            if (gap := self.gap(mistake, *failure)) <= tol:
                gaps.append(gap)
            if len(gaps) + len(others) - tried < self.most:
                return
        text = mistake.text
        if mistake.weight and not others:
            value = getattr(mistake.problem(self.failures[0][0]), mistake.weight)
            text = text.replace(" for ", f" for {mistake.weight} = {value:g}, ", 1)
        self.most = len(gaps)
        self.found[text] = Explanation(mistake.name, text, max(gaps), len(gaps))

    def gap(self, mistake: Mistake, problem: Problem, N: Array) -> float:
        """The proved gap of N under that mistake; infinite if it is infeasible even so."""
        tolerances = self.tolerances
        try:
            with np.errstate(all="ignore"):
                other = mistake.problem(problem)
                N = validated_kernel_of(other, mistake.kernel(problem, N))
            broken = max(measuring.violations(other, N)[0].values())
            if broken > tolerances.feas_tol * other.k or self.monitor.remaining <= 0:
                return math.inf
            if mistake.axis is not None:
                return wrong_axis.gap(other, measuring.repaired(other, N, 1.0), mistake.axis)
        except (InputError, BackendError, np.linalg.LinAlgError, IndexError, ValueError):
            return math.inf  # the mistake makes no sense for this N
        accuracy = tolerances.accuracy if other.t <= _SMALL else tolerances.tol / 30
        optimum = Optimum.of(solve_quietly(other, accuracy, max(0.0, self.monitor.remaining)))
        return judge(other, Answer(N), optimum, tolerances).gap

    def fitted(self) -> Iterator[Mistake]:
        """For each weight, the factor that suits the worst failures best, to few digits."""
        for weight in WEIGHTS:
            if (factor := self._fit(weight)) is not None:
                yield _times(weight, factor)

    def _fit(self, weight: str) -> float | None:
        def misfit(factor: float) -> float:
            """The gap grows about as the square of the factor's error."""
            gaps = (self.gap(_times(weight, factor), *each) for each in self.failures[:2])
            return sum(map(math.sqrt, gaps))

        values = [misfit(factor) for factor in _TRIAL_FACTORS]
        if not math.isfinite(sum(values)):
            return None
        ends, best = np.log([1e-4, *_TRIAL_FACTORS, 1e4]), int(np.argmin(values))
        found = minimize_scalar(
            lambda x: misfit(math.exp(x)), bounds=ends[[best, best + 2]], options={"xatol": 2e-3}
        )
        enough = found.fun + 0.2 * math.sqrt(self.tolerances.tol)
        rounded = (float(f"{math.exp(found.x):.{digits}g}") for digits in (1, 2, 3))
        return next((factor for factor in rounded if misfit(factor) <= enough), math.exp(found.x))


def _times(weight: str, factor: float) -> Mistake:
    return scaled(weight, f"{factor:g} times", lambda _: factor)
