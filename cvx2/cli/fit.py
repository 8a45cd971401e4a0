"""`cvx2 fit`: train on a partly labelled table and label every row."""

import argparse
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from cvx2.cli import regress
from cvx2.cli.accuracy import cross_validated, held_out_confusion
from cvx2.cli.console import Signals, advance, progress, report, require_outputs
from cvx2.cli.model_options import (
    Classifier,
    add_model_options,
    estimator_for,
    stand_in,
    within_limit,
)
from cvx2.cli.table_options import (
    add_table_options,
    describe,
    describe_columns,
    open_table,
    tally,
    write_labels,
)
from cvx2.core.errors import Exit, InputError, warn
from cvx2.core.files import write_each
from cvx2.core.status import Status
from cvx2.estimators import CVX2ClassifierCV
from cvx2.estimators.folds import held_out_rows
from cvx2.estimators.model_file import Label, ModelFile
from cvx2.numerics.arrays import Array, dense
from cvx2.tables import svmlight
from cvx2.tables.design import Choices, Design, design, read_targets
from cvx2.tables.schema import numbers_in
from cvx2.tables.table import Table, listed

_SCALINGS = {
    True: "each numeric column on its own scale (or pass --scale together)",
    False: "all numeric columns on one scale, as for pixels or counts (or pass --scale each)",
}


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", metavar="DATA.csv", type=Path, help="or .xlsx, Parquet, ARFF or svmlight")
    add("--label", metavar="COLUMN", help="the column to predict")
    add("--regress", action="store_true", help="predict its numbers, and not classes")
    add_table_options(parser)
    add("--model", metavar="MODEL.npz", type=Path, help="save it for cvx2 predict")
    cv = "measure the error on 5 folds, beside two SVMs'; with a named kernel, also choose alpha"
    add("--cv", nargs="?", type=int, const=5, metavar="FOLDS", help=cv)
    add = parser.add_argument_group("labels and columns").add_argument
    add("--unlabelled", "--unlabeled", metavar="TEXT", help="marks unlabelled rows, as blanks do")
    add("--keep-case", action="store_true", help="labels and categories that differ in case differ")
    add("--exact-spelling", action="store_true", help="so do 1 and 1.0, or 'St' and 'St.'")
    several: dict[str, Any] = {"action": "append", "default": [], "metavar": "COLUMN"}
    add("--ignore", **several, help="leave a column out (may be repeated, as may the next three)")
    add("--use", **several, help="use a column that would be left out")
    add("--categorical", **several, help="a column whose numbers are codes, or whose NA is a word")
    scale = "each column on its own scale (mixed units), or all by one factor (pixels)"
    add("--scale", choices=("auto", "each", "together"), default="auto", help=scale)
    add_model_options(parser)


