"""The augmented Lagrangian of convex clustering, in the stacked factors [V; W].

It is the first layer of `cvx2.fast` with balance constraints added, and uses the same devices:
a max smoothed about its multipliers, unit rows of V, and a block preconditioner. The products are
dense here, since each row of O and of E has many nonzeros.
"""

import math
from collections.abc import Callable

import numpy as np

from cvx2.arrays import Array
from cvx2.family.clustering import ClusteringProblem
from cvx2.numerics.factors import Factor
from cvx2.numerics.rows import row_dots
from cvx2.numerics.simplex import project_rows

_SHARED_CURVATURE = 0.3  # of the mean block, added to each row's: active sets change


def _outer_rows(A: Array) -> Array:
    return (A[:, :, None] * A[:, None, :]).reshape(len(A), -1)


class Lagrangian:
    """A call leaves the updated multipliers in O, E and z, and `recentre` adopts them.

    A long point is shrunk. Its hinge is weighted to make up for that, and its row of O sums to the
    weight. The logistic loss has no such form, so there the point grows back by degrees.
    """

    def __init__(self, problem: ClusteringProblem, made: Factor) -> None:
        self.problem, self.factor, t = problem, made, problem.t
        self.R, self.shrink, self.hinge = made.R, made.shrink, problem.loss == "hinge"
        self.weights = made.loss_weights[:, None] if self.hinge else np.ones((t, 1))
        self.O, self.E, self.z = self.weights * np.eye(t), np.zeros((t, t)), np.zeros(t)
        self.sigma = 2.0  # the sharpness of the smoothed max
        self.rho = 50.0 / t  # the penalty on N >= 0; that on the row sums is rho/t
        self.recentre(0.0)

    def recentre(self, margin: float) -> None:
        """The constraints are tightened by the share `margin`. That costs about as much of the
        objective, whereas repairing a violation costs its size once for every point."""
        problem, inset = self.problem, margin * (self.problem.hi - self.problem.lo)
        self._O, self._z = self.O, self.z
        self._E = self.E + self.rho * margin / problem.n_clusters
        self._limits = problem.lo + inset, problem.hi - inset

    def grow(self, most: float) -> None:
        """Let no point be more than `most` times as long as its shrunk row."""
        grown = np.minimum(self.factor.shrink, most)
        self.R, self.shrink = self.factor.R * grown[:, None], self.factor.shrink / grown

    def __call__(self, x: Array) -> tuple[float, Array]:
        t, a, R = self.problem.t, self.problem.alpha, self.R
        Z = x.reshape(t + R.shape[1], -1)
        V, W = Z[:t], Z[t:]
        norms = np.sqrt(row_dots(V, V))[:, None]
        self.V = V = V / norms
        total = V.sum(axis=0)
        sums, tau = V @ total, self.rho / t
        shifted = sums + self._z / tau
        self.z = self.w = tau * (shifted - shifted.clip(*self._limits))
        self.E = E = np.maximum(self._E - (self.rho * V) @ V.T, 0)
        self._size = size = a * np.vdot(W, W) / 2
        value = size + (self.z @ self.z / tau + np.vdot(E, E) / self.rho) / 2

        if self.hinge:
            self.U = U = R @ W - V / self.shrink[:, None]
            self.O = O = project_rows(self._O + (self.sigma * U) @ V.T, total=self.weights)
            gU, moved = O @ V - self.weights * V, O - self._O
            self.averaged = float(np.vdot(U, gU) + size)
            value += np.vdot(U, gU) - np.vdot(moved, moved) / (2 * self.sigma)
            gV = O.T @ U - self.weights * U - gU / self.shrink[:, None]
        else:
            if sums.min() <= 0:
                return math.inf, x
            self.U = U = R @ W
            O = U @ V.T - np.log(sums)
            top = O.max(axis=1, keepdims=True)
            O = np.exp(O - top)
            mass = O.sum(axis=1, keepdims=True)
            self.O = O = O / mass
            losses = np.sum(top + np.log(mass)) - np.vdot(U, V)
            self.averaged, value = float(size + losses), value + losses
            gU, gV = O @ V - V, O.T @ U - U
            self.w = self.z - O.sum(axis=0) / sums

        gV += np.outer(self.w, total) + self.w @ V - 2 * (E @ V)
        self._radial = row_dots(gV, V)[:, None]
        gradient = np.concatenate([(gV - self._radial * V) / norms, R.T @ gU + a * W])
        return float(value), gradient.ravel()

    @property
    def unrepaired(self) -> float:
        """The objective at the last call's point, which need not be feasible.

        A long point's loss counts unweighted, which is about what separating that point costs.
        """
        if not self.hinge:
            return self.averaged
        losses = (self.U @ self.V.T).max(axis=1) - row_dots(self.U, self.V)
        return float(self._size + losses.sum())

    def preconditioner(self) -> Callable[[Array], Array]:
        """An approximate inverse Hessian at the last call, with a p x p block for each row."""
        V, O, (t, p) = self.V, self.O, self.V.shape
        total, squares = V.sum(axis=0), _outer_rows(V)
        # Row j of O responds to its margins as D(weights_j) less a rank-one term.
        weights = self.sigma * (O > 0) if self.hinge else O
        mass = weights.sum(axis=1, keepdims=True)
        scatter = weights @ squares - _outer_rows(weights @ V) / mass
        blocks = (weights * (1 - weights / mass)).T @ _outer_rows(self.U)
        blocks += (2 * self.rho * (self.E > 0)) @ squares
        stiffness = self.rho / t * (self.z != 0)
        own: Array | float = 0.0
        if self.hinge:
            blocks += scatter
            own = 2 * (self.weights - O.diagonal()[:, None]) / self.shrink[:, None]
        else:
            stiffness += O.sum(axis=0) / (V @ total) ** 2
        blocks += np.outer(stiffness, np.outer(total, total))
        blocks = (blocks + _SHARED_CURVATURE * blocks.mean(axis=0)) / (1 + _SHARED_CURVATURE)
        bending = np.abs(self._radial).mean() + np.abs(self._radial - own).mean()
        bending += 1e-6 + 1e-12 * blocks.max()
        inverses = np.linalg.inv(blocks.reshape(t, p, p) + bending * np.eye(p))
        radial = inverses @ V[:, :, None]  # a row may move only along the sphere
        inverses -= radial * radial.mT / (V[:, None, :] @ radial)

        values, basis = np.linalg.eigh(scatter.mean(axis=0).reshape(p, p))
        scale = 1 / (np.outer(self.factor.squares, values.clip(0)) + self.problem.alpha)

        def apply(vector: Array) -> Array:
            G = vector.reshape(-1, p)
            dV, dW = inverses @ G[:t, :, None], (G[t:] @ basis * scale) @ basis.T
            return np.concatenate([dV.ravel(), dW.ravel()])

        return apply
