"""Array types, and the two things done to arrays everywhere."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Array: TypeAlias = NDArray[Any]
Matrix: TypeAlias = Any  # a dense array or a SciPy sparse array

EPS = float(np.finfo(np.float64).eps)
BLOCK_ENTRIES = 1 << 19  # 4 MB of doubles: what a blocked pass holds at a time


def frozen(A: Matrix) -> Matrix:
    """Make A read-only, in place, and return it."""
    if sparse.issparse(A):
        A.sum_duplicates()  # SciPy would otherwise try this later, in place
    for part in (A.data, A.indices, A.indptr) if sparse.issparse(A) else (A,):
        part.setflags(write=False)
    return A


def row_blocks(rows: int, width: int, entries: int = BLOCK_ENTRIES) -> Iterator[slice]:
    """Slices that cut `rows` rows of the given width into blocks of about `entries` entries."""
    step = max(1, entries // max(1, width))
    for start in range(0, rows, step):
        yield slice(start, min(rows, start + step))
