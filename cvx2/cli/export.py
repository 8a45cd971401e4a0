"""`cvx2 export`: hand a problem to another solver."""

import argparse
from pathlib import Path

from cvx2.cli.console import require_outputs
from cvx2.core.errors import Exit
from cvx2.exchange import write_problem
from cvx2.testing.instances import open_problem


def configure(parser: argparse.ArgumentParser) -> None:
    add, sdp = parser.add_argument, "the SDP, whose value is minus the optimum"
    add("problem", metavar="PROBLEM.npz", type=Path, help="or .mat, .json or a name")
    add("out", metavar="OUT.dat-s", type=Path, help=f"{sdp}; or .mat, .json or .npz for the data")


def run(args: argparse.Namespace) -> Exit:
    problem = open_problem(args.problem)
    require_outputs({"that": args.out}, [args.problem])
    write_problem(problem, args.out)
    print(f"wrote {args.out}")
    if args.out.suffix.lower() == ".dat-s":
        print(
            "Its optimal value is minus that of (20). N is the leading "
            f"{problem.t} x {problem.t} part of the first block of X, times k = {problem.k}."
        )
    return Exit.SUCCESS
