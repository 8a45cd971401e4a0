"""Multi-label classification: the CSRL primal, and LM-K as the talk states it."""

from collections.abc import Callable

import cvxpy as cp
import numpy as np

from reference.family.statement import Statement, columns, root
from reference.losses import across


def csrl(F: np.ndarray, Y: np.ndarray, a: float) -> Statement:
    """Minimise a(|W|^2 + |u|^2)/2 plus each point's worst hinge over its on and its off labels."""
    F = columns(F)
    t, L = Y.shape
    W = cp.Variable((F.shape[1], L))
    u = cp.Variable(F.shape[1])
    xi = cp.Variable(t, nonneg=True)
    zeta = cp.Variable(t, nonneg=True)
    margins = F @ W - across(F @ u, L)
    on = across(xi, L) >= cp.multiply(Y, 1 - margins)
    off = across(zeta, L) >= cp.multiply(1 - Y, 1 + margins)
    objective = a * (cp.sum_squares(W) + cp.sum_squares(u)) / 2 + cp.sum(xi) + cp.sum(zeta)
    return Statement(cp.Minimize(objective), [on, off], W=W, u=u, on=on, off=off)


def stacked(Y: np.ndarray) -> np.ndarray:
    """S = [I; Y; 1 - Y]."""
    return np.vstack([np.eye(Y.shape[1]), Y, 1 - Y])


def lmk(
    F: np.ndarray, Y: np.ndarray, a: float, eta: Callable[[np.ndarray, np.ndarray], np.ndarray]
) -> Statement:
    """Maximise 1'(O + G)r - tr((O - G)'K(O - G)(Q + rr'))/(2a), with Q = eta(S, S).

    This is the slide's objective over t + 1, and eta is scaled to 1 on single labels.
    """
    t, L = Y.shape
    S = stacked(Y)
    Q = eta(S, S)
    Q = Q / Q.diagonal()[:L].mean()
    r = Q.sum(axis=1) / (t + 1)
    O = cp.Variable((t, len(S)), nonneg=True)
    G = cp.Variable((t, len(S)), nonneg=True)
    factor = root(Q + np.outer(r, r))
    E = cp.Variable((t, factor.shape[1]))  # named, so that no Kronecker product is formed
    constraints = [
        (O - G) @ factor == E,
        O @ r <= 1,
        G @ r <= 1,
        cp.sum(cp.multiply(O, Q[L + t :])) == 0,
        cp.sum(cp.multiply(G, Q[L : L + t])) == 0,
    ]
    objective = cp.sum((O + G) @ r) - cp.sum_squares(columns(F).T @ E) / (2 * a)
    return Statement(cp.Maximize(objective), constraints, D=cp.multiply(O - G, r[None, :]))
