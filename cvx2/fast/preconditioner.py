"""An approximate inverse Hessian of the smoothed loss, for the local search.

Latent directions differ in scale by orders of magnitude, and L-BFGS alone cannot learn that in
a few dozen steps. So each row of Z gets a p x p block. Margins tie a point to its neighbours, so
a move that is smooth over the points is far softer than those blocks say. A second term covers
the moves in which H follows the responses: dH = R dW, on R's leading columns.
"""

import numpy as np

from cvx2.fast.objective import SmoothedLoss
from cvx2.numerics.arrays import Array, dense
from cvx2.numerics.rows import row_dots, squared_norms

_LEADING = 32
_SCATTER = 0.05  # the share of the margins' curvature in H that a smooth move still meets


def _clipped_eigh(S: Array) -> tuple[Array, Array]:
    values, vectors = np.linalg.eigh(S)
    return np.maximum(values, 50 * np.finfo(S.dtype).eps * max(values[-1], 0.0)), vectors


class Preconditioner:
    """Built at Z, where `loss` was last evaluated, for flattened gradients.

    The constraints add to the curvature of row j of H about `bending[j]` I + `constraints`.
    """

    def __init__(
        self, loss: SmoothedLoss, Z: Array, bending: Array, constraints: Array | float
    ) -> None:
        self._split, problem, lists = loss.space.split, loss.problem, loss.lists
        H, _, V = self._split(Z.astype(float))
        (t, p), sigmas, support = H.shape, loss.sigmas * problem.f, lists.sparse(1.0 * (loss.O > 0))
        free_bending, prior = bending, problem.prior
        bending = bending if prior is None else bending + 2 * prior.degrees.mid
        sizes, uses = support.sum(axis=1), support.T @ sigmas

        def within(A: Array) -> Array:
            """The scatter of A's rows within each support, weighted and summed."""
            sums = support @ A
            return (A.T * uses) @ A - (sums.T * (sigmas / sizes)) @ sums

        scatter = within(H) / t
        values, self._basis = _clipped_eigh(scatter)
        self._W = 1 / (np.outer(loss.factor.squares, values) + problem.a)

        bends = problem.gamma * problem.w * problem.second_loss.curvature(loss.L, loss.sigma)
        labelled = H[problem.labelled]
        values, vectors = _clipped_eigh(labelled.T * bends @ labelled)
        self._V = (vectors / (values + problem.gamma * problem.b)) @ vectors.T

        U = loss.U - row_dots(loss.U, H)[:, None] * H / row_dots(H, H)[:, None]  # along the sphere
        ties, centred = sigmas * (sizes - 1), V - V.mean(axis=0)
        leaning = (U.T * ties) @ U / t
        block = scatter + leaning + bends.sum() / t * centred.T @ centred + constraints
        values, vectors = _clipped_eigh(block + bending.mean() * np.eye(p))
        root = vectors / np.sqrt(values)
        self._H = root @ root.T

        # Each row's own block, measured against that mean one by the trace of their ratio.
        stiffness = support.T @ (ties / sizes * row_dots(U @ self._H, U))
        sums = support @ (white := (H - H.mean(axis=0)) @ root)
        stiffness += sigmas * (support @ row_dots(white, white) - row_dots(sums, sums) / sizes)
        stiffness[problem.labelled] += bends * np.vdot(centred @ self._H, centred)
        stiffness += bending * self._H.trace() + (constraints * self._H).sum()
        self._rows = 1 / (np.maximum(stiffness, 0) / p + 1)[:, None]

        self._R = R = np.ascontiguousarray(dense(loss.space.R[:, :_LEADING]))
        values, self._axes = _clipped_eigh(leaning * (t / max(ties.sum(), 1e-300)))
        bent = free_bending @ R**2 + problem.a
        bent += 0.0 if prior is None else 2 * row_dots(R.T, prior.times(R).T)
        along = self._axes.T @ (constraints + _SCATTER * scatter) @ self._axes
        curvature = np.outer(np.maximum(within(R).diagonal(), 0), values) + bent[:, None]
        curvature += np.outer(squared_norms(R, axis=0), along.diagonal())
        curvature += np.outer(
            bends @ R[problem.labelled] ** 2, squared_norms(centred @ self._axes, 0)
        )
        self._smooth = 1 / curvature
        for name in ("_basis", "_W", "_V", "_H", "_rows", "_R", "_axes", "_smooth"):
            setattr(self, name, getattr(self, name).astype(Z.dtype))

    def __call__(self, vector: Array) -> Array:
        gradient = vector.reshape(-1, len(self._H))
        out, k = np.empty_like(gradient), len(self._smooth)
        gH, gW, gV = self._split(gradient)
        dH, dW, dV = self._split(out)
        np.matmul(gH, self._H, out=dH)
        dH *= self._rows
        np.matmul((gW @ self._basis) * self._W, self._basis.T, out=dW)
        np.matmul(gV, self._V, out=dV)
        move = ((gW[:k] + self._R.T @ gH) @ self._axes * self._smooth) @ self._axes.T
        dW[:k] += move
        dH += self._R @ move
        return out.ravel()
