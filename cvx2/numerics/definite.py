"""Cholesky factorisations: proofs of semidefiniteness, and Newton systems that need a ridge."""

import math
from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import partial
from itertools import pairwise, starmap
from typing import Any

import numpy as np
from scipy.linalg.blas import dtrsm, strsm
from scipy.linalg.lapack import dpotrf, dpotrs, spotrf

from cvx2.numerics.arrays import Array, row_blocks
from cvx2.numerics.ball import SAFETY, UNDERFLOW, UNIT
from cvx2.numerics.spectral import top_eigenpairs
from cvx2.numerics.threads import in_parallel

_TILED_FROM = 1300  # a matrix of a larger order is factored in tiles
_TILE = 192
_ATTEMPTS = 12  # the margin grows fourfold in each
# the orders of the leading blocks that are eliminated exactly
_EXACT_ORDERS = (8, 16, 32, 64, 128, 256)
_EXACT_WORK = 1e12  # products of integers, each counted by its bits squared: a second or two


def is_positive_definite(S: Array) -> bool:
    """Whether Cholesky succeeds on the lower triangle of C-ordered S, which is overwritten."""
    potrf = spotrf if S.dtype == np.float32 else dpotrf
    factor, info = potrf(S.T, lower=False, overwrite_a=True, clean=False)
    return bool(info == 0 and np.isfinite(factor.diagonal()).all())


def factor_in_place(M: Array) -> bool:
    """Return whether Cholesky succeeds on M, and leave the lower factor in M.

    A large M is taken in tiles, so that the products are shared among threads.
    """
    if len(M) <= _TILED_FROM:
        return is_positive_definite(M)

    def update(rows: slice, columns: slice) -> None:
        M[rows, columns] -= M[rows, : columns.start] @ M[columns, : columns.start].T

    tiles = [slice(start, start + _TILE) for start in range(0, len(M), _TILE)]
    for tile in tiles:
        edges = np.linspace(tile.start, len(M), 3, dtype=int)
        in_parallel(partial(update, columns=tile), starmap(slice, pairwise(edges)))
        corner = M[tile, tile].copy()
        if not is_positive_definite(corner):
            return False
        below = M[tile.stop :, tile]
        M[tile, tile] = corner
        below[:] = _divided(corner, below)
    return True


def _divided(L: Array, B: Array) -> Array:
    trsm = strsm if L.dtype == np.float32 else dtrsm
    return trsm(1.0, L.T, B.T, trans_a=True).T


def solve_with_factor(L: Array, B: Array) -> Array:
    """X with XL' = B, for the lower triangle of a C-ordered L. A large L is taken in tiles."""
    if len(L) <= _TILED_FROM:
        return _divided(L, B)
    X = B.copy()

    def solve(rows: slice) -> None:
        for start in range(0, len(L), _TILE):
            tile = slice(start, start + _TILE)
            rest = X[rows, tile] - X[rows, :start] @ L[tile, :start].T
            X[rows, tile] = _divided(L[tile, tile], rest)

    in_parallel(solve, row_blocks(len(X), 1, entries=max(16, -(-len(X) // 2))))
    return X


def ridged_solver(M: Array, ridges: Iterable[float]) -> Callable[[Array], Array] | None:
    """A solver for symmetric M with the first of the ridges at which Cholesky succeeds."""
    for ridge in ridges:
        factor = M.copy()
        factor.flat[:: len(M) + 1] *= 1 + ridge
        if factor_in_place(factor):
            return partial(_solved, factor.T)
    return None


def _solved(upper_factor: Array, vector: Array) -> Array:
    return dpotrs(upper_factor, vector)[0]


def cholesky_room(diagonal: Array, error: float) -> float:
    """How far above 0 the least eigenvalue must be for `proves_psd` to show anything.

    A Cholesky factorisation that succeeds is exact for a matrix within (t + 2) u tr S of S, in
    the 2-norm. Two more units pay for forming S's diagonal, and for lowering it.
    """
    return SAFETY * (error + (len(diagonal) + 4) * UNIT * float(np.abs(diagonal).sum()) + UNDERFLOW)


def proves_psd(S: Array, error: float) -> bool:
    """Whether every symmetric matrix within `error` of S, in the 2-norm, is shown to be PSD.

    S is overwritten.
    """
    S.flat[:: len(S) + 1] -= cholesky_room(S.diagonal(), error)
    return is_positive_definite(S)


def top_eigenvalue_above(S: Array, error: float, estimate: float | None = None) -> float:
    """A proved bound on the eigenvalues of every symmetric matrix within `error` of S.

    The estimate only says where to try first. Infinity means that nothing could be shown.
    """
    if not (np.isfinite(S).all() and math.isfinite(error)):
        return math.inf
    top = float(top_eigenpairs(S, 1)[0][0]) if estimate is None else estimate
    room = cholesky_room(top - S.diagonal(), error)
    margin = room / 4 + 4 * UNIT * abs(top)
    for _ in range(_ATTEMPTS):
        bound = top + room + margin
        shifted = -S
        shifted.flat[:: len(S) + 1] += bound
        if proves_psd(shifted, error):
            return bound
        margin *= 4
    return math.inf if estimate is None else top_eigenvalue_above(S, error)


def is_exactly_psd(S: Array) -> bool | None:
    """Whether these very doubles form a symmetric PSD matrix. None if it takes too long to tell.

    A rounded matrix of low rank is seldom PSD, and that shows in a block little larger than its
    rank. A structured one is often exactly singular, through zero rows and repeated ones.
    """
    if not np.array_equal(S, S.T):
        return False
    distinct = np.sort(np.unique(S, axis=0, return_index=True)[1])
    used = distinct[S[distinct].any(axis=1)]
    S = S[np.ix_(used, used)]
    if not S.size or proves_psd(S.copy(), 0.0):
        return True
    for order in _EXACT_ORDERS:
        found = _eliminates(S[:order, :order])
        if not found or order >= len(S):
            return found
    return None


def _eliminates(S: Array) -> bool | None:
    """Bareiss's elimination: in integers, each step leaves a multiple of the Schur complement."""
    entries: Any = np.frompyfunc(Fraction, 1, 1)(S)
    B: Any = np.frompyfunc(int, 1, 1)(entries * max(entry.denominator for entry in entries.flat))
    previous = 1
    work = 0
    while len(B):
        pivot = B[0, 0]
        row = B[0, 1:]
        if B.diagonal().min() < 0 or (pivot == 0 and row.any()):
            return False
        B = B[1:, 1:]
        work = work + B.size * pivot.bit_length() ** 2
        if work > _EXACT_WORK:
            return None
        if pivot:
            B = (B * pivot - np.outer(row, row)) // previous
            previous = pivot
    return True
