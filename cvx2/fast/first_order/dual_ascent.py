"""The search for a good y, and for new columns, given the other multipliers.

The lower bound pays t lambda_max for any error in y, the multiplier of diag N = k. The best y
belongs to the H that maximises <HH', S + P>, so a short ascent from the iterate's H improves it.
Nothing here is proved: it all runs in the solver's coordinates, and perhaps in single precision.
"""

import math
from collections.abc import Callable
from typing import Protocol

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from cvx2.fast import settings
from cvx2.numerics.arrays import (
    Array,
    Matrix,
    is_sparse,
    row_dots,
    scaled_rows,
    squared_norms,
    unit_rows,
)
from cvx2.numerics.ball import Ball
from cvx2.numerics.lbfgs import minimise
from cvx2.numerics.spectral import ritz_pairs, truncate_rank
from cvx2.two_layer.coordinates import Coordinates


class SlackParts(Protocol):
    """What the ascent reads of a `two_layer.slack.Slack`, or of another model's like it."""

    L: Matrix
    C: Array
    linear: Matrix
    constant: Ball


class FactoredSlack:
    """`Slack`'s matrix M as BB' + `linear`, which can be multiplied without being formed.

    Suppose that the multipliers are scaled so that they move a share s of their mass. The
    Lagrangian at H is then s c - s^2 q, with c = constant - <HH', linear> and q = |B'H|^2. Noise
    enters through q, so an s below 1 often proves more. A prior is not a multiplier, and does not
    scale. For a smooth loss, the true constant is at least s times the unscaled one.
    """

    def __init__(self, coordinates: Coordinates, slack: SlackParts, dtype: DTypeLike) -> None:
        problem = coordinates.problem
        A = (scaled_rows(slack.L, coordinates.shrink).T / math.sqrt(2 * problem.a)) @ coordinates.R
        parts = [A, slack.C * math.sqrt(problem.gamma / (2 * problem.b))]
        if is_sparse(A):
            self._B = sparse.hstack(parts, "csr", dtype)
        else:
            self._B = np.hstack(parts, dtype=dtype)
        self._linear = slack.linear.astype(dtype)
        self._constant = float(slack.constant.mid)
        self._prior = problem.prior

    def _at(self, H: Array) -> tuple[float, Array, Array]:
        """The best s at H, the product (s BB' + linear)H, and each of its rows' parts along H."""
        projection = self._B.T @ H
        product = self._linear @ H
        c = self._constant - float(np.vdot(product, H)) - self._prior.add_product(H, 1.0, product)
        q = float(np.vdot(projection, projection))
        share = 1.0 if c >= 2 * q else max(c / (2 * q + 1e-300), settings.LEAST_SCALING)
        product += self._B @ (share * projection)
        self._prior.add_product(H, -1 / share, product)
        return share, product, row_dots(product, H)

    def _diagonal(self, share: float, z: Array) -> Array:
        """About the diagonal of Diag z - M, kept positive so that it can precondition."""
        diagonal = z - self._linear.diagonal() - share * squared_norms(self._B)
        diagonal = np.abs(diagonal + (1 / share - 1) * self._prior.degrees.mid)
        return diagonal + settings.DIAGONAL_FLOOR * diagonal.mean() + 1e-12

    def descent_directions(self, H: Array, start: Array) -> Array:
        """Unit vectors v outside H's span with v'(M - Diag z)v > 0, for the z that goes with H.

        They are Ritz vectors from the block `start`, so there are at most as many as its columns.
        """
        z = row_dots(self._B @ (self._B.T @ H) + self._linear @ H, H)[:, None]
        scale = self._diagonal(1.0, z[:, 0])[:, None] ** -0.5
        span = np.linalg.qr(H / scale)[0]

        def times(X: Array) -> Array:
            X = scale * X
            X = scale * (self._B @ (self._B.T @ X) + self._linear @ X - z * X)
            return X - span @ (span.T @ X)

        start = scale * (self._B @ (self._B.T @ (scale * start.astype(H.dtype))))
        values, vectors = ritz_pairs(times, start - span @ (span.T @ start), settings.KRYLOV_STEPS)
        return unit_rows((scale * vectors[:, values > 0]).T).T

    def ascend(
        self, H: Array, steps: int, should_stop: Callable[[], bool]
    ) -> tuple[Array, float, Array]:
        """Move H, with unit rows, towards the least Lagrangian. Return it, its best s, and z/s."""
        share, _, z = self._at(H)
        scale = np.repeat(0.5 / self._diagonal(share, z), H.shape[1])

        def function(x: Array) -> tuple[float, Array]:
            X = x.reshape(H.shape)
            inverse_lengths = row_dots(X, X)[:, None] ** -0.5
            X = X * inverse_lengths
            share, product, z = self._at(X)
            X *= z[:, None]  # from here on, X is the gradient
            X -= product
            X *= inverse_lengths * (2 * share)
            return share * (self._constant - float(z.sum(dtype=float))), X.ravel()

        x = minimise(
            function,
            H.ravel(),
            steps=steps,
            precondition=scale.__mul__,
            memory=settings.ASCENT_MEMORY,
            should_stop=should_stop,
        )
        H = unit_rows(x.reshape(H.shape))
        share, _, z = self._at(H)
        return H, share, z.astype(float)


def ascent_start(last: Array, top_vectors: Array, H: Array, gap: float) -> Array:
    """The end of the `last` ascent, cut to the width of the iterate H, with new columns.

    Those lie along the last slack's top eigenvectors. Without them, it would linger at a saddle.
    """
    size = settings.ASCENT_COLUMN * min(1.0, gap) ** 0.5
    kept = truncate_rank(last, len(H), 0.0)[:, : H.shape[1]]
    added = size * top_vectors / np.abs(top_vectors).max(axis=0)
    return unit_rows(np.hstack([kept, added], dtype=H.dtype))
