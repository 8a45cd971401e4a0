"""`cvx2 fit`: train on a partly labelled table and label every row."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

from cvx2.cli.console import live_progress, report, require_outputs
from cvx2.cli.table_options import add_table_options, describe, open_table, tally
from cvx2.core import limits
from cvx2.core.errors import Exit, InputError, SizeError
from cvx2.core.status import Status
from cvx2.core.validation import positive_integer
from cvx2.estimators import CVX2Classifier, CVX2ClassifierCV
from cvx2.estimators.comparison import svm_errors
from cvx2.estimators.convex import TOL, path_weights
from cvx2.estimators.folds import held_out_rows, sampled_labels
from cvx2.numerics.arrays import Array
from cvx2.tables import svmlight
from cvx2.tables.model import KERNELS, Model
from cvx2.tables.schema import Design, design
from cvx2.tables.table import TEXT, Table, listed, write_predictions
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
        help="choose alpha by cross-validation (5 folds), and compare with two SVMs",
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

    add = parser.add_argument_group("training").add_argument
    add("--kernel", choices=KERNELS, default="linear", help="default: linear")
    add("--kernel-gamma", type=float, help="for rbf and poly (default: from the data)")
    add("--degree", type=int, default=3, help="for poly (default: 3)")
    add("--alpha", type=float, help="first-layer regularisation (default: 0.1)")
    add("--beta", type=float, default=1.0, help="second-layer regularisation (default: 1)")
    add("--gamma", type=float, help="weight of the second layer (default: max(1, 3 alpha))")
    add("--tol", type=float, default=TOL, help="certified relative gap (default: %(default)g)")
    add("--time-limit", type=float, metavar="SECONDS", help="for each solve")
    add("--max-labelled", type=int, metavar="N", help="train on at most N labelled rows")
    add(
        "--max-unlabelled",
        type=int,
        default=limits.UNLABELLED_ROWS,
        metavar="N",
        help="train on at most N unlabelled rows (default: %(default)d)",
    )
    add("--jobs", type=int, metavar="N", help="folds to run at once; -1 is one for each core")
    add("--seed", type=int, default=0)
    add("--verbose", action="store_true", help="print the bounds as they close")


def run(args: argparse.Namespace) -> Exit:
    require_outputs({"--out": args.out, "--model": args.model}, [args.data])
    if not 0 <= args.seed < 2**32 or args.jobs == 0:
        raise InputError("--seed must be from 0 to 2^32 - 1, and --jobs must not be 0")
    table = open_table(args, [args.label] if args.label else [])
    label = _label_column(table, args.label)
    targets = read_targets(table, label, args.unlabelled, keep_case=args.keep_case)
    y = _within_limit(targets.codes, args.max_labelled, args.seed)
    choices = ("ignore", "use", "categorical", "missing", "scale", "decimal")
    features = design(table, label, **{name: getattr(args, name) for name in choices})
    table.notes.extend(targets.notes)
    labels = f"{table.names[label]}: {tally(targets.classes, targets.codes)}"
    report(describe(table) | {"labels": labels} | features.report)

    labelled = np.flatnonzero(y >= 0)
    tests = [] if args.cv is None else held_out_rows(y, args.cv, args.seed)
    estimator = _estimator(args, features, [(np.setdiff1d(labelled, s), s) for s in tests])
    report({"training on": _training_set(targets.codes, y, args.max_unlabelled)})
    with live_progress() as callback:
        solution = estimator.fit(
            features.X, y, callback=None if args.verbose else callback
        ).solution_
    weights = {name: getattr(solution.problem, name) for name in ("alpha", "beta", "gamma")}
    settings = ", ".join(f"{name} {value:g}" for name, value in weights.items())
    report({"model": f"{args.kernel} kernel, {settings}"} | solution.summary())

    record = {name: getattr(solution, name) for name in ("objective", "lower_bound", "status")}
    model = Model(features.schema, estimator.predictor(), targets.classes, weights | record)
    codes = model.predict(features.X)
    write_predictions(args.out, table, np.array(model.classes, dtype=TEXT)[codes])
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


def _estimator(
    args: argparse.Namespace, features: Design, folds: list[Any]
) -> CVX2Classifier | CVX2ClassifierCV:
    shared = ("kernel", "degree", "beta", "tol", "time_limit", "max_unlabelled", "verbose")
    options: dict[str, Any] = {name: getattr(args, name) for name in shared} | {
        "kernel_gamma": "scale" if args.kernel_gamma is None else args.kernel_gamma,
        "standardize": features.standardize,
        "unlabelled": -1,
        "max_labelled": None,
        "random_state": args.seed,
    }
    if not folds:
        alpha = CVX2Classifier().alpha if args.alpha is None else args.alpha
        gamma = path_weights(alpha)["gamma"] if args.gamma is None else args.gamma
        return CVX2Classifier(alpha=alpha, gamma=gamma, **options)
    if args.alpha is not None:
        options["alphas"] = [args.alpha]
    gamma = "auto" if args.gamma is None else args.gamma
    return CVX2ClassifierCV(cv=folds, gamma=gamma, n_jobs=args.jobs, **options)


def _comparison(estimator: CVX2ClassifierCV, features: Design, y: Array, tests: list[Array]) -> str:
    labelled = np.flatnonzero(y >= 0)
    tests = [np.searchsorted(labelled, test) for test in tests]
    errors = {"cvx2": 1 - estimator.best_score_}
    errors |= svm_errors(features.X[labelled], y[labelled], tests, standardize=features.standardize)
    figures = ", ".join(f"{name} {100 * error:.1f}%" for name, error in errors.items())
    return f"error: {figures} (the same {len(tests)} folds, each model at its best setting)"
