import warnings

import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import euclidean_distances, polynomial_kernel, rbf_kernel

from cvx2 import InputError, Problem, SizeError
from cvx2.core.inputs import fit_inputs
from cvx2.estimators.convex import CVX2Classifier

ALL = {"center": True, "scale": True, "constant": True}
rng = np.random.default_rng(0)
X, NEW = rng.normal(2, 3, (12, 4)), rng.normal(2, 3, (5, 4))


def grams(X, new, **options):
    inputs, Z = fit_inputs(X, **options)
    pair = (Z @ Z.T, inputs.transform(new) @ Z.T) if inputs.explicit else (Z, inputs.transform(new))
    return np.vstack([K.toarray() if sparse.issparse(K) else K for K in pair])


def test_kernels_are_scikit_learns():
    both, width = np.vstack([X, NEW]), 1 / (4 * X.var())
    assert np.allclose(grams(X, NEW), both @ X.T)
    assert np.allclose(grams(X, NEW, kernel="rbf"), rbf_kernel(both, X, width))
    assert np.allclose(grams(X, NEW, kernel="rbf", kernel_gamma="auto"), rbf_kernel(both, X))
    poly = grams(X, NEW, kernel="poly", degree=2, coef0=0.5, kernel_gamma=0.3)
    assert np.allclose(poly, polynomial_kernel(both, X, 2, 0.3, 0.5))


def test_features_are_centred_scaled_and_end_in_a_constant():
    _, Z = fit_inputs(X, **ALL)
    assert np.allclose(Z.mean(axis=0), [0, 0, 0, 0, 1])
    assert (Z[:, :4] ** 2).sum(axis=1).mean() == pytest.approx(1)


@pytest.mark.parametrize("off", [None, *ALL])
def test_kernel_space_agrees_with_feature_space(off):
    options = {name: name != off for name in ALL}
    expected = grams(X, NEW, **options)
    assert np.allclose(grams(X, NEW, explicit=False, **options), expected)
    assert np.allclose(grams(X, NEW, kernel=lambda A, B: A @ B.T, **options), expected)
    assert np.allclose(grams(X @ X.T, NEW @ X.T, kernel="precomputed", **options), expected)


@pytest.mark.parametrize("width", [6, 300])
@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_sparse_agrees_with_dense(width, standardize, kernel):
    A, B = (sparse.random_array((n, width), density=0.2, rng=n).tocsr() for n in (12, 5))
    options = {"kernel": kernel, "kernel_gamma": 0.01, "standardize": standardize, **ALL}
    expected = grams(A.toarray(), B.toarray(), **options)
    assert np.allclose(grams(A, B, **options), expected)
    assert np.allclose(grams(A, B.toarray(), **options), expected)
    assert np.allclose(grams(A.toarray(), B, **options), expected)


def test_centring_never_densifies_a_wide_sparse_matrix():
    wide = sparse.random_array((20, 10**6), density=1e-4, rng=0)
    inputs, Z = fit_inputs(wide, **ALL)
    assert Z.shape == (20, 20) and sparse.issparse(inputs.rows)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
def test_identical_rows_leave_only_the_constant(kernel):
    same = np.full((7, 3), 0.1)
    assert np.allclose(grams(same, same, kernel=kernel, standardize=True, **ALL), 1)


@pytest.mark.parametrize("factor", [1e-170, 1e90])
def test_the_unit_of_the_data_does_not_matter(factor):
    assert np.allclose(grams(X * factor, NEW * factor, **ALL), grams(X, NEW, **ALL))


def test_centring_a_flat_single_precision_kernel_leaves_it_valid():
    K = rbf_kernel(rng.normal(size=(60, 2)), gamma=1e-4).astype(np.float32)
    _, Z = fit_inputs(K, kernel="precomputed", **ALL)
    assert Problem.from_kernel(Z, np.arange(60) % 2).t == 60


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (X, {"kernel": "gauss"}, "kernel must be one of"),
        (X, {"kernel_gamma": -1}, "kernel_gamma"),
        (X, {"kernel_gamma": "wide"}, "kernel_gamma"),
        (X, {"degree": 1.5}, "degree"),
        (X, {"coef0": np.nan}, "coef0"),
        (X, {"center": "yes"}, "center"),
        (X, {"kernel": "precomputed"}, "square"),
        (X @ X.T, {"kernel": "precomputed", "standardize": True}, "has none"),
        (euclidean_distances(X), {"kernel": "precomputed", **ALL}, "not distances"),
        (X, {"kernel": lambda a, b: 1.0}, "two matrices"),
    ],
)
def test_bad_settings_are_named(data, options, message):
    with pytest.raises(InputError, match=message):
        fit_inputs(data, **options)


def test_a_huge_kernel_is_refused_before_it_is_formed():
    with pytest.raises(SizeError, match="fewer rows"):
        fit_inputs(np.zeros((200_000, 1)), kernel="rbf")


def test_only_the_certificate_warning_changes_its_category():
    def other(progress):
        warnings.warn("other", RuntimeWarning, stacklevel=1)

    with pytest.warns() as caught:
        CVX2Classifier(tol=1e-9, time_limit=0).fit(np.eye(90), [0, 1] * 45, callback=other)
    assert [item.category for item in caught] == [RuntimeWarning, ConvergenceWarning]
