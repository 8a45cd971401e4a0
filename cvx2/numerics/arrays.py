"""Array types, and the few things done to arrays everywhere."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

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
    """X's columns that are not all zero, or that store an entry, and their indices."""
    if not is_sparse(X):
        return X[:, X.any(axis=0)], np.flatnonzero(X.any(axis=0))
    used, columns = np.unique(X.indices, return_inverse=True)
    return sparse.csr_array((X.data, columns, X.indptr), shape=(X.shape[0], len(used))), used


def largest(A: Array, count: int) -> Array:
    """A mask of the `count` largest entries in each row."""
    mask, count = np.zeros(A.shape, dtype=bool), min(count, A.shape[1])
    np.put_along_axis(mask, np.argpartition(-A, count - 1, axis=1)[:, :count], True, axis=1)
    return mask


def row_blocks(rows: int, width: int, entries: int = BLOCK_ENTRIES) -> Iterator[slice]:
    """Slices that cut `rows` rows of the given width into blocks of about `entries` entries."""
    step = max(1, entries // max(1, width))
    for start in range(0, rows, step):
        yield slice(start, min(rows, start + step))


def pair_blocks(rows: int, t: int) -> Iterator[slice]:
    """`row_blocks` for a pass over pairs of points: in cache, but with rows enough for BLAS."""
    return row_blocks(rows, t, max(1 << 18, 64 * t))
