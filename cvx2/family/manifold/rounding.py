"""From the relaxed Gram matrix to coordinates, judged by the unrelaxed objective."""

import numpy as np

from cvx2.family.manifold import graph
from cvx2.family.manifold.problem import ManifoldProblem
from cvx2.numerics.arrays import Array
from cvx2.numerics.embedding import embed, embed_factor
from cvx2.numerics.lbfgs import minimise
from cvx2.numerics.rows import row_dots

_SPARE_COLUMNS = 3
_STEPS = 300


def partition_loss(problem: ManifoldProblem, G: Array, m: int) -> float:
    """L(G) + alpha (the sum of the t - m smallest eigenvalues - the sum of the m largest)."""
    return problem.objective(G) + 2 * problem.alpha * float(np.linalg.eigvalsh(G)[:-m].sum())


def refined(problem: ManifoldProblem, G: Array, m: int) -> tuple[Array, float]:
    """Coordinates in m dimensions, and the partition loss of the Gram matrix they are cut from.

    That is G, or a local descent from G's leading eigenvectors if it ends lower.
    """
    start, B = embed(G, m + _SPARE_COLUMNS), graph.incidence(problem.edges, problem.t)
    penalties, Bt = problem.alpha * np.repeat([-1, 1], [m, _SPARE_COLUMNS]), B.T

    def centred(x: Array) -> Array:
        V = x.reshape(start.shape)
        return V - V.mean(axis=0)

    def function(x: Array) -> tuple[float, Array]:
        V = centred(x)
        E = B @ V
        residuals = row_dots(E, E) - problem.d
        value = residuals @ residuals / 2 + np.vdot(V * penalties, V)
        return float(value), 2 * (Bt @ (residuals[:, None] * E) + V * penalties).ravel()

    V = centred(minimise(function, start.ravel(), steps=_STEPS))
    before, after = (partition_loss(problem, gram, m) for gram in (G, V @ V.T))
    return (embed_factor(V, m), after) if after < before else (start[:, :m], before)
