"""The fast solver of convex clustering: multipliers and boosting, on a thin factor of N."""

import math
from itertools import islice

import numpy as np

from cvx2.core.solving import Best, Candidates
from cvx2.core.status import Status
from cvx2.family.clustering import barrier
from cvx2.family.clustering.lagrangian import ClusteringLagrangian, Maxima
from cvx2.family.clustering.problem import ClusteringDual, ClusteringProblem, Factors
from cvx2.numerics.arrays import Array, row_dots, unit_rows
from cvx2.numerics.ball import Bracket
from cvx2.numerics.factors import LONGEST, factor
from cvx2.numerics.lbfgs import minimise
from cvx2.numerics.margins import thinned
from cvx2.numerics.spectral import embed_factor, top_eigenpairs, truncate_rank

# Under the hinge loss, first-order rounds can stall near a gap of 1e-4. So the barrier method runs
# from the start on up to _BARRIER_FIRST points, and after some rounds on up to _BARRIER_LAST.
_BARRIER_FIRST = 12
_BARRIER_LAST = 32
_ROUNDS_BEFORE_BARRIER = 100
_MAX_ROUNDS = 5000
_PATIENCE = 150  # rounds in which the gap must fall by a tenth
_STEPS = 25  # of L-BFGS, in a round
_FIRST_COLUMNS = 10
_NEW_COLUMNS = 4
_RESPONSE = 3.0  # the largest ratio of a new column's responses to the column's planned size
# the weight of the past in the running mean of the multipliers, whose bound is often better
_MEMORY = 0.6
_MARGIN = 0.2  # the constraints are tightened by this share of the gap being aimed at
_FACTOR = 1.3  # the factor by which a penalty changes
_GROWTH = 10.0  # a point that is c times as long as its shrunk row leaves a gap near 1/c


def candidates(problem: ClusteringProblem, best: Best) -> Candidates:
    if problem.loss != "hinge" or problem.t > _BARRIER_LAST:
        return (yield from _rounds(problem, best))
    if problem.t > _BARRIER_FIRST:
        yield from islice(_rounds(problem, best), _ROUNDS_BEFORE_BARRIER)
    return (yield from barrier.candidates(problem))


def _rounds(problem: ClusteringProblem, best: Best) -> Candidates:
    """Each round: a local search, new multipliers, both bounds, new penalties and new columns."""
    made = factor(problem.data, problem.alpha, LONGEST)
    lagrangian = ClusteringLagrangian(problem, made)
    t = problem.t
    Z = _start(made.R)
    mean = None
    milestone = (0, math.inf)
    unit = lagrangian.unit
    patience = _PATIENCE * (1 if lagrangian.unit == 1 else 4)
    lowest = math.inf
    highest = -math.inf  # with `lowest`, the best bounds of these rounds, which guide the penalties
    for count in range(_MAX_ROUNDS):
        at = lagrangian.at(Z.ravel())
        if at is None:
            return Status.STALLED
        x = minimise(
            lagrangian, Z.ravel(), steps=_STEPS, precondition=lagrangian.preconditioner(at)
        )
        at = lagrangian.at(x) or at
        N = at.V @ at.V.T
        multipliers = (thinned(at.O, lagrangian.shrink), at.E, at.w)
        pairs = zip(mean or multipliers, multipliers, strict=True)
        mean = tuple(_MEMORY * old + (1 - _MEMORY) * new for old, new in pairs)

        duals = [_completed(problem, N, *parts) for parts in (multipliers, mean)]
        lower = max(best.offer(None, dual).lower for dual in duals)
        unrepaired, W = lagrangian.stretched(at)
        upper = best.offer(problem.separated(Factors(at.V, made.to_public(W))), None).upper
        yield None, None
        lowest = min(upper, lowest)
        highest = max(lower, highest)
        gap = Bracket(highest, lowest, problem.floor).gap
        if gap < 0.9 * milestone[1]:
            milestone = count, gap
        elif count > milestone[0] + patience:
            return Status.STALLED

        # Each penalty is adapted by comparing the gap that it causes with the rest of the gap.
        above = unrepaired - at.averaged
        rest = abs(at.averaged - lower)
        if unit < 1:  # no sigma then suits both bounds, so it serves whichever is behind
            above = min(unrepaired, lowest) - at.averaged
            rest = 3 * abs(at.averaged - highest) if highest > at.averaged / 2 else 30 * at.averaged
        lagrangian.sigma = _adapted(lagrangian.sigma, above, rest, 1e-2 * unit)
        repair = abs(upper - unrepaired)
        if repair > 0.5 * rest or -N.min() < 0.05 * gap:
            lagrangian.rho = _adapted(lagrangian.rho, repair, rest, 0.1 * unit / t)
        # The tightening can itself be what holds the gap open, so it fades while nothing improves.
        fade = 0.5 ** ((count - milestone[0]) // 30)
        lagrangian.recentre(at.O, at.E, at.z, fade * _MARGIN * min(max(0.3 * gap, best.tol), 0.03))
        Z = _boosted(lagrangian, at, duals[0], gap)
        if not lagrangian.hinge:
            lagrangian.grow(_GROWTH / min(gap, 1.0))  # with a negative bound, a gap can pass 1
    return Status.ITERATION_LIMIT


def _start(R: Array) -> Array:
    """Return the first [V; W]. V is a constant column and the data's leading directions; W is 0."""
    t = len(R)
    p = min(_FIRST_COLUMNS, len(R) + 1)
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


def _boosted(
    lagrangian: ClusteringLagrangian, at: Maxima, dual: ClusteringDual, gap: float
) -> Array:
    """Truncate the rank of [V; W]. If few columns are then spare, add the steepest new ones."""
    problem = lagrangian.problem
    R = lagrangian.R
    O, E, w, y = dual
    t = problem.t
    Z = truncate_rank(np.vstack([at.V, at.W]), problem.t, 1e-9)
    if at.V.shape[1] - truncate_rank(Z, t, 1e-5).shape[1] <= 1 and Z.shape[1] <= t:
        values, vectors = top_eigenpairs(np.diag(y) - problem.slope(O, E, w)[0], _NEW_COLUMNS)
        new = vectors[:, values > 0] * 0.02 * math.sqrt(t * min(1.0, 10 * gap))
        weights = R.T @ (lagrangian.weights * new - at.O @ new) / problem.alpha
        # While the multipliers are rough, large data makes these responses dwarf the column.
        excess = np.linalg.norm(R @ weights, axis=0) / (_RESPONSE * np.linalg.norm(new, axis=0))
        grown = np.hstack([Z, np.vstack([new, weights]) / np.maximum(1, excess)])
        V = unit_rows(grown[:t])
        if (V @ V.sum(axis=0)).min() > 0:
            return np.vstack([V, grown[t:]])
    return Z
