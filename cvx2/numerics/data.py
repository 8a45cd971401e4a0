"""The points of a problem exactly as given, and the products that bounds take with them.

Nothing here factors the data or drops any part of it. Weights W are on X's columns, or are
coefficients of K's, so the responses on the training points are XW or KW.
"""

import math
from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
from scipy import sparse

from cvx2.numerics.arrays import (
    Array,
    Matrix,
    Sparse,
    dense,
    is_sparse,
    row_blocks,
    squared_norms,
    without_empty_columns,
)
from cvx2.numerics.ball import UNDERFLOW, UNIT, Ball, Operand, ball


class Data(ABC):
    """The points of a problem, as features X or as a kernel K.

    In the methods that take it, `outputs` is a kernel Q between columns, or None for the identity.
    """

    def __init__(self, matrix: Matrix) -> None:
        self.matrix = matrix  # X or K
        self.t, self.width = matrix.shape  # W has `width` rows

    @property
    @abstractmethod
    def lengths(self) -> Array:
        """The norm of each point."""

    def on_rows(self, rows: Array) -> "Data":
        """Return the data of the points with these indices."""
        return Features(self.matrix[rows])

    def usual_length(self, alpha: float) -> float:
        """The median length of a point, or sqrt(alpha): below that, length has little effect."""
        return max(self._median_length, math.sqrt(alpha))

    @cached_property
    def _median_length(self) -> float:
        return float(np.sort(self.lengths)[(self.t - 1) // 2])

    @abstractmethod
    def kernel_times(self, Z: Array) -> Array:
        """KZ in plain floating point, where K = XX' for features."""

    @abstractmethod
    def unit_responses(self, rows: Array) -> Array:
        """For each of these points, a column of the least-norm weights that give it response 1."""

    @abstractmethod
    def responses(self, W: Operand) -> Ball:
        """XW or KW."""

    @abstractmethod
    def weight_norm(self, W: Array, responses: Ball, outputs: "Kernel | None" = None) -> Ball:
        """tr(W'WQ) or tr(W'KWQ), given W's responses."""

    @abstractmethod
    def dual_norm(self, D: Operand, outputs: "Kernel | None" = None) -> Ball:
        """tr(D'KDQ)."""

    @abstractmethod
    def dual_gram(self, L: Matrix) -> tuple[Array, float]:
        """L'KL and its error in the 2-norm, where each entry of L may itself be off by as many
        roundings as the longest row of L has nonzeros. It takes one t x t array."""

    @abstractmethod
    def kernel(self) -> Ball:
        """The kernel K, with a bound on the error of each entry."""

    @abstractmethod
    def squared_distances(self, i: Array, j: Array) -> Ball:
        """The squared distance from each point in i to the matching point in j."""


class Features(Data):
    """A dense or sparse X with a point in each row."""

    @cached_property
    def lengths(self) -> Array:
        return np.sqrt(squared_norms(self.matrix, axis=1))

    def kernel_times(self, Z: Array) -> Array:
        return self.matrix @ (self.matrix.T @ Z)

    def unit_responses(self, rows: Array) -> Array:
        X = self.matrix[rows]
        return (dense(X)).T / self.lengths[rows] ** 2

    def responses(self, W: Operand) -> Ball:
        return _times(self.matrix, ball(W))

    def weight_norm(self, W: Array, responses: Ball, outputs: "Kernel | None" = None) -> Ball:
        used = Ball(W[W.any(axis=1)] if is_sparse(self.matrix) else W)
        return inner(used, used, outputs)

    def dual_norm(self, D: Operand, outputs: "Kernel | None" = None) -> Ball:
        A = _times(self.matrix.T, ball(D))
        return inner(A, A, outputs)

    def dual_factor(self, L: Sparse) -> tuple[Array, Array]:
        """L'X, dense, and the norm of each row's error, for an L as in `dual_gram`."""
        lengths = self.lengths + UNDERFLOW
        return dense(L.T @ self.matrix), _roundings(L) * UNIT * (abs(L).T @ lengths) + UNDERFLOW

    def dual_gram(self, L: Matrix) -> tuple[Array, float]:
        """Compute L'KL as AA' with A = L'X.

        If A is off by E, then AA' is off by the sum over columns of 2|A_k||E_k| + |E_k|^2.
        """
        X = self.matrix
        t = self.t
        L = sparse.csr_array(L) if is_sparse(X) else L
        spread = np.sqrt(squared_norms(abs(L).T @ abs(X), axis=0)) + UNDERFLOW
        spread *= _roundings(L) * UNIT
        A = L.T @ X
        norms = np.sqrt(squared_norms(A, axis=0)) + UNDERFLOW
        if is_sparse(A):
            A = sparse.csr_array(A)
            gram = np.empty((t, t))
            for rows in row_blocks(t, t):
                gram[rows] = (A[rows] @ A.T).toarray()
        else:
            gram = A @ A.T
        return gram, float(spread @ (2 * norms + spread) + _terms(A) * UNIT * (norms @ norms))

    def kernel(self) -> Ball:
        X = self.matrix
        X = dense(without_empty_columns(X)[0]) if is_sparse(X) else X
        return Ball(X) @ X.T

    def squared_distances(self, i: Array, j: Array) -> Ball:
        differences = Ball(self.matrix[i]) - self.matrix[j]
        return (differences * differences).sum(axis=1)


class Kernel(Data):
    """A symmetric K that stands for every PSD matrix within `radius` sqrt(K_ii K_jj) of it.

    A stored kernel of low rank is seldom exactly PSD, and no model is defined for an indefinite
    one. `validated_kernel` shows that such a matrix exists, and bounds hold for all of them.
    """

    @cached_property
    def radius(self) -> float:
        return kernel_radius(self.t)

    def on_rows(self, rows: Array) -> "Kernel":
        """Return the kernel among these points.

        It keeps the radius, so that it covers that block of every matrix that this kernel stands
        for.
        """
        part = Kernel(self.matrix[np.ix_(rows, rows)])
        part.radius = self.radius
        return part

    @cached_property
    def lengths(self) -> Array:
        return np.sqrt(self.matrix.diagonal())

    def kernel_times(self, Z: Array) -> Array:
        return self.matrix @ Z

    def unit_responses(self, rows: Array) -> Array:
        return (np.arange(self.t)[:, None] == rows) / self.lengths[rows] ** 2

    def responses(self, W: Operand) -> Ball:
        W = ball(W)
        d = self.lengths  # |K_ij| <= d_i d_j, as K is PSD within its radius
        spread = (self.radius + self.t * UNIT) * abs(W.mid) + (0 if W.rad is None else W.rad)
        rad = np.multiply.outer(d, d @ spread)
        return Ball(self.matrix @ W.mid, rad + UNDERFLOW * bool(d.any() and np.any(W.mid)))

    def weight_norm(self, W: Array, responses: Ball, outputs: "Kernel | None" = None) -> Ball:
        return inner(Ball(W), responses, outputs)

    def dual_norm(self, D: Operand, outputs: "Kernel | None" = None) -> Ball:
        return inner(ball(D), self.responses(D), outputs)

    def dual_gram(self, L: Matrix) -> tuple[Array, float]:
        """Compute L'KL. Its error is at most a multiple of gg', for g = |L|' `lengths`."""
        t = self.t
        left = sparse.csr_array(L.T) if is_sparse(L) else L.T
        gram = np.empty((t, t))
        for rows in row_blocks(t, t):
            gram[rows] = (left[rows] @ self.matrix) @ L
        g = abs(left) @ self.lengths + UNDERFLOW
        return gram, float((self.radius + 2 * _roundings(L) * UNIT) * (g @ g))

    def kernel(self) -> Ball:
        return Ball(self.matrix, np.outer(self.radius * self.lengths, self.lengths))

    def squared_distances(self, i: Array, j: Array) -> Ball:
        K = self.kernel()
        return (K[i, i] - K[i, j]) + (K[j, j] - K[i, j])


def kernel_radius(t: int) -> float:
    """The shift that lets Cholesky pass a rounded singular kernel, plus Cholesky's own error."""
    return (3 * t + 12) * UNIT


def inner(A: Ball, B: Ball, outputs: Kernel | None) -> Ball:
    """<AQ, B>."""
    return ((A if outputs is None else outputs.responses(A.T).T) * B).sum()


def _times(M: Matrix, W: Ball) -> Ball:
    """MW for an exact M. A sparse row adds up only as many terms as it stores."""
    if not is_sparse(M):
        return Ball(M) @ W
    spread = _terms(M) * UNIT * abs(W.mid) + (0 if W.rad is None else W.rad)
    return Ball(M @ W.mid, abs(M) @ spread + UNDERFLOW)


def _terms(M: Matrix) -> int:
    """The most nonzeros in a row."""
    if is_sparse(M):
        return int(np.diff(sparse.csr_array(M).indptr).max())
    return int((M != 0).sum(axis=1).max())


def _roundings(L: Matrix) -> int:
    """Count the roundings in one entry of L'M: those of the sum, and those already in L."""
    return _terms(L.T) + _terms(L) + 1
