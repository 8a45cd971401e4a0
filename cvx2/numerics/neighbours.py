"""Candidate lists: the few entries per row of a t x t product that matter."""

import numpy as np
from scipy import sparse

from cvx2.numerics.arrays import Array, Sparse, row_blocks

_DENSE_MATRIX = 160  # up to this order, a dense matrix multiplies faster than a sparse one
_FEW_ENTRIES = 15_000  # up to this many, dropping zeros costs more than multiplying by them
_PRODUCTS_PER_GATHER = 24  # entries that BLAS multiplies in the time that one is gathered


class Lists:
    """For each row j, the same number of distinct columns `index[j]`."""

    def __init__(self, index: Array) -> None:
        t, width = index.shape
        self.index = index
        self._flat = index + t * np.arange(t)[:, None]
        self._csr = None
        if t > _DENSE_MATRIX and index.size <= _FEW_ENTRIES:
            pointers = width * np.arange(t + 1)
            self._csr = sparse.csr_array((np.zeros(index.size), index.ravel(), pointers), (t, t))
            self._csc = self._csr.T

    @classmethod
    def largest(
        cls, A: Array, B: Array, offset: Sparse, width: int, *, skip_diagonal: bool = False
    ) -> tuple["Lists", Array]:
        """The largest entries in each row of AB' + offset, by one blocked pass.

        Returns the lists and the sparse `offset` on them. Wherever that is positive, the
        entry is kept ahead of all others.
        """
        t = len(A)
        index, values = np.empty((t, width), dtype=np.intp), np.empty((t, width))
        for rows in row_blocks(t, t):
            block = (offset if rows.stop - rows.start == t else offset[rows]).toarray()
            scores = A[rows] @ B.T
            scores += block * 1e30
            if skip_diagonal:
                np.fill_diagonal(scores[:, rows], -np.inf)
            index[rows] = np.argpartition(scores, t - width, axis=1)[:, t - width :]
            values[rows] = np.take_along_axis(block, index[rows], axis=1)
        return cls(index), values

    def products(self, A: Array, B: Array) -> Array:
        """The listed entries of AB'."""
        t, width = self.index.shape
        if t <= _PRODUCTS_PER_GATHER * width and t <= 700:
            return (A @ B.T).take(self._flat)
        out = np.empty((t, width, 1))
        for rows in row_blocks(t, width * B.shape[1], entries=1 << 16):
            np.matmul(B.take(self.index[rows], axis=0), A[rows, :, None], out=out[rows])
        return out[:, :, 0]

    def multiply(self, values: Array, right: Array, left: Array) -> tuple[Array, Array]:
        """(M right, M' left) for the matrix M that holds `values` at the listed entries."""
        t = len(values)
        if self._csr is not None:
            self._csr.data = self._csc.data = values.ravel()
            return self._csr @ right, self._csc @ left
        if t > _DENSE_MATRIX:
            M = self.sparse(values)
        else:
            M = np.zeros((t, t))
            M.ravel()[self._flat] = values
        return M @ right, M.T @ left

    def sparse(self, values: Array) -> Sparse:
        """That matrix, without its zeros."""
        t, width = values.shape
        kept = np.flatnonzero(values != 0)
        pointers = kept.searchsorted(width * np.arange(t + 1))
        return sparse.csr_array((values.take(kept), self.index.take(kept), pointers), (t, t))
