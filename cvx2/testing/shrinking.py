"""From a failing problem to a small one that fails in the same way.

Hypothesis shrinks only what it drew itself, and most failures come from fixed cases.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from cvx2.numerics.factors import factor
from cvx2.testing.cases import Case
from cvx2.testing.trial import TIMED_OUT, Examiner, Trial
from cvx2.two_layer.problem import Problem

MAX_RUNS = 150
_TIMEOUTS = 3  # each costs the whole time-out


def shrink(examiner: Examiner, failure: Trial) -> Trial:
    """Take any simplification that keeps the fault, until none does or the runs are spent."""
    seen = {as_code(failure.problem)}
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
            if trial.fault == failure.fault:
                failure = trial
                break
        else:
            return failure


def as_code(problem: Problem) -> str:
    """A Python expression that makes this problem, to the last bit."""
    fields = {n: v for n, v in problem.arguments().items() if v is not None}
    parts = [
        str(value.tolist()) if name in ("X", "K", "y") else f"{name}={value!r}"
        for name, value in fields.items()
    ]
    return f"Problem{'.from_kernel' if problem.X is None else ''}({', '.join(parts)})"


def _simpler(problem: Problem) -> Iterator[Problem]:
    """Neighbours that are simpler in one respect, the boldest first."""
    X, y, m = problem.X, problem.y, problem.n_classes
    for kept in _subsets(problem.t):
        if y[kept].max() >= 0:
            data = problem.data.matrix[np.ix_(kept, kept)] if X is None else X[kept]
            yield _rebuilt(problem, data, y[kept])
    if X is None:
        R = factor(problem.data, problem.a).R
        yield Problem(R if R.size else np.zeros((problem.t, 1)), y, **problem.settings)
    else:
        for kept in _subsets(X.shape[1]):
            yield _rebuilt(problem, X[:, kept], y)
    for absent in sorted(set(range(m)) - set(y), reverse=True) if m > 2 else ():
        yield problem.replace(y=y - (y > absent), n_classes=m - 1)
    for k in range(1, min(3, problem.k)):
        yield problem.replace(k=k)
    for name in ("alpha", "beta", "gamma"):
        for weight in _rounder(getattr(problem, name)):
            yield problem.replace(**{name: weight})
    if X is not None:
        for plainer in (0 * X, np.sign(X), *(np.round(X, digits) for digits in range(4))):
            if np.array_equal(plainer, X):
                break
            yield _rebuilt(problem, plainer + 0.0, y)  # adding 0 clears negative zeros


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


def _rebuilt(problem: Problem, data: Any, y: Any) -> Problem:
    make = Problem.from_kernel if problem.X is None else Problem
    return make(data, y, **problem.settings)
