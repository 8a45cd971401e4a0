"""Manifold learning with the partition regulariser."""

import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.spatial import procrustes
from scipy.spatial.distance import pdist
from sklearn.datasets import make_s_curve

from cvx2 import InputError, SizeError, family
from cvx2.family import ManifoldProblem, PartitionEmbedding
from cvx2.family.manifold.rounding import partition_loss, refined
from reference.family import manifold as reference
from tests.family import support
from tests.family.support import generators, points, value

dimensions = st.integers(1, 3)


@st.composite
def problems(draw):
    settings = {"n_neighbors": draw(st.integers(1, 5)), "alpha": 10 ** draw(st.floats(-4, 0))}
    X = draw(points(2, 12))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "the neighbour graph")
        return ManifoldProblem(X, join=True, **settings)


@given(problems())
def test_the_fast_solver_agrees_with_the_oracle(p):
    statement = reference.relaxation(p.t, p.edges, p.d, p.alpha)
    G = support.assert_agrees_with_oracle(p, statement.solve(tol_gap_abs=1e-11)).primal
    assert np.linalg.eigvalsh(G)[0] >= -1e-12 * G.trace()
    np.testing.assert_allclose(G.sum(axis=0), 0, atol=1e-12 * G.trace())


@given(problems(), st.integers(0, 3))
def test_an_early_stop_has_valid_bounds(problem, rounds):
    support.assert_early_stops_are_valid(problem, rounds)


@given(problems(), dimensions)
def test_the_bound_is_below_the_refined_loss_which_is_below_the_unrefined(problem, m):
    solution = family.solve(problem)
    G, (V, loss) = solution.primal, refined(problem, solution.primal, m)
    unrefined = partition_loss(problem, G, m)
    regulariser = reference.partition(G, m, problem.alpha)
    assert unrefined == pytest.approx(solution.objective + problem.alpha * G.trace() + regulariser)
    assert solution.lower_bound - 1e-12 <= loss <= unrefined
    assert V.shape == (problem.t, m)


@given(points(4), dimensions)
def test_minus_the_trace_is_below_the_regulariser_and_equal_up_to_rank_m(X, m):
    assert reference.partition(X @ X.T, m, 1.0) >= -np.sum(X**2) - 1e-9
    V = X[:, :m]
    assert reference.partition(V @ V.T, m, 1.0) == pytest.approx(-np.sum(V**2))


@given(generators, st.integers(1, 2))
def test_under_the_frobenius_loss_the_top_eigenvalues_grow_and_the_rest_shrink(rng, m):
    X, a = rng.normal(size=(3, 3)), 0.5
    values, vectors = np.linalg.eigh(K := X @ X.T)
    exact = vectors * np.sqrt(np.maximum(values + a * np.repeat([-1, 1], [3 - m, m]), 0))

    def objective(x):
        G = x.reshape(3, 3) @ x.reshape(3, 3).T
        return np.sum((G - K) ** 2) / 2 + reference.partition(G, m, a)

    assert objective(exact) == pytest.approx(minimize(objective, X.ravel()).fun, abs=1e-5)


def test_the_value_ignores_rigid_motions_scale_and_the_form_of_the_input():
    X = np.random.default_rng(0).normal(size=(15, 3))
    expected = pytest.approx(value(ManifoldProblem(X), 1e-6), 2e-6)
    assert value(ManifoldProblem(50 * support.rotated(X) + 3), 1e-6) == expected
    assert value(ManifoldProblem.from_kernel(X @ X.T), 1e-6) == expected


def test_an_s_curve_is_unrolled_in_its_own_units():
    X, along = make_s_curve(200, random_state=1)
    truth, model = np.column_stack([along, X[:, 1]]), PartitionEmbedding()
    found = model.fit_transform(X)
    assert procrustes(truth, found)[2] < 0.01
    assert pdist(found).mean() == pytest.approx(pdist(truth).mean(), 0.05)
    assert list(model.get_feature_names_out()) == ["partitionembedding0", "partitionembedding1"]


def test_a_disconnected_graph_is_refused_by_the_problem_and_joined_by_the_estimator():
    X = np.array([0, 1, 10, 11, 30, 31.0])[:, None]
    with pytest.raises(InputError, match="3 components"):
        ManifoldProblem(X, n_neighbors=1)
    with pytest.warns(UserWarning, match="joined"):
        model = PartitionEmbedding(1, n_neighbors=1, alpha=1e-6).fit(X)
    assert model.solution_.problem.edges.tolist() == [[i, i + 1] for i in range(5)]
    np.testing.assert_allclose(pdist(model.embedding_), pdist(X), atol=0.05)


def test_too_many_edges_are_refused():
    with pytest.raises(SizeError, match="edges"):
        ManifoldProblem(np.arange(200.0)[:, None], n_neighbors=100)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:the neighbour graph")
def test_scikit_learns_checks():
    support.assert_passes_scikit_learns_checks(PartitionEmbedding(n_neighbors=4))


@pytest.mark.parametrize("kernel", ["linear", "precomputed"])
def test_new_rows_land_between_their_neighbours(kernel):
    angles = np.linspace(0, 3, 49)
    X = np.column_stack([np.cos(angles), np.sin(angles)])
    seen, new = (X[::2], X[1::2]) if kernel == "linear" else (X[::2] @ X[::2].T, X[1::2] @ X[::2].T)
    model = PartitionEmbedding(1, n_neighbors=2, kernel=kernel).fit(seen)
    V = model.embedding_
    assert np.ptp(V) > 2.9
    np.testing.assert_allclose(model.transform(seen), V, atol=1e-9)
    np.testing.assert_allclose(model.transform(new), (V[1:] + V[:-1]) / 2, atol=1e-3)
