"""Cross-validation folds over labelled rows only."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from sklearn.model_selection import BaseCrossValidator, StratifiedKFold
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_consistent_length

from cvx2.core.errors import InputError
from cvx2.core.validation import positive_integer
from cvx2.estimators.labels import resolve_labels
from cvx2.numerics.arrays import Array


class LabelledKFold(BaseCrossValidator):
    """Shuffled, stratified folds that test on labelled rows only.

    Every training set includes the unlabelled rows. scikit-learn's own splitters refuse None and
    NaN in y, and would test on unlabelled rows.

    Parameters
    ----------
    n_splits : int
        The number of folds, from 2 to the number of labelled rows.
    unlabelled : "auto", None or a label
        The value in y that marks an unlabelled row, as for `CVX2Classifier`.
    random_state : int, RandomState or None
        The seed of the shuffle.
    """

    __metadata_request__split: ClassVar = {"groups": True}

    def __init__(self, n_splits: int = 5, *, unlabelled: Any = "auto", random_state: Any = 0):
        self.n_splits = n_splits
        self.unlabelled = unlabelled
        self.random_state = random_state

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of folds.

        Parameters
        ----------
        X : object, optional
            Ignored. scikit-learn passes it to every splitter.
        y : object, optional
            Ignored, since the labels do not change the number of folds.
        groups : object, optional
            Ignored, since the groups do not change it either.
        """
        return self.n_splits

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Array, Array]]:
        """Yield the rows to train on and the rows to test on, for each fold.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame
            The data. Only its number of rows is used.
        y : array
            The label of each row. An unlabelled row has None, NaN or the marker `unlabelled`.
        groups : array, optional
            The group of each row. A group that a fold tests on has no row in that fold's training
            set, whether labelled or not.

        Yields
        ------
        train : array
            The indices of the rows to train on.
        test : array
            The indices of the labelled rows to test on.
        """
        codes = resolve_labels(y, self.unlabelled).codes
        check_consistent_length(X, codes, groups)
        owners = np.arange(len(codes)) if groups is None else group_numbers(groups)
        grouped = None if groups is None else owners
        for test in held_out_rows(codes, self.n_splits, self.random_state, grouped):
            yield np.flatnonzero(~np.isin(owners, owners[test])), test


def group_numbers(groups: Any) -> Array:
    """Each row's group as a number, whatever names the groups have."""
    numbers: dict[Any, int] = {}
    names = np.asarray(groups, dtype=object).ravel().tolist()
    return np.array([numbers.setdefault(name, len(numbers)) for name in names])


def held_out_rows(
    codes: Array, n_splits: Any, random_state: Any, groups: Array | None = None
) -> list[Array]:
    """The labelled rows of each fold. A class may have fewer rows than there are folds."""
    labelled = np.flatnonzero(codes >= 0)
    units = labelled if groups is None else groups[labelled]
    most = len(np.unique(units))
    count = positive_integer("the number of folds", n_splits)
    if not 2 <= count <= most:
        what = "labelled rows" if groups is None else "groups with a labelled row"
        raise InputError(
            f"the number of folds must be from 2 to the number of {what} (n_samples={most}), "
            f"got {n_splits}"
        )
    y = np.unique(codes[labelled], return_inverse=True)[1]
    if groups is None and np.bincount(y).min() >= count:
        splitter = StratifiedKFold(count, shuffle=True, random_state=random_state)
        return [labelled[test] for _, test in splitter.split(y, y)]
    folds = _dealt(y, np.unique(units, return_inverse=True)[1], count, random_state)
    return [labelled[folds == fold] for fold in range(count)]


def _dealt(y: Array, units: Array, count: int, random_state: Any) -> Array:
    """Assign each row to a fold, keeping together the rows that have the same number in `units`.

    The largest unit is placed first, in the fold that has the least of its classes. scikit-learn's
    stratified splitters warn about a class with few rows, which is usual here.
    """
    shares = np.zeros((units.max() + 1, y.max() + 1))
    np.add.at(shares, (units, y), 1 / np.bincount(y)[y])
    order = check_random_state(random_state).permutation(len(shares))
    held = np.zeros((count, shares.shape[1]))
    folds = np.empty(len(shares), int)
    for unit in order[np.argsort(-shares[order].sum(axis=1), kind="stable")]:
        folds[unit] = np.lexsort((held.sum(axis=1), held @ shares[unit]))[0]
        held[folds[unit]] += shares[unit]
    return folds[units]


def sampled_labels(codes: Array, count: int, seed: int) -> Array:
    """`codes` with all but `count` labels hidden, keeping each class and its share."""
    rng = np.random.default_rng(seed)
    place = np.full(len(codes), np.inf)
    for code in range(codes.max() + 1):
        rows = rng.permutation(np.flatnonzero(codes == code))
        place[rows] = np.arange(len(rows)) / len(rows)
    y = np.full(len(codes), -1)
    kept = np.argsort(place, kind="stable")[:count]
    y[kept] = codes[kept]
    return y
