"""The solver on a grid of regimes: python -m benchmarks.grid [OLD [NEW]]

Given commits, it interleaves the two; NEW is by default the working tree. Each regime has three
draws of its data, and the table has their medians. A short solve is repeated with other seeds, and
the mean is taken. A job FILE:TOL replaces the grid.
"""

import argparse
import tempfile
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from statistics import geometric_mean, mean, median
from typing import Any

from benchmarks.commits import Run, Solver, solver_at
from benchmarks.common import print_header, print_row
from benchmarks.grid_problems import SUITES
from cvx2.testing.instances import ladder

_REPEATS = 7  # at most, and only while they take less than a second in all


def saved_jobs(args: argparse.Namespace, folder: Path) -> dict[tuple[str, float], list[Path]]:
    """The files of each regime's draws, by its name and tol."""
    jobs = defaultdict(list)
    for job in args.jobs:
        path, _, tol = job.rpartition(":")
        jobs[Path(path).stem, float(tol)].append(Path(path))
    for seed in [] if args.jobs else range(args.seed, args.seed + args.draws):
        for n, (name, problem, tol) in enumerate(SUITES[args.suite](seed, args.data)):
            if args.only in name:
                jobs[name, tol].append(folder / f"{seed}-{n}.npz")
                problem.save(jobs[name, tol][-1])
    return jobs


def interleaved(solvers: list[Solver], path: Path, **options: Any) -> list[Run]:
    """Each solver's mean time on that problem, with its widest gap and its largest peak."""
    turns: list[list[Run]] = []
    while len(turns) < _REPEATS and sum(turn[0].seconds for turn in turns) < 1:
        turns.append([solver.solve(path, seed=len(turns), **options) for solver in solvers])
    found = []
    for runs in zip(*turns, strict=True):
        seconds, gaps, peaks = zip(*runs, strict=True)
        found.append(Run(mean(seconds), max(gaps), max(peaks)))
    return found


def cells(draws: tuple[Run, ...]) -> list[str]:
    seconds, gaps, peaks = zip(*draws, strict=True)
    return [f"{median(seconds):.3g}", f"{max(gaps):.0e}", f"{median(peaks):.0f}"]


def compare(args: argparse.Namespace, solvers: list[Solver], folder: Path) -> None:
    compared = ("Old, s", "Gap", "MB", "New, s", "Gap", "MB", "Each draw", "Ratio")
    print_header("Regime", "tol", *(compared if args.old else ("Seconds", "Gap", "MB")))
    ratios = {}
    jobs = saved_jobs(args, folder)
    for (name, tol), paths in jobs.items():
        options = {"tol": tol, "method": args.method, "time_limit": args.time_limit}
        draws = [interleaved(solvers, path, **options) for path in paths]
        row = [cell for side in zip(*draws, strict=True) for cell in cells(side)]
        if args.old:  # a draw counts if the old commit reaches tol, and as 0 if the new does not
            each = [a.seconds / b.seconds * (b.gap <= tol) for a, b in draws if a.gap <= tol]
            if each:
                ratios[name] = median(each)
            row += [", ".join(f"{x:.2f}" for x in each), f"{ratios[name]:.2f}" if each else ""]
        print_row(name, f"{tol:.0e}", *row)
    if ratios:
        worst = min(ratios, key=ratios.__getitem__)
        overall = geometric_mean(ratios.values()) if ratios[worst] else 0.0
        print(
            f"\nWhere the old commit finishes ({len(ratios)} of {len(jobs)}), the geometric mean of"
            f"\nthe ratios is {overall:.2f}, and the worst is {ratios[worst]:.2f} ({worst})."
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old", nargs="?")
    parser.add_argument("new", nargs="?")
    parser.add_argument("--suite", choices=SUITES, default="grid")
    parser.add_argument("--data", type=Path, default=Path("data"), help="as `cvx2 data` fills it")
    parser.add_argument("--jobs", nargs="+", default=[], metavar="FILE:TOL")
    parser.add_argument("--only", default="", help="a part of the regimes' names")
    parser.add_argument("--seed", type=int, default=0, help="of the first draw")
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--method", default="auto")
    parser.add_argument("--time-limit", type=float, default=120)
    args = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        commits = [args.old, args.new] if args.old else [None]
        solvers = [stack.enter_context(solver_at(commit)) for commit in commits]
        ladder(20).save(folder / "first.npz")
        for solver in solvers:  # a first solve loads what is imported late
            solver.solve(folder / "first.npz", tol=1e-6)
        compare(args, solvers, folder)


if __name__ == "__main__":
    main()
