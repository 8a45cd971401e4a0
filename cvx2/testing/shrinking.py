"""From a failing problem to a small one that fails in the same way.

Hypothesis shrinks only what it drew itself, and most failures come from fixed cases.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from cvx2.core.errors import InputError
from cvx2.core.problem import BaseProblem
from cvx2.numerics.arrays import dense
from cvx2.numerics.factors import factor
from cvx2.testing.cases import Case
from cvx2.testing.mishaps import TIMED_OUT
from cvx2.testing.trial import Examiner, Trial
from cvx2.two_layer.problem import Problem

MAX_RUNS = 150
_KEPT = 0.1  # share of the first error that a simpler problem must still show
_TIMEOUTS = 3  # each costs the whole time-out


def shrink(examiner: Examiner, failure: Trial) -> Trial:
    """Take any simplification that keeps the fault, until none does or the runs are spent."""
    seen, least = {as_code(failure.problem)}, _KEPT * failure.severity
    runs = timeouts = 0
    while True:
        for candidate in _simpler(failure.problem):
            if (code := as_code(candidate)) in seen:
                continue
            if runs == MAX_RUNS or timeouts == _TIMEOUTS:
                return failure
            seen.add(code)
            trial = examiner.run(Case(failure.name, candidate))
            runs, timeouts = runs + 1, timeouts + (trial.fault == TIMED_OUT)
            if trial.fault == failure.fault and trial.severity >= least:
                failure = trial
                break
        else:
            return failure


def as_code(problem: BaseProblem[Any, Any]) -> str:
    """A Python expression that makes this problem, to the last bit."""
    fields = {n: dense(v) for n, v in problem.arguments().items() if v is not None}
    parts = [
        f"{name}=" * (name in problem.OPTIONS) + str(value.tolist())
        if isinstance(value, np.ndarray)
        else f"{name}={value!r}"
        for name, value in fields.items()
    ]
    return f"{type(problem).__name__}{'.from_kernel' * ('K' in fields)}({', '.join(parts)})"


def _simpler(problem: Any) -> Iterator[Any]:
    """Neighbours that are simpler in one respect, the boldest first."""
    makers = [partial(problem.subset, kept) for kept in _subsets(problem.t)]
    for make in makers + [partial(problem.remade, **change) for change in _changes(problem)]:
        with suppress(InputError):  # such as a subset with no labelled point
            yield make()


def _changes(problem: Any) -> Iterator[dict[str, Any]]:
    given = problem.arguments()
    if given.get("K") is not None:
        R = factor(problem.data, problem.alpha).R
        yield {"K": None, "X": R if R.size else np.zeros((problem.t, 1))}
    if (X := dense(given.get("X"))) is not None:
        yield from ({"X": X[:, kept]} for kept in _subsets(X.shape[1]))
    if isinstance(problem, Problem):
        y, m = problem.y, problem.n_classes
        yield from ({name: getattr(Problem, name)} for name in problem.options)
        for absent in sorted(set(range(m)) - set(y), reverse=True) if m > 2 else ():
            yield {"y": y - (y > absent), "n_classes": m - 1}
        yield from ({"k": k} for k in range(1, min(3, problem.k)))
    for name in ("alpha", "beta", "gamma"):
        yield from ({name: weight} for weight in _rounder(given.get(name) or 1.0))
    for plainer in () if X is None else (0 * X, np.sign(X), *(np.round(X, n) for n in range(4))):
        if np.array_equal(plainer, X):
            break
        yield {"X": plainer + 0.0}  # adding 0 clears negative zeros


def _subsets(size: int) -> Iterator[Any]:
    """Indices with a run left out: halves, then quarters, down to single ones."""
    run = size // 2
    while run:
        for start in range(0, size, run):
            yield np.delete(np.arange(size), slice(start, start + run))
        run //= 2


def _rounder(weight: float) -> Iterator[float]:
    for rounded in (1.0, 10.0 ** round(np.log10(weight)), float(f"{weight:.0e}")):
        if rounded == weight:
            return
        yield rounded
