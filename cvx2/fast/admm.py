"""Algorithm 1: ADMM on the split N = M, with N PSD and M nonnegative with a fixed diagonal.

Everything is in units of k, so the diagonal is 1. The paper fixes mu and gives no stopping rule;
here mu balances the two residuals, and the certificate decides when to stop.
"""

from collections.abc import Callable, Iterator

import numpy as np

from cvx2.arrays import Array
from cvx2.fast.boosting import boost, conic_search, without_idle_columns
from cvx2.fast.bounding import DenseBounder
from cvx2.fast.incumbent import Incumbent
from cvx2.fast.objective import SmoothedLoss
from cvx2.fast.preconditioner import Preconditioner
from cvx2.fast.start import Iterate
from cvx2.numerics.spectral import top_eigenpairs
from cvx2.numerics.rows import unit_rows
from cvx2.slack import Slack
from scipy import sparse
from cvx2.fast.knobs import KN


class AugmentedLagrangian:
    """(21) as a function of N = HH': F(N) - <Gamma, N - M> + |N - M|^2/(2 mu)."""

    def __init__(self, loss: SmoothedLoss, M: Array, Gamma: Array, mu: float) -> None:
        self.loss, self.M, self.Gamma, self.mu = loss, M, Gamma, mu
        self.t = len(M)

    def __call__(self, Z: Array) -> tuple[float, Array]:
        value, gradient = self.loss(Z)
        H = Z[: self.t]
        difference = H @ H.T - self.M
        # The loss is F only where diag N = 1; elsewhere F is larger by t - tr N.
        value += self.t - np.vdot(H, H)
        value += np.vdot(difference, difference / (2 * self.mu) - self.Gamma)
        gradient[: self.t] += 2 * ((difference / self.mu - self.Gamma) @ H - H)
        return float(value), gradient

    def new_columns(self, Z: Array) -> Array:
        # F's gradient is -S. Appendix A's recipe for it is wrong on the null space of N.
        self.loss.refresh(Z)
        H, Omega = Z[: self.t], self.loss.Omega
        S = Slack(self.loss.problem, Omega, self.loss.Lambda, 0 * Omega).matrix()
        values, vectors = top_eigenpairs(S + self.Gamma - (H @ H.T - self.M) / self.mu, 1)
        return self.loss.columns(vectors[:, values > 0])

    def join(self, Z: Array, columns: Array) -> Array:
        return conic_search(self, Z, columns)

    def prepare(self, Z: Array) -> Callable[[Array], Array]:
        self.loss.refresh(Z)
        self.loss(Z)
        H = Z[: self.t]
        bending = 2 * np.abs(1 + self.Gamma.diagonal()).mean() + 1e-2
        curvature = 2 / self.mu * H.T @ H + bending * np.eye(H.shape[1])
        return Preconditioner(self.loss, Z, curvature)


def nearest_admissible(N: Array) -> Array:
    """The projection onto {M >= 0, diag M = 1}."""
    M = np.maximum(N, 0)
    np.fill_diagonal(M, 1.0)
    return M


def rounds(best: Incumbent, start: Iterate) -> Iterator[None]:
    """Yield after each iteration, with `best` up to date."""
    t, Z, bounds = best.problem.t, start.Z, DenseBounder(best)
    loss = SmoothedLoss(best.problem, start.Omega, start.Lambda, start.sigma)
    # Line 1 has M = I and Gamma = 0. F's gradient is near -I, which Gamma = -I already cancels.
    G = AugmentedLagrangian(loss, nearest_admissible(Z[:t] @ Z[:t].T), start.P.toarray() - np.eye(t), mu=getattr(KN, "amu", 1.0) * t)
    while True:
        Z = boost(G, Z, getattr(KN, "ab", 2), best.out_of_time)  # line 3
        N, previous = Z[:t] @ Z[:t].T, G.M
        G.M = nearest_admissible(N - G.mu * G.Gamma)  # line 4
        G.Gamma = G.Gamma + (G.M - N) / G.mu  # line 5

        Z = without_idle_columns(Z, t, 1e-7)
        loss(Z)
        loss.recentre()
        upper, averaged = best.offer_point(Z), loss.averaged(Z)
        P = sparse.csr_array(np.maximum(G.Gamma, 0) * (G.M == 0))
        lower = bounds.examine(unit_rows(Z[:t]), (loss.Omega, loss.Lambda, P))
        loss.adapt(upper - averaged, averaged - lower)
        G.mu = _adapted(G.mu, np.linalg.norm(N - G.M), np.linalg.norm(G.M - previous) / G.mu)
        if KN.verbose: print(f"up {upper:.5f} {averaged:.5f} lo {lower:.5f} mu {G.mu:.3g} sig {loss.sigma:.2f} p {Z.shape[1]}")
        yield


def _adapted(mu: float, primal_residual: float, dual_residual: float) -> float:
    """A smaller mu pulls N and M together; a larger one lets them move."""
    ratio = primal_residual / (getattr(KN, "ak", 1.0) * dual_residual + 1e-300)
    return min(1e6, max(1e-6, mu / 1.3 if ratio > 3 else mu * 1.3 if ratio < 1 / 3 else mu))
