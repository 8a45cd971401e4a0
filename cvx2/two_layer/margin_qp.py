"""The inner problem of either layer at a fixed N, with a bound on each side.

    min over W of  a|W|^2/2 + sum_j w_j max_i [C_ji + f_j'W(g_i - g_own(j))]
      =  max over X >= 0 with row sums w of  <C, X> - |F'(X - Own)G|^2/(2a)

Own holds w at the entries `own`, where C is 0. Near an optimal N, X has few other entries, and
Newton's method on a growing list finds them. Where it has many, ADMM does. An interior-point
method on those entries gives any digits that are still wanted.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import cho_solve

from cvx2.numerics import simplex_qp
from cvx2.numerics.arrays import Array, largest, project_rows, row_dots
from cvx2.numerics.ball import Bracket
from cvx2.numerics.definite import ridged_solver

_ALL_ENTRIES = 700  # up to this many, X is solved for whole
_MAX_ENTRIES = 6000  # the Newton matrix then takes 0.3 GB
_WIDE = 4.5  # entries a row of X, on average, past which ADMM is the quicker
_MOST_NEW = 16  # entries a row that a proximal step may take up
_ROUNDS = 25
_PROXIMAL_ROUNDS = 40

Done = Callable[[Bracket], bool]

_QR_ENTRIES = 250
_STEPS = 60
_NEWTON_STEPS = 10
_TRIALS = 12
_INEXACT = 0.1  # of the proximal term: how far W may be from its best


class MarginQP:
    """The search for both optima. F and G must have orthogonal columns, and X proves the bound."""

    def __init__(
        self, C: Array, F: Array, G: Array, own: Array, a: float, w: Array | None = None
    ) -> None:
        w = np.ones(len(C)) if w is None else w
        self.qp = qp = Programme(C, F, G, a, w, (np.arange(len(C)), own), np.zeros(C.shape))
        qp.Own[qp.own] = w
        self.X = qp.Own
        self.W = np.zeros((F.shape[1], G.shape[1]))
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
        result = None
        fruitless = 0
        if self._proximal(done) or done(self.bracket):
            X = self.X
            W = self.W
        else:
            result = self._admm(300, None, done)
            X = result.D + qp.Own
            W = -result.W
        working = (X > 0) & (result is None)
        gained = True
        for round_ in range(_ROUNDS):
            before = self.bracket
            if done(before) or fruitless == 3:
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
            fruitless = 0 if gained else fruitless + (not lacked)
        return self.bracket

    def _offer(self, X: Array, W: Array) -> tuple[float, Array]:
        """Keep whichever bound improves. Returns X's bound and W's margins."""
        qp = self.qp
        X = X * (qp.w / X.sum(axis=1))[:, None]
        projected = qp.F.T @ ((X - qp.Own) @ qp.G)
        margins = qp.margins(W)
        value = float(np.vdot(qp.C, X) - np.vdot(projected, projected) / (2 * qp.a))
        cost = float(qp.a / 2 * np.vdot(W, W) + margins.max(axis=1) @ qp.w)
        lower = self.bracket.lower
        upper = self.bracket.upper
        if value > lower:
            lower = value
            self.X = X
        if cost < upper:
            upper = cost
            self.W = W
        self.bracket = Bracket(lower, upper)
        return value, margins

    def _shortfalls(self, X: Array, W: Array, allowed: Array) -> tuple[float, float, Array]:
        """Offer X and W. Return their gap on `allowed`, the gap elsewhere, and the margins."""
        value, margins = self._offer(X, W)
        w = self.qp.w
        within = margins.max(axis=1, where=allowed, initial=-np.inf) @ w
        gap = within + self.qp.a / 2 * np.vdot(W, W) - value
        return gap, margins.max(axis=1) @ w - within, margins

    def _proximal(self, done: Done) -> bool:
        """Run the method of multipliers while it gains. Return whether it found X's support."""
        X = self.qp.Own
        W = 0 * self.W
        margins = self.qp.C
        sigma = 1.0
        gaps = []
        for round_ in range(_PROXIMAL_ROUNDS):
            new = largest(np.where(X > 0, -np.inf, margins), min(_MOST_NEW, 2 + round_))
            allowed = new | (X > 0)
            X, W, converged = proximal_step(self.qp, allowed, X, W, sigma)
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
        qp = self.qp
        options = {"max_iterations": iterations, "warm_start": warm}
        feasible = simplex_qp.Simplices((simplex_qp.Block(total=qp.w[:, None]),), -qp.Own)
        result = simplex_qp.solve(*qp[:4], feasible, tol=0.0, done=done, **options)
        self._offer(np.maximum(result.D + qp.Own, 0), -result.W)
        return result

    def _polish(self, working: Array, done: Done) -> tuple[Array, Array, bool]:
        """Solve with X held at 0 outside `working`, until the omitted entries cause the gap.

        Return the last X and W, and whether that is why it stopped.
        """
        rows, cols = np.nonzero(working)
        for X, W in interior_iterates(self.qp, rows, cols, lambda: self.bracket.upper):
            gap, omitted, _ = self._shortfalls(X, W, working)
            lacked = gap < 1e-3 * omitted
            if lacked or done(self.bracket):
                break
        return X, W, lacked


