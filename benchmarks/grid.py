"""The solver on a grid of regimes: python -m benchmarks.grid [OLD [NEW]]

Given commits, it runs both side by side; NEW is by default the working tree. Each solve has a fresh
process, and is timed without imports. A short one is repeated with other seeds, and the mean is
taken. A job FILE:TOL replaces the grid.
"""

import argparse
import io
import json
import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.common import print_header, print_row
from benchmarks.grid_problems import real_regimes, regimes

ROOT = Path(__file__).resolve().parents[1]
# It uses only what every release has.
WORKER = """
import json, sys, time, warnings
from cvx2 import Problem, fast
warnings.simplefilter("ignore")
path, options, runs = sys.argv[1], json.loads(sys.argv[2]), []
while sum(seconds for seconds, _ in runs) < 2 and len(runs) < 5:
    problem, start = Problem.load(path), time.perf_counter()
    gap = fast.solve(problem, seed=len(runs), **options).gap
    runs.append((time.perf_counter() - start, gap))
seconds, gaps = zip(*runs)
with open("/proc/self/status") as status:  # getrusage would count the parent's peak too
    peak = next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
print(json.dumps([sum(seconds) / len(runs), max(gaps), peak * 1024 / 1e6]))
"""


def checkout(commit: str | None, folder: Path) -> Path:
    if commit is None:
        return ROOT
    archive = subprocess.run(
        ["git", "archive", commit], cwd=ROOT, stdout=subprocess.PIPE, check=True
    )
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return folder


def timed(code: Path, path: Path, options: dict[str, object]) -> list[float]:
    """Seconds, the certified gap, and the peak memory in MB (on Linux)."""
    command = [sys.executable, "-c", WORKER, str(path.resolve()), json.dumps(options)]
    environment = os.environ | {"PYTHONPATH": str(code)}
    return json.loads(subprocess.check_output(command, cwd=code, env=environment))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old", nargs="?")
    parser.add_argument("new", nargs="?")
    parser.add_argument("--data", type=Path, help="take samples of the paper's data in this folder")
    parser.add_argument("--jobs", nargs="+", default=[], metavar="FILE:TOL")
    parser.add_argument("--only", default="", help="a part of the regimes' names")
    parser.add_argument("--seed", type=int, default=0, help="of the grid's data")
    parser.add_argument("--method", default="auto")
    parser.add_argument("--time-limit", type=float, default=120)
    args, ratios = parser.parse_args(), {}
    with tempfile.TemporaryDirectory() as folder:
        sides = ("old", "new") if args.old else ("new",)
        codes = [checkout(getattr(args, side), Path(folder, side)) for side in sides]
        pairs = (job.rpartition(":") for job in args.jobs)
        jobs = [(Path(path).stem, Path(path), float(tol)) for path, _, tol in pairs]
        grid = real_regimes(args.data, args.seed) if args.data else regimes(args.seed)
        for n, (name, problem, tol) in enumerate(() if jobs else grid):
            if args.only in name:
                problem.save(path := Path(folder, f"{n}.npz"))
                jobs.append((name, path, tol))
        compared = ("Old, s", "Gap", "MB", "New, s", "Gap", "MB", "Ratio")
        print_header("Regime", "tol", *(compared if args.old else ("Seconds", "Gap", "MB")))
        for name, path, tol in jobs:
            options = {"tol": tol, "method": args.method, "time_limit": args.time_limit}
            runs = [timed(code, path, options) for code in codes]
            cells = [f"{s:.3g} | {gap:.0e} | {peak:.0f}" for s, gap, peak in runs]
            if args.old:
                old, new = runs
                if old[1] <= tol:
                    ratios[name] = old[0] / new[0] if new[1] <= tol else 0.0
                cells.append(f"{ratios[name]:.1f}" if name in ratios else "")
            print_row(name, f"{tol:.0e}", *cells)
    if ratios:
        worst = min(ratios, key=ratios.__getitem__)
        mean = np.prod([*ratios.values()]) ** (1 / len(ratios))
        print(
            f"\nWhere the old commit finishes ({len(ratios)} of {len(jobs)}), the geometric mean of"
            f"\nthe ratios is {mean:.2f}, and the worst is {ratios[worst]:.2f} ({worst})."
        )


if __name__ == "__main__":
    main()
