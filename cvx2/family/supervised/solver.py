"""The solvers of the multi-class SVM, and of logistic regression: L-BFGS in K's eigenbasis."""

import math
from functools import partial

import numpy as np
from scipy.special import softmax

from cvx2.core.solving import Best, Candidates, solver_of
from cvx2.core.status import Status
from cvx2.family.quadratic.solver import admm
from cvx2.family.supervised.problem import LogisticProblem, MulticlassProblem
from cvx2.numerics import logistic, margins
from cvx2.numerics.arrays import Array
from cvx2.numerics.factors import LONGEST, factor
from cvx2.numerics.lbfgs import minimise
from cvx2.numerics.simplex_qp import Block, Simplices

_MAX_ROUNDS = 200
_GROWTH = 2.0  # of a long point's length in the search, from one round to the next


@solver_of(MulticlassProblem)
def hinge_candidates(problem: MulticlassProblem, best: Best) -> Candidates:
    """A row of D is Y's, less a point of the simplex."""

    def feasible(totals: Array) -> Simplices:
        return Simplices((Block(sign=-1, total=totals),), offset=problem.Y * totals)

    return (yield from admm(problem, problem.Y - 1, None, feasible, best.tol))


@solver_of(LogisticProblem)
def logistic_candidates(problem: LogisticProblem, best: Best) -> Candidates:
    """Rounds of L-BFGS on W. A long point starts shrunk, and grows back round by round."""
    made, Y, a = factor(problem.data, problem.alpha, LONGEST), problem.Y, problem.alpha
    W, grown = np.zeros((made.R.shape[1], Y.shape[1])), np.ones(problem.t)
    P, value = np.full(Y.shape, 1 / Y.shape[1]), math.inf
    yield None, Y - P  # the optimum if K = 0
    for count in range(_MAX_ROUNDS if W.size else 0):
        R = made.R * grown[:, None]
        function = partial(logistic.objective, R, Y, a, np.ones(problem.t))
        precondition = logistic.preconditioner(R, P, a, grown > 1)
        x = minimise(function, W.ravel(), steps=min(8 + 4 * count, 100), precondition=precondition)
        W, previous, value = x.reshape(W.shape), value, function(x)[0]
        P = softmax(R @ W, axis=1)
        yield made.to_public(W), margins.pull(P * (1 - Y) * (grown / made.shrink)[:, None], Y)
        if (grown < made.shrink).any():
            grown, value = np.minimum(_GROWTH * grown, made.shrink), math.inf
        elif not value < previous:
            return None
    return Status.ITERATION_LIMIT if W.size else None
