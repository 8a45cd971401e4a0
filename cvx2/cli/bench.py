"""`cvx2 bench`: several solvers on one set of problems, with a report."""

import argparse
import sys
from pathlib import Path

from cvx2.bench import report, runs
from cvx2.bench.entrants import BUILT_IN, entrant
from cvx2.cli.console import require_outputs
from cvx2.cli.solver_options import add_formats
from cvx2.core.errors import Exit, InputError
from cvx2.core.files import FIRST_MODEL
from cvx2.core.validation import positive_number
from cvx2.testing import instances


def configure(parser: argparse.ArgumentParser) -> None:
    add, default = parser.add_argument, " (default: %(default)s)"
    add("problems", nargs="*", metavar="PROBLEM", help="patterns or files (default: the library)")
    add(
        "--solver",
        action="append",
        default=[],
        help=f"{', '.join(BUILT_IN)}, another of CVXPY's, or 'NAME=COMMAND {{problem}} {{out}}'; "
        "repeat it for each (default: cvx2, clarabel and scs)",
    )
    add_formats(parser)
    add("--ladder", nargs="+", type=int, default=[], metavar="T", help="generate these sizes")
    add("--seed", type=int, default=0, help="of the ladder")
    add("--max-points", type=int, help="leave out larger instances")
    add("--time-limit", type=float, default=60.0, help="seconds for each run" + default)
    add("--out", type=Path, default="bench-output", metavar="DIR", help="resumes from" + default)


def run(args: argparse.Namespace) -> Exit:
    limit = positive_number("--time-limit", args.time_limit)
    solvers = args.solver or ["cvx2", "clarabel", "scs"]
    entrants = [entrant(words, limit, args.format, args.out_format) for words in solvers]
    if len({each.name for each in entrants}) < len(entrants):
        raise InputError("two solvers have one name; tell them apart as NAME=COMMAND")
    names = [word for word in args.problems if Path(word).is_file()]
    patterns = [word for word in args.problems if word not in names]
    if patterns or args.ladder or not names:
        names += instances.select(patterns, args.ladder, args.seed, args.max_points, FIRST_MODEL)
    args.out.mkdir(parents=True, exist_ok=True)
    inputs = [*map(Path, names), *(path for each in entrants for path in each.program.files)]
    for name in report.FILES:
        require_outputs({"--out": args.out / name}, inputs)
    results = []
    for result in runs.results(entrants, names, args.out / "runs"):
        results.append(result)
        count = f"[{len(results)}/{len(entrants) * len(names)}]"
        print(count, f"{result.solver} on {result.problem}: {result}", file=sys.stderr, flush=True)
    try:
        report.write(results, limit, args.out)
    finally:
        print(report.markdown(results, limit))
    return Exit.SUCCESS
