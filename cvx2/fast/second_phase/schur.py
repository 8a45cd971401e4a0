"""The Schur complement of an interior-point step, built by gathering and solved by Cholesky."""

import numpy as np
from scipy.linalg.blas import dtrsv
from scipy.linalg.lapack import dgeqrf

from cvx2.fast.second_phase.lifted import Operator
from cvx2.numerics.arrays import Array, row_blocks
from cvx2.numerics.definite import ridged_factors
from cvx2.numerics.threads import in_parallel

_RIDGES = (0.0, 4e-15, 1e-13, 1e-11, 1e-9, 1e-6)  # near the optimum, 0 seldom does
_QR_ENTRIES = 1_500_000  # the largest explicit constraint matrix worth factoring by QR


class Schur:
    """M = AA' + Diag(own) + one block of `shared[g]` for each group g of constraints."""

    def __init__(self, A: Operator, own: Array, shared: Array, careful: bool) -> None:
        self.A, self.own, self.shared = A, own, np.append(shared, 0.0)
        self.precise, self._careful = False, careful
        for factor in ridged_factors(self._lower_triangle, _RIDGES[careful:]):
            if factor is not None:
                self._upper = factor
            if factor is not None or self.sharpen():
                return
        raise np.linalg.LinAlgError("the Schur matrix is not positive definite")

    def _lower_triangle(self) -> Array:
        """Entry (k, l) of AA' is half of (c_k.c_l)(d_k.d_l) + (c_k.d_l)(d_k.c_l)."""
        c, plus, minus, group, _ = self.A.rows
        n = len(c)
        base = self.A.base
        gram = base @ base.T
        with_c = (gram / 2).take(c, axis=1)
        M, D = np.empty((n, n)), self.A.D
        with_d = base @ D.T if self._careful else gram.take(plus, 1) - gram.take(minus, 1)

        def fill(block: slice) -> None:
            before = slice(block.stop)
            if self._careful:
                first = D[block] @ D[before].T
                second = with_d.T[block].take(c[before], axis=1) / 2
            else:  # differences are cheaper than products, but cancel where h_i is close to h_j
                first, second = with_d[plus[block], before], with_c[plus[block], before]
                first -= with_d[minus[block], before]
                second -= with_c[minus[block], before]
            first *= with_c[c[block], before]
            second *= with_d[c[block], before]
            np.add(first, second, out=M[block, before])

        in_parallel(fill, row_blocks(n, n, entries=64 * n))
        M.flat[:: n + 1] += self.own
        i, j = _pairs_within_groups(group, len(self.shared) - 1)
        M[i, j] += self.shared[group[i]]
        return M

    def sharpen(self) -> bool:
        """Refactor by QR, which does not square the condition number, if that is affordable."""
        A = self.A
        n, order = A.D.shape
        if self.precise or n * (order * order // 2 + n) > _QR_ENTRIES:
            return False
        i, j = np.triu_indices(order)
        C = A.base[A.rows.c]
        entries = (C[:, i] * A.D[:, j] + C[:, j] * A.D[:, i]) * np.where(i == j, 0.5, 0.5**0.5)
        groups = (A.rows.group[:, None] == np.arange(len(self.shared))) * np.sqrt(self.shared)
        root = np.hstack([entries, groups, np.diag(np.sqrt(self.own))])
        self._upper = np.asfortranarray(dgeqrf(root.T, lwork=64 * n, overwrite_a=True)[0][:n])
        self.precise = True
        return True

    def solve(self, rhs: Array) -> Array:
        half = dtrsv(self._upper, rhs, trans=1)
        return dtrsv(self._upper, half, overwrite_x=True)


def _pairs_within_groups(group: Array, none: int) -> tuple[Array, Array]:
    """All (i, j) with i >= j whose constraints are in the same group."""
    members = np.flatnonzero(group != none)
    members = members[np.argsort(group[members], kind="stable")]
    position = np.arange(len(members))
    counts = position - np.searchsorted(group[members], group[members]) + 1
    back = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
    i = np.repeat(position, counts)
    return members[i], members[i - back]
