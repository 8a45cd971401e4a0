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
from cvx2.tables.quantities import DATE, DURATION, NUMBER, STYLES
from cvx2.tables.reading import read_table
from cvx2.tables.roles import CONSTANT, EMPTY
from cvx2.tables.schema import Column
from cvx2.tables.table import CONFIDENCE, PREDICTION, TEXT, Table, listed
from cvx2.tables.writing import require_format

_MARKS = {"point": ".", "comma": ",", ".": ".", ",": ","}


def add_table_options(parser: argparse.ArgumentParser) -> None:
    """Add --out, and the flags that settle what a file leaves ambiguous."""
    parser.add_argument(
        "--out",
        type=Path,
        required=True,
        metavar="FILE",
        help="the .csv, .tsv or .parquet file in which to write the table with its predictions "
        "(required)",
    )
    group = parser.add_argument_group("reading the file")
    group.add_argument(
        "--decimal",
        choices=_MARKS,
        metavar="{point,comma}",
        help="the decimal mark in numbers that can be read in two ways, such as 1,234 (default: "
        "inferred from the other numbers)",
    )
    group.add_argument(
        "--date-order",
        choices=STYLES[DATE],
        help="how to read an ambiguous date, such as 01/02/2024 (default: inferred from the "
        "other dates)",
    )
    group.add_argument(
        "--encoding",
        help="the encoding of a text file, such as cp1250 (default: UTF-8, UTF-16 and UTF-32 are "
        "recognised. Other text is read as Windows-1252, or in the encoding that was named when "
        "the model was trained)",
    )
    header = group.add_mutually_exclusive_group()
    header.add_argument(
        "--no-header",
        action="store_true",
        help="the file has no row of column names, so call the columns 1, 2 and so on",
    )
    header.add_argument(
        "--header-row",
        type=int,
        metavar="N",
        help="the row that holds the column names, counting from 1 (default: it is looked for "
        "among the first 100 rows)",
    )
    group.add_argument(
        "--sheet",
        help="the name of the sheet to read from a workbook (default: the first that has the "
        "columns needed)",
    )
    group.add_argument(
        "--missing",
        action="append",
        default=[],
        metavar="TEXT",
        help="also treat this text as a missing value, in addition to blanks, NA and the like. "
        "May be repeated",
    )


def open_table(
    args: argparse.Namespace, wanted: Sequence[str], model: ModelFile | None = None
) -> Table:
    """Read the table that the arguments name. With a `model`, read it like its training file."""
    require_format(args.out)
    args.decimal = _MARKS.get(args.decimal)
    header: bool | int = not args.no_header
    if args.header_row is not None:
        header = positive_integer("--header-row", args.header_row)
    return read_table(
        args.data,
        wanted,
        encoding=args.encoding,
        header=header,
        sheet=args.sheet,
        remembered=None if model is None else model.encoding,
        knows=None if model is None else model.schema.knows,
    )


def describe(table: Table) -> dict[str, str]:
    """The report's lines on how the file was read."""
    header = None if table.header_row is None else f"header in row {table.header_row}"
    how = [table.form, f"{table.encoding} assumed" if table.assumed else table.encoding, header]
    fields = {"read": f"{len(table.row_numbers)} rows ({', '.join(filter(None, how))})"}
    return fields | ({"notes": "; ".join(table.notes)} if table.notes else {})


def prediction_columns(model: ModelFile, scores: Array) -> dict[str, Array]:
    """The columns to add: each row's prediction and, with the softmax loss, its probability."""
    if model.predicts_numbers:
        return {PREDICTION: scores[:, 0]}
    columns = {PREDICTION: np.array([*map(str, model.classes)], TEXT)[scores.argmax(axis=1)]}
    if model.predictor.second_loss.gives_probabilities:
        columns[CONFIDENCE] = softmax(scores, axis=1).max(axis=1)
    return columns


def describe_predictions(model: ModelFile, scores: Array) -> dict[str, str]:
    """The report's line on the predictions: their range, or the count of each class."""
    if model.predicts_numbers:
        return {"predicted": number_range(scores[:, 0])}
    return {"predicted": tally(model.classes, scores.argmax(axis=1))}


def number_range(values: Array) -> str:
    """Say how many values there are, and give the least and the greatest."""
    return f"{len(values)} numbers from {values.min():.6g} to {values.max():.6g}"


def tally(classes: list[str], codes: Array) -> str:
    """List each class with its number of rows."""
    counts = np.bincount(codes[codes >= 0], minlength=len(classes))
    return listed([f"{name} ({count})" for name, count in zip(classes, counts, strict=True)])


def describe_columns(features: Design) -> dict[str, str]:
    """The report's lines on how each column was used, or why it was left out.

    A long list is cut short, so the constant and empty columns, which matter least, come last.
    """
    columns = features.schema.columns
    unused = sorted(features.left_out.items(), key=lambda pair: pair[1] in (CONSTANT, EMPTY))
    lines = {
        f"{kind}s": listed([_titled(c) for c in columns if c.categories is None and c.kind == kind])
        for kind in (NUMBER, DATE, DURATION)
    }
    lines["categories"] = listed(
        [f"{c.name} ({len(c.categories)})" for c in columns if c.categories]
    )
    lines["left out"] = listed([f"{name} ({reason})" for name, reason in unused], length=99)
    if any(reason != "--ignore" for _, reason in unused):
        lines["left out"] += " (--use overrules this)"
    if features.schema.indices is not None:
        lines["numbers"] = f"{len(features.schema.indices)} svmlight features"
    return {name: text for name, text in lines.items() if text}


def _titled(column: Column) -> str:
    """A numeric column's name, with its unit or its style if it has one."""
    if column.is_tick:
        return f"{column.name} (filled or blank)"
    how = column.symbol if column.kind == NUMBER else column.style
    return f"{column.name} ({how})" if how else column.name
