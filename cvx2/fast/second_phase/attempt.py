"""One attempt with the second phase: its steps, the growth of its core, and when it gives up."""

from collections.abc import Generator

from cvx2.core.solving import Steps
from cvx2.core.status import Ending, Status
from cvx2.fast import budget
from cvx2.fast.search import Search, stalled
from cvx2.fast.second_phase.core import Core, involved
from cvx2.fast.second_phase.interior import SecondPhase
from cvx2.fast.start import Iterate

SETTLED_GAP = 1e-6  # below it, rounding limits the second phase, and a better start won't help
_STEPS = 150  # on one core
_FIRST_LOOK = 1e-3  # the core's gap at which its other points are first placed
_LAST_LOOK = 0.8  # of tol: from there on, they are placed after every step

# Steps in which the gap, or what the method itself sees of it, must fall by a tenth.
_PATIENCE = 15
_SETTLED_PATIENCE = 10
_AHEAD_PATIENCE = 5  # if complementarity is far below the certified gap, rounding makes that gap


def on_all_constraints(search: Search, memory: float) -> Steps:
    """From no start at all."""
    steps = _steps(search, SecondPhase(search), memory)
    while (ending := next(steps)) is None:
        yield search.done("interior")
    return ending


def from_iterate(search: Search, iterate: Iterate, memory: float) -> Steps:
    """On the iterate's core, which starts again with any points that cannot be placed."""
    best, looked = search.best, False
    core = Core(search, iterate, involved(search.space, iterate), best.upper - best.lower)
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
    ahead: list[float] = []  # the gaps of the steps whose complementarity was far below them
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
        yield None
        gaps.append(gap := best.bracket.gap)
        merits.append(min([phase.merit, *merits[-1:]]))
        if phase.point.complementarity < best.upper * min(SETTLED_GAP, gap / 1000):
            ahead.append(gap)
            stuck = stalled(ahead, _AHEAD_PATIENCE)
        elif max(gap, phase.point.complementarity / best.upper) < SETTLED_GAP:
            stuck = stalled(gaps, _SETTLED_PATIENCE)
        else:
            stuck = stalled(gaps, _PATIENCE) and stalled(merits, _PATIENCE)
        if stuck:
            yield Ending(Status.STALLED)
    yield Ending(Status.ITERATION_LIMIT)
