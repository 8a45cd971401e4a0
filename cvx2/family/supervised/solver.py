"""The solvers of the large-margin models, by ADMM, and of logistic regression, by L-BFGS."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import softmax

from cvx2.core.problem import KernelProblem
from cvx2.core.solving import Best, Candidates
from cvx2.core.status import Status
from cvx2.family.supervised.problem import LogisticProblem, MulticlassProblem, SignedProblem
from cvx2.numerics import logistic, margins, simplex_qp
from cvx2.numerics.arrays import Array
from cvx2.numerics.factors import LONGEST, factor, kernel_factor
from cvx2.numerics.lbfgs import minimise
from cvx2.numerics.simplex_qp import Block, Simplices

_QUIET_ITERATIONS = 100  # the most iterations between two certificates
# A row of very large norm has its margin widened by this share of tol, in its shrunk units: the
# least violation would otherwise be multiplied by its length.
_CLEARANCE = 1e-3

_MAX_ROUNDS = 200
_GROWTH = 2.0  # the factor by which a shrunk row is lengthened in each round


def signed(problem: SignedProblem, best: Best) -> Candidates:
    """Solve a `SignedProblem` by ADMM. A row of D has a simplex for each of its two signs."""
    C = problem.signs
    Q = problem.outputs_kernel

    def feasible(totals: Array) -> Simplices:
        return Simplices(tuple(Block(s * C > 0, s, at_most=True, total=totals) for s in (1, -1)))

    G = None if Q is None else kernel_factor(Q.matrix)[0]
    return (yield from admm(problem, C, G, feasible, best.tol))


def admm(
    problem: KernelProblem[Array, Array],
    C: Array,
    G: Array | None,
    feasible: Callable[[Array], Simplices],
    tol: float,
) -> Candidates:
    """Yield candidates from `simplex_qp.iterates`, for the linear term C.

    G is a factor of the output kernel. `feasible` takes the masses of D's rows, and gives the set
    that D lies in. ADMM's own bracket decides when an iterate is worth certifying.
    """
    made = factor(problem.data, problem.alpha, LONGEST)
    shrink = made.shrink[:, None]
    totals = made.loss_weights[:, None]
    C = C * (1 / shrink + _CLEARANCE * tol * (shrink > totals))
    offered_gap = np.inf
    offered_at = 0
    for result in simplex_qp.iterates(C, made.R, G, problem.alpha, feasible(totals)):
        gap = result.bracket.gap
        iteration = result.iterations
        due = iteration >= min(simplex_qp.MAX_ITERATIONS, offered_at + _QUIET_ITERATIONS)
        if due or gap <= max(tol, offered_gap / 10):
            offered_gap = gap
            offered_at = iteration
            W = result.W if G is None else result.W @ (G / (G * G).sum(axis=0)).T
            yield made.to_public(W), result.D / shrink
        else:
            yield None
    return Status.ITERATION_LIMIT


def hinge(problem: MulticlassProblem, best: Best) -> Candidates:
    """Solve the multi-class SVM by ADMM. A row of D is Y's row, less a point of the simplex."""

    def feasible(totals: Array) -> Simplices:
        return Simplices((Block(sign=-1, total=totals),), offset=problem.Y * totals)

    return (yield from admm(problem, problem.Y - 1, None, feasible, best.tol))


def smooth(problem: LogisticProblem, best: Best) -> Candidates:
    """Rounds of L-BFGS on W. A row of large norm starts shrunk, and grows back round by round."""
    made = factor(problem.data, problem.alpha, LONGEST)
    Y = problem.Y
    a = problem.alpha
    W = np.zeros((made.R.shape[1], Y.shape[1]))
    grown = np.ones(problem.t)
    P = np.full(Y.shape, 1 / Y.shape[1])
    value = math.inf
    yield None, Y - P  # the optimum if K = 0
    for count in range(_MAX_ROUNDS if W.size else 0):
        R = made.R * grown[:, None]
        function = partial(logistic.objective, R, Y, a, np.ones(problem.t))
        precondition = logistic.preconditioner(R, P, a, grown > 1)
        x = minimise(function, W.ravel(), steps=min(8 + 4 * count, 100), precondition=precondition)
        W = x.reshape(W.shape)
        previous = value
        value = function(x)[0]
        P = softmax(R @ W, axis=1)
        yield made.to_public(W), margins.residual(P * (1 - Y) * (grown / made.shrink)[:, None], Y)
        if (grown < made.shrink).any():
            grown = np.minimum(_GROWTH * grown, made.shrink)
            value = math.inf
        elif not value < previous:
            return None
    return Status.ITERATION_LIMIT if W.size else None
