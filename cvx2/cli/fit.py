"""`cvx2 fit`: train on a partly labelled table and label every row."""

import argparse
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from cvx2.cli.accuracy import cross_validated, fold_counter
from cvx2.cli.console import live_progress, report, require_outputs
from cvx2.cli.model_options import add_model_options, estimator_for, stand_in
from cvx2.cli.signals import Signals
from cvx2.cli.table_options import add_table_options, describe, open_table, tally, write_labels
from cvx2.core import limits
from cvx2.core.errors import Exit, InputError, SizeError
from cvx2.core.files import write_each
from cvx2.core.status import Status
from cvx2.core.validation import positive_integer
from cvx2.estimators import CVX2Classifier, CVX2ClassifierCV
from cvx2.estimators.folds import held_out_rows, sampled_labels
from cvx2.estimators.model_file import Label
from cvx2.numerics.arrays import Array
from cvx2.tables import svmlight
from cvx2.tables.design import Design, design, row_weights
from cvx2.tables.table import Table, listed
from cvx2.tables.targets import read_targets


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA.csv", type=Path, help="or .xlsx, ARFF or svmlight")
    parser.add_argument("--label", metavar="COLUMN", help="the column to predict")
    add_table_options(parser)
    parser.add_argument("--model", metavar="MODEL.npz", type=Path, help="save it for cvx2 predict")
    parser.add_argument(
        "--cv",
        nargs="?",
        type=int,
        const=5,
        metavar="FOLDS",
        help="choose alpha and smoothness by cross-validation (5 folds), and compare with two SVMs",
    )

    add = parser.add_argument_group("labels and columns").add_argument
    add("--unlabelled", "--unlabeled", metavar="TEXT", help="marks unlabelled rows, as blanks do")
    add("--keep-case", action="store_true", help="labels and categories that differ in case differ")
    add("--exact-spelling", action="store_true", help="so do 1 and 1.0, or 'St' and 'St.'")
    several: dict[str, Any] = {"action": "append", "default": [], "metavar": "COLUMN"}
    add("--ignore", **several, help="leave a column out (may be repeated, as may the next three)")
    add("--use", **several, help="use a column that would be left out")
    add("--categorical", **several, help="a column whose numbers are codes, or whose NA is a word")
    add(
        "--scale",
        choices=("auto", "each", "together"),
        default="auto",
        help="each column to variance 1 (mixed units), or all by one factor (pixels)",
    )
    add_model_options(parser)


def run(args: argparse.Namespace) -> Exit:
    require_outputs({"--out": args.out, "--model": args.model}, [args.data])
    if not 0 <= args.seed < 2**32 or args.jobs == 0:
        raise InputError("--seed must be from 0 to 2^32 - 1, and --jobs must not be 0")
    args.keep = "spelling" if args.exact_spelling else "case" if args.keep_case else None
    table = open_table(args, [args.label] if args.label else [])
    label = _label_column(table, args.label)
    targets = read_targets(table, label, args.unlabelled, args.keep)
    y = _within_limit(targets.codes, args.max_labelled, args.seed)
    weights = None
    if args.sample_weight is not None:
        weights = row_weights(table, args.sample_weight, args.missing, args.decimal)
        args.ignore = [*args.ignore, args.sample_weight]
    choices = ("ignore", "use", "categorical", "missing", "scale", "decimal", "keep")
    features = design(table, label, codes=y, **{name: getattr(args, name) for name in choices})
    table.notes.extend(targets.notes)
    labels = f"{table.names[label]}: {tally(targets.classes, targets.codes)}"
    report(describe(table) | {"labels": labels} | features.report)

    labelled = np.flatnonzero(y >= 0)
    tests = [] if args.cv is None else held_out_rows(y, args.cv, args.seed)
    folds = [(np.setdiff1d(labelled, test), test) for test in tests]
    partly = len(labelled) < len(y) and args.max_unlabelled > 0
    estimator = estimator_for(args, targets.classes, folds, partly, features.standardize)
    report({"training on": _training_set(targets.codes, y, args.max_unlabelled)})
    signals = args.signals
    estimator = _trained(estimator, features, y, weights, signals)
    solution, schema = estimator.solution_, features.schema
    model = replace(
        estimator.model_file(),
        classes=[targets.classes[code] for code in estimator.classes_],
        columns=schema.columns,
        missing=schema.missing,
        indices=schema.indices,
        label=Label(table.names[label], targets.marker, args.keep),
    )
    model.parameters["unlabelled"] = None  # -1 stood among class numbers
    scores = model.predictor.scores(features.X)
    if model.training["smoothness"]:  # the prior has joined these rows to their neighbours
        scores[estimator.train_indices_] = solution.scores
    shown = ("alpha", "beta", "gamma", "smoothness")
    settings = [f"{name} {model.training[name]:g}" for name in shown if model.training[name]]
    settings += [args.loss] * (args.loss != "hinge")
    try:
        write_each(
            lambda: write_labels(args.out, table, model, scores),
            lambda: model.save(args.model) if args.model else None,
        )
    finally:
        report({"model": ", ".join([f"{args.kernel} kernel", *settings])} | solution.summary())
    signals.saving, codes = False, scores.argmax(axis=1)
    if isinstance(estimator, CVX2ClassifierCV) and signals.first is None:
        report(cross_validated(estimator, features, targets.classes, y, tests))
    else:
        report({"accuracy": "not measured; --cv estimates it, and usually finds a better alpha"})
    written = ", ".join(str(path) for path in (args.out, args.model) if path is not None)
    report({"predicted": tally(model.classes, codes), "wrote": written})
    searched = isinstance(estimator, CVX2ClassifierCV) or not folds
    return Exit.SUCCESS if solution.status is Status.OPTIMAL and searched else Exit.UNDECIDED


