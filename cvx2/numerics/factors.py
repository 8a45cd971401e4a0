"""Factors R of the input kernel, K = RR', in which solvers search.

A factor is rounded and may have lost directions, so no bound rests on it: the certificate
cannot import this module, and a problem does not hold its factor. R's basis depends on the
LAPACK build, so no weight in that basis is ever shown or saved.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from scipy.linalg import svd
from scipy.linalg.lapack import dgejsv

from cvx2.numerics.arrays import (
    EPS,
    Array,
    Matrix,
    Sparse,
    is_sparse,
    scaled_rows,
    shares,
    squared_norms,
    without_empty_columns,
)
from cvx2.numerics.data import Data, Kernel
from cvx2.numerics.threads import in_parallel

MAX_SPARSE_FACTOR = 1500
LONGEST = 4.0  # a solver that can shrink points leaves none longer than this times the usual length
# The multipliers of a row of large norm balance those of the other t. So a weight well above t
# leaves it no loss at the optimum, as any larger weight would, and keeps the search well scaled.
_WEIGHT_PER_POINT = 1e3
# An ordinary SVD is off by eps times the largest entry in every direction. Up to this multiple of
# sqrt(alpha), that moves no optimum; past it, the slower SVD that respects scale is used.
_LARGE_ENTRY = 1e4
# For an X this tall and this large, X'X gives the basis several times sooner than an SVD, and R'R
# is just as near to diagonal.
_TALL = 1.5
_MANY_ENTRIES = 100_000
_WIDE_SPREAD = 1e2  # past this ratio of lengths, a Gram matrix would lose the short vectors' digits

_factors: WeakKeyDictionary[Data, tuple[object, "Factor"]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Factor:
    """R is t x r. Its columns are orthogonal, largest first, unless it is sparse.

    Row j of R stands for point j divided by `shrink[j]`, a power of 2 that is 1 for most points.
    """

    R: Matrix
    # turns weights in R's basis into weights on X's columns or K's
    to_public: Callable[[Array], Array]
    # the inverse, which drops any part that no training point responds to
    to_private: Callable[[Array], Array]
    shrink: Array

    @cached_property
    def squares(self) -> Array:
        """The squared norms of R's columns."""
        return squared_norms(self.R, axis=0)

    @property
    def loss_weights(self) -> Array:
        """What a hinge on each shrunk row must be multiplied by, for the same optimum."""
        return np.minimum(self.shrink, _WEIGHT_PER_POINT * len(self.shrink))

    @cached_property
    def _blocks(self) -> dict[Any, list[tuple[slice, Matrix]]]:
        """R's rows in each precision, cut for the threads."""
        R = self.R
        cuts = list(shares(self.R.shape[0], self.R.size))
        whole = (R, R.astype(np.float32))
        return {M.dtype: [(rows, M[rows] if cuts[1:] else M) for rows in cuts] for M in whole}

    def times(self, W: Array) -> Array:
        """RW, in W's precision."""
        parts = in_parallel(lambda block: block[1] @ W, self._blocks[W.dtype])
        return np.concatenate(parts) if parts[1:] else parts[0]

    def transposed_times(self, G: Array) -> Array:
        """R'G, in G's precision."""
        return reduce(np.add, in_parallel(lambda b: b[1].T @ G[b[0]], self._blocks[G.dtype]))


def factor(data: Data, alpha: float, longest: float = math.inf) -> Factor:
    """The factor for a problem with this weight on |W|^2. The last one made is kept with the data.

    A point more than `longest` times as long as is usual is shrunk to about that multiple.
    """
    shrink = shrinkage(data, alpha, longest)
    graded = bool((data.lengths / shrink).max() > _LARGE_ENTRY * math.sqrt(alpha))
    key = (shrink.tobytes(), graded)
    kept = _factors.get(data)
    if kept is None or kept[0] != key:
        kept = _factors[data] = key, _factor(data, shrink, graded)
    return kept[1]


def shrinkage(data: Data, alpha: float, longest: float) -> Array:
    """Return the power of 2 by which to divide each point. Such a division is exact."""
    excess = data.lengths / (longest * data.usual_length(alpha))
    return 2.0 ** np.ceil(np.log2(np.maximum(excess, 1.0)))


def _factor(data: Data, shrink: Array, graded: bool) -> Factor:
    M = data.matrix
    column = shrink[:, None]
    if isinstance(data, Kernel):
        R, coefficients = kernel_factor(M / column / shrink)
        return Factor(R, lambda W: coefficients @ W / column, lambda W: R.T @ (W * column), shrink)
    if is_sparse(M):
        made = _sparse_factor(scaled_rows(M, 1 / shrink), graded)
    else:
        made = dense_factor(M / column, graded=graded)
    return replace(made, shrink=shrink)


def given_factor(R: Matrix) -> Factor:
    """R as its own factor."""
    return Factor(R, lambda W: W, lambda W: W, np.ones(R.shape[0]))


