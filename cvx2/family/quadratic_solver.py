"""The solver of the large-margin models: ADMM on their quadratic programme over simplices."""

import numpy as np

from cvx2.arrays import Array
from cvx2.family.base import Candidates
from cvx2.family.quadratic import SignedProblem
from cvx2.family.supervised import MulticlassProblem
from cvx2.numerics import simplex_qp
from cvx2.numerics.factors import LONGEST, factor, kernel_factor
from cvx2.numerics.simplex_qp import Block, Simplices
from cvx2.status import Status

_QUIET_ITERATIONS = 100  # the most that pass between two certificates
# A very long point's margin is widened by this share of tol, in units of its shrunk row: the
# least violation would otherwise be multiplied by its length.
_CLEARANCE = 1e-3


def candidates(problem: SignedProblem | MulticlassProblem, tol: float) -> Candidates:
    """ADMM. Its own bracket says when an iterate is worth the certificate's time."""
    made = factor(problem.data, problem.alpha, LONGEST)
    shrink, totals = made.shrink[:, None], made.loss_weights[:, None]
    C, G, feasible = _programme(problem, totals)
    C = C * (1 / shrink + _CLEARANCE * tol * (shrink > totals))
    offered_gap, offered_at = np.inf, 0
    for result in simplex_qp.iterates(C, made.R, G, problem.alpha, feasible):
        gap, iteration = result.bracket.gap, result.iterations
        due = iteration >= min(simplex_qp.MAX_ITERATIONS, offered_at + _QUIET_ITERATIONS)
        if due or gap <= max(tol, offered_gap / 10):
            offered_gap, offered_at = gap, iteration
            W = result.W if G is None else result.W @ (G / (G * G).sum(axis=0)).T
            yield made.to_public(W), result.D / shrink
        else:
            yield None
    return Status.ITERATION_LIMIT


def _programme(
    problem: SignedProblem | MulticlassProblem, totals: Array
) -> tuple[Array, Array | None, Simplices]:
    """C, a factor of the output kernel, and the feasible set with these masses for its rows."""
    if isinstance(problem, MulticlassProblem):
        Y = problem.Y
        return Y - 1, None, Simplices((Block(sign=-1, total=totals),), offset=Y * totals)
    C, Q = problem.signs, problem.outputs_kernel
    blocks = tuple(Block(sign * C > 0, sign, at_most=True, total=totals) for sign in (1, -1))
    return C, None if Q is None else kernel_factor(Q.matrix)[0], Simplices(blocks)
