"""Priors on the latent kernel: costs that are linear in N. The base class costs nothing."""

from functools import cached_property

import numpy as np
from scipy import sparse

from cvx2.numerics.arrays import Array, Matrix, Sparse, dense, is_sparse, row_blocks, row_dots
from cvx2.numerics.ball import UNDERFLOW, UNIT, Ball


class Prior:
    """tr H'LH, for a symmetric L. Here L = 0."""

    degrees = Ball(0.0)  # L's diagonal
    joined: Array | bool = False  # the points that it ties to others

    def level(self, f: Array) -> Ball:
        """f plus the degrees."""
        return Ball(f)

    def value(self, H: Array) -> Ball:
        return Ball(0.0)

    def above(self, H: Array, slack: float) -> float:
        """The value, with `slack` added to each pair's |h_i - h_j|^2/2, rounded up."""
        return 0.0

    def add_product(self, H: Array, share: float, out: Array) -> float:
        """Add this share of LH to `out`, in H's precision, and return the value."""
        return 0.0

    def gram(self, T: Array) -> Array:
        """T'LT."""
        return np.zeros((T.shape[1], T.shape[1]))

    def taken_from(self, M: Matrix) -> tuple[Matrix, Array | float]:
        """M - L, and each row's error as a sum of magnitudes."""
        return M, 0.0


class GraphPrior(Prior):
    """sum_ij A_ij (1 - N_ij/k), for a sparse symmetric A >= 0.

    For unit rows of H it is tr H'LH with L = Diag(A1) - A, and in that form nothing cancels.
    """

    def __init__(self, A: Sparse) -> None:
        self.A = A
        counts = np.diff(A.indptr)
        sums = A.sum(axis=1)
        self.degrees = Ball(sums, counts * UNIT * sums)
        self.joined = counts > 0
        self._L = sparse.csr_array(sparse.diags_array(sums) - A)

    @cached_property
    def _single(self) -> Sparse:
        return self._L.astype(np.float32)

    def level(self, f: Array) -> Ball:
        return self.degrees + f

    def value(self, H: Array) -> Ball:
        """The sum over pairs of A_ij |h_i - h_j|^2."""
        edges = sparse.triu(self.A, format="coo")
        total = 0.0
        for part in row_blocks(edges.nnz, H.shape[1]):
            apart = H[edges.row[part]] - H[edges.col[part]]
            total += float(edges.data[part] @ row_dots(apart, apart))
        return Ball(total, (H.shape[1] + self.A.nnz + 4) * UNIT * total + UNDERFLOW)

    def above(self, H: Array, slack: float) -> float:
        return (self.value(H) + self.degrees.sum() * slack).upper

    def add_product(self, H: Array, share: float, out: Array) -> float:
        centred = H - H[0]  # so that less cancels
        product = (self._single if H.dtype == np.float32 else self._L) @ centred
        out += share * product
        return float(np.vdot(centred, product))

    def gram(self, T: Array) -> Array:
        centred = T - T.mean(axis=0)
        return centred.T @ (self._L @ centred)

    def taken_from(self, M: Matrix) -> tuple[Matrix, Array | float]:
        error = self.degrees.rad + 2 * UNIT * (abs(M).sum(axis=1) + 2 * self.degrees.mid)
        return M - (self._L if is_sparse(M) else dense(self._L)), error


class LinearCost(Prior):
    """<L, N/k>, for any dense symmetric L."""

    def __init__(self, L: Array) -> None:
        self._L = L
        self.joined = np.count_nonzero(L, axis=1) > 0

    def value(self, H: Array) -> Ball:
        return ((Ball(self._L) @ H) * H).sum()

    def above(self, H: Array, slack: float) -> float:
        return (self.value(H) + Ball(np.abs(self._L)).sum() * slack).upper

    def add_product(self, H: Array, share: float, out: Array) -> float:
        product = self._L @ H
        out += share * product
        return float(np.vdot(H, product))

    def gram(self, T: Array) -> Array:
        return T.T @ self._L @ T

    def taken_from(self, M: Matrix) -> tuple[Matrix, Array | float]:
        error = 2 * UNIT * (abs(M).sum(axis=1) + np.abs(self._L).sum(axis=1))
        return M - (sparse.csr_array(self._L) if is_sparse(M) else self._L), error
