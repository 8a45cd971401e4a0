"""The data sets of the accuracy tables, and their splits."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn import datasets

from cvx2.experiments.paper import PAPER_SETS
from cvx2.experiments.runner import load_data
from cvx2.numerics.arrays import Array

SHAPES_AND_PAPER = ("xor", "rings", *PAPER_SETS)
BUNDLED = ("wine", "breast_cancer", "iris")


class Split(NamedTuple):
    X: Array
    y: Array  # -1 where the label is hidden
    new: Array
    new_truth: Array


def load(folder: Path, name: str) -> tuple[Array, Array]:
    """Rows and classes from 0. The shapes and scikit-learn's own sets need no file."""
    if name == "xor":
        rng = np.random.default_rng(0)
        corners = rng.choice([-1.0, 1.0], (12_000, 2))
        X, y = corners + 0.25 * rng.standard_normal(corners.shape), corners.prod(axis=1)
    elif name == "rings":
        X, y = datasets.make_circles(12_000, noise=0.05, factor=0.5, random_state=0)
    elif name in (*BUNDLED, "digits"):
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    else:
        X, y = load_data(folder, name, ("X", "y")).values()
    return X.astype(float), np.unique(y, return_inverse=True)[1]


def split(folder: Path, name: str, seed: int) -> Split:
    """100 labelled, 100 unlabelled and up to 1,000 new rows; 40, 40 and the rest of a small set."""
    if name.endswith(" labels"):
        sizes = {"n_classes": int(name.split()[0]), "n_labels": 3, "allow_unlabeled": False}
        X, Y = datasets.make_multilabel_classification(1200, **sizes, random_state=seed)
        return Split(X[:200], Y[:200], X[200:], Y[200:])
    X, y = load(folder, name)
    size, order = 100 if len(y) >= 900 else 40, np.random.default_rng(seed).permutation(len(y))
    train, new = order[: 2 * size], order[2 * size : 2 * size + 1000]
    shown = np.where(np.arange(2 * size) < size, y[train], -1)
    return Split(X[train], shown, X[new], y[new])
