"""Lower bounds, and boosting directions, from the multipliers of a first-order method.

A bound pays t lambda_max for any error in y, and the iterate's own y is rough. Three things
tighten it severalfold: a running average of the multipliers, scaling them down while they are
noisy, and a y taken from the H that maximises <HH', S + P> for the result.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from cvx2.fast.boosting import without_idle_columns
from cvx2.fast.budget import confirmation_work
from cvx2.fast.search import Search
from cvx2.numerics.arrays import (
    Array,
    Matrix,
    dense,
    is_sparse,
    row_dots,
    scaled_rows,
    squared_norms,
    unit_rows,
)
from cvx2.numerics.ball import Bracket
from cvx2.numerics.lbfgs import minimise
from cvx2.numerics.spectral import ritz_pairs, top_eigenpairs
from cvx2.two_layer.coordinates import Coordinates
from cvx2.two_layer.slack import Slack

_KRYLOV_STEPS = 6
_FLOOR = 0.005  # of the mean stiffness, added to every row's

_MEMORY = 0.3, 0.75  # the least and the most share of the old multipliers in their average
_LAG = 0.82  # a shortfall that falls to less than this share of the last is fading with them
_NEW_SIZE = 0.3  # times the root of the gap: the largest entry of the ascent's new columns
_SHORT = 0.3  # of the gap: an ascent that leaves a larger shift to pay fell short
_WORTH_AVERAGING = 0.1
_BLOCK, _BLOCK_STEPS = 4, 10  # of LOBPCG
_ROOM = 0.04  # the share of the gap that a first try at a proof gives away
_PROOF_SHARE = 0.2  # of the work, for proofs that do not end the solve

Multipliers = tuple[Matrix, Array, Matrix]  # Omega, Lambda, P


class RoughSlack:
    """`Slack`'s M as BB' + `linear`, with B from the search's factor.

    If the multipliers' moves are scaled by a share s, the Lagrangian at H is s c - s^2 q, with
    c = gain - <HH', linear> and q = |B'H|^2. Noise enters through q, so s < 1 often proves more.
    A prior is no multiplier, and does not scale. A smooth loss gains at least s times as much.
    """

    def __init__(self, space: Coordinates, slack: Slack, dtype: DTypeLike) -> None:
        problem = space.problem
        A = (scaled_rows(slack.L, space.shrink).T / math.sqrt(2 * problem.a)) @ space.R
        parts = [A, slack.C * math.sqrt(problem.gamma / (2 * problem.b))]
        B = sparse.hstack(parts, "csr", dtype) if is_sparse(A) else np.hstack(parts, dtype=dtype)
        self._B, self._linear, self._gain = B, slack.linear.astype(dtype), float(slack.constant.mid)
        self._prior = problem.prior

    def _at(self, H: Array) -> tuple[float, Array, Array]:
        """The best s at H, the product of H with s BB' + linear, and its rows' parts along H."""
        pulled, product = self._B.T @ H, self._linear @ H
        c = self._gain - float(np.vdot(product, H)) - self._prior.add_product(H, 1.0, product)
        q = float(np.vdot(pulled, pulled))
        share = 1.0 if c >= 2 * q else max(c / (2 * q + 1e-300), 1e-3)
        product += self._B @ (share * pulled)
        self._prior.add_product(H, -1 / share, product)
        return share, product, row_dots(product, H)

    def _stiffness(self, share: float, z: Array) -> Array:
        """About the diagonal of the slack."""
        diagonal = z - self._linear.diagonal() - share * squared_norms(self._B)
        diagonal = np.abs(diagonal + (1 / share - 1) * self._prior.degrees.mid)
        return diagonal + _FLOOR * diagonal.mean() + 1e-12

    def rising(self, H: Array, start: Array) -> Array:
        """Unit vectors v beside H's span with v'(M - Diag z)v > 0, for H's own z: up to as many
        as `start` has columns."""
        z = row_dots(self._B @ (self._B.T @ H) + self._linear @ H, H)[:, None]
        scale = self._stiffness(1.0, z[:, 0])[:, None] ** -0.5
        span = np.linalg.qr(H / scale)[0]

        def times(X: Array) -> Array:
            X = scale * X
            X = scale * (self._B @ (self._B.T @ X) + self._linear @ X - z * X)
            return X - span @ (span.T @ X)

        start = scale * (self._B @ (self._B.T @ (scale * start.astype(H.dtype))))
        values, vectors = ritz_pairs(times, start - span @ (span.T @ start), _KRYLOV_STEPS)
        return unit_rows((scale * vectors[:, values > 0]).T).T

    def ascend(
        self, H: Array, steps: int, should_stop: Callable[[], bool]
    ) -> tuple[Array, float, Array]:
        """The H with unit rows that has the least Lagrangian for its best s; that s; and z/s."""
        share, _, z = self._at(H)
        scale = np.repeat(0.5 / self._stiffness(share, z), H.shape[1])

        def function(x: Array) -> tuple[float, Array]:
            X = x.reshape(H.shape)
            inverse = row_dots(X, X)[:, None] ** -0.5
            X = X * inverse
            share, product, z = self._at(X)
            X *= z[:, None]
            X -= product
            X *= inverse * (2 * share)
            return share * (self._gain - float(z.sum(dtype=float))), X.ravel()

        x = minimise(
            function,
            H.ravel(),
            steps=steps,
            precondition=scale.__mul__,
            memory=4,
            should_stop=should_stop,
        )
        H = unit_rows(x.reshape(H.shape))
        share, _, z = self._at(H)
        return H, share, z.astype(float)


class DenseBounder:
    """Forms the slack, and finds its top eigenvalue."""

    def __init__(self, search: Search) -> None:
        self.search, self.problem = search, search.problem
        self.leader = search.best  # whose gap is to be closed: on a core, the whole problem's
        self._average: Multipliers | None = None
        self._count, self.steps, self._memory, self._shortfall = 0, 20.0, _MEMORY[1], 0.0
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
            new = Omega, Lambda, P
            # The ascent is boosted too: without new columns it lingers at saddle points.
            size = _NEW_SIZE * min(1.0, self.leader.bracket.gap) ** 0.5
            kept = without_idle_columns(self._H, len(H), 0.0)[:, : H.shape[1]]
            added = size * self._top / np.abs(self._top).max(axis=0)
            H = unit_rows(np.hstack([kept, added], dtype=H.dtype))
        slack = Slack(self.problem, *new)
        rough = RoughSlack(self.search.space, slack, H.dtype)
        self._H, share, z = rough.ascend(H, round(self.steps), self.search.out_of_time)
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
        if self.problem.t > self.search.tuning.sparse_from:
            return Omega, Lambda, (P + P.T) / 2
        P = dense(P)
        return dense(Omega), Lambda, (P + P.T) / 2

    def _pace(self, short: bool) -> None:
        """Lengthen the next ascent if this one fell short, and otherwise shorten it."""
        self.steps = float(np.clip(self.steps * (1.6 if short else 0.9), 15, 120))

    def _bound(self, slack: Slack, y: Array) -> float:
        if not np.isfinite(slack.matrix).all():
            return -math.inf
        values, self._top = top_eigenpairs(slack.matrix - np.diag(slack.z(y)), 2)
        self._pace(len(y) * values[0] > _SHORT * (self.leader.upper - slack.value(y)))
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
        width = self.leader.upper - estimate.value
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
        search = self.search
        if self._pending is None:
            return
        final = (
            Bracket(self._expected(self._pending), self.leader.upper).gap <= 0.99 * self.leader.tol
        )
        if final or self._spent + confirmation_work(self.problem) <= _PROOF_SHARE * search.work:
            self._confirm()

    def _confirm(self) -> None:
        search, best, work = self.search, self.search.best, confirmation_work(self.problem)
        if self._pending is None or not search.has_time_for(work):
            return
        (value, slack, y, _), aim = self._pending, self._expected(self._pending)
        self._spent += work
        search.work += work
        if len(y) <= search.tuning.eigenvalue_up_to:  # the least shift can be found
            self._pending, search.reserve = None, 0.0
            super()._bound(slack, y)
            return
        shifted = y + (value - aim) / len(y)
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


def bounder(search: Search, rng: np.random.Generator) -> DenseBounder:
    """The bounder that suits the problem's size."""
    return (
        TrialBounder(search, rng)
        if search.problem.t > search.tuning.sparse_from
        else DenseBounder(search)
    )