def run(args: argparse.Namespace) -> Exit:
    require_outputs({"--out": args.out, "--model": args.model}, [args.data])
    if not 0 <= args.seed < 2**32 or args.jobs == 0:
        raise InputError("--seed must be from 0 to 2^32 - 1, and --jobs must not be 0")
    args.keep = "spelling" if args.exact_spelling else "case" if args.keep_case else None
    table = open_table(args, [args.label] if args.label else [])
    label = _label_column(table, args.label)
    weights, ignore = None, [*args.ignore, *filter(None, [args.sample_weight])]
    if args.sample_weight is not None:
        weights = _row_weights(table, args)
    choices = Choices(ignore, args.use, args.categorical, args.missing, args.decimal, args.keep)
    if args.regress:
        return regress.run(args, table, label, choices, weights)

    @cache
    def plain_features() -> Array:
        unlabelled, aside = np.full(len(table.row_numbers), -1), replace(table, notes=[])
        return dense(design(aside, unlabelled, choices, label).X)

    targets = read_targets(table, label, args.unlabelled, args.keep, plain_features)
    y = within_limit(targets.codes, args)
    features = design(table, targets.codes, choices, label)
    labels = f"{table.names[label]}: {tally(targets.classes, targets.codes)}"
    report(describe(table) | {"labels": labels} | describe_columns(features))

    labelled = np.flatnonzero(y >= 0)
    tests = [] if args.cv is None else held_out_rows(y, args.cv, args.seed)
    folds = [(np.setdiff1d(labelled, test), test) for test in tests]
    partly = len(labelled) < len(y) and args.max_unlabelled != 0
    wanted = estimator_for(args, targets.classes, folds, partly)
    estimator = _trained(wanted, features, y, weights, args.signals)
    model = replace(
        estimator.model_file(),
        classes=[targets.classes[code] for code in estimator.classes_],
        label=Label(table.names[label], targets.marker, args.keep),
    )
    model.parameters["unlabelled"] = None  # -1 stood among class numbers
    scores = model.predictor.scores(features.X)
    if model.training["smoothness"]:  # the prior has joined these rows to their neighbours
        scores[estimator.train_indices_] = model.predictor.scores_of(model.predictor.primal.H)
    try:
        write_each(
            lambda: write_labels(args.out, table, model, scores),
            lambda: model.save(args.model) if args.model else None,
        )
    finally:
        report(_training(estimator, model, targets.codes) | estimator.solution_.summary())
    written = ", ".join(str(path) for path in (args.out, args.model) if path is not None)
    report({"predicted": tally(model.classes, scores.argmax(axis=1)), "wrote": written})

    args.signals.saving, measured = False, bool(tests) and args.signals.first is None
    if not measured:
        report({"accuracy": "not measured; --cv estimates it"})
    else:
        counts = held_out_confusion(estimator, features, y, weights, tests, args.jobs)
        report(cross_validated(estimator, counts, features, model.classes, y, tests))
    done = estimator is wanted and measured == bool(tests)
    return Exit.SUCCESS if done and estimator.solution_.status is Status.OPTIMAL else Exit.UNDECIDED


def _row_weights(table: Table, args: argparse.Namespace) -> Array:
    j = table.column(args.sample_weight, "--sample-weight")
    weights = numbers_in(table, j, args.missing, args.decimal)
    if (bad := ~(weights >= 0)).any():
        raise InputError(f"{table.at(int(bad.argmax()), j)} is no weight; give a number, 0 or more")
    return weights


def _training(estimator: Classifier, model: ModelFile, codes: Array) -> dict[str, str]:
    """What was trained, and on which rows."""

    def part(used: int, total: int, kind: str) -> str:
        return f"{used} {kind}" if used == total else f"a sample of {used} of the {total} {kind}"

    problem, known = estimator.solution_.problem, int((codes >= 0).sum())
    rows = part(len(problem.labelled), known, "labelled rows")
    if estimator.kernel != "auto":
        rows += f" and {part(problem.t - len(problem.labelled), len(codes) - known, 'others')}"
    kernel: Any = getattr(estimator, "kernel_", estimator.kernel)
    weights = (n for n in ("alpha", "beta", "gamma", "smoothness") if model.training[n])
    settings = [f"{kernel} kernel", *(f"{n} {model.training[n]:g}" for n in weights)]
    lines = {
        "scaling": _SCALINGS[estimator.standardize_],
        "trained on": rows,
        "model": ", ".join(settings + [problem.loss] * (problem.loss != "hinge")),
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
    estimator: Classifier,
    features: Design,
    y: Array,
    weights: Array | None,
    signals: Signals,
) -> Classifier:
    """The fitted estimator or, after a signal, the best that can be had at once."""
    options: dict[str, Any] = {}
    try:
        with progress() as bar:
            watch = signals.watching(estimator.tol, estimator.time_limit, bar, estimator.verbose)
            if isinstance(estimator, CVX2ClassifierCV):
                options["fold_callback"] = partial(advance, bar)
            estimator.fit(features, y, sample_weight=weights, **options, callback=watch)
    except KeyboardInterrupt:
        if not hasattr(estimator, "transduction_"):
            warn("interrupted; saving what a short last solve gives")
            estimator = stand_in(estimator).fit(features, y, weights)
    signals.saving = True
    return estimator


def _label_column(table: Table, name: str | None) -> int:
    if table.features is not None:
        return table.names.index(svmlight.LABEL)
    if not name:
        raise InputError(f"name the label column with --label; there are {listed(table.names)}")
    return table.column(name, "--label; if the file has no header, pass --no-header")
