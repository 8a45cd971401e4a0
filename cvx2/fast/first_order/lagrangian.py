"""The augmented Lagrangian (21), as the function that Algorithm 2 minimises."""

from collections.abc import Callable

import numpy as np

from cvx2.fast import settings
from cvx2.fast.first_order.dual_bound import Multipliers
from cvx2.fast.first_order.preconditioner import preconditioner
from cvx2.fast.first_order.smoothed_loss import SmoothedLoss
from cvx2.fast.first_order.split import JointSplit
from cvx2.numerics.arrays import Array, row_dots, unit_rows


class Lagrangian:
    """The smoothed loss plus the split's term, at Z with the rows of H scaled to length 1.

    It is a `boosting.Subproblem`. `descent_directions(H, multipliers, count)` finds eigenvectors
    of its gradient in N. Unless `rho` is given, it is proportional to the loss's sigma.
    """

    def __init__(
        self,
        loss: SmoothedLoss,
        split: JointSplit,
        descent_directions: Callable[[Array, Multipliers, int], Array],
        rho: float | None = None,
    ) -> None:
        self.loss = loss
        self.split = split
        self.t = loss.problem.t
        self._descent_directions = descent_directions
        self._rho = rho

    @property
    def multipliers(self) -> Multipliers:
        """The current Omega, Lambda and P."""
        return Multipliers(self.loss.Omega, self.loss.Lambda, self.split.P)

    def normalised(self, Z: Array) -> Array:
        return np.vstack([unit_rows(Z[: self.t]), Z[self.t :]])

    def __call__(self, Z: Array) -> tuple[float, Array]:
        Z = Z.copy()
        H = Z[: self.t]
        inverse_lengths = row_dots(H, H)[:, None] ** -0.5
        H *= inverse_lengths
        value, gradient = self.loss(Z)
        in_H = gradient[: self.t]
        value += self.split.add_to(H, in_H)
        # The chain rule for h/|h| removes the gradient's part along h, and divides by |h|.
        self._radial = row_dots(in_H, H)
        in_H -= self._radial[:, None] * H
        in_H *= inverse_lengths
        return value, gradient

    def descent_columns(self, Z: Array, count: int) -> Array:
        return self.loss.columns(self._descent_directions(Z[: self.t], self.multipliers, count))

    def column_weights(self, columns: Array) -> Array:
        """Each weight keeps its column's entries small, both in H and in the responses.

        With a small alpha, the weights that go with a direction can be far larger than it is.
        """
        H, W, _ = self.loss.coordinates.split(columns)
        responses = np.linalg.norm(self.loss.factor.times(W), axis=0)
        excess = np.maximum(1, responses / settings.LARGEST_RESPONSE)
        weights = settings.COLUMN_SIZE * np.sqrt(self.t) / excess
        return np.minimum(weights, settings.ENTRY_SIZE / np.abs(H).max(axis=0))

    def renew(self, Z: Array) -> None:
        self.loss.choose_pattern(self.normalised(Z), from_all_pairs=False)

    def prepare(self, Z: Array) -> Callable[[Array], Array]:
        H = Z[: self.t]
        loss = self.loss
        loss.choose_pattern(Z)
        if not loss.problem.relaxed:
            rho = self._rho or self.split.rho_over_sigma * loss.sigma * loss.problem.f.mean()
            self.split.choose_pattern(H, rho)
        self(Z)
        # Normalising bends a row's path, by as much as its gradient points along the row.
        moved = loss.moved * loss.problem.f / loss.coordinates.shrink
        bending = np.abs(self._radial) + np.abs(self._radial - 2 * moved)
        return preconditioner(loss, Z, bending + settings.LEAST_CURVATURE, self.split.curvature(H))
