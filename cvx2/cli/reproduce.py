"""`cvx2 reproduce`: rerun the published experiments."""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from cvx2 import experiments
from cvx2.cli.console import advance, progress, say
from cvx2.core.errors import Exit, InputError
from cvx2.core.files import require_writable, write_bytes, write_each, write_json
from cvx2.experiments import ResultTable, table
from cvx2.experiments.fetching import bundled
from cvx2.experiments.runner import data_path, save_data
from cvx2.experiments.table import Cell


def configure(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        "Rerun one of the published experiments. Print its tables of results, and save them as "
        "Markdown and as JSON."
    )
    kinds = experiments.EXPERIMENTS
    listed = "; ".join(f"'{name}' is {text}" for name, text in kinds.items())
    parser.add_argument(
        "experiment",
        nargs="?",
        choices=kinds,
        default="paper",
        help=f"the experiment to run: {listed} (default: %(default)s)",
    )
    parser.add_argument(
        "--data",
        metavar="DIR",
        type=Path,
        help="the folder of data sets that cvx2 data has prepared (required, except that --quick "
        "can use small sets that come with scikit-learn)",
    )
    parser.add_argument(
        "--out",
        metavar="DIR",
        type=Path,
        default="reproduce-output",
        help="the folder for the tables. Each finished cell of a table is saved there too, and "
        "is not run again (default: %(default)s)",
    )
    parser.add_argument(
        "--quick",
        action="store_true",
        help="make a short trial run on small splits. Its results cannot be compared with the "
        "published ones",
    )
    parser.add_argument(
        "--jobs",
        type=int,
        metavar="N",
        help="the number of processes to run at once, or -1 for one on each core (default: 1)",
    )
    parser.add_argument(
        "--tables",
        nargs="+",
        metavar="NAME",
        help="run only these tables of the experiment, such as table1 (default: all)",
    )
    parser.add_argument(
        "--datasets",
        nargs="+",
        metavar="NAME",
        help="use only these data sets, such as usps (default: all)",
    )
    parser.add_argument(
        "--methods",
        nargs="+",
        metavar="NAME",
        help="run only these methods, such as CVX2 (default: all)",
    )


def run(args: argparse.Namespace) -> Exit:
    if args.jobs == 0:
        raise InputError("--jobs must be a number of processes, or -1 for all cores; got 0")
    tables = experiments.tables(args.experiment, quick=args.quick)
    if args.data is None:
        tables = _on_bundled_data(tables, args)
    tables = _selected(tables, args)
    _require_data(tables, args.data)
    args.out.mkdir(parents=True, exist_ok=True)
    stem = args.out / (args.experiment + ("-quick" if args.quick else ""))
    text_path = stem.with_suffix(".md")
    json_path = stem.with_suffix(".json")
    require_writable(text_path)
    require_writable(json_path)
    digits = {table.name: table.digits for table in tables}
    cache = args.out / "cells"

    def show(cell: Cell, done: int, total: int) -> None:
        figure = table.mean_and_error(cell.measurement, digits[cell.key[0]])
        cost = "saved earlier" if cell.resumed else f"{cell.seconds:.1f} s"
        say(f"{', '.join(cell.key)}: {figure}  ({cost})", sys.stderr)
        advance(bar, done, total)
        if cell.warnings:
            say(
                f"  warning 1 of {len(cell.warnings)}: {cell.warnings[0].splitlines()[0]}",
                sys.stderr,
            )

    say(f"each finished cell is kept in {cache}; the same command resumes from there", sys.stderr)
    with progress() as bar:
        cells = experiments.run_tables(tables, args.data, cache, n_jobs=args.jobs, on_cell=show)
    text = table.markdown(tables, cells)
    try:
        write_each(
            lambda: write_bytes(text_path, text.encode()),
            lambda: write_json(json_path, table.as_json(tables, cells)),
        )
    finally:
        print(text, end="")
    say(f"wrote {text_path} and {json_path}", sys.stderr)
    return Exit.SUCCESS


def _on_bundled_data(tables: list[ResultTable], args: argparse.Namespace) -> list[ResultTable]:
    if not args.quick:
        raise InputError("give --data, a folder that `cvx2 data` has filled, or try --quick")
    args.data = args.out / "bundled" / args.experiment
    sets = bundled(args.experiment)
    for name, (X, y) in sets.items():
        save_data(args.data, name, X, y)
    # The paper's other tables run the same methods on other data or sizes.
    kept = tables[:1] if args.experiment == "paper" else tables
    return [replace(table, datasets=list(sets)) for table in kept]


def _selected(tables: list[ResultTable], args: argparse.Namespace) -> list[ResultTable]:
    names = _wanted("tables", args.tables, [table.name for table in tables])
    datasets = _wanted("datasets", args.datasets, [d for table in tables for d in table.datasets])
    methods = _wanted("methods", args.methods, [m.name for table in tables for m in table.methods])
    narrowed = [
        replace(
            table,
            datasets=[name for name in table.datasets if name in datasets],
            methods=[method for method in table.methods if method.name in methods],
        )
        for table in tables
        if table.name in names
    ]
    kept = [table for table in narrowed if table.datasets and table.methods]
    if not kept:
        raise InputError("no cell matches all of --tables, --datasets and --methods; drop one")
    return kept


def _wanted(option: str, given: Sequence[str] | None, known: Sequence[str]) -> set[str]:
    spelling = {name.lower(): name for name in known}
    for name in given or ():
        if name.lower() not in spelling:
            raise InputError(f"--{option} takes {', '.join(spelling.values())}; got {name!r}")
    return {spelling[name.lower()] for name in given or known}


def _require_data(tables: Sequence[ResultTable], folder: Path) -> None:
    names = dict.fromkeys(name for table in tables for name in table.datasets)
    missing = [name for name in names if not data_path(folder, name).exists()]
    if missing:
        raise InputError(
            f"{folder} lacks {', '.join(f'{name}.npz' for name in missing)}; make them with "
            "`cvx2 data`, or name those that you have with --datasets"
        )
