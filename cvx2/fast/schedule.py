"""Which method runs when. Each yields the name of its phase after an iteration."""

from contextlib import closing

import numpy as np

from cvx2.core.status import Ending, Status
from cvx2.fast.active_points import Core, involved
from cvx2.fast.admm import Admm, first_iterate
from cvx2.fast.interior.method import interior_point
from cvx2.fast.interior.start import Hint
from cvx2.fast.large_directions import LargeDirections, has_large_directions
from cvx2.fast.many_points import ManyPoints
from cvx2.fast.search import Search, Steps, stalled
from cvx2.fast.switch_rule import ROUGH_TOL, SwitchRule
from cvx2.two_layer.problem import TwoLayerSolution

_ADMM_PATIENCE = 200  # iterations in which the gap must fall by a tenth
_PLACED_FROM = 0.8  # of tol: the core's gap at which the other points are placed


def admm(
    search: Search, earlier: TwoLayerSolution | None, rng: np.random.Generator, _: float
) -> Steps:
    """Algorithm 1, until it makes no more headway."""
    gaps = []
    advice = 'raise tol, or use method="auto"'
    with closing(Admm(search, first_iterate(search, earlier, rng), rng, alternate=True)) as loop:
        for _round in range(search.tuning.admm_rounds):
            loop.round()
            yield search.done("admm")
            gaps.append(search.best.bracket.gap)
            if stalled(gaps, _ADMM_PATIENCE):
                return Ending(Status.STALLED, advice)
    return Ending(Status.ITERATION_LIMIT, advice)


def auto(
    search: Search, earlier: TwoLayerSolution | None, rng: np.random.Generator, memory: float
) -> Steps:
    """ADMM and the interior point, as `SwitchRule` says. If one stalls, the other is tried."""
    if earlier is not None and earlier.problem.t == search.problem.t:
        search.offer_solution(earlier)
        yield "start"
    rule = SwitchRule(search, memory)
    ending = Ending(Status.STALLED)
    if rule.is_small:
        ending = yield from _on_all_points(search, memory)
        if not rule.may_resume():
            return ending

    with closing(_first_order(search, earlier, rng, memory)) as first:
        for _ in range(search.tuning.rounds):
            first.round()
            yield search.done("multipliers")
            if rule.is_due(first):
                first.close()
                hint = Hint(first.iterate, search.best.bracket)
                ending = yield from _on_core(search, hint, memory)
                if not rule.may_resume():
                    return ending
            elif rule.has_stalled:
                return Ending(Status.STALLED, rule.advice or ending.advice)
    return Ending(Status.ITERATION_LIMIT, rule.advice or ending.advice)


def _first_order(
    search: Search, earlier: TwoLayerSolution | None, rng: np.random.Generator, memory: float
) -> Admm:
    """The form of ADMM that suits the problem.

    Two forms seek the lower bound on some of the points, which a prior rules out by joining them
    all. They are for a rough tol, since the plain form shows the interior point's core better.
    """
    is_rough = search.best.tol >= ROUGH_TOL
    has_prior = np.any(search.problem.prior.joined)
    if is_rough and not has_prior and has_large_directions(search):
        return LargeDirections(search, earlier, rng, memory)
    start = first_iterate(search, earlier, rng)
    many = search.tuning.many_from if is_rough else search.tuning.all_from
    if search.problem.t >= many and not has_prior:
        return ManyPoints(search, start, rng)
    return Admm(search, start, rng)


def _on_all_points(search: Search, memory: float, hint: Hint | None = None) -> Steps:
    with closing(interior_point(search, search.best.tol, memory, hint)) as steps:
        while (ending := next(steps)) is None:
            yield search.done("interior")
    return ending


def _on_core(search: Search, hint: Hint, memory: float) -> Steps:
    """On ADMM's core. It starts again with any other points that cannot be placed without loss."""
    tol = search.best.tol
    core = Core(search, hint.iterate.Z, involved(search, hint.iterate))
    while not core.is_whole:
        own = hint._replace(iterate=core.restricted(hint.iterate))
        missing = None
        with closing(interior_point(core.search, tol, memory, own)) as steps:
            while missing is None:
                ending = next(steps)
                core.offer_bound()
                if ending or core.search.best.bracket.gap < _PLACED_FROM * tol:
                    missing = core.offer_point()
                yield search.done("interior")
                if ending and missing is None:
                    return ending
        core = core.with_more(missing)
    return (yield from _on_all_points(search, memory, hint))
