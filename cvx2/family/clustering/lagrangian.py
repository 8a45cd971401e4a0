"""The augmented Lagrangian of convex clustering, in the stacked factors [V; W].

It is the first layer of `cvx2.fast` with balance constraints added, and uses the same devices:
a max smoothed about its multipliers, unit rows of V, and a block preconditioner. The products are
dense here, since each row of O and of E has many nonzeros.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cvx2.family.clustering.problem import ClusteringProblem
from cvx2.numerics.arrays import Array, project_rows, row_dots
from cvx2.numerics.factors import Factor

# the share of the mean block that is added to each row's block, since active sets change
_SHARED_CURVATURE = 0.3
# the margin counts as hard if alpha over the points' mean squared length is below this
_HARD_BELOW = 1e-2
_STRETCHES = 1 + np.append(0, np.geomspace(1e-5, 0.3, 10))


def _outer_rows(A: Array) -> Array:
    return (A[:, :, None] * A[:, None, :]).reshape(len(A), -1)


class Maxima(NamedTuple):
    """The Lagrangian at one point, with the multipliers that attain its maxima."""

    value: float
    gradient: Array
    averaged: float  # the objective, with each max replaced by its average under O
    V: Array  # with unit rows
    W: Array
    U: Array  # the margins of point j are U_j . (V_i - V_j)
    radial: Array  # the gradient along each row of V, which normalising removes
    O: Array
    E: Array
    z: Array  # for the limits on the row sums
    w: Array  # z, and the logistic loss's own slope in the row sums


class ClusteringLagrangian:
    """The augmented Lagrangian, as a function that L-BFGS can minimise.

    Its smoothing and its penalties are centred on the multipliers given to `recentre`.

    A row of large norm is shrunk. Its hinge is weighted to make up for that, and its row of O sums
    to the weight. The logistic loss cannot be reweighted in this way, so there the row is gradually
    restored to its full length.
    """

    def __init__(self, problem: ClusteringProblem, made: Factor) -> None:
        self.problem = problem
        self.factor = made
        t = problem.t
        self.R = made.R
        self.shrink = made.shrink
        self.hinge = problem.loss == "hinge"
        self.weights = made.loss_weights[:, None] if self.hinge else np.ones((t, 1))
        # On large data the margin is hard, and the optimum and all multipliers shrink with alpha.
        relative = problem.alpha * t / max(float(made.squares.sum()), 1e-200)
        self.unit = relative if self.hinge and relative < _HARD_BELOW else 1.0
        self.sigma = 2.0 * self.unit  # the sharpness of the smoothed max
        self.rho = 50.0 * self.unit / t  # the penalty on N >= 0; that on the row sums is rho/t
        self.recentre(self.weights * np.eye(t), np.zeros((t, t)), np.zeros(t), 0.0)

    def recentre(self, O: Array, E: Array, z: Array, margin: float) -> None:
        """Centre the Lagrangian on new multipliers, and tighten the constraints a little.

        They are tightened by the share `margin`. That costs about the same share of the objective,
        whereas repairing a violation costs its size once for every point.
        """
        problem = self.problem
        inset = margin * (self.problem.hi - self.problem.lo)
        self._O = O
        self._z = z
        self._E = E + self.rho * margin / problem.n_clusters
        self._limits = problem.lo + inset, problem.hi - inset

    def grow(self, most: float) -> None:
        """Restore each shrunk row towards its full length, by a factor of at most `most`."""
        grown = np.minimum(self.factor.shrink, most)
        self.R = self.factor.R * grown[:, None]
        self.shrink = self.factor.shrink / grown

    def __call__(self, x: Array) -> tuple[float, Array]:
        at = self.at(x)
        return (math.inf, x) if at is None else (at.value, at.gradient)

    def at(self, x: Array) -> Maxima | None:
        """Evaluate the Lagrangian at x.

        Return None if the value is not finite, as for the logistic loss where a row sum of N is not
        positive.
        """
        t = self.problem.t
        a = self.problem.alpha
        R = self.R
        Z = x.reshape(t + R.shape[1], -1)
        V = Z[:t]
        W = Z[t:]
        norms = np.sqrt(row_dots(V, V))[:, None]
        V = V / norms
        total = V.sum(axis=0)
        sums = V @ total
        tau = self.rho / t
        shifted = sums + self._z / tau
        z = w = tau * (shifted - shifted.clip(*self._limits))
        E = np.maximum(self._E - (self.rho * V) @ V.T, 0)
        size = a * np.vdot(W, W) / 2
        value = size + (z @ z / tau + np.vdot(E, E) / self.rho) / 2

        if self.hinge:
            U = R @ W - V / self.shrink[:, None]
            O = project_rows(self._O + (self.sigma * U) @ V.T, total=self.weights)
            gU = O @ V - self.weights * V
            moved = O - self._O
            averaged = float(np.vdot(U, gU) + size)
            value += np.vdot(U, gU) - np.vdot(moved, moved) / (2 * self.sigma)
            gV = O.T @ U - self.weights * U - gU / self.shrink[:, None]
        else:
            if sums.min() <= 0:
                return None
            U = R @ W
            O = U @ V.T - np.log(sums)
            top = O.max(axis=1, keepdims=True)
            O = np.exp(O - top)
            mass = O.sum(axis=1, keepdims=True)
            O = O / mass
            losses = np.sum(top + np.log(mass)) - np.vdot(U, V)
            averaged = float(size + losses)
            value = value + losses
            gU = O @ V - V
            gV = O.T @ U - U
            w = z - O.sum(axis=0) / sums

        gV += np.outer(w, total) + w @ V - 2 * (E @ V)
        radial = row_dots(gV, V)[:, None]
        gradient = np.concatenate([(gV - radial * V) / norms, R.T @ gU + a * W])
        if not math.isfinite(value):
            return None
        return Maxima(float(value), gradient.ravel(), averaged, V, W, U, radial, O, E, z, w)

    def stretched(self, at: Maxima) -> tuple[float, Array]:
        """Try a few multiples of W at this point, and return the lowest objective with its W.

        The point need not be feasible. A shrunk row's loss counts unweighted, which is about what
        separating that point costs.
        """
        if not self.hinge:
            return at.averaged, at.W
        margins = at.U @ at.V.T
        Z = self.R @ at.W @ at.V.T
        size = self.problem.alpha * np.vdot(at.W, at.W) / 2

        def value(c: float) -> float:
            M = margins + (c - 1) * Z
            return float(c * c * size + (M.max(axis=1) - M.diagonal()).sum())

        c = min(_STRETCHES if self.unit < 1 else [1.0], key=value)
        return value(c), c * at.W

    def preconditioner(self, at: Maxima) -> Callable[[Array], Array]:
        """An approximate inverse Hessian there, with a p x p block for each row."""
        V = at.V
        O = at.O
        t, p = at.V.shape
        total = V.sum(axis=0)
        squares = _outer_rows(V)
        # Row j of O responds to its margins as D(weights_j) less a rank-one term.
        weights = self.sigma * (O > 0) if self.hinge else O
        mass = weights.sum(axis=1, keepdims=True)
        scatter = weights @ squares - _outer_rows(weights @ V) / mass
        blocks = (weights * (1 - weights / mass)).T @ _outer_rows(at.U)
        blocks += (2 * self.rho * (at.E > 0)) @ squares
        stiffness = self.rho / t * (at.z != 0)
        own: Array | float = 0.0
        if self.hinge:
            blocks += scatter
            own = 2 * (self.weights - O.diagonal()[:, None]) / self.shrink[:, None]
        else:
            stiffness += O.sum(axis=0) / (V @ total) ** 2
        blocks += np.outer(stiffness, np.outer(total, total))
        blocks = (blocks + _SHARED_CURVATURE * blocks.mean(axis=0)) / (1 + _SHARED_CURVATURE)
        bending = np.abs(at.radial).mean() + np.abs(at.radial - own).mean()
        bending += 1e-6 + 1e-12 * blocks.max()
        inverses = np.linalg.inv(blocks.reshape(t, p, p) + bending * np.eye(p))
        radial = inverses @ V[:, :, None]  # a row may move only along the sphere
        inverses -= radial * radial.mT / (V[:, None, :] @ radial)

        values, basis = np.linalg.eigh(scatter.mean(axis=0).reshape(p, p))
        scale = 1 / (np.outer(self.factor.squares, values.clip(0)) + self.problem.alpha)

        def apply(vector: Array) -> Array:
            G = vector.reshape(-1, p)
            dV = inverses @ G[:t, :, None]
            dW = (G[t:] @ basis * scale) @ basis.T
            return np.concatenate([dV.ravel(), dW.ravel()])

        return apply
