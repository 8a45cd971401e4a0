"""Lower bounds, and boosting directions, from the multipliers of a first-order method.

A bound pays t lambda_max for any error in y, and the iterate's own y is rough. Two things
tighten it severalfold: a running average of the multipliers, and a y taken from the H that
maximises <HH', S + P> for that average.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from cvx2.fast.boosting import without_idle_columns
from cvx2.fast.budget import confirmation_work
from cvx2.fast.search import Search
from cvx2.numerics.arrays import Array, Matrix, dense
from cvx2.numerics.bracket import Bracket
from cvx2.numerics.lbfgs import minimise
from cvx2.numerics.rows import row_dots, scaled_rows, unit_rows
from cvx2.numerics.spectral import top_eigenpairs
from cvx2.two_layer.slack import DENSE_ORDER, Slack

_MEMORY = 0.75  # the old average's share of the new one
_WORTH_AVERAGING = 0.7  # multipliers that prove less than this share of the objective are dropped
_ASCENT_STEPS = 40
_SPARSE_FROM = 250  # points; below that, SciPy's overheads cost more than the zeros
_BLOCK, _BLOCK_STEPS = 8, 12  # of LOBPCG

Multipliers = tuple[Matrix, Array, Matrix]  # Omega, Lambda, P


def ascend(
    times: Callable[[Array], Array], diagonal: Array, H: Array, should_stop: Callable[[], bool]
) -> Array:
    """Raise <HH', S> over H with unit rows, given the product with S and its diagonal."""
    stiffness = np.abs(row_dots(times(H), H) - diagonal)
    scale = np.repeat(1 / (2 * stiffness + 0.01 * stiffness.mean() + 1e-12), H.shape[1])

    def function(x: Array) -> tuple[float, Array]:
        X = x.reshape(H.shape)
        inverse = row_dots(X, X)[:, None] ** -0.5
        X = X * inverse
        SX = times(X)
        y = row_dots(SX, X)[:, None]
        return -float(y.sum()), ((y * X - SX) * (2 * inverse)).ravel()

    x = minimise(
        function,
        H.ravel(),
        steps=_ASCENT_STEPS,
        precondition=lambda gradient: scale * gradient,
        memory=4,
        should_stop=should_stop,
    )
    return unit_rows(x.reshape(H.shape))


class DenseBounder:
    """Forms the slack, so that every bound is proved at once."""

    def __init__(self, search: Search) -> None:
        self.search, self.problem = search, search.problem
        self._average: Multipliers | None = None
        self._H = self._top = np.empty((0, 0))  # the last ascent's end, and its top eigenvectors

    def directions(self, H: Array, multipliers: Multipliers, count: int) -> Array:
        """Up to `count` top eigenvectors of S + P - Diag y whose eigenvalues are positive."""
        S = Slack(self.problem, *self._stored(multipliers)).matrix
        if not np.isfinite(S).all():
            return H[:, :0]
        values, vectors = top_eigenpairs(S - np.diag(row_dots(S @ H, H)), count)
        return vectors[:, values > 0]

    def examine(self, H: Array, multipliers: Multipliers) -> float:
        """Offer `best` a bound from these multipliers and those before, and return its value."""
        new = self._stored(multipliers)
        if self._average is not None:
            pairs = zip(self._average, new, strict=True)
            Omega, Lambda, P = (_MEMORY * old + (1 - _MEMORY) * part for old, part in pairs)
            new = Omega, Lambda, P
            # The ascent is boosted too: without new columns it lingers at saddle points.
            kept = without_idle_columns(self._H, len(H), 0.0)[:, : H.shape[1]]
            H = unit_rows(np.hstack([kept, 0.1 * np.sqrt(len(H)) * self._top]))
        self._H = H
        value = self._bound(new)
        self._average = new if value >= _WORTH_AVERAGING * self.search.best.upper else None
        return value

    def settle(self) -> None:
        """Prove whatever is still only estimated."""

    def _stored(self, multipliers: Multipliers) -> Multipliers:
        Omega, Lambda, P = multipliers
        if self.problem.t > _SPARSE_FROM:
            return Omega, Lambda, (P + P.T) / 2
        P = dense(P)
        return dense(Omega), Lambda, (P + P.T) / 2

    def _bound(self, multipliers: Multipliers) -> float:
        slack = Slack(self.problem, *multipliers)
        M = slack.matrix
        self._H = ascend(M.__matmul__, M.diagonal(), self._H, self.search.out_of_time)
        z = row_dots(M @ self._H, self._H)
        if not np.isfinite(z).all():
            return -math.inf
        values, self._top = top_eigenpairs(M - np.diag(z), 2)
        return self.search.offer_multipliers(slack, z + 1, values[0])


