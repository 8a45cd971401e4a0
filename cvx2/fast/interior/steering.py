"""What the interior-point method makes of its steps: how deep to aim, and when to stop."""

import math
from collections import deque

from cvx2.core.status import Ending, Status
from cvx2.fast import settings
from cvx2.fast.budget import interior_bytes
from cvx2.fast.interior.lifted import Lifted
from cvx2.fast.interior.newton import Point, objective
from cvx2.fast.interior.step import Step
from cvx2.fast.workspace import Workspace, stalled


class Steering:
    """Follows the steps by a gap of its own, which is not certified.

    That gap is the complementarity over the objective, both on the working set alone.
    """

    def __init__(self, workspace: Workspace, lifted: Lifted, tol: float, memory: float) -> None:
        self._workspace = workspace
        self._lifted = lifted
        self._memory = memory
        self._tol = tol
        self._deepest = settings.DEEPEST * self._tol
        self._gap = math.inf
        self._length = 1.0  # of the last step
        self._points: deque[Point] = deque(maxlen=settings.INTERIOR_PATIENCE)  # the last few
        self._steps = 0
        self._retreats = 0
        self._most_rows = 0  # in any working set so far
        self._next_shown = settings.FIRST_SHOWN
        self._is_shown = False
        self._least: list[float] = []  # the least complementarity so far, after each step
        self._certified_gaps: list[float] = []
        self._clock = workspace.monitor.seconds

    def note(self, step: Step) -> None:
        """Take account of a step."""
        lifted = self._lifted
        if self.is_near:
            self._deepest *= settings.DEEPER
        complementarity = step.point.complementarity
        value = max(objective(lifted, step.point), lifted.problem.floor / lifted.unit)
        self._gap = complementarity / value if value > 0 else math.inf
        self._length = min(step.primal, step.dual)
        self._points.append(step.point)
        rows = len(step.point.working)
        if rows > settings.STILL_GROWING * self._most_rows:
            self._least.clear()  # steps are short while rows are missing, and that is no stall
        self._most_rows = max(self._most_rows, rows)
        self._least.append(min([complementarity, *self._least[-1:]]))
        self._steps += 1
        is_due = self._gap < self._next_shown and rows > settings.NEVER_SHOWN_UP_TO
        may_be_last = step.system.struggled and not step.system.is_single
        self._is_shown = is_due or may_be_last or rows >= settings.ALWAYS_SHOWN_FROM
        if is_due:
            self._next_shown = self._gap / settings.SHOWN_EVERY

    @property
    def depth(self) -> float:
        """The share of its mu below which the next step must not aim."""
        return min(1.0, self._deepest / self._gap)

    @property
    def is_near(self) -> bool:
        """Whether the certified gap may now be within tol."""
        return self._gap < settings.NEAR_TOL * self._tol

    @property
    def may_drop_rows(self) -> bool:
        """Whether rows may leave. They have no order in the first step, and stay near the end."""
        return self._steps > 1 and not self.is_near

    @property
    def wants_certificate(self) -> bool:
        """Whether the last step should be certified now."""
        return self.is_near or self._gap < settings.ROUNDING_GAP or self._is_shown

    @property
    def is_jammed(self) -> bool:
        """Whether a late step was very short.

        A row that joins late may need a multiplier that is out of reach at so small a mu.
        """
        is_stuck = self._length < settings.JAMMED and self._gap < settings.JAMMED_GAP
        return is_stuck and self._retreats < settings.RETREATS

    def retreat(self) -> Point:
        """Go back to an earlier point, whose larger mu has room for such rows."""
        points = self._points
        now = points[-1].complementarity
        while len(points) > 1 and points[-1].complementarity < settings.RETREAT * now:
            points.pop()
        self._gap *= points[-1].complementarity / now
        self._least.clear()
        self._retreats += 1
        return points[-1]

    def ending(self, point: Point) -> Ending | None:
        """Why no step should be taken from this point, if that is so."""
        monitor = self._workspace.monitor
        last_step = monitor.seconds - self._clock
        self._clock += last_step
        self._certified_gaps.append(self._workspace.best.bracket.gap)
        patience = settings.INTERIOR_PATIENCE
        if stalled(self._least, patience) and stalled(self._certified_gaps, patience):
            return Ending(Status.STALLED)
        if self._steps >= settings.INTERIOR_STEPS:
            return Ending(Status.ITERATION_LIMIT)
        needed = interior_bytes(self._lifted.order, len(point.working))
        if needed > self._memory:
            need = f"the next interior-point step needs about {needed / 1e9:.2g} GB"
            return Ending(Status.STALLED, f"{need}; raise max_memory or tol")
        if monitor.remaining <= last_step:
            monitor.reason = Status.TIME_LIMIT
            return Ending(Status.TIME_LIMIT)
        return None
