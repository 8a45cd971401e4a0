"""What `cvx2 fit` and `cvx2 predict` share: the options for reading, and what is written."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.special import softmax

from cvx2.estimators.model_file import ModelFile
from cvx2.numerics.arrays import Array
from cvx2.tables.reading import read_table
from cvx2.tables.table import TEXT, Table, listed, write_predictions

_MARKS = {"point": ".", "comma": ",", ".": ".", ",": ","}
_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}


def add_table_options(parser: argparse.ArgumentParser) -> None:
    """--out, and the options for what a file cannot say about itself."""
    parser.add_argument("--out", metavar="PREDICTIONS.csv", type=Path, required=True)
    group = parser.add_argument_group("reading the file")
    group.add_argument(
        "--decimal", type=_mark, metavar="point|comma", help="settles numbers such as 1,234"
    )
    group.add_argument("--encoding", help="for other than UTF-8, UTF-16 and Windows-1252")
    group.add_argument("--no-header", action="store_true", help="name the columns 1, 2, ...")
    words = "a further word for no value"
    group.add_argument("--missing", action="append", default=[], metavar="TEXT", help=words)


def _mark(word: str) -> str:
    if word not in _MARKS:
        raise argparse.ArgumentTypeError("must be point or comma")
    return _MARKS[word]


def open_table(args: argparse.Namespace, wanted: Sequence[str]) -> Table:
    """The table that the arguments name."""
    return read_table(args.data, wanted, encoding=args.encoding, header=not args.no_header)


def describe(table: Table) -> dict[str, str]:
    """How the file was read."""
    form = "svmlight" if table.features is not None else _SEPARATORS[table.delimiter]
    fields = {"read": f"{len(table.cells)} rows ({form}, {table.encoding})"}
    return fields | ({"notes": "; ".join(table.notes)} if table.notes else {})


def write_labels(path: Path, table: Table, model: ModelFile, scores: Array) -> Array:
    """Write each row's best class, and return their numbers."""
    codes, confidence = scores.argmax(axis=1), None
    if model.predictor.loss == "softmax":
        confidence = softmax(scores, axis=1).max(axis=1)
    write_predictions(path, table, np.array([*map(str, model.classes)], TEXT)[codes], confidence)
    return codes


def tally(classes: list[str], codes: Array) -> str:
    """Each class with its number of rows."""
    counts = np.bincount(codes[codes >= 0], minlength=len(classes))
    return listed([f"{name} ({count})" for name, count in zip(classes, counts, strict=True)])
