"""The second phase of `auto`: an interior-point method on a working set of constraints.

Left alone, the method heads for the centre of a large optimal face, which breaks thousands of
the omitted constraints. Three things prevent that. The cost gains w tr(G (I - QQ')), where Q
spans the best factor so far and w vanishes with the complementarity gap. Violated constraints are
added after every step. And mu is held up while the violations outweigh it.
"""

import math
from collections.abc import Generator

import numpy as np

from cvx2.core.status import Ending, Status
from cvx2.fast import budget
from cvx2.fast.active_points import Core, involved
from cvx2.fast.boosting import without_idle_columns
from cvx2.fast.interior import newton
from cvx2.fast.interior.lifted import Lifted, Operator, Rows
from cvx2.fast.interior.newton import Point
from cvx2.fast.interior.working_set import all_rows, likely_rows, with_violated
from cvx2.fast.search import Search, Steps, stalled
from cvx2.fast.start import Iterate
from cvx2.numerics.arrays import Array, row_dots
from cvx2.two_layer.slack import Slack

_PULL = 5.0  # t w is at most this many complementarity gaps
_DISTORTION = 30.0  # nor is the pull on a weight more than this many times its own cost
_HOLD = 0.03  # a step aims no lower than this share of what the violations cost
_JAMMED, _RETRIES = 0.03, 3  # a first step this short is tried again, from further inside
_LEAST_WIDTH = 0.02  # of the objective: a softmax or a prior cuts short the steps from nearer
_TIED_ENTRIES = 9  # in a mean row of Omega: with more, many of the margins are tied
_TIED_WIDTH = 0.05  # of the objective: with such ties, a nearer start swells the working set
_WARY, _BOLD = (0.7, 0.98), (0.85, 0.995)  # a step's shares: with a working set, and without
_NEAR = 3.0  # times tol: with more complementarity left, a step seldom reaches it
_SHORT = 0.3  # a step of less than this length may be among the last
_SHOWN_EVERY = 100.0  # times by which it falls between two earlier certificates

SETTLED_GAP = 1e-6  # below it, rounding limits the second phase, and a better start won't help
_STEPS = 150  # on one core
_FIRST_LOOK = 1e-3  # the core's gap at which its other points are first placed
_LAST_LOOK = 0.8  # of tol: from there on, they are placed after every step

# Steps in which the gap, or what the method itself sees of it, must fall by a tenth.
_PATIENCE = 15
_SETTLED_PATIENCE = 10
_AHEAD_PATIENCE = 5  # if complementarity is far below the certified gap, rounding makes that gap


