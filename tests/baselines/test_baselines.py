from itertools import pairwise

import numpy as np
import pytest
from sklearn.datasets import make_blobs, make_moons
from sklearn.svm import SVC, LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from cvx2 import InputError
from cvx2.baselines import (
    LabelSpreadingClassifier,
    LabelSwitchingSVM,
    MultiSwitchSVM,
    SupervisedSVM,
)
from cvx2.baselines.transductive import _swaps

TRANSDUCTIVE = [LabelSwitchingSVM, MultiSwitchSVM]
ALL = [SupervisedSVM, LabelSpreadingClassifier, *TRANSDUCTIVE]


def hide(y, keep):
    return np.where(np.arange(len(y)) < keep, y, -1)


def two_bands():
    """Two horizontal bands, with one label each, placed so as to suggest a slanted border."""
    rng = np.random.default_rng(0)
    y = np.arange(80) % 2
    X = np.column_stack([rng.uniform(-1.4, 1.4, 80), 2.0 * y - 1 + 0.1 * rng.standard_normal(80)])
    X[:2] = [[-1.4, -1], [1.4, 1]]
    return X, y


@parametrize_with_checks([kind() for kind in ALL])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_the_supervised_svm_is_svc_on_the_labelled_rows(kernel):
    X, y = make_moons(80, noise=0.2, random_state=0)
    model = SupervisedSVM(C=3.0, kernel=kernel, kernel_gamma=2.0).fit(X, hide(y, 30))
    expected = SVC(C=3.0, kernel=kernel, gamma=2.0).fit(X[:30], y[:30]).predict(X)
    assert np.array_equal(model.transduction_, expected)


def test_label_spreading_follows_the_moons_from_six_labels():
    X, y = make_moons(200, noise=0.04, random_state=0)
    model = LabelSpreadingClassifier(kernel_gamma=50.0, alpha=0.9).fit(X, hide(y, 6))
    assert np.array_equal(model.transduction_, y)


@pytest.mark.parametrize("kind", TRANSDUCTIVE)
def test_unlabelled_rows_move_the_border_into_the_gap(kind):
    X, y = two_bands()
    assert (SupervisedSVM(C=10.0).fit(X, hide(y, 2)).transduction_ != y).mean() > 0.15
    model = kind(C=10.0, unlabelled_weight=10.0).fit(X, hide(y, 2))
    assert np.array_equal(model.transduction_, y)


def test_with_every_label_the_two_are_the_hinge_and_squared_hinge_svms():
    X, y = make_moons(60, noise=0.3, random_state=1)
    squared = LinearSVC(C=2.0, dual=False, intercept_scaling=1e3, tol=1e-12)  # a free intercept
    for ours, theirs in [
        (LabelSwitchingSVM, SVC(kernel="linear", C=2.0)),
        (MultiSwitchSVM, squared),
    ]:
        found = ours(C=2.0).fit(X, y).decision_function(X)
        assert found == pytest.approx(theirs.fit(X, y).decision_function(X), abs=1e-2)


@pytest.mark.parametrize(("kind", "power"), [(LabelSwitchingSVM, 1), (MultiSwitchSVM, 2)])
def test_swaps_keep_the_balance_and_lower_the_objective(kind, power):
    trainings = []

    class Recorded(kind):
        def _weights(self, K, signs, costs):
            weights, b = super()._weights(K, signs, costs)
            losses = np.maximum(0, 1 - signs * (K @ weights + b)) ** power
            trainings.append((costs[-1], weights @ K @ weights / 2 + costs @ losses, signs.copy()))
            return weights, b

    X, y = two_bands()
    Recorded(C=10.0, unlabelled_weight=10.0).fit(X, hide(y, 2))
    steps = [(a, b) for a, b in pairwise(trainings[1:]) if a[0] == b[0]]
    assert steps
    for before, after in steps:
        assert after[1] < before[1]
        assert (after[2] > 0).sum() == 40
    most = max((before[2] != after[2]).sum() for before, after in steps)
    assert most == 2 if kind is LabelSwitchingSVM else most > 2


def test_the_worst_pair_is_swapped_first():
    outputs = np.array([-0.2, -0.9, 0.5, 0.8, 0.1, 0.0, 3.0])
    signs = np.array([1, 1, 1, -1, -1, -1, 1])
    assert _swaps(outputs, signs, 1).tolist() == [1, 3]
    assert _swaps(outputs, signs, None).tolist() == [1, 3, 0, 4]


@pytest.mark.parametrize("kind", ALL)
def test_three_named_classes_with_blanks(kind):
    X, y = make_blobs(90, centers=[[0, 3], [3, -2], [-3, -2]], cluster_std=0.4, random_state=0)
    names = np.array(["ash", "elm", "oak"], dtype=object)[y]
    model = kind().fit(X, np.where(np.arange(90) < 30, names, None))
    assert np.array_equal(model.transduction_, names)
    assert np.array_equal(model.predict(X + 0.01), names)


@pytest.mark.parametrize("kind", TRANSDUCTIVE)
@pytest.mark.parametrize("name", ["C", "unlabelled_weight"])
def test_a_cost_must_be_positive(kind, name):
    with pytest.raises(InputError, match=name):
        kind(**{name: 0}).fit(*two_bands())
