"""The solver of manifold learning: a barrier method on the dual."""

import numpy as np

from cvx2.core.solving import Best, Candidates
from cvx2.family.manifold.problem import ManifoldProblem, centred
from cvx2.numerics.arrays import Array
from cvx2.numerics.barrier import central_path, definite_inverse, log_det


class _Barrier:
    """The negated dual objective, |z|^2/2 + z'd, with a log barrier that keeps the slack PSD."""

    def __init__(self, problem: ManifoldProblem) -> None:
        self.problem = problem

    def value(self, z: Array, mu: float) -> float:
        return float(z @ (z / 2 + self.problem.d)) - mu * log_det(self.problem.slack(z))

    def inverse(self, z: Array) -> Array:
        return centred(definite_inverse(self.problem.slack(z)))

    def derivatives(self, z: Array, mu: float) -> tuple[Array, Array, Array]:
        i, j = self.problem.edges.T
        Z = self.inverse(z)
        ZB = Z[:, i] - Z[:, j]
        H = ZB[i]
        H -= ZB[j]
        lengths = H.diagonal().copy()
        H *= H
        H *= mu
        H.flat[:: len(H) + 1] += 1
        return z + self.problem.d - mu * lengths, H, -lengths


def candidates(problem: ManifoldProblem, best: Best) -> Candidates:
    """Follow the central path of the dual, from equal weights on all edges."""
    barrier = _Barrier(problem)
    z = 2 * problem.alpha / problem.connectivity
    mu = z * (z + 1) * len(problem.d) / problem.t
    for centre in central_path(barrier, np.full(len(problem.d), z), mu):
        if centre is None:
            yield None
        else:
            Z = barrier.inverse(centre.x)
            yield centre.mu * (Z - Z @ problem.laplacian(centre.step) @ Z), centre.x
    return None
