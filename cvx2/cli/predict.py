"""`cvx2 predict`: label a new table with a saved model."""

import argparse
from dataclasses import replace
from pathlib import Path

from cvx2.cli import regress
from cvx2.cli.accuracy import against_labels
from cvx2.cli.console import report, require_outputs
from cvx2.cli.table_options import add_table_options, describe, open_table, tally, write_labels
from cvx2.core.errors import Exit, InputError
from cvx2.estimators.model_file import Label, ModelFile
from cvx2.tables.schema import Schema


def configure(parser: argparse.ArgumentParser) -> None:
    add, shift = parser.add_argument, "added to an svmlight file's indices, to count as in training"
    add("model", metavar="MODEL.npz", type=Path, help="from cvx2 fit --model")
    add("data", metavar="NEW.csv", type=Path, help="columns are matched by name")
    add_table_options(parser)
    add("--label", metavar="COLUMN", help="to score against (default: as in fit)")
    add("--shift-indices", type=int, choices=(-1, 0, 1), help=shift)


def run(args: argparse.Namespace) -> Exit:
    require_outputs({"--out": args.out}, [args.model, args.data])
    model = ModelFile.load(args.model)
    if not model.columns and model.indices is None:
        raise InputError(
            f"{args.model} was saved from Python with no column names; fit it on a DataFrame, "
            f"or predict with {model.estimator}.load"
        )
    squared = model.predictor.loss == "squared"
    if squared and (model.estimator != "CVX2Regressor" or len(model.classes) > 1):
        raise InputError(f"{args.model} predicts no single column; use {model.estimator}.load")
    schema = Schema(model.columns, model.missing + args.missing, model.indices)
    table = open_table(args, [column.name for column in model.columns])
    if args.label is not None:
        table.column(args.label, "--label")
        model = replace(model, label=(model.label or Label(""))._replace(name=args.label))
    scores = model.predictor.scores(schema.encode(table, args.decimal, args.shift_indices))
    if squared:
        regress.predict(args, table, model, scores)
        return Exit.SUCCESS
    codes = scores.argmax(axis=1)
    found = {"predicted": tally(model.classes, codes)} | against_labels(table, model, codes)
    report(describe(table) | found)
    write_labels(args.out, table, model, scores)
    report({"wrote": str(args.out)})
    return Exit.SUCCESS
