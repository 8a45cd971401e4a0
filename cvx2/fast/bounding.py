"""Lower bounds, and boosting directions, from the multipliers of a first-order method.

A bound pays t lambda_max for any error in y, and the iterate's own y is rough. Three things
tighten it severalfold: a running average of the multipliers, scaling them down while they are
noisy, and a y taken from the H that maximises <HH', S + P> for the result.
"""

import math
from typing import NamedTuple

import numpy as np

from cvx2.fast.ascent import RoughSlack
from cvx2.fast.boosting import without_idle_columns
from cvx2.fast.budget import confirmation_work
from cvx2.fast.search import Search
from cvx2.numerics.arrays import Array, Matrix, dense, is_sparse
from cvx2.numerics.bracket import Bracket
from cvx2.numerics.neighbours import positions
from cvx2.numerics.rows import row_dots, unit_rows
from cvx2.numerics.spectral import top_eigenpairs
from cvx2.two_layer.slack import DENSE_ORDER, Slack

_MEMORY = 0.3, 0.75  # the least and the most share of the old multipliers in their average
_LAG = 0.82  # a shortfall that falls to less than this share of the last is fading with them
_NEW_SIZE = 0.3  # times the root of the gap: the largest entry of the ascent's new columns
_SHORT = 0.3  # of the gap: an ascent that leaves a larger shift to pay fell short
_WORTH_AVERAGING = 0.1  # multipliers that prove less than this share of their aim are dropped
_SPARSE_FROM = 250  # points; below that, SciPy's overheads cost more than the zeros
_DUST = 1e-3  # of what a row of Omega has off the diagonal
_BLOCK, _BLOCK_STEPS = 4, 10  # of LOBPCG
_ROOM = 0.04  # the share of the gap that a first try at a proof gives away
_PROOF_SHARE = 0.2  # of the work, for proofs that do not end the solve

Multipliers = tuple[Matrix, Array, Matrix]  # Omega, Lambda, P


class DenseBounder:
    """Forms the slack, and finds its top eigenvalue."""

    def __init__(self, search: Search) -> None:
        self.search, self.problem = search, search.problem
        self._average: Multipliers | None = None
        self._count, self._steps, self._memory, self._shortfall = 0, 20.0, _MEMORY[1], 0.0
        self._H = self._top = np.empty((0, 0))  # the last ascent's end, and ways on from there

    @property
    def lower(self) -> float:
        """The best bound so far, proved or not."""
        return self.search.best.lower

    def directions(self, H: Array, multipliers: Multipliers, count: int) -> Array:
        """Up to `count` top eigenvectors of S + P - Diag y whose eigenvalues are positive."""
        S = Slack(self.problem, *self._stored(multipliers)).matrix
        if not np.isfinite(S).all():
            return H[:, :0]
        values, vectors = top_eigenpairs(S - np.diag(row_dots(S @ H, H)), count)
        return vectors[:, values > 0]

    def examine(self, H: Array, multipliers: Multipliers, aim: float) -> float:
        """Offer `best` a bound from these multipliers and those before, and return its value.

        `aim` is what they would prove if H minimised their Lagrangian.
        """
        new = self._stored(multipliers)
        if self._average is not None:
            memory = min(self._memory, self._count / (self._count + 3))
            pairs = zip(self._average, new, strict=True)
            Omega, Lambda, P = (memory * old + (1 - memory) * part for old, part in pairs)
            new = _without_dust(Omega, new[0]), Lambda, P
            # The ascent is boosted too: without new columns it lingers at saddle points.
            size = _NEW_SIZE * min(1.0, self.search.best.bracket.gap) ** 0.5
            kept = without_idle_columns(self._H, len(H), 0.0)[:, : H.shape[1]]
            added = size * self._top / np.abs(self._top).max(axis=0)
            H = unit_rows(np.hstack([kept, added], dtype=H.dtype))
        slack = Slack(self.problem, *new)
        rough = RoughSlack(self.search.space, slack, H.dtype)
        self._H, share, z = rough.ascend(H, round(self._steps), self.search.out_of_time)
        value = -math.inf
        if np.isfinite(z).all():
            value = self._bound(slack.scaled(share), share * z + self.problem.level.mid)
        # While the bound rises nearly as fast as old multipliers fade, it is they that hold it.
        lags = 0 < aim - value < _LAG * self._shortfall
        self._memory = float(np.clip(self._memory + (-0.2 if lags else 0.3), *_MEMORY))
        self._count, self._shortfall = self._count + 1, aim - value
        self._average = new if value >= _WORTH_AVERAGING * aim else None
        return value

    def prove_if_due(self) -> None:
        """Prove an estimate that would end the solve, or that costs little."""

    def settle(self) -> None:
        """Prove whatever is still only estimated."""

    def _stored(self, multipliers: Multipliers) -> Multipliers:
        Omega, Lambda, P = multipliers
        if self.problem.t > _SPARSE_FROM:
            return Omega, Lambda, (P + P.T) / 2
        P = dense(P)
        return dense(Omega), Lambda, (P + P.T) / 2

    def _pace(self, short: bool) -> None:
        """Lengthen the next ascent if this one fell short, and otherwise shorten it."""
        self._steps = float(np.clip(self._steps * (1.6 if short else 0.9), 15, 120))

    def _bound(self, slack: Slack, y: Array) -> float:
        if not np.isfinite(slack.matrix).all():
            return -math.inf
        values, self._top = top_eigenpairs(slack.matrix - np.diag(slack.z(y)), 2)
        self._pace(len(y) * values[0] > _SHORT * (self.search.best.upper - slack.value(y)))
        return self.search.offer_multipliers(slack, y, values[0])


