"""Eigenvalue building blocks: top eigenpairs, and the factor of a PSD matrix."""

import numpy as np
from scipy.linalg.lapack import dsyevr

from cvx2.numerics.arrays import EPS, Array


def top_eigenpairs(S: Array, count: int) -> tuple[Array, Array]:
    """The `count` largest eigenvalues of symmetric S, largest first, and their eigenvectors."""
    n = len(S)
    count = min(count, n)
    values, vectors, found, _, failed = dsyevr(S, lower=True, range="I", il=n - count + 1, iu=n)
    values = values[:count]
    if failed or found != count:  # LAPACK's subset routine can fail on a tight cluster
        values, vectors = np.linalg.eigh(S)
    return values[::-1][:count], vectors[:, ::-1][:, :count]


def psd_factor(N: Array) -> Array:
    """H with N = HH' and orthogonal columns, largest first, as many as N's numerical rank.

    It is for matrices whose diagonal is about level. Data goes through `factors`.
    """
    values, vectors = np.linalg.eigh(N)
    keep = np.flatnonzero(values > len(values) * EPS * values.max(initial=0.0))[::-1]
    return np.ascontiguousarray(vectors[:, keep] * np.sqrt(values[keep]))
