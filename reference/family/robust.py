"""Robust regression: the relaxation CvxBndL2, and the problem that it relaxes."""

from itertools import product

import cvxpy as cp
import numpy as np

from reference.family.statement import Statement


def relaxation(K: np.ndarray, y: np.ndarray, a: float) -> Statement:
    """Minimise t - 1'p + (p o y)'(D(p) + (2/a) K o M)^+ (p o y), by its Schur complement."""
    t = len(y)
    M = cp.Variable((t, t), PSD=True)
    p = cp.Variable(t)
    fit = cp.Variable((1, 1))
    column = cp.reshape(cp.multiply(p, y), (t, 1), order="C")
    schur = cp.bmat([[cp.diag(p) + 2 / a * cp.multiply(K, M), column], [column.T, fit]]) >> 0
    sums = cp.sum(M, axis=1) - p == 0
    constraints = [schur, sums, cp.trace(M) <= 1, p >= 0, p <= 1]
    objective = cp.Minimize(t - cp.sum(p) + cp.sum(fit))
    return Statement(objective, constraints, M=M, schur=schur, sums=sums)


def weighted_value(X: np.ndarray, y: np.ndarray, a: float, p: np.ndarray) -> float:
    """The minimum over u of a (1'p)|u|^2/2 + sum_i [1 - p_i + p_i (x_i'u - y_i)^2]."""
    rows = np.vstack([np.sqrt(p)[:, None] * X, np.sqrt(a * p.sum() / 2) * np.eye(X.shape[1])])
    values = np.concatenate([np.sqrt(p) * y, np.zeros(X.shape[1])])
    u = np.linalg.lstsq(rows, values)[0]
    return float(np.sum(1 - p) + np.sum((rows @ u - values) ** 2))


def by_enumeration(X: np.ndarray, y: np.ndarray, a: float) -> float:
    """The unrelaxed optimum, from all 2^t sets of inliers."""
    return min(weighted_value(X, y, a, np.array(p)) for p in product((0.0, 1.0), repeat=len(y)))
