"""`cvx2 export`: hand a problem to another solver."""

import argparse
from pathlib import Path

from cvx2.cli.console import require_outputs
from cvx2.core.errors import Exit
from cvx2.exchange import write_problem
from cvx2.testing.instances import open_problem
from cvx2.two_layer.sdp import FORMS


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("problem", metavar="PROBLEM.npz", type=Path, help="or .mat, .json or a name")
    add("out", metavar="OUT.dat-s", type=Path, help="the SDP; or .mat, .json or .npz for the data")
    add("--form", choices=FORMS, default=FORMS[0], help="of the SDP; lmi is mostly the quicker")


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
