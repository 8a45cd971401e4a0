"""Robust regression (CvxBndL2): the convex relaxation, its certificate and its solver."""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg.lapack import dposv

from cvx2.arrays import EPS, Array
from cvx2.family.base import Candidates, KernelProblem, targets, weight
from cvx2.numerics.barrier import Centre, central_path, definite_inverse, log_det, smooth_hinge
from cvx2.numerics.spectral import psd_factor, top_eigenpairs, validated_kernel
from cvx2.validation import real_matrix

_HUGE = 1e3  # the size of a point, in units of an inlier's residual


class RobustDual(NamedTuple):
    v: Array  # minus twice the residuals
    w: Array  # for p = M1


class _Scaled(NamedTuple):
    """The data with point i divided by its size s_i >= 1, so that no outlier can overflow."""

    s: Array
    A: Array  # K/(2a)
    y: Array


class RobustProblem(KernelProblem):
    """The relaxation of minimising J(u) = sum_i min(1, (x_i'u - y_i)^2 + alpha |u|^2/2):

        minimise  t - 1'p + (p o y)'(D(p) + (2/alpha) K o M)^+ (p o y)
        over      M PSD,  tr M <= 1,  p = M1,  0 <= p <= 1

    X and y are used as given, so divide both by the largest residual that an inlier may have.
    `primal` is M, whose row sums are the relaxed inlier weights, and `dual` is (v, w).
    """

    MAX_POINTS = 1500
    floor = 0.01  # an outlier costs 1, and the optimum is 0 for y = 0
    y: Array
    alpha: float

    def __init__(self, X: Any, y: Any, *, alpha: float = 0.02) -> None:
        super().__init__(X)
        self._set(y=targets(y, self.t), alpha=weight("alpha", alpha))

    def _validated_kernel(self, K: Any) -> tuple[Array, Array]:
        """Factor at unit scale: beside one huge point, the others would pass for rounding."""
        single = getattr(K, "dtype", None) == np.float32
        K = real_matrix("the kernel K", K.toarray() if hasattr(K, "toarray") else K)
        if K.shape[0] != K.shape[1]:
            return super()._validated_kernel(K)  # which says what is wrong
        squares = np.abs(K.diagonal())
        sizes = np.sqrt(np.maximum(squares, np.median(squares) or 1.0))
        unit = (K / np.outer(sizes, sizes)).astype(np.float32 if single else np.float64)
        unit, R = validated_kernel("the kernel K (with large rows scaled down)", unit)
        return unit * np.outer(sizes, sizes), R * sizes[:, None]

    @property
    def _factor(self) -> Array:
        return self._features.R if self.X is None else self.X

    @cached_property
    def _scaled(self) -> _Scaled:
        F = self._factor / math.sqrt(2 * self.alpha)
        s = np.maximum(np.maximum(np.linalg.norm(F, axis=1), np.abs(self.y)), 1.0)
        F /= s[:, None]
        return _Scaled(s, F @ F.T, self.y / s)

    def _trivial(self) -> tuple[Array, RobustDual]:
        return np.zeros((self.t, self.t)), RobustDual(np.zeros(self.t), np.zeros(self.t))

    def _feasible(self, M: Array) -> Array:
        used = np.ix_(*2 * [M.diagonal() > 0])  # a row of zeros is a plain outlier, and stays one
        block, M = (M + M.T)[used] / 2, np.zeros(M.shape)
        if block.size and log_det(block) == -math.inf:
            V = psd_factor(block)
            block = V @ V.T
        # A little more on the diagonal keeps the objective's matrix safely definite.
        M[used] = block + np.diag(np.maximum(-block.sum(axis=1), 0) + 8 * self.t * EPS)
        return M / max(1.0, M.trace(), M.sum(axis=1).max())

    def _objective(self, M: Array) -> float:
        s, A, y = self._scaled
        p = M.sum(axis=1)
        _, solution, info = dposv(np.diag(p / s / s + (p == 0)) + 4 * A * M, p * y)
        return float(np.sum(1 - p) + (p * y) @ solution) if info == 0 else math.inf

    def _bound(self, dual: RobustDual) -> float:
        """t - rho - sum (q)+, with the least rho that makes S semidefinite."""
        barrier = _Barrier(self._scaled)
        x = np.concatenate([dual.v * self._scaled.s, dual.w, [0.0]])
        rho = max(0.0, top_eigenpairs(-barrier.slack(x), 1)[0][0])
        return float(self.t - rho - np.maximum(barrier.q(x), 0).sum())


