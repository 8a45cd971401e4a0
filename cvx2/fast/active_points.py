"""The problem on its core: the points that the multipliers involve, often a third of them.

Any other point has no loss at the optimum, and no loss depends on it. So multipliers for the core
prove the same bound for all the points, and the core's solution is completed by `placement`.
"""

import math

import numpy as np
from scipy import sparse

from cvx2.core.solving import Incumbent
from cvx2.fast.boosting import without_idle_columns
from cvx2.fast.placement import Placement
from cvx2.fast.search import Search
from cvx2.fast.start import Iterate, without_dust
from cvx2.numerics.arrays import Array, is_sparse, scaled_rows
from cvx2.numerics.data import Features
from cvx2.numerics.factors import given_factor
from cvx2.two_layer.bounds import embedded
from cvx2.two_layer.problem import Problem
from cvx2.two_layer.space import Space
from cvx2.two_layer.terms import Dual

_FEWEST = 8  # labelled points in a core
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
    if search.space.shrunk:  # beside a long point's margins, a placement's are lost in rounding
        return np.ones(problem.t, dtype=bool)
    lasting = problem.lasting.any(axis=1)
    core, counted = mass > search.tuning.involved * mass.mean(), problem.labelled[problem.w > 0]
    core[counted[np.argsort(-mass[counted])[:_FEWEST]]] = True
    core[problem.labelled[lasting & (problem.w > 0)]] = True
    return core | problem.prior.joined


class Core:
    """`search` and `start` are the smaller problem's, unless the core has every point.

    A `rough` one keeps the whole problem's basis, which is good enough for ADMM.
    """

    def __init__(
        self,
        whole: Search,
        iterate: Iterate,
        members: Array,
        width: float = 0.0,
        *,
        rough: bool = False,
    ) -> None:
        self._whole, self._iterate, self.search, self.start = whole, iterate, whole, iterate
        self._offered, self.width = 0.0, width
        self._Z, self._value = iterate.Z, math.inf  # the point last completed, and its objective
        self._to_beat = whole.best.upper * (1 + 1e-12)
        space, problem = whole.space, whole.problem
        self.members = members = members | (members.mean() > whole.tuning.largest_core)
        if members.all() and not is_sparse(space.R):
            return
        self._rows = rows = np.flatnonzero(members)
        # Its features are R's rows, so that its public weights are in the whole search's basis.
        data = Features(scaled_rows(space.R[rows], space.shrink[rows]))
        part = problem.subset(rows, X=data)
        made = given_factor(data.matrix) if rough and not space.shrunk else None
        self.search = Search(Space(part, made), Incumbent(part, whole.monitor), whole.tuning)
        self.search.best.start()
        H, W, V = space.split(iterate.Z)
        Z = np.vstack([H[rows], self.search.space.factor.to_private(W), V])
        Omega, P = (M[rows][:, rows] for M in (iterate.Omega, iterate.P))
        Omega = Omega + sparse.diags_array(np.maximum(1 - Omega.sum(axis=1), 0))
        self.start = Iterate(Z, Omega, iterate.Lambda[members[problem.labelled]], P, iterate.sigma)
        if not rough:
            self.search.offer_point(Z)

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
        self._Z, self._value = Z, whole.offer_point(Z)
        lacks = max(losses.sum(), (self._value - part.upper) / 2) > max(enough, _UNPLACED * own)
        return losses > _WORST * losses.max() if lacks and losses.any() else None

    def with_more(self, members: Array) -> "Core":
        """The core with these points too, starting from the point last completed if that is the
        better start."""
        whole, members = self._whole, self.members | members
        if not self._value < self._to_beat:
            return Core(whole, self._iterate, members, self.width)
        Omega, Lambda, P, _ = self._dual()
        Z = without_idle_columns(self._Z, len(members), 1e-7)
        iterate = Iterate(
            Z, without_dust(Omega, 1e-7), Lambda, without_dust(P, 1e-7), self.start.sigma
        )
        return Core(whole, iterate, members, self._value - whole.best.lower)
