"""The squared loss and the label cut: python -m benchmarks.beyond TABLE [--data FOLDER]"""

import argparse
from pathlib import Path

import numpy as np
from sklearn.metrics import adjusted_rand_score, root_mean_squared_error
from sklearn.pipeline import make_pipeline

from benchmarks.common import print_header, print_row
from cvx2 import CVX2AutoEncoder, CVX2Classifier, CVX2Regressor, Problem, solve
from cvx2.core.inputs import fit_inputs
from cvx2.demos.squared import cigar_points, tuned_kernel_ridge, two_means
from cvx2.experiments.runner import load_data
from cvx2.numerics.arrays import Array
from cvx2.rounding import best_network

CLASSES = ("mnist", "usps", "letter", "coil", "cifar", "g241n")
NUMBERS = ("abalone", "bank_8fh", "cal_housing", "pumadyn_8nh")
TRAIN, NEW = 100, 1000
SEEDS = range(100, 110)  # the defaults were chosen on other draws


def drawn(folder: Path, name: str, seed: int) -> tuple[Array, Array]:
    rng = np.random.default_rng(seed)
    if name == "tanh":
        X, u = rng.standard_normal((TRAIN + NEW, 10)), rng.standard_normal(10)
        return X, np.tanh(2 * X @ u / np.linalg.norm(u)) + 0.1 * rng.standard_normal(len(X))
    data = load_data(folder, name, ("X", "y"))
    rows = rng.permutation(len(data["y"]))[: TRAIN + NEW]
    return data["X"][rows].astype(float), data["y"][rows].astype(float)


def regression(folder: Path) -> None:
    def ratio(X: Array, y: Array) -> float:
        Z, y = (X - X[:TRAIN].mean(axis=0)) / X[:TRAIN].std(axis=0), y - y[:TRAIN].mean()
        ours, theirs = (
            root_mean_squared_error(y[TRAIN:], model.fit(M[:TRAIN], y[:TRAIN]).predict(M[TRAIN:]))
            for model, M in ((CVX2Regressor(), X), (tuned_kernel_ridge(), Z))
        )
        return ours / theirs

    print_header(*(names := ("tanh", *NUMBERS)))
    print_row(*(f"{np.mean([ratio(*drawn(folder, n, s)) for s in SEEDS]):.2f}" for n in names))


def cigars(_: Path) -> None:
    print_header("k-means on", "Mean adjusted Rand index", "Least")
    draws = [cigar_points(120, 0.25, np.random.default_rng(seed)) for seed in SEEDS]
    for name, coded in (("the rows", np.asarray), ("the codes", CVX2AutoEncoder().fit_transform)):
        scores = [adjusted_rand_score(groups, two_means(coded(X))) for X, groups in draws]
        print_row(name, f"{np.mean(scores):.2f}", f"{min(scores):.2f}")


def stacking(folder: Path) -> None:
    print_header("Before the classifier", "Mean error, %")
    for first in ([], [CVX2Classifier()], [CVX2AutoEncoder()], [CVX2AutoEncoder(keep_rows=False)]):
        model = make_pipeline(*first, CVX2Classifier(standardize=False if first else "auto"))
        draws = (drawn(folder, name, seed) for name in CLASSES for seed in SEEDS[:3])
        scores = [model.fit(X[:TRAIN], y[:TRAIN]).score(X[TRAIN:], y[TRAIN:]) for X, y in draws]
        print_row(*first or ["nothing"], f"{100 - 100 * np.mean(scores):.1f}")


def cut(folder: Path) -> None:
    def shares(X: Array, y: Array, labelled: int) -> list[float]:
        Z = fit_inputs(X[:TRAIN], center=True, scale=True, constant=True)[1]
        problem = Problem(Z, np.where(np.arange(TRAIN) < labelled, y[:TRAIN] > 0, -1), alpha=0.3)
        best = best_network(problem)
        return [solve(problem).lower_bound / best.objective, 1 - best.gap]

    print_header("", *CLASSES, "Mean")
    for labelled in (TRAIN, TRAIN // 2):
        found = [[shares(*drawn(folder, n, s), labelled) for s in SEEDS[:3]] for n in CLASSES]
        for name, row in zip(("(20)", "The cut"), np.mean(found, axis=1).T, strict=True):
            print_row(f"{name}, {labelled} labelled", *(f"{x:.2f}" for x in (*row, row.mean())))


if __name__ == "__main__":
    tables = {table.__name__: table for table in (regression, cigars, stacking, cut)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("--data", type=Path, default=Path("data"))
    args = parser.parse_args()
    tables[args.table](args.data)
