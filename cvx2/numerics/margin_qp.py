"""The inner problem of either layer at a fixed N, with a bound on each side.

    min over W of  a|W|^2/2 + sum_j w_j max_i [C_ji + f_j'W(g_i - g_own(j))]
      =  max over X >= 0 with row sums w of  <C, X> - |F'(X - Own)G|^2/(2a)

Own holds w at the entries `own`, where C is 0. Near an optimal N, X has few other entries, and
Newton's method on a growing list finds them. Where it has many, ADMM does. An interior-point
method on those entries gives any digits that are still wanted.
"""

from collections.abc import Callable

import numpy as np

from cvx2.numerics import simplex_qp
from cvx2.numerics.arrays import Array, largest
from cvx2.numerics.bracket import Bracket
from cvx2.numerics.margin_steps import Programme, interior_iterates, proximal_step

_ALL_ENTRIES = 700  # up to this many, X is solved for whole
_MAX_ENTRIES = 6000  # the Newton matrix then takes 0.3 GB
_WIDE = 4.5  # entries a row of X, on average, past which ADMM is the quicker
_MOST_NEW = 16  # entries a row that a proximal step may take up
_ROUNDS, _PROXIMAL_ROUNDS = 25, 40

Done = Callable[[Bracket], bool]


class MarginQP:
    """F and G have orthogonal columns. After `solve`, X is the witness of `bracket.lower`."""

    def __init__(
        self, C: Array, F: Array, G: Array, own: Array, a: float, w: Array | None = None
    ) -> None:
        w = np.ones(len(C)) if w is None else w
        self.qp = qp = Programme(C, F, G, a, w, (np.arange(len(C)), own), np.zeros(C.shape))
        qp.Own[qp.own] = w
        self.X, self.W = qp.Own, np.zeros((F.shape[1], G.shape[1]))
        self.bracket = Bracket(0.0, float(C.max(axis=1) @ w))
        self._offer((C.max(axis=1, keepdims=True) == C).astype(float), self.W)

    def solve(self, done: Done) -> Bracket:
        """Narrow the bracket until it is `done`, or rounding or size stops the progress."""
        qp = self.qp
        if done(self.bracket) or not self.W.size:
            return self.bracket
        if qp.C.size <= _ALL_ENTRIES:
            self._polish(np.ones(qp.C.shape, dtype=bool), done)
            return self.bracket
        result, idle = None, 0
        if self._proximal(done) or done(self.bracket):
            X, W = self.X, self.W
        else:
            result = self._admm(300, None, done)
            X, W = result.D + qp.Own, -result.W
        working, gained = (X > 0) & (result is None), True
        for round_ in range(_ROUNDS):
            if done(before := self.bracket) or idle == 3:
                break
            margins = qp.margins(W)
            added = largest(np.where(working, -np.inf, margins), 3) | largest(margins, 4)
            if gained and before.gap > 1e-4:  # otherwise, entries that are dropped come back
                working = largest(X, 5 + 5 * round_) & (X > 1e-5)
            working = working | added
            if working.sum() > _MAX_ENTRIES:
                self._admm(5000, result, done)
                break
            X, W, lacked = self._polish(working, done)
            gained = self.bracket.gap < 0.9 * before.gap
            idle = 0 if gained else idle + (not lacked)
        return self.bracket

    def _offer(self, X: Array, W: Array) -> tuple[float, Array]:
        """Keep whichever bound improves. Returns X's bound and W's margins."""
        qp = self.qp
        X = X * (qp.w / X.sum(axis=1))[:, None]
        pull, margins = qp.F.T @ ((X - qp.Own) @ qp.G), qp.margins(W)
        value = float(np.vdot(qp.C, X) - np.vdot(pull, pull) / (2 * qp.a))
        cost = float(qp.a / 2 * np.vdot(W, W) + margins.max(axis=1) @ qp.w)
        lower, upper = self.bracket.lower, self.bracket.upper
        if value > lower:
            lower, self.X = value, X
        if cost < upper:
            upper, self.W = cost, W
        self.bracket = Bracket(lower, upper)
        return value, margins

    def _shortfalls(self, X: Array, W: Array, allowed: Array) -> tuple[float, float, Array]:
        """Offer them. Returns their gap on the `allowed` entries, what others add, and margins."""
        (value, margins), w = self._offer(X, W), self.qp.w
        within = margins.max(axis=1, where=allowed, initial=-np.inf) @ w
        gap = within + self.qp.a / 2 * np.vdot(W, W) - value
        return gap, margins.max(axis=1) @ w - within, margins

    def _proximal(self, done: Done) -> bool:
        """The method of multipliers, while it gains. Returns whether it found X's entries."""
        X, W, margins, sigma, gaps = self.qp.Own, 0 * self.W, self.qp.C, 1.0, []
        for round_ in range(_PROXIMAL_ROUNDS):
            new = largest(np.where(X > 0, -np.inf, margins), min(_MOST_NEW, 2 + round_))
            X, W, converged = proximal_step(self.qp, allowed := new | (X > 0), X, W, sigma)
            if not np.isfinite(W).all():
                break
            gap, omitted, margins = self._shortfalls(X, W, allowed)
            gaps.append(self.bracket.upper - self.bracket.lower)
            wide = np.count_nonzero(X) > min(_WIDE * len(X), len(X) + _MAX_ENTRIES)
            if wide or done(self.bracket) or (round_ > 5 and gaps[-1] > gaps[-6] / 2):
                break
            if converged and gap > omitted:
                sigma *= 3
        return self.bracket.gap < 1e-3

    def _admm(
        self, iterations: int, warm: simplex_qp.Result | None, done: Done
    ) -> simplex_qp.Result:
        qp, options = self.qp, {"max_iterations": iterations, "warm_start": warm}
        feasible = simplex_qp.Simplices((simplex_qp.Block(total=qp.w[:, None]),), -qp.Own)
        result = simplex_qp.solve(*qp[:4], feasible, tol=0.0, done=done, **options)
        self._offer(np.maximum(result.D + qp.Own, 0), -result.W)
        return result

    def _polish(self, working: Array, done: Done) -> tuple[Array, Array, bool]:
        """Solve with X held at 0 outside `working`, until the omitted entries are what is wrong.

        Returns the last X and W, and whether it came to that.
        """
        rows, cols = np.nonzero(working)
        for X, W in interior_iterates(self.qp, rows, cols, lambda: self.bracket.upper):
            gap, omitted, _ = self._shortfalls(X, W, working)
            if (lacked := gap < 1e-3 * omitted) or done(self.bracket):
                break
        return X, W, lacked
