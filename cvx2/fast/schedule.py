"""When each phase starts, hands over and gives up. Each yields its name after an iteration."""

import math
from contextlib import closing

import numpy as np

from cvx2.core.status import Ending, Status
from cvx2.fast import budget
from cvx2.fast.active_points import involved
from cvx2.fast.admm import Admm, first_iterate
from cvx2.fast.interior.method import SETTLED_GAP, from_iterate, on_all_constraints
from cvx2.fast.interior.working_set import MOST_MARGINS
from cvx2.fast.many_points import ManyPoints
from cvx2.fast.search import Search, Steps, stalled
from cvx2.two_layer.problem import TwoLayerSolution

_ADMM_PATIENCE = 200  # iterations in which the gap must fall by a tenth

# Up to these sizes, the second phase on every constraint beats any start that the first gives it.
_FEW_CLASSES, _FEW_CLASS_ROWS = 100, 300
_ROUGH_TOL = 3e-3  # down to which the first phase seldom needs the second
_ADDED_ROWS = 5  # for each point, beside its supports: its own, the nearest, and those to come
_TIED = 0.42  # of a very wide support: the margins that end up in the working set
_LEAST_STEPS, _STEPS_PER_DIGIT = 8, 2  # that the second phase takes from a good start
_ATTEMPTS, _ROUNDS_PER_ATTEMPT = 3, 50  # it is tried again only from a much better start
_START_SHARE = 0.4  # of its work: a good start repays that in a smaller core and working set
_PRIOR_SHARE = 0.1  # a prior keeps every point in the core, however good the start
_START_GAP, _START_ROUNDS = 0.3, 16  # a start is worth having at this gap, or after these rounds
_RECENT, _RECENT_FROM = 14, 24  # rounds over which, and after which, the gap's rate is measured
_PATIENCE, _LAST_PATIENCE = 40, 100  # of the first phase, with and without a second to turn to
_RATE = 0.4  # rounds grow about as this power of 1/gap


def admm(
    search: Search, earlier: TwoLayerSolution | None, rng: np.random.Generator, _: float
) -> Steps:
    """Algorithm 1, until it makes no more headway."""
    gaps, advice = [], 'raise tol, or use method="auto"'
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
    """The first phase for as long as it is the quicker way to tol, then the second."""
    if earlier is not None and earlier.problem.t == search.problem.t:
        search.offer_solution(earlier)
        yield "start"
    plan = Handover(search, memory)
    if plan.at_once:
        return (yield from on_all_constraints(search, memory))

    # Where the second phase will be needed, it starts better from balanced multipliers.
    least = search.tuning.many_from if search.best.tol >= _ROUGH_TOL else search.tuning.all_from
    many = search.problem.t >= least and not np.any(search.problem.prior.joined)
    first = (ManyPoints if many else Admm)(search, first_iterate(search, earlier, rng), rng)
    ending = Ending(Status.STALLED)
    with closing(first):
        for _ in range(search.tuning.rounds):
            first.round()
            yield search.done("multipliers")
            if plan.is_due(first):
                first.close()
                before = search.best.bracket.gap
                ending = yield from from_iterate(search, first.iterate, memory)
                if search.monitor.reason or search.best.bracket.gap < min(SETTLED_GAP, before):
                    return ending
            elif plan.stalled:
                break
        else:
            ending = Ending(Status.ITERATION_LIMIT, ending.advice)
    if plan.obstacle is None and search.problem.t <= search.tuning.last_resort:
        return (yield from on_all_constraints(search, memory))
    return Ending(ending.status, plan.obstacle or ending.advice)


class Handover:
    """Follows the first phase's gaps and supports, and compares the work of the two phases."""

    def __init__(self, search: Search, memory: float) -> None:
        self._search, self._memory, problem = search, memory, search.problem
        t, m = problem.t, problem.n_classes
        class_rows = max(len(problem.labelled) * (m - 1), problem.lasting.sum())
        few = m <= _FEW_CLASSES and class_rows <= _FEW_CLASS_ROWS
        self.at_once = few and t <= search.tuning.few_points
        self.obstacle: str | None = None  # advice, while the second phase cannot run
        self._attempts = 0
        self._gaps: list[float] = []  # the least so far, in each round since the last attempt

    @property
    def stalled(self) -> bool:
        """Whether the first phase has."""
        return stalled(self._gaps, _LAST_PATIENCE if self.obstacle or self._attempts else _PATIENCE)

    def is_due(self, first: Admm) -> bool:
        """Take note of a round, and say whether to make an attempt with the second phase now."""
        self._gaps.append(min(first.gap, self._gaps[-1] if self._gaps else 1.0))
        size, self.obstacle = self._size(first), None
        if (needed := budget.interior_bytes(*size)) > self._memory:
            self.obstacle = (
                f"the interior-point phase, which gives further digits, needs about "
                f"{needed / 1e9:.2g} GB; raise max_memory or tol, or use fewer points"
            )
        if self.obstacle or self._attempts >= _ATTEMPTS:
            return False
        step_work = budget.interior_work(*size)
        round_work = budget.round_work(self._search.space, first.Z.shape[1])
        in_time = self._search.has_time_for(_LEAST_STEPS * step_work)
        if due := self.stalled or (in_time and self._is_quicker(round_work, step_work)):
            self._attempts, self._gaps = self._attempts + 1, self._gaps[-1:]
        return due

    def _size(self, first: Admm) -> tuple[int, int]:
        """The order of G and the number of constraints, for this iterate's core and supports."""
        space, iterate = self._search.space, first.iterate
        core = involved(self._search, iterate)
        points, m = int(core.sum()), space.problem.n_classes
        sizes = np.diff(iterate.Omega.indptr)[core] - 1
        margins = np.maximum(np.sqrt(sizes * np.minimum(sizes, MOST_MARGINS)), _TIED * sizes).sum()
        classes = np.minimum((iterate.Lambda > 0).sum(axis=1) + 1, m - 1)
        classes = np.maximum(classes, space.problem.lasting.sum(axis=1))
        pairs = iterate.P[core].nnz // 2
        rows = _ADDED_ROWS * points + margins + classes[core[space.problem.labelled]].sum() + pairs
        return points + min(points, space.R.shape[1]) + m, int(rows)

    def _is_quicker(self, round_work: float, step_work: float) -> bool:
        done, tol = len(self._gaps), self._search.best.tol
        gap = max(tol, self._gaps[-1])
        second = (_LEAST_STEPS + _STEPS_PER_DIGIT * math.log10(gap / tol)) * step_work
        rounds = done * ((gap / tol) ** _RATE - 1)
        if done > _RECENT_FROM and gap > 3 * tol:  # or at its recent rate, if that is slower
            fall = 1.01 * max(1.0, self._gaps[-1 - _RECENT] / gap)
            rounds = max(rounds, _RECENT * math.log(gap / tol) / math.log(fall))
        share = _PRIOR_SHARE if np.any(self._search.problem.prior.joined) else _START_SHARE
        ready = done * round_work >= share * second
        ready &= gap < _START_GAP or done >= _START_ROUNDS
        ready &= done >= _ROUNDS_PER_ATTEMPT * self._attempts
        return ready and rounds * round_work > second
