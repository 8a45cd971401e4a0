"""The fast path beside SCS and Clarabel, with each one's time and true relative error.

The truth is the fast path's certified bracket at 1e-8; its width is the limit of what the
error column can resolve.
"""

import argparse
from pathlib import Path

from benchmarks.common import error, general, print_header, print_row, sample, timed
from cvx2 import Problem

CLARABEL_ORDER = 85  # its time grows as the sixth power of t + r + m


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, help="problem files, or folders of them")
    parser.add_argument("--time-limit", type=float, default=150, help="for each general solver")
    args = parser.parse_args()
    files = [f for p in args.paths for f in (sorted(p.glob("*.npz")) if p.is_dir() else [p])]
    problems = {file.stem: Problem.load(file) for file in files}
    if not args.paths:
        problems = {f"digits-{t}": sample(t) for t in (20, 35, 100)}

    print_header("Instance", "Solver", "Seconds", "True error", "Certified gap")
    for name, problem in sorted(problems.items(), key=lambda item: item[1].t):
        exact = timed(problem, tol=1e-8)
        truth = exact[1]
        for tol, (seconds, solution) in (("1e-3", timed(problem, tol=1e-3)), ("1e-8", exact)):
            wrong = f"{error(solution.objective, truth):.0e}"
            print_row(name, f"cvx2, tol {tol}", f"{seconds:.2f}", wrong, f"{solution.gap:.0e}")
        runs = {"SCS, eps 1e-4": ("SCS", {"eps": 1e-4, "time_limit_secs": args.time_limit})}
        r = problem.t if problem.X is None else min(problem.X.shape)
        if problem.t + r + problem.n_classes <= CLARABEL_ORDER:
            runs["Clarabel"] = ("CLARABEL", {"time_limit": args.time_limit})
        for label, (solver, options) in runs.items():
            seconds, value, _ = general(problem, solver, **options)
            print_row(name, label, f"{seconds:.2f}", f"{error(value, truth):.0e}", "none")
        if "Clarabel" not in runs:
            print_row(name, "Clarabel", "too large", "", "")


if __name__ == "__main__":
    main()
