"""An embedding's values at new points."""

import numpy as np

from cvx2.family.manifold.problem import ManifoldProblem
from cvx2.numerics.arrays import Array, Matrix, dense

_RIDGE = 1e-3  # a share of the neighbours' spread, since they may outnumber the dimensions


def interpolated(problem: ManifoldProblem, V: Array, Z: Matrix, size: int) -> Array:
    """V at points that are given as features, or as kernel values against the training points.

    With x_0 the nearest of `size` neighbours, w minimises |x - x_0 - sum_i w_i (x_i - x_0)|^2
    plus a ridge, and the result is v_0 + sum_i w_i (v_i - v_0).
    """
    K, k = problem.data.matrix, dense(Z)
    if problem.X is not None:
        X = dense(K) - (mean := K.mean(axis=0))  # an offset would cancel digits below
        K, k = X @ X.T, (k - mean) @ X.T
    near = np.argsort(K.diagonal() - 2 * k, axis=1, kind="stable")[:, : max(2, size)]
    G = K[near[:, :, None], near[:, None]]
    b = np.take_along_axis(k, near, axis=1) - G[:, 0]
    b, G = b[:, 1:] - b[:, :1], G[:, 1:, 1:] - G[:, :1, 1:] - G[:, 1:, :1] + G[:, :1, :1]
    ridge = _RIDGE * np.trace(G, axis1=1, axis2=2)
    G += np.where(ridge > 0, ridge, 1.0)[:, None, None] * np.eye(b.shape[1])
    w = np.linalg.solve(G, b[:, :, None])
    return V[near[:, 0]] + (w * (V[near[:, 1:]] - V[near[:, :1]])).sum(axis=1)
