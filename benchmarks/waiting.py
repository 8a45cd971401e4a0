"""How long everyday calls take: python -m benchmarks.waiting"""

import contextlib
import io
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits

from benchmarks.common import print_header, print_row, sample
from cvx2 import CVX2Classifier, CVX2ClassifierCV, check, solve
from cvx2.cli import main
from cvx2.demos.base import SHAPES
from cvx2.playground.scene import State, compared
from cvx2.rounding import solve_exact

Call = Callable[[], object]


def fits(kind: type, **options: str) -> Iterator[Call]:
    for problem in (sample(200, seed=seed) for seed in range(3)):
        yield partial(kind(**options).fit, problem.X, problem.y)


def long_table(folder: Path) -> Iterator[Call]:
    rng, (X, y) = np.random.default_rng(0), load_digits(return_X_y=True)
    rows = rng.integers(len(y), size=100_000)
    pixels = (X[rows] + rng.standard_normal((len(rows), 64))).round(1).astype(str)
    labels = np.where(np.arange(len(rows)) < 200, y[rows].astype(str), "")
    path, names = folder / "digits.csv", ",".join([*(f"p{n}" for n in range(64)), "digit"])
    np.savetxt(path, np.column_stack([pixels, labels]), "%s", ",", header=names, comments="")
    yield partial(main, ["fit", str(path), "--label", "digit", "--out", str(folder / "out.csv")])


def checks() -> Iterator[Call]:
    problem = sample(800)
    solution = solve(problem, tol=1e-2)
    yield partial(check, problem, solution.N, tol=1e-2, solution=solution)


def exact_networks(t: int) -> Iterator[Call]:
    return (partial(solve_exact, sample(t, seed=seed), n_units=4) for seed in range(3))


def playground_changes() -> Iterator[Call]:
    for shape in SHAPES.values():
        X, y = shape.sample(60, 0.04, np.random.default_rng(0))
        usual = State(X, y, alpha=0.1, beta=1.0, k=1, smoothness=0.0, stale=lambda: False)
        moved = usual._replace(alpha=0.01), usual._replace(k=3), usual._replace(smoothness=1.0)
        yield from (partial(compared, state) for state in (usual, *moved))


def seconds(call: Call) -> float:
    start = time.perf_counter()
    with contextlib.redirect_stdout(io.StringIO()):
        call()
    return time.perf_counter() - start


if __name__ == "__main__":
    print_header("Call", "Runs", "Median seconds", "Most")
    with tempfile.TemporaryDirectory() as folder:
        for name, calls in {
            "`CVX2Classifier().fit`, 200 rows": fits(CVX2Classifier),
            'the same with `kernel="auto"`': fits(CVX2Classifier, kernel="auto"),
            "`CVX2ClassifierCV().fit`, 200 rows": fits(CVX2ClassifierCV),
            "`cvx2 fit`, 100,000 rows of ten classes, 200 labelled": long_table(Path(folder)),
            "`check` of a good N, 800 points, given a solution": checks(),
            "`solve_exact`, four units, 20 points": exact_networks(20),
            "`solve_exact`, four units, 40 points": exact_networks(40),
            "training both of the playground's models, 60 points": playground_changes(),
        }.items():
            times = [seconds(call) for call in calls]
            print_row(name, len(times), f"{np.median(times):.1f}", f"{max(times):.1f}")
