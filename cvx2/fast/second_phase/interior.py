"""The second phase of `auto`: an interior-point method on a working set of constraints.

Left alone, the method heads for the centre of a large optimal face, which breaks thousands of
the omitted constraints. Three things prevent that. The cost gains w tr(G_HH (I - QQ')), where Q
spans the best H so far and w vanishes with the complementarity gap. Violated constraints are
added after every step. And mu is held up while the violations outweigh it.
"""

import numpy as np

from cvx2.fast.boosting import without_idle_columns
from cvx2.fast.search import Search
from cvx2.fast.second_phase import newton, working_set
from cvx2.fast.second_phase.centring import cold_point, warm_point
from cvx2.fast.second_phase.lifted import Lifted
from cvx2.fast.start import Iterate
from cvx2.numerics.rows import row_dots
from cvx2.numerics.spectral import top_eigenpairs
from cvx2.two_layer.slack import Slack

_PULL = 30.0  # t w is at most this many complementarity gaps
_HOLD = 0.03  # a step aims no lower than this share of what the violations cost
_NEAR = 30.0  # times tol: a step seldom gains more


class SecondPhase:
    """With no `start`, it takes every constraint and needs none of the three safeguards."""

    def __init__(self, search: Search, start: Iterate | None) -> None:
        self.search, self.lifted = search, Lifted(search.space)
        self._start, self._proved = start, False
        self._weight = self._violations = 0.0
        if start is None:
            self._rows = working_set.all_rows(self.lifted)
        else:
            self._rows = working_set.likely_rows(self.lifted, start)
        self._point: newton.Point | None = None

    @property
    def size(self) -> tuple[int, int]:
        """The order of G and the number of constraints in the next step."""
        return len(self.lifted.scale), len(self._rows.c)

    @property
    def point(self) -> newton.Point:
        if self._point is None:
            self._point = self._first_point()
        return self._point

    def _first_point(self) -> newton.Point:
        lifted, start, t = self.lifted, self._start, self.lifted.t
        if start is None:
            return cold_point(lifted, self._rows)
        width = self.search.best.upper - self.search.best.lower
        self._weight = width / t
        self._Q = np.linalg.qr(without_idle_columns(start.Z[:t], t, 1e-7))[0]
        cost = np.diag(lifted.cost)
        cost[:t, :t] = self._weight * (np.eye(t) - self._Q @ self._Q.T)
        return warm_point(lifted, self._rows, start, width / sum(self.size), cost)

    def step(self) -> bool:
        """Take one step and certify it. False if rounding has made that impossible."""
        lifted, search, t = self.lifted, self.search, self.lifted.t
        try:
            point = self.point
            root = point.T * np.sqrt(lifted.cost)[:, None]
            hold = 0.0
            if self._start is not None:
                self._weight = min(self._weight, _PULL * point.complementarity / t)
                outside = point.T[:t] - self._Q @ (self._Q.T @ point.T[:t])
                root[:t] = np.sqrt(self._weight) * outside
                hold = min(1.0, _HOLD * self._violations / point.complementarity)
            point = newton.step(lifted, point, root.T @ root, hold)
        except np.linalg.LinAlgError:
            return False

        F, before = point.factor, search.best.upper
        upper = search.offer_point(F * lifted.scale[:, None])
        # Far from tol, the lower bound only fills the history, and every other step will do.
        self._proved = not self._proved or point.complementarity < _NEAR * search.best.tol * upper
        if self._proved:
            self._offer_multipliers(point)
        if self._start is not None:
            believed = lifted.loss_cost @ point.x[: lifted.groups] + lifted.cost @ row_dots(F, F)
            self._violations = upper - believed
            if upper < before:
                self._Q = top_eigenpairs(F[:t] @ F[:t].T, self._Q.shape[1])[1]
            if point.complementarity < search.best.upper:
                point = working_set.with_violated(lifted, point)
        self._point, self._rows = point, point.rows
        return True

    def _offer_multipliers(self, point: newton.Point) -> None:
        lifted, t = self.lifted, self.lifted.t
        rows, z = point.rows.select(slice(t, None)), np.maximum(-point.y[t:], 0)
        z_loss = lifted.loss_cost - np.bincount(rows.group, z, lifted.groups + 1)[:-1]
        multipliers = lifted.multipliers(rows, z, np.maximum(z_loss, 0))
        self.search.offer_multipliers(Slack(lifted.problem, *multipliers), 1 - point.y[:t])