class SecondPhase:
    """With no `start`, it takes every constraint and needs none of the three safeguards."""

    def __init__(self, search: Search, start: Iterate | None = None, width: float = 0.0) -> None:
        self.search, self.lifted = search, Lifted(search.space)
        self._start, self._width, self._shown, self.certified = start, width, math.inf, False
        self._weight = self._violations = 0.0
        self.lower = -math.inf  # the best that its own multipliers have proved
        self.has_start, self._retries = start is not None, 0 if start is None else _RETRIES
        if start is None:
            self._rows = all_rows(self.lifted)
        else:
            self._rows = likely_rows(self.lifted, start)
        self._point: newton.Point | None = None

    @property
    def size(self) -> tuple[int, int]:
        """The order of G and the number of constraints in the next step."""
        return len(self.lifted.scale), len(self._rows.c)

    @property
    def point(self) -> newton.Point:
        if self._point is None:
            self._point = self._first_point()
        return self._point

    @property
    def restarts(self) -> bool:
        """Whether the next step is from a fresh first point."""
        return self._point is None

    @property
    def merit(self) -> float:
        """The gap as the method sees it."""
        return self.point.complementarity + max(self._violations, 0.0)

    def _first_point(self) -> newton.Point:
        lifted, start, t = self.lifted, self._start, self.lifted.t
        if start is None:
            return cold_point(lifted, self._rows)
        width, problem = self._width, lifted.problem
        if problem.lasting.any() or np.any(problem.prior.joined):
            width = max(width, _LEAST_WIDTH * self.search.best.upper)
        if start.Omega.nnz > _TIED_ENTRIES * t:
            width = max(width, _TIED_WIDTH * self.search.best.upper)
        self._weight = width / t
        F = start.Z / lifted.scale[:, None]
        self._F = without_idle_columns(F, len(F), 1e-7)
        cost = self._cost(np.eye(len(F)))
        return warm_point(lifted, self._rows, start, width / sum(self.size), cost)

    def _cost(self, T: Array) -> Array:
        """T'CT, for the cost matrix C with the pull in it."""
        cost, t = self.lifted.cost, self.lifted.t
        pull = np.minimum(self._weight, _DISTORTION * cost)
        pull[:t] = self._weight
        root = T * np.sqrt(cost + pull)[:, None]
        square = root.T @ root + self.lifted.problem.prior.gram(T[:t])
        if self._start is None:
            return square
        pull = np.sqrt(pull)[:, None]
        inside = (pull * np.linalg.qr(pull * self._F)[0]).T @ T
        return square - inside.T @ inside

    def step(self) -> bool:
        """Take one step and certify it. False if rounding has made that impossible."""
        lifted, search, t = self.lifted, self.search, self.lifted.t
        try:
            point = self.point
            self._weight = min(self._weight, _PULL * point.complementarity / t)
            hold = min(1.0, _HOLD * self._violations / point.complementarity)
            shares = _WARY if self.has_start else _BOLD
            point = newton.step(lifted, point, self._cost(point.T), hold, shares)
        except np.linalg.LinAlgError:
            return False

        if self._retries and point.taken < _JAMMED:
            self._retries, self._width, self._point = self._retries - 1, 30 * self._width, None
            return True
        self._retries = 0

        F, before, left = point.factor, search.best.upper, point.complementarity
        # Far from tol a bound only fills the history, and on a small problem it costs half a step.
        near = max(_NEAR * search.best.tol, SETTLED_GAP) * before
        self.certified = left < max(near, self._shown / _SHOWN_EVERY) or point.taken < _SHORT
        if self.certified or self._start is not None:
            upper = search.offer_point(F * lifted.scale[:, None])
        if self.certified:
            self._shown = left
            self._offer_multipliers(point)
        if self._start is not None:
            losses = point.in_rows(lifted)[: lifted.groups]
            believed = lifted.loss_cost @ losses + lifted.cost @ row_dots(F, F)
            believed += lifted.problem.prior.value(F[:t]).mid
            believed += lifted.give @ point.y[: lifted.equalities] ** 2 / 2
            self._violations = upper - believed
            if upper < before:
                self._F = np.linalg.qr(F @ (F.T @ self._F))[0]
            point = with_violated(lifted, point)
        self._point, self._rows = point, point.rows
        return True

    def _offer_multipliers(self, point: newton.Point) -> None:
        lifted, t = self.lifted, self.lifted.t
        multipliers = lifted.multipliers(point.rows, point.y)
        y = lifted.problem.level.mid - point.y[:t]
        proved = self.search.offer_multipliers(Slack(lifted.problem, *multipliers), y)
        self.lower = max(self.lower, proved)


def cold_point(lifted: Lifted, rows: Rows) -> Point:
    """G = I, with dual slacks as large as any cost, and x = 1 but for a long point's loss."""
    n, count = len(lifted.scale), lifted.groups + len(rows.c) - lifted.equalities
    problem = lifted.problem
    mu = max(problem.level.mid.max(), problem.gamma * problem.w.max() * problem.target_size**2)
    T, lam = np.eye(n) * mu**-0.25, np.full(n, mu**0.5)
    z = np.full(count, mu)
    z[: lifted.t] = np.maximum(mu, lifted.loss_cost[: lifted.t])
    return Point(rows, T, lam, mu / z, z, np.zeros(len(rows.c)))


def _centred(difference: Array, product: float) -> Array:
    """The x > 0 with x - product/x = difference."""
    root = np.sqrt(difference**2 + 4 * product) + np.abs(difference)
    return np.where(difference > 0, root / 2, 2 * product / root)


