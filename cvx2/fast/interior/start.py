"""Where the interior-point method starts: from nothing, or from an iterate of ADMM."""

from typing import NamedTuple

import numpy as np

from cvx2.fast import settings
from cvx2.fast.first_order.start import Iterate
from cvx2.fast.interior.lifted import Lifted
from cvx2.fast.interior.newton import Point
from cvx2.fast.interior.operator import Operator
from cvx2.fast.interior.working_set import WorkingSet
from cvx2.numerics.arrays import Array, row_dots
from cvx2.numerics.ball import Bracket


class Hint(NamedTuple):
    """An iterate of ADMM, and the bracket that it has reached."""

    iterate: Iterate
    bracket: Bracket

    @property
    def is_useful(self) -> bool:
        """Whether to start from it. With many ties, that would only swell the working set."""
        return self.bracket.gap < settings.USELESS_GAP and not self.iterate.is_tied


def first_point(lifted: Lifted, working_set: WorkingSet, hint: Hint | None) -> Point:
    """Start from the hint if it is useful, which saves about half of the steps."""
    if hint is None or not hint.is_useful:
        return _cold(lifted, working_set)
    return _warm(lifted, working_set, hint)


def _sizes(lifted: Lifted) -> Array:
    """For each row of [H; W; V], a length that gives responses or scores of 1, or costs 1."""
    problem = lifted.problem
    W_cost, V_cost = np.split(2 * lifted.weight_cost, [-problem.n_classes])
    squares = lifted.coordinates.factor.squares / lifted.t
    spread = np.clip(
        settings.LARGEST_SPREAD * problem.a, squares / settings.LARGEST_FIRST_RESPONSE**2, squares
    )
    return np.concatenate([np.ones(lifted.t), W_cost + spread, V_cost + 1]) ** -0.5


def _cold(lifted: Lifted, working_set: WorkingSet) -> Point:
    """A centred point with mu = 1, which is the cost of the dearest loss."""
    t = lifted.t
    working = working_set.nearest()
    T = np.diag(_sizes(lifted))
    T[:t, :t] = np.linalg.cholesky(
        (1 - settings.FIRST_AFFINITY) * np.eye(t) + settings.FIRST_AFFINITY
    )
    z = np.ones(lifted.groups + len(working) - lifted.equalities)
    z[:t] = np.maximum(1.0, lifted.loss_cost[:t])  # a row of large norm has a dearer loss
    return Point(working, T, np.ones(lifted.order), 1 / z, z, np.zeros(lifted.equalities))


def _warm(lifted: Lifted, working_set: WorkingSet, hint: Hint) -> Point:
    """The centred point in which each variable less its dual slack is as in the iterate.

    Its complementarity is the iterate's gap, and it is infeasible by about the root of its mu.
    """
    iterate, bracket = hint
    problem = lifted.problem
    t = lifted.t
    F = iterate.Z.copy()
    F[-problem.n_classes :] /= problem.target_size
    losses, slacks = working_set.losses_and_slacks(F)
    every_w, loss_duals = lifted.multipliers(iterate)
    working, w = working_set.likely(every_w, slacks)
    width = max(bracket.gap, settings.LEAST_WARM_GAP) * bracket.upper / lifted.unit
    mu = width / (
        settings.MATRIX_WEIGHT * lifted.order + lifted.groups + len(working) - lifted.equalities
    )
    weight = problem.f.mean() / lifted.unit

    x = np.concatenate([losses, slacks[working[lifted.equalities :]]])
    x[lifted.entropic] = 0.0
    z = np.concatenate([loss_duals, w[lifted.equalities :]])
    rate = iterate.sigma * weight  # at which ADMM trades a multiplier for a violation
    x = _positive_root(x - z / rate, mu / rate)

    sizes = _sizes(lifted)
    F /= sizes[:, None]
    A = Operator(lifted.base * sizes, lifted.rows.take(working))
    S = lifted.scaled_cost(np.diag(sizes)) + A.adjoint(w)
    w[:t] = -row_dots(S[:t] @ F, F[:t])  # so that SF has no part along H's rows
    S[:t, :t] += np.diag(w[:t])
    rate = settings.MATRIX_RATE * weight
    values, vectors = np.linalg.eigh(F @ F.T - S / rate)
    lam = np.full(lifted.order, np.sqrt(settings.MATRIX_WEIGHT * mu))
    T = sizes[:, None] * vectors * np.sqrt(_positive_root(values, lam[0] ** 2 / rate) / lam)
    return working_set.tightest_first(Point(working, T, lam, x, mu / x, w[: lifted.equalities]))


def _positive_root(difference: Array, product: float) -> Array:
    """The x > 0 with x - product/x = difference, in a form in which nothing cancels."""
    root = np.sqrt(difference**2 + 4 * product) + np.abs(difference)
    return np.where(difference > 0, root / 2, 2 * product / root)
