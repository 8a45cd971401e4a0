"""The input-kernel and output-kernel identities of the SVMs and logistic regression."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import entr
from sklearn.datasets import load_iris, make_circles
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from cvx2 import InputError, family
from cvx2.family import (
    InputKernelSVC,
    KernelLogisticRegression,
    LogisticProblem,
    MulticlassProblem,
    MulticlassSVC,
    SVMProblem,
)
from reference.family import supervised as reference
from tests.family import support
from tests.family.support import generators, points, value, weights

KINDS = {"hinge": MulticlassProblem, "logistic": LogisticProblem}
losses = st.sampled_from(list(KINDS))
ESTIMATORS = [InputKernelSVC, MulticlassSVC, KernelLogisticRegression]


@st.composite
def labelled(draw):
    X, rng = draw(points(2, 8)), draw(generators)
    return X, np.append([0, 1], rng.integers(4, size=len(X) - 2)), draw(weights)


@given(points(1), generators, weights)
def test_the_svms_feature_kernel_and_dual_forms_are_one_value(X, rng, a):
    y, K = rng.choice([-1.0, 1.0], len(X)), X @ X.T
    problem = SVMProblem(X, y, alpha=a)
    found = support.assert_agrees_with_oracle(problem, reference.svm(X, y, a).solve()).objective
    others = [
        reference.svm_kernel_form(K, y, a).solve(),
        reference.svm_dual(K, y, a).solve(),
        value(SVMProblem.from_kernel(K, y, alpha=a)),
        value(SVMProblem(support.rotated(X), y, alpha=a)),
    ]
    np.testing.assert_allclose(others, found, rtol=support.AGREEMENT)


@given(points(1), generators, weights)
def test_the_svms_weights_need_the_labels_and_alpha(X, rng, a):
    solution = family.solve(SVMProblem(X, rng.choice([-1, 1], len(X)), alpha=a), tol=1e-9)
    np.testing.assert_allclose(solution.primal, X.T @ solution.dual / a, atol=1e-3)


@given(labelled(), losses)
def test_the_multiclass_value_depends_on_the_output_kernel_alone(data, loss):
    X, y, a = data
    problem = KINDS[loss](X, y, alpha=a)
    N = problem.Y @ problem.Y.T
    claimed = reference.multiclass_output_form(X, N, a, loss).solve(tol_gap_abs=1e-10)
    solution = support.assert_agrees_with_oracle(problem, claimed)

    O = problem.output_form(solution.dual).clip(0)
    np.testing.assert_allclose(O.sum(axis=1), 1)
    gain = len(y) - np.vdot(O, N) if loss == "hinge" else np.sum(entr(O) - O * np.log(N.sum(1)))
    A = X.T @ (np.eye(len(y)) - O)
    assert gain - np.vdot(A @ N, A) / (2 * a) == pytest.approx(solution.lower_bound, 1e-6)


@given(labelled(), losses, st.integers(0, 3))
def test_an_early_stop_has_valid_bounds(data, loss, rounds):
    support.assert_early_stops_are_valid(KINDS[loss](*data[:2], alpha=data[2]), rounds)


@given(labelled(), losses, generators)
def test_renaming_classes_changes_nothing(data, loss, rng):
    X, y, a = data
    renamed = KINDS[loss](X, rng.permutation(9)[y], alpha=a)  # which leaves some numbers unused
    assert value(renamed) == pytest.approx(value(KINDS[loss](X, y, alpha=a)), 2e-7)


@pytest.mark.parametrize("Y", [[[0.7, 0.3], [0.2, 0.8]], [[1, 0, 0], [0, 1, 0]]])
def test_soft_labels_or_an_empty_class_break_the_slides_identity(Y):
    X, Y = np.array([[1.0], [0.5]]), np.array(Y, dtype=float)
    by_kernel = reference.multiclass_output_form(X, Y @ Y.T, 1.0, "logistic").solve()
    assert (
        abs(reference.multiclass(X, Y, 1.0, "logistic").solve() - by_kernel)
        > 10 * support.AGREEMENT
    )


@pytest.mark.parametrize(
    ("kind", "y", "message"),
    [
        (SVMProblem, [0, 1], "-1 and 1"),
        (MulticlassProblem, [0.5, 1], "soft"),
        (LogisticProblem, np.eye(2), "one-hot"),
        (LogisticProblem, [3, 3], "one class"),
    ],
)
def test_bad_labels_are_refused(kind, y, message):
    with pytest.raises(InputError, match=message):
        kind(np.eye(2), y)


def test_the_estimators_match_scikit_learns_own():
    X, y = load_iris(return_X_y=True)
    plain = {"center": False, "scale": False, "constant": False, "tol": 1e-9}
    exact = {"fit_intercept": False, "tol": 1e-9, "max_iter": 10**6}
    pairs = [
        (InputKernelSVC, LinearSVC(loss="hinge", **exact), y == 2),
        (MulticlassSVC, LinearSVC(multi_class="crammer_singer", **exact), y),
        (KernelLogisticRegression, LogisticRegression(**exact), y),
    ]
    for ours, theirs, labels in pairs:
        found, expected = (m.fit(X, labels).decision_function(X) for m in (ours(**plain), theirs))
        np.testing.assert_allclose(found, expected, atol=5e-3)


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_an_rbf_kernel_separates_rings(kind):
    X, y = make_circles(120, noise=0.05, factor=0.4, random_state=0)
    assert kind(kernel="rbf").fit(X[:60], y[:60]).score(X[60:], y[60:]) == 1


@pytest.mark.slow
@pytest.mark.parametrize("kind", ESTIMATORS)
def test_scikit_learns_checks(kind):
    support.assert_passes_scikit_learns_checks(kind())
