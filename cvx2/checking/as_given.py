"""F at a solver's N itself, with no factor of N and no repair in between.

On large data, F can change by any amount within the rounding of N. So a factor of N may propose
witnesses, but only N's own entries go into these bounds.
"""

import math

import numpy as np

from cvx2.checking.rational import ExactProblem, exact, fits
from cvx2.numerics.arrays import Array, dense
from cvx2.numerics.ball import Ball
from cvx2.numerics.bracket import Bracket
from cvx2.numerics.definite import is_exactly_psd
from cvx2.two_layer.evaluation import Evaluation
from cvx2.two_layer.problem import Problem
from cvx2.two_layer.slack import Slack
from cvx2.two_layer.witness import Primal

_NULL = 1e-10  # of H's largest singular value: a smaller one is rounding


def meets_entrywise_rules(problem: Problem, N: Array) -> bool:
    """Whether N meets every constraint exactly, leaving semidefiniteness aside."""
    diagonal = N.diagonal().tolist()  # Python compares a float with a long integer exactly
    if problem.relaxed:
        return np.array_equal(N, N.T) and max(diagonal) <= problem.k
    return np.array_equal(N, N.T) and set(diagonal) == {problem.k} and bool(N.min() >= 0)


def is_feasible(problem: Problem, N: Array) -> bool | None:
    """Whether N is exactly feasible. None is unknown."""
    return meets_entrywise_rules(problem, N) and is_exactly_psd(N)


def bounds(problem: Problem, N: Array, near: Evaluation) -> Bracket:
    """Bounds on F(N) that hold if the symmetric N is PSD, from the witnesses of a matrix nearby."""
    lower, upper = near.slack.value_near(N), _upper(problem, N, near.point)
    return Bracket(float(np.fmax(lower, -math.inf)), float(np.fmin(upper, math.inf)))


def exact_lower(problem: Problem, N: Array, slack: Slack) -> float:
    """The same lower bound in rational arithmetic, where its rounding would swamp it."""
    if not fits(problem):
        return -math.inf
    constant, S = ExactProblem(problem).lagrangian(*slack.dual(np.zeros(problem.t))[:2])
    return math.nextafter(max(0, constant - (S * exact(N)).sum() / problem.k), -math.inf)


def _upper(problem: Problem, N: Array, point: Primal) -> float:
    """(20) at E = UTW' and B = UTV', where U = N/k and T is any matrix: here, H's pseudo-inverse.

    Both lie in the range of N, and the `matrix_frac` of E is <W'W, T'UT>, with no inverse in it.
    """
    (H, W, V), U = point, Ball(N) / problem.k
    T, own = np.linalg.pinv(H, rtol=_NULL).T, np.diag_indices(problem.t)
    codes, responses = U @ T, problem.data.responses(W)
    M = responses @ codes.T - U
    leads = (M - M[own][:, None]).upper
    leads[own] = 0.0
    first = ((1.0 - U[own] + leads.max(axis=1)) * problem.f).sum()
    if problem.affinity is not None:
        first = first + ((1.0 - U) * dense(problem.affinity)).sum()
    losses = problem.second_loss.above(codes[problem.labelled] @ V.T, problem.Y)
    squares = Ball(W.T) @ (responses if problem.X is None else W) * problem.alpha
    squares = squares + Ball(V.T) @ V * problem.beta * problem.gamma
    weights = (squares * (Ball(T.T) @ codes)).sum() / (2 * problem.k)
    return float((first + (Ball(losses) * problem.w).sum() * problem.gamma + weights).upper)
