"""`cvx2 reproduce`: rerun the published experiments."""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from cvx2 import experiments
from cvx2.core.errors import Exit, InputError
from cvx2.core.files import require_writable, write_bytes, write_each, write_json
from cvx2.experiments import Table, report
from cvx2.experiments.fetching import bundled
from cvx2.experiments.runner import Cell, data_path, save_data


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "experiment",
        nargs="?",
        choices=experiments.EXPERIMENTS,
        default="paper",
        help="; ".join(f"{name}: {text}" for name, text in experiments.EXPERIMENTS.items())
        + " (default: paper)",
    )
    parser.add_argument(
        "--data", metavar="DIR", type=Path, help="as cvx2 data makes it; --quick can do without"
    )
    parser.add_argument(
        "--out",
        metavar="DIR",
        type=Path,
        default=Path("reproduce-output"),
        help="for the tables, and the cells that a rerun resumes from (default: %(default)s)",
    )
    parser.add_argument("--quick", action="store_true", help="a trial run on small splits")
    parser.add_argument(
        "--jobs", type=int, metavar="N", help="processes; -1 is one for each core (default: 1)"
    )
    for option in ("tables", "datasets", "methods"):
        parser.add_argument(f"--{option}", nargs="+", metavar="NAME", help=f"only these {option}")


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
    text_path, json_path = stem.with_suffix(".md"), stem.with_suffix(".json")
    require_writable(text_path)
    require_writable(json_path)
    digits = {table.name: table.digits for table in tables}

    def show(cell: Cell, done: int, total: int) -> None:
        figure = report.mean_and_error(cell.measurement, digits[cell.key[0]])
        cost = "saved earlier" if cell.resumed else f"{cell.seconds:.1f} s"
        _say(f"[{done:>{len(str(total))}}/{total}] {', '.join(cell.key)}: {figure}  ({cost})")
        if cell.warnings:
            _say(f"  warning 1 of {len(cell.warnings)}: {cell.warnings[0].splitlines()[0]}")

    _say(f"each finished cell is kept in {args.out / 'cells'}; the same command resumes from there")
    cells = experiments.run_tables(
        tables, args.data, args.out / "cells", n_jobs=args.jobs, on_cell=show
    )
    text = report.markdown(tables, cells)
    try:
        write_each(
            lambda: write_bytes(text_path, text.encode()),
            lambda: write_json(json_path, report.as_json(tables, cells)),
        )
    finally:
        print(text, end="")
    _say(f"wrote {text_path} and {json_path}")
    return Exit.SUCCESS


def _on_bundled_data(tables: list[Table], args: argparse.Namespace) -> list[Table]:
    if not args.quick:
        raise InputError("give --data, a folder that `cvx2 data` has filled, or try --quick")
    args.data, sets = args.out / "bundled" / args.experiment, bundled(args.experiment)
    for name, (X, y) in sets.items():
        save_data(args.data, name, X, y)
    kept = tables[:1] if args.experiment == "paper" else tables  # its others differ only in data
    return [replace(table, datasets=list(sets)) for table in kept]


def _say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def _selected(tables: list[Table], args: argparse.Namespace) -> list[Table]:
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
    if not (kept := [table for table in narrowed if table.datasets and table.methods]):
        raise InputError("no cell matches all of --tables, --datasets and --methods; drop one")
    return kept


def _wanted(option: str, given: Sequence[str] | None, known: Sequence[str]) -> set[str]:
    spelling = {name.lower(): name for name in known}
    for name in given or ():
        if name.lower() not in spelling:
            raise InputError(f"--{option} takes {', '.join(spelling.values())}; got {name!r}")
    return {spelling[name.lower()] for name in given or known}


def _require_data(tables: Sequence[Table], folder: Path) -> None:
    names = dict.fromkeys(name for table in tables for name in table.datasets)
    if missing := [name for name in names if not data_path(folder, name).exists()]:
        raise InputError(
            f"{folder} lacks {', '.join(f'{name}.npz' for name in missing)}; make them with "
            "`cvx2 data` (see docs/reference/data.md), or name those that you have with --datasets"
        )
