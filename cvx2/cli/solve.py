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
    add = parser.add_argument
    add("problem", metavar="PROBLEM.npz", type=Path, help="or .mat, .json or an instance's name")
    add("--method", choices=fast.METHODS, help="default: auto")
    add("--tol", type=float, default=1e-3, help="relative gap (default: 1e-3)")
    add("--time-limit", type=float, metavar="SECONDS")
    add("--max-memory", type=float, metavar="GB", help="refuse more than this (default: 4)")
    add("--threads", type=int, help="default: every core")
    add("--seed", type=int, help="default: 0")
    add("--out", metavar="SOLUTION.npz", type=Path, help="save the solution")
    add("--json", action="store_true", help="print one JSON object")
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
