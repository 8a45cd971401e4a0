"""`cvx2 fit`: train on a partly labelled table and label every row."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from cvx2.cli.console import live_progress, report, require_outputs
from cvx2.cli.model_options import add_model_options, estimator_for
from cvx2.cli.table_options import add_table_options, describe, open_table, tally, write_labels
from cvx2.core import limits
from cvx2.core.errors import Exit, InputError, SizeError
from cvx2.core.status import Status
from cvx2.core.validation import positive_integer
from cvx2.estimators import CVX2ClassifierCV
from cvx2.estimators.comparison import svm_errors
from cvx2.estimators.folds import held_out_rows, sampled_labels
from cvx2.numerics.arrays import Array
from cvx2.tables import svmlight
from cvx2.tables.schema import Design, design, row_weights
from cvx2.tables.table import Table, listed
from cvx2.tables.targets import read_targets


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA.csv", type=Path, help="a table, or an svmlight file")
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
    add("--keep-case", action="store_true", help="labels that differ in case are different")
    several: dict[str, Any] = {"action": "append", "default": [], "metavar": "COLUMN"}
    add("--ignore", **several, help="leave a column out (may be repeated, as may the next three)")
    add("--use", **several, help="use a column that would be left out")
    add("--categorical", **several, help="a column whose numbers are codes")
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
    table = open_table(args, [args.label] if args.label else [])
    label = _label_column(table, args.label)
    targets = read_targets(table, label, args.unlabelled, keep_case=args.keep_case)
    y = _within_limit(targets.codes, args.max_labelled, args.seed)
    weights = None
    if args.sample_weight is not None:
        weights = row_weights(table, args.sample_weight, args.missing, args.decimal)
        args.ignore = [*args.ignore, args.sample_weight]
    choices = ("ignore", "use", "categorical", "missing", "scale", "decimal")
    features = design(table, label, **{name: getattr(args, name) for name in choices})
    table.notes.extend(targets.notes)
    labels = f"{table.names[label]}: {tally(targets.classes, targets.codes)}"
    report(describe(table) | {"labels": labels} | features.report)

    labelled = np.flatnonzero(y >= 0)
    tests = [] if args.cv is None else held_out_rows(y, args.cv, args.seed)
    folds = [(np.setdiff1d(labelled, test), test) for test in tests]
    partly = len(labelled) < len(y) and args.max_unlabelled > 0
    estimator = estimator_for(args, targets.classes, folds, partly, features.standardize)
    report({"training on": _training_set(targets.codes, y, args.max_unlabelled)})
    with live_progress() as callback:
        solution = estimator.fit(
            features.X, y, sample_weight=weights, callback=None if args.verbose else callback
        ).solution_
    schema = features.schema
    reading: dict[str, Any] = {
        "columns": schema.columns,
        "missing": schema.missing,
        "indices": schema.indices,
    }
    model = replace(estimator.model_file(), classes=targets.classes, **reading)
    model.parameters["unlabelled"] = None  # -1 stood among class numbers
    shown = ("alpha", "beta", "gamma", "smoothness")
    settings = [f"{name} {model.training[name]:g}" for name in shown if model.training[name]]
    settings += [args.loss] * (args.loss != "hinge")
    report({"model": ", ".join([f"{args.kernel} kernel", *settings])} | solution.summary())

    scores = model.predictor.scores(features.X)
    if model.training["smoothness"]:  # the rule for new rows would lose what the prior gained
        scores[estimator.train_indices_] = solution.scores
    codes = write_labels(args.out, table, model, scores)
    if args.model is not None:
        model.save(args.model)
    if isinstance(estimator, CVX2ClassifierCV):
        report({"cross-validated": _comparison(estimator, features, y, tests)})
    known = targets.codes >= 0
    agreed = f"{(codes == targets.codes).sum()} of the {known.sum()} given labels"
    fields = {"predicted": tally(model.classes, codes), "agrees with": agreed}
    report(fields | {"wrote": ", ".join(str(p) for p in (args.out, args.model) if p is not None)})
    return Exit.SUCCESS if solution.status is Status.OPTIMAL else Exit.UNDECIDED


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


def _comparison(estimator: CVX2ClassifierCV, features: Design, y: Array, tests: list[Array]) -> str:
    labelled = np.flatnonzero(y >= 0)
    tests = [np.searchsorted(labelled, test) for test in tests]
    errors = {"cvx2": 1 - estimator.best_score_}
    errors |= svm_errors(features.X[labelled], y[labelled], tests, standardize=features.standardize)
    figures = ", ".join(f"{name} {100 * error:.1f}%" for name, error in errors.items())
    note = f"the same {len(tests)} folds, each model at its best setting"
    if estimator.solution_.problem.options.keys() & {"sample_weight", "class_weight"}:
        note += "; only cvx2 has the weights"
    return f"error: {figures} ({note})"
