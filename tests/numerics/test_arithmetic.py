"""The building blocks of every allowance, against rational arithmetic."""

import operator
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from cvx2 import InputError
from cvx2.checking.rational import exact
from cvx2.core.validation import validated_kernel
from cvx2.numerics import margins
from cvx2.numerics.ball import Ball
from cvx2.numerics.data import Features, Kernel, kernel_radius
from cvx2.numerics.definite import proves_psd, top_eigenvalue_above
from tests.numerics.support import generators, is_psd, scalings
from tests.soak import regimes


def scattered(rng, *shape):
    return rng.standard_normal(shape) * 10 ** rng.uniform(-20, 20, shape) ** rng.integers(2)


def contains(ball, truth):
    return np.all(exact(ball.lower) <= truth) and np.all(truth <= exact(ball.upper))


@pytest.mark.parametrize("combine", [operator.add, operator.sub, operator.mul, operator.matmul])
@given(generators)
def test_a_ball_holds_the_exact_result_of_a_chain_of_operations(combine, rng):
    A, B, C = scattered(rng, 3, 4, 4)
    found = combine(Ball(A) @ B - A @ B, Ball(C) / 3 + A)  # the first operand is all cancellation
    truth = combine(exact(A) @ exact(B) - exact(A @ B), exact(C) / 3 + exact(A))
    assert contains(found, truth)
    assert contains(found.sum(axis=0), truth.sum(axis=0)) and contains(found.sum(), truth.sum())


def test_a_ball_is_narrow_and_an_exact_zero_stays_one():
    x = np.full(10, 0.1)
    assert 0 < (Ball(x) @ x).upper - (Ball(x) @ x).lower < 1e-15
    assert (Ball(0 * x) @ x).upper == 0 < (Ball(np.array([1e-200])) * 1e-200).upper


@pytest.mark.parametrize("form", ["dense", "sparse", "kernel"])
@given(generators, scalings)
def test_products_with_the_data_are_within_their_stated_errors(form, rng, regime):
    X = regimes.points(rng, regime, 5)
    K, L = exact(X) @ exact(X).T, scattered(rng, 5, 5)
    data = {
        "dense": Features(X),
        "sparse": Features(sparse.csr_array(X)),
        "kernel": Kernel(X @ X.T),
    }[form]
    gram, error = data.dual_gram(L)
    truth = exact(L).T @ K @ exact(L)
    off = exact(np.triu(gram) + np.triu(gram, 1).T) - truth
    assert all(is_psd(exact(error * np.eye(5)) + side * off) for side in (1, -1))
    assert contains(data.dual_norm(L), truth.trace())


@given(generators)
def test_only_what_is_exactly_psd_is_proved_so(rng):
    for root in rng.standard_normal((8, 6, 5)):
        S = root @ root.T  # singular, so that rounding decides
        assert is_psd(exact(S)) or not proves_psd(S.copy(), 0.0)
    assert proves_psd(S + 1e-12 * np.eye(6), 0.0) and not proves_psd(S + 1e-12 * np.eye(6), 2e-12)


@given(generators, st.sampled_from([None, -1e9, 0.0]))
def test_an_eigenvalue_bound_does_not_rest_on_its_estimate(rng, estimate):
    S = scattered(rng, 5, 5)
    S += S.T
    assert is_psd(exact(top_eigenvalue_above(S, 0.0, estimate) * np.eye(5)) - exact(S))


@given(generators)
def test_margins_between_codes_are_rounded_up(rng):
    H, X, W = rng.standard_normal((6, 3)), scattered(rng, 6, 4), scattered(rng, 4, 3)
    products = exact(X) @ exact(W) @ exact(H).T
    truth = products - products.diagonal()[:, None]
    largest = [np.delete(row, j).max() for j, row in enumerate(truth)]
    assert (exact(margins.code_margins_above(Ball(X) @ W, H)) >= largest).all()


@given(generators)
def test_the_mass_that_a_row_moves_is_exactly_at_most_one(rng):
    M = rng.dirichlet(np.ones(7), 7) * (1 - np.eye(7))
    moved = margins.elsewhere(M / M.sum(axis=1, keepdims=True), np.eye(7))
    assert all(1 - Fraction(1, 10**13) < mass <= 1 for mass in exact(moved).sum(axis=1))


@given(generators, scalings)
def test_a_kernel_computed_in_double_precision_is_kept_as_given(rng, regime):
    X = regimes.points(rng, regime, 9)
    np.testing.assert_array_equal(validated_kernel("K", X @ X.T), X @ X.T)


@given(generators, st.sampled_from([np.float32, np.float64]))
def test_a_single_precision_kernel_moves_by_no_more_than_its_rounding(rng, stored_as):
    X = rng.standard_normal((20, 5)) * [1e3, 1e2, 1, 1, 0.1] * 10 ** rng.uniform(-5, 5, (20, 1))
    given_K = (X @ X.T).astype(np.float32).astype(stored_as)
    K, lengths = validated_kernel("K", given_K), np.linalg.norm(X, axis=1)
    assert (np.abs(K - given_K) <= 2 * np.finfo(np.float32).eps * np.outer(lengths, lengths)).all()
    assert is_psd(exact(K) + np.diag(exact(K.diagonal() * kernel_radius(20))))
    np.testing.assert_array_equal(validated_kernel("K", K), K)


def test_a_large_point_does_not_hide_an_indefinite_block():
    K = np.array([[1e16, 0, 0], [0, 1, 2], [0, 2, 1]])
    with pytest.raises(InputError, match="indefinite"):
        validated_kernel("K", K)
