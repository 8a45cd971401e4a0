"""What the commands of the oracle kit share: the options for formats and for standards."""

import argparse

from cvx2.checking.verdict import FEAS_TOL
from cvx2.exchange import KERNEL_FORMATS, PROBLEM_FORMATS
from cvx2.testing.program import ANSWER_FORMATS


def add_formats(parser: argparse.ArgumentParser) -> None:
    """Of the two files in a solver's command."""
    pairs = ", ".join(map(" gives ".join, ANSWER_FORMATS.items()))
    add = parser.add_argument
    add("--format", choices=PROBLEM_FORMATS, default="npz", help="of {problem} (default: npz)")
    add("--out-format", choices=KERNEL_FORMATS, help=f"of {{out}} (default: {pairs})")


def add_standards(parser: argparse.ArgumentParser) -> None:
    """Which constraints and claims count, and how far a constraint may be broken."""
    parser.add_argument(
        "--feas-tol",
        type=_number_or_tier,
        default=FEAS_TOL,
        help="as a share of k, or 'tier' for the same as the gap (default: %(default)g)",
    )
    parser.add_argument("--relaxed", action="store_true", help="no N >= 0, and diag N <= k")
    parser.add_argument(
        "--no-claims", action="store_true", help="judge N alone, whatever else is given"
    )


def _number_or_tier(word: str) -> float | str:
    try:
        return word if word == "tier" else float(word)
    except ValueError:
        raise argparse.ArgumentTypeError("must be a number, or tier") from None
