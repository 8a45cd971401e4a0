"""CSRL and LM-K."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.datasets import make_multilabel_classification
from sklearn.metrics import f1_score

from cvx2 import InputError, SizeError, family
from cvx2.family import MultilabelProblem, OutputKernelClassifier
from reference.family import multilabel as reference
from tests.family import support
from tests.family.support import generators, points, value, weights

polynomials = st.sampled_from([(0.5, 0.5), (0, 0, 1), (1, 2, 1)])


@st.composite
def data(draw):
    X, rng = draw(points(1, 8)), draw(generators)
    Y = (rng.random((len(X), draw(st.integers(1, 4)))) < 0.5).astype(float)
    Y[0] = draw(st.sampled_from([Y[0].copy(), 0, 1]))  # rows all on and all off are legal
    return X, Y, draw(weights)


def polynomial(mu):
    return lambda A, B: sum(w * (A @ B.T) ** (d + 1) for d, w in enumerate(mu))


@given(data())
def test_csrl_agrees_with_its_primal_and_with_lmk_for_the_linear_kernel(data):
    X, Y, a = data
    claimed = reference.csrl(X, Y, a).solve()
    support.assert_agrees_with_oracle(MultilabelProblem(X, Y, alpha=a), claimed)
    assert reference.lmk(X, Y, a, polynomial([1])).solve() == pytest.approx(claimed, 1e-6, 1e-7)
    all_atoms = MultilabelProblem(X, Y, alpha=a, output_kernel=polynomial([1]))
    assert value(all_atoms) == pytest.approx(claimed, 1e-6, 1e-7)


@given(data(), polynomials)
def test_the_compact_form_agrees_with_the_talks(data, mu):
    X, Y, a = data
    claimed = reference.lmk(X, Y, a, polynomial(mu)).solve()
    support.assert_agrees_with_oracle(MultilabelProblem(X, Y, alpha=a, output_kernel=mu), claimed)


@given(data(), polynomials, st.integers(0, 3))
def test_an_early_stop_has_valid_bounds(data, mu, rounds):
    problem = MultilabelProblem(*data[:2], alpha=data[2], output_kernel=mu)
    support.assert_early_stops_are_valid(problem, rounds)


@given(data(), polynomials)
def test_lmk_costs_at_least_csrl(data, mu):
    X, Y, a = data
    csrl = family.solve(MultilabelProblem(X, Y, alpha=a), tol=1e-6)
    assert value(MultilabelProblem(X, Y, alpha=a, output_kernel=mu)) >= csrl.lower_bound - 1e-9


@given(data(), polynomials, generators)
def test_permuting_labels_permutes_the_weights(data, mu, rng):
    (X, Y, a), found = data, []
    order = rng.permutation(Y.shape[1])
    for labels in (Y, Y[:, order]):
        problem = MultilabelProblem(X, labels, alpha=a, output_kernel=mu)
        found.append(problem.label_weights(family.solve(problem, tol=1e-9).primal))
    np.testing.assert_allclose(found[0][:, order], found[1], atol=1e-3)


def test_label_scores_are_those_of_the_csrl_primal():
    X, Y = make_multilabel_classification(20, 5, n_classes=3, random_state=0)
    problem, statement = MultilabelProblem(X, Y), reference.csrl(X, Y, 1.0)
    statement.solve()
    found = problem.label_weights(family.solve(problem, tol=1e-9).primal)
    np.testing.assert_allclose(found, statement["W"] - statement["u"][:, None], atol=1e-3)


def test_the_scale_of_the_output_kernel_changes_nothing():
    X, Y = make_multilabel_classification(20, 5, n_classes=3, random_state=0)
    kernels = [(0.5, 0.5), (4, 4), polynomial((3, 3))]
    first, *rest = (OutputKernelClassifier(output_kernel=k, tol=1e-8).fit(X, Y) for k in kernels)
    for model in rest:
        np.testing.assert_allclose(
            model.decision_function(X), first.decision_function(X), atol=1e-3
        )


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        ("rbf", "zero on disjoint"),
        (lambda A, B: (A @ B.T + 1) ** 2, "zero on disjoint"),
        (lambda A, B: -(A @ B.T), "positive on label sets that overlap"),
        (lambda A, B: (A @ B.T > 0) * 1.0, "not positive semidefinite"),
        (lambda A, B: 1.0, "two matrices"),
        ((1, -1), "at least 0"),
        ((0, 0), "not all 0"),
        ("poly", "weights"),
    ],
)
def test_an_inadmissible_output_kernel_is_refused(kernel, message):
    with pytest.raises(InputError, match=message):
        MultilabelProblem(np.eye(2), [[1, 1, 0], [0, 1, 1]], output_kernel=kernel)


@pytest.mark.parametrize("kernel", ["linear", (0.5, 0.5)])
def test_the_estimator_learns_labels_from_dense_or_sparse_data(kernel):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 4))
    Y = (X @ rng.normal(size=(4, 5)) > 0.5).astype(int)
    model = OutputKernelClassifier(alpha=0.1, kernel="linear", output_kernel=kernel)
    predicted = model.fit(X[:100], Y[:100]).predict(X[100:])
    assert f1_score(Y[100:], predicted, average="micro") > 0.9
    model.fit(sparse.csr_array(X[:100]), sparse.csr_array(Y[:100]))
    assert (model.predict(X[100:]) == predicted).mean() > 0.995


def test_soft_labels_and_too_many_atoms_are_refused():
    with pytest.raises(InputError, match=r"Y\[1, 0\] is 0.5"):
        OutputKernelClassifier().fit(np.eye(2), [[1, 0], [0.5, 1]])
    Y = np.random.default_rng(0).integers(2, size=(2000, 40))
    with pytest.raises(SizeError, match="atoms"):
        MultilabelProblem(np.ones((2000, 1)), Y, output_kernel=(0.5, 0.5))


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{}, {"output_kernel": (0.5, 0.5), "kernel": "rbf"}])
def test_scikit_learns_checks(settings):
    support.assert_passes_scikit_learns_checks(OutputKernelClassifier(**settings))


def test_the_learned_threshold_turns_few_labels_on_and_the_counted_one_mends_f1():
    X, Y = make_multilabel_classification(700, random_state=0)
    learned, counted = (
        OutputKernelClassifier(threshold=rule).fit(X[:200], Y[:200]).predict(X[200:])
        for rule in ("learned", "count")
    )
    assert learned.sum() < 0.7 * Y[200:].sum() and counted.sum() == pytest.approx(
        Y[200:].sum(), 0.1
    )
    assert f1_score(Y[200:], counted, average="micro") > 0.05 + f1_score(
        Y[200:], learned, average="micro"
    )
