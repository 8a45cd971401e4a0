"""How often many digits are missed: python -m benchmarks.misses [COMMIT ...]

The working tree and those commits solve the same informative problems of up to 40 points, with
mixed options, to a gap of 1e-7.
"""

import argparse
import tempfile
from contextlib import ExitStack
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.commits import solver_at
from benchmarks.common import print_header, print_row
from cvx2.testing.sampling import seeded_problems

TOL = 1e-7
KINDS: list[dict[str, Any]] = [
    {},
    {"options": ["loss"]},
    {"options": ["sample_weight", "class_weight"]},
    {"options": ["affinity"]},
    {"options": True},
    {"squared": True},
    {"squared": True, "options": ["sample_weight", "affinity"]},
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commits", nargs="*")
    parser.add_argument("--problems", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    streams = [
        seeded_problems(len(KINDS) * args.seed + n, max_points=40, degenerate=False, **kind)
        for n, kind in enumerate(KINDS)
    ]
    turns = []
    with ExitStack() as stack:
        path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "problem.npz")
        solvers = [stack.enter_context(solver_at(commit)) for commit in [*args.commits, None]]
        for stream in islice(cycle(streams), args.problems):
            next(stream).save(path)
            turns.append([solver.solve(path, tol=TOL) for solver in solvers])
    print_header("Solver", "Misses", "Widest gap", "Median, s", "Total, s")
    for name, runs in zip([*args.commits, "working tree"], zip(*turns, strict=True), strict=True):
        seconds, gaps, _ = zip(*runs, strict=True)
        misses = sum(gap > TOL for gap in gaps)
        print_row(name, misses, f"{max(gaps):.1e}", f"{median(seconds):.3f}", f"{sum(seconds):.0f}")


if __name__ == "__main__":
    main()
