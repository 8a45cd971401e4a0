import json
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from scipy.io import savemat

from cvx2 import InputError, Problem, SizeError, Solution, fast, oracle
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


def test_a_mat_file_that_is_cut_anywhere_is_refused(tmp_path):
    path = tmp_path / "p.mat"
    blobs(3, loss="softmax", sample_weight=[1, 2, 3], class_weight=[1, 2]).save(path)
    whole, old = path.read_bytes(), (FIXTURES / "bf8c3a9" / "problem-options.mat").read_bytes()
    before_the_options = old[: old.index(b"loss") - 44]
    for cut in (before_the_options, *(whole[:length] for length in range(0, len(whole), 4))):
        path.write_bytes(cut)
        with pytest.raises(InputError):
            Problem.load(path)
    path.write_bytes(before_the_options)
    with pytest.raises(InputError, match="it was cut"):
        Problem.load(path)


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


def plain_file(path, **fields):
    fields = {"X": BASE.X, "y": BASE.y} | fields
    if path.suffix == ".json":
        path.write_text(json.dumps({name: np.asarray(v).tolist() for name, v in fields.items()}))
    else:
        savemat(path, fields) if path.suffix == ".mat" else np.savez(path, **fields)
    return path


@pytest.mark.parametrize("suffix", [".npz", ".mat", ".json"])
def test_no_setting_of_a_plain_file_is_ignored_silently(suffix, tmp_path):
    path = tmp_path / f"p{suffix}"
    for name in ("Alpha", "alfa", "gama", "nClasses", "sample_weights"):
        with pytest.raises(InputError, match=f"field '{name}'"):
            Problem.load(plain_file(path, **{name: 3.0}))
    with pytest.warns(UserWarning, match="ignoring lambda"):
        Problem.load(plain_file(path, **{"lambda": 3.0}))
    with pytest.raises(InputError, match="counted from 1"):
        Problem.load(plain_file(path, y=1 + np.arange(9) % 2))
    assert Problem.load(plain_file(path, y=1 + np.arange(9) % 2, n_classes=3)).n_classes == 3


@pytest.mark.parametrize("suffix", [".npz", ".mat"])
def test_entries_are_counted_before_they_are_read(suffix, tmp_path, monkeypatch):
    path = plain_file(tmp_path / f"p{suffix}", X=np.zeros((9, 100), np.int8))
    monkeypatch.setattr("cvx2.core.limits.ARRAY_ENTRIES", 800)
    with pytest.raises(SizeError, match="entries in"):
        Problem.load(path)


def test_a_very_wide_problem_is_refused_by_whatever_needs_its_width(tmp_path):
    wide = Problem(sparse.csr_array((np.ones(2), [0, 10**12], [0, 1, 2])), [0, 1])
    for call in (oracle.solve, fast.solve, lambda problem: problem.save(tmp_path / "p.mat")):
        with pytest.raises(SizeError):
            call(wide)


@pytest.mark.parametrize("name", ["X", "y", "k", "alpha", "n_classes", "sample_weight"])
def test_an_integer_too_large_for_a_double_is_named(name):
    huge = {"X": [[10**400], [0]], "y": [10**400, 0], "sample_weight": [10**400, 1]}
    with pytest.raises(InputError, match=name):
        Problem(**{"X": np.eye(2), "y": [0, 1]} | {name: huge.get(name, 10**400)})
