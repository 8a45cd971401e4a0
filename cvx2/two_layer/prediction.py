"""The rules for new points, which the paper lacks. Both give a response psi a code."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import nnls

from cvx2.core.inputs import Inputs
from cvx2.numerics.arrays import Array, Matrix, row_blocks
from cvx2.two_layer.problem import RANK_CUT
from cvx2.two_layer.witness import Primal


def prototypes(H: Array, responses: Array) -> Array:
    """For each row psi of `responses`, the training point i with the largest h_i . psi."""
    blocks = row_blocks(len(responses), len(H))
    return np.concatenate([(responses[rows] @ H.T).argmax(axis=1) for rows in blocks])


def projections(H: Array, responses: Array) -> Array:
    """For each psi, the nearest point H'o of the convex hull of H's rows.

    A training point has no first-layer loss exactly when that point is its own code. The o >= 0
    that minimises |(H - 1 psi')'o|^2 + (1'o - 1)^2 is a multiple of the stochastic one.
    """
    system, codes = np.ones((H.shape[1] + 1, len(H))), np.empty_like(responses)
    target = np.eye(len(system))[-1]
    for code, psi in zip(codes, responses, strict=True):
        system[:-1] = (H - psi).T / max(1.0, np.abs(psi).max())
        o = nnls(system, target, maxiter=30 * len(H))[0]
        code[:] = o @ H / o.sum()
    return codes


def new_scores(primal: Primal, responses: Array, loss: str) -> Array:
    """A prototype's scores are piecewise constant, and too sure to serve as log-probabilities."""
    H, _, V = primal
    if loss == "softmax":
        return projections(H, responses) @ V.T
    return (H @ V.T)[prototypes(H, responses)]


@dataclass(frozen=True, eq=False)
class Predictor:
    """All that prediction needs of a trained model."""

    inputs: Inputs
    primal: Primal
    loss: str = "hinge"
    sample_weight: Array | None = None

    def prototypes(self, X: Matrix) -> Array:
        """For each row of X, the training point that matches it best."""
        return prototypes(self.primal.H, self.inputs.responses(X, self.primal.W))

    def scores(self, X: Matrix) -> Array:
        """The class scores of the rows of X."""
        return new_scores(self.primal, self.inputs.responses(X, self.primal.W), self.loss)

    def features(self, X: Matrix) -> Array:
        """Their projections, on `axes`."""
        return projections(self.primal.H, self.inputs.responses(X, self.primal.W)) @ self.axes

    @cached_property
    def axes(self) -> Array:
        """The codes' principal axes, largest first, each with a positive third moment. So the
        features depend on N, and not on which factor of it the solver left."""
        H = self.primal.H
        f = np.ones(len(H)) if self.sample_weight is None else self.sample_weight
        values, vectors = np.linalg.eigh(H.T * f @ H)
        axes = vectors[:, values > RANK_CUT * values[-1]][:, ::-1]
        return axes * np.where(f @ (H @ axes) ** 3 < 0, -1.0, 1.0)
