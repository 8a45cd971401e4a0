"""When each method starts, hands over and gives up."""

import math
from typing import NamedTuple

import numpy as np

from cvx2.fast import admm as paper
from cvx2.fast import budget, start
from cvx2.fast.incumbent import Incumbent
from cvx2.fast.interior import SecondPhase
from cvx2.fast.multipliers import FirstPhase
from cvx2.numerics.data import Features
from cvx2.numerics.factors import given_factor
from cvx2.solution import Solution
from cvx2.space import Space
from cvx2.status import Monitor, Status

_SMALL = 16  # up to this many points, the interior-point method takes every constraint at once
_ALL_ROWS_UP_TO = 40  # and up to this many, it does so as a last resort
_SAMPLED_FROM, _SAMPLE_ROUNDS = 600, 10
_MAX_ROUNDS, _MAX_ADMM, _MAX_STEPS = 1000, 2000, 150
_ROWS_PER_POINT = 9  # the usual size of the working set


class Ending(NamedTuple):
    """Why a method gave up. A reason that the monitor recorded takes precedence."""

    status: Status
    advice: str | None = None


def _stalled(gaps: list[float], window: int) -> bool:
    """Whether the last `window` iterations took less than a tenth off the gap."""
    return len(gaps) > window and gaps[-1] > 0.9 * gaps[-1 - window]


def _start(best: Incumbent, earlier: Solution | None, rng: np.random.Generator) -> start.Iterate:
    """A large problem starts from a rough solution on a sample of its points.

    Candidate lists are useless until H has taken shape, and it does so cheaply on a sample.
    """
    problem, space = best.problem, best.space
    if earlier is not None:
        return start.warm_start(space, earlier)
    if problem.t < _SAMPLED_FROM:
        return start.cold_start(space, rng)
    shuffled = rng.permutation(problem.t)
    rows = np.sort(shuffled[np.argsort(problem.y[shuffled] < 0, kind="stable")][::3])
    monitor = Monitor(1.0, max(0.0, best.monitor.remaining / 2))
    R = space.R[rows]  # so that the sample's weights are in the same basis
    part = Space(problem.on(Features(R), y=problem.y[rows]), given_factor(R))
    sample = Incumbent(part, monitor, relaxed=best.relaxed)
    phase = FirstPhase(sample, _start(sample, None, rng), rng)
    for _ in range(_SAMPLE_ROUNDS):
        if sample.out_of_time():
            break
        phase.advance()
    best.work += sample.work
    iterate = start.extended(space, rows, sample.problem.y, phase.iterate)
    return iterate._replace(Omega=space.stochastic(iterate.Omega))  # its points were shrunk


def admm(best: Incumbent, earlier: Solution | None, rng: np.random.Generator, _: float) -> Ending:
    """Algorithm 1, until it is done or makes no more headway."""
    gaps = []
    for _round in paper.rounds(best, _start(best, earlier, rng)):
        gaps.append(best.bracket.gap)
        if best.record("admm") or _stalled(gaps, 200) or len(gaps) >= _MAX_ADMM:
            break
    status = Status.STALLED if len(gaps) < _MAX_ADMM else Status.ITERATION_LIMIT
    return Ending(status, 'raise tol, or use method="auto"')


