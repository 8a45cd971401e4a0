"""Which rows are unlabelled, and what the classes of the others are."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from sklearn.metrics import accuracy_score
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, column_or_1d

from cvx2.core.errors import InputError
from cvx2.numerics.arrays import Array
from cvx2.tables.cells import is_null, spelt
from cvx2.tables.targets import possible_marker


@dataclass(frozen=True, eq=False)
class Labels:
    """A label vector, split into its classes and each row's class number."""

    marker: Any  # the value besides blanks that means unlabelled, or None
    classes: Array
    codes: Array  # positions in `classes`, and -1 for an unlabelled row


def resolve_labels(y: Any, unlabelled: Any) -> Labels:
    """Decide which value marks unlabelled rows, and number the classes.

    None, NaN, pd.NA and white space always mean unlabelled. With `unlabelled="auto"` and none of
    those present, so does -1, unless -1 and one other value are all the labels. Any other label
    that could be a marker is then refused.
    """
    y = label_vector(y)
    missing = _blanks(y)
    marker = unlabelled
    automatic = isinstance(unlabelled, str) and unlabelled == "auto"
    if automatic:
        marker = None
        if not missing.any():
            minus = _equal(y, -1)
            marker = None if minus.any() and len(set(y[~minus].tolist())) == 1 else -1
    elif np.ndim(unlabelled) != 0:
        raise InputError(f"unlabelled must be one label, None or 'auto', got {unlabelled!r}")
    known = is_labelled(y, marker)
    if not known.any():
        raise InputError("y has no labelled row: every entry is blank, NaN or the marker")
    values = plain_labels(y[known])
    if values.dtype.kind == "f" and np.isinf(values).any():
        raise InputError("y contains infinity; mark an unlabelled row with NaN")
    check_classification_targets(np.tile(values, 3))  # or it warns of many classes in few rows
    classes, inverse = np.unique(values, return_inverse=True)
    names = {spelt(label): label for label in classes.tolist()}
    if automatic and (word := possible_marker(names, bool(missing.any()))):
        raise InputError(
            f"the label {names[word]!r} may be a class or may mark unlabelled rows; pass "
            f"unlabelled={names[word]!r} if it marks them, or unlabelled=None if it is a class"
        )
    codes = np.full(len(y), -1)
    codes[known] = inverse
    return Labels(marker, classes, codes)


def label_vector(y: Any) -> Array:
    """y as a vector in which missing values are still missing, and integers still integers."""
    if y is None:
        raise InputError("fitting requires y to be passed, but the target y is None")
    if np.ma.isMaskedArray(y):
        y = np.where(np.ma.getmaskarray(y), np.array(None), y.data.astype(object))
    elif isinstance(y, list | tuple):
        y = np.array(y, dtype=object)
    elif hasattr(y, "iloc") and not isinstance(getattr(y, "dtype", None), np.dtype):
        y = y.astype(object)  # pandas' nullable and categorical types
    elif (
        not hasattr(y, "iloc") and hasattr(y, "null_count") and np.ndim(y) == 1
    ):  # polars' and Arrow's
        y = np.array(y.to_pylist() if hasattr(y, "to_pylist") else y.to_list(), dtype=object)
    y = np.asarray(y)
    return column_or_1d(y.astype(object) if y.dtype.kind == "T" else y, warn=True)


def is_labelled(y: Array, marker: Any) -> Array:
    """The mask of the rows that are neither blank nor the marker."""
    known = ~_blanks(y)
    if not _is_blank(marker):
        known[known] = ~_equal(y[known], marker)
    return known


def labelled_accuracy(predicted: Array, y: Any, marker: Any, sample_weight: Any) -> float:
    """The share of right predictions among the rows that have a label."""
    y = label_vector(y)
    check_consistent_length(predicted, y, sample_weight)
    known = is_labelled(y, marker)
    if not known.any():
        raise InputError("y has no labelled row to score; use cv=LabelledKFold() in a search")
    weights = None if sample_weight is None else np.asarray(sample_weight)[known]
    return float(accuracy_score(plain_labels(y[known]), predicted[known], sample_weight=weights))


def plain_labels(values: Array) -> Array:
    """Labels with no blanks among them, in a type that scikit-learn's metrics accept."""
    if values.dtype != object:
        return values
    texts = [isinstance(value, str) for value in values]
    if all(texts):
        return values
    if any(texts):
        raise InputError(
            f"y mixes text ({values[texts.index(True)]!r}) with other labels "
            f"({values[texts.index(False)]!r}); use one type, or name the marker of unlabelled "
            "rows with the parameter `unlabelled`"
        )
    return np.array(values.tolist())


def _is_blank(value: Any) -> bool:
    if is_null(value):
        return True
    return not value.strip() if isinstance(value, str | bytes) else bool(value != value)


def _blanks(y: Array) -> Array:
    if y.dtype.kind in "biuf":
        return np.asarray(y != y)
    return np.array([_is_blank(value) for value in y.tolist()], dtype=bool)


def _equal(y: Array, marker: Any) -> Array:
    """Return the mask of the labels that equal the marker.

    A numeric marker also matches its spelling as text, since NumPy turns -1 into '-1' in an array
    of strings.
    """
    spellings = {marker}
    if isinstance(marker, Real):
        spellings |= {str(marker), str(float(marker))}
    return np.array([value in spellings for value in y.tolist()], dtype=bool)