def warm_point(lifted: Lifted, rows: Rows, start: Iterate, mu: float, cost: Array) -> Point:
    """The centred point with the same differences, variable minus dual slack, as `start`.

    It is infeasible by about sqrt(mu), and saves about half of the steps.
    """
    t, H = lifted.t, start.Z[: lifted.t]
    F = start.Z / lifted.scale[:, None]
    inequalities = lifted.inequalities(rows)
    group = inequalities.group

    Omega, P = lifted.space.masses(start.Omega).toarray(), (start.P + start.P.T).toarray() / 2
    z, z_loss = lifted.dual_slacks(inequalities, Omega, start.Lambda, P)
    z_loss += 1e-12  # a group may have lost all of its weight to the cap on the working set
    total = (np.bincount(group, z, lifted.groups + 1)[:-1] + z_loss) / lifted.loss_cost
    z, z_loss = z / np.append(total, 1.0)[group], z_loss / total
    y = np.concatenate([np.zeros(t), lifted.fit_multipliers(start.Lambda), -z])
    S = cost - Operator(lifted.base(np.eye(len(F))), rows).adjoint(y)
    y[:t] = row_dots(S[:t] @ F, H)  # so that S F has no part along H's rows
    S[:t, :t] -= np.diag(y[:t])

    excess = Operator(lifted.base(F), inequalities).at_diagonal(np.ones(F.shape[1]))
    excess -= inequalities.rhs
    losses = np.zeros(lifted.groups + 1)
    np.maximum.at(losses, group, excess)
    losses[-1] = 0
    x = np.concatenate([losses[:-1], losses[group] - excess])
    x[lifted.softened(rows)[0]] = 0.0
    sigma = start.sigma * lifted.problem.f.mean()
    x = _centred(x - np.concatenate([z_loss, z]) / sigma, mu / sigma)

    values, vectors = np.linalg.eigh(F @ F.T - S)
    T = vectors * np.sqrt(_centred(values, mu) / np.sqrt(mu))
    return Point(rows, T, np.full(len(F), np.sqrt(mu)), x, mu / x, y)


def on_all_constraints(search: Search, memory: float) -> Steps:
    """From no start at all."""
    steps = _steps(search, SecondPhase(search), memory)
    while (ending := next(steps)) is None:
        yield search.done("interior")
    return ending


def from_iterate(search: Search, iterate: Iterate, memory: float) -> Steps:
    """On the iterate's core, which starts again with any points that cannot be placed."""
    best, looked = search.best, False
    core = Core(search, iterate, involved(search, iterate), best.upper - best.lower)
    while True:
        part = core.search.best
        for ending in _steps(search, SecondPhase(core.search, core.start, core.width), memory):
            core.offer_bound()
            missing, due = None, max(_LAST_LOOK * best.tol, 0.0 if looked else _FIRST_LOOK)
            if not core.is_whole and (ending or part.bracket.gap < due):
                missing, looked = core.offer_point(), True
            if not ending:
                yield search.done("interior")
            if missing is not None and not search.monitor.reason:
                core = core.with_more(missing)
                break
            if ending:
                return ending


def _steps(
    search: Search, phase: SecondPhase, memory: float
) -> Generator[Ending | None, None, None]:
    """None after each step, which must fit in memory and in the time left; then why they ended."""
    best, gaps = phase.search.best, []
    merits: list[float] = []
    ahead: list[float] = []  # its own gaps, at the steps whose complementarity was far below
    for _ in range(_STEPS):
        work, needed = budget.interior_work(*phase.size), budget.interior_bytes(*phase.size)
        if needed > memory:
            need = f"the next interior-point step needs about {needed / 1e9:.2g} GB"
            yield Ending(Status.STALLED, f"{need}; raise max_memory or tol")
        if not search.has_time_for(work):
            search.monitor.reason = Status.TIME_LIMIT
            yield Ending(Status.TIME_LIMIT)
        search.work += work
        if not phase.step():
            yield Ending(Status.STALLED)
        if phase.certified or phase.has_start:
            yield None
        if phase.restarts:  # the merit of the jammed start is no mark to beat
            continue
        gaps.append(gap := best.bracket.gap)
        merits.append(min([phase.merit, *merits[-1:]]))
        if phase.point.complementarity < best.upper * min(SETTLED_GAP, gap / 1000):
            ahead.append(best.upper - phase.lower)
            stuck = stalled(ahead, _AHEAD_PATIENCE)
        elif max(gap, phase.point.complementarity / best.upper) < SETTLED_GAP:
            stuck = stalled(gaps, _SETTLED_PATIENCE)
        else:
            stuck = stalled(gaps, _PATIENCE) and stalled(merits, _PATIENCE)
        if stuck:
            yield Ending(Status.STALLED)
    yield Ending(Status.ITERATION_LIMIT)
