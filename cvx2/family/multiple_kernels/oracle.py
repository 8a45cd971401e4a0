"""Multiple kernel learning for a general solver."""

from typing import Any

import numpy as np

from cvx2.core.oracle import Oracle, oracle_of
from cvx2.family.adapter import reference
from cvx2.family.multiple_kernels.problem import Combination, MultipleKernelProblem
from cvx2.numerics.arrays import Array


@oracle_of(MultipleKernelProblem)
class MultipleKernelOracle(Oracle[MultipleKernelProblem]):
    def state(self) -> Any:
        problem = self.problem
        settings = problem.loss, problem.beta, problem.gamma
        return reference("multiple_kernels").primal(problem.kernels, problem.y, *settings)

    def read(self, solved: Any) -> tuple[Combination | None, Array]:
        """Of the coefficients that give the solver's own f, try those nearest to its multiplier."""
        mu, f, c = solved["mu"].clip(0, 1), solved["f"], solved["c"] / self.problem.beta
        K = np.tensordot(mu, self.problem.kernels, 1)
        for cut in (1e-6, 1e-12) if np.isfinite(f).all() else ():
            self.best.offer(Combination(mu, c + np.linalg.lstsq(K, f - K @ c, cut)[0]), None)
        return Combination(mu, c), solved["c"]
