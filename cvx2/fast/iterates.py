"""Algorithm 1 in the open: its own iterates, which are neither repaired nor the best so far."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from cvx2.core.solving import Incumbent
from cvx2.core.status import Monitor
from cvx2.core.validation import positive_number
from cvx2.fast.admm import Admm, HeldPenalty, first_iterate
from cvx2.fast.api import MAX_MEMORY, two_layer
from cvx2.fast.bounding import Multipliers
from cvx2.fast.budget import require_memory
from cvx2.fast.search import Search
from cvx2.numerics.arrays import Array, Sparse, dense, pair_blocks, row_dots
from cvx2.numerics.spectral import top_eigenpairs
from cvx2.numerics.threads import cores
from cvx2.two_layer.coordinates import Coordinates
from cvx2.two_layer.problem import Problem
from cvx2.two_layer.slack import Slack


@dataclass(frozen=True)
class AdmmIterate:
    """One iterate of Algorithm 1. Matrices are formed when they are read."""

    iteration: int  #: from 1
    mu: float  #: the step size that led here
    primal_residual: float  #: the Frobenius norm of N - M
    dual_residual: float  #: that of M's last change, over mu
    lower_bound: float  #: certified, from this iterate and those before it
    objective: float  #: the best certified upper bound so far
    H: Array = field(repr=False)  #: t x p, with N = kHH'
    _problem: Problem = field(repr=False)
    _lift: Sparse = field(repr=False)
    _multipliers: Multipliers = field(repr=False)

    @property
    def N(self) -> Array:
        """Line 3's result: PSD, with k on the diagonal. It may have negative entries."""
        return self._problem.k * (self.H @ self.H.T)

    @property
    def M(self) -> Array:
        """Line 4's result: nonnegative, with k on the diagonal. It need not be PSD."""
        return np.maximum(self.N + self._problem.k * self._lift.toarray(), 0)

    @property
    def Gamma(self) -> Array:
        """Line 5's result: the price of N >= 0."""
        return dense(self._multipliers[2]) / self._problem.k

    @property
    def rank(self) -> int:
        """How many of N's eigenvalues are above 1e-6 of the largest."""
        return int(np.linalg.matrix_rank(self.H, rtol=1e-3))

    @property
    def eigenvalue(self) -> float:
        """The rate at which Algorithm 2's best new column would lower the Lagrangian."""
        S = Slack(self._problem, *self._multipliers).matrix
        descent = S - np.diag(row_dots(S @ self.H, self.H))
        return float(top_eigenpairs(descent, 1)[0][0]) / self._problem.k


def admm_iterates(
    problem: Problem, mu: float | None = None, *, tol: float = 1e-6
) -> Iterator[AdmmIterate]:
    """Yield each iterate of `method="admm"`, until the gap is `tol` or for 2,000 iterations.

    A given `mu` stays fixed, as in the paper. Otherwise it follows the smoothing of the losses.
    """
    require_memory(two_layer(problem), MAX_MEMORY)
    rho = None if mu is None else problem.k**2 / positive_number("mu", mu)
    return _iterates(problem, rho, Incumbent(problem, Monitor(tol)))


def _iterates(problem: Problem, rho: float | None, best: Incumbent) -> Iterator[AdmmIterate]:
    best.start()
    search, rng, k = Search(Coordinates(problem), best), np.random.default_rng(0), problem.k
    loop = Admm(search, first_iterate(search, None, rng), rng, alternate=True)
    loop.G.rho, pairs = rho, loop.G.pairs
    assert isinstance(pairs, HeldPenalty)
    for iteration in range(1, search.tuning.admm_rounds + 1):
        old_H, old_lift = pairs.H, pairs.lift
        with cores(), np.errstate(all="ignore"):  # not across a yield, where the caller runs
            loop.round()
        H, lift, mu, moved = pairs.H, pairs.lift, k**2 / pairs.rho, 0.0
        for rows in pair_blocks(problem.t, problem.t):
            change = H[rows] @ H.T - old_H[rows] @ old_H.T + (lift - old_lift)[rows]
            moved += float(np.vdot(change, change))
        residuals = k * float(np.linalg.norm(lift.data)), k * math.sqrt(moved) / mu
        bounds = best.lower, best.upper
        yield AdmmIterate(iteration, mu, *residuals, *bounds, H, problem, lift, loop.G.multipliers)
        if best.bracket.gap <= best.tol:
            return
