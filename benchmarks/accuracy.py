"""The estimators' tables of docs/reference/accuracy.md: python -m benchmarks.accuracy TABLE

Each entry is a mean over splits.
"""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import accuracy_score, f1_score, log_loss, make_scorer
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC

from benchmarks.common import print_header, print_row
from benchmarks.datasets import BUNDLED, SHAPES_AND_PAPER, Split, split
from cvx2 import CVX2Classifier, CVX2ClassifierCV, LOC2Classifier
from cvx2.baselines.library import RBF_WIDTHS, SVM_COSTS
from cvx2.core.inputs import fit_inputs
from cvx2.experiments.paper import PAPER_SETS
from cvx2.family import OutputKernelClassifier
from cvx2.numerics.arrays import Array

Column = dict[str, float]


def error(model: Any, new: Array, truth: Array) -> float:
    return 100 * float(np.mean(model.predict(new) != truth))


def supervised(model: Any, data: Split, standardize: bool = False) -> tuple[Any, Array]:
    """A scikit-learn model fitted to the labelled rows, and the new rows prepared as those are."""
    inputs, Z = fit_inputs(data.X, standardize=standardize, center=True, scale=not standardize)
    return model.fit(Z[data.y >= 0], data.y[data.y >= 0]), inputs.transform(data.new)


def defaults(data: Split) -> Column:
    models = {
        "the defaults": CVX2Classifier(),
        "`tol=0.5`": CVX2Classifier(tol=0.5),
        "`tol=0.03`": CVX2Classifier(tol=0.03),
        "`smoothness=0.3`": CVX2Classifier(smoothness=0.3),
    }
    grids = {"linear": {"C": SVM_COSTS}, "rbf": {"C": SVM_COSTS, "gamma": RBF_WIDTHS}}
    column = {
        name: error(model.fit(data.X, data.y), data.new, data.new_truth)
        for name, model in models.items()
    }
    for kernel, grid in grids.items():
        search = GridSearchCV(SVC(kernel=kernel), grid)
        column[f"{kernel} SVM"] = error(*supervised(search, data), data.new_truth)
    return column


def tables(data: Split) -> Column:
    models = {
        "`CVX2Classifier`": CVX2Classifier(),
        "`CVX2ClassifierCV`": CVX2ClassifierCV(),
        '`kernel="auto"`': CVX2Classifier(kernel="auto"),
    }
    column = {
        name: error(model.fit(data.X, data.y), data.new, data.new_truth)
        for name, model in models.items()
    }
    linear = supervised(LogisticRegression(), data, standardize=True)
    return column | {"logistic regression": error(*linear, data.new_truth)}


def probabilities(data: Split) -> Column:
    costs = {"C": np.logspace(-1, 3, 9)}
    classes = np.unique(data.y[data.y >= 0])  # a fold may lack one
    scorer = make_scorer(
        log_loss, response_method="predict_proba", greater_is_better=False, labels=classes
    )
    search = GridSearchCV(LogisticRegression(max_iter=2000), costs, scoring=scorer)
    linear, new = supervised(search, data)
    ours = CVX2Classifier(loss="softmax").fit(data.X, data.y)
    chosen = CVX2Classifier(loss="softmax", kernel="auto").fit(data.X, data.y)
    return {
        '`loss="softmax"`': log_loss(data.new_truth, ours.predict_proba(data.new)),
        'and `kernel="auto"`': log_loss(data.new_truth, chosen.predict_proba(data.new)),
        "logistic regression": log_loss(data.new_truth, linear.predict_proba(new)),
    }


def networks(data: Split) -> Column:
    relaxed = CVX2Classifier().fit(data.X, data.y)
    found = {
        "rounded": relaxed.round(),
        "random starts": LOC2Classifier().fit(data.X, data.y),
        "started from the classes": LOC2Classifier(init="classes").fit(data.X, data.y),
    }
    column = {"lower bound": relaxed.solution_.lower_bound}
    column |= {f"objective, {name}": model.objective_ for name, model in found.items()}
    return column | {f"error, {n}": error(m, data.new, data.new_truth) for n, m in found.items()}


def threshold(data: Split) -> Column:
    models = {
        "the defaults": OutputKernelClassifier(),
        '`threshold="learned"`': OutputKernelClassifier(threshold="learned"),
        "logistic regression": OneVsRestClassifier(LogisticRegression(max_iter=2000)),
        "`RidgeClassifier`": RidgeClassifier(),
    }
    column, truth = {}, data.new_truth
    for name, model in models.items():
        found = model.fit(data.X, data.y).predict(data.new)
        column[f"{name}: labels on, % of the true number"] = 100 * found.sum() / truth.sum()
        column[f"{name}: micro-F1"] = 100 * f1_score(truth, found, average="micro")
        column[f"{name}: rows wholly right"] = 100 * accuracy_score(truth, found)
    return column


# Each measure's data sets, splits, and digits after the point.
TABLES: dict[Callable[[Split], Column], tuple[Sequence[str], int, int]] = {
    defaults: (SHAPES_AND_PAPER, 10, 1),
    tables: ((*BUNDLED, "liver"), 10, 1),
    probabilities: (("digits", *PAPER_SETS), 10, 3),
    networks: (SHAPES_AND_PAPER, 3, 1),
    threshold: (("6 labels", "20 labels"), 5, 1),
}


def main() -> None:
    measures = {measure.__name__: measure for measure in TABLES}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=measures)
    parser.add_argument("--data", type=Path, default=Path("data"), help="as `cvx2 data` fills it")
    parser.add_argument("--sets", nargs="+")
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()
    names, count, digits = TABLES[measure := measures[args.table]]
    names, means = args.sets or names, []
    for name in names:
        splits = (split(args.data, name, seed) for seed in range(count))
        columns = Parallel(args.jobs)(delayed(measure)(data) for data in splits)
        means.append({row: np.mean([column[row] for column in columns]) for row in columns[0]})
    print_header("", *names)
    for row in means[0]:
        print_row(row, *(f"{column[row]:.{digits}f}" for column in means))


if __name__ == "__main__":
    main()
