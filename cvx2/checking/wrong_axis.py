"""Problem (20) with one max taken over the wrong axis, which a `Problem` cannot express.

Its multipliers have stochastic columns in place of rows, and are otherwise those of (20). A general
solver proposes both witnesses, and the bounds are derived from them in rational arithmetic.
"""

import math
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from cvx2.checking.rational import ExactProblem, exact, product, psd_shift
from cvx2.core import oracle
from cvx2.core.status import Monitor
from cvx2.numerics.arrays import Array, dense
from cvx2.numerics.factors import factor
from cvx2.two_layer.problem import Problem
from cvx2.two_layer.terms import Primal

_MOST_POINTS = 30  # Clarabel then takes a few seconds


class Axis(NamedTuple):
    layer: str  # "first" or "second"
    own_inside: bool  # whether a point's own score is taken off before the max, or after it


def gap(problem: Problem, H: Array, axis: Axis) -> float:
    """A proved bound on the gap of a feasible k HH', for the problem with the wrong axis.

    It is NaN if the problem is too large, or is not the plain problem (20).
    """
    if problem.t > _MOST_POINTS or problem.departures:
        return math.nan
    import cvxpy as cp

    made = factor(problem.data, problem.a)
    t = problem.t
    m = problem.n_classes
    R = np.column_stack([dense(made.R), np.zeros(t)])  # so that there is a column
    r = R.shape[1]
    rows = problem.labelled
    a = problem.a
    b = problem.gamma * problem.b

    def solved(UH: Any, B: Any, squares: Any, *others: Any) -> list[Any]:
        first, cost = _epigraph(UH, np.eye(t), axis, "first")
        second, hinge = _epigraph(1 - problem.Y + B, problem.Y, axis, "second")
        total = cp.Minimize(cost + problem.gamma * hinge + squares / 2)
        statement = cp.Problem(total, [first, second, *others])
        oracle.run_solver(statement, "CLARABEL", oracle.CLARABEL_SETTINGS, Monitor(1.0))
        return [np.reshape(each.dual_value, each.shape) for each in statement.constraints]

    W = cp.Variable((r, H.shape[1]))
    V = cp.Variable((m, H.shape[1]))
    solved((R @ W - H) @ H.T, H[rows] @ V.T, a * cp.sum_squares(W) + b * cp.sum_squares(V))
    point = Primal(H, made.to_public(np.asarray(W.value)[:-1]), np.asarray(V.value))
    G = cp.Variable((t + r + m,) * 2, PSD=True)
    N = G[:t, :t]
    squares = np.repeat([0, a, b], [t, r, m]) @ cp.diag(G)
    limits = N[np.diag_indices(t)] == 1, N >= 0
    Omega, Lambda, z, P = solved(R @ G[t:-m, :t] - N, G[rows, t + r :], squares, *limits)
    data = ExactProblem(problem)
    upper = _upper(data, point, axis)
    lower = _lower(data, Omega, Lambda, P, z, axis)
    return float((upper - lower) / abs(upper)) if upper else math.inf


def _epigraph(scores: Any, own: Array, axis: Axis, layer: str) -> tuple[Any, Any]:
    """Return the constraint that bounds one layer's maxima from above, and that layer's loss."""
    import cvxpy as cp

    rows, columns = own.shape
    wrong = axis.layer == layer
    top = cp.Variable((1, columns) if wrong else (rows, 1))
    spread = np.ones((rows, 1)) @ top if wrong else top @ np.ones((1, columns))
    mine = cp.multiply(scores, own) @ np.ones((columns, columns))
    if wrong and not axis.own_inside:
        return spread >= scores, cp.sum(top) - cp.sum(mine[:, 0])
    return spread >= scores - mine, cp.sum(top)


def _upper(data: ExactProblem, point: Primal, axis: Axis) -> Fraction:
    def loss(scores: Array, own: Array, layer: str) -> Fraction:
        mine = (scores * own).sum(axis=1, keepdims=True)
        if axis.layer == layer and not axis.own_inside:
            return scores.max(axis=0).sum() - mine.sum()
        return (scores - mine).max(axis=int(axis.layer != layer)).sum()

    UH, B, weights = data.scores(point, relaxed=False)
    first = loss(UH, exact(np.eye(data.t)), "first")
    return first + data.gamma * loss(1 - data.Y + B, data.Y, "second") + weights


def _lower(
    data: ExactProblem, Omega: Array, Lambda: Array, P: Array, z: Array, axis: Axis
) -> Fraction:
    """The lower bound gamma <Lambda, 1 - Y> - 1'z.

    z is first shifted so that Diag z - L'KL/(2a) - gamma CC'/(2b) + sym(L) - P is PSD.
    """

    def residual(M: Array, own: Array, layer: str) -> tuple[Array, Array]:
        M = exact(np.maximum(M, 1e-30))
        M = M / M.sum(axis=int(axis.layer != layer), keepdims=True)
        outside = axis.layer == layer and not axis.own_inside
        return M, own * (1 if outside else M.sum(axis=1, keepdims=True)) - M

    _, L = residual(Omega, exact(np.eye(data.t)), "first")
    Lambda, C = residual(Lambda, data.Y, "second")
    S = exact(np.maximum(P, 0)) - L
    S = (S + S.T) / 2 + product(L.T, product(data.K, L)) / (2 * data.a)
    S[np.ix_(data.labelled, data.labelled)] += product(C, C.T) * data.gamma / (2 * data.b)
    z = exact(z)
    return data.gamma * (Lambda * (1 - data.Y)).sum() - z.sum() - data.t * psd_shift(np.diag(z) - S)