class _Estimate(NamedTuple):
    value: float  # what y would prove with no shift
    slack: Slack
    y: Array
    least: float  # what the shift is known to cost


class TrialBounder(DenseBounder):
    """Needs no eigenvalue: it shifts y by a small share of the gap, and has that confirmed.

    It does so in every round if that is cheap, and otherwise as often as it can afford.
    """

    def __init__(self, search: Search, rng: np.random.Generator) -> None:
        super().__init__(search)
        self._rng, self._room = rng, _ROOM
        self._pending: _Estimate | None = None
        self._spent = 0.0  # the work of the proofs so far

    @property
    def lower(self) -> float:
        return max(self.search.best.lower, self._expected(self._pending) if self._pending else 0.0)

    def directions(self, H: Array, multipliers: Multipliers, count: int) -> Array:
        slack = Slack(self.problem, *self._stored(multipliers))
        rough = RoughSlack(self.search.space, slack, H.dtype)
        return rough.rising(H, self._rng.standard_normal((len(H), count)))

    def _expected(self, estimate: _Estimate) -> float:
        """What a try would prove."""
        width = self.search.best.upper - estimate.value
        return estimate.value - max(1.5 * estimate.least, self._room * abs(width))

    def _bound(self, slack: Slack, y: Array) -> float:
        search = self.search
        self._top = self._rng.standard_normal((len(y), 2)) * (0.3 / len(y) ** 0.5)
        estimate = _Estimate(slack.value(y), slack, y, 0.0)
        if self._expected(estimate) > self.lower:
            self._pending = estimate
            search.reserve = 1.5 * search.seconds_for(confirmation_work(self.problem))
        return self._expected(estimate)

    def prove_if_due(self) -> None:
        search, best = self.search, self.search.best
        if self._pending is None:
            return
        final = Bracket(self._expected(self._pending), best.upper).gap <= 0.99 * best.tol
        if final or self._spent + confirmation_work(self.problem) <= _PROOF_SHARE * search.work:
            self._confirm()

    def _confirm(self) -> None:
        search, best, work = self.search, self.search.best, confirmation_work(self.problem)
        if self._pending is None or not search.has_time_for(work):
            return
        (value, slack, y, _), aim = self._pending, self._expected(self._pending)
        self._spent += work
        search.work += work
        if len(y) <= DENSE_ORDER:  # the least shift can be found, as a recheck would find it
            self._pending, search.reserve = None, 0.0
            super()._bound(slack, y)
            return
        # Where tol leaves room to spare, a larger shift is surer.
        aim = min(aim, max((1 - 0.99 * best.tol) * best.upper, value - 4 * (value - aim)))
        # Errors of y are in part level, and in part in proportion to the slack's diagonal.
        shares = np.abs(slack.z(y) - slack.linear.diagonal()) + 1e-300
        shifted = y + (value - aim) * (1 / len(y) + shares / shares.sum()) / 2
        self._pace((proved := slack.confirm(shifted)) is None)
        if proved is not None:
            best.keep_dual(proved, slack.dual(shifted))
            self._pending, search.reserve, self._room = None, 0.0, max(_ROOM, self._room / 1.3)
            return
        # The slack nearly vanishes on H's span, so the top eigenvector is sought beside it.
        start = np.hstack([self._H, self._rng.standard_normal((len(y), _BLOCK))])
        values, vectors = slack.ritz_pairs(y, start, _BLOCK_STEPS, search.space.kernel_times)
        self._top, self._room = vectors[:, :2], min(0.5, 1.5 * self._room)
        self._pending = _Estimate(value, slack, y, max(len(y) * values[0], 1.5 * (value - aim)))
        if not self._expected(self._pending) > best.lower:
            self._pending = None

    def settle(self) -> None:
        for _ in range(3):
            self._confirm()


def _without_dust(Omega: Matrix, newest: Matrix) -> Matrix:
    """A running average would keep every entry that it ever had, so small ones are dropped.

    Those of the newest term stay: a row with a wide support consists of small entries.
    """
    if is_sparse(Omega):
        in_use = np.isin(positions(Omega), positions(newest), assume_unique=True)
        counts = np.diff(Omega.indptr)
        own = Omega.indices == np.arange(len(counts)).repeat(counts)
        moved = np.add.reduceat(Omega.data * ~own, Omega.indptr[:-1])
        large = Omega.data >= _DUST * np.minimum(moved, moved.mean()).repeat(counts)
        Omega.data *= own | in_use | large
        Omega.eliminate_zeros()
    return Omega


def bounder(search: Search, rng: np.random.Generator) -> DenseBounder:
    """The bounder that suits the problem's size."""
    return TrialBounder(search, rng) if search.problem.t > _SPARSE_FROM else DenseBounder(search)
