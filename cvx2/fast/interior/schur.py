"""The Schur matrix of a step, and its Cholesky factor."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import get_blas_funcs
from scipy.linalg.lapack import dgeqrf

from cvx2.fast import settings
from cvx2.fast.interior.operator import Operator
from cvx2.numerics.arrays import Array
from cvx2.numerics.definite import factor_in_place, solve_with_factor
from cvx2.numerics.threads import in_parallel

_BLAS = {dtype: get_blas_funcs(["syrk", "trsv"], dtype=dtype) for dtype in (np.float32, float)}


class Schur:
    """U with U'U = M, for M = AA' + Diag(own) + a constant block `shared[g]` for each group g.

    Rows that join during a step border the factor, which is then [U side; 0 corner]. A `careful`
    matrix is formed without cancellation, and a `single` one in single precision.
    """

    def __init__(
        self, A: Operator, own: Array, shared: Array, *, careful: bool, single: bool
    ) -> None:
        self._dtype: type = np.float32 if single else float
        self._syrk, self._trsv = _BLAS[self._dtype]
        self._ridges: tuple[float, ...] = settings.RIDGES
        if single:
            self._ridges = settings.SINGLE_RIDGES
        elif careful:  # so near the optimum, the matrix always needs a ridge
            self._ridges = settings.RIDGES[1:]
        self._careful = careful
        self._shared = shared
        self._base = A.base.astype(self._dtype, copy=False)
        self._half_gram = self._base @ self._base.T / 2
        self._with_d: Array
        self._side: Array | None = None
        self._may_use_qr = not single
        self._U = self._factor(lambda: self._rows_from(A, 0), own, 0.0)

    def _rows_from(self, A: Operator, first: int) -> Array:
        """M less Diag(own), from that row on, and up to the diagonal.

        Entry (k, l) of AA' is half of (c_k.c_l)(d_k.d_l) + (c_k.d_l)(d_k.c_l). Each factor is
        gathered from a table of the base vectors' products with every c_l or d_l.
        """
        c, plus, minus, group, _ = A.rows
        count = len(c)
        D: Array = A.D.astype(self._dtype, copy=False)
        with_d = self._base @ D[first:].T
        self._with_d = with_d = np.hstack([self._with_d, with_d]) if first else with_d
        with_c = self._half_gram.take(c, axis=1)
        with_group: Array = np.zeros((len(self._shared), count), self._dtype)
        with_group[group, np.arange(count)] = self._shared.take(group)
        M: Array = np.zeros((count - first, count), self._dtype)  # a tiled Cholesky reads it all
        height = max(settings.LEAST_BLOCK_ROWS, settings.BLOCK_ENTRIES // count)

        def fill(start: int) -> None:
            block = slice(start, start + height)
            before = slice(block.stop)
            if self._careful:
                dd = D[block] @ D[before].T
                dc = with_d.T[block].take(c[before], axis=1) / 2
            else:  # differences are cheaper than products, but cancel where h_i is close to h_j
                dd = with_d[plus[block], before]
                dd -= with_d[minus[block], before]
                dc = with_c[plus[block], before]
                dc -= with_c[minus[block], before]
            dd *= with_c[c[block], before]
            dc *= with_d[c[block], before]
            dd += dc
            place = M[start - first : block.stop - first, before]
            np.add(dd, with_group[group[block], before], out=place)

        starts = range(first, count, height)
        if count > settings.THREADED_ROWS:
            in_parallel(fill, starts)
        else:
            for start in starts:
                fill(start)
        return M

    def _factor(self, build: Callable[[], Array], own: Array, cancelled: Array | float) -> Array:
        """The upper factor of `build()` + Diag(own). Its diagonal has lost terms of that size."""
        for ridge in self._ridges:
            M = build()
            diagonal = M.reshape(-1)[:: len(M) + 1]
            if ridge:
                diagonal += ridge * (diagonal + cancelled)
            diagonal += own
            if factor_in_place(M):
                return M.T
            del M, diagonal
        raise np.linalg.LinAlgError("the Schur matrix is not positive definite")

    def border(self, A: Operator, choose_own: Callable[[Array], Array]) -> Array:
        """Take in A's further rows, and return their `own`.

        It is chosen from each row's variance, which is its entry of AA' less what the earlier
        rows explain.
        """
        old = len(self._U)
        M = self._rows_from(A, old)
        size = M[:, old:].diagonal()
        self._side = solve_with_factor(self._U.T, M[:, :old]).T
        corner = self._syrk(-1.0, self._side, 1.0, M[:, old:].T, trans=True).T
        own = choose_own(np.maximum(corner.diagonal(), 1e-15 * size))
        self._corner = self._factor(corner.copy, own, size)
        self._may_use_qr = self._dtype is float
        return own

    def refactor_by_qr(self, A: Operator, own: Array) -> None:
        """Factor again by QR, which does not square the condition number, unless that is slow."""
        count, order = A.D.shape
        if not self._may_use_qr or count * (order * order // 2 + count) > settings.QR_ENTRIES:
            return
        i, j = np.triu_indices(order)
        C = A.base[A.rows.c]
        entries = (C[:, i] * A.D[:, j] + C[:, j] * A.D[:, i]) * np.where(i == j, 0.5, 0.5**0.5)
        groups = (A.rows.group[:, None] == np.arange(len(self._shared))) * np.sqrt(self._shared)
        root = np.hstack([entries, groups, np.diag(np.sqrt(own))])
        self._U = np.asfortranarray(dgeqrf(root.T, lwork=64 * count, overwrite_a=True)[0][:count])
        self._side = None
        self._may_use_qr = False

    @property
    def pivots(self) -> Array:
        """The factor's diagonal."""
        if self._side is None:
            return self._U.diagonal()
        return np.concatenate([self._U.diagonal(), self._corner.diagonal()])

    def solve(self, rhs: Array) -> Array:
        """M^-1 rhs."""
        old = len(self._U)
        top = self._trsv(self._U, rhs[:old], trans=1)
        if self._side is None:
            return self._trsv(self._U, top).astype(float, copy=False)
        bottom = self._trsv(self._corner, rhs[old:] - top @ self._side, trans=1)
        bottom = self._trsv(self._corner, bottom)
        top = self._trsv(self._U, top - self._side @ bottom)
        return np.concatenate([top, bottom], dtype=float)
