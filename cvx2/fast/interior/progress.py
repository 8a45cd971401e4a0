"""What the interior-point method makes of its steps: how deep to aim, and when to stop."""

import math
from collections import deque

from cvx2.core.status import Ending, Status
from cvx2.fast.budget import interior_bytes
from cvx2.fast.interior.lifted import Lifted
from cvx2.fast.interior.newton import Point, objective
from cvx2.fast.interior.step import Step
from cvx2.fast.search import Search, stalled

_STEPS = 150
_PATIENCE = 8  # steps in which the gap, or what the method itself sees of it, must fall by a tenth
_DEEPEST = 0.3  # of tol. Aiming lower would only bring in rounding
_DEEPER = 0.7  # that share is multiplied by this after each step that was near tol, and not there
_NEAR = 1.1  # times tol: with more complementarity left, a certificate seldom reaches it
_ROUNDING = 1e-7  # the gap from which rounding may end the method at any step
# Before the last few steps, a certificate only keeps the history up to date.
_FIRST_SHOWN = 0.03  # the gap that gets the first
_SHOWN_EVERY = 1000.0  # times by which it falls between two
_NEVER_SHOWN_UP_TO = 120  # rows. Such a solve takes a few milliseconds
_ALWAYS_SHOWN_FROM = 3500  # rows. Until a step is certified, its Schur matrix has to be kept
_JAMMED = 0.1  # a step's length
_RETREAT = 30.0  # times the complementarity
_RETREATS = 3


class Progress:
    """Its own gap is the complementarity over the objective, as the working set has them."""

    def __init__(self, search: Search, lifted: Lifted, tol: float, memory: float) -> None:
        self._search = search
        self._lifted = lifted
        self._memory = memory
        self._tol = tol
        self._deepest = _DEEPEST * self._tol
        self._gap = math.inf
        self._length = 1.0  # of the last step
        self._points: deque[Point] = deque(maxlen=_PATIENCE)  # the last few
        self._steps = 0
        self._retreats = 0
        self._next_shown = _FIRST_SHOWN
        self._is_shown = False
        self._least: list[float] = []  # the least complementarity so far, after each step
        self._certified_gaps: list[float] = []
        self._clock = search.monitor.seconds

    def note(self, step: Step) -> None:
        """Take account of a step."""
        lifted = self._lifted
        if self.is_near:
            self._deepest *= _DEEPER
        complementarity = step.point.complementarity
        value = max(objective(lifted, step.point), lifted.problem.floor / lifted.unit)
        self._gap = complementarity / value if value > 0 else math.inf
        self._length = min(step.primal, step.dual)
        self._points.append(step.point)
        self._least.append(min([complementarity, *self._least[-1:]]))
        self._steps += 1
        rows = len(step.point.working)
        is_due = self._gap < self._next_shown and rows > _NEVER_SHOWN_UP_TO
        may_be_last = step.system.struggled and not step.system.is_single
        self._is_shown = is_due or may_be_last or rows >= _ALWAYS_SHOWN_FROM
        if is_due:
            self._next_shown = self._gap / _SHOWN_EVERY

    @property
    def depth(self) -> float:
        """The share of its mu below which the next step must not aim."""
        return min(1.0, self._deepest / self._gap)

    @property
    def is_near(self) -> bool:
        """Whether the certified gap may now be within tol."""
        return self._gap < _NEAR * self._tol

    @property
    def may_drop_rows(self) -> bool:
        """Not in the first step, whose rows have no order yet, nor near the end."""
        return self._steps > 1 and not self.is_near

    @property
    def wants_certificate(self) -> bool:
        """Whether the last step should be certified now."""
        return self.is_near or self._gap < _ROUNDING or self._is_shown

    @property
    def is_jammed(self) -> bool:
        """A row that joins late may need a multiplier far beyond the reach of a small mu."""
        return self._length < _JAMMED and self._gap < 1e-2 and self._retreats < _RETREATS

    def retreat(self) -> Point:
        """An earlier point, which has room for such rows."""
        points = self._points
        now = points[-1].complementarity
        while len(points) > 1 and points[-1].complementarity < _RETREAT * now:
            points.pop()
        self._gap *= points[-1].complementarity / now
        self._least.clear()
        self._retreats += 1
        return points[-1]

    def ending(self, point: Point) -> Ending | None:
        """Why no step should be taken from this point, if that is so."""
        monitor = self._search.monitor
        last_step = monitor.seconds - self._clock
        self._clock += last_step
        self._certified_gaps.append(self._search.best.bracket.gap)
        if stalled(self._least, _PATIENCE) and stalled(self._certified_gaps, _PATIENCE):
            return Ending(Status.STALLED)
        if self._steps >= _STEPS:
            return Ending(Status.ITERATION_LIMIT)
        if (needed := interior_bytes(self._lifted.order, len(point.working))) > self._memory:
            need = f"the next interior-point step needs about {needed / 1e9:.2g} GB"
            return Ending(Status.STALLED, f"{need}; raise max_memory or tol")
        if monitor.remaining <= last_step:
            monitor.reason = Status.TIME_LIMIT
            return Ending(Status.TIME_LIMIT)
        return None
