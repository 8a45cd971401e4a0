"""The fast solver of convex clustering: multipliers and boosting, on a thin factor of N."""

import math
from itertools import islice

import numpy as np

from cvx2.arrays import Array
from cvx2.family import clustering_barrier
from cvx2.family.base import Candidates
from cvx2.family.clustering import ClusteringDual, ClusteringProblem, Factors
from cvx2.family.clustering_lagrangian import Lagrangian
from cvx2.numerics.embedding import embed_factor
from cvx2.numerics.factors import LONGEST, factor
from cvx2.numerics.lbfgs import minimise
from cvx2.numerics.margins import thinned
from cvx2.numerics.rows import row_dots, unit_rows
from cvx2.numerics.spectral import top_eigenpairs
from cvx2.status import Bracket, Status

# Under the hinge loss, first-order rounds can stall near a gap of 1e-4. Up to these numbers of
# points the barrier takes over: from the start, or after that many rounds.
_BARRIER_FIRST, _BARRIER_LAST, _ROUNDS_BEFORE_BARRIER = 12, 32, 100
_MAX_ROUNDS, _PATIENCE = 5000, 150  # a stall is that many rounds without a tenth off the gap
_STEPS = 25  # of L-BFGS, in a round
_FIRST_COLUMNS, _NEW_COLUMNS = 10, 4
_MEMORY = 0.6  # of the running mean of the multipliers, whose bound is often the better one
_MARGIN = 0.2  # the constraints are tightened by this share of the gap being aimed at
_FACTOR = 1.3  # by which a penalty changes
_GROWTH = 10.0  # a point that is c times as long as its shrunk row leaves a gap near 1/c


def candidates(problem: ClusteringProblem, tol: float) -> Candidates:
    if problem.loss != "hinge" or problem.t > _BARRIER_LAST:
        return (yield from _rounds(problem, tol))
    if problem.t > _BARRIER_FIRST:
        yield from islice(_rounds(problem, tol), _ROUNDS_BEFORE_BARRIER)
    return (yield from clustering_barrier.candidates(problem))


def _rounds(problem: ClusteringProblem, tol: float) -> Candidates:
    """Each round: a local search, new multipliers, both bounds, new penalties and new columns."""
    made = factor(problem.data, problem.alpha, LONGEST)
    lagrangian, t, Z = Lagrangian(problem, made), problem.t, _start(made.R)
    best = Bracket(-math.inf, math.inf, problem.floor)
    mean, milestone = None, (0, math.inf)
    for count in range(_MAX_ROUNDS):
        if not math.isfinite(lagrangian(Z.ravel())[0]):  # a row sum of N has fallen to 0
            return Status.STALLED
        x = minimise(lagrangian, Z.ravel(), steps=_STEPS, precondition=lagrangian.preconditioner())
        lagrangian(x)
        V, W = lagrangian.V, x.reshape(Z.shape)[t:]
        N, O = V @ V.T, lagrangian.O
        multipliers = thinned(O, lagrangian.shrink), lagrangian.E, lagrangian.w
        pairs = zip(mean or multipliers, multipliers, strict=True)
        mean = tuple(_MEMORY * old + (1 - _MEMORY) * new for old, new in pairs)

        duals = [_completed(problem, N, *parts) for parts in (multipliers, mean)]
        lower, dual = max(((problem.lower_bound(d), d) for d in duals), key=lambda pair: pair[0])
        point = problem.separated(Factors(V, made.to_public(W)))
        unrepaired, upper = lagrangian.unrepaired, problem.upper_bound(point)[0]
        yield point if upper < best.upper else None, dual if lower > best.lower else None
        best = Bracket(max(lower, best.lower), min(upper, best.upper), problem.floor)
        if best.gap < 0.9 * milestone[1]:
            milestone = count, best.gap
        elif count > milestone[0] + _PATIENCE:
            return Status.STALLED

        # Each penalty follows its own part of the gap, against the part that neither explains.
        averaged = lagrangian.averaged
        rest = abs(averaged - lower)
        lagrangian.sigma = _adapted(lagrangian.sigma, unrepaired - averaged, rest, 1e-2)
        repair = abs(upper - unrepaired)
        if repair > 0.5 * rest or -N.min() < 0.05 * best.gap:
            lagrangian.rho = _adapted(lagrangian.rho, repair, rest, 0.1 / t)
        # The tightening can itself be what holds the gap open, so it fades while nothing improves.
        fade = 0.5 ** ((count - milestone[0]) // 30)
        lagrangian.recentre(fade * _MARGIN * min(max(0.3 * best.gap, tol), 0.03))
        Z = _boosted(lagrangian, np.vstack([V, W]), duals[0], best.gap)
        if not lagrangian.hinge:
            lagrangian.grow(_GROWTH / best.gap)
    return Status.ITERATION_LIMIT


def _start(R: Array) -> Array:
    """A constant column beside the data's leading directions, and no weights."""
    t, p = len(R), min(_FIRST_COLUMNS, len(R) + 1)
    V = 0.05 * np.random.default_rng(0).standard_normal((t, p))
    if R.size:
        leading = embed_factor(R - R.mean(axis=0), p - 1)
        V[:, 1:] += leading * math.sqrt(t) / (np.linalg.norm(leading) or 1.0)
    while True:  # the logistic loss needs positive row sums
        V[:, 0] += 1.0
        V = unit_rows(V)
        if (V @ V.sum(axis=0)).min() > 1:
            return np.vstack([V, np.zeros((R.shape[1], p))])


def _completed(
    problem: ClusteringProblem, N: Array, O: Array, E: Array, w: Array
) -> ClusteringDual:
    """The multipliers with the y that makes N stationary."""
    return ClusteringDual(O, E, w, row_dots(problem.slope(O, E, w)[0], N))


def _adapted(penalty: float, part: float, rest: float, least: float) -> float:
    if part > 0.5 * rest:
        return min(penalty * _FACTOR, 1e4)
    return max(penalty / _FACTOR, least) if part < 0.1 * rest else penalty


def _boosted(lagrangian: Lagrangian, Z: Array, dual: ClusteringDual, gap: float) -> Array:
    """Z less its idle columns and, if few are spare, with the steepest new directions of N."""
    problem, R, (O, E, w, y) = lagrangian.problem, lagrangian.R, dual
    t = problem.t
    squares, basis = np.linalg.eigh(Z[:t].T @ Z[:t])
    Z = Z @ basis[:, squares > 1e-9 * squares[-1]]
    if (squares < 1e-5 * squares[-1]).sum() <= 1 and Z.shape[1] <= t:
        values, vectors = top_eigenpairs(np.diag(y) - problem.slope(O, E, w)[0], _NEW_COLUMNS)
        new = vectors[:, values > 0] * 0.02 * math.sqrt(t * min(1.0, 10 * gap))
        pull = lagrangian.weights * new - lagrangian.O @ new
        grown = np.hstack([Z, np.vstack([new, R.T @ pull / problem.alpha])])
        V = unit_rows(grown[:t])
        if (V @ V.sum(axis=0)).min() > 0:
            return np.vstack([V, grown[t:]])
    return Z
