"""The term of the augmented Lagrangian that enforces N >= 0, in its two forms.

Both look only at a sparse pattern of pairs: those where N is near 0, or that have a multiplier.
"""

import numpy as np
from scipy import sparse

from cvx2.fast import settings
from cvx2.fast.first_order.pattern import Pattern, positions, top_entries
from cvx2.numerics.arrays import Array, Sparse, least_product, pair_blocks, unit_rows


class JointSplit:
    """The default, which minimises over M at every N. That leaves |max(P - rho N, 0)|^2/(2 rho).

    Each point has its own row of the pattern, so P need not be symmetric. The multiplier of
    N >= 0 is its symmetric part.
    """

    rho_over_sigma = settings.JOINT_RHO

    def __init__(self, P: Sparse, apart: Sparse | None = None) -> None:
        """The pairs that a prior pushes `apart` are always in the pattern."""
        self.P = P
        self._apart = np.zeros(0, int) if apart is None else positions(apart.sorted_indices())
        self._pattern: Pattern | None = None  # None while no entry of N is near 0

    def choose_pattern(self, H: Array, rho: float) -> None:
        """Choose the pairs for a local search from H, and take this rho."""
        t = len(H)
        self.rho = rho
        self._pattern = None
        is_free = not self.P.nnz and not len(self._apart)
        if is_free and least_product(H, settings.NEAR_ZERO) >= settings.NEAR_ZERO:
            return
        P = self.P.sorted_indices()
        priced = positions(P)
        kept = np.union1d(priced, self._apart) if len(self._apart) else priced
        lowest = Pattern(t, top_entries(-H, H, np.zeros(t), settings.SPARE_PAIRS, kept))
        centre = lowest.placed(priced, P.data)
        near = (centre > 0) | (lowest.products(H, H) < settings.NEAR_ZERO)
        near[lowest.flat.searchsorted(self._apart)] = True
        self._pattern = Pattern(t, lowest.flat[near])
        self._centre = centre[near]  # the term depends on this less rho N

    def _shifted_multiplier(self, difference: Array) -> Array:
        """P + rho (M - N), from the centre less rho N."""
        return np.maximum(difference, 0)

    def add_to(self, H: Array, gradient: Array) -> float:
        """Add the term's gradient in H to `gradient`, and return its value."""
        if self._pattern is None:
            return 0.0
        self._Q = self._shifted_multiplier(self._centre - self.rho * self._pattern.products(H, H))
        squares = float(np.vdot(self._Q, self._Q))
        if squares:
            QH, QtH = self._pattern.multiply(self._Q, H, H)
            gradient -= QH + QtH
        return squares / (2 * self.rho)

    def curvature(self, H: Array) -> Array | float:
        """The term's Hessian in one row of H, averaged over the rows."""
        if self._pattern is None:
            return 0.0
        return 2 * self.rho * (self._pattern.sums(self._Q != 0)[:, None] * H).T @ H / len(H)

    def minimise_over_m(self, H: Array) -> Sparse:
        """Return max(P - rho N, 0). `add_to` has found it already, as it last saw this H."""
        return self.P if self._pattern is None else self._pattern.sparse(self._Q)


class AlternatingSplit(JointSplit):
    """The printed form, in which M stays fixed during line 3.

    M is stored as HH' + `primal_residual`, where H is the last iterate's.
    """

    rho_over_sigma = settings.ALTERNATING_RHO

    def __init__(self, P: Sparse, H: Array, apart: Sparse | None = None) -> None:
        super().__init__(sparse.csr_array((P + P.T) / 2), apart)
        self.H = unit_rows(H)
        self.primal_residual = 0 * self.P  # M - N

    def choose_pattern(self, H: Array, rho: float) -> None:
        super().choose_pattern(H, rho)
        pattern = self._pattern
        if pattern is not None and len(pattern.flat):
            N = pattern.products(self.H, self.H)
            M = N + self.primal_residual[pattern.rows, pattern.columns]
            self._centre = self._centre + rho * M

    def _shifted_multiplier(self, difference: Array) -> Array:
        return difference

    def minimise_over_m(self, H: Array) -> Sparse:
        """Return max(P - rho N, 0) on all pairs, and hold the M that goes with it."""
        self.H = H = unit_rows(H.astype(float))
        Q = self.P
        if self.P.nnz or least_product(H, 0.0) < 0:
            blocks = (
                self.P[rows] - self.rho * H[rows] @ H.T for rows in pair_blocks(len(H), len(H))
            )
            Q = sparse.vstack([sparse.csr_array(block.clip(0)) for block in blocks], "csr")
        self.primal_residual = (Q - self.P) / self.rho
        return Q
