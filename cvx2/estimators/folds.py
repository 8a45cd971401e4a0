"""Cross-validation folds over labelled rows only."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.model_selection import BaseCrossValidator, KFold, StratifiedKFold

from cvx2.core.errors import InputError
from cvx2.core.validation import positive_integer
from cvx2.estimators.labels import resolve_labels
from cvx2.numerics.arrays import Array


class LabelledKFold(BaseCrossValidator):
    """Shuffled, stratified folds of the labelled rows. Every training set has all the others.

    scikit-learn's own splitters refuse None and NaN in y, and would test on unlabelled rows.

    Parameters
    ----------
    n_splits : int
    unlabelled : as for `CVX2Classifier`
    random_state : int, RandomState or None
    """

    def __init__(self, n_splits: int = 5, *, unlabelled: Any = "auto", random_state: Any = 0):
        self.n_splits = n_splits
        self.unlabelled = unlabelled
        self.random_state = random_state

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of folds."""
        return self.n_splits

    def _iter_test_indices(self, X: Any = None, y: Any = None, groups: Any = None) -> Iterator[Any]:
        codes = resolve_labels(y, self.unlabelled).codes
        yield from held_out_rows(codes, self.n_splits, self.random_state)


def held_out_rows(codes: Array, n_splits: Any, random_state: Any) -> list[Array]:
    """The labelled rows of each fold. A class may have fewer rows than there are folds."""
    labelled = np.flatnonzero(codes >= 0)
    if not 2 <= positive_integer("the number of folds", n_splits) <= len(labelled):
        raise InputError(
            f"the number of folds must be from 2 to the number of labelled rows "
            f"(n_samples={len(labelled)}), got {n_splits}"
        )
    kind = StratifiedKFold if np.bincount(codes[labelled]).max() >= n_splits else KFold
    splitter = kind(int(n_splits), shuffle=True, random_state=random_state)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class|The number of unique classes")
        return [labelled[test] for _, test in splitter.split(labelled, codes[labelled])]


def sampled_labels(codes: Array, count: int, seed: int) -> Array:
    """`codes` with all but `count` labels hidden, keeping each class and its share."""
    rng, place = np.random.default_rng(seed), np.full(len(codes), np.inf)
    for code in range(codes.max() + 1):
        rows = rng.permutation(np.flatnonzero(codes == code))
        place[rows] = np.arange(len(rows)) / len(rows)
    y, kept = np.full(len(codes), -1), np.argsort(place, kind="stable")[:count]
    y[kept] = codes[kept]
    return y
