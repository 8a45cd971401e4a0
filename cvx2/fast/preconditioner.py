"""An approximate inverse Hessian of the smoothed loss, for the local search.

Latent directions differ in scale by orders of magnitude, and L-BFGS alone cannot learn that in
a few dozen steps. Each row of Z gets a p x p block; the coupling between rows is ignored.
"""

import numpy as np

from cvx2.fast.objective import SmoothedLoss
from cvx2.numerics.arrays import Array


def _clipped_eigh(S: Array) -> tuple[Array, Array]:
    values, vectors = np.linalg.eigh(S)
    return np.maximum(values, 1e-14 * max(values[-1], 0.0)), vectors


class Preconditioner:
    """Built at Z, where `loss` was last evaluated, for flattened gradients.

    `constraints` is the p x p curvature that the constraints add to a row of H.
    """

    def __init__(self, loss: SmoothedLoss, Z: Array, constraints: Array) -> None:
        self._split, problem = loss.space.split, loss.problem
        H, _, V = self._split(Z)
        t = len(H)
        support = (loss.O > 0).astype(float)
        sizes = support.sum(axis=1, keepdims=True)
        sums, uses = loss.lists.multiply(support, H, np.ones((t, 1)))
        # The scatter of the h_i within a point's support, averaged over the points.
        scatter = ((uses * H).T @ H - (sums / sizes).T @ sums) / t

        values, self._basis = _clipped_eigh(scatter)
        self._W = 1 / (loss.sigma * np.outer(loss.factor.squares, values) + problem.a)

        bends = problem.second_loss.curvature(loss.L, loss.sigma)
        labelled = H[problem.labelled]
        values, vectors = _clipped_eigh(labelled.T * bends @ labelled)
        self._V = (vectors / (problem.gamma * (values + problem.b))) @ vectors.T

        centred = V - V.mean(axis=0)
        curvature = loss.sigma * (scatter + ((sizes - 1) * loss.U).T @ loss.U / t)
        curvature += problem.gamma * bends.sum() / t * centred.T @ centred
        values, vectors = _clipped_eigh(curvature + constraints)
        self._H = (vectors / values) @ vectors.T
        # A point that many others lean on is stiffer than the average.
        _, load = loss.lists.multiply(support * (1 - 1 / sizes), H[:, :1], np.ones((t, 1)))
        self._rows = (2 * load.mean() + 1e-9) / (load + load.mean() + 1e-9)

    def __call__(self, vector: Array) -> Array:
        gradient = vector.reshape(-1, len(self._H))
        out = np.empty_like(gradient)
        gH, gW, gV = self._split(gradient)
        dH, dW, dV = self._split(out)
        np.matmul(gH, self._H, out=dH)
        dH *= self._rows
        np.matmul((gW @ self._basis) * self._W, self._basis.T, out=dW)
        np.matmul(gV, self._V, out=dV)
        return out.ravel()
