"""Lower bounds from ADMM's multipliers.

The multipliers of one iterate prove little, because they are noisy. Three things tighten the bound
severalfold. We take a running average of them, we scale them down while they are noisy, and we
choose y by an ascent (`dual_ascent`). The certificate, `two_layer.slack.Slack`, then proves it.
"""

import math
from typing import NamedTuple

import numpy as np

from cvx2.core.solving import Best
from cvx2.fast import settings
from cvx2.fast.budget import confirmation_work
from cvx2.fast.first_order.dual_ascent import FactoredSlack, ascent_start
from cvx2.fast.workspace import Workspace
from cvx2.numerics.arrays import Array, Matrix, dense, row_dots
from cvx2.numerics.ball import Bracket
from cvx2.numerics.spectral import top_eigenpairs
from cvx2.two_layer.slack import Slack


class Multipliers(NamedTuple):
    """The certificate's `Dual`, without its y."""

    Omega: Matrix
    Lambda: Array
    P: Matrix


class DualBounder:
    """For few points. It forms the slack matrix, and shifts y by its top eigenvalue.

    `target` is the incumbent whose gap is to be closed. For a reduced problem, that is the whole
    problem's, and not the one in `workspace`.
    """

    def __init__(self, workspace: Workspace, target: Best, ascent_steps: float) -> None:
        self.workspace = workspace
        self.problem = workspace.problem
        self._target = target
        self._ascent_steps = ascent_steps
        self._average: Multipliers | None = None
        self._memory = settings.MEMORY[1]  # the old multipliers' share in the next average
        self._count = 0
        self._shortfall = 0.0  # of the last bound, from its prediction
        self._H = np.empty((0, 0))  # where the last ascent ended
        self._top_vectors = np.empty((0, 0))  # of the last slack, along which the next can go on

    @property
    def lower(self) -> float:
        """The best lower bound so far, which in a subclass may be only an estimate."""
        return self.workspace.best.lower

    def descent_directions(self, H: Array, multipliers: Multipliers, count: int) -> Array:
        """For line 3 of Algorithm 2: up to `count` top eigenvectors of S + P - Diag y.

        That matrix is minus the gradient in N, so only those with positive eigenvalues are given.
        `Slack` defines S.
        """
        M = Slack(self.problem, *self._stored(multipliers)).matrix  # S + P - I
        if not np.isfinite(M).all():
            return H[:, :0]
        values, vectors = top_eigenpairs(M - np.diag(row_dots(M @ H, H)), count)
        return vectors[:, values > 0]

    def dual_bound(self, H: Array, multipliers: Multipliers, predicted: float) -> float:
        """Offer a bound from these multipliers and those before them, and return its value.

        `predicted` is what they would prove if H minimised their Lagrangian.
        """
        new = self._stored(multipliers)
        if self._average is not None:
            memory = min(self._memory, self._count / (self._count + settings.WARM_UP))
            pairs = zip(self._average, new, strict=True)
            new = Multipliers(*(memory * old + (1 - memory) * part for old, part in pairs))
            H = ascent_start(self._H, self._top_vectors, H, self._target.bracket.gap)
        slack = Slack(self.problem, *new)
        factored = FactoredSlack(self.workspace.coordinates, slack, H.dtype)
        steps = round(self._ascent_steps)
        self._H, share, z = factored.ascend(H, steps, self.workspace.out_of_time)
        value = -math.inf
        if np.isfinite(z).all():
            value = self._bound(slack.scaled(share), share * z + self.problem.level.mid)
        self._adapt_memory(predicted - value)
        self._average = new if value >= settings.WORTH_AVERAGING * predicted else None
        return value

    def verify_if_due(self) -> None:
        """Prove a pending estimate if it would end the solve, or if that costs little."""

    def verify_pending(self) -> None:
        """Prove a pending estimate, if there is one."""

    def _stored(self, multipliers: Multipliers) -> Multipliers:
        """The multipliers with P made symmetric, and dense if the points are few."""
        Omega, Lambda, P = multipliers
        if self.problem.t <= self.workspace.routes.sparse_from:
            Omega = dense(Omega)
            P = dense(P)
        return Multipliers(Omega, Lambda, (P + P.T) / 2)

    def _adapt_memory(self, shortfall: float) -> None:
        """A shortfall that fades as fast as the old multipliers do is their fault."""
        if_lagging, otherwise = settings.MEMORY_STEPS
        step = if_lagging if 0 < shortfall < settings.LAG * self._shortfall else otherwise
        self._memory = float(np.clip(self._memory + step, *settings.MEMORY))
        self._count += 1
        self._shortfall = shortfall

    def _adapt_ascent(self, fell_short: bool) -> None:
        """Lengthen the next ascent if this one fell short, and otherwise shorten it."""
        longer, shorter = settings.ASCENT_GROWTH
        steps = self._ascent_steps * (longer if fell_short else shorter)
        self._ascent_steps = float(np.clip(steps, *settings.ASCENT_STEPS))

    def _bound(self, slack: Slack, y: Array) -> float:
        if not np.isfinite(slack.matrix).all():
            return -math.inf
        values, self._top_vectors = top_eigenpairs(slack.matrix - np.diag(slack.z(y)), 2)
        width = self._target.upper - slack.value(y)
        self._adapt_ascent(len(y) * values[0] > settings.SHORT_ASCENT * width)
        return self.workspace.offer_multipliers(slack, y, values[0])