def dense_factor(X: Array, *, graded: bool = False) -> Factor:
    """X in the basis of its right singular vectors."""
    if graded:
        U, s, basis = _graded_svd(X)
        R = U * s
    elif len(X) >= _TALL * X.shape[1] and X.size >= _MANY_ENTRIES:
        basis = np.linalg.eigh(X.T @ X)[1][:, ::-1]
        R = X @ basis
        s = np.sqrt(squared_norms(R, axis=0))
        keep = s > len(X) * EPS * s.max()
        R = R.compress(keep, axis=1)
        basis = basis[:, keep]
    else:
        try:
            _, s, Vt = np.linalg.svd(X, full_matrices=False)
        except np.linalg.LinAlgError:  # the slower driver converges where this one does not
            _, s, Vt = svd(X, full_matrices=False, lapack_driver="gesvd")
        basis = Vt[s > max(X.shape) * EPS * s.max(initial=0.0)].T
        R = X @ basis
    return _in_basis(R, basis)


def _in_basis(R: Array, basis: Array) -> Factor:
    return Factor(R, lambda W: basis @ W, lambda W: basis.T @ W, np.ones(len(R)))


def _graded_svd(X: Array) -> tuple[Array, Array, Array]:
    """U, s and V by Jacobi's method after full pivoting, which is accurate for small singular
    values however the rows and columns are scaled.

    A direction is dropped only if rounding in the entries that it is made of could explain it.
    """
    if len(X) < X.shape[1]:
        V, s, U = _graded_svd(X.T)
        return U, s, V
    # LAPACK's options: F (pivot rows and columns), U and V (thin), N (cut no small value), N, N.
    s, U, V, work, _, info = dgejsv(X, joba=2, jobu=0, jobv=0, jobr=0, jobt=0, jobp=0)
    if info:
        raise np.linalg.LinAlgError("Jacobi's SVD did not converge")
    s *= work[0] / work[1]
    noise = 4 * len(X) ** 0.5 * EPS * (np.abs(U) * (np.abs(X) @ np.abs(V))).sum(axis=0)
    keep = s > np.maximum(noise, 1e-140)  # and its square must not underflow
    return U[:, keep], s[keep], V[:, keep]


def kernel_factor(K: Array) -> tuple[Array, Array]:
    """R with orthogonal columns and K = RR', and the coefficients C with KC = R."""
    lengths = np.sqrt(K.diagonal())
    present = lengths[lengths > 0]
    equilibrate = present.size and present.max() > _WIDE_SPREAD * present.min()
    d = (np.where(lengths > 0, lengths, 1.0) if equilibrate else np.ones(len(K)))[:, None]
    values, vectors = np.linalg.eigh(K / d / d.T if equilibrate else K)
    keep = np.flatnonzero(values > len(K) * EPS * values.max(initial=0.0))[::-1]
    root = np.sqrt(values[keep])
    vectors = np.ascontiguousarray(vectors[:, keep])
    R = d * vectors * root
    coefficients = vectors / root / d
    if not equilibrate:
        return R, coefficients
    R[lengths == 0] = 0.0
    U, s, V = _graded_svd(R)
    return U * s, coefficients @ V


def worth_factoring(t: int, n: int) -> bool:
    """Whether to factor a sparse X with t rows and n used columns through a Gram matrix.

    Unfactored, W has n rows, so a very wide X repays a larger decomposition.
    """
    return min(t, n) <= MAX_SPARSE_FACTOR or (t <= 3 * MAX_SPARSE_FACTOR and n >= 3 * t)


def _sparse_factor(X: Sparse, graded: bool) -> Factor:
    """X's used columns, factored through the smaller Gram matrix, or left as they are."""
    t, width = X.shape
    X, used = without_empty_columns(X)
    if not worth_factoring(*X.shape):
        made = given_factor(X)
    elif len(used) > t:
        made = _wide_factor(X, graded)
    elif graded:
        made = dense_factor(X.toarray(), graded=True)  # R would be as large in any case
    else:
        basis = np.linalg.eigh((X.T @ X).toarray())[1][:, ::-1]
        made = _in_basis(X @ basis, basis)

    def to_public(W: Array) -> Array:
        public = np.zeros((width, W.shape[1]))
        public[used] = made.to_public(W)
        return public

    return Factor(made.R, to_public, lambda W: made.to_private(W[used]), made.shrink)


def _wide_factor(X: Sparse, graded: bool) -> Factor:
    """Factor a wide X through XX'.

    Up to t large columns are kept out of that product, since they would hide the others.
    """
    t, n = X.shape
    sizes = abs(X).max(axis=0).toarray().ravel()
    count = min(t, int((sizes > _WIDE_SPREAD * np.median(sizes)).sum())) if graded else 0
    apart, rest = np.split(np.argsort(-sizes, kind="stable"), [count])
    small = X[:, rest]
    R, coefficients = kernel_factor((small @ small.T).toarray())
    joint = dense_factor(np.hstack([X[:, apart].toarray(), R]), graded=True) if count else None
    outer = joint or given_factor(R)

    def to_public(W: Array) -> Array:
        public = np.empty((n, W.shape[1]))
        W = outer.to_public(W)
        public[apart] = W[:count]
        public[rest] = small.T @ (coefficients @ W[count:])
        return public

    def to_private(W: Array) -> Array:
        return outer.to_private(np.vstack([W[apart], coefficients.T @ (small @ W[rest])]))

    return Factor(outer.R, to_public, to_private, outer.shrink)


def dense_root(made: Factor) -> Array:
    """A dense R with orthogonal columns, even where the factor has left a sparse X as it is."""
    R = made.R
    return kernel_factor((R @ R.T).toarray())[0] if is_sparse(R) else R
