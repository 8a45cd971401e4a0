"""The fast path's times as shares of T, the time that SCS takes on one problem in the same run.

Each job is PROBLEM.npz:TOL. With no arguments, all problems are samples of the digits.
"""

import argparse
import time
from itertools import islice
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.common import error, general, print_header, print_row, sample, timed
from cvx2 import Problem
from cvx2.testing.sampling import seeded_problems


def share(seconds: float, T: float) -> str:
    return f"T/{T / seconds:.0f}" if seconds < T / 5 else f"{seconds / T:.2f} T"


def tiny_problems(T: float) -> None:
    runs = [timed(problem, tol=1e-8) for problem in islice(seeded_problems(2013), 500)]
    median = float(np.median([seconds for seconds, _ in runs]))
    worst = max(solution.gap for _, solution in runs)
    label = "500 random tiny problems (worst gap, median time)"
    print_row(label, "1e-08", f"{worst:.1e}", f"{median:.3f}", share(median, T))


def warm_starts(problem: Problem) -> None:
    for warm in (False, True):
        total, earlier = 0.0, None
        for alpha in np.geomspace(1, 0.01, 5):
            seconds, solution = timed(problem.replace(alpha=alpha), tol=1e-2, warm_start=earlier)
            total, earlier = total + seconds, solution if warm else None
            assert solution.gap <= 1e-2
        print(f"five alphas from 1 to 0.01, {'warm' if warm else 'cold'}: {total:.1f} s")
    t = problem.t * 9 // 10
    _, fewer = timed(Problem(problem.data.matrix[:t], problem.y[:t], alpha=problem.alpha), tol=1e-2)
    cold, warm_time = (timed(problem, tol=1e-2, warm_start=start)[0] for start in (None, fewer))
    print(f"after adding a tenth of the points: cold {cold:.2f} s, warm {warm_time:.2f} s")


def time_limits(problem: Problem) -> None:
    for limit in (0.3, 1.0, 3.0):
        start = time.perf_counter()
        _, solution = timed(problem, tol=1e-12, time_limit=limit)
        took, phase = time.perf_counter() - start, solution.history[-1].phase
        print(f"time_limit {limit:g} s: took {took:.2f} s, in {phase}, gap {solution.gap:.1e}")


def plot(problem: Problem, name: str, last: tuple[float, float, int], out: Path) -> None:
    _, truth = timed(problem, tol=1e-8)
    runs = [general(problem, "SCS", eps=1e-4, max_iters=n) for n in (30, 100, 300, 1000, 3000)]
    runs = [run for run in runs if run[2] < last[2] and np.isfinite(run[1])] + [last]
    figure = Figure(figsize=(6.4, 3.8), layout="constrained")
    ax = figure.subplots()
    seconds, gaps = zip(*((row.seconds, row.gap) for row in truth.history), strict=True)
    ax.loglog(seconds, gaps, ".-", label="cvx2: certified gap")
    errors = [error(value, truth) for _, value, _ in runs]
    ax.loglog([run[0] for run in runs], errors, "s-", label="SCS: true error of its value")
    ax.set(xlabel="seconds", ylabel="relative gap or error", title=f"Problem (20) on {name}")
    ax.grid(alpha=0.3)
    ax.legend(loc="lower right")
    figure.savefig(out, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="PROBLEM.npz:TOL")
    parser.add_argument("--yardstick", type=Path, help="the problem that SCS solves")
    parser.add_argument("--path", type=Path, help="the problem for warm starts and time limits")
    parser.add_argument("--plot", type=Path, help="draw gap against time on the yardstick")
    args = parser.parse_args()
    yardstick = Problem.load(args.yardstick) if args.yardstick else sample(100)
    name = args.yardstick.stem if args.yardstick else "digits-100"
    jobs = [(name, yardstick, 1e-3), (name, yardstick, 1e-8)]
    for job in args.jobs:
        path, _, tol = job.rpartition(":")
        jobs.append((Path(path).stem, Problem.load(path), float(tol)))

    T, value, iterations = last = general(yardstick, "SCS", eps=1e-4)
    off = error(value, timed(yardstick, tol=1e-8)[1])
    print(f"T = {T:.1f} s: SCS took {iterations} iterations on {name}, and was {off:.0e} off\n")
    print_header("Problem", "tol", "Certified gap", "Seconds", "Share of T")
    tiny_problems(T)
    for label, problem, tolerance in jobs:
        seconds, solution = timed(problem, tol=tolerance)
        gap = f"{solution.gap:.1e}"
        print_row(label, f"{tolerance:.0e}", gap, f"{seconds:.2f}", share(seconds, T))
    print()
    path_problem = Problem.load(args.path) if args.path else sample(200)
    warm_starts(path_problem)
    time_limits(path_problem)
    if args.plot:
        plot(yardstick, name, last, args.plot)


if __name__ == "__main__":
    main()
