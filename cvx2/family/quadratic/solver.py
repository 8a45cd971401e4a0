"""The solver of the large-margin models: ADMM on their quadratic programme over simplices."""

from collections.abc import Callable

import numpy as np

from cvx2.core.problem import KernelProblem
from cvx2.core.solving import Best, Candidates, solver_of
from cvx2.core.status import Status
from cvx2.family.quadratic.problem import SignedProblem
from cvx2.numerics import simplex_qp
from cvx2.numerics.arrays import Array
from cvx2.numerics.factors import LONGEST, factor, kernel_factor
from cvx2.numerics.simplex_qp import Block, Simplices

_QUIET_ITERATIONS = 100  # the most that pass between two certificates
# A very long point's margin is widened by this share of tol, in units of its shrunk row: the
# least violation would otherwise be multiplied by its length.
_CLEARANCE = 1e-3


@solver_of(SignedProblem)
def candidates(problem: SignedProblem, best: Best) -> Candidates:
    """A row of D has a simplex for each of its two signs."""
    C, Q = problem.signs, problem.outputs_kernel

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
    """G is a factor of the output kernel, and `feasible` gives D's set from the masses of its rows.

    The method's own bracket says when an iterate is worth the certificate's time.
    """
    made = factor(problem.data, problem.alpha, LONGEST)
    shrink, totals = made.shrink[:, None], made.loss_weights[:, None]
    C = C * (1 / shrink + _CLEARANCE * tol * (shrink > totals))
    offered_gap, offered_at = np.inf, 0
    for result in simplex_qp.iterates(C, made.R, G, problem.alpha, feasible(totals)):
        gap, iteration = result.bracket.gap, result.iterations
        due = iteration >= min(simplex_qp.MAX_ITERATIONS, offered_at + _QUIET_ITERATIONS)
        if due or gap <= max(tol, offered_gap / 10):
            offered_gap, offered_at = gap, iteration
            W = result.W if G is None else result.W @ (G / (G * G).sum(axis=0)).T
            yield made.to_public(W), result.D / shrink
        else:
            yield None
    return Status.ITERATION_LIMIT
