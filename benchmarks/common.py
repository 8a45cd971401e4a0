"""Problems and timed runs that the two-layer benchmarks share."""

import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.datasets import load_digits

from cvx2 import NotCertifiedWarning, Problem, Solution, solve
from cvx2.core import BaseProblem
from cvx2.core.inputs import fit_inputs


def sample(t: int, data: Path | None = None, seed: int = 0, labelled: int = 0) -> Problem:
    """t random rows of a file with arrays X and y, with the estimator's defaults.

    Half are labelled, unless `labelled` gives a number. With no file, they are scikit-learn's
    digits, odd against even; past its 1,797 rows they repeat, with noise.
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
    labels[labelled or len(labels) // 2 :] = -1
    return Problem(fit_inputs(X, center=True, scale=True, constant=True)[1], labels)


def timed(problem: BaseProblem[Any, Any], **options: Any) -> tuple[float, Solution]:
    """Wall-clock seconds for `solve` on a fresh copy, so that the factorisation counts."""
    start = time.perf_counter()
    copy = problem.replace()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", NotCertifiedWarning)  # the gap is reported
        solution = solve(copy, **options)
    return time.perf_counter() - start, solution


def print_row(*cells: object) -> None:
    """One line of a Markdown table."""
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*names: str) -> None:
    print_row(*names)
    print("|" + "---|" * len(names))
