"""Multi-class logistic regression on features R with about orthogonal columns."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.linalg import norm
from scipy.sparse.linalg import LinearOperator, cg

from cvx2.numerics.arrays import Array
from cvx2.numerics.ball import Bracket

_NEWTON_STEPS = 60
_MOST_STIFF = 200  # directions of rows of large norm that the preconditioner treats exactly


def losses(Z: Array, Y: Array) -> tuple[Array, Array]:
    """log sum_c exp Z_jc - Y_j . Z_j for each row, and the softmax of Z."""
    Z = Z - Z.max(axis=1, keepdims=True)
    P = np.exp(Z)
    sums = P.sum(axis=1)
    return np.log(sums) - np.vecdot(Z, Y), P / sums[:, None]


def objective(R: Array, Y: Array, alpha: float, w: Array, x: Array) -> tuple[float, Array]:
    """The losses of RW weighted by w, plus alpha |W|^2/2, and the gradient. x is W, flattened."""
    values, P = losses(R @ x.reshape(-1, Y.shape[1]), Y)
    gradient = (R.T @ ((P - Y) * w[:, None])).ravel() + alpha * x
    return float(w @ values + alpha * (x @ x) / 2), gradient


def preconditioner(R: Array, P: Array, alpha: float, long: Array) -> Callable[[Array], Array]:
    """The inverse of the Hessian's diagonal plus UU', the terms of the rows of large norm."""
    m = P.shape[1]
    if long.sum() * m > _MOST_STIFF:
        long = np.zeros_like(long)
    scale = np.repeat(1 / (alpha + ((P * (1 - P)).mean(axis=1) * ~long) @ R**2), m)
    if not long.any():
        return scale.__mul__
    # Diag p - pp' is the sum over classes of p_c (e_c - p)(e_c - p)'.
    roots = (np.eye(m) - P[long, :, None]) * np.sqrt(P[long, None, :])
    U = np.einsum("jr,jdc->rdjc", R[long], roots).reshape(len(scale), -1)
    root = np.sqrt(scale)
    basis, values, _ = np.linalg.svd(root[:, None] * U, full_matrices=False)
    cut = basis * (values**2 / (1 + values**2))
    return lambda g: root * (root * g - cut @ (basis.T @ (root * g)))


class Regression:
    """Weighted logistic regression, with the same interface as `MarginQP`.

    After `solve`, W and X are the witnesses of the bracket that it returned.
    """

    def __init__(self, R: Array, Y: Array, alpha: float, w: Array) -> None:
        self._data = (R, Y, alpha, w)
        self.W = np.zeros((R.shape[1], Y.shape[1]))

    def solve(self, done: Callable[[Bracket], bool]) -> Bracket:
        """Newton's method, by conjugate gradients. At X = softmax(RW), the gap is exactly
        |gradient|^2/(2 alpha)."""
        R, Y, alpha, w = self._data
        function = partial(objective, *self._data)
        x = self.W.ravel()
        value, gradient = function(x)
        for step in range(_NEWTON_STEPS + 1):
            self.W = x.reshape(self.W.shape)
            self.X = P = losses(R @ self.W, Y)[1]
            bracket = Bracket(max(0.0, value - gradient @ gradient / (2 * alpha)), value)
            if done(bracket) or not gradient.any() or step == _NEWTON_STEPS:
                break
            scale = np.repeat(1 / (alpha + ((P * (1 - P)).mean(axis=1) * w) @ R**2), Y.shape[1])
            hessian, inverse = (
                LinearOperator((len(x),) * 2, times, dtype=float)
                for times in (partial(self._curved, P), scale.__mul__)
            )
            move = cg(hessian, -gradient, rtol=1e-3, maxiter=200, M=inverse)[0]
            for _ in range(40):
                new_value, new_gradient = function(x + move)
                # Near the end the value is level to rounding, and the gradient decides.
                level = new_value <= value * (1 + 1e-14)
                if new_value < value or (level and norm(new_gradient) < norm(gradient) / 2):
                    break
                move /= 2
            else:
                break
            x = x + move
            value = new_value
            gradient = new_gradient
        return bracket

    def _curved(self, P: Array, x: Array) -> Array:
        R, _, alpha, w = self._data
        Z = R @ x.reshape(self.W.shape)
        return (R.T @ (w[:, None] * P * (Z - np.vecdot(P, Z)[:, None]))).ravel() + alpha * x
