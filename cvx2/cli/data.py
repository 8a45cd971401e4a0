"""`cvx2 data`: fetch and prepare the data of the published experiments."""

import argparse
from pathlib import Path

from cvx2.core.errors import Exit
from cvx2.experiments import sources
from cvx2.experiments.fetching import SHAPES


def configure(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        "Prepare the data sets that cvx2 reproduce needs. Each is converted from files that you "
        "have downloaded, or else fetched from OpenML."
    )
    parser.add_argument(
        "folder",
        metavar="DIR",
        type=Path,
        help="the folder in which to write NAME.npz for each data set. A set that is already "
        "there is kept",
    )
    parser.add_argument(
        "--downloads",
        metavar="DIR",
        type=Path,
        default="downloads",
        help="the folder of source files that you have downloaded. They are needed only for the "
        "sets that OpenML lacks (default: %(default)s)",
    )
    parser.add_argument(
        "--datasets",
        nargs="+",
        choices=SHAPES,
        metavar="NAME",
        help="prepare only these data sets, out of %(choices)s (default: all)",
    )


def run(args: argparse.Namespace) -> Exit:
    args.folder.mkdir(parents=True, exist_ok=True)
    return sources.prepare(args.datasets or SHAPES, args.downloads, args.folder, fetch=True)
