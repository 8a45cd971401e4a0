"""The rule for new points, which the paper lacks: answer as the best-matching training point."""

from dataclasses import dataclass

import numpy as np

from cvx2.core.inputs import Inputs
from cvx2.numerics.arrays import Array, Matrix, row_blocks
from cvx2.two_layer.witness import Primal


def prototypes(H: Array, responses: Array) -> Array:
    """For each row psi of `responses`, the training point i with the largest h_i . psi."""
    blocks = row_blocks(len(responses), len(H))
    return np.concatenate([(responses[rows] @ H.T).argmax(axis=1) for rows in blocks])


@dataclass(frozen=True, eq=False)
class Predictor:
    """All that prediction needs of a trained model."""

    inputs: Inputs
    primal: Primal

    def prototypes(self, X: Matrix) -> Array:
        """For each row of X, the training point that answers for it."""
        return prototypes(self.primal.H, self.inputs.responses(X, self.primal.W))

    def scores(self, X: Matrix) -> Array:
        """The class scores of those points: rows of B = HV'."""
        return (self.primal.H @ self.primal.V.T)[self.prototypes(X)]
