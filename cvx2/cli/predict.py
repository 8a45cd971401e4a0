"""`cvx2 predict`: label a new table with a saved model."""

import argparse
from pathlib import Path

import numpy as np

from cvx2.cli.console import report, require_outputs
from cvx2.cli.table_options import add_table_options, describe, open_table, tally
from cvx2.core.errors import Exit
from cvx2.tables.model import Model
from cvx2.tables.table import TEXT, write_predictions


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL.npz", type=Path, help="from cvx2 fit --model")
    parser.add_argument("data", metavar="NEW.csv", type=Path, help="columns are matched by name")
    add_table_options(parser)


def run(args: argparse.Namespace) -> Exit:
    require_outputs({"--out": args.out}, [args.model, args.data])
    model = Model.load(args.model)
    model.schema.missing.extend(args.missing)
    table = open_table(args, [column.name for column in model.schema.columns])
    codes = model.predict(model.schema.encode(table, args.decimal))
    write_predictions(args.out, table, np.array(model.classes, dtype=TEXT)[codes])
    report(describe(table) | {"predicted": tally(model.classes, codes), "wrote": str(args.out)})
    return Exit.SUCCESS
