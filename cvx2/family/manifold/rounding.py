"""From the relaxed Gram matrix to coordinates, for the training points and for new ones."""

import numpy as np
from scipy import sparse

from cvx2.family.manifold.problem import ManifoldProblem
from cvx2.numerics.arrays import Array, Matrix, dense, row_dots
from cvx2.numerics.lbfgs import minimise
from cvx2.numerics.spectral import embed, embed_factor

_SPARE_COLUMNS = 3
_STEPS = 300

_RIDGE = 1e-3  # a share of the neighbours' spread, since they may outnumber the dimensions


def partition_loss(problem: ManifoldProblem, G: Array, m: int) -> float:
    """L(G) + alpha (the sum of the t - m smallest eigenvalues - the sum of the m largest)."""
    return problem.objective(G) + 2 * problem.alpha * float(np.linalg.eigvalsh(G)[:-m].sum())


def refined(problem: ManifoldProblem, G: Array, m: int) -> tuple[Array, float]:
    """Return coordinates in m dimensions, and the partition loss of their source Gram matrix.

    That matrix is G, or the result of a local descent from G's leading eigenvectors if its loss is
    lower.
    """
    start = embed(G, m + _SPARE_COLUMNS)
    B = incidence(problem.edges, problem.t)
    penalties = problem.alpha * np.repeat([-1, 1], [m, _SPARE_COLUMNS])
    Bt = B.T

    def centred(x: Array) -> Array:
        V = x.reshape(start.shape)
        return V - V.mean(axis=0)

    def function(x: Array) -> tuple[float, Array]:
        V = centred(x)
        E = B @ V
        residuals = row_dots(E, E) - problem.d
        value = residuals @ residuals / 2 + np.vdot(V * penalties, V)
        return float(value), 2 * (Bt @ (residuals[:, None] * E) + V * penalties).ravel()

    V = centred(minimise(function, start.ravel(), steps=_STEPS))
    before, after = (partition_loss(problem, gram, m) for gram in (G, V @ V.T))
    return (embed_factor(V, m), after) if after < before else (start[:, :m], before)


def interpolated(problem: ManifoldProblem, V: Array, Z: Matrix, size: int) -> Array:
    """Interpolate V at new points Z, given as features or as kernel values.

    With x_0 the nearest of `size` neighbours, w minimises |x - x_0 - sum_i w_i (x_i - x_0)|^2
    plus a ridge, and the result is v_0 + sum_i w_i (v_i - v_0).
    """
    K = problem.data.matrix
    k = dense(Z)
    if problem.X is not None:
        mean = K.mean(axis=0)
        X = dense(K) - mean  # an offset would cancel digits below
        K = X @ X.T
        k = (k - mean) @ X.T
    near = np.argsort(K.diagonal() - 2 * k, axis=1, kind="stable")[:, : max(2, size)]
    G = K[near[:, :, None], near[:, None]]
    b = np.take_along_axis(k, near, axis=1) - G[:, 0]
    b = b[:, 1:] - b[:, :1]
    G = G[:, 1:, 1:] - G[:, :1, 1:] - G[:, 1:, :1] + G[:, :1, :1]
    ridge = _RIDGE * np.trace(G, axis1=1, axis2=2)
    G += np.where(ridge > 0, ridge, 1.0)[:, None, None] * np.eye(b.shape[1])
    w = np.linalg.solve(G, b[:, :, None])
    return V[near[:, 0]] + (w * (V[near[:, 1:]] - V[near[:, :1]])).sum(axis=1)


def incidence(edges: Array, t: int) -> Matrix:
    """The sparse matrix B with a row e_i - e_j for each edge, so that Lap(z) = B'D(z)B."""
    m = len(edges)
    return sparse.csr_array((np.tile([1.0, -1.0], m), edges.ravel(), 2 * np.arange(m + 1)), (m, t))
