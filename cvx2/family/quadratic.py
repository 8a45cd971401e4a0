"""The large-margin models, whose duals are all one quadratic programme over simplices."""

import numpy as np

from cvx2.arrays import Array
from cvx2.family.base import Candidates, KernelProblem
from cvx2.numerics import simplex_qp
from cvx2.numerics.simplex_qp import Simplices
from cvx2.status import Status

_QUIET_ITERATIONS = 100  # the most that pass between two certificates


class QuadraticProblem(KernelProblem):
    """Maximise <C, D> - tr(D'KDGG')/(2 alpha) over the D in a product of simplices.

    `dual` is D. `primal` is a matrix A of weights, whose scores are XAGG' or KAGG'. G has
    orthogonal columns, and None stands for the identity.
    """

    alpha: float
    _C: Array
    _G: Array | None = None
    _simplices: Simplices

    def _trivial(self) -> tuple[Array, Array]:
        return self._no_weights(self._C.shape[1]), np.zeros(self._C.shape)

    def _objective(self, A: Array) -> float:
        W, G = self._features.to_private(A), self._G
        W = W if G is None else W @ G
        scores = self._features.R @ (W if G is None else W @ G.T)
        return float(self.alpha * np.vdot(W, W) / 2) + self._simplices.support(self._C - scores)

    def _bound(self, D: Array) -> float:
        D = self._simplices.project(D)
        E = self._features.R.T @ (D if self._G is None else D @ self._G)
        return float(np.vdot(self._C, D) - np.vdot(E, E) / (2 * self.alpha))


def candidates(problem: QuadraticProblem, tol: float) -> Candidates:
    """ADMM. Its own bracket says when an iterate is worth the certificate's time."""
    features, G = problem._features, problem._G
    offered_gap, offered_at = np.inf, 0
    for result in simplex_qp.iterates(problem._C, features.R, G, problem.alpha, problem._simplices):
        gap, iteration = result.bracket.gap, result.iterations
        due = iteration >= min(simplex_qp.MAX_ITERATIONS, offered_at + _QUIET_ITERATIONS)
        if due or gap <= max(tol, offered_gap / 10):
            offered_gap, offered_at = gap, iteration
            W = result.W if G is None else result.W @ (G / (G * G).sum(axis=0)).T
            yield features.to_public(W), result.D
        else:
            yield None
    return Status.ITERATION_LIMIT
