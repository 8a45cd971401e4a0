"""When the interior point takes over from ADMM.

A small problem goes to the interior point at once. Any other starts with ADMM. That goes on while
it is on course to reach tol sooner than the interior point would, or while its rounds pay for
themselves by shrinking the active set. The rule reads the clock only under a time limit, so
without one a seed fixes the result.
"""

import numpy as np

from cvx2.fast import budget, settings
from cvx2.fast.first_order.run import AdmmRun
from cvx2.fast.reduction.active_set import active_set
from cvx2.fast.workspace import Workspace, stalled


class SwitchRule:
    """Follows ADMM's rounds, and gives the interior point one turn."""

    def __init__(self, workspace: Workspace, memory: float) -> None:
        self._workspace = workspace
        self._memory = memory
        self._gaps: list[float] = []  # the least so far, after each round
        self._costs: list[float] = []  # the interior point's, on each round's active set
        self._has_switched = False
        self._is_possible = workspace.problem.second_loss.has_lifted_rows
        self.advice: str | None = None  # for the user, while the interior point does not fit

    @property
    def is_small(self) -> bool:
        """Whether the interior point should take all of the points at once."""
        workspace = self._workspace
        t = workspace.problem.t
        supports = np.full(t, settings.USUAL_SUPPORT)
        size = budget.lifted_size(workspace.coordinates, np.ones(t, bool), supports, 0)
        most: float = workspace.routes.few_rows
        if workspace.best.tol >= settings.ROUGH_TOL:
            most *= settings.ROUGH_ROWS
        fits = budget.interior_bytes(*size) <= self._memory
        return self._is_possible and size.rows <= most and fits

    @property
    def has_stalled(self) -> bool:
        """Whether ADMM's gap has stopped falling."""
        if self._has_switched:
            return stalled(self._gaps, settings.SHORT_PATIENCE)
        if self.advice is not None:
            return stalled(self._gaps, settings.LONG_PATIENCE)
        return stalled(self._gaps, settings.PATIENCE)

    def is_due(self, run: AdmmRun) -> bool:
        """Take note of a round, and say whether to switch now."""
        workspace = self._workspace
        self._gaps.append(min([run.gap, *self._gaps[-1:]]))
        if self._has_switched or not self._is_possible:
            return False
        iterate = run.iterate
        supports = np.diff(iterate.Omega.indptr)
        members = active_set(workspace, iterate)
        size = budget.lifted_size(workspace.coordinates, members, supports, iterate.P.nnz)
        self._costs.append(budget.interior_rounds(size, workspace.problem.t, workspace.best.tol))
        needed = budget.interior_bytes(*size)
        if needed > self._memory:
            self.advice = (
                f"the interior-point phase, which gives further digits, needs about "
                f"{needed / 1e9:.2g} GB; raise max_memory or tol, or use fewer points"
            )
            return False
        self.advice = None
        return self.has_stalled or self._interior_is_quicker(run)

    def _interior_is_quicker(self, run: AdmmRun) -> bool:
        """Every cost here is a number of ADMM's rounds."""
        monitor = self._workspace.monitor
        done = len(self._gaps)
        cost = self._costs[-1]
        first_rounds = np.clip(cost / settings.FIRST_DIVISOR, *settings.FIRST_ROUNDS)
        if done < max(first_rounds, run.silent_rounds):
            return False
        if self._costs[-3] - cost > settings.SHRINKING:
            return False
        # The interior point proves little in its first steps, so it needs the time to finish.
        has_time = cost * monitor.seconds / done <= monitor.remaining
        admm_cost = done * ((self._gaps[-1] / monitor.tol) ** settings.ADMM_RATE - 1)
        return has_time and admm_cost > cost

    def may_resume(self) -> bool:
        """Take note that the interior point has given up, and say whether ADMM could do better."""
        gap = self._workspace.best.bracket.gap
        self._has_switched = True
        self._gaps = [gap]
        return not self._workspace.monitor.reason and gap > settings.SETTLED_GAP
