"""`cvx2 predict`: label a new table with a saved model."""

import argparse
from dataclasses import replace
from pathlib import Path

from cvx2.cli.accuracy import against_labels, against_numbers
from cvx2.cli.console import report, require_outputs
from cvx2.cli.table_options import (
    add_table_options,
    describe,
    describe_predictions,
    open_table,
    prediction_columns,
)
from cvx2.core.errors import Exit, InputError
from cvx2.estimators.model_file import Label, ModelFile
from cvx2.tables.writing import output_encoding, write_predictions


def configure(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        "Write a table again, with a saved model's prediction for every row. If the table has "
        "labels, also report how well the predictions match them."
    )
    parser.add_argument(
        "model", metavar="MODEL.npz", type=Path, help="the model file, as cvx2 fit saves it"
    )
    parser.add_argument(
        "data",
        metavar="NEW.csv",
        type=Path,
        help="the table, in any format that cvx2 fit reads. Its columns are matched to the "
        "model's by name",
    )
    add_table_options(parser)
    parser.add_argument(
        "--label",
        metavar="COLUMN",
        help="the column of true labels to compare the predictions with (default: the label "
        "column of the training table, if this table has it)",
    )
    parser.add_argument(
        "--use",
        action="append",
        default=[],
        metavar="COLUMN",
        help="accept this column even if nearly all of its values are missing, unknown or far "
        "outside the training range. May be repeated",
    )
    parser.add_argument(
        "--shift-indices",
        type=int,
        choices=(-1, 0, 1),
        help="add this to the feature indices of an svmlight file, so that they start where the "
        "training file's did (default: add nothing, and refuse a file that seems to need a "
        "shift)",
    )


def run(args: argparse.Namespace) -> Exit:
    require_outputs({"--out": args.out}, [args.model, args.data])
    model = _model(args)
    table = open_table(args, [column.name for column in model.columns], model)
    for name in args.use:
        table.column(name, "--use")
    if args.label is not None:
        table.column(args.label, "--label")
        model = replace(model, label=(model.label or Label(""))._replace(name=args.label))
    X = model.schema.encode(table, [args.decimal, args.date_order], args.shift_indices, args.use)
    encoding = output_encoding(args.out, table, [*map(str, model.classes)], model.assumed)
    scores = model.predictor.scores(X)
    report(describe(table) | describe_predictions(model, scores))
    write_predictions(args.out, table, prediction_columns(model, scores), encoding)
    if model.predicts_numbers:
        found = against_numbers(table, model, scores[:, 0], args.decimal)
    else:
        found = against_labels(table, model, scores.argmax(axis=1))
    report(found | {"wrote": str(args.out)})
    return Exit.SUCCESS


def _model(args: argparse.Namespace) -> ModelFile:
    model = ModelFile.load(args.model)
    if not model.columns and model.indices is None:
        raise InputError(
            f"{args.model} was saved from Python with no column names; fit it on a DataFrame, "
            f"or predict with {model.estimator}.load"
        )
    if model.predicts_numbers and (model.estimator != "CVX2Regressor" or len(model.classes) > 1):
        raise InputError(f"{args.model} predicts no single column; use {model.estimator}.load")
    if args.shift_indices is not None and model.indices is None:
        raise InputError("--shift-indices is for svmlight files; leave it out")
    return replace(model, missing=model.missing + args.missing)