class Programme(NamedTuple):
    """The data of the problem. `own` indexes the one entry of each row at which `Own` holds w."""

    C: Array
    F: Array
    G: Array
    a: float
    w: Array
    own: tuple[Array, Array]
    Own: Array

    def margins(self, W: Array) -> Array:
        products = np.linalg.multi_dot((self.F, W, self.G.T))
        return self.C + products - products[self.own][:, None]


def proximal_step(
    qp: Programme, allowed: Array, X: Array, W: Array, sigma: float
) -> tuple[Array, Array, bool]:
    """The next X and W of the method of multipliers, and whether Newton's method converged.

    X(W) is the projection of X + sigma margins(W) onto the `allowed` entries, and W solves
    aW + F'(X(W) - Own)G = 0. The Newton matrix has a row only where X(W) is positive.
    """
    F = qp.F
    G = qp.G
    a = qp.a
    every = np.arange(len(X))
    cols = np.argsort(~allowed, axis=1, kind="stable")[:, : allowed.sum(axis=1).max()]
    table = every[:, None], cols
    project = partial(project_rows, mask=allowed[table], total=qp.w[:, None])
    centre = X[table]
    own = qp.w[:, None] * G[qp.own[1]]
    target = centre + sigma * qp.margins(W)[table]
    x = project(target)

    def matrix(x: Array) -> sparse.csr_array:
        rows, places = np.nonzero(x)
        return sparse.csr_array((x[rows, places], (rows, cols[rows, places])), X.shape)

    for step in range(_NEWTON_STEPS):
        residual = -W - F.T @ (matrix(x) @ G - own) / a
        if step and sigma * a * np.vdot(residual, residual) <= _INEXACT * ((x - centre) ** 2).sum():
            return matrix(x).toarray(), W, True
        pivots = x.argmax(axis=1)
        free = x > 0
        free[every, pivots] = False
        rows = np.nonzero(free)[0]
        dW = residual
        moves = G[cols[free]] - G[cols[rows, pivots[rows]]]
        weights = np.full(x.size, 1 / sigma)
        if len(rows):
            newton = _factorised(
                F / math.sqrt(a), rows, moves, weights[: len(rows)], weights[: len(X)]
            )
            if newton is None:
                break
            dx = np.zeros(x.shape)
            dx[free] = newton(row_dots((F @ residual)[rows], moves))
            dx[every, pivots] = -dx.sum(axis=1)
            dW = residual - F.T @ (matrix(dx) @ G) / a

        # The slope along dW is piecewise linear and rising: go to about where it is 0.
        change = np.linalg.multi_dot((F, dW, G.T))[table]
        start = -a * np.vdot(residual, dW)
        curvature = a * np.vdot(dW, dW)
        ends = {False: (0.0, start)}
        length = 1.0
        for trial in range(_TRIALS):
            moved = project(target + sigma * length * change)
            slope = start + length * curvature + np.vdot(moved - x, change)
            ends[bool(slope > 0)] = length, slope
            if len(ends) == 1 or not abs(slope) > -0.1 * start or trial == _TRIALS - 1:
                break
            low, below = ends[False]
            high, above = ends[True]
            length = low + np.clip(below / (below - above), 0.2, 0.8) * (high - low)
        x = moved
        W = W + length * dW
        target = target + sigma * length * change
    return matrix(x).toarray(), W, False


def interior_iterates(
    qp: Programme, rows: Array, cols: Array, size: Callable[[], float]
) -> Iterator[tuple[Array, Array]]:
    """Mehrotra's predictor and corrector on the entries x of X and their slacks s.

    `size` gives an upper bound on the optimum.
    """
    F = qp.F
    G = qp.G
    a = qp.a
    W = np.zeros((F.shape[1], G.shape[1]))
    x = (qp.w / np.bincount(rows))[rows]
    s = 1 + (qp.C.max(axis=1)[rows] - qp.C[rows, cols])
    starts = np.searchsorted(rows, np.arange(len(F)))

    def spread(entries: Array) -> Array:
        X = np.zeros(qp.C.shape)
        X[rows, cols] = entries
        return X

    for _ in range(_STEPS):
        yield spread(x), W
        mu = x @ s / len(x)
        if x @ s < 1e-17 * size():
            return
        # Each row's sum is kept by its largest entry, which is far from its bound.
        pivots = np.lexsort((-x, rows))[starts]
        free = np.delete(np.arange(len(x)), pivots)
        pivot = pivots[rows[free]]
        moves = G[cols[free]] - G[cols[pivot]]
        newton = _factorised(F / math.sqrt(a), rows[free], moves, (s / x)[free], (s / x)[pivots])
        if newton is None:
            return
        # W is an iterate of its own: formed from X, it would lose digits to cancellation.
        # `residual` is what W lacks of -F'(X - Own)G/a. With that added, the margin plus the
        # slack should be the same for all entries of a row, namely the row's loss.
        residual = -W - F.T @ ((spread(x) - qp.Own) @ G) / a
        losses = s + qp.margins(W + residual)[rows, cols]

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
        x = x + step * dx
        s = s + step * ds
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
