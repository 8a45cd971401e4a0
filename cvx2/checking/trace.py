"""Judging a solver's iterates: where they are going, and how fast."""

import math
import time
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from cvx2.checking.answer import Answer, as_answer
from cvx2.checking.diagnosis import DIAGNOSED_POINTS, Exhibit, Explanation, explain
from cvx2.checking.judging import Optimum, judge, solve_quietly
from cvx2.checking.verdict import Tolerances, Verdict
from cvx2.core.errors import InputError
from cvx2.core.problem import BaseProblem, named_parts
from cvx2.core.status import Monitor
from cvx2.numerics.arrays import Array

_SPACING = 1.12  # each kept iteration is at least this many times the one before
_FALLING = 0.9  # an error that keeps more than this share of itself has stopped falling
# Iterates that keep more than this fraction of their earlier speed are not coming to rest.
_SLOWING = 0.8
_STILL = 1e-9  # a move this small is only rounding error


class Row(NamedTuple):
    """The measurements of one iterate."""

    #: The number of the iterate, counting from 1.
    iteration: int
    #: The solver's time up to this iterate.
    seconds: float
    #: The certified gap of the iterate, once it is repaired to be feasible.
    gap: float
    #: The iterate's worst violation of a constraint, as a fraction of k.
    violation: float


@dataclass(frozen=True)
class Trend:
    """Where a solver's iterates are heading.

    The gap of each iterate is proved, but the trend is only an estimate from those gaps.
    """

    #: "converging" to the optimum, "stalled", or converging "elsewhere".
    kind: Literal["converging", "stalled", "elsewhere"]
    #: A sentence that gives the latest error and, if it can be measured, the rate of convergence.
    text: str
    #: The mistakes that explain the limit of the iterates, if `kind` is "elsewhere".
    explanations: tuple[Explanation, ...] = ()

    def __str__(self) -> str:
        return "; ".join([self.text, *map(str, self.explanations[:3])])


