"""The solver of robust regression's relaxation: a barrier method on the dual."""

import math

import numpy as np

from cvx2.core.solving import Best, Candidates
from cvx2.family.robust.problem import RobustDual, RobustProblem
from cvx2.numerics.arrays import Array
from cvx2.numerics.barrier import Centre, central_path, definite_inverse, log_det, smooth_hinge

_HUGE = 1e3  # a point counts as huge above this size, in units of an inlier's largest residual


class _Barrier:
    """The dual, as: minimise rho + sum (q)+ with rho >= 0 and S PSD, over x = (s o v, w, rho).

    Point i is divided by its size s_i >= 1, so that no outlier can overflow. A is then K/(2a).
    """

    def __init__(self, problem: RobustProblem) -> None:
        lengths = problem.data.lengths / math.sqrt(2 * problem.alpha)
        self.s = s = np.maximum(np.maximum(lengths, np.abs(problem.y)), 1.0)
        self.A = problem.kernel.mid / s / s[:, None] / (2 * problem.alpha)
        self.y = problem.y / s
        self.bend = 0.5 / s / s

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
        v, _, rho = self.split(x)
        t = len(self.y)
        Z = definite_inverse(self.slack(x))
        B = v[:, None] * self.A
        z = Z.sum(axis=1)
        ZB = Z @ B
        iv = slice(t)
        iw = slice(t, 2 * t)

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
        dq = self.y + self.bend * v
        i = np.arange(t)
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


def candidates(problem: RobustProblem, best: Best) -> Candidates:
    """Follow the central path of the dual."""
    barrier = _Barrier(problem)
    t = problem.t
    s = barrier.s
    for centre in central_path(barrier, np.append(np.zeros(2 * t), t), 1.0):
        if centre is None:
            yield None
            continue
        v, w, _ = barrier.split(centre.x)
        M = barrier.multiplier(centre)
        yield M, RobustDual(v / s, w)
        # A huge point needs a weight below the rounding error of its row sum: try exactly 0.
        dropped = (s > _HUGE) & (np.maximum(M.sum(axis=1), t * M.diagonal()) < centre.mu**0.5)
        if dropped.any():
            yield M * np.outer(~dropped, ~dropped), None
    return None
