"""The figures of docs/data/estimators.md and docs/learn/rounding.md.

    python benchmarks/estimators.py accuracy DATA_FOLDER
    python benchmarks/estimators.py tables DATA_FOLDER
    python benchmarks/estimators.py rounding DATA_FOLDER

The folder holds NAME.npz files with the arrays X and y. Those that scikit-learn has need no file.
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.datasets import load_breast_cancer, load_iris, load_wine, make_circles
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from cvx2 import CVX2Classifier, CVX2ClassifierCV, LOC2Classifier
from cvx2.core.inputs import fit_inputs
from cvx2.estimators.comparison import RBF_WIDTHS, SVM_COSTS
from cvx2.estimators.convex import TOL
from cvx2.numerics.arrays import Array

SETS = ("xor", "rings", "mnist", "usps", "coil", "letter", "cifar", "g241n")
BUNDLED = {"wine": load_wine, "cancer": load_breast_cancer, "iris": load_iris}


def load(folder: Path, name: str) -> tuple[Array, Array]:
    if name == "xor":
        rng = np.random.default_rng(0)
        corners = rng.choice([-1.0, 1.0], (12_000, 2))
        X, y = corners + 0.25 * rng.standard_normal(corners.shape), corners.prod(axis=1)
    elif name == "rings":
        X, y = make_circles(12_000, noise=0.05, factor=0.5, random_state=0)
    elif name in BUNDLED:
        X, y = BUNDLED[name](return_X_y=True)
    else:
        with np.load(folder / f"{name}.npz") as data:
            X, y = data["X"], data["y"]
    return X.astype(float), np.unique(y, return_inverse=True)[1]


def splits(X: Array, y: Array, count: int) -> Iterator[tuple[Array, Array, Array, Array]]:
    """100 labelled, 100 unlabelled and 1000 new rows; 40, 40 and the rest of a small set."""
    size = 100 if len(y) >= 900 else 40
    for seed in range(count):
        order = np.random.default_rng(seed).permutation(len(y))
        train, new = order[: 2 * size], order[2 * size : 2 * size + 1000]
        yield X[train], np.where(np.arange(2 * size) < size, y[train], -1), X[new], y[new]


def svm_error(kernel: str, X: Array, y: Array, new: Array, truth: Array, each: bool) -> float:
    """An SVM on the same centred and scaled rows, tuned by five-fold cross-validation."""
    inputs, Z = fit_inputs(X, standardize=each, center=True, scale=True)
    grid = {"C": SVM_COSTS} | ({"gamma": RBF_WIDTHS} if kernel == "rbf" else {})
    search = GridSearchCV(SVC(kernel=kernel), grid).fit(Z[y >= 0], y[y >= 0])
    return float(1 - search.score(inputs.transform(new), truth))


def accuracy(args: argparse.Namespace) -> None:
    kernels = () if args.no_svm else ("linear", "rbf")
    print("set      CVX2 %", *(f"{kernel:>6} %" for kernel in kernels), " CPU s", sep="  ")
    for name in args.sets:
        rows = []
        for X, y, new, truth in splits(*load(args.folder, name), args.splits):
            start = time.process_time()
            model = CVX2Classifier(tol=args.tol, standardize=args.standardize).fit(X, y)
            seconds = time.process_time() - start
            svms = [svm_error(kernel, X, y, new, truth, args.standardize) for kernel in kernels]
            rows.append([*(100 * np.array([1 - model.score(new, truth), *svms])), seconds])
        print(f"{name:<7}", *(f"{value:8.2f}" for value in np.mean(rows, axis=0)), flush=True)


def tables(args: argparse.Namespace) -> None:
    print("set      default %   with CV %  logistic %")
    for name in args.sets:
        rows = []
        for X, y, new, truth in splits(*load(args.folder, name), args.splits):
            models = [
                kind(standardize=True).fit(X, y) for kind in (CVX2Classifier, CVX2ClassifierCV)
            ]
            models.append(
                make_pipeline(StandardScaler(), LogisticRegression()).fit(X[y >= 0], y[y >= 0])
            )
            rows.append([100 - 100 * model.score(new, truth) for model in models])
        print(f"{name:<7}", *(f"{value:11.1f}" for value in np.mean(rows, axis=0)), flush=True)


def rounding(args: argparse.Namespace) -> None:
    print("set        bound  rounded     LOC2  rounded %  LOC2 %")
    wins = []
    for name in args.sets:
        for X, y, new, truth in splits(*load(args.folder, name), args.splits):
            model = CVX2Classifier(k=args.k, tol=args.tol).fit(X, y)
            pair = model.round(args.units), LOC2Classifier(k=args.k, n_units=args.units).fit(X, y)
            values = [model.solution_.lower_bound, *(network.objective_ for network in pair)]
            errors = [100 * (1 - network.score(new, truth)) for network in pair]
            print(f"{name:<7}", *(f"{value:8.3f}" for value in values + errors), flush=True)
            wins.append(values[1] < (1 - 2e-3) * values[2])  # each is accurate to 1e-3
    print(f"rounding is lower than the best of ten starts on {sum(wins)} of {len(wins)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=("accuracy", "tables", "rounding"))
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sets", nargs="+")
    parser.add_argument("--splits", type=int)
    parser.add_argument("--tol", type=float, default=TOL)
    parser.add_argument("--standardize", action="store_true")
    parser.add_argument("--no-svm", action="store_true")
    parser.add_argument("--units", type=int)
    parser.add_argument("-k", type=int, default=1)
    args = parser.parse_args()
    if args.table == "accuracy":
        args.sets, args.splits = args.sets or SETS, args.splits or 10
        accuracy(args)
    elif args.table == "tables":
        args.sets, args.splits = args.sets or (*BUNDLED, "liver"), args.splits or 10
        tables(args)
    else:
        args.sets, args.splits = args.sets or (*SETS, "vowel", "wine"), args.splits or 1
        rounding(args)


if __name__ == "__main__":
    main()