class _Barrier:
    """The dual, as: minimise rho + sum (q)+ with rho >= 0 and S PSD, over x = (s o v, w, rho)."""

    def __init__(self, data: _Scaled) -> None:
        self.A, self.y, self.bend = data.A, data.y, 0.5 / data.s / data.s

    def split(self, x: Array) -> tuple[Array, Array, float]:
        t = len(self.y)
        return x[:t], x[t:-1], x[-1]

    def q(self, x: Array) -> Array:
        """1 + w + v o y + v o v/4."""
        v, w, _ = self.split(x)
        return 1 + w + v * (self.y + self.bend * v / 2)

    def slack(self, x: Array) -> Array:
        """S = rho I + sym(w1') - D(v)AD(v)."""
        v, w, rho = self.split(x)
        S = np.add.outer(w / 2, w / 2) - self.A * np.outer(v, v)
        S.flat[:: len(S) + 1] += rho
        return S

    def value(self, x: Array, mu: float) -> float:
        rho = x[-1]
        if not rho > 0 or (volume := log_det(self.slack(x))) == -math.inf:
            return math.inf
        return float(rho + smooth_hinge(self.q(x), mu).value - mu * (volume + math.log(rho)))

    def derivatives(self, x: Array, mu: float) -> tuple[Array, Array, Array]:
        (v, _, rho), t = self.split(x), len(self.y)
        Z, B = definite_inverse(self.slack(x)), v[:, None] * self.A
        z, ZB = Z.sum(axis=1), Z @ B
        iv, iw = slice(t), slice(t, 2 * t)

        # The derivatives of -log det S - log rho.
        inner = np.concatenate([2 * ZB.diagonal(), -z, [-Z.trace() - 1 / rho]])
        H = np.empty((2 * t + 1, 2 * t + 1))
        H[iv, iv] = 2 * (Z * (B.T @ ZB + self.A) + ZB * ZB.T)
        H[iw, iw] = (z.sum() * Z + np.outer(z, z)) / 2
        H[iv, iw] = -(z @ B)[:, None] * Z - z[:, None] * ZB.T
        H[iw, iv] = H[iv, iw].T
        last = [-2 * (Z * ZB).sum(axis=0), Z @ z, [np.vdot(Z, Z) + rho**-2]]
        H[-1] = H[:, -1] = np.concatenate(last)
        H *= mu

        _, p, curvature, drift = smooth_hinge(self.q(x), mu)
        dq, i = self.y + self.bend * v, np.arange(t)
        H[i, i] += curvature * dq**2 + p * self.bend
        H[i, t + i] += curvature * dq
        H[t + i, i] += curvature * dq
        H[t + i, t + i] += curvature
        gradient = mu * inner + np.concatenate([p * dq, p, [1.0]])
        return gradient, H, inner + np.concatenate([drift * dq, drift, [0.0]])

    def multiplier(self, centre: Centre) -> Array:
        """M = mu S^-1, to first order in the Newton step, which makes it very nearly feasible."""
        Z = definite_inverse(self.slack(centre.x))
        dv, dw, drho = self.split(centre.step)
        half = dw[:, None] / 2 - self.A * np.outer(dv, self.split(centre.x)[0])
        return centre.mu * (Z - Z @ (half + half.T + drho * np.eye(len(Z))) @ Z)


def candidates(problem: RobustProblem, tol: float) -> Candidates:
    """Follow the central path of the dual."""
    barrier, t, s = _Barrier(problem._scaled), problem.t, problem._scaled.s
    for centre in central_path(barrier, np.append(np.zeros(2 * t), t), 1.0):
        if centre is None:
            yield None
            continue
        (v, w, _), M = barrier.split(centre.x), barrier.multiplier(centre)
        yield M, RobustDual(v / s, w)
        # A huge point needs a weight below the rounding error of its row sum: try exactly 0.
        dropped = (s > _HUGE) & (np.maximum(M.sum(axis=1), t * M.diagonal()) < centre.mu**0.5)
        if dropped.any():
            yield M * np.outer(~dropped, ~dropped), None
    return None
