"""Whether the second phase can run, and when it becomes the quicker way to tol."""

import math

from cvx2.fast import budget
from cvx2.fast.first_phase.multipliers import FirstPhase
from cvx2.fast.search import Search
from cvx2.numerics.arrays import is_sparse

# Up to these sizes, the second phase on every constraint beats any start that the first gives it.
_FEW_POINTS, _FEW_CLASSES, _FEW_CLASS_ROWS = 16, 100, 300
_ROWS_PER_POINT = 9  # the usual size of the working set
_LEAST_STEPS, _STEPS_PER_DIGIT = 8, 2  # that the second phase takes from a good start
_ATTEMPTS, _ROUNDS_PER_ATTEMPT = 3, 50  # it is tried again only from a much better start
_START_SHARE = 0.12  # of its work: a good start repays that in a smaller working set
_START_GAP, _START_ROUNDS = 0.1, 30  # a start is worth having at this gap, or after these rounds
_RECENT, _RECENT_FROM = 6, 16  # rounds over which, and after which, the gap's rate is measured
_PATIENCE, _LAST_PATIENCE = 40, 100  # of the first phase, with and without a second to turn to


def stalled(gaps: list[float], patience: int) -> bool:
    """Whether the last `patience` iterations took less than a tenth off the gap."""
    return len(gaps) > patience and gaps[-1] > 0.9 * gaps[-1 - patience]


class Handover:
    """Follows the first phase's gaps, and compares the work that each phase would need."""

    def __init__(self, search: Search, memory: float) -> None:
        self._search, problem = search, search.problem
        t, m = problem.t, problem.n_classes
        order, class_rows = t + search.space.R.shape[1] + m, len(problem.labelled) * (m - 1)
        size = order, _ROWS_PER_POINT * t + class_rows
        self.at_once = t <= _FEW_POINTS and m <= _FEW_CLASSES and class_rows <= _FEW_CLASS_ROWS
        self.obstacle: str | None = None  # advice, if the second phase cannot run
        needed = budget.interior_bytes(*size)
        if needed > memory or is_sparse(search.space.R):  # which has too many columns to lift
            self.obstacle = (
                f"the interior-point phase, which gives further digits, needs dense features and "
                f"about {needed / 1e9:.2g} GB; raise max_memory or tol, or use fewer points"
            )
        self._step_work, self._attempts = budget.interior_work(*size), 0
        self._gaps: list[float] = []  # the least so far, in each round since the last attempt

    @property
    def stalled(self) -> bool:
        """Whether the first phase has."""
        return stalled(self._gaps, _LAST_PATIENCE if self.obstacle or self._attempts else _PATIENCE)

    def is_due(self, first: FirstPhase) -> bool:
        """Take note of a round, and say whether to make an attempt with the second phase now."""
        self._gaps.append(min(first.gap, self._gaps[-1] if self._gaps else 1.0))
        if self.obstacle or self._attempts >= _ATTEMPTS:
            return False
        round_work = budget.round_work(self._search.space, first.Z.shape[1])
        due = self.stalled or self._is_quicker(round_work)
        if due := due and self._search.has_time_for(_LEAST_STEPS * self._step_work):
            self._attempts, self._gaps = self._attempts + 1, self._gaps[-1:]
        return due

    def _is_quicker(self, round_work: float) -> bool:
        done, tol = len(self._gaps), self._search.best.tol
        gap = max(tol, self._gaps[-1])
        second = (_LEAST_STEPS + _STEPS_PER_DIGIT * math.log10(gap / tol)) * self._step_work
        rounds = done * (math.sqrt(gap / tol) - 1)  # the gap falls about as 1/rounds^2
        if done > _RECENT_FROM:  # or, where that is slower, at its recent rate
            fall = 1.01 * max(1.0, self._gaps[-1 - _RECENT] / gap)
            rounds = max(rounds, _RECENT * math.log(gap / tol) / math.log(fall))
        ready = done * round_work >= _START_SHARE * second
        ready &= gap < _START_GAP or done >= _START_ROUNDS
        ready &= done >= _ROUNDS_PER_ATTEMPT * self._attempts
        return ready and rounds * round_work > second
