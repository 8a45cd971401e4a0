"""TJB2, M3L and PairRank against their statements in CVXPY, and LOC2's start from the classes."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import log_softmax
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC

from cvx2 import InputError, LOC2Classifier
from cvx2.baselines import LatentClassClassifier
from cvx2.baselines.latent_class import _softmax_fit, best_kernel, relaxed_cost
from cvx2.family.baselines import M3LClassifier, OneAgainstRestSVM, PairRankClassifier
from reference.family import baselines as reference
from tests.estimators.data import hidden, xor
from tests.family.support import generators

RAW = {"center": False, "scale": False, "constant": False}
weights = st.sampled_from([0.1, 1.0, 5.0])


@pytest.mark.parametrize("kind", [M3LClassifier, PairRankClassifier])
@given(generators, weights, st.integers(2, 4))
def test_the_value_and_the_scores_are_the_statements(kind, rng, a, L):
    X, Y = rng.normal(size=(9, 3)), rng.integers(2, size=(9, L))
    model, C = kind(alpha=a, tol=1e-7, **RAW).fit(X, Y), 2.0 * Y - 1
    if kind is M3LClassifier:
        statement = reference.m3l(X, Y, a, (np.eye(L) + C.T @ C / 9) / 2)
    else:
        statement = reference.pair_rank(X, Y, a)
    assert model.bracket_.upper == pytest.approx(statement.solve(), 1e-6)
    scores = X @ statement["W"]
    expected = scores if kind is M3LClassifier else scores[:, :L] - scores[:, L:]
    np.testing.assert_allclose(model.decision_function(X), expected, atol=2e-2)


def test_an_svm_for_each_label_is_scikit_learns():
    X = np.random.default_rng(0).normal(size=(30, 3))
    Y = np.column_stack([X[:, :2] > 0, np.ones(30)]).astype(int)
    ours = OneAgainstRestSVM(alpha=0.5, **RAW).fit(X, Y)
    theirs = OneVsRestClassifier(SVC(kernel="linear", C=2)).fit(X, Y[:, :2])
    np.testing.assert_allclose(
        ours.decision_function(X)[:, :2], theirs.decision_function(X), atol=1e-6
    )
    assert ours.predict(-X)[:, 2].all()


@given(generators, weights)
def test_the_relaxation_of_tjb2_brackets_its_statement(rng, a):
    Q = relaxed_cost(rng.normal(size=(10, 3)), hidden(np.arange(10) % 2, 6), a, 4)
    (N, bracket), value = best_kernel(Q, 1e-4, 3000), -reference.latent_kernel(Q).solve()
    assert bracket.gap <= 1e-4 and bracket.lower - 1e-6 <= value <= bracket.upper + 1e-6
    assert N.min() >= 0 and np.allclose(N.diagonal(), 1) and np.linalg.eigvalsh(N)[0] > -1e-12


def test_its_cost_is_the_second_order_term_of_ems_objective():
    rng, (t, h, a), y = np.random.default_rng(0), (12, 3, 0.3), hidden(np.arange(12) % 2, 8)
    X, step = rng.normal(size=(t, 2)), rng.normal(size=(t, h))
    Z = np.column_stack([X, np.ones(t)])

    def objective(xi):
        W, counts = np.zeros((3, h)), xi[:8].T @ np.eye(2)[y[:8]]
        for _ in range(5):
            W = _softmax_fit(Z, xi, a, W)
        table = np.vdot(counts, np.log(counts / counts.sum(axis=1, keepdims=True)))
        return (
            np.vdot(xi, log_softmax(Z @ W, axis=1) - np.log(xi))
            - a * np.sum(W[:-1] ** 2) / 2
            + table
        )

    D = 5e-3 * (step - step.mean(axis=1, keepdims=True))
    uniform = np.full((t, h), 1 / h)
    change = (objective(uniform + D) + objective(uniform - D)) / 2 - objective(uniform)
    assert change == pytest.approx(h / 2 * np.vdot(D @ D.T, relaxed_cost(X, y, a, h)), rel=0.02)


@pytest.mark.parametrize(
    "model",
    [LatentClassClassifier(), *(LOC2Classifier(init="classes", n_starts=2, k=k) for k in (1, 2))],
)
def test_a_good_start_learns_xor(model):
    (X, truth), (new, sides) = xor(60), xor(100, seed=1)
    assert model.fit(X, hidden(truth, 40)).score(new, sides) > 0.95


def test_starting_from_the_classes_generalises_where_random_codes_are_only_memorised():
    y = np.arange(80) % 2
    X = np.random.default_rng(0).normal(size=(80, 150)) + 0.5 * y[:, None]
    errors = [
        np.mean(LOC2Classifier(init=init, n_starts=2).fit(X, hidden(y, 40)).transduction_ != y)
        for init in ("classes", "random")
    ]
    assert errors[0] < errors[1] / 2
    with pytest.raises(InputError, match="at least 4 units"):
        LOC2Classifier(init="classes", k=2, n_units=3).fit(X, y)
