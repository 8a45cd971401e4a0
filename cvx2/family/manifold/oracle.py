"""Manifold learning for a general solver."""

from typing import Any

from cvx2.core.oracle import Oracle, oracle_of
from cvx2.family.adapter import reference
from cvx2.family.manifold.problem import ManifoldProblem
from cvx2.numerics.arrays import Array


@oracle_of(ManifoldProblem)
class ManifoldOracle(Oracle[ManifoldProblem]):
    def state(self) -> Any:
        problem = self.problem
        return reference("manifold").relaxation(problem.t, problem.edges, problem.d, problem.alpha)

    def read(self, solved: Any) -> tuple[Array, Array]:
        return solved["G"], solved["z"]
