"""`cvx2 predict`: label a new table with a saved model."""

import argparse
from pathlib import Path

from cvx2.cli.console import report, require_outputs
from cvx2.cli.table_options import add_table_options, describe, open_table, tally, write_labels
from cvx2.core.errors import Exit, InputError
from cvx2.estimators.model_file import ModelFile
from cvx2.tables.schema import Schema


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL.npz", type=Path, help="from cvx2 fit --model")
    parser.add_argument("data", metavar="NEW.csv", type=Path, help="columns are matched by name")
    add_table_options(parser)


def run(args: argparse.Namespace) -> Exit:
    require_outputs({"--out": args.out}, [args.model, args.data])
    model = ModelFile.load(args.model)
    if not model.columns and model.indices is None:
        raise InputError(
            f"{args.model} was saved from Python with no column names; fit it on a DataFrame, "
            "or predict with CVX2Classifier.load"
        )
    schema = Schema(model.columns, model.missing + args.missing, model.indices)
    table = open_table(args, [column.name for column in model.columns])
    scores = model.predictor.scores(schema.encode(table, args.decimal))
    codes = write_labels(args.out, table, model, scores)
    report(describe(table) | {"predicted": tally(model.classes, codes), "wrote": str(args.out)})
    return Exit.SUCCESS
