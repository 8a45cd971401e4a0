"""The first phase of `auto`: the method of multipliers around the boosting loop.

It is Algorithm 1 with its slow parts taken out. diag N = k is kept by normalising H's rows, and
the copy M is minimised out, which leaves a penalty on the negative entries of N.
"""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import sparse

from cvx2.arrays import Array, Matrix, row_blocks
from cvx2.fast.boosting import boost, without_idle_columns
from cvx2.fast.bounding import bounder
from cvx2.fast.incumbent import Incumbent
from cvx2.fast.objective import SmoothedLoss
from cvx2.fast.preconditioner import Preconditioner
from cvx2.fast.start import Iterate
from cvx2.numerics.neighbours import Lists
from cvx2.fast.knobs import KN

MAX_PAIRS = 256  # per point


def _row_dots(A: Array, B: Array) -> Array:
    return np.einsum("jp,jp->j", A, B)[:, None]


class PairPenalty:
    """|(P - rho HH')+|^2/(2 rho), the augmented Lagrangian of N >= 0, on the pairs near zero."""

    def __init__(self, P: Matrix) -> None:
        self.P = P
        self.lists: Lists | None = None

    def refresh(self, H: Array, rho: float) -> None:
        t, self.rho = len(H), rho
        near = max(int((H[rows] @ H.T < 0.1).sum(axis=1).max()) for rows in row_blocks(t, t))
        width = max(near, int(np.diff(self.P.indptr).max()))
        self.lists = None
        if width:
            width = min(width + 4, t - 1, MAX_PAIRS)
            self.lists, self._centre = Lists.largest(-H, H, self.P, width, skip_diagonal=True)

    def add_to(self, H: Array, gradient: Array) -> float:
        """Add the gradient in H to `gradient`, and return the value."""
        if self.lists is None:
            return 0.0
        self.Q = np.maximum(self._centre - self.rho * self.lists.products(H, H), 0)
        squares = float(np.vdot(self.Q, self.Q))
        if squares:
            QH, QtH = self.lists.multiply(self.Q, H, H)
            gradient -= QH + QtH
        return squares / (2 * self.rho)

    def curvature(self, H: Array) -> Array | float:
        if self.lists is None:
            return 0.0
        return 2 * self.rho * ((self.Q > 0).sum(axis=1, keepdims=True) * H).T @ H / len(H)

    def recentre(self) -> None:
        if self.lists is not None:
            self.P = self.lists.sparse(self.Q)


class Lagrangian:
    """The smoothed loss plus the pair penalty, at H with its rows normalised."""

    def __init__(self, best: Incumbent, start: Iterate) -> None:
        self.t, self.relaxed = best.problem.t, best.relaxed
        self.loss = SmoothedLoss(best.problem, start.Omega, start.Lambda, start.sigma)
        self.pairs = PairPenalty(sparse.csr_array(start.P.shape) if self.relaxed else start.P)
        self.directions = np.empty((self.t, 0))

    def normalised(self, Z: Array) -> tuple[Array, Array]:
        Z = Z.copy()
        H = Z[: self.t]
        norms = np.sqrt(_row_dots(H, H))
        H /= norms
        return Z, norms

    def __call__(self, Z: Array) -> tuple[float, Array]:
        KN.evals = getattr(KN, "evals", 0) + 1
        Z, norms = self.normalised(Z)
        value, gradient = self.loss(Z)
        H, gH = Z[: self.t], gradient[: self.t]
        value += self.pairs.add_to(H, gH)
        self._radial = _row_dots(gH, H)
        gH -= self._radial * H
        gH /= norms
        return value, gradient

    def new_columns(self, Z: Array) -> Array:
        values = np.linalg.eigvalsh(Z[: self.t].T @ Z[: self.t])
        spare = (values < KN.sparecut * values[-1]).sum()
        return self.loss.columns(self.directions[:, : 0 if spare > 1 else None])

    def join(self, Z: Array, columns: Array) -> Array:
        """The local search sizes the new columns better than a conic search would."""
        return self.normalised(np.hstack([Z, KN.grow * np.sqrt(self.t) * columns]))[0]

    def prepare(self, Z: Array) -> Callable[[Array], Array]:
        H, loss = Z[: self.t], self.loss
        loss.refresh(Z)
        if not self.relaxed:
            self.pairs.refresh(H, KN.rho * loss.sigma)
        self(Z)
        own = (loss.O * (loss.lists.index == np.arange(self.t)[:, None])).sum(axis=1, keepdims=True)
        bending = np.abs(self._radial).mean() + np.abs(self._radial - 2 * (1 - own)).mean() + 1e-6
        return Preconditioner(loss, Z, bending * np.eye(Z.shape[1]) + self.pairs.curvature(H))


def rounds(best: Incumbent, start: Iterate, rng: np.random.Generator) -> Iterator[Iterate]:
    """Yield after each round of boosting and multiplier updates, with `best` up to date."""
    problem, t = best.problem, best.problem.t
    G, bounds, Z = Lagrangian(best, start), bounder(best, rng), start.Z
    loss, pairs = G.loss, G.pairs
    while True:
        Z = boost(G, Z, 1, best.out_of_time)
        Z, _ = G.normalised(without_idle_columns(G.normalised(Z)[0], t, KN.trim)[0])
        G(Z)
        loss.recentre()
        pairs.recentre()

        H, W, V = Z[:t], Z[t:-problem.n_classes], Z[-problem.n_classes:]
        upper = best.offer_point(Z)
        lower = bounds.examine(H, loss.Omega, loss.Lambda, (pairs.P + pairs.P.T) / 2 if pairs.P.nnz else pairs.P)
        G.directions = bounds.directions

        from cvx2.certificate import class_margins
        averaged = (
            np.vdot(loss.U, loss.Omega @ H - H) + problem.a / 2 * np.vdot(W, W)
            + problem.gamma * (np.vdot(loss.L, class_margins(problem.Y, H[problem.labelled] @ V.T)) + problem.b / 2 * np.vdot(V, V))
        )
        smoothing, rest = upper - averaged, averaged - lower
        if KN.verbose:
            print(f"{best.monitor.seconds:6.2f} up {upper:.6f} avg {averaged:.6f} lo {lower:.6f} gap {best.bracket.gap:.1e} sig {loss.sigma:.2f} p {Z.shape[1]} w {loss.O.shape[1]} nnz {loss.Omega.nnz/t:.1f} P {pairs.P.nnz} {pairs.lists and pairs.lists.index.shape[1]}")
        if smoothing > KN.up * rest:
            loss.sigma *= KN.fac
        elif smoothing < KN.down * rest:
            loss.sigma /= KN.fac
        if KN.s2:
            loss.sigma2 = KN.s2 * loss.sigma
        yield Iterate(Z, loss.Omega, loss.Lambda, pairs.P, loss.sigma)
