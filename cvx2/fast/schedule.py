"""Which method runs when."""

from contextlib import closing

import numpy as np

from cvx2.core.solving import Candidate
from cvx2.core.status import Ending, Status
from cvx2.fast import settings
from cvx2.fast.first_order.run import AdmmRun, first_iterate
from cvx2.fast.interior.method import interior_point
from cvx2.fast.interior.start import Hint
from cvx2.fast.reduction.active_set import ReducedProblem, active_set
from cvx2.fast.reduction.large_directions import LargeDirections, has_large_directions
from cvx2.fast.reduction.many_points import ManyPoints
from cvx2.fast.switch_rule import SwitchRule
from cvx2.fast.workspace import Steps, Workspace, stalled
from cvx2.two_layer.problem import TwoLayerSolution


def admm(workspace: Workspace, earlier: TwoLayerSolution | None, rng: np.random.Generator) -> Steps:
    """method="admm": Algorithm 1 alone, with N and M taken in turn, until it stalls."""
    gaps = []
    advice = 'raise tol, or use method="auto"'
    start = first_iterate(workspace, earlier, rng)
    with AdmmRun(workspace, start, rng, alternate=True) as run:
        for _ in range(workspace.routes.admm_rounds):
            run.round()
            yield workspace.end_iteration("admm")
            gaps.append(workspace.best.bracket.gap)
            if stalled(gaps, settings.ADMM_PATIENCE):
                return Ending(Status.STALLED, advice)
    return Ending(Status.ITERATION_LIMIT, advice)


def auto(
    workspace: Workspace, earlier: TwoLayerSolution | None, rng: np.random.Generator, memory: float
) -> Steps:
    """The default: ADMM and then the interior point, or the interior point alone on few points.

    The caller stops at the first yield whose gap is within tol. So the code after an interior
    point runs only if that has failed, and then ADMM gets a turn.
    """
    if earlier is not None and earlier.problem.t == workspace.problem.t:
        workspace.offer_solution(earlier)
        yield Candidate(phase="start")
    rule = SwitchRule(workspace, memory)
    ending = Ending(Status.STALLED)
    if rule.is_small:
        ending = yield from _interior_on_all_points(workspace, memory)
        if not rule.may_resume():
            return ending

    with _admm_run(workspace, earlier, rng, memory) as run:
        for _ in range(workspace.routes.rounds):
            run.round()
            yield workspace.end_iteration("multipliers")  # the history's name for this ADMM
            if rule.is_due(run):
                run.prove_pending()
                hint = Hint(run.iterate, workspace.best.bracket)
                ending = yield from _interior_on_active_set(workspace, hint, memory)
                if not rule.may_resume():
                    return ending
            elif rule.has_stalled:
                return Ending(Status.STALLED, rule.advice or ending.advice)
    return Ending(Status.ITERATION_LIMIT, rule.advice or ending.advice)


def _admm_run(
    workspace: Workspace, earlier: TwoLayerSolution | None, rng: np.random.Generator, memory: float
) -> AdmmRun:
    """The form of ADMM that suits the problem.

    Two forms seek the lower bound on a subset of the points. A prior rules them out, because it
    ties all the points together. They are mainly for a rough tol, since the plain form gives the
    interior point a better active set.
    """
    problem = workspace.problem
    is_rough = workspace.best.tol >= settings.ROUGH_TOL
    has_prior = np.any(problem.prior.joined)
    if is_rough and not has_prior and has_large_directions(workspace):
        return LargeDirections(workspace, earlier, rng, memory)
    start = first_iterate(workspace, earlier, rng)
    many = workspace.routes.many_from if is_rough else workspace.routes.all_from
    if problem.t >= many and not has_prior:
        return ManyPoints(workspace, start, rng)
    return AdmmRun(workspace, start, rng)


def _interior_on_all_points(workspace: Workspace, memory: float, hint: Hint | None = None) -> Steps:
    with closing(interior_point(workspace, workspace.best.tol, memory, hint)) as steps:
        while (ending := next(steps)) is None:
            yield workspace.end_iteration("interior")
    return ending


def _interior_on_active_set(workspace: Workspace, hint: Hint, memory: float) -> Steps:
    """Solve the reduced problem on ADMM's active set, and give the other points codes.

    If some of those cannot get a code with no loss, they join the set, and it starts again.
    """
    tol = workspace.best.tol
    reduced = ReducedProblem(workspace, hint.iterate.Z, active_set(workspace, hint.iterate))
    while not reduced.is_whole:
        own_hint = hint._replace(iterate=reduced.restricted(hint.iterate))
        missing = None
        with closing(interior_point(reduced.workspace, tol, memory, own_hint)) as steps:
            while missing is None:
                ending = next(steps)
                reduced.offer_bound()
                if ending or reduced.workspace.best.bracket.gap < settings.COMPLETED_FROM * tol:
                    missing = reduced.offer_point()
                yield workspace.end_iteration("interior")
                if ending and missing is None:
                    return ending
        reduced = reduced.with_more(missing)
    return (yield from _interior_on_all_points(workspace, memory, hint))
