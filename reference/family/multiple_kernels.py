"""Multiple kernel learning."""

import cvxpy as cp
import numpy as np

from reference.family.statement import Statement, root


def primal(kernels: np.ndarray, y: np.ndarray, loss: str, beta: float, gamma: float) -> Statement:
    """Minimise L(sum_j F_j v_j) + (beta/2) sum_j |v_j|^2/mu_j + gamma 1'mu, over 0 <= mu <= 1."""
    factors = [root(K) for K in kernels]
    v = [cp.Variable(F.shape[1]) for F in factors]
    f = cp.Variable(len(y))
    mu = cp.Variable(len(v), nonneg=True)
    size = cp.Variable(len(v))
    fit = f - sum(F @ v_j for F, v_j in zip(factors, v, strict=True)) == 0
    sizes = [size[j] >= cp.quad_over_lin(v_j, mu[j]) for j, v_j in enumerate(v)]
    L = cp.sum(cp.pos(1 - cp.multiply(y, f))) if loss == "hinge" else cp.sum_squares(f - y) / 2
    objective = cp.Minimize(L + beta / 2 * cp.sum(size) + gamma * cp.sum(mu))
    return Statement(objective, [fit, mu <= 1, *sizes], mu=mu, f=f, c=fit)
