"""The scaled coordinates in which solvers of (20) search.

The data is replaced by a thin factor R with RR' = K, in which each row of large norm is shrunk.
Dividing point j's margins by s_j, and giving its loss the weight s_j, changes nothing. Its row of
multipliers then sums to that weight, and entries that are near 1/s_j in the certificate are near 1.
"""

from scipy import sparse

from cvx2.numerics import margins
from cvx2.numerics.arrays import Array, Matrix, Sparse, identity_like, scaled_rows
from cvx2.numerics.factors import LONGEST, Factor, factor
from cvx2.two_layer.problem import Problem
from cvx2.two_layer.terms import Primal


class Coordinates:
    """A problem's factor and its scalings. An iterate Z = [H; W; V] has W in the basis of R."""

    def __init__(self, problem: Problem, made: Factor | None = None) -> None:
        self.problem = problem
        self.factor = made or factor(problem.data, problem.a, LONGEST)
        self.R = self.factor.R
        self.shrink = self.factor.shrink
        self.weight = self.factor.loss_weights
        self.shrunk = bool(self.shrink.max() > 1)

    def split(self, Z: Array) -> Primal:
        """Views of the three blocks of Z."""
        t = self.problem.t
        m = self.problem.n_classes
        return Primal(Z[:t], Z[t:-m], Z[-m:])

    def public(self, Z: Array) -> Primal:
        """Return Z as a `Primal`, with W on the columns of the user's X or K."""
        H, W, V = self.split(Z)
        return Primal(H, self.factor.to_public(W), V)

    def own(self, H: Array) -> Array:
        """H with each row shrunk as its point is, so that U = RW - own(H)."""
        return H / self.shrink[:, None] if self.shrunk else H

    def weighted(self, H: Array) -> Array:
        """H with each row multiplied by its loss's weight."""
        return H * self.weight[:, None] if self.shrunk else H

    def stochastic(self, O: Matrix) -> Matrix:
        """Turn the multipliers O of these coordinates into the certificate's Omega."""
        return margins.thinned(O, self.shrink) if self.shrunk else O

    def masses(self, Omega: Sparse) -> Sparse:
        """Turn the certificate's sparse Omega into the multipliers of these coordinates."""
        if not self.shrunk:
            return Omega
        identity = identity_like(Omega)
        moved = scaled_rows(Omega - Omega * identity, self.shrink / self.weight)
        shares = margins.completed(margins.within_unit_mass(moved), identity)
        return sparse.csr_array(scaled_rows(shares, self.weight))

    def kernel_times(self, Z: Array) -> Array:
        """Return KZ, computed through the factor."""
        s = self.shrink[:, None]
        return s * self.factor.times(self.factor.transposed_times(s * Z))
