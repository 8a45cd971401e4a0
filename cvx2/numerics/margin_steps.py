"""Two second-order methods for `margin_qp`, on some entries of X. They share a Newton matrix."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import cho_solve

from cvx2.numerics.arrays import Array
from cvx2.numerics.definite import ridged_solver
from cvx2.numerics.rows import row_dots
from cvx2.numerics.simplex import project_rows

_QR_ENTRIES = 250
_STEPS, _NEWTON_STEPS, _TRIALS = 60, 10, 12
_INEXACT = 0.1  # of the proximal term: how far W may be from its best


class Programme(NamedTuple):
    """The data. `own` indexes one entry of each row, at which `Own` holds w."""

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
    F, G, a, every = qp.F, qp.G, qp.a, np.arange(len(X))
    cols = np.argsort(~allowed, axis=1, kind="stable")[:, : allowed.sum(axis=1).max()]
    table = every[:, None], cols
    project = partial(project_rows, mask=allowed[table], total=qp.w[:, None])
    centre, own = X[table], qp.w[:, None] * G[qp.own[1]]
    x = project(target := centre + sigma * qp.margins(W)[table])

    def matrix(x: Array) -> sparse.csr_array:
        rows, places = np.nonzero(x)
        return sparse.csr_array((x[rows, places], (rows, cols[rows, places])), X.shape)

    for step in range(_NEWTON_STEPS):
        residual = -W - F.T @ (matrix(x) @ G - own) / a
        if step and sigma * a * np.vdot(residual, residual) <= _INEXACT * ((x - centre) ** 2).sum():
            return matrix(x).toarray(), W, True
        pivots, free = x.argmax(axis=1), x > 0
        free[every, pivots] = False
        rows, dW = np.nonzero(free)[0], residual
        moves, weights = G[cols[free]] - G[cols[rows, pivots[rows]]], np.full(x.size, 1 / sigma)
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
        start, curvature = -a * np.vdot(residual, dW), a * np.vdot(dW, dW)
        ends, length = {False: (0.0, start)}, 1.0
        for trial in range(_TRIALS):
            moved = project(target + sigma * length * change)
            slope = start + length * curvature + np.vdot(moved - x, change)
            ends[bool(slope > 0)] = length, slope
            if len(ends) == 1 or not abs(slope) > -0.1 * start or trial == _TRIALS - 1:
                break
            (low, below), (high, above) = ends[False], ends[True]
            length = low + np.clip(below / (below - above), 0.2, 0.8) * (high - low)
        x, W, target = moved, W + length * dW, target + sigma * length * change
    return matrix(x).toarray(), W, False


def interior_iterates(
    qp: Programme, rows: Array, cols: Array, size: Callable[[], float]
) -> Iterator[tuple[Array, Array]]:
    """Mehrotra's predictor and corrector on the entries x of X and their slacks s.

    `size` gives an upper bound on the optimum.
    """
    F, G, a = qp.F, qp.G, qp.a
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
