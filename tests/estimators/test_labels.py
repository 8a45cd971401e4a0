import numpy as np
import pandas as pd
import pytest

from cvx2 import InputError
from cvx2.estimators import LabelledKFold
from cvx2.estimators.labels import resolve_labels

nan = float("nan")


@pytest.mark.parametrize(
    ("y", "option", "marker", "classes", "codes"),
    [
        ([0, 1, -1], "auto", -1, [0, 1], [0, 1, -1]),
        ([0, 1, 1], "auto", -1, [0, 1], [0, 1, 1]),
        ([-1, 1, -1], "auto", None, [-1, 1], [0, 1, 0]),
        ([-1, 0, 0], "auto", None, [-1, 0], [0, 1, 1]),
        ([-1, 0, 1, None], None, None, [-1, 0, 1], [0, 1, 2, -1]),
        (np.array([-1, 1, nan]), "auto", None, [-1, 1], [0, 1, -1]),
        (["a", "b", -1], "auto", -1, ["a", "b"], [0, 1, -1]),
        (np.array(["a", "b", -1]), "auto", -1, ["a", "b"], [0, 1, -1]),
        (np.array(["a", "-1"]), "auto", None, ["-1", "a"], [1, 0]),
        (["b", nan, "", None, pd.NA, "a"], "auto", None, ["a", "b"], [1, -1, -1, -1, -1, 0]),
        (np.array(["b", "", "a"]), "auto", None, ["a", "b"], [1, -1, 0]),
        (pd.Series([3, None, 5], dtype="Int64"), "auto", None, [3, 5], [0, -1, 1]),
        (pd.Series(["x", None, "y"], dtype="category"), "auto", None, ["x", "y"], [0, -1, 1]),
        (pd.Series(["x", None, "y"], dtype="string"), "auto", None, ["x", "y"], [0, -1, 1]),
        (pd.Series([True, None, False], dtype="boolean"), "auto", None, [False, True], [1, -1, 0]),
        (np.ma.array([1, 2, 3], mask=[0, 0, 1]), "auto", None, [1, 2], [0, 1, -1]),
        ([-1, 0, 1], None, None, [-1, 0, 1], [0, 1, 2]),
        ([-1, 0, 1, nan], 0, 0, [-1, 1], [0, -1, 1, -1]),
        (["a", "?", "b", None], "?", "?", ["a", "b"], [0, -1, 1, -1]),
    ],
)
def test_the_marker_rule(y, option, marker, classes, codes):
    labels = resolve_labels(y, option)
    assert (labels.marker, labels.classes.tolist(), labels.codes.tolist()) == (
        marker,
        classes,
        codes,
    )


def test_integers_stay_integers_beside_blanks():
    for y in ([3, None, 5], pd.Series([3, None, 5], dtype="Int64")):
        assert resolve_labels(y, "auto").classes.dtype.kind == "i"


@pytest.mark.parametrize(
    ("y", "message"),
    [([None, nan], "no labelled row"), (["a", 1, 2], "mixes text"), ([0.5, 1.5], "continuous")],
)
def test_unusable_labels_are_named(y, message):
    with pytest.raises(ValueError, match=message):
        resolve_labels(y, "auto")


@pytest.mark.parametrize("y", [np.array(["a", "b", nan]), [-1, 0, 1, None], ["a", "b", "?"]])
def test_a_label_that_may_be_a_marker_is_refused(y):
    with pytest.raises(InputError, match="may be a class or may mark unlabelled rows"):
        resolve_labels(y, "auto")


def test_folds_test_each_labelled_row_once_and_train_on_all_the_rest():
    y = ["a", None, "b"] * 6
    folds = list(LabelledKFold(3).split(np.zeros((18, 1)), y))
    assert sorted(np.concatenate([test for _, test in folds])) == [i for i in range(18) if y[i]]
    for train, test in folds:
        assert sorted(y[i] for i in test) == ["a", "a", "b", "b"] and len(train) == 14
    with pytest.raises(InputError, match="number of labelled rows"):
        list(LabelledKFold(13).split(np.zeros((18, 1)), y))
