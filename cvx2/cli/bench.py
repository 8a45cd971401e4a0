"""`cvx2 bench`: several solvers on one set of problems, with a report."""

import argparse
from pathlib import Path

from cvx2.cli.check import add_formats
from cvx2.cli.console import progress, require_outputs
from cvx2.core import models
from cvx2.core.errors import Exit, InputError
from cvx2.core.validation import positive_number
from cvx2.testing import benchmark, instances, scores
from cvx2.testing.benchmark import BUILT_IN, named_peer
from cvx2.two_layer.sdp import FORMS


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    default = " (default: %(default)s)"
    add("problems", nargs="*", metavar="PROBLEM", help="patterns or files (default: the library)")
    kinds = f"{', '.join(BUILT_IN)}, cvxpy:NAME, or 'NAME=COMMAND {{problem}} {{out}}'"
    add("--solver", action="append", help=f"{kinds}; repeat it (default: cvx2, clarabel, scs)")
    add_formats(parser)
    add("--form", choices=FORMS, help="of the SDP (default: both are run, and the better counts)")
    add("--ladder", nargs="+", type=int, default=[], metavar="T", help="generate these sizes")
    add("--seed", type=int, default=0, help="of the ladder")
    add("--max-points", type=int, help="leave out larger instances")
    add("--time-limit", type=float, default=60.0, help="seconds for each run" + default)
    add("--out", type=Path, default="bench-output", metavar="DIR", help="resumes from" + default)


def run(args: argparse.Namespace) -> Exit:
    limit = positive_number("--time-limit", args.time_limit)
    solvers = args.solver or ["cvx2", "clarabel", "scs"]
    forms = FORMS if args.form is None else [args.form]
    peers = [named_peer(words, limit, args.format, args.out_format, forms) for words in solvers]
    if len({each.name for each in peers}) < len(peers):
        raise InputError("two solvers have one name; tell them apart as NAME=COMMAND")
    names = [word for word in args.problems if Path(word).is_file()]
    patterns = [word for word in args.problems if word not in names]
    if patterns or args.ladder or not names:
        names += instances.select(patterns, args.ladder, args.seed, args.max_points, models.FIRST)
    args.out.mkdir(parents=True, exist_ok=True)
    programs = [program for each in peers for program in each.programs.values()]
    inputs = [*map(Path, names), *(path for program in programs for path in program.files)]
    for name in scores.FILES:
        require_outputs({"--out": args.out / name}, inputs)
    found = benchmark.results(peers, names, args.out / "runs")
    results = list(progress(found, len(peers) * len(names)))
    try:
        scores.write(results, limit, args.out)
    finally:
        print(scores.markdown(results, limit))
    return Exit.SUCCESS
