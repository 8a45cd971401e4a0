"""An approximate inverse Hessian of the smoothed loss, for the local search.

Latent directions differ in scale by orders of magnitude, and L-BFGS alone cannot learn that in
a few dozen steps. While its support S_j stays the same, point j's smoothed max is a quadratic in
its margins M_ji = u_j . h_i. A change of them adds, to second order,

    (s_j/2) sum over i in S_j of (dM_ji - their mean)^2

where s_j is sigma_j times the point's weight. Each function here is a block of the Hessian that
follows from this, with terms that have the margins' gradient as a factor left out.
"""

from collections.abc import Callable

import numpy as np

from cvx2.fast import settings
from cvx2.fast.first_order.smoothed_loss import SmoothedLoss
from cvx2.numerics.arrays import Array, Sparse, dense, row_dots, squared_norms


def scatter(support: Sparse, s: Array, H: Array) -> Array:
    """The sum over j of the Hessians in u_j, which are s_j sum_i (h_i - mean)(h_i - mean)'.

    `support` has a 1 in row j for each i in S_j, and the mean is over those.
    """
    sums = support @ H
    return (H.T * (support.T @ s)) @ H - (sums.T * (s / support.sum(axis=1))) @ sums


def leverage(support: Sparse, s: Array, U: Array) -> Array:
    """The sum over i of the Hessians in h_i as a candidate: sum_j s_j (1 - 1/|S_j|) u_j u_j'."""
    return (U.T * (s * (support.sum(axis=1) - 1))) @ U


def row_traces(support: Sparse, s: Array, U: Array, H: Array, root: Array) -> Array:
    """For each point, tr(root' A root), where A is the sum of its terms in those two."""
    sizes, white = support.sum(axis=1), (H - H.mean(axis=0)) @ root
    own = support @ squared_norms(white) - squared_norms(support @ white) / sizes
    return s * own + support.T @ (s * (1 - 1 / sizes) * squared_norms(U @ root))


def following(support: Sparse, s: Array, R: Array, U: Array) -> Array:
    """The second derivative along dH = r v', for each column r of R and each unit vector v.

    If u_j stays as it is, that is sum_j s_j (u_j . v)^2 sum_i (r_i - mean)^2. The mean of
    (u_j . v)^2 stands in for each, so U's columns must be along the v.
    """
    ties = s * (support.sum(axis=1) - 1)
    spreads = np.maximum(scatter(support, s, R).diagonal(), 0)
    return np.outer(spreads, ties @ U**2 / max(ties.sum(), 1e-300))


def preconditioner(
    loss: SmoothedLoss, Z: Array, diagonal: Array, shared: Array | float
) -> Callable[[Array], Array]:
    """A function that multiplies a flattened gradient by an approximate inverse Hessian at Z.

    `loss` must have been evaluated last at Z. The constraints add about `diagonal[j]` I + `shared`
    to the Hessian in row j of H.
    """
    problem = loss.problem
    split = loss.coordinates.split
    support = loss.pattern.sparse(1.0 * (loss.O > 0))
    H, _, V = split(Z.astype(float))
    t, p = H.shape
    s = loss.sigmas * problem.f
    rows = problem.labelled
    U = loss.U - row_dots(loss.U, H)[:, None] * H / row_dots(H, H)[:, None]  # along the sphere
    in_u = scatter(support, s, H) / t
    in_h = leverage(support, s, U) / t

    # W: its row q has the Hessian |r_q|^2 in_u + aI.
    values, W_axes = _clipped_eigh(in_u)
    W_scale = 1 / (np.outer(loss.factor.squares, values) + problem.a)

    # V: with the curvature c_j of each second loss, a row has sum_j c_j h_j h_j' + gamma bI.
    c = problem.gamma * problem.w * problem.second_loss.curvature(loss.L, loss.sigma)
    values, vectors = _clipped_eigh(H[rows].T * c @ H[rows])
    V_block = (vectors / (values + problem.gamma * problem.b)) @ vectors.T
    V = problem.second_loss.relevant(V)

    # H: the mean of the rows' Hessians, scaled for each row by the trace of its own over that.
    own = diagonal + 2 * problem.prior.degrees.mid
    mean = in_u + in_h + c.sum() / t * V.T @ V + shared + own.mean() * np.eye(p)
    values, vectors = _clipped_eigh(mean)
    root = vectors / np.sqrt(values)
    H_block = root @ root.T
    traces = row_traces(support, s, U, H, root) + own * H_block.trace() + (shared * H_block).sum()
    traces[rows] += c * np.vdot(V @ H_block, V)
    H_scale = 1 / (np.maximum(traces, 0) / p + 1)[:, None]

    # Both: a move dH = R dW is smooth over the points, and far softer than those blocks say.
    R = np.ascontiguousarray(dense(loss.coordinates.R[:, : settings.LEADING_COLUMNS]))
    axes = _clipped_eigh(in_h)[1]
    soft = following(support, s, R, U @ axes)
    soft += np.outer(c @ R[rows] ** 2, squared_norms(V @ axes, 0))
    in_codes = shared + settings.SCATTER_SHARE * in_u
    soft += np.outer(squared_norms(R, 0), (axes.T @ in_codes @ axes).diagonal())
    soft += (diagonal @ R**2 + problem.a + 2 * problem.prior.gram(R).diagonal().clip(0))[:, None]

    parts = H_block, H_scale, W_axes, W_scale, V_block, R, axes, 1 / soft
    H_block, H_scale, W_axes, W_scale, V_block, R, axes, ease = (x.astype(Z.dtype) for x in parts)

    def apply(vector: Array) -> Array:
        gradient = vector.reshape(-1, p)
        out = np.empty_like(gradient)
        gH, gW, gV = split(gradient)
        dH, dW, dV = split(out)
        np.matmul(gH, H_block, out=dH)
        dH *= H_scale
        np.matmul((gW @ W_axes) * W_scale, W_axes.T, out=dW)
        np.matmul(gV, V_block, out=dV)
        move = ((gW[: len(ease)] + R.T @ gH) @ axes * ease) @ axes.T
        dW[: len(ease)] += move
        dH += R @ move
        return out.ravel()

    return apply


def _clipped_eigh(S: Array) -> tuple[Array, Array]:
    """The eigenpairs, with no eigenvalue below the rounding of the largest."""
    values, vectors = np.linalg.eigh(S)
    return np.maximum(values, 50 * np.finfo(S.dtype).eps * max(values[-1], 0.0)), vectors
