"""`cvx2 data`: fetch and prepare the data of the published experiments."""

import argparse
import sys
from pathlib import Path

from cvx2.core.errors import Exit, InputError
from cvx2.experiments import sources
from cvx2.experiments.fetching import OPENML, fetched
from cvx2.experiments.runner import data_path, save_data
from cvx2.experiments.tasks import SHAPES


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=Path, help="gets a NAME.npz for each set")
    parser.add_argument(
        "--downloads",
        metavar="DIR",
        type=Path,
        default=Path("downloads"),
        help="files that you downloaded, of sets that OpenML lacks (default: %(default)s)",
    )
    parser.add_argument("--datasets", nargs="+", choices=SHAPES, metavar="NAME", help="only these")


def run(args: argparse.Namespace) -> Exit:
    args.folder.mkdir(parents=True, exist_ok=True)
    lacking = 0
    for name in args.datasets or SHAPES:
        try:
            print(f"{name}: {_prepared(name, args.folder, args.downloads)}", flush=True)
        except InputError as error:
            print(f"{name}: {error}", file=sys.stderr)
            lacking += 1
    return Exit.BAD_INPUT if lacking else Exit.SUCCESS


def _prepared(name: str, folder: Path, downloads: Path) -> str:
    if data_path(folder, name).exists():
        return "already there"
    if name in sources.SOURCES and not sources.lacking(name, downloads):
        X, y = sources.convert(name, downloads)
    elif name in OPENML:
        X, y = fetched(name)
    else:
        files = " and ".join(map(repr, sources.lacking(name, downloads)))
        raise InputError(f"put {files} into {downloads}, from {sources.PLACES[name]}")
    save_data(folder, name, X, y)
    return f"{X.shape[0]} x {X.shape[1]}"
