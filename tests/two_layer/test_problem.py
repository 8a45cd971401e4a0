import copy
import subprocess
import sys

import numpy as np
import pytest
from scipy import sparse

from cvx2 import InputError, Problem, SizeError, fast
from tests.two_layer.support import assert_overlap, blobs

X = np.array([[0.0, 1.0], [1.0, 0.0], [1.0, 1.0]])
Y = [0, 1, -1]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"X": np.where(X, X, np.nan)}, "NaN or infinity"),
        ({"X": np.where(X, X, np.inf)}, "NaN or infinity"),
        ({"X": sparse.csr_array(np.where(X, X, np.nan))}, "NaN or infinity"),
        ({"X": X * 1e200}, "rescale"),
        ({"X": X[:, 0]}, "one row per point"),
        ({"X": X[:0], "y": []}, "one row per point"),
        ({"X": X.astype(complex)}, "real numbers"),
        ({"X": X.astype(str)}, "real numbers"),
        ({"X": [[1, 2], [3], [4, 5]]}, "rectangular"),
        ({"X": np.ma.masked_equal(X, 0)}, "masked"),
        ({"y": [0, 1]}, r"shape \(3,\)"),
        ({"y": [-1, -1, -1]}, "no labelled point"),
        ({"y": [0, 0.5, 1]}, r"y\[1\] is 0.5"),
        ({"y": [0, -2, 1]}, r"y\[1\] is -2"),
        ({"y": [0, np.nan, 1]}, "-1 for an unlabelled point"),
        ({"y": ["a", "b", "a"]}, "class numbers"),
        ({"y": [0, 10**9, 1]}, "classes are past the limit"),
        ({"y": [0, 2, 1], "n_classes": 2}, "at least 3"),
        *[({name: bad}, name) for name in ("alpha", "beta", "gamma") for bad in (0, -1, np.nan)],
        ({"alpha": np.inf}, "alpha"),
        ({"alpha": 1e-200}, "alpha"),
        *[({"k": bad}, "k must be a positive integer") for bad in (0, -1, 1.5, True, "2", np.nan)],
    ],
)
def test_bad_input_names_its_cause(changes, cause):
    with pytest.raises(InputError, match=cause):
        Problem(**{"X": X, "y": Y} | changes)


@pytest.mark.parametrize(
    ("K", "cause"),
    [
        (np.triu(np.ones((3, 3))), "not symmetric"),
        (np.diag([1, 1, -1e-3]), "indefinite"),
        (-np.eye(3), "indefinite"),
        (1 - np.eye(3), "indefinite"),
        (X, "square"),
    ],
)
def test_bad_kernels_name_their_cause(K, cause):
    with pytest.raises(InputError, match=cause):
        Problem.from_kernel(K, Y)


def test_a_huge_kernel_is_refused_before_it_is_copied():
    with pytest.raises(SizeError, match="limit"):
        Problem.from_kernel(np.broadcast_to(1.0, (10**6, 10**6)), Y)


@pytest.mark.parametrize("stored_as", [np.float32, np.float64])
def test_a_kernel_indefinite_by_single_precision_rounding_is_repaired(stored_as):
    exact = blobs(14)
    single = exact.X.astype(np.float32)
    K = (single @ single.T).astype(stored_as)
    assert np.linalg.eigvalsh(K.astype(float))[0] < -1e-9
    problem = Problem.from_kernel(K, exact.y)
    assert np.linalg.eigvalsh(problem.K)[0] > -1e-13
    values = [fast.solve(each, tol=1e-7).objective for each in (problem, exact)]
    assert values[0] == pytest.approx(values[1], rel=1e-4)


def test_uint8_does_not_overflow():
    pixels = np.random.default_rng(0).integers(256, size=(6, 5), dtype=np.uint8)
    y = [0, 1, 0, 1, -1, -1]
    assert_overlap(
        fast.solve(Problem(pixels, y, alpha=1e4), tol=1e-7),
        fast.solve(Problem(pixels / 100, y, alpha=1), tol=1e-7),
    )


def test_a_problem_is_immutable_and_owns_its_data():
    mine = X.copy()
    problem = Problem(mine, Y)
    mine[0, 0] = 7
    assert problem.X[0, 0] == 0
    with pytest.raises(AttributeError, match="replace"):
        problem.alpha = 2
    for each in (problem, copy.deepcopy(problem)):
        for array in (each.X, each.y):
            with pytest.raises(ValueError, match="read-only"):
                array[0] = 1


def test_replace_validates_and_keeps_the_rest():
    problem = Problem(X, Y, beta=3, k=2, n_classes=4).replace(alpha=5, y=[1, -1, 0])
    assert (problem.alpha, problem.beta, problem.k, problem.n_classes) == (5, 3, 2, 4)
    assert problem.labelled.tolist() == [0, 2]
    with pytest.raises(InputError, match="alpha"):
        problem.replace(alpha=0)
    with pytest.raises(InputError, match="got Z"):
        problem.replace(Z=X)


def test_there_are_at_least_two_classes():
    assert Problem(X, [0, 0, -1]).n_classes == 2


def test_plus_and_minus_one_labels_are_refused_with_both_ways_out(tmp_path):
    with pytest.raises(InputError, match=r"\(y \+ 1\) // 2.*n_classes=2"):
        Problem(X, [1, -1, 1])
    Problem(X, [1, -1, 1], n_classes=2).save(tmp_path / "p.npz")
    assert Problem.load(tmp_path / "p.npz").labelled.tolist() == [0, 2]


def test_the_fast_path_imports_neither_cvxpy_nor_sklearn():
    code = "import sys, cvx2.fast; print(sorted({'cvxpy', 'sklearn'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
