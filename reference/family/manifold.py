"""Manifold learning: the convex relaxation of the partition regulariser."""

import cvxpy as cp
import numpy as np

from reference.family.statement import Statement


def partition(G: np.ndarray, m: int, a: float) -> float:
    """a (the sum of the t - m smallest eigenvalues - the sum of the m largest)."""
    values = np.linalg.eigvalsh(G)
    return float(a * (values[:-m].sum() - values[-m:].sum()))


def relaxation(t: int, edges: np.ndarray, d: np.ndarray, a: float) -> Statement:
    """Minimise the edges' squared error less a tr G, over PSD G with G1 = 0.

    G1 = 0 would leave no interior, so the variable is the Gram matrix P of the points as seen
    from the last one, and G is P centred.
    """
    free = cp.Variable((t - 1, t - 1), PSD=True)
    i, j = edges.T
    pad = np.eye(t, t - 1)
    P = pad @ free @ pad.T
    residuals = cp.Variable(len(d))
    lengths = P[i, i] + P[j, j] - 2 * P[i, j] - d - residuals == 0
    trace = cp.trace(P) - cp.sum(P) / t
    centring = np.eye(t) - 1 / t
    objective = cp.Minimize(cp.sum_squares(residuals) / 2 - a * trace)
    return Statement(objective, [lengths], G=centring @ P @ centring, z=lengths)
