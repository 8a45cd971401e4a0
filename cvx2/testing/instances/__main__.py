"""Certify the library again: `python -m cvx2.testing.instances [NAME ...] [--out DIR]`."""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from cvx2.certificate import Primal, upper_bound
from cvx2.checking.judging import TIGHTEST, solve_quietly
from cvx2.core.errors import Exit
from cvx2.core.solution import Solution
from cvx2.core.status import Status
from cvx2.testing.instances import FOLDER, INDEX, TOL, load

_GRID = 2.0**36


def main(argv: Sequence[str] | None = None) -> int:
    """Solve each instance as tightly as possible, and store it if that is tight enough."""
    parser = argparse.ArgumentParser(prog="python -m cvx2.testing.instances")
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help="an instance to certify again (default: all)"
    )
    parser.add_argument(
        "--out",
        type=Path,
        default=FOLDER,
        help="the folder in which to store them (default: the package's own)",
    )
    args = parser.parse_args(argv)
    unknown = [name for name in args.names if name not in INDEX]
    if unknown:
        parser.error(f"there is no instance {unknown[0]!r}; choose from {', '.join(INDEX)}")
    args.out.mkdir(parents=True, exist_ok=True)
    status = Exit.SUCCESS
    for name in args.names or INDEX:
        solution = _compact(solve_quietly(load(name).problem, TIGHTEST))
        line = f"{name:<22}{solution.objective:<16.10g}gap {solution.gap:.1e}"
        if solution.gap <= TOL:
            stored = replace(solution, tol=TOL, status=Status.OPTIMAL, seconds=0.0, history=())
            stored.save(args.out / f"{name}.npz")
        else:
            line = f"{line}, above {TOL:g}: not stored"
            status = Exit.UNDECIDED
        print(line, flush=True)
    return status


def _compact(solution: Solution) -> Solution:
    """Make the solution of a large problem compress to about a third of its size.

    Its factors are rotated so that H is triangular, and are rounded to 36 binary places.
    """
    if solution.problem.t <= 40:
        return solution
    rotation = np.linalg.qr(solution.primal.H.T)[0]
    primal = Primal(*(np.round(part @ rotation * _GRID) / _GRID + 0.0 for part in solution.primal))
    return replace(solution, primal=primal, objective=upper_bound(solution.problem, primal)[0])


if __name__ == "__main__":
    sys.exit(main())
