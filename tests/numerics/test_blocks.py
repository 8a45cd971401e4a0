import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy.optimize import rosen, rosen_der

from cvx2.fast.first_order.pattern import Pattern, top_entries
from cvx2.numerics.arrays import least_product, project_rows, unit_rows
from cvx2.numerics.lbfgs import minimise
from cvx2.numerics.spectral import lobpcg


@given(
    arrays(float, array_shapes(min_dims=2, max_dims=2), elements=st.floats(-10, 10)), st.booleans()
)
def test_a_projection_has_no_vertex_at_an_acute_angle(Z, at_most):
    X = project_rows(Z, at_most=at_most)
    assert X.min() >= 0
    sums = X.sum(axis=1)
    assert (sums <= 1 + 1e-12).all() if at_most else np.allclose(sums, 1)
    best_vertex = (Z - X).max(axis=1, initial=0.0 if at_most else -np.inf)
    assert (best_vertex <= ((Z - X) * X).sum(axis=1) + 1e-10).all()


def test_masked_entries_stay_zero():
    mask = np.array([[True, False, True], [False, False, False]])
    np.testing.assert_allclose(project_rows(np.ones((2, 3)), mask), [[0.5, 0, 0.5], [0, 0, 0]])


def test_lbfgs_follows_a_curved_valley():
    x = minimise(lambda x: (rosen(x), rosen_der(x)), np.full(4, -0.5), steps=200)
    np.testing.assert_allclose(x, 1, atol=1e-6)


def test_an_exact_preconditioner_needs_one_step():
    d = np.logspace(0, 8, 9)
    x = minimise(
        lambda x: (x @ (d * x) / 2, d * x), np.ones(9), steps=1, precondition=lambda g: g / d
    )
    np.testing.assert_array_equal(x, 0)


@pytest.mark.parametrize("t", [20, 200, 1600])  # one size for each way of multiplying
def test_a_pattern_agrees_with_the_dense_matrix(t):
    rng = np.random.default_rng(t)
    A, B = rng.standard_normal((2, t, 3))
    full = A @ B.T
    own = np.arange(t) * (t + 1)
    pattern = Pattern(t, top_entries(A, B, full.max(axis=1), 10, own))
    np.testing.assert_array_equal(
        pattern.sparse(pattern.placed(own, np.ones(t))).toarray(), np.eye(t)
    )
    values = pattern.products(A, B)
    np.testing.assert_allclose(values, full.take(pattern.flat), atol=1e-13)
    assert np.isin(full.argmax(axis=1) + t * np.arange(t), pattern.flat).all()
    M = pattern.sparse(values).toarray()
    np.testing.assert_allclose(pattern.multiply(values, B, A), (M @ B, M.T @ A), atol=1e-9)
    projected = pattern.project(values, np.ones(t), pattern.placed(own, np.ones(t)))
    np.testing.assert_allclose(projected, project_rows(full, M != 0).take(pattern.flat), atol=1e-12)


def test_a_row_of_a_pattern_is_as_long_as_it_needs():
    A, B = np.random.default_rng(0).standard_normal((2, 500, 3))
    floor = np.sort(A @ B.T, axis=1)[np.arange(500), np.repeat([-1, -15], 250)]
    pattern = Pattern(500, top_entries(A, B, floor, 2, np.zeros(0, int)))
    assert np.isin(np.flatnonzero(floor[:, None] < A @ B.T), pattern.flat).all()
    assert np.bincount(pattern.rows)[:250].mean() < 4


@pytest.mark.parametrize("spread", [0.1, 0.5, 3.0])
def test_the_least_product_misses_no_pair(spread):
    H = unit_rows(1 + spread * np.random.default_rng(0).standard_normal((400, 3)))
    assert least_product(H, 0.1) == pytest.approx(min(0.1, (H @ H.T).min()))


@pytest.mark.parametrize("n", [5, 12, 300])
def test_lobpcg_rises_to_the_top_eigenvalues(n):
    rng = np.random.default_rng(0)
    B, d = rng.normal(size=(n, 6)) / np.sqrt(n), np.exp(rng.normal(size=n))
    S, start = B @ B.T - np.diag(d), rng.normal(size=(n, 4))
    true = np.linalg.eigvalsh(S)[:-5:-1]
    (rough, _), (values, V) = (lobpcg(S.__matmul__, start, 1 / d, steps) for steps in (1, 150))
    assert (
        (rough <= true + 1e-12).all()
        and np.allclose(values, true)
        and np.allclose(S @ V, V * values, atol=1e-6)
    )
