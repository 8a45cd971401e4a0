"""The prior on the latent kernel: sum_ij A_ij (1 - N_ij/k), for a sparse symmetric A >= 0."""

from functools import cached_property

import numpy as np
from scipy import sparse

from cvx2.numerics.arrays import Array, Sparse, row_blocks
from cvx2.numerics.ball import UNDERFLOW, UNIT, Ball
from cvx2.numerics.rows import row_dots


class Prior:
    """For unit rows of H it is tr H'(Diag(A1) - A)H, and in that form nothing cancels."""

    def __init__(self, A: Sparse) -> None:
        self.A, self.counts, sums = A, np.diff(A.indptr), A.sum(axis=1)
        self.degrees = Ball(sums, self.counts * UNIT * sums)
        self.laplacian = sparse.csr_array(sparse.diags_array(sums) - A)

    def value(self, H: Array) -> Ball:
        """The sum over pairs of A_ij |h_i - h_j|^2."""
        edges, total = sparse.triu(self.A, format="coo"), 0.0
        for part in row_blocks(edges.nnz, H.shape[1]):
            apart = H[edges.row[part]] - H[edges.col[part]]
            total += float(edges.data[part] @ row_dots(apart, apart))
        return Ball(total, (H.shape[1] + self.A.nnz + 4) * UNIT * total + UNDERFLOW)

    def times(self, H: Array) -> Array:
        """The Laplacian's product, in H's precision."""
        return (self._single if H.dtype == np.float32 else self.laplacian) @ H

    @cached_property
    def _single(self) -> Sparse:
        return self.laplacian.astype(np.float32)