def _trained(
    estimator: CVX2Classifier | CVX2ClassifierCV,
    features: Design,
    y: Array,
    weights: Array | None,
    signals: Signals,
) -> CVX2Classifier | CVX2ClassifierCV:
    """The fitted estimator or, after a signal, the best that can be had at once."""
    options: dict[str, Any] = {"sample_weight": weights}
    counter: dict[str, Any] = (
        {"fold_callback": fold_counter()} if isinstance(estimator, CVX2ClassifierCV) else {}
    )
    try:
        with live_progress() as show:
            tell = partial(print, f"[{type(estimator).__name__}]") if estimator.verbose else show
            watch = signals.watching(estimator.tol, estimator.time_limit, tell)
            estimator.fit(features.X, y, **options, **counter, callback=watch)
    except KeyboardInterrupt:
        if not hasattr(estimator, "transduction_"):
            warnings.warn("interrupted; saving what a short last solve gives", stacklevel=2)
            estimator = stand_in(estimator).fit(features.X, y, **options)
    signals.saving = True
    return estimator


def _label_column(table: Table, name: str | None) -> int:
    if table.features is not None:
        return table.names.index(svmlight.LABEL)
    if not name:
        raise InputError(f"name the label column with --label; there are {listed(table.names)}")
    return table.column(name, "--label; if the file has no header, pass --no-header")


def _within_limit(codes: Array, limit: int | None, seed: int) -> Array:
    count = int((codes >= 0).sum())
    if limit is None and count > limits.LABELLED_ROWS:
        raise SizeError(
            f"{count} labelled rows are past the limit of {limits.LABELLED_ROWS}, and time grows "
            "faster than their square; pass --max-labelled 1000 to train on a sample of them "
            "(every row still gets a prediction), or a larger number if you can wait"
        )
    if limit is None or count <= positive_integer("--max-labelled", limit):
        return codes
    if limit <= codes.max():
        raise InputError(f"--max-labelled must be at least the {codes.max() + 1} classes")
    return sampled_labels(codes, limit, seed)


def _training_set(given: Array, y: Array, most: int) -> str:
    def part(used: int, total: int, kind: str) -> str:
        return f"{used} {kind}" if used == total else f"a sample of {used} of the {total} {kind}"

    labelled, others = int((y >= 0).sum()), int((y < 0).sum())
    first = part(labelled, int((given >= 0).sum()), "labelled rows")
    return f"{first} and {part(min(most, others), others, 'others')}"
