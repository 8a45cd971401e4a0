"""The report of `cvx2 fit --cv`: the error on held-out rows, and the columns that matter most."""

import warnings
from typing import NamedTuple

import numpy as np
from sklearn.dummy import DummyRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import f_classif
from sklearn.inspection import permutation_importance
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.parallel import Parallel, delayed

from cvx2.baselines.library import svm_errors
from cvx2.cli.accuracy import recall
from cvx2.cli.console import progress
from cvx2.cli.model_options import Model, without_search
from cvx2.cli.target import Target
from cvx2.estimators import CVX2Regressor
from cvx2.estimators.shared_codes import LEAST_ROWS
from cvx2.numerics.arrays import Array, Matrix, is_sparse
from cvx2.numerics.threads import as_finished
from cvx2.tables.design import Design
from cvx2.tables.table import listed
from cvx2.two_layer.prediction import Predictor

_SHOWN = 5  # the number of columns that the report names
# In a wider table, only the columns that best predict the label on their own are shuffled.
_SHUFFLED_COLUMNS = 30
_SHUFFLED_ROWS = 300
_SHUFFLES = 3


class Fold(NamedTuple):
    """A model that was fitted without the labels of the rows `test`, and its predictions there."""

    test: Array
    predicted: Array  # class numbers, or real targets
    predictor: Predictor | None  # None if one class was left to train on
    classes: Array | None  # the class number of each of its scores

    def predict(self, X: Matrix) -> Array:
        """Predict other rows with this fold's model."""
        if self.predictor is None:
            return np.full(X.shape[0], self.predicted[0])
        return _answers(self.predictor.scores(X), self.classes)


def _answers(scores: Array, classes: Array | None) -> Array:
    return scores[:, 0] if classes is None else classes[scores.argmax(axis=1)]


def fitted_scores(estimator: Model, X: Matrix, rows: Array) -> Array:
    """The scores that `cvx2 fit` reports for these rows of the X that it was given."""
    predictor = estimator.model_file().predictor
    scores = predictor.scores(X if len(rows) == X.shape[0] else X[rows])
    # With a smoothness, the training rows take their codes from the solution, in which the prior
    # has already joined them to their neighbours.
    if predictor.neighbours is not None:
        _, places, points = np.intersect1d(rows, estimator.train_indices_, return_indices=True)
        scores[places] = predictor.scores_of(predictor.primal.H[points])
    return scores


def cross_validated(
    estimator: Model,
    features: Design,
    target: Target,
    weights: Array | None,
    tests: list[Array],
    jobs: int | None,
) -> dict[str, str]:
    """Cross-validate the estimator, and return the lines of the report.

    Each fold is fitted afresh, and makes all of the estimator's automatic choices again.
    """
    tasks = (delayed(_fold)(estimator, features, target, weights, test) for test in tests)
    folds = list(progress(Parallel(jobs, return_as=as_finished("generator"))(tasks), len(tests)))
    predicted = target.y.copy()
    for fold in folds:
        predicted[fold.test] = fold.predicted
    known = np.flatnonzero(target.known)
    tests = [np.searchsorted(known, test) for test in tests]
    if target.classes:
        lines = _class_errors(estimator, features, target, predicted[known], tests)
    else:
        lines = _number_errors(features.X[known], target.y[known], predicted[known], tests)
    return lines | {"matter most": _importances(estimator, features, target, folds)}


def _fold(
    estimator: Model, features: Design, target: Target, weights: Array | None, test: Array
) -> Fold:
    rest = target.hiding(test)
    if target.classes and len(left := np.unique(rest.y[rest.known])) == 1:
        return Fold(test, np.repeat(left, len(test)), None, None)
    model = without_search(estimator)
    if isinstance(model, CVX2Regressor):
        # A fold's model is never saved, and may have too few rows to share codes.
        model.keep_rows = model.keep_rows or rest.known.sum() < LEAST_ROWS
    else:
        model.verbose = 0
    model.fit(features, rest.y, weights)
    classes = getattr(model, "classes_", None)
    predicted = _answers(fitted_scores(model, features.X, test), classes)
    return Fold(test, predicted, model.model_file().predictor, classes)


