"""Convex clustering for a general solver."""

from typing import Any

import numpy as np

from cvx2.core.oracle import oracle_of
from cvx2.family.adapter import FactorOracle, reference
from cvx2.family.clustering.problem import ClusteringDual, ClusteringProblem, Factors
from cvx2.numerics.spectral import psd_factor


@oracle_of(ClusteringProblem)
class ClusteringOracle(FactorOracle[ClusteringProblem]):
    def state(self) -> Any:
        problem = self.problem
        settings = problem.alpha, problem.lo, problem.hi, problem.loss
        return reference("clustering").relaxation(self.factor.R, *settings)

    def read(self, solved: Any) -> tuple[Factors | None, ClusteringDual | None]:
        t, G = self.problem.t, solved["G"]
        if not np.isfinite(G).all():
            return None, None
        root, E = psd_factor(G), np.zeros((t, t))
        E[np.triu_indices(t, 1)] = solved["E"] / 2
        dual = ClusteringDual(solved["O"], E + E.T, solved["w"], -solved["y"])
        return Factors(root[:t], self.public(root[t:])), dual
