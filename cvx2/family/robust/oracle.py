"""Robust regression for a general solver."""

from typing import Any

from cvx2.core.oracle import Oracle, oracle_of
from cvx2.family.adapter import reference
from cvx2.family.robust.problem import RobustDual, RobustProblem
from cvx2.numerics.arrays import Array


@oracle_of(RobustProblem)
class RobustOracle(Oracle[RobustProblem]):
    def state(self) -> Any:
        problem = self.problem
        return reference("robust").relaxation(problem.kernel.mid, problem.y, problem.alpha)

    def read(self, solved: Any) -> tuple[Array, RobustDual]:
        return solved["M"], RobustDual(2 * solved["schur"][-1, :-1], solved["sums"])
