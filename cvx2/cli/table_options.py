"""What `cvx2 fit` and `cvx2 predict` share: the options for reading, and what is written."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.special import softmax

from cvx2.core.validation import positive_integer
from cvx2.estimators.model_file import ModelFile
from cvx2.numerics.arrays import Array
from cvx2.tables.design import Design
from cvx2.tables.reading import read_table
from cvx2.tables.table import TEXT, Table, listed
from cvx2.tables.writing import require_format, write_predictions

_MARKS = {"point": ".", "comma": ",", ".": ".", ",": ","}


def add_table_options(parser: argparse.ArgumentParser) -> None:
    """--out, and the options for what a file cannot say about itself."""
    parser.add_argument("--out", type=Path, required=True, help="a .csv, .tsv or .parquet file")
    group = parser.add_argument_group("reading the file")
    group.add_argument("--decimal", choices=_MARKS, help="settles numbers such as 1,234")
    group.add_argument("--encoding", help="for other than UTF-8, UTF-16 and Windows-1252")
    header = group.add_mutually_exclusive_group()
    header.add_argument("--no-header", action="store_true", help="name the columns 1, 2, ...")
    header.add_argument("--header-row", type=int, metavar="N", help="the row that has the names")
    group.add_argument("--sheet", help="of a workbook (default: the first with the wanted columns)")
    words = "a further word for no value"
    group.add_argument("--missing", action="append", default=[], metavar="TEXT", help=words)


def open_table(args: argparse.Namespace, wanted: Sequence[str]) -> Table:
    """The table that the arguments name."""
    require_format(args.out)
    args.decimal = _MARKS.get(args.decimal)
    header: bool | int = not args.no_header
    if args.header_row is not None:
        header = positive_integer("--header-row", args.header_row)
    return read_table(args.data, wanted, encoding=args.encoding, header=header, sheet=args.sheet)


def describe(table: Table) -> dict[str, str]:
    """How the file was read."""
    header = None if table.header_row is None else f"header in row {table.header_row}"
    how = [table.form, table.encoding, header]
    fields = {"read": f"{len(table.row_numbers)} rows ({', '.join(filter(None, how))})"}
    return fields | ({"notes": "; ".join(table.notes)} if table.notes else {})


def write_labels(path: Path, table: Table, model: ModelFile, scores: Array) -> None:
    """Write each row's best class."""
    codes, confidence = scores.argmax(axis=1), None
    if model.predictor.loss == "softmax":
        confidence = softmax(scores, axis=1).max(axis=1)
    write_predictions(path, table, np.array([*map(str, model.classes)], TEXT)[codes], confidence)


def tally(classes: list[str], codes: Array) -> str:
    """Each class with its number of rows."""
    counts = np.bincount(codes[codes >= 0], minlength=len(classes))
    return listed([f"{name} ({count})" for name, count in zip(classes, counts, strict=True)])


def describe_columns(features: Design) -> dict[str, str]:
    """What became of each. A long list is cut at its end, so the dull reasons go last."""
    columns, indices = features.schema.columns, features.schema.indices
    unused = sorted(features.left_out.items(), key=lambda pair: pair[1] in ("constant", "empty"))
    lines = {
        "numbers": listed([c.name for c in columns if c.categories is None]),
        "categories": listed([f"{c.name} ({len(c.categories)})" for c in columns if c.categories]),
        "left out": listed([f"{name} ({reason})" for name, reason in unused], length=99),
    }
    lines["left out"] += " (--use overrules this)" * any(why != "--ignore" for _, why in unused)
    lines["numbers"] += "" if indices is None else f"{len(indices)} svmlight features"
    return {name: text for name, text in lines.items() if text}
