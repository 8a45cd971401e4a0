"""The inner problem of either layer at a fixed N, with a bound on each side.

    min over W of  a|W|^2/2 + sum_j w_j max_i [C_ji + f_j'W(g_i - g_own(j))]
      =  max over X >= 0 with row sums w of  <C, X> - |F'(X - Own)G|^2/(2a)

Own holds w at the entries `own`, where C is 0. ADMM gives the first digits and shows which
entries of X matter; an interior-point method on those entries gives the rest.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy.linalg import cho_solve

from cvx2.numerics import simplex_qp
from cvx2.numerics.arrays import Array, largest
from cvx2.numerics.bracket import Bracket
from cvx2.numerics.definite import ridged_solver

_ALL_ENTRIES = 700  # up to this many, X is solved for whole
_QR_ENTRIES = 250
_MAX_ENTRIES = 6000  # the Newton matrix then takes 0.3 GB
_ROUNDS = 25
_STEPS = 60


class MarginQP:
    """F and G have orthogonal columns. After `solve`, X is the witness of `bracket.lower`."""

    def __init__(
        self, C: Array, F: Array, G: Array, own: Array, a: float, w: Array | None = None
    ) -> None:
        self.C, self.F, self.G, self.a = C, F, G, a
        self.w, self.own = np.ones(len(C)) if w is None else w, (np.arange(len(C)), own)
        self.Own = np.zeros(C.shape)
        self.Own[self.own] = self.w
        self.X, self.W = self.Own, np.zeros((F.shape[1], G.shape[1]))
        self.bracket = Bracket(0.0, float(C.max(axis=1) @ self.w))
        self._offer((C.max(axis=1, keepdims=True) == C).astype(float), self.W)

    def solve(self, done: Callable[[Bracket], bool]) -> Bracket:
        """Narrow the bracket until it is `done`, or rounding or size stops the progress."""
        if done(self.bracket) or not self.W.size:
            return self.bracket
        if self.C.size <= _ALL_ENTRIES:
            self._polish(np.ones(self.C.shape, dtype=bool), done)
            return self.bracket
        result = self._admm(300, None, done)
        X, W, idle = result.D + self.Own, -result.W, 0
        working = np.zeros(self.C.shape, dtype=bool)
        for round_ in range(_ROUNDS):
            if done(self.bracket) or idle == 3:
                break
            before = self.bracket
            margins = self._margins(W)
            added = largest(np.where(working, -np.inf, margins), 3) | largest(margins, 4)
            if before.gap > 1e-4:  # nearer than that, entries that are dropped tend to come back
                working = largest(X, 5 + 5 * round_) & (X > 1e-5)
            working = working | added
            if working.sum() > _MAX_ENTRIES:
                self._admm(5000, result, done)
                break
            X, W = self._polish(working, done)
            idle = idle + 1 if self.bracket.gap > 0.9 * before.gap else 0
        return self.bracket

    def _margins(self, W: Array) -> Array:
        products = np.linalg.multi_dot((self.F, W, self.G.T))
        return self.C + products - products[self.own][:, None]

    def _offer(self, X: Array, W: Array) -> tuple[float, Array]:
        """Keep whichever bound improves. Returns X's bound and W's margins."""
        X = X * (self.w / X.sum(axis=1))[:, None]
        pull = self.F.T @ ((X - self.Own) @ self.G)
        margins = self._margins(W)
        value = float(np.vdot(self.C, X) - np.vdot(pull, pull) / (2 * self.a))
        cost = float(self.a / 2 * np.vdot(W, W) + margins.max(axis=1) @ self.w)
        lower, upper = self.bracket.lower, self.bracket.upper
        if value > lower:
            lower, self.X = value, X
        if cost < upper:
            upper, self.W = cost, W
        self.bracket = Bracket(lower, upper)
        return value, margins

    def _admm(
        self, iterations: int, warm: simplex_qp.Result | None, done: Callable[[Bracket], bool]
    ) -> simplex_qp.Result:
        feasible = simplex_qp.Simplices((simplex_qp.Block(total=self.w[:, None]),), -self.Own)
        programme = self.C, self.F, self.G, self.a, feasible
        options = {"max_iterations": iterations, "warm_start": warm}
        result = simplex_qp.solve(*programme, tol=0.0, done=done, **options)
        self._offer(np.maximum(result.D + self.Own, 0), -result.W)
        return result

    def _polish(self, working: Array, done: Callable[[Bracket], bool]) -> tuple[Array, Array]:
        """Solve with X held at 0 outside `working`, until the omitted entries are what is wrong."""
        for X, W in self._iterates(*np.nonzero(working)):
            value, margins = self._offer(X, W)
            within = margins.max(axis=1, where=working, initial=-np.inf) @ self.w
            omitted = margins.max(axis=1) @ self.w - within
            open_gap = within + self.a / 2 * np.vdot(W, W) - value
            if done(self.bracket) or open_gap < 1e-3 * omitted:
                break
        return X, W

    def _iterates(self, rows: Array, cols: Array) -> Iterator[tuple[Array, Array]]:
        """Mehrotra's predictor and corrector on the entries x of X and their slacks s."""
        F, G, a = self.F, self.G, self.a
        W = np.zeros(self.W.shape)
        x = (self.w / np.bincount(rows))[rows]
        s = 1 + (self.C.max(axis=1)[rows] - self.C[rows, cols])
        starts = np.searchsorted(rows, np.arange(len(F)))

        def spread(entries: Array) -> Array:
            X = np.zeros(self.C.shape)
            X[rows, cols] = entries
            return X

        for _ in range(_STEPS):
            yield spread(x), W
            mu = x @ s / len(x)
            if x @ s < 1e-17 * self.bracket.upper:
                return
            # Each row's sum is kept by its largest entry, which is far from its bound.
            pivots = np.lexsort((-x, rows))[starts]
            free = np.delete(np.arange(len(x)), pivots)
            pivot = pivots[rows[free]]
            moves = G[cols[free]] - G[cols[pivot]]
            newton = _factorised(
                F / math.sqrt(a), rows[free], moves, (s / x)[free], (s / x)[pivots]
            )
            if newton is None:
                return
            # W is an iterate of its own: formed from X, it would lose digits to cancellation.
            # `residual` is what W lacks of -F'(X - Own)G/a. With that added, the margin plus the
            # slack should be the same for all entries of a row, namely the row's loss.
            residual = -W - F.T @ ((spread(x) - self.Own) @ G) / a
            losses = s + self._margins(W + residual)[rows, cols]

            target = -x * s  # for s dx + x ds: the predictor aims at x s = 0
            for corrected in (False, True):
                right = losses + target / x  # only differences within a row count
                dx = np.zeros(len(x))
                dx[free] = newton(right[free] - right[pivot])
                dx[pivots] = -np.bincount(rows, dx)
                ds = (target - s * dx) / x
                reach = 1 / max(0.99, (-dx / x).max(), (-ds / s).max())  # the step to x, s = 0
                if not corrected:
                    ahead = (x + min(1, reach) * dx) @ (s + min(1, reach) * ds) / len(x)
                    target += mu * (ahead / mu) ** 3 - min(1, reach) * dx * ds
            step = min(1.0, 0.99 * reach)
            x, s = x + step * dx, s + step * ds
            W = W + step * (residual - F.T @ (spread(dx) @ G) / a)


def _factorised(
    F: Array, rows: Array, moves: Array, own: Array, shared: Array
) -> Callable[[Array], Array] | None:
    """A solver for JJ' + Diag(own) + shared_j 11' on each row's block, J_e = f_row(e) x move_e."""
    n = len(rows)
    if n <= _QR_ENTRIES and F.shape[1] * moves.shape[1] <= 4 * _QR_ENTRIES:
        # Never forming JJ' keeps the digits that badly scaled data would lose.
        J = (F[rows, :, None] * moves[:, None, :]).reshape(n, -1)
        blocks = np.sqrt(shared)[:, None] * (rows == np.arange(len(F))[:, None])
        factor = np.linalg.qr(np.vstack([J.T, blocks, np.diag(np.sqrt(own))]), mode="r")
        return partial(cho_solve, (factor, False), check_finite=False)
    M = moves @ moves.T
    M *= (F @ F.T)[np.ix_(rows, rows)]
    edges = np.searchsorted(rows, np.arange(len(F) + 1))
    for start, stop, weight in zip(edges[:-1], edges[1:], shared, strict=True):
        M[start:stop, start:stop] += weight
    M.flat[:: n + 1] += own
    return ridged_solver(M, (1e-15, 1e-13, 1e-10))
