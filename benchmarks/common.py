"""Problems and timed runs that the two-layer benchmarks share."""

import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.datasets import load_digits

from cvx2 import NotCertifiedWarning, Problem, Solution, fast
from cvx2.core.inputs import fit_inputs
from cvx2.numerics.spectral import psd_factor
from reference import lifted


def sample(t: int, data: Path | None = None, seed: int = 0) -> Problem:
    """t random rows of a file with arrays X and y, half labelled, with the estimator's defaults.

    With no file, they are scikit-learn's digits, odd against even; past its 1,797 rows they
    repeat, with noise.
    """
    rng = np.random.default_rng(seed)
    if data is None:
        X, y = load_digits(return_X_y=True)
        rows = np.resize(rng.permutation(len(y)), t)
        X, y = X[rows] + rng.standard_normal((t, 64)) * (t > len(y)), y[rows] % 2
    else:
        with np.load(data) as arrays:
            rows = rng.permutation(len(arrays["y"]))[:t]
            X, y = arrays["X"][rows].astype(float), arrays["y"][rows]
    labels = np.unique(y, return_inverse=True)[1]
    labels[len(labels) // 2 :] = -1
    return Problem(fit_inputs(X, center=True, scale=True, constant=True)[1], labels)


def timed(problem: Problem, **options: Any) -> tuple[float, Solution]:
    """Wall-clock seconds for `fast.solve` on a fresh copy, so that the factorisation counts."""
    names = ("alpha", "beta", "gamma", "k", "n_classes")
    settings = {name: getattr(problem, name) for name in names}
    start = time.perf_counter()
    if problem.X is None:
        copy = Problem.from_kernel(problem.K, problem.y, **settings)
    else:
        copy = Problem(problem.X, problem.y, **settings)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", NotCertifiedWarning)  # the gap is reported
        solution = fast.solve(copy, **options)
    return time.perf_counter() - start, solution


def general(problem: Problem, solver: str, **options: Any) -> tuple[float, float, int]:
    """A general solver on the lifted form: its own seconds, value and iterations.

    CVXPY's time to build the problem is left out.
    """
    R = problem.X if isinstance(problem.X, np.ndarray) else None
    if R is None or R.shape[1] > problem.t:
        K = problem.data.kernel().mid
        R = psd_factor(K)
    weights = {name: getattr(problem, name) for name in ("alpha", "beta", "gamma", "k")}
    statement = lifted.problem_20(R, problem.y, problem.n_classes, **weights).problem
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # "may be inaccurate": the true error is reported
        statement.solve(solver=solver, **options)
    stats = statement.solver_stats
    return (
        float(stats.solve_time or 0),
        float(np.asarray(statement.value)),
        int(stats.num_iters or 0),
    )


def error(value: float, truth: Solution) -> float:
    """The relative distance of a value from the middle of a tight certified bracket."""
    return abs(2 * value / (truth.objective + truth.lower_bound) - 1)


def print_row(*cells: object) -> None:
    """One line of a Markdown table."""
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*names: str) -> None:
    print_row(*names)
    print("|" + "---|" * len(names))
