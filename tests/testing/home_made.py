"""Solvers of (20) written from the mathematics in CVXPY, each with one slip. None calls cvx2."""

import cvxpy as cp
import numpy as np


def solve(p, slip=None, *, alpha=1.0, beta=1.0, gamma=1.0):
    """`alpha`, `beta` and `gamma` are factors by which it gets those weights wrong."""
    X, y, m, k = p.X, p.y, p.n_classes, 1 if slip == "never reads k" else p.k
    if slip == "keeps the labelled rows":
        X, y = X[y >= 0], y[y >= 0]
    elif slip == "counts the classes in y":
        m = max(2, y.max() + 1)
    (t, n), labels = X.shape, y[y >= 0]
    rows = np.arange(len(labels)) if slip == "labels the first rows" else np.flatnonzero(y >= 0)
    if slip == "indexes with -1":
        rows, labels = np.arange(t), y
    Y, G = np.eye(m)[labels], cp.Variable((t + n + m,) * 2, PSD=True)
    N, Z, B = G[:t, :t], G[:t, t:-m] @ X.T, G[rows, t + n :]
    own = N if slip == "does not divide N by k" else N / k
    first = cp.sum(cp.max(Z - own, axis=int(slip == "first max along rows"))) + t - cp.trace(Z)
    hinge = cp.sum(cp.max(1 - Y + B, axis=int(slip != "second max down columns")))
    squares = alpha * p.alpha * cp.trace(G[t:-m, t:-m]), beta * p.beta * cp.trace(G[-m:, -m:])
    second = gamma * p.gamma * (hinge - cp.sum(cp.multiply(Y, B)))
    second += (1 if slip == "misplaces a bracket" else gamma * p.gamma) * squares[1] / 2
    rules = [N[np.diag_indices(t)] == k] + [N >= 0] * (slip != "forgets N >= 0")
    statement = cp.Problem(cp.Minimize(first + squares[0] / 2 + second), rules)
    statement.solve(solver="CLARABEL", canon_backend="SCIPY")
    if slip == "returns one triangle":
        return np.triu(N.value)
    if slip == "multiplies the factor backwards":
        L = np.linalg.cholesky(N.value + 1e-7 * k * np.eye(t))
        return L.T @ L
    return N.value / (k if slip == "returns HH'" else 1)


# The slip, and words that the explanation must hold.
SLIPS = [
    ({"alpha": 2}, "twice the alpha"),
    ({"beta": 0.5}, "half the beta"),
    ({"gamma": 3}, "3 times the gamma"),
    ({"alpha": 0.7}, "0.7 times the alpha"),
    ({"slip": "forgets N >= 0"}, "N >= 0 dropped"),
    ({"slip": "never reads k"}, "k is ignored"),
    ({"slip": "does not divide N by k"}, "N in place of N/k"),
    ({"slip": "returns HH'"}, "rescaled"),
    ({"slip": "keeps the labelled rows"}, "unlabelled rows dropped"),
    ({"slip": "labels the first rows"}, "unlabelled rows come last"),
    ({"slip": "indexes with -1"}, "belong to the last class"),
    ({"slip": "counts the classes in y"}, "absent classes"),
    ({"slip": "first max along rows"}, "first layer's max is over the wrong axis"),
    ({"slip": "second max down columns"}, "second layer's max is over the wrong axis"),
    ({"slip": "misplaces a bracket"}, "loss but not its regulariser"),
    ({"slip": "returns one triangle"}, "one triangle"),
    ({"slip": "multiplies the factor backwards"}, "transposed"),
]
