"""Candidate lists: the few entries per row of a t x t product that matter."""

from functools import cached_property

import numpy as np
from scipy import sparse

from cvx2.numerics.arrays import Array, Sparse, pair_blocks, row_blocks, shares
from cvx2.numerics.threads import in_parallel

LONGEST_LIST, _MOST_NEW = 256, 32  # entries of a row: in all, and from one pass
_GROUPS = 128  # of columns, whose maxima stand for a row when its cut is chosen
_GATHER_ENTRIES = 1 << 17
_SHARED_ENTRIES = 100_000  # of a factor, past which its two products take a thread each
_FILLED = 8  # and so does one of which more than one in this many entries is listed
_FEW_ENTRIES = 6000  # up to this many, dropping zeros costs more than multiplying by them
_PRODUCTS_PER_GATHER = 24  # entries that BLAS multiplies in the time that one is gathered


def positions(M: Sparse) -> Array:
    """j t + i for each stored entry (j, i)."""
    t = M.shape[0]
    return np.arange(0, t * t, t).repeat(np.diff(M.indptr)) + M.indices


def leaders(A: Array, B: Array, floor: Array, spare: int, kept: Array) -> Array:
    """The positions `kept`, which are ascending, and those of each row's other largest in AB'.

    A row gets about `spare` of them, and half as many again as it has above its `floor`. One
    blocked pass in single precision forms the products, chooses the cuts, and applies them.
    """
    t, p = A.shape
    groups = min(t, _GROUPS)
    width = -(-t // groups) * groups
    # Neither centring B nor scaling a row of A changes that row's order.
    centre, size = B.mean(axis=0), np.abs(A).max(axis=1) + 1e-30
    left, right = (A / size[:, None]).astype(np.float32), np.zeros((p, width), np.float32)
    right[:, :t], floor = (B - centre).T, (floor - A @ centre) / size
    most = np.clip(LONGEST_LIST - np.bincount(kept // t, minlength=t), 1, _MOST_NEW)
    kept = kept + kept // t * (width - t)

    def select(rows: slice) -> Array:
        first, last = rows.start * width, rows.stop * width
        scores, own = left[rows] @ right, kept[slice(*kept.searchsorted((first, last)))] - first
        scores[:, t:] = scores.ravel()[own] = -np.inf
        tops = np.sort(scores.reshape(len(scores), -1, groups).max(axis=1), axis=1)
        wanted = np.minimum(spare + 3 * (tops > floor[rows, None]).sum(axis=1) // 2, most[rows])
        cut = tops[np.arange(len(tops)), np.maximum(groups - 1 - wanted, 0)]
        chosen = (scores > cut[:, None]).ravel()
        chosen[own] = True
        return chosen.nonzero()[0] + first

    found = np.concatenate(in_parallel(select, pair_blocks(t, width)))
    return found - found // width * (width - t)


class Lists:
    """Entries of a t x t matrix, by their ascending positions. Values on them are flat arrays."""

    def __init__(self, t: int, flat: Array) -> None:
        self.t, self.flat = t, flat
        self.rows = flat // t
        self.columns = flat - t * self.rows
        self._pointers = flat.searchsorted(t * np.arange(t + 1))
        self._counts = np.diff(self._pointers)

    @cached_property
    def _pattern(self) -> tuple[Sparse, Sparse]:
        """A matrix on these lists and its transpose, for `multiply` to fill."""
        parts = np.zeros(len(self.flat)), self.columns, self._pointers
        return (M := sparse.csr_array(parts, (self.t, self.t))), M.T

    def leaders(self, A: Array, B: Array, floor: Array, spare: int, kept: Array) -> Array:
        """As the function `leaders`, but among these entries only, which include those `kept`."""
        scores, own = self.products(A, B), self.flat.searchsorted(kept)
        scores[own] = -np.inf
        wanted = spare + 3 * self.sums(scores > self.spread(floor)).astype(int) // 2
        width = int(self._counts.max())
        table = np.full((self.t, width), -np.inf, scores.dtype)
        table[np.arange(width) < self._counts[:, None]] = scores
        table.sort(axis=1)
        cuts = table[np.arange(self.t), np.maximum(width - 1 - wanted, 0)]
        chosen = scores > self.spread(cuts)
        chosen[own] = True
        return self.flat[chosen]

    def placed(self, flat: Array, values: Array) -> Array:
        """Values on these lists, from `values` at some of their positions and 0 elsewhere."""
        out = np.zeros((*values.shape[:-1], len(self.flat)))
        out[..., self.flat.searchsorted(flat)] = values
        return out

    def spread(self, per_row: Array) -> Array:
        """Each row's value on all of its entries."""
        return per_row.repeat(self._counts)

    def sums(self, values: Array) -> Array:
        """Of each row."""
        return np.bincount(self.rows, values, self.t)

    def products(self, A: Array, B: Array) -> Array:
        """The listed entries of AB'."""
        if self.t**2 <= min(_PRODUCTS_PER_GATHER * len(self.flat), 500_000):
            return (A @ B.T).take(self.flat)
        out, ones = np.empty(len(self.flat), A.dtype), np.ones(A.shape[1], A.dtype)

        def fill(share: slice) -> None:
            rows, columns, found = self.rows[share], self.columns[share], out[share]
            for part in row_blocks(len(found), len(ones), _GATHER_ENTRIES):
                terms = A.take(rows[part], axis=0, mode="clip")
                terms *= B.take(columns[part], axis=0, mode="clip")
                np.matmul(terms, ones, out=found[part])

        in_parallel(fill, shares(len(out), len(out) * len(ones) / 2))
        return out

    def project(self, values: Array, totals: Array, guess: Array) -> Array:
        """Each row's projection onto {x >= 0, sum x = total}. No row may be empty.

        The result is (v - tau)+. Any entries of a row give a tau that is too low or right: their
        sum less the total, over their number. Those above it give a better one (Michelot). The
        first are those where `guess` is positive. A row with none starts from minus infinity.
        """
        starts, above = self._pointers[:-1], (guess > 0).astype(values.dtype)
        tau = (np.add.reduceat(values * above, starts) - totals) / np.add.reduceat(above, starts)
        live = (values >= self.spread(tau)).nonzero()[0]
        while len(live):
            rows, rest = self.rows.take(live), values.take(live)
            counts = np.bincount(rows, minlength=self.t)
            np.divide(np.bincount(rows, rest, self.t) - totals, counts, out=tau, where=counts > 0)
            stays, unsettled = rest >= tau.take(rows), np.zeros(self.t, bool)
            unsettled[rows[~stays]] = True
            live = live[stays & unsettled.take(rows)]
        return np.maximum(values - self.spread(tau), 0)

    def multiply(self, values: Array, right: Array, left: Array) -> tuple[Array, Array]:
        """(M right, M' left) for the matrix M that holds `values` at the listed entries."""
        values = values.astype(right.dtype, copy=False)
        if self.t**2 <= _FILLED * len(values):
            M = np.zeros((self.t, self.t), values.dtype)
            M.ravel()[self.flat] = values
        elif len(values) <= _FEW_ENTRIES:
            M, transposed = self._pattern
            M.data = transposed.data = values
            return M @ right, transposed @ left
        else:
            M = self.sparse(values)
            if right.size > _SHARED_ENTRIES:
                return tuple(in_parallel(lambda two: two[0] @ two[1], [(M, right), (M.T, left)]))
        return M @ right, M.T @ left

    def sparse(self, values: Array) -> Sparse:
        """That matrix, without its zeros."""
        kept = (values != 0).nonzero()[0]
        parts = values.take(kept), self.columns.take(kept), kept.searchsorted(self._pointers)
        return sparse.csr_array(parts, (self.t, self.t))
