"""The SVM, and the multi-class SVM and logistic regression with and without an output kernel."""

import cvxpy as cp
import numpy as np

from reference.family.statement import Statement, columns, root
from reference.losses import across


def svm(F: np.ndarray, y: np.ndarray, a: float) -> Statement:
    """Minimise sum (1 - y o Fw)+ + a|w|^2/2."""
    F = columns(F)
    w = cp.Variable(F.shape[1])
    xi = cp.Variable(len(y), nonneg=True)
    margins = xi >= 1 - cp.multiply(y, F @ w)
    return Statement(cp.Minimize(cp.sum(xi) + a * cp.sum_squares(w) / 2), [margins], w=w, b=margins)


def svm_kernel_form(K: np.ndarray, y: np.ndarray, a: float) -> Statement:
    """Minimise sum (1 - y o Kc)+ + a c'Kc/2: the representer theorem."""
    c = cp.Variable(len(y))
    loss = cp.sum(cp.pos(1 - cp.multiply(y, K @ c)))
    return Statement(cp.Minimize(loss + a * cp.sum_squares(root(K).T @ c) / 2), [], c=c)


def svm_dual(K: np.ndarray, y: np.ndarray, a: float) -> Statement:
    """Maximise 1'b - (y o b)'K(y o b)/(2a) over 0 <= b <= 1."""
    b = cp.Variable(len(y), nonneg=True)
    quadratic = cp.sum_squares(root(K).T @ cp.multiply(y, b))
    return Statement(cp.Maximize(cp.sum(b) - quadratic / (2 * a)), [b <= 1], b=b)


def multiclass(F: np.ndarray, Y: np.ndarray, a: float, loss: str) -> Statement:
    """Minimise a|W|^2/2 plus the "hinge" or "logistic" loss of Z = FW."""
    F = columns(F)
    t, m = Y.shape
    W = cp.Variable((F.shape[1], m))
    Z = F @ W
    rest = a * cp.sum_squares(W) / 2 - cp.sum(cp.multiply(Z, Y))
    if loss == "logistic":
        return Statement(cp.Minimize(rest + cp.sum(cp.log_sum_exp(Z, axis=1))), [], W=W)
    top = cp.Variable(t)
    margins = across(top, m) >= 1 - Y + Z
    return Statement(cp.Minimize(rest + cp.sum(top)), [margins], W=W, P=margins)


def multiclass_output_form(F: np.ndarray, N: np.ndarray, a: float, loss: str) -> Statement:
    """The same value from N = YY' alone, if Y is one-hot with every class present.

    Over stochastic O, maximise t - <O, N> or entropy(O) - 1'O log(N1), less
    tr((I - O)'K(I - O)N)/(2a).
    """
    t = len(N)
    O = cp.Variable((t, t), nonneg=True)
    if loss == "logistic":
        gain = cp.sum(cp.entr(O)) - cp.sum(O @ np.log(N.sum(axis=1)))
    else:
        gain = t - cp.sum(cp.multiply(O, N))
    quadratic = cp.sum_squares(columns(F).T @ (np.eye(t) - O) @ root(N))
    return Statement(cp.Maximize(gain - quadratic / (2 * a)), [cp.sum(O, axis=1) == 1], O=O)
