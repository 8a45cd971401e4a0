"""`cvx2 fit`: train on a partly labelled table, and predict a class or a number for every row."""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from cvx2.cli.console import Signals, advance, progress, report, require_outputs
from cvx2.cli.cross_validation import cross_validated, fitted_scores
from cvx2.cli.model_options import Model, add_model_options, estimator_for, require_effect, stand_in
from cvx2.cli.table_options import (
    add_table_options,
    describe,
    describe_columns,
    describe_predictions,
    open_table,
    prediction_columns,
)
from cvx2.cli.target import Target, read_target, within_limit
from cvx2.core.errors import Exit, InputError, warn
from cvx2.core.files import write_each
from cvx2.core.status import Status
from cvx2.estimators import CVX2ClassifierCV
from cvx2.estimators.folds import held_out_rows
from cvx2.estimators.model_file import Label, ModelFile
from cvx2.numerics.arrays import Array
from cvx2.tables import svmlight
from cvx2.tables.cells import name_key
from cvx2.tables.design import Choices, Design, design
from cvx2.tables.parsing import numbers_in
from cvx2.tables.table import Table, listed
from cvx2.tables.writing import output_encoding, write_predictions

_SCALINGS = {
    True: "each numeric column on its own scale (or pass --scale together)",
    False: "all numeric columns on one scale, as for pixels or counts (or pass --scale each)",
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        "Train on a table in which some rows have a label, and write the table again with a "
        "prediction for every row. Leave the label blank in the rows that have none."
    )
    parser.add_argument(
        "data",
        metavar="DATA.csv",
        type=Path,
        help="the table: delimited text such as CSV, or an .xlsx, Parquet, ARFF or svmlight file",
    )
    parser.add_argument(
        "--label",
        metavar="COLUMN",
        help="the column to predict (required, except for an svmlight file)",
    )
    parser.add_argument(
        "--regress",
        action="store_true",
        help="treat the label column as numbers to predict (default: treat it as classes)",
    )
    add_table_options(parser)
    parser.add_argument(
        "--model",
        metavar="MODEL.npz",
        type=Path,
        help="save the model in this file, for cvx2 predict (default: it is not saved)",
    )
    parser.add_argument(
        "--cv",
        nargs="?",
        type=int,
        const=5,
        metavar="FOLDS",
        help="test the model on FOLDS folds, or on 5 if no number is given. This compares the "
        "error with that of simpler models, and names the columns that matter most. For classes, "
        "it also chooses alpha unless the kernel is auto (default: no cross-validation)",
    )
    group = parser.add_argument_group("labels and columns")
    group.add_argument(
        "--unlabelled",
        "--unlabeled",
        metavar="TEXT",
        help="a label, such as '?', that marks a row as unlabelled. A blank always does. Pass '' "
        "to treat every other label as a class (default: a label such as '?' or 'NA' is refused, "
        "unless the file's format shows what it means)",
    )
    group.add_argument(
        "--keep-case",
        action="store_true",
        help="treat labels or categories that differ only in case, such as 'Yes' and 'yes', as "
        "different (default: they are usually merged)",
    )
    group.add_argument(
        "--exact-spelling",
        action="store_true",
        help="like --keep-case, but also keep apart spellings such as '1' and '1.0', or 'St' and "
        "'St.'",
    )
    group.add_argument(
        "--ignore",
        action="append",
        default=[],
        metavar="COLUMN",
        help="do not use this column as a feature. May be repeated",
    )
    group.add_argument(
        "--use",
        action="append",
        default=[],
        metavar="COLUMN",
        help="use this column even if it would be left out or refused, for example because it "
        "looks like an identifier. May be repeated",
    )
    group.add_argument(
        "--categorical",
        action="append",
        default=[],
        metavar="COLUMN",
        help="treat this column as categories. Use it if the column's numbers are codes, or if "
        "NA is one of its words and not a missing value. May be repeated",
    )
    group.add_argument(
        "--scale",
        choices=("auto", "each", "together"),
        default="auto",
        help="how to scale the numeric columns. 'each' gives every column its own scale, which "
        "suits mixed units. 'together' scales them all by one factor, which suits pixels or "
        "counts. 'auto' chooses from the data (default: %(default)s)",
    )
    add_model_options(parser)


