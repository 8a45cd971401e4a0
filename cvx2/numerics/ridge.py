"""Weighted ridge regression: minimise sum_i p_i |f(x_i) - y_i|^2 + penalty |f|^2."""

import numpy as np
from scipy.linalg.lapack import dposv

from cvx2.numerics.arrays import Array


def feature_ridge(X: Array, y: Array, penalty: float, p: Array | None = None) -> Array:
    """The weights u of f(x) = x'u. y is a vector, or has a column per output."""
    if p is not None:
        kept, root = p > 0, np.sqrt(p[p > 0])
        X, y = X[kept] * root[:, None], (y[kept].T * root).T
    if X.shape[1] > len(X):
        return X.T @ _shifted_solve(X @ X.T, y, penalty)
    return _shifted_solve(X.T @ X, X.T @ y, penalty)


def kernel_ridge(K: Array, y: Array, penalty: float, p: Array) -> Array:
    """The coefficients c of f(x) = k(x)'c, which solve (D(p)K + penalty I)c = p o y."""
    kept, root = p > 0, np.sqrt(p[p > 0])
    c = np.zeros(len(y))
    S = K[np.ix_(kept, kept)] * np.outer(root, root)
    c[kept] = root * _shifted_solve(S, root * y[kept], penalty)
    return c


def _shifted_solve(S: Array, b: Array, penalty: float) -> Array:
    """(S + penalty I)^-1 b for semidefinite S, by Cholesky."""
    if b.size == 0:
        return np.zeros(b.shape)
    S = S + penalty * np.eye(len(S))
    _, solution, info = dposv(S, b)
    if info == 0:
        return np.asarray(solution)
    return np.linalg.lstsq(S, b)[0]  # rounding in S has swallowed the penalty