def auto(
    best: Incumbent, earlier: Solution | None, rng: np.random.Generator, max_memory: float
) -> Ending:
    """The first phase for as long as it is the quicker way to tol, then the second."""
    problem = best.problem
    if earlier is not None and earlier.problem.t == problem.t:
        best.offer_solution(earlier)
        if best.record("start"):
            return Ending(Status.STALLED)
    order = problem.t + best.space.R.shape[1] + problem.n_classes
    classes = len(problem.labelled) * (problem.n_classes - 1)
    if problem.t <= _SMALL and classes <= 300 and problem.n_classes <= 100:
        return _second_phase(best, None, max_memory)

    rows = _ROWS_PER_POINT * problem.t + classes
    step_work = budget.interior_work(order, rows)
    fits = budget.interior_bytes(order, rows) <= max_memory and SecondPhase.applies(best.space)
    ending = Ending(Status.STALLED)
    if not fits:
        needed = budget.interior_bytes(order, rows) / 1e9
        ending = Ending(
            Status.STALLED,
            f"the interior-point phase, which gives further digits, needs dense features and "
            f"about {needed:.2g} GB; raise max_memory or tol, or use fewer points",
        )
    phase = FirstPhase(best, _start(best, earlier, rng), rng)
    gaps: list[float] = []
    attempts = 0
    for _ in range(_MAX_ROUNDS):
        phase.round()
        if best.out_of_time():
            phase.settle()
            best.monitor.reason = best.monitor.reason or Status.TIME_LIMIT
        if best.record("multipliers"):
            break
        gaps.append(min(phase.gap, gaps[-1] if gaps else 1.0))
        stalled = _stalled(gaps, 40 if fits and not attempts else 100)
        round_work = budget.round_work(best.space, phase.Z.shape[1])
        due = stalled or _second_is_quicker(gaps, best.monitor.tol, round_work, step_work, attempts)
        if (
            fits
            and due
            and attempts < 3
            and best.monitor.remaining > best.seconds_for(8 * step_work)
        ):
            phase.settle()
            before, attempts = best.bracket.gap, attempts + 1
            ending = _second_phase(best, phase.iterate, max_memory)
            # A better start helps only where the working set, and not rounding, was the trouble.
            if best.monitor.reason is not None or best.bracket.gap < min(1e-6, before):
                return ending
            gaps = gaps[-1:]
        elif stalled:
            break
    else:
        ending = Ending(Status.ITERATION_LIMIT, ending.advice)
    if not best.out_of_time():
        phase.settle()
    if fits and problem.t <= _ALL_ROWS_UP_TO and best.monitor.reason is None:
        return _second_phase(best, None, max_memory)
    return ending


def _second_is_quicker(
    gaps: list[float], tol: float, round_work: float, step_work: float, attempts: int
) -> bool:
    """Compare the work that each phase would need from here."""
    rounds, gap = len(gaps), max(tol, gaps[-1])
    steps = 8 + 2 * math.log10(max(1.0, gap / tol))
    # The first phase's gap falls about as 1/rounds^2.
    more = rounds * (math.sqrt(max(1.0, gap / tol)) - 1)
    if rounds > 16:  # or, where that is slower, at its recent rate
        more = max(more, 6 * math.log(gap / tol) / math.log(1.01 * max(1.0, gaps[-7] / gap)))
    first = more * round_work
    # A good start makes a smaller working set and fewer steps, so it is worth a share of the work.
    ready = rounds * round_work >= 0.12 * steps * step_work and (gap < 0.1 or rounds >= 30)
    return ready and rounds >= 50 * attempts and first > steps * step_work


def _second_phase(best: Incumbent, iterate: start.Iterate | None, max_memory: float) -> Ending:
    """Interior-point steps, each only if it fits in memory and in the time left."""
    phase = SecondPhase(best, iterate)
    gaps: list[float] = []
    for _ in range(_MAX_STEPS):
        work, needed = budget.interior_work(*phase.size), budget.interior_bytes(*phase.size)
        if needed > max_memory:
            return Ending(
                Status.STALLED,
                f"the next interior-point step needs about {needed / 1e9:.2g} GB; "
                "raise max_memory or tol",
            )
        if best.monitor.remaining < best.seconds_for(work):
            best.monitor.reason = Status.TIME_LIMIT
            return Ending(Status.TIME_LIMIT)
        best.work += work
        if not phase.step() or best.record("interior"):
            return Ending(Status.STALLED)
        gaps.append(best.bracket.gap)
        # Once the method believes itself far ahead of the certificate, rounding is in charge.
        ahead = phase.point.complementarity < best.upper * min(1e-6, 1e-3 * best.bracket.gap)
        if _stalled(gaps, 5 if ahead else 10 if gaps[-1] < 1e-6 else 60):
            return Ending(Status.STALLED)
    return Ending(Status.ITERATION_LIMIT)
