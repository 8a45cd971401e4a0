"""Algorithm 1: ADMM on the split N = M, with N PSD and M nonnegative with a fixed diagonal.

Everything is in units of k, so the diagonal is 1. The paper fixes mu and gives no stopping rule;
here mu balances the two residuals, and the certificate decides when to stop.
"""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import sparse

from cvx2.fast.boosting import boost, conic_search, without_idle_columns
from cvx2.fast.bounding import DenseBounder
from cvx2.fast.objective import SmoothedLoss
from cvx2.fast.preconditioner import preconditioner
from cvx2.fast.search import Search
from cvx2.fast.start import Iterate
from cvx2.numerics.arrays import Array, row_dots, scaled_rows, unit_rows
from cvx2.numerics.spectral import top_eigenpairs
from cvx2.two_layer.slack import Slack

# The diagonal needs a firm penalty, and with the same mu elsewhere the other t^2 entries can
# hardly move: 100 iterations left gaps of 5e-2 to 2e-1 at t = 20 to 40. So it has a mu of its own.
_DIAGONAL_MU = 0.3


class AugmentedLagrangian:
    """(21) as a function of N = HH': F(N) - <Gamma, N - M> + |N - M|^2/(2 mu)."""

    def __init__(self, loss: SmoothedLoss, M: Array, Gamma: Array, mu: float) -> None:
        self.loss, self.M, self.Gamma, self.t = loss, M, Gamma, len(M)
        self.level = loss.problem.level.mid
        self.mu = np.where(np.eye(self.t), _DIAGONAL_MU, mu) / self.level.mean()

    def __call__(self, Z: Array) -> tuple[float, Array]:
        value, gradient = self.loss(Z)
        H = Z[: self.t]
        difference = H @ H.T - self.M
        # The loss is F only where diag N = 1; elsewhere F is larger by t - tr N.
        value += self.level @ (1 - row_dots(H, H))
        value += np.vdot(difference, difference / (2 * self.mu) - self.Gamma)
        gradient[: self.t] += 2 * (
            (difference / self.mu - self.Gamma) @ H - scaled_rows(H, self.level)
        )
        return float(value), gradient

    def new_columns(self, Z: Array) -> Array:
        # F's gradient is -S. Appendix A's recipe for it is wrong on the null space of N.
        self.loss.refresh(Z)
        H, Omega = Z[: self.t], self.loss.Omega
        S = Slack(self.loss.problem, Omega, self.loss.Lambda, 0 * Omega).matrix
        S = S + np.diag(self.level)
        values, vectors = top_eigenpairs(S + self.Gamma - (H @ H.T - self.M) / self.mu, 1)
        return self.loss.columns(vectors[:, values > 0])

    def join(self, Z: Array, columns: Array) -> Array:
        return conic_search(self, Z, columns)

    def renew(self, Z: Array) -> None:
        self.loss.refresh(Z)

    def prepare(self, Z: Array) -> Callable[[Array], Array]:
        self.loss.refresh(Z)
        self.loss(Z)
        H = Z[: self.t]
        diagonal = 2 * np.abs(self.level + self.Gamma.diagonal()) + 1e-2 * self.level.mean()
        stiffness = 2 / self.mu[0, -1] + 4 / (self.mu[0, 0] * self.t)
        return preconditioner(self.loss, Z, diagonal, stiffness * H.T @ H)


def nearest_admissible(N: Array) -> Array:
    """The projection onto {M >= 0, diag M = 1}."""
    M = np.maximum(N, 0)
    np.fill_diagonal(M, 1.0)
    return M


def rounds(search: Search, start: Iterate) -> Iterator[None]:
    """Yield after each iteration, with `best` up to date."""
    t, Z, bounds = search.problem.t, start.Z, DenseBounder(search)
    loss = SmoothedLoss(search.space, start.Omega, start.Lambda, start.sigma)
    # Line 1 has M = I and Gamma = 0. F's gradient is near -I, which Gamma = -I already cancels.
    M = nearest_admissible(Z[:t] @ Z[:t].T)
    Gamma = start.P.toarray() - np.diag(search.problem.level.mid)
    mu = float(t)
    while True:
        G = AugmentedLagrangian(loss, M, Gamma, mu)
        Z = boost(G, Z, 2, search.out_of_time).mean  # line 3, inexactly: it resumes from Z
        N = Z[:t] @ Z[:t].T
        M = nearest_admissible(N - G.mu * Gamma)  # line 4
        Gamma = Gamma + (M - N) / G.mu  # line 5

        Z = without_idle_columns(Z, t, 1e-7)
        loss(Z)
        loss.recentre()
        upper, averaged = search.offer_point(Z), loss.averaged(Z)
        P = sparse.csr_array(np.maximum(Gamma, 0) * (M == 0))
        lower = bounds.examine(unit_rows(Z[:t]), (loss.Omega, loss.Lambda, P), averaged)
        loss.adapt(upper - averaged, averaged - lower)
        mu = _adapted(mu, np.triu(N - M, 1), np.triu(M - G.M, 1) / mu)
        yield


def _adapted(mu: float, primal_residual: Array, dual_residual: Array) -> float:
    """A smaller mu pulls N and M together; a larger one lets them move."""
    primal, dual = np.linalg.norm(primal_residual), np.linalg.norm(dual_residual)
    if primal > 3 * dual:
        return max(1e-3, mu / 1.3)
    return min(100.0 * len(primal_residual), mu * 1.3) if dual > 3 * primal else mu
