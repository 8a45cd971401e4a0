"""When each method starts, hands over and gives up. Each yields its phase after an iteration."""

from contextlib import closing
from itertools import islice

import numpy as np

from cvx2.core.solving import Steps
from cvx2.core.status import Ending, Status
from cvx2.fast.first_phase.multipliers import FirstPhase, first_iterate
from cvx2.fast.handover import Handover
from cvx2.fast.paper.admm import rounds
from cvx2.fast.search import Search, stalled
from cvx2.fast.second_phase.attempt import SETTLED_GAP, from_iterate, on_all_constraints
from cvx2.two_layer.problem import TwoLayerSolution

_ROUNDS, _ADMM_ROUNDS = 1000, 2000  # the iteration limits
_ALL_ROWS_UP_TO = 40  # points up to which every constraint at once is a last resort
_ADMM_PATIENCE = 200  # iterations in which the gap must fall by a tenth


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
        return (yield from on_all_constraints(search, memory))

    first = FirstPhase(search, first_iterate(search, earlier, rng), rng)
    ending = Ending(Status.STALLED)
    with closing(first):
        for _ in range(_ROUNDS):
            first.round()
            yield search.done("multipliers")
            if plan.is_due(first):
                first.settle()
                before = search.best.bracket.gap
                ending = yield from from_iterate(search, first.iterate, memory)
                if search.monitor.reason or search.best.bracket.gap < min(SETTLED_GAP, before):
                    return ending
            elif plan.stalled:
                break
        else:
            ending = Ending(Status.ITERATION_LIMIT, ending.advice)
    if plan.obstacle is None and search.problem.t <= _ALL_ROWS_UP_TO:
        return (yield from on_all_constraints(search, memory))
    return Ending(ending.status, plan.obstacle or ending.advice)
