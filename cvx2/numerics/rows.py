"""Matrices as stacks of row vectors."""

import numpy as np
from scipy import sparse

from cvx2.numerics.arrays import Array, Matrix, Sparse, is_sparse, pair_blocks
from cvx2.numerics.ball import UNDERFLOW
from cvx2.numerics.threads import in_parallel


def row_dots(A: Array, B: Array) -> Array:
    """The inner product of each row of A with the same row of B."""
    return np.vecdot(A, B)


def squared_norms(M: Matrix, axis: int = 1) -> Array:
    """Of M's rows, or with axis 0 of its columns."""
    if is_sparse(M):
        return np.asarray(M.multiply(M).sum(axis=axis))
    return np.einsum("ij,ij->i" if axis else "ij,ij->j", M, M)


def row_norms(A: Array) -> Array:
    """The length of each row, plus more than underflow can take from it."""
    return np.sqrt(row_dots(A, A)) + UNDERFLOW


def unit_rows(A: Array) -> Array:
    """A with each row scaled to length 1. A zero row stays zero."""
    return A / np.sqrt(np.maximum(row_dots(A, A), np.finfo(np.result_type(A, 1.0)).tiny))[:, None]


def least_product(H: Array, ceiling: float) -> float:
    """The least entry of HH' for unit rows, or `ceiling` if that is less.

    Two rows within the angle x of the mean have a product of at least cos 2x. So only pairs with
    a row further out are formed.
    """
    cosines = H @ unit_rows(H.sum(axis=0, keepdims=True))[0]
    far = H[~(cosines > ((1.01 + ceiling) / 2) ** 0.5)]
    least = in_parallel(lambda rows: (far[rows] @ H.T).min(), pair_blocks(len(far), len(H)))
    return float(np.min([*least, ceiling]))


def scaled_rows(A: Matrix, factors: Array) -> Matrix:
    """Diag(factors) A, as a CSR array if A is sparse."""
    if not is_sparse(A):
        return A * factors[:, None]
    A = sparse.csr_array(A)
    data = A.data * np.repeat(factors, np.diff(A.indptr))
    return sparse.csr_array((data, A.indices.copy(), A.indptr.copy()), shape=A.shape)


def identity_like(A: Matrix) -> Matrix:
    """The identity of A's order, sparse if A is."""
    return sparse.eye_array(A.shape[0], format="csr") if is_sparse(A) else np.eye(len(A))


def columns_at(X: Sparse, indices: Array) -> Sparse:
    """X[:, indices] for sorted indices, which may lie past X's width. Nothing as wide is made."""
    if not len(indices):
        return sparse.csr_array((X.shape[0], 0))
    entries = X.tocoo()
    place = np.minimum(np.searchsorted(indices, entries.col), len(indices) - 1)
    keep = indices[place] == entries.col
    coordinates = (entries.row[keep].astype(np.int32), place[keep].astype(np.int32))
    return sparse.csr_array((entries.data[keep], coordinates), shape=(X.shape[0], len(indices)))
