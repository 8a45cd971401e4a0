"""The figures of docs/data/beyond.md: python -m benchmarks.beyond TABLE DATA_FOLDER

The folder holds NAME.npz files with the arrays X and y.
"""

import argparse
import warnings
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.semi_supervised import LabelSpreading

from benchmarks.common import print_header, print_row, sample, timed
from benchmarks.estimators import SETS, load, svm_error
from cvx2 import CVX2Classifier, CVX2ClassifierCV, Problem
from cvx2.core.inputs import fit_inputs
from cvx2.estimators.convex import suitable_gamma
from cvx2.estimators.folds import held_out_rows
from cvx2.estimators.graph import neighbour_graph
from cvx2.numerics.arrays import Array

Split = tuple[Array, Array, Array, Array, Array]  # X, y with -1, its truth, new X, their truth
Row = dict[str, float]


def split(X: Array, y: Array, seed: int, unlabelled: int) -> Split:
    """100 labelled rows, that many others, and up to 1,000 new ones."""
    order, t = np.random.default_rng(seed).permutation(len(y)), 100 + unlabelled
    train, new = order[:t], order[t : t + 1000]
    return X[train], np.where(np.arange(t) < 100, y[train], -1), y[train], X[new], y[new]


def spreading(X: Array, y: Array) -> Array:
    """Label spreading, with its graph and its clamping chosen on five folds of the labels."""
    Z = fit_inputs(X, center=True, scale=True)[1]
    graphs: list[dict[str, Any]] = [{"kernel": "knn", "n_neighbors": n} for n in (5, 7, 10, 20)]
    graphs += [{"gamma": width} for width in (3, 10, 30)]
    models = [LabelSpreading(alpha=a, **graph) for graph, a in product(graphs, (0.2, 0.8, 0.99))]

    def hits(model: LabelSpreading, test: Array) -> int:
        hidden = np.where(np.isin(np.arange(len(y)), test), -1, y)
        return int((model.fit(Z, hidden).transduction_[test] == y[test]).sum())

    tests = held_out_rows(y, 5, 0)
    return max(models, key=lambda m: sum(hits(m, test) for test in tests)).fit(Z, y).transduction_


def prior(X: Array, y: Array, truth: Array, new: Array, new_truth: Array) -> Row:
    row = {}
    for smoothness in (0, 0.3):
        model = CVX2Classifier(smoothness=smoothness).fit(X, y)
        row[f"{smoothness:g}"] = 100 * np.mean((model.transduction_ != truth)[y < 0])
        row[f"{smoothness:g}, new rows"] = 100 - 100 * model.score(new, new_truth)
    return row


def tuned(X: Array, y: Array, truth: Array, *_: Array) -> Row:
    grid: dict[str, Any] = {"alphas": (1, 0.3, 0.1), "smoothness": (0, 0.3, 3)}
    if len(y) > 1000:
        grid = {"alphas": (0.1,), "smoothness": (0, 0.3, 3, 30)}
    found = CVX2ClassifierCV(max_unlabelled=None, **grid).fit(X, y).transduction_
    return {
        "cvx2": 100 * np.mean((found != truth)[y < 0]),
        "RBF SVM": 100 * svm_error("rbf", X, y, X[y < 0], truth[y < 0], False),
        "label spreading": 100 * np.mean((spreading(X, y) != truth)[y < 0]),
    }


def probabilities(X: Array, y: Array, _: Array, new: Array, truth: Array) -> Row:
    inputs, Z = fit_inputs(X, center=True, scale=True)
    costs = {"C": np.logspace(-1, 3, 9)}
    linear = GridSearchCV(LogisticRegression(max_iter=2000), costs, scoring="neg_log_loss")
    linear.fit(Z[y >= 0], y[y >= 0])
    ours = CVX2Classifier(loss="softmax").fit(X, y)
    return {
        "softmax": log_loss(truth, ours.predict_proba(new)),
        "logistic regression": log_loss(truth, linear.predict_proba(inputs.transform(new))),
    }


def quietly(measure: Callable[..., Row], data: Split) -> Row:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="sklearn")  # label spreading's iteration limit
        return measure(*data)


def errors(measure: Callable[..., Row], args: argparse.Namespace) -> None:
    means: list[Array] = []
    seeds = range(args.first_split, args.first_split + args.splits)
    for name in args.sets:
        X, y = load(args.folder, name)
        splits = (split(X, y, seed, args.unlabelled) for seed in seeds)
        rows = Parallel(args.jobs)(delayed(quietly)(measure, data) for data in splits)
        if not means:
            print_header("Data", *rows[0])
        means.append(np.mean([list(row.values()) for row in rows], axis=0))
        print_row(name, *(f"{value:.3g}" for value in means[-1]))
    print_row("mean", *(f"{value:.3g}" for value in np.mean(means, axis=0)))


def variants(problem: Problem) -> Iterator[tuple[str, Problem]]:
    each: dict[str, Any] = {
        "loss": "softmax",
        "sample_weight": np.random.default_rng(0).uniform(0.2, 3, problem.t),
        "class_weight": [0.5, 2],
        "affinity": 0.3 * neighbour_graph(problem, 7),
    }
    yield from ((name, problem.replace(**{name: value})) for name, value in each.items())
    yield "all four", problem.replace(**each)


def stiff_variants(problem: Problem) -> Iterator[tuple[str, Problem]]:
    graph = neighbour_graph(problem, 7)
    for s in (0.3, 3, 30):
        yield f"{s:g}", problem.replace(affinity=s * graph, gamma=suitable_gamma(problem.alpha, s))


def times(args: argparse.Namespace) -> None:
    """Each variant's time over the plain problem's: to 1e-6, or for many points to 0.1."""
    t = 100 + args.unlabelled
    others, tol = (variants, 1e-6) if t <= 400 else (stiff_variants, 0.1)
    for n, name in enumerate(args.sets):
        seconds: dict[str, float] = {}
        for seed in range(args.splits):
            plain = sample(t, args.folder / f"{name}.npz", seed)
            plain = plain.replace(y=np.where(np.arange(t) < 100, plain.y, -1))
            for label, problem in (("plain, s", plain), *others(plain)):
                took, solution = timed(problem, tol=tol)
                seconds[label] = seconds.get(label, 0) + (took if solution.gap <= tol else np.inf)
        if not n:
            print_header("Data", *seconds)
        first, *rest = seconds.values()
        print_row(name, f"{first / args.splits:.2f}", *(f"{took / first:.1f}" for took in rest))


if __name__ == "__main__":
    tables = {each.__name__: each for each in (prior, tuned, probabilities)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=[*tables, "times"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sets", nargs="+", default=SETS[2:])
    parser.add_argument("--splits", type=int, default=10)
    parser.add_argument("--first-split", type=int, default=0)
    parser.add_argument("--unlabelled", type=int, default=100)
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()
    times(args) if args.table == "times" else errors(tables[args.table], args)
