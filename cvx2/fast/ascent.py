"""The search for the y, and the scaling of the multipliers, that give their best bound."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from cvx2.numerics.arrays import Array, is_sparse
from cvx2.numerics.lbfgs import minimise
from cvx2.numerics.rows import row_dots, scaled_rows, squared_norms, unit_rows
from cvx2.numerics.spectral import ritz_pairs
from cvx2.two_layer.slack import Slack
from cvx2.two_layer.space import Space

_KRYLOV_STEPS = 6
_FLOOR = 0.005  # of the mean stiffness, added to every row's


class RoughSlack:
    """`Slack`'s M as BB' + `linear`, with B from the search's factor.

    If the multipliers' moves are scaled by a share s, the Lagrangian at H is s c - s^2 q, with
    c = gain - <HH', linear> and q = |B'H|^2. Noise enters through q, so s < 1 often proves more.
    A prior is no multiplier, and does not scale. A softmax's gain is at least s times as much.
    """

    def __init__(self, space: Space, slack: Slack, dtype: DTypeLike) -> None:
        problem = space.problem
        A = (scaled_rows(slack.L, space.shrink).T / math.sqrt(2 * problem.a)) @ space.R
        parts = [A, slack.C * math.sqrt(problem.gamma / (2 * problem.b))]
        B = sparse.hstack(parts, "csr", dtype) if is_sparse(A) else np.hstack(parts, dtype=dtype)
        self._B, self._linear, self._gain = B, slack.linear.astype(dtype), float(slack.gain.mid)
        self._prior = problem.prior

    def _at(self, H: Array) -> tuple[float, Array, Array]:
        """The best s at H, the product of H with s BB' + linear, and its rows' parts along H."""
        pulled, product = self._B.T @ H, self._linear @ H
        if self._prior is not None:
            product += (ties := self._prior.times(H - H[0]))
        c, q = self._gain - float(np.vdot(product, H)), float(np.vdot(pulled, pulled))
        share = 1.0 if c >= 2 * q else max(c / (2 * q + 1e-300), 1e-3)
        product += self._B @ (share * pulled)
        if self._prior is not None:
            product -= ties / share
        return share, product, row_dots(product, H)

    def _stiffness(self, share: float, z: Array) -> Array:
        """About the diagonal of the slack."""
        diagonal = z - self._linear.diagonal() - share * squared_norms(self._B)
        if self._prior is not None:
            diagonal += (1 / share - 1) * self._prior.degrees.mid
        diagonal = np.abs(diagonal)
        return diagonal + _FLOOR * diagonal.mean() + 1e-12

    def rising(self, H: Array, start: Array) -> Array:
        """Unit vectors v beside H's span with v'(M - Diag z)v > 0, for H's own z: up to as many
        as `start` has columns."""
        z = row_dots(self._B @ (self._B.T @ H) + self._linear @ H, H)[:, None]
        scale = self._stiffness(1.0, z[:, 0])[:, None] ** -0.5
        span = np.linalg.qr(H / scale)[0]

        def times(X: Array) -> Array:
            X = scale * X
            X = scale * (self._B @ (self._B.T @ X) + self._linear @ X - z * X)
            return X - span @ (span.T @ X)

        start = scale * (self._B @ (self._B.T @ (scale * start.astype(H.dtype))))
        values, vectors = ritz_pairs(times, start - span @ (span.T @ start), _KRYLOV_STEPS)
        return unit_rows((scale * vectors[:, values > 0]).T).T

    def ascend(
        self, H: Array, steps: int, should_stop: Callable[[], bool]
    ) -> tuple[Array, float, Array]:
        """The H with unit rows that has the least Lagrangian for its best s; that s; and z/s."""
        share, _, z = self._at(H)
        scale = np.repeat(0.5 / self._stiffness(share, z), H.shape[1])

        def function(x: Array) -> tuple[float, Array]:
            X = x.reshape(H.shape)
            inverse = row_dots(X, X)[:, None] ** -0.5
            X = X * inverse
            share, product, z = self._at(X)
            X *= z[:, None]
            X -= product
            X *= inverse * (2 * share)
            return share * (self._gain - float(z.sum(dtype=float))), X.ravel()

        x = minimise(
            function,
            H.ravel(),
            steps=steps,
            precondition=scale.__mul__,
            memory=4,
            should_stop=should_stop,
        )
        H = unit_rows(x.reshape(H.shape))
        share, _, z = self._at(H)
        return H, share, z.astype(float)
