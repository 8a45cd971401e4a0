"""The private factor R of the input kernel, K = RR', and the way between its basis and the user's.

R's signs and basis depend on the LAPACK build, so no weight in that basis is ever shown or saved.
"""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.linalg import svd

from cvx2.arrays import EPS, Array, Matrix
from cvx2.numerics.spectral import psd_factor

MAX_SPARSE_FACTOR = 1500


def worth_factoring(t: int, n: int) -> bool:
    """Whether to factor a sparse X with t rows and n used columns through a Gram matrix.

    Unfactored, W has n rows, so a very wide X repays a larger decomposition.
    """
    return min(t, n) <= MAX_SPARSE_FACTOR or (t <= 3 * MAX_SPARSE_FACTOR and n >= 3 * t)


class Features(ABC):
    """R is t x r. Its columns are orthogonal, largest first, unless it is sparse."""

    R: Matrix

    @abstractmethod
    def to_public(self, W: Array) -> Array:
        """Weights in R's basis, as weights on X's columns or coefficients of K's."""

    @abstractmethod
    def to_private(self, W: Array) -> Array:
        """The inverse of `to_public`, dropping whatever has no effect on the training points."""

    @property
    def root(self) -> Matrix:
        """A factor of K that is exact up to rounding: the one that lower bounds use."""
        return self.R

    @cached_property
    def squares(self) -> Array:
        """The squared norms of R's columns."""
        return np.asarray((self.R * self.R).sum(axis=0))

    @cached_property
    def _quick(self) -> Matrix:
        """R in single precision where that halves a long product, and its range allows."""
        large = not sparse.issparse(self.R) and self.R.size >= 100_000
        return self.R.astype(np.float32) if large and 1e-16 < self.squares.max() < 1e16 else self.R

    def times(self, W: Array) -> Array:
        """RW to at least six digits: for searching, never for a bound."""
        return _product(self._quick, W)

    def transposed_times(self, G: Array) -> Array:
        """R'G, likewise."""
        return _product(self._quick.T, G)


def _product(A: Matrix, B: Array) -> Array:
    return (A @ B.astype(A.dtype, copy=False)).astype(np.float64, copy=False)


class GivenFeatures(Features):
    def __init__(self, R: Matrix) -> None:
        self.R = R

    def to_public(self, W: Array) -> Array:
        return W

    def to_private(self, W: Array) -> Array:
        return W


class DenseFeatures(Features):
    def __init__(self, X: Array) -> None:
        try:
            _, s, Vt = np.linalg.svd(X, full_matrices=False)
        except np.linalg.LinAlgError:  # the slower driver converges where this one does not
            _, s, Vt = svd(X, full_matrices=False, lapack_driver="gesvd")
        self._basis = Vt[s > max(X.shape) * EPS * s.max(initial=0.0)].T
        self.R = X @ self._basis

    def to_public(self, W: Array) -> Array:
        return self._basis @ W

    def to_private(self, W: Array) -> Array:
        return self._basis.T @ W


class KernelFeatures(Features):
    def __init__(self, R: Array) -> None:
        self.R = R

    def to_public(self, W: Array) -> Array:
        return self.R @ (W / self.squares[:, None])

    def to_private(self, W: Array) -> Array:
        return self.R.T @ W


class SparseFeatures(Features):
    """X's used columns, factored through the smaller Gram matrix, or left as they are."""

    def __init__(self, X: Matrix) -> None:
        self._width = X.shape[1]
        self._used, columns = np.unique(X.indices, return_inverse=True)
        t, n = X.shape[0], len(self._used)
        self._X = X = sparse.csr_array((X.data, columns, X.indptr), shape=(t, n))
        self._basis: Array | None = None
        if not worth_factoring(t, n):
            self.R = X
        elif n <= t:
            self._basis = np.linalg.eigh((X.T @ X).toarray())[1][:, ::-1]
            self.R = X @ self._basis
        else:
            self.R = psd_factor((X @ X.T).toarray())

    @property
    def root(self) -> Matrix:
        return self._X  # a Gram matrix squares the condition number, so R may have lost something

    def to_public(self, W: Array) -> Array:
        if self._basis is not None:
            W = self._basis @ W
        elif self.R is not self._X:
            W = self._X.T @ (self.R @ (W / self.squares[:, None]))
        public = np.zeros((self._width, W.shape[1]))
        public[self._used] = W
        return public

    def to_private(self, W: Array) -> Array:
        W = W[self._used]
        if self._basis is not None:
            return self._basis.T @ W
        return W if self.R is self._X else self.R.T @ (self._X @ W) / self.squares[:, None]
