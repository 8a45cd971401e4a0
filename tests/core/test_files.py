from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

from cvx2 import InputError, Problem, Solution, fast
from cvx2.core.files import atomic_write
from tests.two_layer.support import assert_certified, blobs

FIXTURES = Path(__file__).parents[1] / "fixtures"
BASE = blobs(9, m=3, alpha=0.3, beta=2.0, gamma=0.7, k=2)
SETTINGS = {name: getattr(BASE, name) for name in ("alpha", "beta", "gamma", "k", "n_classes")}
FORMS = {
    "dense": BASE,
    "sparse": Problem(sparse.csr_array(BASE.X), BASE.y, **SETTINGS),
    "kernel": Problem.from_kernel(BASE.X @ BASE.X.T, BASE.y, **SETTINGS),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_saved_solution_comes_back_whole_and_can_be_rechecked(form, tmp_path):
    solution = fast.solve(FORMS[form], tol=1e-6)
    solution.save(tmp_path / "no-suffix")
    again = Solution.load(tmp_path / "no-suffix")
    assert_certified(again)
    for name in ("objective", "lower_bound", "status", "history", "tol", "method", "relaxed"):
        assert getattr(again, name) == getattr(solution, name)
    np.testing.assert_array_equal(again.N, solution.N)
    assert repr(again.problem) == repr(solution.problem)


@pytest.mark.parametrize("form", FORMS)
def test_a_saved_problem_comes_back_whole(form, tmp_path):
    problem = FORMS[form]
    problem.save(tmp_path / "p.npz")
    again = Problem.load(tmp_path / "p.npz")
    assert repr(again) == repr(problem)
    np.testing.assert_array_equal(again.y, problem.y)
    name = "K" if form == "kernel" else "X"
    assert type(getattr(again, name)) is type(getattr(problem, name))
    assert abs(getattr(again, name) - getattr(problem, name)).max() == 0


def test_version_1_files_still_open():
    problem = Problem.load(FIXTURES / "problem-v1.npz")
    solution = Solution.load(FIXTURES / "solution-v1.npz")
    assert repr(problem) == repr(solution.problem) == repr(BASE)
    assert_certified(solution)
    assert solution.objective == pytest.approx(fast.solve(problem, tol=1e-7).objective, rel=2e-6)


def test_a_plain_npz_is_a_problem(tmp_path):
    np.savez(tmp_path / "p.npz", X=BASE.X, y=BASE.y, alpha=0.5, k=2.0, notes="ignored")
    problem = Problem.load(tmp_path / "p.npz")
    assert (problem.alpha, problem.beta, problem.k) == (0.5, 1.0, 2)


def test_every_truncation_is_refused(tmp_path):
    whole = (FIXTURES / "problem-v1.npz").read_bytes()
    for length in range(0, len(whole), 97):
        (tmp_path / "cut.npz").write_bytes(whole[:length])
        with pytest.raises(InputError, match="truncated"):
            Problem.load(tmp_path / "cut.npz")


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"weights": np.ones(3)}, "no field 'X'"),
        ({"X": np.array([{}], dtype=object), "y": [0]}, "pickled"),
        ({"X": BASE.X, "K": BASE.X, "y": BASE.y}, "both X and K"),
        ({"X": BASE.X, "y": BASE.y, "alpha": [1, 2]}, "single value"),
        ({"format": "cvx2.problem", "version": 99}, "upgrade"),
        ({"format": "cvx2.solution", "version": 1}, "cvx2.solution"),
    ],
)
def test_foreign_files_name_their_cause(fields, cause, tmp_path):
    np.savez(tmp_path / "p.npz", **fields)
    with pytest.raises(InputError, match=cause):
        Problem.load(tmp_path / "p.npz")


def test_a_failed_write_leaves_the_old_file(tmp_path):
    target = tmp_path / "kept"
    target.write_bytes(b"old")
    with pytest.raises(OSError, match="disk full"), atomic_write(target) as stream:
        stream.write(b"half")
        raise OSError("disk full")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]
