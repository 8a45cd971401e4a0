"""The active set, and the reduced problem on it.

A point is active if the multipliers put mass on it, which often holds for a third of the points.
Any other point has no loss at the optimum, and no loss depends on it. So multipliers for the
reduced problem prove the same bound for the whole one. Its primal solution needs `completion`.
"""

import numpy as np
from scipy import sparse

from cvx2.core.solving import Incumbent
from cvx2.fast import settings
from cvx2.fast.first_order.start import Iterate
from cvx2.fast.reduction.completion import Completion
from cvx2.fast.workspace import Workspace
from cvx2.numerics.arrays import Array, is_sparse, scaled_rows
from cvx2.numerics.data import Features
from cvx2.two_layer.bounds import embedded
from cvx2.two_layer.coordinates import Coordinates
from cvx2.two_layer.problem import Problem


def masses(problem: Problem, iterate: Iterate) -> Array:
    """For each point, the sum of the multipliers that involve it and another point or class."""
    both = scaled_rows(iterate.Omega, problem.f) + iterate.P
    mass = both.sum(axis=0) + both.sum(axis=1) - 2 * both.diagonal()
    on_wrong_classes = np.abs(problem.Y - iterate.Lambda).sum(axis=1) / 2
    mass[problem.labelled] += problem.gamma * problem.w * on_wrong_classes
    return mass


def active_set(workspace: Workspace, iterate: Iterate) -> Array:
    """The mask of the points that may have a cost at the optimum, or cause one."""
    problem = workspace.problem
    shrink = workspace.coordinates.shrink
    if shrink.max() > settings.LARGEST_SHRINK:
        return np.ones(problem.t, dtype=bool)
    mass = masses(problem, iterate)
    active = mass > workspace.routes.active_mass * mass.mean()
    counted = problem.labelled[problem.w > 0]
    active[counted[mass[counted].argmax()]] = True  # a problem needs a labelled point
    active[problem.labelled[problem.always_active.any(axis=1) & (problem.w > 0)]] = True
    return active | problem.prior.joined | (shrink > 1)


def heaviest(problem: Problem, mass: Array, left_out: float) -> Array:
    """The mask of the points that hold all but that share of the mass, and of a labelled one."""
    order = np.argsort(mass)
    members = np.empty(problem.t, bool)
    members[order] = mass[order].cumsum() > left_out * mass.sum()
    members[problem.labelled[problem.w.argmax()]] = True
    return members


class ReducedProblem:
    """The problem on the points in the mask `members`, and the way back to the `whole` one.

    A method solves it in `workspace`, which has bounds of its own. Z has rough codes for all the
    points. If the members are most of the points, it takes them all, and `is_whole`.
    """

    def __init__(self, whole: Workspace, Z: Array, members: Array) -> None:
        coordinates = whole.coordinates
        if members.mean() > whole.routes.largest_active_set:
            members = np.ones_like(members)
        self.members = members
        self.workspace = whole
        self._whole = whole
        self._Z = Z  # and later the point that was last completed
        self._rows = np.flatnonzero(members)
        self._offered = 0.0  # the last lower bound that was passed on
        if members.all() and not is_sparse(coordinates.R):
            return
        # Its features are R's rows, so that its weights are in the whole problem's basis.
        data = Features(scaled_rows(coordinates.R[self._rows], coordinates.shrink[self._rows]))
        part = whole.problem.subset(self._rows, X=data)
        self.workspace = Workspace(Coordinates(part), Incumbent(part, whole.monitor), whole.routes)
        self.workspace.best.start()

    @property
    def is_whole(self) -> bool:
        """Whether nothing is reduced, so that `workspace` is the whole problem's."""
        return self.workspace is self._whole

    def with_more(self, members: Array) -> "ReducedProblem":
        """The reduced problem that has these points too."""
        return ReducedProblem(self._whole, self._Z, self.members | members)

    def restricted(self, iterate: Iterate) -> Iterate:
        """The members' part of an iterate for all the points."""
        if self.is_whole:
            return iterate
        rows = self._rows
        H, W, V = self._whole.coordinates.split(iterate.Z)
        Z = np.vstack([H[rows], self.workspace.coordinates.factor.to_private(W), V])
        Omega = iterate.Omega[rows][:, rows]
        Omega = Omega + sparse.diags_array(np.maximum(1 - Omega.sum(axis=1), 0))
        Lambda = iterate.Lambda[self.members[self._whole.problem.labelled]]
        return Iterate(Z, Omega, Lambda, iterate.P[rows][:, rows], iterate.sigma)

    def offer_bound(self) -> None:
        """If the lower bound has risen, prove it again for the whole problem."""
        whole = self._whole
        best = self.workspace.best
        if self.is_whole or not best.lower > max(self._offered, whole.best.lower):
            return
        self._offered = best.lower
        dual = embedded(whole.problem, self._rows, self.workspace.problem.y, best.dual)
        whole.offer_feasible_dual(dual)

    def offer_point(self) -> Array | None:
        """Complete the best point, and offer it for the whole problem.

        If that fails because the active set is too small, return the mask of the missing points.
        """
        whole = self._whole
        best = self.workspace.best
        free = ~self.members
        width = best.upper - best.lower
        spare = best.tol * best.upper - width
        allowed_loss = spare / 2 if spare > 0 else width
        Z = self._with_rough_codes()
        losses = np.zeros(len(free))
        if free.any():
            Z, losses = Completion(whole.coordinates, Z, free).solve(
                allowed_loss, whole.out_of_time
            )
        self._Z = Z
        value = whole.offer_point(Z)
        excess = max(losses.sum(), (value - best.upper) / 2)
        if excess > max(allowed_loss, settings.UNCOMPLETED * width) and losses.any():
            return losses > settings.MISSING_LOSS * losses.max()
        return None

    def _with_rough_codes(self) -> Array:
        """The best point, with the old codes of the other points.

        Those are turned by the rotation that best takes the old solution to the new (Procrustes).
        """
        H, W, V = self.workspace.best.primal
        old_H, old_W, old_V = self._whole.coordinates.split(self._Z)
        overlap = old_H[self._rows].T @ H + self._whole.problem.a * old_W.T @ W + old_V.T @ V
        left, _, right = np.linalg.svd(overlap, full_matrices=False)
        Z = np.vstack([old_H @ (left @ right), W, V])
        Z[self._rows] = H
        return Z
