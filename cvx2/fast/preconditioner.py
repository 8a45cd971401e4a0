"""An approximate inverse Hessian of the smoothed loss, for the local search.

Latent directions differ in scale by orders of magnitude, and L-BFGS alone cannot learn that in
a few dozen steps. Each row of Z gets a p x p block; the coupling between rows is ignored.
"""

import numpy as np

from cvx2.arrays import Array
from cvx2.fast.objective import SmoothedLoss, split
from cvx2.fast.knobs import KN


def _clipped_eigh(S: Array) -> tuple[Array, Array]:
    values, vectors = np.linalg.eigh(S)
    return np.maximum(values, 1e-14 * max(values[-1], 0.0)), vectors


class Preconditioner:
    """Built at Z, where `loss` was last evaluated, for flattened gradients.

    `constraints` is the p x p curvature that the constraints add to a row of H.
    """

    def __init__(self, loss: SmoothedLoss, Z: Array, constraints: Array) -> None:
        self._problem = problem = loss.problem
        H, _, V = split(problem, Z)
        t, p = H.shape
        support = (loss.O > 0).astype(float)
        sizes = support.sum(axis=1, keepdims=True)
        sums, uses = loss.lists.multiply(support, H, np.ones((t, 1)))
        # The scatter of the h_i within a point's support, averaged over the points.
        scatter = ((uses * H).T @ H - (sums / sizes).T @ sums) / t

        values, self._basis = _clipped_eigh(scatter)
        self._W = 1 / (loss.sigma * np.outer(problem._features.squares, values) + problem.a)

        active = H[problem.labelled[(loss.L > 0).sum(axis=1) > 1]]
        values, vectors = _clipped_eigh(loss.sigma2 * active.T @ active)
        self._V = (vectors / (problem.gamma * (values + problem.b))) @ vectors.T

        centred = V - V.mean(axis=0)
        curvature = loss.sigma * (scatter + ((sizes - 1) * loss.U).T @ loss.U / t)
        curvature += loss.sigma2 * problem.gamma * len(active) / t * centred.T @ centred
        values, vectors = _clipped_eigh(curvature + constraints)
        self._H = (vectors / values) @ vectors.T
        self._rows = None
        if KN.pc == 1:
            w = support * (1 - 1 / sizes)
            _, use = loss.lists.multiply(w, H, np.ones((t, 1)))
            share = (use + KN.dl * use.mean() + 1e-9) / ((1 + KN.dl) * use.mean() + 1e-9)
            self._rows = 1 / share
        if KN.pc == 2:
            w = support * (1 - 1 / sizes)
            uu = (loss.U[:, :, None] * loss.U[:, None, :]).reshape(t, -1)
            hh = (H[:, :, None] * H[:, None, :]).reshape(t, -1)
            own, _ = loss.lists.multiply(support, hh, np.ones((t, 1)))
            _, B = loss.lists.multiply(w, H, uu)
            B = loss.sigma * ((B + own).reshape(t, p, p) - sums[:, :, None] * (sums / sizes)[:, None, :])
            B[problem.labelled[(loss.L > 0).sum(axis=1) > 1]] += loss.sigma2 * problem.gamma * centred.T @ centred
            B += KN.dl * curvature + (1 + KN.dl) * constraints
            self._B = np.linalg.inv(B / (1 + KN.dl))

    def __call__(self, vector: Array) -> Array:
        gradient = vector.reshape(-1, len(self._H))
        out = np.empty_like(gradient)
        gH, gW, gV = split(self._problem, gradient)
        dH, dW, dV = split(self._problem, out)
        if KN.pc == 2:
            np.matmul(self._B, gH[:, :, None], out=dH[:, :, None])
        else:
            np.matmul(gH, self._H, out=dH)
        if self._rows is not None:
            dH *= self._rows
        np.matmul((gW @ self._basis) * self._W, self._basis.T, out=dW)
        np.matmul(gV, self._V, out=dV)
        return out.ravel()
