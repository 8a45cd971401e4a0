"""What `cvx2 fit` and `cvx2 predict` share: options for reading, output checks and the report."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cvx2.cli.console import print_fields
from cvx2.core.errors import InputError
from cvx2.core.files import require_writable
from cvx2.numerics.arrays import Array
from cvx2.tables.reading import read_table
from cvx2.tables.table import Table, listed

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


def _mark(word: str) -> str:
    if word not in _MARKS:
        raise argparse.ArgumentTypeError("must be point or comma")
    return _MARKS[word]


def open_table(args: argparse.Namespace, wanted: Sequence[str]) -> Table:
    """The table that the arguments name."""
    return read_table(args.data, wanted, encoding=args.encoding, header=not args.no_header)


def require_outputs(outputs: dict[str, Path | None], inputs: Sequence[Path]) -> None:
    """Refuse, before any work, an output that cannot be written or would destroy another file."""
    taken = list(inputs)
    for flag, path in outputs.items():
        if path is not None:
            require_writable(path)
            for other in taken:
                both = path.exists() and other.exists()
                if path.samefile(other) if both else path.resolve() == other.resolve():
                    raise InputError(f"{flag} would overwrite {other}; name another file")
            taken.append(path)


def describe(table: Table) -> dict[str, str]:
    """How the file was read."""
    form = "svmlight" if table.features is not None else _SEPARATORS[table.delimiter]
    fields = {"read": f"{len(table.cells)} rows ({form}, {table.encoding})"}
    return fields | ({"notes": "; ".join(table.notes)} if table.notes else {})


def tally(classes: list[str], codes: Array) -> str:
    """Each class with its number of rows."""
    counts = np.bincount(codes[codes >= 0], minlength=len(classes))
    return listed([f"{name} ({count})" for name, count in zip(classes, counts, strict=True)])


def report(fields: dict[str, str]) -> None:
    """Print users' words on any terminal, with no control character among them."""
    encoding, width = sys.stdout.encoding or "utf-8", len("cross-validated")

    def shown(text: str) -> str:
        text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
        return text.encode(encoding, "backslashreplace").decode(encoding)

    print_fields({name.ljust(width): shown(text) for name, text in fields.items()})
    sys.stdout.flush()
