"""A network with a softmax hidden layer: its objective, and cvx2's convex relaxation of it.

F is any matrix with K = FF'. y holds class numbers, with -1 for an unlabelled point.
"""

from collections.abc import Iterator

import cvxpy as cp
import numpy as np

from reference.family.statement import Statement, columns
from reference.losses import one_hot, softmax_loss


def network(
    F: np.ndarray, y: np.ndarray, m: int, units: np.ndarray, a: float, b: float, gamma: float
) -> Statement:
    """The best weights W and V for the network in which point j has the unit `units[j]`.

    Each layer pays the softmax loss: the first for choosing that unit, and the second for the
    class that the unit gives.
    """
    F = columns(F)
    Phi = np.eye(units.max() + 1)[units]
    labelled, Y = one_hot(y, m)
    W = cp.Variable((F.shape[1], Phi.shape[1]))
    V = cp.Variable((m, Phi.shape[1]))
    first = softmax_loss(F @ W, Phi) + a / 2 * cp.sum_squares(W)
    second = softmax_loss(Phi[labelled] @ V.T, Y) + b / 2 * cp.sum_squares(V)
    return Statement(cp.Minimize(first + gamma * second), [], W=W, V=V)


def partitions(t: int) -> Iterator[np.ndarray]:
    """Every way to give t points units, with the units numbered in the order of their first use."""
    if t == 1:
        yield np.zeros(1, int)
        return
    for units in partitions(t - 1):
        for unit in range(units.max() + 2):
            yield np.append(units, unit)


def relaxation(F: np.ndarray, y: np.ndarray, m: int, a: float, b: float, gamma: float) -> Statement:
    """In the Gram matrix G of the rows of [H; W; V], with N = HH' >= 0 and diag N = 1.

    For each other point i, point j's loss xi_j is at least n log(1 + exp(d/n)), where
    d = (FW)_j . (h_i - h_j) and n = 1 - N_ij. That is n exp(-xi/n) + n exp((d - xi)/n) <= n.
    """
    t = len(F)
    F = columns(F)
    r = F.shape[1]
    labelled, Y = one_hot(y, m)
    G = cp.Variable((t + r + m,) * 2, PSD=True)
    N = G[:t, :t]
    xi = cp.Variable(t, nonneg=True)
    B = cp.Variable(Y.shape)
    parts = {"diagonal": G[np.arange(t), np.arange(t)] == 1, "scores": G[labelled, t + r :] == B}
    if t > 1:
        j, i = np.nonzero(1 - np.eye(t))
        responses = F @ G[t : t + r, :t]  # entry (j, i) is (FW)_j . h_i
        d = responses[j, i] - responses[j, j]
        n = 1 - N[j, i]
        u = cp.Variable(len(j))
        v = cp.Variable(len(j))
        parts["own"] = cp.ExpCone(-xi[j], n, u)
        parts["rival"] = cp.ExpCone(d - xi[j], n, v)
        parts["total"] = u + v <= n
        parts["pairs"] = N[np.triu_indices(t, 1)] >= 0
    decay = np.repeat([0, a, gamma * b], [t, r, m])
    cost = cp.sum(xi) + gamma * softmax_loss(B, Y) + decay @ cp.diag(G) / 2
    return Statement(cp.Minimize(cost), list(parts.values()), G=G, **parts)


def multipliers(solved: Statement, gamma: float) -> tuple[np.ndarray, ...]:
    """From a solved relaxation: Omega, Q = Omega o p, Lambda - Y, P, and a rough z."""
    z = solved["diagonal"]
    t = len(z)
    own = np.zeros((t, t))
    Q = np.zeros((t, t))
    P = np.zeros((t, t))
    if t > 1:
        others = np.nonzero(1 - np.eye(t))
        own[others] = -solved.cone_multipliers("own")[0]
        Q[others] = -solved.cone_multipliers("rival")[0]
        P[np.triu_indices(t, 1)] = solved["pairs"] / 2
    Omega = own + Q
    return Omega + np.diag(1 - Omega.sum(axis=1)), Q, solved["scores"] / gamma, P + P.T, z
