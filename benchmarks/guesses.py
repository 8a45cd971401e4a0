"""How many random problems a guess solves: python -m benchmarks.guesses

A test is only as good as its problem. The draws are Hypothesis's own, since it favours the ends of
each range and repeats parts of earlier draws.
"""

import argparse
from collections.abc import Iterator
from typing import Any

import numpy as np
from hypothesis import HealthCheck, given, seed, settings

from benchmarks.common import print_header, print_row
from cvx2 import Problem, check
from cvx2.checking.judging import solve_quietly
from cvx2.family import MultipleKernelProblem
from cvx2.testing import problems
from cvx2.testing.sampling import MODELS

STRATEGIES: dict[str, dict[str, Any]] = {
    "default": {},
    "informative": {"degenerate": False},
    "degenerate": {"degenerate": True},
    "up to 6 points": {"max_points": 6},
    **{option: {"options": [option]} for option in Problem.OPTIONS},
    "all four options": {"options": True},
    "squared": {"squared": True},
    **{model: {"model": model} for model in MODELS[1:]},
}


def guesses(problem: Any) -> Iterator[Any]:
    """Answers that never look at the data."""
    if isinstance(problem, MultipleKernelProblem):
        blind = problem.replace(kernels=0 * problem.kernels)
    elif problem.X is None:
        blind = problem.replace(K=0 * problem.K)
    else:
        blind = problem.replace(X=0 * problem.X)
    if not isinstance(problem, Problem):
        yield problem.trivial()[0]
        yield solve_quietly(blind, 1e-6).primal
        return
    t, k = problem.t, problem.k
    yield np.full((t, t), float(k))
    yield k * np.eye(t)
    # Blocks by label, with the unlabelled points in one block or each in its own.
    labels = np.sign(problem.y[:, 0]) + 1 if problem.y.ndim == 2 else problem.y
    labelled = np.isin(np.arange(t), problem.labelled)
    for others in (-1, -1 - np.arange(t)):
        blocks = np.where(labelled, labels, others)
        yield float(k) * (blocks[:, None] == blocks)
    yield solve_quietly(blind, 1e-6).N


def is_guessed(problem: Any) -> bool:
    """Whether some guess is not proved wrong at 1e-3."""
    solution = solve_quietly(problem, 1e-6)
    return not all(check(problem, guess, solution=solution).wrong for guess in guesses(problem))


def drawn(count: int, number: int, **limits: Any) -> list[Any]:
    """What Hypothesis draws at the seed `number`."""
    found = []

    @seed(number)
    @settings(
        max_examples=count, deadline=None, database=None, suppress_health_check=list(HealthCheck)
    )
    @given(problems(**limits))
    def keep(problem: Any) -> None:
        found.append(problem)

    keep()
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(STRATEGIES), help="default: all")
    parser.add_argument("--draws", type=int, default=300)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    args = parser.parse_args()
    print_header("Problems", *(f"Seed {number}" for number in args.seeds))
    for name in args.names:
        samples = (drawn(args.draws, number, **STRATEGIES[name]) for number in args.seeds)
        print_row(name, *(f"{np.mean(list(map(is_guessed, each))):.0%}" for each in samples))


if __name__ == "__main__":
    main()
