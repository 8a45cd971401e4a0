"""What other losses, weights and a prior cost: python -m benchmarks.options [--data FOLDER]

An entry is the time with an option over the plain problem's. 100 of the points are labelled.
"""

import argparse
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.common import print_header, print_row, sample, timed
from cvx2 import Problem
from cvx2.estimators.two_layer import neighbour_graph, suitable_gamma
from cvx2.experiments.paper import PAPER_SETS

Variants = Iterator[tuple[str, Problem]]


def with_options(problem: Problem) -> Variants:
    each: dict[str, Any] = {
        "loss": "softmax",
        "sample_weight": np.random.default_rng(0).uniform(0.2, 3, problem.t),
        "class_weight": [0.5, 2],
        "affinity": 0.3 * neighbour_graph(problem, 7),
    }
    yield from ((f"`{name}`", problem.replace(**{name: value})) for name, value in each.items())
    yield "all four", problem.replace(**each)
    signs = np.where(problem.y < 0, np.nan, 2.0 * problem.y - 1)
    yield "squared", problem.replace(y=signs, loss="squared", n_classes=None)


def with_priors(problem: Problem) -> Variants:
    graph = neighbour_graph(problem, 7)
    for s in (0.3, 3, 30):
        gamma = suitable_gamma(problem.alpha, s)
        yield f"smoothness {s:g}", problem.replace(affinity=s * graph, gamma=gamma)


def table(
    files: Sequence[Path], t: int, tol: float, splits: int, variants: Callable[[Problem], Variants]
) -> None:
    for path in files:
        seconds: dict[str, float] = {}
        for seed in range(splits):
            plain = sample(t, path, seed, labelled=100)
            for label, problem in (("Plain, s", plain), *variants(plain)):
                took, solution = timed(problem, tol=tol)
                seconds[label] = seconds.get(label, 0) + (took if solution.gap <= tol else np.inf)
        if path == files[0]:
            print_header(f"{t:,} points, to {tol:g}", *seconds)
        first, *rest = seconds.values()
        print_row(path.stem, f"{first / splits:.1f}", *(f"{took / first:.1f}" for took in rest))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("data"), help="as `cvx2 data` fills it")
    folder = parser.parse_args().data
    table([folder / f"{name}.npz" for name in PAPER_SETS], 200, 1e-6, 2, with_options)
    print()
    table([folder / "usps.npz", folder / "coil.npz"], 1500, 0.1, 1, with_priors)
