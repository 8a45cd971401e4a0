"""`cvx2 solve`: solve a saved problem."""

import argparse
import json
from inspect import signature
from pathlib import Path

from cvx2 import fast
from cvx2.cli.console import live_progress, print_fields, require_outputs
from cvx2.core.errors import Exit
from cvx2.core.solution import Interrupted
from cvx2.core.solving import AnySolution, solve
from cvx2.core.status import Status
from cvx2.testing.instances import open_problem


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "problem", metavar="PROBLEM.npz", type=Path, help="or .mat, .json or an instance's name"
    )
    parser.add_argument("--method", choices=fast.METHODS, default="auto", help="default: auto")
    parser.add_argument("--tol", type=float, default=1e-3, help="relative gap (default: 1e-3)")
    parser.add_argument("--time-limit", type=float, metavar="SECONDS")
    parser.add_argument(
        "--max-memory",
        type=float,
        default=fast.MAX_MEMORY / 1e9,
        metavar="GB",
        help="refuse a problem that needs more (default: %(default)g)",
    )
    parser.add_argument("--threads", type=int, help="default: every core")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", metavar="SOLUTION.npz", type=Path, help="save the solution")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace) -> Exit:
    problem = open_problem(args.problem)
    # A sibling's solver has none of these options, and says so if one was given.
    options = {"method": args.method, "seed": args.seed, "max_memory": args.max_memory * 1e9}
    defaults = signature(fast.solve).parameters
    options = {name: value for name, value in options.items() if value != defaults[name].default}
    require_outputs({"--out": args.out}, [args.problem])
    try:
        with live_progress() as show:
            watch = args.signals.watching(args.tol, args.time_limit, show)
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
