"""`cvx2 fit --regress`, and `cvx2 predict` with its model: numbers in place of classes."""

import argparse
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from cvx2.cli.console import progress, report
from cvx2.cli.model_options import STANDARDIZE, within_limit
from cvx2.cli.table_options import describe, describe_columns
from cvx2.core.errors import Exit, InputError
from cvx2.core.files import write_each
from cvx2.core.status import Status
from cvx2.estimators.model_file import Label, ModelFile
from cvx2.estimators.squared import CVX2Regressor, halves
from cvx2.numerics.arrays import Array, is_sparse
from cvx2.tables.design import Choices, Design, design, require_title
from cvx2.tables.schema import numbers_in
from cvx2.tables.table import Table
from cvx2.tables.writing import write_predictions

_NAMED = ("alpha", "beta", "gamma", "kernel", "kernel_gamma", "degree", "tol", "time_limit")


def run(
    args: argparse.Namespace, table: Table, label: int, choices: Choices, weights: Array | None
) -> Exit:
    """Train on the rows that have a number in that column, and predict it for every row."""
    estimator = _estimator(args)
    require_title(table, label)
    y = numbers_in(table, label, [*args.missing, *filter(None, [args.unlabelled])], args.decimal)
    if not len(known := np.flatnonzero(~np.isnan(y))):
        raise InputError(f"{table.path}, column {table.names[label]!r} has no number to learn from")
    features = design(table, halves(y), choices, label)
    report(describe(table) | {"targets": _range(y[known])} | describe_columns(features))
    rows = np.flatnonzero(within_limit(np.where(np.isnan(y), -1, 0), args) == 0)
    if args.cv is not None and not 2 <= args.cv <= len(rows):
        raise InputError(f"--cv needs from 2 to {len(rows)} folds, got {args.cv}")

    try:
        with progress() as bar:
            watch = args.signals.watching(estimator.tol, estimator.time_limit, bar, args.verbose)
            estimator.fit(features, _only(y, rows), weights, callback=watch)
    except KeyboardInterrupt:  # the best point so far is saved, if there is one
        if not hasattr(estimator, "solution_"):
            raise
    args.signals.saving = True
    model = replace(estimator.model_file(), label=Label(table.names[label], args.unlabelled))
    predicted = model.predictor.scores(features.X)[:, 0]
    try:
        write_each(
            lambda: write_predictions(args.out, table, predicted, None),
            lambda: model.save(args.model) if args.model else None,
        )
    finally:
        trained = f"{len(estimator.train_indices_)} of the {len(known)} rows that have a target"
        report({"trained on": trained} | estimator.solution_.summary())
    written = ", ".join(str(path) for path in (args.out, args.model) if path is not None)
    report({"predicted": _range(predicted), "wrote": written})

    args.signals.saving, stopped = False, args.signals.first is not None
    errors = "not measured; --cv estimates it"
    if args.cv is not None and not stopped:
        errors = _cross_validated(estimator, features, y, weights, args.cv)
    report({"root mean square error": errors})
    certified = estimator.solution_.status is Status.OPTIMAL
    return Exit.SUCCESS if certified and not (stopped and args.cv) else Exit.UNDECIDED


def predict(args: argparse.Namespace, table: Table, model: ModelFile, scores: Array) -> None:
    """Write the predictions, and report their error if the table has the targets too."""
    found = {"predicted": _range(predicted := scores[:, 0])}
    write_predictions(args.out, table, predicted, None)
    if model.label is not None and (j := table.find(model.label.name)) is not None:
        missing = [*model.missing, *args.missing, *filter(None, [model.label.marker])]
        errors = numbers_in(table, j, missing, args.decimal) - predicted
        if count := np.isfinite(errors).sum():
            error = np.sqrt(np.nanmean(errors**2))
            note = f"on {count} rows; too low if it was trained on any of them"
            found["root mean square error"] = f"{error:.4g} ({note})"
    report(describe(table) | found | {"wrote": str(args.out)})


def _estimator(args: argparse.Namespace) -> CVX2Regressor:
    for flag, given in {
        "--kernel auto": args.kernel == "auto",
        "--loss": args.loss != "hinge",
        "--class-weight": args.class_weight,
        "--smoothness": args.smoothness,
    }.items():
        if given:
            raise InputError(f"{flag} is for classes, and cannot go with --regress; leave it out")
    named = {name: value for name in _NAMED if (value := getattr(args, name)) is not None}
    fixed: dict[str, Any] = {"standardize": STANDARDIZE[args.scale], "random_state": args.seed}
    return CVX2Regressor(max_labelled=None, **fixed, **named)


def _range(values: Array) -> str:
    return f"{len(values)} numbers from {values.min():.6g} to {values.max():.6g}"


def _only(y: Array, rows: Array) -> Array:
    return np.where(np.isin(np.arange(len(y)), rows), y, np.nan)


def _cross_validated(
    fitted: CVX2Regressor, features: Design, y: Array, weights: Array | None, count: int
) -> str:
    """The held-out error, beside those of ridge regression and of the mean."""
    X, rows = features.X, fitted.train_indices_
    scaler = StandardScaler(with_mean=not is_sparse(X))
    ridge = make_pipeline(scaler, RidgeCV(np.logspace(-3, 4, 15)))
    others = {"ridge regression": ridge, "the mean": DummyRegressor()}
    squares = dict.fromkeys(["cvx2", *others], 0.0)
    for train, test in KFold(count, shuffle=True, random_state=fitted.random_state).split(rows):
        train, test = rows[train], rows[test]
        models = {"cvx2": clone(fitted).fit(features, _only(y, train), weights)}
        models |= {name: model.fit(X[train], y[train]) for name, model in others.items()}
        for name, model in models.items():
            squares[name] += ((model.predict(X[test]) - y[test]) ** 2).sum() / len(rows)
    figures = ", ".join(f"{name} {square**0.5:.4g}" for name, square in squares.items())
    return f"{figures} (on the same {count} folds)"