class Trace:
    """A callback that records a solver's iterates, and shows whether they converge.

    Call it with each iterate, which may be N, a sibling's primal, or a mapping as `cvx2.check`
    takes. A call only copies the iterate. The trace keeps about twenty iterates for each tenfold
    growth in their number, and always keeps the last. It judges them when `rows`, `verdict`,
    `trend` or `plot` is first used.

    Parameters
    ----------
    problem : Problem, or a sibling's problem
        The problem that the solver is working on.
    tol : float, default 1e-3
        An iterate counts as optimal if its relative gap and its violation are both at most this.
    """

    def __init__(self, problem: BaseProblem[Any, Any], *, tol: float = 1e-3) -> None:
        self.problem = problem
        self._tolerances = Tolerances.of(tol, "tier")
        self._kept: list[tuple[int, float, Any]] = []
        self._verdicts: dict[int, Verdict] = {}
        self._start = time.perf_counter()

    def __call__(self, answer: Any) -> None:
        called = time.perf_counter()
        kept = self._kept
        given = as_answer(self.problem, answer)
        iteration = kept[-1][0] + 1 if kept else 1
        if len(kept) > 1 and kept[-1][0] < _SPACING * kept[-2][0]:
            kept.pop()
        seconds = called - self._start if given.seconds is None else given.seconds
        kept.append((iteration, seconds, deepcopy(given.point)))
        self._start += time.perf_counter() - called  # this call is not the solver's time

    @cached_property
    def _optimum(self) -> Optimum:
        return Optimum.of(solve_quietly(self.problem, self._tolerances.accuracy))

    @property
    def rows(self) -> list[Row]:
        """A named tuple (iteration, seconds, gap, violation) for each iterate that was kept.

        The gap is certified. The violation is the worst of any constraint, as a fraction of k.
        """
        if not self._kept:
            raise InputError("the trace is empty; call it with each iterate")
        verdicts = self._verdicts
        for n, _, point in self._kept:
            if n not in verdicts:
                verdicts[n] = judge(self.problem, Answer(point), self._optimum, self._tolerances)
        return [Row(n, at, verdicts[n].gap, verdicts[n].violation) for n, at, _ in self._kept]

    @property
    def verdict(self) -> Verdict:
        """The `Verdict` on the last iterate, which may violate the constraints by up to tol."""
        return self._verdicts[self.rows[-1].iteration]

    @property
    def trend(self) -> Trend:
        """Whether the iterates converge to the optimum, have stalled, or converge elsewhere.

        Iterates that approach the optimum slowly enough can look settled over any number of steps.
        So they are said to converge elsewhere only if they have come to rest at a point that a
        known mistake explains.
        """
        counts, _, *both = np.array(self.rows).T
        errors = np.maximum(*both).clip(1e-16, 1e16)
        n, _, point = self._kept[-1]
        now = f"the error is {errors[-1]:.1e} after {n} iterations"
        last = self.verdict
        half, quarter = counts.searchsorted([n / 2, n / 4], "right").clip(1) - 1
        falling = errors[half:].min() < _FALLING * errors[quarter : half + 1].min()
        falling &= bool(errors[-1] < errors[quarter : half + 1].max())
        if errors[-1] <= last.tol:
            return Trend("converging", f"converging to the optimum: {now}{_rate(counts, errors)}")
        if falling:
            rate = _rate(counts[quarter:], errors[quarter:])
            return Trend("converging", f"converging to the optimum so far: {now}{rate}")
        exhibit = Exhibit.of(self.problem, point, last)
        diagnosable = last.wrong and exhibit.telling and self.problem.t <= DIAGNOSED_POINTS
        if diagnosable and self._is_coming_to_rest():
            # No fitted factor is tried, since some factor suits nearly any point by chance.
            found = explain([exhibit], self._tolerances, Monitor(1.0), fit=False)
            if found:
                return Trend("elsewhere", f"converging to another point: {now}", tuple(found))
        rate = _rate(counts[quarter:], errors[quarter:]) or ", and is not falling"
        return Trend("stalled", f"progress is slow, or has stopped: {now}{rate}")

    def _is_coming_to_rest(self) -> bool:
        """Whether the iterates have moved, and are slower in their last quarter than before it."""
        *earlier, (n, _, last) = self._kept
        counts = np.array([count for count, _, _ in earlier])
        moves = np.array([_distance(point, last) for _, _, point in earlier])
        speeds = moves / (n - counts)
        late = counts >= 3 * n / 4
        before = (counts >= n / 3) & ~late
        if not late.any() or not before.any() or moves.max() <= self._tolerances.tol:
            return False
        return moves[late].max() <= _STILL or speeds[late].min() <= _SLOWING * speeds[before].max()

    def __str__(self) -> str:
        return str(self.trend) if self._kept else "no iterates yet"

    def plot(self, axes: Any = None) -> Any:
        """Plot the gap and the violation against the iteration number and against time.

        Parameters
        ----------
        axes : sequence of matplotlib Axes, optional
            The first gets the plot against iterations. The second, if there is one, gets the plot
            against seconds. By default both are made in a new figure.

        Returns
        -------
        sequence of matplotlib Axes
            The axes that were drawn on.
        """
        if axes is None:
            from matplotlib import pyplot

            axes = pyplot.subplots(1, 2, figsize=(9, 3.6), sharey=True, layout="constrained")[1]
        counts, seconds, gaps, violations = np.ma.masked_less_equal(self.rows, 0).T
        for ax, x, name in zip(axes, (counts, seconds), ("iteration", "seconds"), strict=False):
            ax.axhline(self._tolerances.tol, color="0.5", linestyle="--", linewidth=1, label="tol")
            ax.loglog(x, gaps, ".-", label="certified gap")
            ax.loglog(x, violations, ".-", label="worst violation")
            ax.set_xlabel(name)
        axes[0].legend(frameon=False)
        return axes


def _distance(one: Any, other: Any) -> float:
    a, b = (next(iter(named_parts("", each).values())) for each in (one, other))
    return float(np.abs(a - b).max() / max(np.abs(b).max(), 1e-300)) if a.shape == b.shape else 1.0


def _rate(counts: Array, errors: Array) -> str:
    """Describe how fast the errors fall: geometrically, or as a power of the iteration number.

    Whichever fits better is reported. The text is empty if the errors are too few or do not fall.
    """
    # Errors near the smallest are left out, since they may only show the accuracy of our own
    # bounds.
    live = errors > 3 * errors.min() if errors.min() < 1e-5 else errors > 0
    if live.sum() < 4:
        return ""
    logs = np.log10(errors[live])
    fits = [np.polyfit(x[live], logs, 1, full=True) for x in (counts, np.log10(counts))]
    (geometric, _), (power, _) = (fit[0] for fit in fits)
    if max(geometric, power) >= 0:
        return ""
    if fits[0][1] < fits[1][1]:
        return f", and falls tenfold every {math.ceil(-1 / geometric)} iterations"
    return f", and falls as the count to the power {power:.1f}"
