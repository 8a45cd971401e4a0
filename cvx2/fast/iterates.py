"""The iterates of Algorithm 1, for watching it work.

They are shown as the algorithm produces them, so they need not be feasible or the best so far.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from cvx2.core.solving import Incumbent
from cvx2.core.status import Monitor
from cvx2.core.validation import positive_number
from cvx2.fast.api import MAX_MEMORY, two_layer
from cvx2.fast.budget import require_memory
from cvx2.fast.first_order.dual_bound import Multipliers
from cvx2.fast.first_order.run import AdmmRun, first_iterate
from cvx2.fast.first_order.split import AlternatingSplit
from cvx2.fast.workspace import Workspace
from cvx2.numerics.arrays import Array, Sparse, dense, pair_blocks, row_dots
from cvx2.numerics.spectral import top_eigenpairs
from cvx2.numerics.threads import cores
from cvx2.two_layer.coordinates import Coordinates
from cvx2.two_layer.problem import Problem
from cvx2.two_layer.slack import Slack


@dataclass(frozen=True)
class AdmmIterate:
    """One iterate of Algorithm 1. Matrices are formed when they are read."""

    iteration: int  #: The number of this iteration, from 1.
    mu: float  #: The step size that this iteration used.
    primal_residual: float  #: The Frobenius norm of N - M.
    dual_residual: float  #: The Frobenius norm of M's last change, divided by mu.
    lower_bound: float  #: The best certified lower bound so far.
    objective: float  #: The best certified upper bound so far.
    H: Array = field(repr=False)  #: The t x p factor with N = kHH'.
    _problem: Problem = field(repr=False)
    _residual: Sparse = field(repr=False)  # (M - N)/k
    _multipliers: Multipliers = field(repr=False)

    @property
    def N(self) -> Array:
        """Line 3's result: PSD, with k on the diagonal. It may have negative entries."""
        return self._problem.k * (self.H @ self.H.T)

    @property
    def M(self) -> Array:
        """Line 4's result: nonnegative, with k on the diagonal. It need not be PSD."""
        return np.maximum(self.N + self._problem.k * self._residual.toarray(), 0)

    @property
    def Gamma(self) -> Array:
        """Line 5's result: the multiplier of N >= 0."""
        return dense(self._multipliers.P) / self._problem.k

    @property
    def rank(self) -> int:
        """How many of N's eigenvalues are above 1e-6 of the largest."""
        return int(np.linalg.matrix_rank(self.H, rtol=1e-3))

    @property
    def eigenvalue(self) -> float:
        """The rate at which Algorithm 2's best new column would lower the Lagrangian."""
        matrix = Slack(self._problem, *self._multipliers).matrix
        descent = matrix - np.diag(row_dots(matrix @ self.H, self.H))
        return float(top_eigenpairs(descent, 1)[0][0]) / self._problem.k


def admm_iterates(
    problem: Problem, mu: float | None = None, *, tol: float = 1e-6
) -> Iterator[AdmmIterate]:
    """Yield each iterate of `method="admm"`, until the gap is `tol` or for 2,000 iterations.

    Parameters
    ----------
    problem : Problem
        The instance of problem (20).
    mu : float, optional
        ADMM's step size, which then stays fixed, as in the paper. By default the solver keeps it in
        proportion to the amount by which the losses are smoothed.
    tol : float
        The certified relative gap at which to stop.

    Yields
    ------
    AdmmIterate
        The matrices, the residuals and the bounds after one iteration.
    """
    require_memory(two_layer(problem), MAX_MEMORY)
    rho = None if mu is None else problem.k**2 / positive_number("mu", mu)
    return _iterates(problem, rho, Incumbent(problem, Monitor(tol)))


def _iterates(problem: Problem, rho: float | None, best: Incumbent) -> Iterator[AdmmIterate]:
    best.start()
    k = problem.k
    workspace = Workspace(Coordinates(problem), best)
    rng = np.random.default_rng(0)
    run = AdmmRun(workspace, first_iterate(workspace, None, rng), rng, alternate=True, rho=rho)
    split = run.G.split
    assert isinstance(split, AlternatingSplit)
    for iteration in range(1, workspace.routes.admm_rounds + 1):
        old_H = split.H
        old_residual = split.primal_residual
        with cores(), np.errstate(all="ignore"):  # not across a yield, where the caller runs
            run.round()
        H = split.H
        residual = split.primal_residual
        mu = k**2 / split.rho
        squared_change = 0.0  # of M/k, which is HH' + residual
        for rows in pair_blocks(problem.t, problem.t):
            change = H[rows] @ H.T - old_H[rows] @ old_H.T + (residual - old_residual)[rows]
            squared_change += float(np.vdot(change, change))
        yield AdmmIterate(
            iteration=iteration,
            mu=mu,
            primal_residual=k * float(np.linalg.norm(residual.data)),
            dual_residual=k * math.sqrt(squared_change) / mu,
            lower_bound=best.lower,
            objective=best.upper,
            H=H,
            _problem=problem,
            _residual=residual,
            _multipliers=run.G.multipliers,
        )
        if best.bracket.gap <= best.tol:
            return
