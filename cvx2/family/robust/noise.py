"""A first, local fit, which finds the noise level and one more start for the rounding."""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtri

from cvx2.family.robust.problem import RobustProblem
from cvx2.family.robust.rounding import refit
from cvx2.numerics.arrays import Array

_SIGMAS = 2.0 ** np.arange(1, -14, -1)  # over the scale of y
_DEVIATIONS = 5.0  # real residuals have heavy tails, and at 3 good points are lost
_FOLDS, _RANDOM_STARTS, _STEPS = 5, 30, 8


def inlier_scale(unit: RobustProblem, spread: float) -> float:
    """A sigma for data that `unit` states with sigma = 1, and whose y has this scale.

    It is the least that holds the residuals of its own fit, and at which the penalty, which
    every inlier pays, leaves them half of their room.
    """
    best, *others = spread * _SIGMAS
    kept = core(unit, spread / 10)
    for sigma in others if kept.sum() >= _FOLDS else ():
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
    """The mask of just over half of the points, on which a fit is closest, found locally."""
    problem, size = _penalised(unit, sigma), unit.t // 2 + 1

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
    """Each point's residual under a fit to other kept points, since a kernel can fit its own."""
    folds, residuals = np.cumsum(kept) % _FOLDS, np.empty(problem.t)
    for fold in range(_FOLDS):
        rows = folds == fold
        weights = refit(problem, 1.0 * (kept & ~rows)).weights
        residuals[rows] = np.abs(problem.data.matrix[rows] @ weights - problem.y[rows])
    return residuals
