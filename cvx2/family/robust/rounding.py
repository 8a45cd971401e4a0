"""Local fits under the bounded loss J, which round inlier weights and find the noise level."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dposv
from scipy.special import ndtri

from cvx2.family.robust.problem import RobustProblem
from cvx2.numerics.arrays import Array

_THRESHOLDS = (0.5, 0.9, 0.99)
_MAX_ALTERNATIONS = 100

_SIGMAS = 2.0 ** np.arange(1, -14, -1)  # the sigmas to try, as multiples of the scale of y
# sigma is at least this many times the noise level; at 3, the heavy tails of real residuals lose
# good points
_DEVIATIONS = 5.0
_FOLDS = 5
_RANDOM_STARTS = 30
_STEPS = 8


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
    X = problem.data.matrix
    K = problem.K
    y = problem.y
    penalty = problem.alpha * p.sum() / 2
    kept = p > 0
    root = np.sqrt(p[p > 0])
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


def inlier_scale(unit: RobustProblem, spread: float) -> float:
    """Choose sigma. `unit` is the problem with sigma = 1, and `spread` is the scale of its y.

    The choice is the least sigma that covers the held-out residuals of its own fit. It must also be
    large enough that the penalty, which is part of every inlier's term, is below half of an
    outlier's cost.
    """
    best, *others = spread * _SIGMAS
    kept = core(unit, spread / 10)
    if kept.sum() < _FOLDS:
        others = []
    for sigma in others:
        problem = _penalised(unit, sigma)
        residuals = _held_out(problem, kept)
        noise = np.median(residuals) / ndtri(0.75)
        kept = residuals <= 3 * noise
        if not refit(problem, 1.0 * kept).terms.min() < sigma**2 / 2:
            break
        if _DEVIATIONS * noise <= sigma:
            best = sigma
    return float(best)


def core(unit: RobustProblem, sigma: float = 1.0) -> Array:
    """Return a mask of just over half of the points, which a local search finds easiest to fit."""
    problem = _penalised(unit, sigma)
    size = unit.t // 2 + 1

    def improved(kept: Array, steps: int) -> tuple[float, Array]:
        for _ in range(steps):
            terms = np.nan_to_num(refit(problem, 1.0 * kept).terms, nan=np.inf)
            kept = _least(terms, size)
        return float(terms[kept].sum()), kept

    best = min((improved(start, 2) for start in _starts(unit, size)), key=lambda pair: pair[0])
    return improved(best[1], _STEPS)[1]


def _starts(unit: RobustProblem, size: int) -> Iterator[Array]:
    """The points that are central in y, those central in x, and random sets that fix a plane."""
    yield _least(np.abs(unit.y), size)
    yield _least(unit.data.lengths, size)
    rng = np.random.default_rng(0)
    for _ in range(_RANDOM_STARTS if unit.data.width < size else 0):
        yield _least(rng.random(unit.t), unit.data.width + 1)


def _least(values: Array, count: int) -> Array:
    return np.isin(np.arange(len(values)), np.argsort(values, kind="stable")[:count])


def _penalised(unit: RobustProblem, sigma: float) -> RobustProblem:
    """Dividing X and y by sigma gives the same fits as multiplying alpha by its square."""
    return RobustProblem(unit.data, unit.y, alpha=max(unit.alpha * sigma**2, 1e-30))


def _held_out(problem: RobustProblem, kept: Array) -> Array:
    """Return each point's residual under a fit to the kept points of the other folds.

    A kernel can fit its own training points closely, so their residuals would be too small.
    """
    folds = np.cumsum(kept) % _FOLDS
    residuals = np.empty(problem.t)
    for fold in range(_FOLDS):
        rows = folds == fold
        weights = refit(problem, 1.0 * (kept & ~rows)).weights
        residuals[rows] = np.abs(problem.data.matrix[rows] @ weights - problem.y[rows])
    return residuals
