"""From relaxed inlier weights to a predictor, judged by the bounded loss J."""

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dposv

from cvx2.family.robust.problem import RobustProblem
from cvx2.numerics.arrays import Array

_THRESHOLDS = (0.5, 0.9, 0.99)
_MAX_ALTERNATIONS = 100


class Fit(NamedTuple):
    weights: Array  # on X's columns, or coefficients of K's
    terms: Array  # (x_i'u - y_i)^2 + alpha |u|^2/2, for each point

    @property
    def inliers(self) -> Array:
        return self.terms < 1

    @property
    def loss(self) -> float:
        """J(u). A term that overflowed counts as 1."""
        return float(np.fmin(self.terms, 1).sum())


def refit(problem: RobustProblem, p: Array) -> Fit:
    """The best u for the inlier weights p: the talk's rounding, if p is the relaxation's."""
    X, K, y, penalty = problem.data.matrix, problem.K, problem.y, problem.alpha * p.sum() / 2
    kept, root = p > 0, np.sqrt(p[p > 0])
    with np.errstate(over="ignore", invalid="ignore"):
        b = root * y[kept]
        if K is not None:  # (D(p)K + penalty I)c = p o y
            weights = np.zeros(len(y))
            weights[kept] = root * _ridge(K[np.ix_(kept, kept)] * np.outer(root, root), b, penalty)
        elif (A := X[kept] * root[:, None]).shape[1] > len(A):
            weights = A.T @ _ridge(A @ A.T, b, penalty)
        else:
            weights = _ridge(A.T @ A, A.T @ b, penalty)
        fitted = X @ weights
        square = weights @ weights if K is None else abs(weights @ fitted)
        return Fit(weights, (fitted - y) ** 2 + problem.alpha * square / 2)


def _ridge(S: Array, b: Array, penalty: float) -> Array:
    """(S + penalty I)^-1 b for semidefinite S, by Cholesky unless rounding swallows the penalty."""
    S = S + penalty * np.eye(len(S))
    _, solution, failed = dposv(S, b) if b.size else (None, b, 0)
    return np.linalg.lstsq(S, b)[0] if failed else np.asarray(solution)


def alternate(problem: RobustProblem, fit: Fit) -> Fit:
    """Choose the inliers of a fit and refit on them, for as long as J falls."""
    for _ in range(_MAX_ALTERNATIONS):
        if not fit.inliers.any():  # J is flat here: every u is as good for no points
            break
        following = refit(problem, fit.inliers.astype(float))
        if not following.loss < fit.loss:
            break
        fit = following
    return fit


def best_of_starts(problem: RobustProblem, p: Array, *others: Array) -> Fit:
    """Alternate from u = 0, p, its level sets and any other weights; keep the first lowest J.

    Either u = 0 wins, or J(u) < J(0) <= t, so that some term is below 1 and |u|^2 < 2/alpha,
    wherever the points lie.
    """
    starts = [np.zeros(len(p)), p, *((p > level).astype(float) for level in _THRESHOLDS)]
    fits = [alternate(problem, refit(problem, start)) for start in (*starts, *others)]
    return min(fits, key=lambda fit: fit.loss)
