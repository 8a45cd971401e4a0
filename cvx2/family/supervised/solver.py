"""The solvers of the multi-class SVM, and of logistic regression: L-BFGS in K's eigenbasis."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import softmax

from cvx2.core.solving import Best, Candidates, solver_of
from cvx2.core.status import Status
from cvx2.family.quadratic.solver import admm
from cvx2.family.supervised.problem import LogisticProblem, MulticlassProblem
from cvx2.numerics import margins
from cvx2.numerics.arrays import Array
from cvx2.numerics.factors import LONGEST, factor
from cvx2.numerics.lbfgs import minimise
from cvx2.numerics.simplex_qp import Block, Simplices

_MAX_ROUNDS = 200
_GROWTH = 2.0  # of a long point's length in the search, from one round to the next
_MOST_STIFF = 200  # directions of long points that the preconditioner treats exactly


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
        function, precondition = partial(_objective, R, Y, a), _preconditioner(R, P, a, grown > 1)
        x = minimise(function, W.ravel(), steps=min(8 + 4 * count, 100), precondition=precondition)
        W, previous, value = x.reshape(W.shape), value, function(x)[0]
        P = softmax(R @ W, axis=1)
        yield made.to_public(W), margins.pull(P * (1 - Y) * (grown / made.shrink)[:, None], Y)
        if (grown < made.shrink).any():
            grown, value = np.minimum(_GROWTH * grown, made.shrink), math.inf
        elif not value < previous:
            return None
    return Status.ITERATION_LIMIT if W.size else None


def _objective(R: Array, Y: Array, alpha: float, x: Array) -> tuple[float, Array]:
    Z = R @ x.reshape(-1, Y.shape[1])
    Z -= Z.max(axis=1, keepdims=True)
    P = np.exp(Z)
    sums = P.sum(axis=1, keepdims=True)
    value = np.log(sums).sum() - np.vdot(Z, Y) + alpha * (x @ x) / 2
    return float(value), (R.T @ (P / sums - Y)).ravel() + alpha * x


def _preconditioner(R: Array, P: Array, alpha: float, long: Array) -> Callable[[Array], Array]:
    """The inverse of the Hessian's diagonal, with the long points' terms UU' added by Woodbury."""
    m = P.shape[1]
    if long.sum() * m > _MOST_STIFF:
        long = np.zeros_like(long)
    scale = np.repeat(1 / (alpha + ((P * (1 - P)).mean(axis=1) * ~long) @ R**2), m)
    if not long.any():
        return scale.__mul__
    # Diag p - pp' is the sum over classes of p_c (e_c - p)(e_c - p)'.
    roots = (np.eye(m) - P[long, :, None]) * np.sqrt(P[long, None, :])
    U = np.einsum("jr,jdc->rdjc", R[long], roots).reshape(len(scale), -1)
    root = np.sqrt(scale)
    basis, values, _ = np.linalg.svd(root[:, None] * U, full_matrices=False)
    cut = basis * (values**2 / (1 + values**2))
    return lambda g: root * (root * g - cut @ (basis.T @ (root * g)))
