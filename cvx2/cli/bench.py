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
    parser.description = (
        "Run several solvers on the same problems, and judge each answer against a certified "
        "optimum. Write a report that compares their accuracy and their speed."
    )
    parser.add_argument(
        "problems",
        nargs="*",
        metavar="PROBLEM",
        help="a problem file, or a pattern of library names such as 'xor-*' (default: every "
        "two-layer problem in the library, or none if --ladder is given)",
    )
    parser.add_argument(
        "--solver",
        action="append",
        help=f"a solver to run: one of {', '.join(BUILT_IN)}; cvxpy:NAME for another of CVXPY's "
        "solvers; or 'NAME=COMMAND {problem} {out}' for your own program. May be repeated "
        "(default: cvx2, clarabel and scs)",
    )
    add_formats(parser)
    parser.add_argument(
        "--form",
        choices=FORMS,
        help="the form of the SDP that general solvers are given: the standard form, or a linear "
        "matrix inequality (default: run both, and report the better)",
    )
    parser.add_argument(
        "--ladder",
        nargs="+",
        type=int,
        default=[],
        metavar="T",
        help="generate a problem with T points, for each T given (default: none)",
    )
    parser.add_argument(
        "--seed",
        type=int,
        default=0,
        help="the random seed of the problems that --ladder generates (default: %(default)s)",
    )
    parser.add_argument(
        "--max-points",
        type=int,
        metavar="T",
        help="leave out library and ladder problems of more than T points (default: no limit)",
    )
    parser.add_argument(
        "--time-limit",
        type=float,
        default=60.0,
        metavar="SECONDS",
        help="the time that one solver may take on one problem (default: %(default)g)",
    )
    parser.add_argument(
        "--out",
        type=Path,
        default="bench-output",
        metavar="DIR",
        help="the folder for the report. Each finished run is saved there too, and is not run "
        "again (default: %(default)s)",
    )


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