class _Estimate(NamedTuple):
    """Multipliers whose bound has not been proved yet."""

    value: float  # what y would prove if it needed no shift
    slack: Slack
    y: Array
    least_cost: float  # of the shift, as far as it is known


class DeferredBounder(DualBounder):
    """For many points, where a proof costs as much as several rounds.

    It estimates each bound, by guessing that the shift of y will cost a small share of the gap. The
    best estimate is pending until a proof can be afforded, or would end the solve.
    """

    def __init__(
        self, workspace: Workspace, target: Best, ascent_steps: float, rng: np.random.Generator
    ) -> None:
        super().__init__(workspace, target, ascent_steps)
        self._rng = rng
        self._shift_share = settings.SHIFT_SHARE[0]
        self._pending: _Estimate | None = None
        self._proof_work = 0.0  # so far

    @property
    def lower(self) -> float:
        estimate = 0.0 if self._pending is None else self._expected(self._pending)
        return max(self.workspace.best.lower, estimate)

    def descent_directions(self, H: Array, multipliers: Multipliers, count: int) -> Array:
        slack = Slack(self.problem, *self._stored(multipliers))
        factored = FactoredSlack(self.workspace.coordinates, slack, H.dtype)
        return factored.descent_directions(H, self._rng.standard_normal((len(H), count)))

    def verify_if_due(self) -> None:
        if self._pending is None:
            return
        gap = Bracket(self._expected(self._pending), self._target.upper).gap
        work = self._proof_work + confirmation_work(self.problem)
        would_end = gap <= settings.WITHIN_TOL * self._target.tol
        if would_end or work <= settings.PROOF_SHARE * self.workspace.work:
            self._verify()

    def verify_pending(self) -> None:
        for _ in range(settings.LAST_TRIES):
            self._verify()

    def _expected(self, estimate: _Estimate) -> float:
        """What the estimate proves if the guessed shift is large enough."""
        guess = self._shift_share * abs(self._target.upper - estimate.value)
        return estimate.value - max(settings.SAFETY * estimate.least_cost, guess)

    def _bound(self, slack: Slack, y: Array) -> float:
        workspace = self.workspace
        # No eigenvector is known, so the next ascent gets random columns.
        size = settings.ASCENT_COLUMN / len(y) ** 0.5
        self._top_vectors = self._rng.standard_normal((len(y), 2)) * size
        estimate = _Estimate(slack.value(y), slack, y, 0.0)
        if self._expected(estimate) > self.lower:
            self._pending = estimate
            seconds = workspace.seconds_for(confirmation_work(self.problem))
            workspace.reserve = settings.SAFETY * seconds
        return self._expected(estimate)

    def _verify(self) -> None:
        """Make one try at proving the pending estimate."""
        workspace = self.workspace
        pending = self._pending
        work = confirmation_work(self.problem)
        if pending is None or not workspace.has_time_for(work):
            return
        self._proof_work += work
        workspace.work += work
        value, slack, y, _ = pending
        if len(y) <= workspace.routes.eigenvalue_up_to:  # the least shift can be computed
            self._clear_pending()
            super()._bound(slack, y)
            return
        cost = value - self._expected(pending)
        shifted = y + cost / len(y)
        proved = slack.confirm(shifted)
        self._adapt_ascent(fell_short=proved is None)
        if proved is None:
            self._enlarge_shift(pending, cost)
            return
        workspace.best.keep_dual(proved, slack.dual(shifted))
        self._clear_pending()
        self._shift_share = max(settings.SHIFT_SHARE[0], self._shift_share / settings.RECOVERY)

    def _clear_pending(self) -> None:
        self._pending = None
        self.workspace.reserve = 0.0

    def _enlarge_shift(self, failed: _Estimate, cost: float) -> None:
        """After a shift of that cost has proved too small, estimate the eigenvalue instead."""
        _, slack, y, _ = failed
        # The slack nearly vanishes on H's span, so its top eigenvector is sought beside that.
        start = np.hstack([self._H, self._rng.standard_normal((len(y), settings.LOBPCG_BLOCK))])
        kernel_times = self.workspace.coordinates.kernel_times
        values, vectors = slack.ritz_pairs(y, start, settings.LOBPCG_STEPS, kernel_times)
        self._top_vectors = vectors[:, :2]
        self._shift_share = min(settings.SHIFT_SHARE[1], settings.SAFETY * self._shift_share)
        self._pending = failed._replace(least_cost=max(len(y) * values[0], settings.SAFETY * cost))
        if not self._expected(self._pending) > self.workspace.best.lower:
            self._pending = None


def dual_bounder(
    workspace: Workspace,
    rng: np.random.Generator,
    target: Best | None = None,
    ascent_steps: float = settings.FIRST_ASCENT_STEPS,
) -> DualBounder:
    """The bounder that suits the problem's size. By default the target is the workspace's own."""
    target = target or workspace.best
    if workspace.problem.t > workspace.routes.sparse_from:
        return DeferredBounder(workspace, target, ascent_steps, rng)
    return DualBounder(workspace, target, ascent_steps)
