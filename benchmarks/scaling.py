"""Time and peak memory against t, with the fitted exponents. Each size gets a fresh process."""

import argparse
import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from benchmarks.common import print_header, print_row, sample, timed
from benchmarks.grid_problems import blobs, problem


def peak_bytes() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return float(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit)


def measure(t: int, args: argparse.Namespace) -> tuple[float, float, float, float, int]:
    """Seconds, the process's peak, its peak before any data, the gap and the rank."""
    before = peak_bytes()
    stated = (
        problem(blobs(np.random.default_rng(0), t, 60)) if args.clouds else sample(t, args.data)
    )
    seconds, solution = timed(stated, tol=args.tol, threads=args.threads)
    return seconds, peak_bytes(), before, solution.gap, solution.rank


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="an .npz with X and y (default: the digits)")
    parser.add_argument("--clouds", action="store_true", help="two Gaussians that overlap")
    parser.add_argument("--sizes", type=int, nargs="+", default=[250, 500, 1000, 2000, 4000])
    parser.add_argument("--tol", type=float, default=1e-1)
    parser.add_argument("--threads", type=int)
    args = parser.parse_args()

    print_header("t", "Seconds", "Peak memory, MB", "Certified gap", "Rank")
    times, memories = [], []
    for t in args.sizes:
        with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
            seconds, peak, before, gap, rank = pool.submit(measure, t, args).result()
        print_row(f"{t:,}", f"{seconds:.1f}", f"{peak / 1e6:.0f}", f"{gap:.1e}", rank)
        times.append(seconds)
        memories.append(max(peak - before, 1e6))
    if len(args.sizes) > 1:
        for name, values in (("time", times), ("memory above the imports'", memories)):
            print(f"{name} grows as t^{np.polyfit(np.log(args.sizes), np.log(values), 1)[0]:.2f}")


if __name__ == "__main__":
    main()
