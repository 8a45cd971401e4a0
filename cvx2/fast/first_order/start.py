"""Where ADMM starts: from the data, or from a solution on some of the points."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from cvx2.core.errors import InputError
from cvx2.core.solution import Solution
from cvx2.fast import settings
from cvx2.numerics.arrays import Array, Sparse, is_sparse, row_blocks, unit_rows
from cvx2.numerics.spectral import truncate_rank
from cvx2.two_layer.bounds import embedded
from cvx2.two_layer.coordinates import Coordinates
from cvx2.two_layer.problem import Problem, TwoLayerSolution
from cvx2.two_layer.terms import Dual


class Iterate(NamedTuple):
    """ADMM's state: Z = [H; W; V] with unit rows of H, the multipliers, and sigma."""

    Z: Array
    Omega: Sparse
    Lambda: Array
    P: Sparse
    sigma: float

    @property
    def is_tied(self) -> bool:
        """Whether each point's largest margin is tied with many others."""
        return bool(self.Omega.nnz > settings.TIED_SUPPORT * self.Omega.shape[0])


def _first_sigma(coordinates: Coordinates) -> float:
    """The first sigma, which follows alpha on the scale of the data.

    Under a large alpha, the rows of Omega have many entries, and bear a larger sigma. Under a tiny
    one, noise in Omega costs the bound |A|^2/a, so sigma has to be small.
    """
    problem = coordinates.problem
    a = problem.a / problem.f.mean()
    a /= max(float(coordinates.factor.squares.sum()) / problem.t, 1e-200)
    usual = np.clip(settings.FIRST_SIGMA_RATE * a, *settings.FIRST_SIGMA)
    return float(usual * np.clip(settings.TINY_ALPHA_RATE * a, 1e-12, 1.0) ** 0.5)


def cold_start(
    coordinates: Coordinates, rng: np.random.Generator, *, whitened: bool = False
) -> Iterate:
    """Start with no weights, and with H as a constant column beside the data's leading directions.

    If they are `whitened`, they all get one size, so that a large one hides none of the others.
    """
    problem = coordinates.problem
    t = problem.t
    R = coordinates.R
    p = settings.START_COLUMNS
    H = settings.START_NOISE * rng.standard_normal((t, p))
    H[:, 0] += 1.0
    if is_sparse(R):  # its columns are in no order, so take random mixtures of them
        leading = R @ rng.standard_normal((R.shape[1], p - 1)) / p**0.5
    else:
        leading = R[:, : p - 1]
    count = leading.shape[1]
    size = np.sqrt(coordinates.factor.squares.sum() / t)
    if whitened:
        H[:, 1 : 1 + count] += settings.START_SPREAD * unit_rows(leading.T).T * (t / count) ** 0.5
    elif size > 0:
        H[:, 1 : 1 + count] += settings.START_SPREAD * leading / size
    Z = np.vstack([unit_rows(H), np.zeros((R.shape[1] + problem.n_classes, p))])
    identity = sparse.eye_array(t, format="csr")
    return Iterate(Z, identity, problem.Y, sparse.csr_array((t, t)), _first_sigma(coordinates))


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


def warm_start(coordinates: Coordinates, earlier: TwoLayerSolution) -> Iterate:
    """Carry a solution over to other weights, other labels, or further points after its own."""
    problem = coordinates.problem
    old = earlier.problem
    H, W, V = earlier.primal
    Omega, Lambda, P, _ = earlier.dual
    if problem.X is None:
        W = np.pad(W, ((0, problem.t - old.t), (0, 0)))
    V = np.pad(V, ((0, problem.n_classes - old.n_classes), (0, 0)))
    Z = np.vstack([H, coordinates.factor.to_private(W), V])
    Z = truncate_rank(Z, old.t, settings.WARM_TRUNCATION)[:, : settings.MAX_RANK]
    # At the optimum W = A'H/a, and W grows more slowly than 1/a: so I - Omega shrinks with a.
    share = min(1.0, (problem.a / old.a) ** 0.5)
    Omega = _without_small_entries(Omega, settings.WARM_OMEGA)
    Omega = share * Omega + (1 - share) * sparse.eye_array(old.t)
    P = _without_small_entries(P, settings.WARM_P)
    iterate = Iterate(Z, Omega, Lambda, P, 2 * _first_sigma(coordinates))
    return extended(coordinates, np.arange(old.t), old.y, iterate)


def extended(coordinates: Coordinates, rows: Array, labels: Array, iterate: Iterate) -> Iterate:
    """An iterate for all the points, from one for those `rows`, which had those `labels`.

    A further point starts where the prediction rule would put it.
    """
    problem = coordinates.problem
    t = problem.t
    known = len(rows)
    old_H = unit_rows(iterate.Z[:known])
    Z = np.vstack([np.empty((t, old_H.shape[1])), iterate.Z[known:]])
    H, W, _ = coordinates.split(Z)
    if known < t:
        responses = coordinates.R @ W
        for block in row_blocks(t, known):
            H[block] = old_H[(responses[block] @ old_H.T).argmax(axis=1)]
    H[rows] = old_H
    H[~H.any(axis=1), 0] = 1.0

    dual = Dual(iterate.Omega, iterate.Lambda, iterate.P, np.zeros(known))
    Omega, Lambda, P, _ = embedded(problem, rows, labels, dual)
    return Iterate(Z, Omega, Lambda, P, iterate.sigma)


def _without_small_entries(M: Sparse, least: float) -> Sparse:
    M = sparse.csr_array(M, copy=True)
    M.data[M.data < least] = 0
    M.eliminate_zeros()
    return M
