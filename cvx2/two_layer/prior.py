"""The prior on the latent kernel: a cost that is linear in N, given by a signed affinity A.

With A+ = max(A, 0) and A- = max(-A, 0), the cost is

    sum_ij  A+_ij (1 - N_ij/k) + A-_ij N_ij/k

So a positive entry pulls two codes together, a negative one pushes them apart, and no feasible N
has a negative cost. For N = kHH' with unit rows of H, it is tr H'LH with L = Diag(A+ 1) - A.
"""

from functools import cached_property

import numpy as np
from scipy import sparse

from cvx2.numerics.arrays import Array, Matrix, Sparse, dense, is_sparse, row_blocks, row_dots
from cvx2.numerics.ball import UNDERFLOW, UNIT, Ball

_DENSE_FILL = 8  # a matrix with more than one entry in this many is multiplied faster when dense


class Prior:
    """The prior of a problem with no affinity, which costs nothing. `GraphPrior` overrides it."""

    degrees = Ball(0.0)  # L's diagonal, which is the row sums of A+
    joined: Array | bool = False  # the mask of the points that have an entry in A
    apart: Sparse | None = None  # A-, unless it is 0

    def level(self, f: Array) -> Ball:
        """f plus the degrees."""
        return Ball(f)

    def value(self, H: Array) -> Ball:
        """tr H'LH."""
        return Ball(0.0)

    def above(self, H: Array, slack: float) -> float:
        """The most that the cost can be, if each entry of N/k is within `slack` of its value."""
        return 0.0

    def add_product(self, H: Array, share: float, out: Array) -> float:
        """Add this share of LH to `out`, in H's precision, and return tr H'LH."""
        return 0.0

    def gram(self, T: Array) -> Array:
        """T'LT."""
        return np.zeros((T.shape[1], T.shape[1]))

    def taken_from(self, M: Matrix) -> tuple[Matrix, Array | float]:
        """M - L, and each row's error as a sum of magnitudes."""
        return M, 0.0


class GraphPrior(Prior):
    """The cost for a sparse symmetric A with a zero diagonal.

    L is kept as its two parts, the Laplacian of A+ and the matrix A-. The Laplacian does not see a
    shift of all codes, so it gets them centred, and then nothing large cancels.
    """

    def __init__(self, A: Sparse) -> None:
        self._together = together = sparse.csr_array(A.maximum(0))
        sums = together.sum(axis=1)
        self.degrees = Ball(sums, np.diff(together.indptr) * UNIT * sums)
        self.joined = np.diff(A.indptr) > 0
        self._laplacian = sparse.csr_array(sparse.diags_array(sums) - together)
        if A.min() < 0:
            self.apart = sparse.csr_array((-A).maximum(0))

    @cached_property
    def _parts(self) -> dict[np.dtype, list[Matrix]]:
        """L's parts in each precision, stored as they multiply fastest."""
        parts = [self._laplacian] if self.apart is None else [self._laplacian, self.apart]
        parts = [dense(M) if _DENSE_FILL * M.nnz > len(self._sizes) ** 2 else M for M in parts]
        return {np.dtype(kind): [M.astype(kind) for M in parts] for kind in (np.float32, float)}

    @cached_property
    def _sizes(self) -> Array:
        """The sum of the magnitudes in each row of L."""
        return 2 * self.degrees.mid + (0.0 if self.apart is None else self.apart.sum(axis=1))

    def level(self, f: Array) -> Ball:
        return self.degrees + f

    def value(self, H: Array) -> Ball:
        """The Laplacian's part is the sum over pairs of A+_ij |h_i - h_j|^2."""
        edges = sparse.triu(self._together, format="coo")
        total = 0.0
        for part in row_blocks(edges.nnz, H.shape[1]):
            differences = H[edges.row[part]] - H[edges.col[part]]
            total += float(edges.data[part] @ row_dots(differences, differences))
        value = Ball(total, (H.shape[1] + self._together.nnz + 4) * UNIT * total + UNDERFLOW)
        if self.apart is None:
            return value
        return value + ((Ball(self._parts[np.dtype(float)][1]) @ H) * H).sum()

    def above(self, H: Array, slack: float) -> float:
        """An entry of A- pays the slack twice. Mixing with 11' raises N by up to that much."""
        weight = self.degrees.sum()
        if self.apart is not None:
            weight = weight + Ball(self.apart.data).sum() * 2.0
        return (self.value(H) + weight * slack).upper

    def add_product(self, H: Array, share: float, out: Array) -> float:
        value = 0.0
        for M, codes in zip(self._parts[H.dtype], (H - H[0], H), strict=False):
            product = M @ codes
            out += share * product
            value += float(np.vdot(codes, product))
        return value

    def gram(self, T: Array) -> Array:
        pairs = zip(self._parts[np.dtype(float)], (T - T.mean(axis=0), T), strict=False)
        return np.sum([codes.T @ (M @ codes) for M, codes in pairs], axis=0)

    def taken_from(self, M: Matrix) -> tuple[Matrix, Array | float]:
        L = self._laplacian if self.apart is None else self._laplacian + self.apart  # no overlap
        error = self.degrees.rad + 2 * UNIT * (abs(M).sum(axis=1) + self._sizes)
        return M - (L if is_sparse(M) else dense(L)), error
