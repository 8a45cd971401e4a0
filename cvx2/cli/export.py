"""`cvx2 export`: hand a problem to another solver."""

import argparse
from pathlib import Path

from cvx2.cli.console import require_outputs
from cvx2.core.errors import Exit
from cvx2.exchange import write_problem
from cvx2.testing.instances import open_problem
from cvx2.two_layer.sdp import FORMS


def configure(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        "Write a problem in a form that another solver can read: either as an SDP in SDPA sparse "
        "format, or as its data."
    )
    parser.add_argument(
        "problem",
        metavar="PROBLEM.npz",
        type=Path,
        help="the problem: an .npz, .mat or .json file, or a name that cvx2 instances lists",
    )
    parser.add_argument(
        "out",
        metavar="OUT.dat-s",
        type=Path,
        help="the file to write. A name ending in .dat-s gets the SDP, and one ending in .npz, "
        ".mat or .json gets the problem's data",
    )
    parser.add_argument(
        "--form",
        choices=FORMS,
        default=FORMS[0],
        help="the form of the SDP: the standard form, or a linear matrix inequality, which most "
        "solvers solve faster (default: %(default)s)",
    )


def run(args: argparse.Namespace) -> Exit:
    problem = open_problem(args.problem)
    require_outputs({"that": args.out}, [args.problem])
    write_problem(problem, args.out, form=args.form)
    print(f"wrote {args.out}")
    if args.out.suffix.lower() == ".dat-s":
        value, matrix = ("", "sum Fi xi - F0") if args.form == "lmi" else ("minus ", "X")
        if args.form == "lmi" and problem.affinity is not None:
            value = "the constant in its header below "
        print(
            f"Its optimal value is {value}that of (20). N is the leading {problem.t} x "
            f"{problem.t} part of the first block of {matrix}, times k = {problem.k}."
        )
    return Exit.SUCCESS
