"""Coordinates from a Gram matrix."""

import numpy as np

from cvx2.numerics.arrays import Array
from cvx2.numerics.spectral import top_eigenpairs


def embed(G: Array, count: int) -> Array:
    """The t x count matrix V for which VV' is nearest to symmetric G, leading column first."""
    values, vectors = top_eigenpairs(G, count)
    return _oriented(vectors * np.sqrt(np.maximum(values, 0)), count)


def embed_factor(V: Array, count: int) -> Array:
    """`embed(V @ V.T, count)`, without forming that product."""
    vectors, values, _ = np.linalg.svd(V, full_matrices=False)
    return _oriented((vectors * values)[:, :count], count)


def _oriented(V: Array, count: int) -> Array:
    """Make each column's largest entry positive, which LAPACK leaves open, and pad with zeros."""
    signs = np.sign(V[np.abs(V).argmax(axis=0), np.arange(V.shape[1])])
    return np.pad(V * signs, ((0, 0), (0, count - V.shape[1])))