class _Estimate(NamedTuple):
    value: float
    slack: Slack
    y: Array
    top: float  # the eigenvalue


class IterativeBounder(DenseBounder):
    """Estimates each bound with no t x t matrix, and confirms by Cholesky those that matter."""

    def __init__(self, search: Search, rng: np.random.Generator) -> None:
        super().__init__(search)
        self._rng = rng
        self._block = rng.standard_normal((self.problem.t, _BLOCK))
        self._pending: _Estimate | None = None
        self._caution = 1.25  # an estimated eigenvalue is multiplied by this
        self._work = confirmation_work(self.problem)
        self._confirmed_at = 0.0

    def directions(self, H: Array, multipliers: Multipliers, count: int) -> Array:
        slack = Slack(self.problem, *self._stored(multipliers))
        rough = self.search.space.kernel_times
        start = self._rng.standard_normal((len(H), max(count, _BLOCK)))
        y = 1 + row_dots(slack.times(H, rough), H)
        values, vectors = slack.ritz_pairs(y, start, _BLOCK_STEPS, rough)
        return vectors[:, :count][:, values[:count] > 0]

    def _bound(self, multipliers: Multipliers) -> float:
        search, t = self.search, self.problem.t
        slack, rough = Slack(self.problem, *multipliers), search.space.kernel_times
        times = partial(slack.times, kernel_times=rough)
        self._H = ascend(times, self._diagonal(slack), self._H, search.out_of_time)
        if search.out_of_time():
            return -math.inf
        y = 1 + row_dots(times(self._H), self._H)
        # The slack nearly vanishes on H's span, so the top eigenvector is sought beside it.
        start = np.hstack([self._H, self._block])
        values, vectors = slack.ritz_pairs(y, start, _BLOCK_STEPS, rough)
        top, self._block = max(float(values[0]), 0.0), vectors[:, :_BLOCK]
        self._top = vectors[:, :2]
        value = slack.value(y) - t * top * self._caution
        if value > max(search.best.lower, self._pending.value if self._pending else 0.0):
            self._pending = _Estimate(value, slack, y, top)
            search.reserve = 1.5 * search.seconds_for(self._work)
        if self._pending is not None:
            gap = Bracket(self._pending.value, search.best.upper).gap
            overdue = search.work - self._confirmed_at > 8 * self._work
            if gap <= 0.95 * search.best.tol or (overdue and gap < search.best.bracket.gap / 2):
                self._confirm()
        return value

    def _diagonal(self, slack: Slack) -> Array:
        problem, space = self.problem, self.search.space
        A = scaled_rows(slack.L, space.shrink).T @ space.R
        second = row_dots(slack.C, slack.C) * (problem.gamma / (2 * problem.b))
        return slack.linear.diagonal() + (A * A).sum(axis=1) / (2 * problem.a) + second

    def _confirm(self) -> None:
        """One Cholesky factorisation, with a margin from the room that the tolerance leaves."""
        search, best = self.search, self.search.best
        if self._pending is None or not search.has_time_for(self._work):
            return
        value, slack, y, top = self._pending
        enough = (1 - 0.99 * best.tol) * best.upper
        width = best.upper - value
        room = min(max(value - enough, 0.02 * width), 0.25 * width)
        self._confirmed_at = search.work
        shifted = y + (slack.value(y) - value + room) / len(y)
        if (proved := slack.confirm(shifted)) is not None:
            best.keep_dual(proved, slack.dual(shifted))
            self._pending, search.reserve = None, 0.0
        else:  # the estimate was too low
            self._caution = min(4.0, 1.5 * self._caution)
            value -= room + max(len(y) * top, 0.2 * width)
            self._pending = _Estimate(value, slack, y, 2 * top) if value > best.lower else None

    def settle(self) -> None:
        for _ in range(3):
            self._confirm()


def bounder(search: Search, rng: np.random.Generator) -> DenseBounder:
    """The bounder that suits the problem's size."""
    return (
        DenseBounder(search) if search.problem.t <= DENSE_ORDER else IterativeBounder(search, rng)
    )
