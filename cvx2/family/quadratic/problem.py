"""The large-margin models, whose duals are all one quadratic programme over simplices."""

import numpy as np

from cvx2.core.problem import KernelProblem
from cvx2.numerics import margins
from cvx2.numerics.arrays import Array
from cvx2.numerics.ball import Ball, total_above
from cvx2.numerics.data import Kernel


class SignedProblem(KernelProblem[Array, Array]):
    """Maximise <C, D> - tr(D'KDQ)/(2 alpha), where C holds -1, 0 and 1, D has C's signs, and
    in each row of D the entries of either sign have a mass of at most 1.

    `dual` is D. `primal` is a matrix A of weights, whose scores are XAQ or KAQ.
    """

    signs: Array  # C
    outputs_kernel: Kernel | None = None  # Q, where None stands for the identity

    def trivial(self) -> tuple[Array, Array]:
        return self.no_weights(self.signs.shape[1]), np.zeros(self.signs.shape)

    def objective(self, A: Array) -> float:
        shortfalls, cost = self._terms(A)
        return float((cost + total_above(self._losses(shortfalls.upper))).upper)

    def objective_below(self, A: Array) -> float:
        shortfalls, cost = self._terms(A)
        return float((cost + Ball(self._losses(shortfalls.lower)).sum()).lower)

    def _terms(self, A: Array) -> tuple[Ball, Ball]:
        Q, responses = self.outputs_kernel, self.data.responses(A)
        scores = responses if Q is None else Q.responses(responses.T).T
        return 1.0 - scores * self.signs, self.data.weight_norm(A, responses, Q) * self.alpha / 2

    def _losses(self, shortfalls: Array) -> Array:
        C = self.signs
        return np.array([shortfalls.max(axis=1, where=sign == C, initial=0.0) for sign in (1, -1)])

    def bound(self, D: Array) -> float:
        C = self.signs
        up, down = (margins.within_unit_mass((D * s).clip(0) * (s == C)) for s in (1, -1))
        size = self.data.dual_norm(up - down, self.outputs_kernel)
        return float((Ball(up + down).sum() - size / (2 * self.alpha)).lower)
