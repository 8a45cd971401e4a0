"""The problem on its core: the points that the multipliers involve, often a third of them.

Any other point has no loss at the optimum, and no loss depends on it. So multipliers for the core
prove the same bound for all the points, and the core's solution is completed by `placement`.
"""

import numpy as np
from scipy import sparse

from cvx2.core.solving import Incumbent
from cvx2.fast.placement import Placement
from cvx2.fast.search import Search
from cvx2.fast.start import Iterate
from cvx2.numerics.arrays import Array, is_sparse, scaled_rows
from cvx2.numerics.data import Features
from cvx2.two_layer.bounds import embedded
from cvx2.two_layer.coordinates import Coordinates
from cvx2.two_layer.problem import Problem
from cvx2.two_layer.terms import Dual

_LONGEST = 16  # times shrunk. Beside such a row's margins, a placement's are lost in rounding
_UNPLACED = 3.0  # times the core's own width: a larger loss outside shows that it lacks points
_WORST = 0.02  # of the largest such loss: a point with more is one of them


def masses(problem: Problem, iterate: Iterate) -> Array:
    """How much the iterate's multipliers put on each point."""
    both = scaled_rows(iterate.Omega, problem.f) + iterate.P
    mass = both.sum(axis=0) + both.sum(axis=1) - 2 * both.diagonal()
    wrong = np.abs(problem.Y - iterate.Lambda).sum(axis=1) / 2
    mass[problem.labelled] += problem.gamma * problem.w * wrong
    return mass


def involved(search: Search, iterate: Iterate) -> Array:
    """A mask of the points that may have a cost at the optimum, or cause one."""
    problem, mass = search.problem, masses(search.problem, iterate)
    if search.space.shrink.max() > _LONGEST:
        return np.ones(problem.t, dtype=bool)
    lasting = problem.always_active.any(axis=1)
    core, counted = mass > search.tuning.involved * mass.mean(), problem.labelled[problem.w > 0]
    core[counted[mass[counted].argmax()]] = True
    core[problem.labelled[lasting & (problem.w > 0)]] = True
    return core | problem.prior.joined | (search.space.shrink > 1)


def heaviest(problem: Problem, mass: Array, left_out: float) -> Array:
    """A mask of the points that hold all but that share of the mass, and of one with a label."""
    order = np.argsort(mass)
    members = np.empty(problem.t, bool)
    members[order] = mass[order].cumsum() > left_out * mass.sum()
    members[problem.labelled[problem.w.argmax()]] = True
    return members


class Core:
    """`search` is the smaller problem's, unless the core has every point.

    Z has rough codes for all the points.
    """

    def __init__(self, whole: Search, Z: Array, members: Array) -> None:
        space = whole.space
        self._whole = self.search = whole
        self._Z = Z  # and later the point last completed
        self._offered = 0.0
        self.members = members | (members.mean() > whole.tuning.largest_core)
        self._rows = np.flatnonzero(self.members)
        if self.members.all() and not is_sparse(space.R):
            return
        # Its features are R's rows, so that its public weights are in the whole search's basis.
        data = Features(scaled_rows(space.R[self._rows], space.shrink[self._rows]))
        part = whole.problem.subset(self._rows, X=data)
        self.search = Search(Coordinates(part), Incumbent(part, whole.monitor), whole.tuning)
        self.search.best.start()

    def restricted(self, iterate: Iterate) -> Iterate:
        """The core's part of an iterate for all the points."""
        if self.is_whole:
            return iterate
        rows = self._rows
        H, W, V = self._whole.space.split(iterate.Z)
        Z = np.vstack([H[rows], self.search.space.factor.to_private(W), V])
        Omega = iterate.Omega[rows][:, rows]
        Omega = Omega + sparse.diags_array(np.maximum(1 - Omega.sum(axis=1), 0))
        Lambda = iterate.Lambda[self.members[self._whole.problem.labelled]]
        return Iterate(Z, Omega, Lambda, iterate.P[rows][:, rows], iterate.sigma)

    @property
    def is_whole(self) -> bool:
        return self.search is self._whole

    def _dual(self) -> Dual:
        """The core's best multipliers, with none for the other points."""
        return embedded(
            self._whole.problem, self._rows, self.search.problem.y, self.search.best.dual
        )

    def offer_bound(self) -> None:
        """Prove the core's lower bound for the whole problem, if it has risen."""
        if not self.is_whole and self.search.best.lower > max(
            self._offered, self._whole.best.lower
        ):
            self._offered = self.search.best.lower
            self._whole.offer_tight(self._dual())

    def offer_point(self) -> Array | None:
        """Complete the core's best point. Returns a mask of the points that it lacks, if any."""
        whole, part, free = self._whole, self.search.best, ~self.members
        own = part.upper - part.lower
        spare = part.tol * part.upper - own
        enough = spare / 2 if spare > 0 else own
        H, W, V = part.primal
        old_H, old_W, old_V = whole.space.split(self._Z)
        # The old codes, under the rotation that best takes the old solution to the new.
        overlap = old_H[self._rows].T @ H + whole.problem.a * old_W.T @ W + old_V.T @ V
        left, _, right = np.linalg.svd(overlap, full_matrices=False)
        Z = np.vstack([old_H @ (left @ right), W, V])
        Z[self._rows] = H
        losses = np.zeros(len(free))
        if free.any():
            Z, losses = Placement(whole.space, Z, free).solve(enough, whole.out_of_time)
        self._Z = Z
        value = whole.offer_point(Z)
        lacks = max(losses.sum(), (value - part.upper) / 2) > max(enough, _UNPLACED * own)
        return losses > _WORST * losses.max() if lacks and losses.any() else None

    def with_more(self, members: Array) -> "Core":
        """The core with these points too."""
        return Core(self._whole, self._Z, self.members | members)
