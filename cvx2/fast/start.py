"""Where a first-order method starts: from the data, or from an earlier solution."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from cvx2.arrays import Array, Matrix, row_blocks
from cvx2.errors import InputError
from cvx2.fast.boosting import without_idle_columns
from cvx2.problem import Problem
from cvx2.solution import Solution
from cvx2.fast.knobs import KN


@dataclass
class Iterate:
    """Factors Z = [H; W; V] with unit rows of H, multipliers, and the smoothing weight."""

    Z: Array
    Omega: Matrix
    Lambda: Array
    P: Matrix
    sigma: float


def cold_start(problem: Problem, rng: np.random.Generator) -> Iterate:
    """A constant column beside the data's leading directions, and no weights."""
    t, R = problem.t, problem._features.R
    p = KN.p0
    H = 0.02 * rng.standard_normal((t, p))
    H[:, 0] += 1.0
    leading = R @ rng.standard_normal((R.shape[1], p - 1)) if sparse.issparse(R) else R[:, : p - 1]
    size = np.sqrt((problem._features.squares.sum() * (p - 1) ** sparse.issparse(R)) / t)
    if size > 0:
        H[:, 1 : 1 + leading.shape[1]] += 0.3 * leading / size
    H /= np.linalg.norm(H, axis=1, keepdims=True)
    Z = np.vstack([H, np.zeros((R.shape[1] + problem.n_classes, p))])
    identity = sparse.eye_array(t, format="csr")
    return Iterate(Z, identity, problem.Y, sparse.csr_array((t, t)), KN.sigma0)


def check_warm_start(problem: Problem, earlier: object) -> None:
    """Refuse what cannot be a start for this problem."""
    if not isinstance(earlier, Solution):
        raise InputError(f"warm_start must be a Solution, got {type(earlier).__name__}")
    old = earlier.problem
    widths = [None if p.X is None else p.X.shape[1] for p in (old, problem)]
    if old.t > problem.t or widths[0] != widths[1] or old.n_classes > problem.n_classes:
        raise InputError(
            f"warm_start solves {old}, which does not fit {problem}: it needs the same features "
            "(or a kernel in both), and no more points or classes; leave it out to start cold"
        )


def warm_start(problem: Problem, earlier: Solution) -> Iterate:
    """Carry a solution over to other weights, other labels, or further points after its own."""
    old, t = earlier.problem, problem.t
    H, W, V = earlier.primal
    Omega, old_Lambda, P, _ = earlier.dual
    if problem.X is None:
        W = np.pad(W, ((0, t - old.t), (0, 0)))
    W = problem._features.to_private(W)
    V = np.pad(V, ((0, problem.n_classes - old.n_classes), (0, 0)))

    if t > old.t:  # a new point starts where the prediction rule would put it
        responses = problem._features.R[old.t :] @ W
        blocks = row_blocks(t - old.t, old.t)
        nearest = np.concatenate([(responses[rows] @ H.T).argmax(axis=1) for rows in blocks])
        H = np.vstack([H, H[nearest]])
        Omega = sparse.block_diag([Omega, sparse.eye_array(t - old.t)], format="csr")
        P = sparse.block_diag([P, sparse.csr_array((t - old.t,) * 2)], format="csr")

    Lambda = np.zeros((t, problem.n_classes))
    Lambda[problem.labelled] = problem.Y
    same = problem.y[old.labelled] == old.y[old.labelled]
    Lambda[old.labelled[same], : old.n_classes] = old_Lambda[same]

    Z, _ = without_idle_columns(np.vstack([H, W, V]), t, 1e-7)
    Z[:t] /= np.linalg.norm(Z[:t], axis=1, keepdims=True).clip(1e-100)
    return Iterate(Z, _without_dust(Omega, 1e-4), Lambda[problem.labelled], _without_dust(P, 1e-8), KN.sigma0)


def _without_dust(M: Matrix, least: float) -> Matrix:
    """M less the tiny entries that an interior point leaves everywhere."""
    M = sparse.csr_array(M, copy=True)
    M.data[M.data < least] = 0
    M.eliminate_zeros()
    return M
