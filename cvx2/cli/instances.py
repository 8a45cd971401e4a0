"""`cvx2 instances`: list the library, or export it."""

import argparse
import json
from functools import partial
from pathlib import Path

from tabulate import tabulate

from cvx2.core.errors import Exit, InputError
from cvx2.core.files import write_bytes, write_each
from cvx2.exchange import PROBLEM_FORMATS, require_form, write_problem
from cvx2.testing import instances
from cvx2.two_layer.problem import Problem
from cvx2.two_layer.sdp import FORMS

INDEX_VERSION = 1


def configure(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        "List the library of test problems, with certified bounds on each optimum. With --out, "
        "also write the problems to files."
    )
    parser.add_argument(
        "names",
        nargs="*",
        metavar="PATTERN",
        help="a pattern of library names, such as 'xor-*' (default: the whole library, or none "
        "of it if --ladder is given)",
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
        "--out",
        type=Path,
        metavar="DIR",
        help="write each problem to this folder, and list them in its index.json (default: write "
        "nothing)",
    )
    parser.add_argument(
        "--format",
        choices=PROBLEM_FORMATS,
        default="npz",
        help="the format of the files in --out. dat-s is the SDP in SDPA sparse format, which "
        "only two-layer problems have. The others hold the problem's data (default: %(default)s)",
    )
    parser.add_argument(
        "--form",
        choices=FORMS,
        default=FORMS[0],
        help="the form of the SDP for --format dat-s: the standard form, or a linear matrix "
        "inequality (default: %(default)s)",
    )
    parser.add_argument(
        "--json",
        action="store_true",
        help="print the list as one JSON object, the same as index.json",
    )


def run(args: argparse.Namespace) -> Exit:
    require_form(args.form, args.format)
    model = "two-layer" if args.format == "dat-s" else None
    names = instances.select(args.names, args.ladder, args.seed, args.max_points, model)
    if args.out is not None:
        args.out.mkdir(parents=True, exist_ok=True)
    elif args.format != "npz":
        raise InputError("--format is that of the files; name their folder with --out")
    rows = []
    writers = []
    for name in names:
        _, note, problem, _, optimum = instances.load(name)
        sizes = {"t": problem.t}
        X = getattr(problem, "X", None)
        if X is not None:
            sizes["features"] = X.shape[1]
        if isinstance(problem, Problem):
            sizes |= {"labelled": len(problem.labelled), "classes": problem.n_classes}
        bounds = {"lower": optimum.lower, "upper": optimum.upper, "note": note}
        rows.append({"name": name, "model": problem.model} | sizes | bounds)
        if args.out is not None:
            path = args.out / f"{name}.{args.format}"
            writers.append(partial(write_problem, problem, path, form=args.form))
    index = json.dumps({"format": "cvx2.instances", "version": INDEX_VERSION, "instances": rows})
    if args.out is not None:
        writers.append(partial(write_bytes, args.out / "index.json", index.encode() + b"\n"))
    headings = ("name", "model", "t", "labelled", "features", "classes", "lower", "upper", "note")
    table = [[row.get(heading) for heading in headings] for row in rows]
    print(index if args.json else tabulate(table, headings, "plain", floatfmt=".10g"))
    write_each(*writers)
    return Exit.SUCCESS
