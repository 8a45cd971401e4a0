"""Where a first-order method starts: from the data, or from a solution on some of the points."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from cvx2.core.errors import InputError
from cvx2.core.solution import Solution
from cvx2.fast.boosting import without_idle_columns
from cvx2.fast.budget import MAX_RANK
from cvx2.numerics.arrays import Array, Sparse, is_sparse, row_blocks, unit_rows
from cvx2.two_layer.bounds import embedded
from cvx2.two_layer.coordinates import Coordinates
from cvx2.two_layer.problem import Problem, TwoLayerSolution
from cvx2.two_layer.terms import Dual

_COLUMNS = 8  # of a cold start
_TIED_SUPPORT = 55  # entries in a row of Omega. Most problems have about five


class Iterate(NamedTuple):
    """Factors Z = [H; W; V] with unit rows of H, multipliers, and the smoothing weight."""

    Z: Array
    Omega: Sparse
    Lambda: Array
    P: Sparse
    sigma: float

    @property
    def is_tied(self) -> bool:
        """Whether each point's largest margin is tied with many others. There is then no core."""
        return bool(self.Omega.nnz > _TIED_SUPPORT * self.Omega.shape[0])


def _first_sigma(space: Coordinates) -> float:
    """A strongly regularised first layer has wide supports, and bears a sharper max.

    One with next to no regularisation pays |A|^2/a for noise in Omega, and needs a softer one.
    """
    a = space.problem.a / space.problem.f.mean()
    a /= max(float(space.factor.squares.sum()) / space.problem.t, 1e-200)
    return float(np.clip(10 * a, 1.0, 8.0) * np.clip(1e7 * a, 1e-12, 1.0) ** 0.5)


def cold_start(space: Coordinates, rng: np.random.Generator, *, whitened: bool = False) -> Iterate:
    """A constant column beside the data's leading directions, and no weights.

    If they are `whitened`, they all have one size, so that a large one hides none of the others.
    """
    problem, t, R = space.problem, space.problem.t, space.R
    H = 0.02 * rng.standard_normal((t, _COLUMNS))
    H[:, 0] += 1.0
    if is_sparse(R):  # its columns are in no order, so take random mixtures
        leading = R @ rng.standard_normal((R.shape[1], _COLUMNS - 1)) / _COLUMNS**0.5
    else:
        leading = R[:, : _COLUMNS - 1]
    if whitened:
        H[:, 1 : 1 + leading.shape[1]] += (
            0.3 * unit_rows(leading.T).T * (t / leading.shape[1]) ** 0.5
        )
    elif (size := np.sqrt(space.factor.squares.sum() / t)) > 0:
        H[:, 1 : 1 + leading.shape[1]] += 0.3 * leading / size
    Z = np.vstack([unit_rows(H), np.zeros((R.shape[1] + problem.n_classes, _COLUMNS))])
    identity = sparse.eye_array(t, format="csr")
    return Iterate(Z, identity, problem.Y, sparse.csr_array((t, t)), _first_sigma(space))


def check_warm_start(problem: Problem, earlier: object) -> None:
    """Refuse what cannot be a start for this problem."""
    if not isinstance(earlier, Solution) or not isinstance(earlier.problem, Problem):
        raise InputError(f"warm_start must be a Solution of problem (20), got {earlier!r:.60}")
    old = earlier.problem
    widths = [None if each.X is None else each.X.shape[1] for each in (old, problem)]
    alike = widths[0] == widths[1] and old.y.shape[1:] == problem.y.shape[1:]
    if not alike or old.t > problem.t or old.n_classes > problem.n_classes:
        raise InputError(
            f"warm_start solves {old}, which does not fit {problem}: it needs the same features "
            "(or a kernel in both) and kind of target, and no more points or classes; leave it out "
            "to start cold"
        )


def warm_start(space: Coordinates, earlier: TwoLayerSolution) -> Iterate:
    """Carry a solution over to other weights, other labels, or further points after its own."""
    problem, old = space.problem, earlier.problem
    H, W, V = earlier.primal
    Omega, Lambda, P, _ = earlier.dual
    if problem.X is None:
        W = np.pad(W, ((0, problem.t - old.t), (0, 0)))
    V = np.pad(V, ((0, problem.n_classes - old.n_classes), (0, 0)))
    Z = np.vstack([H, space.factor.to_private(W), V])
    Z = without_idle_columns(Z, old.t, 1e-7)[:, :MAX_RANK]
    # At the optimum W = A'H/a, and W grows more slowly than 1/a: so I - Omega shrinks with a.
    share = min(1.0, (problem.a / old.a) ** 0.5)
    Omega = share * without_dust(Omega, 1e-4) + (1 - share) * sparse.eye_array(old.t)
    iterate = Iterate(Z, Omega, Lambda, without_dust(P, 1e-8), 2 * _first_sigma(space))
    return extended(space, np.arange(old.t), old.y, iterate)


def extended(space: Coordinates, rows: Array, labels: Array, iterate: Iterate) -> Iterate:
    """An iterate for all the points, from one for those `rows`, which had those `labels`.

    A further point starts where the prediction rule would put it.
    """
    problem = space.problem
    t, known = problem.t, len(rows)
    old_H = unit_rows(iterate.Z[:known])
    Z = np.vstack([np.empty((t, old_H.shape[1])), iterate.Z[known:]])
    H, W, _ = space.split(Z)
    if known < t:
        responses = space.R @ W
        for block in row_blocks(t, known):
            H[block] = old_H[(responses[block] @ old_H.T).argmax(axis=1)]
    H[rows] = old_H
    H[~H.any(axis=1), 0] = 1.0

    Omega, Lambda, P, _ = embedded(problem, rows, labels, Dual(*iterate[1:4], np.zeros(known)))
    return Iterate(Z, Omega, Lambda, P, iterate.sigma)


def without_dust(M: Sparse, least: float) -> Sparse:
    """M less the tiny entries that an interior point or a running average leaves."""
    M = sparse.csr_array(M, copy=True)
    M.data[M.data < least] = 0
    M.eliminate_zeros()
    return M
