"""Array types, and the few things done to arrays and their rows everywhere."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from cvx2.numerics.threads import in_parallel

if TYPE_CHECKING:
    from typing_extensions import TypeIs

Array: TypeAlias = NDArray[Any]
Sparse: TypeAlias = sparse.csr_array
Matrix: TypeAlias = Array | Sparse

EPS = float(np.finfo(np.float64).eps)
BLOCK_ENTRIES = 1 << 19  # 4 MB of doubles: what a blocked pass holds at a time


Value = TypeVar("Value")


def frozen(value: Value) -> Value:
    """Make a dense or sparse array read-only, in place. Any value is returned as it is."""
    if isinstance(value, np.ndarray):
        value.setflags(write=False)
    elif isinstance(value, sparse.csr_array):
        value.sum_duplicates()  # SciPy would otherwise try this later, in place
        for part in (value.data, value.indices, value.indptr):
            part.setflags(write=False)
    return value


def is_sparse(A: object) -> "TypeIs[Sparse]":
    """`issparse`, for the type checker too: past validation, every sparse matrix is CSR."""
    return sparse.issparse(A)


def dense(A: Matrix) -> Array:
    """A itself, or a dense copy if it is sparse."""
    return A.toarray() if is_sparse(A) else A


def without_empty_columns(X: Matrix) -> tuple[Matrix, Array]:
    """Return X without its empty columns, and the indices of the columns that are kept.

    A column of a sparse X is kept if it stores any entry, even a zero.
    """
    if not is_sparse(X):
        return X[:, X.any(axis=0)], np.flatnonzero(X.any(axis=0))
    used, columns = np.unique(X.indices, return_inverse=True)
    return sparse.csr_array((X.data, columns, X.indptr), shape=(X.shape[0], len(used))), used


def largest(A: Array, count: int) -> Array:
    """A mask of the `count` largest entries in each row."""
    mask = np.zeros(A.shape, dtype=bool)
    count = min(count, A.shape[1])
    np.put_along_axis(mask, np.argpartition(-A, count - 1, axis=1)[:, :count], True, axis=1)
    return mask


def row_blocks(rows: int, width: int, entries: int = BLOCK_ENTRIES) -> Iterator[slice]:
    """Slices that cut `rows` rows of the given width into blocks of about `entries` entries."""
    step = max(1, entries // max(1, width))
    for start in range(0, rows, step):
        yield slice(start, min(rows, start + step))


def shares(rows: int, work: float) -> Iterator[slice]:
    """Cut the rows into slices for `in_parallel`.

    `work` counts simple operations. There is one slice unless they repay the cost of threads.
    """
    return row_blocks(rows, 1, -(-rows // (1 if work < 4e5 else 2 if work < 2e7 else 8)))


def pair_blocks(rows: int, t: int) -> Iterator[slice]:
    """Cut the rows into blocks for a pass over pairs of points.

    A block is small enough for the cache, but has enough rows for BLAS to be efficient.
    """
    return row_blocks(rows, t, max(1 << 18, 64 * t))


def row_dots(A: Array, B: Array) -> Array:
    """The inner product of each row of A with the same row of B."""
    return np.vecdot(A, B)


def squared_norms(M: Matrix, axis: int = 1) -> Array:
    """The squared norm of each row of M or, with axis 0, of each column."""
    if is_sparse(M):
        return np.asarray(M.multiply(M).sum(axis=axis))
    return np.einsum("ij,ij->i" if axis else "ij,ij->j", M, M)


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
    """X[:, indices] for sorted indices, which may lie past X's width.

    It makes no array as long as X is wide.
    """
    if not len(indices):
        return sparse.csr_array((X.shape[0], 0))
    entries = X.tocoo()
    place = np.minimum(np.searchsorted(indices, entries.col), len(indices) - 1)
    keep = indices[place] == entries.col
    coordinates = (entries.row[keep].astype(np.int32), place[keep].astype(np.int32))
    return sparse.csr_array((entries.data[keep], coordinates), shape=(X.shape[0], len(indices)))


def project_rows(
    Z: Array, mask: Array | None = None, *, at_most: bool = False, total: Array | float = 1.0
) -> Array:
    """Project each row of Z onto {x >= 0, sum x = total}, or onto sum x <= total with `at_most`.

    Entries where `mask` is False are held at zero; a row with no free entry comes out zero.
    The result is (z - tau)+, where tau is the largest of (sum of the n largest entries - total)/n.
    `total` may be a column, with an entry for each row.
    """
    if mask is not None:
        Z = np.where(mask, Z, -np.inf)
    sums = np.sort(Z, axis=1)[:, ::-1].cumsum(axis=1)
    sums -= total
    sums /= np.arange(1.0, Z.shape[1] + 1)
    tau = sums.max(axis=1, keepdims=True)
    if at_most:
        np.maximum(tau, 0.0, out=tau)
    elif mask is not None:
        tau[np.isneginf(tau)] = 0.0
    return np.maximum(Z - tau, 0.0)
