"""`cvx2 solve`: solve a saved problem."""

import argparse
import json
from pathlib import Path

from cvx2 import fast
from cvx2.cli.console import print_fields, progress, require_outputs
from cvx2.cli.own_models import add_import, import_modules
from cvx2.core.errors import Exit
from cvx2.core.solution import Interrupted
from cvx2.core.solving import AnySolution, solve
from cvx2.core.status import Status
from cvx2.testing.instances import open_problem


def configure(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        "Solve a saved problem of any model, and print proved lower and upper bounds on its "
        "optimum."
    )
    parser.add_argument(
        "problem",
        metavar="PROBLEM.npz",
        type=Path,
        help="the problem: an .npz, .mat or .json file, or a name that cvx2 instances lists",
    )
    parser.add_argument(
        "--method",
        choices=fast.METHODS,
        help="the method for a two-layer problem. auto chooses by the size and the tolerance. "
        "admm is the paper's method alone, which is slower and gives about three digits "
        "(default: auto)",
    )
    parser.add_argument(
        "--tol",
        type=float,
        default=1e-3,
        help="stop when the relative gap between the bounds is at most this (default: %(default)g)",
    )
    parser.add_argument(
        "--time-limit",
        type=float,
        metavar="SECONDS",
        help="stop after this time, and report the best bounds so far (default: no limit)",
    )
    parser.add_argument(
        "--max-memory",
        type=float,
        metavar="GB",
        help="refuse a two-layer problem that needs more memory than this, and skip any phase "
        f"of the solver that does (default: {fast.MAX_MEMORY / 1e9:g})",
    )
    parser.add_argument(
        "--threads",
        type=int,
        metavar="N",
        help="the number of threads to use (default: as many as BLAS is allowed, which is "
        "usually one for each core)",
    )
    parser.add_argument(
        "--seed",
        type=int,
        help="the random seed of the solver, for a two-layer problem (default: 0)",
    )
    parser.add_argument(
        "--out",
        metavar="SOLUTION.npz",
        type=Path,
        help="save the solution and its certificate in this file (default: it is not saved)",
    )
    parser.add_argument("--json", action="store_true", help="print the result as one JSON object")
    add_import(parser)


def run(args: argparse.Namespace) -> Exit:
    import_modules(args.modules)
    problem = open_problem(args.problem)
    memory = args.max_memory and args.max_memory * 1e9
    # A sibling's solver has none of these options, and says so if one was given.
    options = {"method": args.method, "seed": args.seed, "max_memory": memory}
    options = {name: value for name, value in options.items() if value is not None}
    require_outputs({"--out": args.out}, [args.problem])
    try:
        with progress() as bar:
            watch = args.signals.watching(args.tol, args.time_limit, bar)
            bounds = {"tol": args.tol, "time_limit": args.time_limit, "threads": args.threads}
            solution = solve(problem, callback=watch, **bounds, **options)
            args.signals.saving = True
    except Interrupted as press:
        solution = press.solution
    try:
        if args.out is not None:
            solution.save(args.out)
    finally:
        _print(solution, args)
    return Exit.SUCCESS if solution.status is Status.OPTIMAL else Exit.UNDECIDED


def _print(solution: AnySolution, args: argparse.Namespace) -> None:
    if args.json:
        keys = ("objective", "lower_bound", "gap", "status", "rank", "seconds")
        print(json.dumps({key: getattr(solution, key) for key in keys if hasattr(solution, key)}))
    else:
        print_fields(solution.summary())
