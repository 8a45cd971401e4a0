"""When the interior point takes over from ADMM.

A small problem goes to it at once. Any other starts with ADMM, which goes on while it is on course
to reach tol sooner than the interior point would, or while its rounds pay for themselves by
shrinking the core. The rule reads the clock only under a time limit, so without one a seed fixes
the result.
"""

import math
from typing import NamedTuple

import numpy as np

from cvx2.fast import budget
from cvx2.fast.active_points import involved
from cvx2.fast.admm import Admm
from cvx2.fast.search import Search, stalled
from cvx2.numerics.arrays import Array

ROUGH_TOL = 3e-3  # down to which ADMM seldom needs the interior point

_PATIENCE = 40  # rounds in which the gap must fall by a tenth
_LONG_PATIENCE = 100  # the same, if the interior point does not fit in memory
_SHORT_PATIENCE = 15  # and after it has stalled, as rounding is then mostly to blame
_SETTLED_GAP = 1e-6  # ADMM would not narrow a smaller gap
_RATE = 0.4  # ADMM's rounds grow about as this power of 1/gap
_FIRST_ROUNDS = (6, 24)
_SHRINKING = 7.0  # rounds of the cost that the last two rounds must have saved
_USUAL_SUPPORT = 5  # entries in a row of Omega
_WIDEST_SUPPORT = 40  # past it, the tied margins need no more rows
_MOST_CLASS_ROWS = 12  # that a point usually needs under the hinge


class Size(NamedTuple):
    """Of the lifted SDP on some of the points."""

    order: int
    rows: int  # of its working set, about


def size_of(search: Search, core: Array, supports: Array) -> Size:
    """For that mask of points, given the number of entries in each one's row of Omega."""
    problem = search.problem
    points = int(core.sum())
    m = problem.n_classes
    ties = np.minimum(supports[core], _WIDEST_SUPPORT).sum()
    class_rows = m - 1 if problem.always_active.any() else min(m - 1, _MOST_CLASS_ROWS)
    rows = 8 * points + 0.3 * ties + class_rows * core[problem.labelled].sum()
    return Size(points + min(points, search.space.R.shape[1]) + m, int(rows))


def cost_in_rounds(size: Size, t: int, tol: float) -> float:
    """The interior point's time, as a number of ADMM's rounds on t points.

    On the grid's problems this is right to within a factor of two, which is enough.
    """
    steps = 8 + 2 * min(7.0, -math.log10(tol))
    step = 0.1 + ((size.rows + 2 * size.order) / 900) ** 2.4
    return float(steps * step * 125 / (t + 200))


class SwitchRule:
    """Follows ADMM's rounds. The interior point has one turn."""

    def __init__(self, search: Search, memory: float) -> None:
        self._search = search
        self._memory = memory
        self._gaps: list[float] = []  # the least so far, after each round
        self._costs: list[float] = []  # on each round's core
        self._has_switched = False
        self.advice: str | None = None  # while the interior point does not fit in memory

    @property
    def is_small(self) -> bool:
        """Whether to take all of the points at once. For a rough tol, they must be fewer."""
        search = self._search
        t = search.problem.t
        size = size_of(search, np.ones(t, bool), np.full(t, _USUAL_SUPPORT))
        few = search.tuning.few_rows / (4 if search.best.tol >= ROUGH_TOL else 1)
        return size.rows <= few and budget.interior_bytes(*size) <= self._memory

    @property
    def has_stalled(self) -> bool:
        """Whether ADMM has."""
        if self._has_switched:
            return stalled(self._gaps, _SHORT_PATIENCE)
        return stalled(self._gaps, _PATIENCE if self.advice is None else _LONG_PATIENCE)

    def is_due(self, first: Admm) -> bool:
        """Note a round, and say whether to switch now."""
        search = self._search
        self._gaps.append(min([first.gap, *self._gaps[-1:]]))
        if self._has_switched:
            return False
        iterate = first.iterate
        size = size_of(search, involved(search, iterate), np.diff(iterate.Omega.indptr))
        self._costs.append(cost_in_rounds(size, search.problem.t, search.best.tol))
        self.advice = None
        if (needed := budget.interior_bytes(*size)) > self._memory:
            self.advice = (
                f"the interior-point phase, which gives further digits, needs about "
                f"{needed / 1e9:.2g} GB; raise max_memory or tol, or use fewer points"
            )
            return False
        return self.has_stalled or self._is_quicker(first)

    def _is_quicker(self, first: Admm) -> bool:
        monitor = self._search.monitor
        done = len(self._gaps)
        cost = self._costs[-1]
        waiting = np.clip(cost / 3, *_FIRST_ROUNDS)
        if done < max(waiting, first.silent_rounds) or self._costs[-3] - cost > _SHRINKING:
            return False
        # The interior point proves little in its first steps, so it needs the time to finish.
        in_time = cost * monitor.seconds / done <= monitor.remaining
        to_finish = done * ((self._gaps[-1] / monitor.tol) ** _RATE - 1)
        return in_time and to_finish > cost

    def may_resume(self) -> bool:
        """Note that the interior point has ended, and say whether ADMM could do better."""
        self._has_switched = True
        self._gaps = [self._search.best.bracket.gap]
        return not self._search.monitor.reason and self._gaps[0] > _SETTLED_GAP