def _class_errors(
    estimator: Model, features: Design, target: Target, predicted: Array, tests: list[Array]
) -> dict[str, str]:
    """Report the error beside that of three simpler models, and each class's recall.

    All of the models are measured on the same folds.
    """
    y = target.y[target.known]
    sizes = np.bincount(y, minlength=len(target.classes))
    errors = {"cvx2": float(np.mean(predicted != y))}
    scaling = {"standardize": estimator.standardize_, "numeric": features.numeric}
    # An SVM that runs out of iterations is judged by its held-out error, like any other.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        errors |= svm_errors(features.X[np.flatnonzero(target.known)], y, tests, **scaling)
    errors["majority class"] = 1 - sizes.max() / len(y)
    figures = ", ".join(f"{name} {100 * error:.1f}%" for name, error in errors.items())
    how = "each model is"
    if estimator.kernel == "auto":
        how = "cvx2 chooses anew in each, and each SVM is"
    note = f"the same {len(tests)} folds; {how} at its best setting"
    if estimator.solution_.problem.options.keys() & {"sample_weight", "class_weight"}:
        note += "; only cvx2 has the weights"
    hits = np.bincount(y[predicted == y], minlength=len(sizes))
    return {
        "cross-validated": f"error: {figures} ({note})",
        "recall": recall(target.classes, hits, sizes),
    }


def _number_errors(X: Matrix, y: Array, predicted: Array, tests: list[Array]) -> dict[str, str]:
    """Report the error beside those of ridge regression and of the mean, on the same folds."""
    folds = [(np.setdiff1d(np.arange(len(y)), test), test) for test in tests]
    scaler = StandardScaler(with_mean=not is_sparse(X))
    ridge = make_pipeline(scaler, RidgeCV(np.logspace(-3, 4, 15)))
    found = {"cvx2": predicted}
    for name, model in {"ridge regression": ridge, "the mean": DummyRegressor()}.items():
        found[name] = cross_val_predict(model, X, y, cv=folds)
    figures = ", ".join(f"{name} {_error(found[name], y, None):.4g}" for name in found)
    return {"cross-validated": f"root mean square error: {figures} (the same {len(tests)} folds)"}


def _error(predicted: Array, y: Array, classes: list[str] | None) -> float:
    """The percentage of wrong labels or, for numbers, the root mean square error."""
    if classes:
        return 100 * float(np.mean(predicted != y))
    return float(np.sqrt(np.mean((predicted - y) ** 2)))


def _importances(estimator: Model, features: Design, target: Target, folds: list[Fold]) -> str:
    """Report by how much the held-out error rises when each column is shuffled.

    One column may give many features, which have to be shuffled together. So scikit-learn is given
    a matrix of row numbers to shuffle, in which entry (i, j) is the row that supplies column j of
    row i. Each row is predicted by the fold that held it out.
    """
    X = features.X
    seed = estimator.random_state
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(target.known))[:_SHUFFLED_ROWS]
    masks = _shuffled_columns(features, target)

    def score(_: Model, sources: Array, y: Array) -> float:
        mixed = X[rows]
        for mask, source in zip(masks.values(), sources.T, strict=True):
            if (source != rows).any():
                mixed = mixed * ~mask + X[source] * mask
        predicted = y.copy()
        for fold in folds:
            own = np.flatnonzero(np.isin(rows, fold.test))
            if len(own):
                predicted[own] = fold.predict(mixed[own])
        return -_error(predicted, y, target.classes)

    sources = np.tile(rows[:, None], len(masks))
    rises = permutation_importance(
        estimator, sources, target.y[rows], scoring=score, n_repeats=_SHUFFLES, random_state=seed
    ).importances_mean
    ranked = sorted(zip(masks, rises, strict=True), key=lambda pair: -pair[1])[:_SHOWN]
    form = "+.1f" if target.classes else "+.3g"
    shown = [f"{listed([name])} {rise:{form}}" for name, rise in ranked if rise > 0]
    if not shown:
        return "no single column"
    unit = ", in points," if target.classes else ""
    return f"{', '.join(shown)} (the error's rise{unit} when the column is shuffled)"


def _shuffled_columns(features: Design, target: Target) -> dict[str, Array]:
    """The columns to try, each with the mask of its features."""
    schema = features.schema
    if schema.indices is None:
        owners = np.array([column.name for column in schema.columns for _ in column.features])
    else:
        owners = np.array([f"index {index}" for index in schema.indices])
    known = np.flatnonzero(target.known)
    # f_classif warns of constant features, and of those that separate the classes exactly.
    with warnings.catch_warnings(action="ignore"):
        strengths = np.nan_to_num(f_classif(features.X[known], target.codes[known])[0])
    names = list(dict.fromkeys(owners[np.argsort(-strengths, kind="stable")].tolist()))
    return {name: owners == name for name in names[:_SHUFFLED_COLUMNS]}
