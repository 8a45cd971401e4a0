"""Lower bounds, and boosting directions, from the multipliers of a first-order method.

A bound pays t lambda_max for any error in y, and the iterate's own y is rough. Two things
tighten it severalfold: a running average of the multipliers, and a y taken from the H that
maximises <HH', S + P> for that average.
"""

import math
from collections.abc import Callable

import numpy as np

from cvx2 import certificate
from cvx2.arrays import Array, Matrix
from cvx2.fast.boosting import without_idle_columns
from cvx2.fast.budget import confirmation_work
from cvx2.fast.incumbent import Incumbent
from cvx2.numerics.lbfgs import minimise
from cvx2.numerics.rows import row_dots, unit_rows
from cvx2.numerics.spectral import top_eigenpairs
from cvx2.slack import DENSE_ORDER, Slack
from cvx2.status import Bracket
from cvx2.witness import Dual

_MEMORY = 0.6  # the old average's share of the new one
_WORTH_AVERAGING = 0.7  # multipliers that prove less than this share of the objective are dropped
_ASCENT_STEPS = 40
_BLOCK, _BLOCK_STEPS = 8, 12  # of LOBPCG

Multipliers = tuple[Matrix, Array, Matrix]  # Omega, Lambda, P


def ascend(S: Matrix, H: Array, should_stop: Callable[[], bool]) -> Array:
    """Raise <HH', S> over H with unit rows. S needs only `@` and `diagonal`."""
    stiffness = np.abs(row_dots(S @ H, H) - S.diagonal())
    scale = np.repeat(1 / (2 * stiffness + 0.01 * stiffness.mean() + 1e-12), H.shape[1])

    def function(x: Array) -> tuple[float, Array]:
        X = x.reshape(H.shape)
        inverse = row_dots(X, X)[:, None] ** -0.5
        X = X * inverse
        SX = S @ X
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

    def __init__(self, best: Incumbent) -> None:
        self.best, self.problem = best, best.problem
        self._average: Multipliers | None = None
        self._H = self._top = np.empty((0, 0))  # the last ascent's end, and its top eigenvectors

    def directions(self, H: Array, multipliers: Multipliers, count: int) -> Array:
        """Up to `count` top eigenvectors of S + P - Diag y whose eigenvalues are positive."""
        S = Slack(self.problem, *self._stored(multipliers)).matrix()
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
        self._average = new if value >= _WORTH_AVERAGING * self.best.upper else None
        return value

    def settle(self) -> None:
        """Prove whatever is still only estimated."""

    def _stored(self, multipliers: Multipliers) -> Multipliers:
        Omega, Lambda, P = multipliers
        if self.problem.t > 250:
            return Omega, Lambda, (P + P.T) / 2
        P = P.toarray()  # at this size SciPy's overheads cost more than the zeros
        return Omega.toarray(), Lambda, (P + P.T) / 2

    def _bound(self, multipliers: Multipliers) -> float:
        slack = Slack(self.problem, *multipliers)
        S = slack.matrix()
        self._H = ascend(S, self._H, self.best.out_of_time)
        y = row_dots(S @ self._H, self._H)
        if not np.isfinite(y).all():
            return -math.inf
        values, self._top = top_eigenpairs(S - np.diag(y), 2)
        value, y = certificate.dense_bound(slack, S, y, values[0])
        self.best.offer_bound(value, Dual(*multipliers, y))
        return value


class IterativeBounder(DenseBounder):
    """Estimates each bound with no t x t matrix, and confirms by Cholesky those that matter."""

    def __init__(self, best: Incumbent, rng: np.random.Generator) -> None:
        super().__init__(best)
        self._rng = rng
        self._block = rng.standard_normal((self.problem.t, _BLOCK))
        self._pending: tuple[float, Dual, float] | None = None  # its value, witness, eigenvalue
        self._caution = 1.25  # an estimated eigenvalue is multiplied by this
        self._work = confirmation_work(self.problem)
        self._confirmed_at = 0.0

    def directions(self, H: Array, multipliers: Multipliers, count: int) -> Array:
        slack = Slack(self.problem, *self._stored(multipliers), rough=True)
        start = self._rng.standard_normal((len(H), max(count, _BLOCK)))
        values, vectors = slack.ritz_pairs(row_dots(slack @ H, H), start, _BLOCK_STEPS)
        return vectors[:, :count][:, values[:count] > 0]

    def _bound(self, multipliers: Multipliers) -> float:
        best, t = self.best, self.problem.t
        Omega, Lambda, P, _ = certificate.feasible_multipliers(Dual(*multipliers, np.empty(0)))
        slack = Slack(self.problem, Omega, Lambda, P, rough=True)
        self._H = ascend(slack, self._H, best.out_of_time)
        if best.out_of_time():
            return -math.inf
        y = row_dots(slack @ self._H, self._H)
        # The slack nearly vanishes on H's span, so the top eigenvector is sought beside it.
        start = np.hstack([self._H, self._block])
        values, vectors = slack.ritz_pairs(y, start, _BLOCK_STEPS)
        top, self._block = max(float(values[0]), 0.0), vectors[:, :_BLOCK]
        self._top = vectors[:, :2]
        value = slack.constant - y.sum() - t * top * self._caution
        if value > max(best.lower, self._pending[0] if self._pending else 0.0):
            self._pending = value, Dual(Omega, Lambda, P, y), top
            best.reserve = 1.5 * best.seconds_for(self._work)
        if self._pending is not None:
            gap = Bracket(self._pending[0], best.upper).gap
            overdue = best.work - self._confirmed_at > 8 * self._work
            if gap <= 0.95 * best.monitor.tol or (overdue and gap < best.bracket.gap / 2):
                self._confirm()
        return value

    def _confirm(self) -> None:
        """One Cholesky factorisation, with a margin from the room that the tolerance leaves."""
        best = self.best
        if self._pending is None or best.monitor.remaining < best.seconds_for(self._work):
            return
        value, dual, top = self._pending
        slack = Slack(self.problem, *dual[:3])
        enough = (1 - 0.99 * best.monitor.tol) * best.upper
        width = best.upper - value
        room = min(max(value - enough, 0.02 * width), 0.25 * width)
        y = dual.y + (slack.constant - dual.y.sum() - value + room) / len(dual.y)
        proved = slack.confirm(y)
        self._confirmed_at = best.work
        if proved is not None:
            best.offer_bound(proved, dual._replace(y=y))
            self._pending, best.reserve = None, 0.0
        else:  # the estimate was too low
            self._caution = min(4.0, 1.5 * self._caution)
            value -= room + max(len(y) * top, 0.2 * width)
            self._pending = (value, dual, 2 * top) if value > best.lower else None

    def settle(self) -> None:
        for _ in range(3):
            self._confirm()


def bounder(best: Incumbent, rng: np.random.Generator) -> DenseBounder:
    """The bounder that suits the problem's size."""
    return DenseBounder(best) if best.problem.t <= DENSE_ORDER else IterativeBounder(best, rng)
