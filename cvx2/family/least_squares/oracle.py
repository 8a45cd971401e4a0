"""Least squares with an output kernel for a general solver."""

from typing import Any

import numpy as np

from cvx2.core.oracle import oracle_of
from cvx2.family.adapter import FactorOracle, reference
from cvx2.family.least_squares.problem import LeastSquaresProblem
from cvx2.numerics.arrays import Array
from cvx2.numerics.factors import kernel_factor


@oracle_of(LeastSquaresProblem)
class LeastSquaresOracle(FactorOracle[LeastSquaresProblem]):
    def state(self) -> Any:
        problem, Q = self.problem, self.problem.outputs_kernel
        self._G = G = np.eye(len(problem.outputs)) if Q is None else kernel_factor(Q.matrix)[0]
        return reference("least_squares").primal(self.factor.R, problem.targets @ G, problem.alpha)

    def read(self, solved: Any) -> tuple[Array, Array]:
        R, G = self.factor.R, self._G
        W = solved["W"][: R.shape[1], : G.shape[1]] @ np.linalg.pinv(G)
        return self.public(W), self.problem.targets - R @ W
