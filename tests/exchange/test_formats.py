"""Problems out and N back in, in every format, and `cvx2 check` and `cvx2 export` on them."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from scipy.io import loadmat, savemat

from cvx2 import InputError, Problem, SizeError, check, fast
from cvx2.cli import main
from cvx2.exchange import read_kernel, read_problem, write_problem
from cvx2.testing import instances
from cvx2.testing.failures import as_code

FIXTURES = Path(__file__).parents[1] / "fixtures"
INSTANCE = instances.load("three-classes-k2-12")
PROBLEM, BEST = INSTANCE.problem, INSTANCE.solution.N
PAIR = Problem([[0.5], [-1.0]], [0, 1], alpha=0.25, beta=3.0, gamma=2.0, k=2, n_classes=3)
HALF = np.array([[2, 0.5], [0.5, 2]])
needs_csdp = pytest.mark.skipif(
    shutil.which("csdp") is None, reason="CSDP is not installed (Debian: coinor-csdp)"
)


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("kind", ["npz", "mat", "json"])
@pytest.mark.parametrize(
    "problem",
    [PROBLEM, Problem([[0.1]], [0], n_classes=4), Problem.from_kernel(np.eye(2) / 3, [0, -1])],
    ids=["features", "one point", "kernel"],
)
def test_a_problem_survives_each_format_to_the_last_bit(problem, kind):
    write_problem(problem, f"p.{kind}")
    assert as_code(read_problem(f"p.{kind}")) == as_code(problem)


def test_sparse_X_is_sparse_in_a_mat_file_and_dense_in_json():
    problem = Problem(sparse.eye_array(3, 5), [0, 1, -1])
    for name in ("p.mat", "p.json"):
        write_problem(problem, name)
    assert (read_problem("p.mat").X != problem.X).nnz == 0
    assert np.array_equal(read_problem("p.json").X, problem.X.toarray())


def test_a_mat_file_holds_doubles_and_a_column_of_labels():
    write_problem(PAIR, "p.mat")
    fields = loadmat("p.mat", mat_dtype=True)
    assert fields["y"].shape == (2, 1)
    assert all(fields[name].dtype == float for name in ("X", "y", "k", "n_classes"))


@pytest.mark.parametrize("kind", ["mat", "json"])
def test_the_first_version_of_each_format_still_opens(kind):
    assert as_code(read_problem(FIXTURES / f"problem-v1.{kind}")) == as_code(PAIR)


def test_the_sdpa_file_is_still_that_of_its_first_version():
    write_problem(PAIR, "p.dat-s")
    ours, kept = (
        Path(p).read_text().splitlines() for p in ("p.dat-s", FIXTURES / "lifted-v1.dat-s")
    )
    assert ours[:6] == kept[:6]
    # The sign of the factor of K is LAPACK's choice.
    assert np.allclose(np.abs(np.loadtxt(ours[6:])), np.abs(np.loadtxt(kept[6:])))
    assert check(PAIR, read_kernel(FIXTURES / "lifted-v1.sol", PAIR), tol=1e-6)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"X": [[1]], "y": [0], "format": "cvx2.problem", "version": 3}', "up to version 2"),
        ('{"X": [[1]]}', "no field 'y'"),
        ('{"X": [[1], [2, 3]], "y": [0, 1]}', "cannot read a problem from p.json"),
        ('{"X": [[1]], "y": [0], "alhpa": 3}', "alhpa"),
        ("[1, 2]", "must be an object"),
        ("{", "not valid JSON.*line 1"),
    ],
)
def test_a_bad_problem_file_is_named(text, cause):
    Path("p.json").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_problem("p.json")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("N.csv", "2,0.5\n0.5,2\n"),
        ("N.CSV", '\ufeff"2", 0.5,\r\n\r\n5e-1,2.0,\r\n,,\r\n'),
        ("N.csv", "2;0,5\n0,5;2\n"),
        ("N.tsv", "2\t0.5\n0.5\t2"),
        ("N.txt", "# from Octave, with a comma\n   2.0e+00   5.0e-01\n   5.0e-01   2.0e+00\n"),
        ("N.json", "[[2, 0.5], [0.5, 2]]"),
        ("N.json", '{"seconds": 3, "N": [[2, 0.5], [0.5, 2]]}'),
    ],
)
def test_N_is_read_from_text_as_people_write_it(name, text):
    Path(name).write_bytes(text.encode())
    assert np.array_equal(read_kernel(name, PAIR), HALF)


def test_N_is_read_from_binary_files():
    np.save("a.npy", np.asfortranarray(HALF, dtype=np.float32))
    np.savez("b.npz", HALF)
    np.savez("c.npz", N=HALF, seconds=3)
    savemat("d.mat", {"N": sparse.csc_array(HALF), "H": 1})
    savemat("e.mat", {"kernel": HALF})
    for name in ("a.npy", "b.npz", "c.npz", "d.mat", "e.mat"):
        assert np.array_equal(read_kernel(name, PAIR), HALF)
    INSTANCE.solution.save("s.npz")
    assert np.array_equal(read_kernel("s.npz", PROBLEM), BEST)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("N.csv", b"2,0.5\n", r"shape \(2, 2\).*got \(1, 2\)"),
        ("N.csv", b"2,nan\n0.5,2\n", "NaN"),
        ("N.csv", b"a,b\n2,0.5\n0.5,2\n", "'a'.*no header"),
        ("N.csv", b"2,0.5\n0.5\n", "number of columns"),
        ("N.csv", b"#N/A,0.5\n0.5,2\n", "'#N/A'"),
        ("N.csv", b"", "empty"),
        ("N.npy", b"2,0.5\n0.5,2\n", r"numpy\.save"),
        ("N.mat", b"# Created by Octave\n" * 9, "-v7"),
        ("N.npz", b"PK\x03\x04", "truncated"),
        ("N.json", b'{"H": 1, "W": 2}', r"no variable N \(found: H, W\)"),
        ("N.sol", b"1 2 3\n", "has 3 numbers"),
        ("N.sol", (FIXTURES / "lifted-v1.sol").read_bytes().partition(b"\n2 2 ")[0], "ends before"),
        ("N.xlsx", b"PK", r"suffix: N is read from \.npy, \.csv"),
    ],
)
def test_a_bad_N_gets_one_line_naming_the_file_and_the_cause(name, content, cause, capsys):
    PAIR.save("p.npz")
    Path(name).write_bytes(content)
    assert main(["check", "p.npz", name]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert name in line and re.search(cause, line)


def test_a_pickle_is_never_loaded():
    np.save("N.npy", HALF.astype(object))
    with pytest.raises(InputError, match="Python objects"):
        read_kernel("N.npy", PAIR)


@pytest.mark.slow
def test_the_exit_status_of_check_is_its_outcome(capsys):
    PROBLEM.save("p.npz")
    np.savetxt("best.csv", BEST, delimiter=",")
    np.save("poor.npy", 2 * np.eye(12))
    fast.solve(PROBLEM, tol=0.1).save("loose.npz")
    assert main(["check", "p.npz", "best.csv", "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed["optimal"] and printed["feasible"] and printed["gap"] < 1e-3
    assert printed["objective"] == pytest.approx(INSTANCE.optimum.upper)
    assert main(["check", "p.npz", "poor.npy"]) == 1
    assert "not optimal: F(N) >=" in capsys.readouterr().out
    assert main(["check", "p.npz", "best.csv", "--solution", "loose.npz"]) == 3
    assert "undecided" in capsys.readouterr().out
    assert main(["check", "p.npz", "missing.npy"]) == main(["check", "p.npz"]) == 2


@pytest.mark.slow
@needs_csdp
@pytest.mark.parametrize(
    "name", ["iris-20", "three-classes-k2-12", "binding-8", "zero-features-5", "singular-kernel-10"]
)
def test_csdp_finds_the_certified_optimum_of_the_export_and_its_N_passes(name):
    instance = instances.load(name)
    instance.problem.save("p.npz")
    assert main(["export", "p.npz", "p.dat-s"]) == 0
    done = subprocess.run(["csdp", "p.dat-s", "p.sol"], capture_output=True, text=True, check=True)
    value = float(re.search(r"Primal objective value: (\S+)", done.stdout)[1])
    assert -value == pytest.approx(instance.optimum.upper, rel=1e-6)
    assert main(["check", "p.npz", "p.sol", "--tol", "1e-6"]) == 0


def test_the_export_keeps_to_the_sdpa_grammar():
    write_problem(PROBLEM, "p.dat-s")
    lines = [line for line in Path("p.dat-s").read_text().splitlines() if line[0] != '"']
    constraints, blocks = (int(line.split()[0]) for line in lines[:2])
    sizes = np.array(lines[2].split(), dtype=int)
    assert blocks == len(sizes) == 2 and len(lines[3].split()) == constraints
    matrix, block, i, j = places = np.loadtxt(lines[4:], usecols=range(4), dtype=int).T
    assert set(matrix) == set(range(constraints + 1))
    assert ((i >= 1) & (i <= j) & (j <= np.abs(sizes[block - 1]))).all()
    assert (i == j)[sizes[block - 1] < 0].all()
    assert np.unique(places, axis=1).shape == places.shape


def test_export_refuses_to_overwrite_its_input_or_write_gigabytes():
    PAIR.save("p.npz")
    assert main(["export", "p.npz", "p.npz"]) == main(["export", "p.npz", "p.lp"]) == 2
    with pytest.raises(SizeError, match="lines of an SDP"):
        write_problem(Problem(np.ones((3000, 1)), np.arange(3000) % 2), "big.dat-s")
    assert [path.name for path in Path().iterdir()] == ["p.npz"]


@pytest.mark.parametrize("form", ["standard", "lmi"])
def test_no_comment_of_the_export_is_longer_than_sdpa_allows(form):
    problem = Problem(np.eye(12), np.arange(12) % 11, k=10**9, affinity=np.full((12, 12), 1e-7 / 3))
    write_problem(problem, "long.dat-s", form=form)
    lines = Path("long.dat-s").read_text().splitlines()
    assert max(len(line) for line in lines if line.startswith('"')) <= 75