def run(args: argparse.Namespace) -> Exit:
    require_outputs({"--out": args.out, "--model": args.model}, [args.data])
    require_effect(args)
    args.keep = "spelling" if args.exact_spelling else "case" if args.keep_case else None
    table = open_table(args, [args.label] if args.label else [])
    label = _label_column(table, args.label)
    weights = None if args.sample_weight is None else _row_weights(table, args)
    choices = _choices(args)
    whole = read_target(table, label, args, choices)
    target = within_limit(whole, args.max_labelled, args.seed)
    features = design(table, whole.codes, choices, label)
    # With --model, `design` has already refused or dropped any doubtful column.
    features = features._replace(doubtful=())
    encoding = output_encoding(args.out, table, target.classes, table.assumed)
    report(describe(table) | whole.describe(table.names[label]) | describe_columns(features))

    tests = [] if args.cv is None else held_out_rows(target.strata, args.cv, args.seed)
    wanted = estimator_for(args, target.classes, target.y, tests)
    estimator = _trained(wanted, features, target.y, weights, args.signals, bool(args.verbose))
    model = _model_file(
        estimator, table, target, Label(table.names[label], target.marker, args.keep)
    )
    scores = fitted_scores(estimator, features.X, np.arange(len(target.y)))
    try:
        write_each(
            lambda: write_predictions(args.out, table, prediction_columns(model, scores), encoding),
            lambda: model.save(args.model) if args.model else None,
        )
    finally:
        report(_training(estimator, model, whole) | estimator.solution_.summary())
    written = ", ".join(str(path) for path in (args.out, args.model) if path is not None)
    report(describe_predictions(model, scores) | {"wrote": written})

    args.signals.saving = False
    measured = bool(tests) and args.signals.first is None
    if measured:
        report(cross_validated(estimator, features, target, weights, tests, args.jobs))
    else:
        report({"accuracy": "not measured; --cv estimates it"})
    done = estimator is wanted and measured == bool(tests)
    return Exit.SUCCESS if done and estimator.solution_.status is Status.OPTIMAL else Exit.UNDECIDED


def _choices(args: argparse.Namespace) -> Choices:
    return Choices(
        ignore=[*args.ignore, *filter(None, [args.sample_weight])],
        use=args.use,
        categorical=args.categorical,
        missing=args.missing,
        decimal=args.decimal,
        keep=args.keep,
        date_order=args.date_order,
        saving=args.model is not None,
    )


def _model_file(estimator: Model, table: Table, target: Target, label: Label) -> ModelFile:
    """The estimator's model file, with the table's own labels and encoding added."""
    model = replace(estimator.model_file(), label=label, assumed=table.assumed)
    if table.encoding and not table.assumed and not table.encoding.startswith("utf"):
        model = replace(model, encoding=table.encoding)
    if target.classes:
        model = replace(model, classes=[target.classes[code] for code in model.classes])
        # The marker -1 belongs with class numbers, and means nothing among the table's own labels.
        model.parameters["unlabelled"] = None
    return model


def _row_weights(table: Table, args: argparse.Namespace) -> Array:
    j = table.column(args.sample_weight, "--sample-weight")
    weights = numbers_in(table, j, args.missing, args.decimal)
    bad = ~(weights >= 0)
    if bad.any():
        raise InputError(f"{table.at(int(bad.argmax()), j)} is no weight; give a number, 0 or more")
    return weights


def _training(estimator: Model, model: ModelFile, target: Target) -> dict[str, str]:
    """The report's lines on which model was trained, and on which rows."""

    def part(used: int, total: int, kind: str) -> str:
        return f"{used} {kind}" if used == total else f"a sample of {used} of the {total} {kind}"

    problem = estimator.solution_.problem
    known = int(target.known.sum())
    rows = part(len(problem.labelled), known, "labelled rows")
    if target.classes and estimator.kernel != "auto":
        rows += f" and {part(problem.t - len(problem.labelled), len(target.y) - known, 'others')}"
    kernel: Any = getattr(estimator, "kernel_", estimator.kernel)
    weights = (n for n in ("alpha", "beta", "gamma", "smoothness") if model.training.get(n))
    settings = [f"{kernel} kernel", *(f"{n} {model.training[n]:g}" for n in weights)]
    if "loss" in problem.departures:
        settings.append(problem.loss)
    if model.predictor.sharing is not None:
        settings.append(f"{len(model.predictor.primal.H)} shared codes")
    lines = {
        "scaling": _SCALINGS[estimator.standardize_],
        "trained on": rows,
        "model": ", ".join(settings),
    }
    if estimator.kernel == "auto":
        errors = estimator.kernel_errors_
        shown = dict.fromkeys([*list(errors)[:3], kernel])
        lines["best kernels"] = ", ".join(f"{name} {100 * errors[name]:.1f}%" for name in shown)
        lines["best kernels"] += " (rough errors on held-out rows)"
        if kernel != next(iter(errors)):
            lines["best kernels"] += "; the others need rows in the model: see --keep-rows"
    return lines


def _trained(
    estimator: Model,
    features: Design,
    y: Array,
    weights: Array | None,
    signals: Signals,
    verbose: bool,
) -> Model:
    """Fit the estimator. If a signal stops it before it has a model, fit a quick substitute."""
    options: dict[str, Any] = {}
    try:
        with progress() as bar:
            watch = signals.watching(estimator.tol, estimator.time_limit, bar, verbose)
            if isinstance(estimator, CVX2ClassifierCV):
                options["fold_callback"] = partial(advance, bar)
            estimator.fit(features, y, sample_weight=weights, **options, callback=watch)
    except KeyboardInterrupt:
        if not estimator.__sklearn_is_fitted__():
            warn("interrupted; saving what a short last solve gives")
            estimator = stand_in(estimator).fit(features, y, weights)
    signals.saving = True
    return estimator


def _label_column(table: Table, name: str | None) -> int:
    if table.features is not None:
        if name and name_key(name) != svmlight.LABEL:
            raise InputError(
                "an svmlight file's label is each line's first word; leave out --label"
            )
        return table.names.index(svmlight.LABEL)
    if not name:
        raise InputError(f"name the label column with --label; there are {listed(table.names)}")
    return table.column(name, "--label; if the file has no header, pass --no-header")
