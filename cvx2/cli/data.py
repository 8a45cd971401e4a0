"""`cvx2 data`: fetch and prepare the data of the published experiments."""

import argparse
from pathlib import Path

from cvx2.core.errors import Exit
from cvx2.experiments import sources
from cvx2.experiments.fetching import SHAPES


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=Path, help="gets a NAME.npz for each set")
    files = "files that you downloaded, of sets that OpenML lacks (default: %(default)s)"
    parser.add_argument("--downloads", metavar="DIR", type=Path, default="downloads", help=files)
    parser.add_argument("--datasets", nargs="+", choices=SHAPES, metavar="NAME", help="only these")


def run(args: argparse.Namespace) -> Exit:
    args.folder.mkdir(parents=True, exist_ok=True)
    return sources.prepare(args.datasets or SHAPES, args.downloads, args.folder, fetch=True)
