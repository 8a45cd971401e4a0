"""A solver's iterates, judged: where they are going, and how fast."""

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
_SLOWING = 0.8  # of their earlier speed: iterates that keep more are only passing through
_STILL = 1e-9  # a move that rounding explains


class Row(NamedTuple):
    """One iterate. `gap` is that of the nearest feasible point, and is certified."""

    iteration: int
    seconds: float
    gap: float
    violation: float


@dataclass(frozen=True)
class Trend:
    """Where the iterates are going. Each row's gap is proved, but this is read off them."""

    kind: Literal["converging", "stalled", "elsewhere"]
    text: str
    explanations: tuple[Explanation, ...] = ()

    def __str__(self) -> str:
        return "; ".join([self.text, *map(str, self.explanations[:3])])


class Trace:
    """Call it with each iterate: N, a sibling's primal, or a mapping as `cvx2.check` takes.

    A call only copies the iterate. Those that are kept, about twenty for each tenfold growth of
    the count and always the last, are judged when `rows`, `trend` or `plot` is first used.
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
        self._start += time.perf_counter() - called  # the solver's clock stands still meanwhile

    @cached_property
    def _optimum(self) -> Optimum:
        return Optimum.of(solve_quietly(self.problem, self._tolerances.accuracy))

    @property
    def rows(self) -> list[Row]:
        """The kept iterates, each with its gap and its worst violation over k."""
        if not self._kept:
            raise InputError("the trace is empty; call it with each iterate")
        verdicts = self._verdicts
        for n, _, point in self._kept:
            if n not in verdicts:
                verdicts[n] = judge(self.problem, Answer(point), self._optimum, self._tolerances)
        return [Row(n, at, verdicts[n].gap, verdicts[n].violation) for n, at, _ in self._kept]

    @property
    def verdict(self) -> Verdict:
        """On the last iterate, whose violations may be as large as tol."""
        return self._verdicts[self.rows[-1].iteration]

    @property
    def trend(self) -> Trend:
        """Converging to the optimum, stalled, or converging to another point.

        Iterates that near the optimum slowly enough look settled over any number of steps. So they
        go elsewhere only if they have come to rest at the optimum of a named mistake.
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
        """Draw the gap and the violation against iterations and time, on two axes; return them."""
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
    """By whichever fits better: a geometric fall, or a power of the count."""
    live = errors > 3 * errors.min() if errors.min() < 1e-5 else errors > 0  # above our own floor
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
