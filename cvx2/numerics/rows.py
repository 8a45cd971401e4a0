"""Matrices as stacks of row vectors."""

import numpy as np

from cvx2.arrays import Array


def row_dots(A: Array, B: Array) -> Array:
    """The inner product of each row of A with the same row of B."""
    return np.einsum("jp,jp->j", A, B)


def unit_rows(A: Array) -> Array:
    """A with each row scaled to length 1. A zero row stays zero."""
    return A / np.sqrt(np.maximum(row_dots(A, A), 1e-300))[:, None]
