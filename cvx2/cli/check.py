"""`cvx2 check`: judge an N, or prove a saved solution's bounds exactly."""

import argparse
import json
import math
from dataclasses import asdict
from fractions import Fraction
from pathlib import Path
from typing import Any

from cvx2.checking import Outcome, Proof, Verdict, check, prove
from cvx2.checking.judging import FEAS_TOL
from cvx2.cli.console import print_fields
from cvx2.core.errors import Exit, InputError
from cvx2.core.solution import Solution, require_same_problem
from cvx2.exchange import KERNEL_FORMATS, read_kernel, read_problem

EXITS = {
    Outcome.OPTIMAL: Exit.SUCCESS,
    Outcome.WRONG: Exit.WRONG,
    Outcome.UNDECIDED: Exit.UNDECIDED,
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = (
        "%(prog)s PROBLEM.npz N.npy [options]\n"
        "       %(prog)s --exact [PROBLEM.npz] SOLUTION.npz [--tol TOL] [--json]"
    )
    parser.epilog = "exit status: 0 optimal, 1 wrong, 2 bad input, 3 undecided"
    parser.add_argument(
        "files",
        nargs="+",
        metavar="FILE",
        type=Path,
        help=f"the problem (npz, mat, json), then N ({', '.join(KERNEL_FORMATS)})",
    )
    parser.add_argument(
        "--tol", type=float, help="relative gap (default: 1e-3; with --exact, the solution's own)"
    )
    parser.add_argument(
        "--feas-tol",
        type=float,
        default=FEAS_TOL,
        help="allowed violation of a constraint, as a share of k (default: %(default)g)",
    )
    parser.add_argument(
        "--solution", metavar="SOLUTION.npz", type=Path, help="use its bounds, and do not solve"
    )
    parser.add_argument("--time-limit", type=float, metavar="SECONDS")
    parser.add_argument(
        "--exact", action="store_true", help="prove a saved solution's bounds in rational numbers"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace) -> Exit:
    result = _prove(args) if args.exact else _check(args)
    if args.json:
        print(json.dumps(_fields(result)))
    else:
        print_fields(result.summary())
    return EXITS[result.outcome]


def _check(args: argparse.Namespace) -> Verdict:
    if len(args.files) != 2:
        raise InputError("check takes two files, the problem and N; or --exact and a solution")
    problem = read_problem(args.files[0])
    return check(
        problem,
        read_kernel(args.files[1], problem),
        tol=1e-3 if args.tol is None else args.tol,
        feas_tol=args.feas_tol,
        solution=None if args.solution is None else Solution.load(args.solution),
        time_limit=args.time_limit,
    )


def _prove(args: argparse.Namespace) -> Proof:
    *problems, saved = args.files + ([args.solution] if args.solution else [])
    if len(problems) > 1 or saved.suffix.lower() in {f".{n}" for n in KERNEL_FORMATS} - {".npz"}:
        raise InputError(
            "--exact proves the bounds of a saved solution, not of a bare N: pass [PROBLEM.npz] "
            "SOLUTION.npz, as written by `cvx2 solve PROBLEM.npz --out SOLUTION.npz`"
        )
    solution = Solution.load(saved)
    for path in problems:
        require_same_problem(read_problem(path), solution)
    return prove(solution, tol=args.tol)


def _fields(result: Verdict | Proof) -> dict[str, Any]:
    fields = {"outcome": result.outcome, "reason": result.reason, "optimal": bool(result)}
    if isinstance(result, Verdict):
        extras = {"feasible": result.feasible, "gap": result.gap, "excess": result.excess}
        return fields | extras | asdict(result)
    return fields | {
        "objective": _rounded(result.objective, math.inf),
        "lower_bound": _rounded(result.lower_bound, -math.inf),
        "gap": _rounded(result.gap, math.inf),
        "kernel_shift": _rounded(result.kernel_shift, math.inf),
        "faults": result.faults,
        "tol": result.tol,
    }


def _rounded(value: Fraction, towards: float) -> float:
    """A double on the given side of `value`, so that a bound stays a bound."""
    nearest = float(min(value, Fraction(10**308)))
    return nearest if nearest == value else math.nextafter(nearest, towards)
