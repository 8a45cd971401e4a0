"""Sparsity patterns: the few entries in each row of a t x t product that matter.

The position of entry (j, i) is the number j t + i.
"""

from functools import cached_property

import numpy as np
from scipy import sparse

from cvx2.fast import settings
from cvx2.numerics.arrays import Array, Sparse, pair_blocks, row_blocks, shares
from cvx2.numerics.threads import in_parallel


def positions(M: Sparse) -> Array:
    """The positions of the stored entries."""
    t = M.shape[0]
    return np.arange(0, t * t, t).repeat(np.diff(M.indptr)) + M.indices


def top_entries(A: Array, B: Array, threshold: Array, spare: int, kept: Array) -> Array:
    """The positions of the largest entries in each row of AB', together with those `kept`.

    A row gets about `spare` new entries, and half as many again as it has above its `threshold`.
    `kept` must be ascending. The product is formed in blocks, in single precision.
    """
    t, p = A.shape
    # The maxima of groups of columns stand for a row when its cut is chosen, which saves a sort.
    groups = min(t, settings.COLUMN_GROUPS)
    width = -(-t // groups) * groups  # t, rounded up to a multiple of that
    # Neither centring B nor scaling a row of A changes the order within a row.
    centre = B.mean(axis=0)
    size = np.abs(A).max(axis=1) + 1e-30
    left = (A / size[:, None]).astype(np.float32)
    right = np.zeros((p, width), np.float32)
    right[:, :t] = (B - centre).T
    threshold = (threshold - A @ centre) / size
    room = settings.LONGEST_ROW - np.bincount(kept // t, minlength=t)
    most = np.clip(room, 1, settings.MOST_NEW)
    kept = kept + kept // t * (width - t)  # as positions in rows of that width

    def select(rows: slice) -> Array:
        first = rows.start * width
        own = kept[slice(*kept.searchsorted((first, rows.stop * width)))] - first
        scores = left[rows] @ right
        scores[:, t:] = -np.inf
        scores.ravel()[own] = -np.inf
        tops = np.sort(scores.reshape(len(scores), -1, groups).max(axis=1), axis=1)
        needed = (tops > threshold[rows, None]).sum(axis=1)
        wanted = np.minimum(spare + needed + needed // 2, most[rows])
        cut = tops[np.arange(len(tops)), np.maximum(groups - 1 - wanted, 0)]
        chosen = (scores > cut[:, None]).ravel()
        chosen[own] = True
        return chosen.nonzero()[0] + first

    found = np.concatenate(in_parallel(select, pair_blocks(t, width)))
    return found - found // width * (width - t)


class Pattern:
    """Some entries of a t x t matrix, by their ascending positions `flat`.

    A matrix on the pattern is a vector of values, one for each of those positions.
    """

    def __init__(self, t: int, flat: Array) -> None:
        self.t = t
        self.flat = flat
        self.rows = flat // t
        self.columns = flat - t * self.rows
        self._pointers = flat.searchsorted(t * np.arange(t + 1))
        self._counts = np.diff(self._pointers)

    @cached_property
    def _templates(self) -> tuple[Sparse, Sparse]:
        """A sparse matrix on this pattern and its transpose, for `multiply` to fill."""
        parts = np.zeros(len(self.flat)), self.columns, self._pointers
        M = sparse.csr_array(parts, (self.t, self.t))
        return M, M.T

    def top_entries(self, A: Array, B: Array, threshold: Array, spare: int, kept: Array) -> Array:
        """The function of this name, but within this pattern, which must hold those `kept`."""
        scores = self.products(A, B)
        own = self.flat.searchsorted(kept)
        scores[own] = -np.inf
        needed = self.sums(scores > self.spread(threshold)).astype(int)
        wanted = spare + needed + needed // 2
        width = int(self._counts.max())
        table = np.full((self.t, width), -np.inf, scores.dtype)
        table[np.arange(width) < self._counts[:, None]] = scores
        table.sort(axis=1)
        cuts = table[np.arange(self.t), np.maximum(width - 1 - wanted, 0)]
        chosen = scores > self.spread(cuts)
        chosen[own] = True
        return self.flat[chosen]

    def placed(self, flat: Array, values: Array) -> Array:
        """The matrix on this pattern that has these values at the positions `flat`, or else 0."""
        out = np.zeros((*values.shape[:-1], len(self.flat)))
        out[..., self.flat.searchsorted(flat)] = values
        return out

    def spread(self, per_row: Array) -> Array:
        """The matrix on this pattern that has each row's value in all of that row's entries."""
        return per_row.repeat(self._counts)

    def sums(self, values: Array) -> Array:
        """The sum of each row."""
        return np.bincount(self.rows, values, self.t)

    def products(self, A: Array, B: Array) -> Array:
        """The entries of AB' on this pattern."""
        worth = settings.PRODUCTS_PER_GATHER * len(self.flat)
        is_filled = self.t**2 <= settings.DENSE_FILL * len(self.flat)
        if is_filled or self.t**2 <= min(worth, settings.DENSE_PRODUCT_ENTRIES):
            return (A @ B.T).take(self.flat)
        out = np.empty(len(self.flat), A.dtype)
        ones = np.ones(A.shape[1], A.dtype)

        def fill(share: slice) -> None:
            rows = self.rows[share]
            columns = self.columns[share]
            found = out[share]
            for part in row_blocks(len(found), len(ones), settings.GATHER_ENTRIES):
                terms = A.take(rows[part], axis=0, mode="clip")
                terms *= B.take(columns[part], axis=0, mode="clip")
                np.matmul(terms, ones, out=found[part])

        in_parallel(fill, shares(len(out), len(out) * len(ones) / 2))
        return out

    def project(self, values: Array, totals: Array, guess: Array) -> Array:
        """Project each row onto {x >= 0, sum x = total}, by Michelot's method. None may be empty.

        The result is max(v - tau, 0). For any set of a row's entries, their sum less the total,
        over their number, is at most tau. The entries above that value then give a better one. The
        first set is where `guess` is positive, and an empty set gives minus infinity.
        """
        starts = self._pointers[:-1]
        above = (guess > 0).astype(values.dtype)
        tau = (np.add.reduceat(values * above, starts) - totals) / np.add.reduceat(above, starts)
        live = (values >= self.spread(tau)).nonzero()[0]
        while len(live):
            rows = self.rows.take(live)
            rest = values.take(live)
            counts = np.bincount(rows, minlength=self.t)
            np.divide(np.bincount(rows, rest, self.t) - totals, counts, out=tau, where=counts > 0)
            stays = rest >= tau.take(rows)
            unsettled = np.zeros(self.t, bool)
            unsettled[rows[~stays]] = True
            live = live[stays & unsettled.take(rows)]
        return np.maximum(values - self.spread(tau), 0)

    def multiply(self, values: Array, right: Array, left: Array) -> tuple[Array, Array]:
        """The products M right and M' left, for the matrix M that has these values."""
        values = values.astype(right.dtype, copy=False)
        if self.t**2 <= settings.DENSE_FILL * len(values):
            M = np.zeros((self.t, self.t), values.dtype)
            M.ravel()[self.flat] = values
            return M @ right, M.T @ left
        if len(values) <= settings.FEW_ENTRIES:
            M, transposed = self._templates
            M.data = transposed.data = values
            return M @ right, transposed @ left
        M = self.sparse(values)
        if right.size <= settings.THREADED_ENTRIES:
            return M @ right, M.T @ left
        first, second = in_parallel(lambda two: two[0] @ two[1], [(M, right), (M.T, left)])
        return first, second

    def sparse(self, values: Array) -> Sparse:
        """That matrix in SciPy's form, without its zeros."""
        kept = (values != 0).nonzero()[0]
        parts = values.take(kept), self.columns.take(kept), kept.searchsorted(self._pointers)
        return sparse.csr_array(parts, (self.t, self.t))
