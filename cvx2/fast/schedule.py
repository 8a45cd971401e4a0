"""When each method starts, hands over and gives up. Each yields its phase after an iteration."""

from contextlib import closing
from itertools import islice

import numpy as np

from cvx2.core.solving import Steps
from cvx2.core.status import Ending, Status
from cvx2.fast import budget
from cvx2.fast.first_phase.multipliers import FirstPhase, first_iterate
from cvx2.fast.handover import Handover, stalled
from cvx2.fast.paper.admm import rounds
from cvx2.fast.search import Search
from cvx2.fast.second_phase.interior import SecondPhase
from cvx2.fast.start import Iterate
from cvx2.two_layer.problem import TwoLayerSolution

_ROUNDS, _ADMM_ROUNDS, _INTERIOR_STEPS = 1000, 2000, 150  # the iteration limits
_ALL_ROWS_UP_TO = 40  # points up to which every constraint at once is a last resort
_SETTLED_GAP = 1e-6  # below it, rounding limits the second phase, and a better start won't help

# Iterations in which the gap must fall by a tenth.
_ADMM_PATIENCE = 200
_PATIENCE = 60  # of the second phase, whose gap can rest while the working set grows
_SETTLED_PATIENCE = 10  # below _SETTLED_GAP it no longer grows
_AHEAD_PATIENCE = 5  # if complementarity is far below the certified gap, rounding makes that gap


def admm(
    search: Search, earlier: TwoLayerSolution | None, rng: np.random.Generator, _: float
) -> Steps:
    """Algorithm 1, until it makes no more headway."""
    gaps, advice = [], 'raise tol, or use method="auto"'
    for _round in islice(rounds(search, first_iterate(search, earlier, rng)), _ADMM_ROUNDS):
        yield search.done("admm")
        gaps.append(search.best.bracket.gap)
        if stalled(gaps, _ADMM_PATIENCE):
            return Ending(Status.STALLED, advice)
    return Ending(Status.ITERATION_LIMIT, advice)


def auto(
    search: Search, earlier: TwoLayerSolution | None, rng: np.random.Generator, memory: float
) -> Steps:
    """The first phase for as long as it is the quicker way to tol, then the second."""
    if earlier is not None and earlier.problem.t == search.problem.t:
        search.offer_solution(earlier)
        yield "start"
    plan = Handover(search, memory)
    if plan.at_once:
        return (yield from _second_phase(search, None, memory))

    first = FirstPhase(search, first_iterate(search, earlier, rng), rng)
    ending = Ending(Status.STALLED, plan.obstacle)
    with closing(first):
        for _ in range(_ROUNDS):
            first.round()
            yield search.done("multipliers")
            if plan.is_due(first):
                first.settle()
                before = search.best.bracket.gap
                ending = yield from _second_phase(search, first.iterate, memory)
                if search.monitor.reason or search.best.bracket.gap < min(_SETTLED_GAP, before):
                    return ending
            elif plan.stalled:
                break
        else:
            ending = Ending(Status.ITERATION_LIMIT, ending.advice)
    if plan.obstacle is None and search.problem.t <= _ALL_ROWS_UP_TO:
        return (yield from _second_phase(search, None, memory))
    return ending


def _second_phase(search: Search, iterate: Iterate | None, memory: float) -> Steps:
    """Interior-point steps, each only if it fits in memory and in the time left."""
    phase, best, gaps = SecondPhase(search, iterate), search.best, []
    for _ in range(_INTERIOR_STEPS):
        work, needed = budget.interior_work(*phase.size), budget.interior_bytes(*phase.size)
        if needed > memory:
            need = f"the next interior-point step needs about {needed / 1e9:.2g} GB"
            return Ending(Status.STALLED, f"{need}; raise max_memory or tol")
        if not search.has_time_for(work):
            search.monitor.reason = Status.TIME_LIMIT
            return Ending(Status.TIME_LIMIT)
        search.work += work
        if not phase.step():
            return Ending(Status.STALLED)
        yield search.done("interior")
        gaps.append(gap := best.bracket.gap)
        patience = _SETTLED_PATIENCE if gap < _SETTLED_GAP else _PATIENCE
        if phase.point.complementarity < best.upper * min(_SETTLED_GAP, gap / 1000):
            patience = _AHEAD_PATIENCE
        if stalled(gaps, patience):
            return Ending(Status.STALLED)
    return Ending(Status.ITERATION_LIMIT)
