"""`cvx2 instances` and `cvx2 bench`."""

import json
import shlex
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest

import cvx2
from cvx2.cli import main
from cvx2.core.files import kept_record
from cvx2.testing import instances
from cvx2.testing.benchmark import Result, named_peer
from cvx2.testing.scores import shifted_geometric_mean


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def python(name, code):
    return f"{name}={shlex.join([sys.executable, '-S', '-c', code])} {{problem}} {{out}}"


def test_the_library_is_listed_and_exported_with_its_optima(capsys):
    assert main(["instances", "xor-4*", "svm-10", "--ladder", "9", "--out", "set"]) == 0
    names = [line.split()[0] for line in capsys.readouterr().out.splitlines()]
    assert names == ["name", "xor-4", "xor-40", "svm-10", "ladder-0-9"]
    for row in json.loads(Path("set/index.json").read_text())["instances"]:
        solution = cvx2.solve(cvx2.load(f"set/{row['name']}.npz"))
        assert solution.lower_bound <= row["upper"] <= solution.objective * (1 + 1e-7)
    assert main(["instances", "--max-points", "4", "--out", "sdp", "--format", "dat-s"]) == 0
    assert {path.name for path in Path("sdp").iterdir()} == {"xor-4.dat-s", "index.json"}


def test_a_ladder_is_seeded_and_a_name_serves_as_a_path(capsys):
    assert main(["export", "ladder-3-12", "p.json"]) == main(["solve", "xor-4"]) == 0
    assert np.array_equal(cvx2.load("p.json").X, instances.ladder(12, seed=3).X)
    assert not np.array_equal(cvx2.load("p.json").X, instances.ladder(12, seed=4).X)
    for words in (["solve", "xor-5"], ["solve", "ladder-0-99999999"], ["instances", "none*"]):
        assert main(words) == 2


@pytest.mark.slow
def test_a_benchmark_judges_stops_reports_and_resumes(capsys):
    counted = "import sys; open('runs.txt', 'a').write('x'); open(sys.argv[2], 'w').write('%s')"
    solvers = ["cvx2", "scs", python("lazy", counted % r"1 0 0 0\n0 1 0 0\n0 0 1 0\n0 0 0 1")]
    solvers += [python("slow", "import time; time.sleep(60)"), python("broken", "1/0")]
    words = ["bench", "xor-4", "--time-limit", "1.5", "--out-format", "txt"]
    words += [word for solver in solvers for word in ("--solver", solver)]
    assert main(words) == 0
    first = capsys.readouterr().out
    cvx2_, scs, lazy, slow, broken = json.loads(Path("bench-output/report.json").read_text())[
        "runs"
    ]
    assert cvx2_["error"] < 1e-6 and scs["error"] < 1e-3 < lazy["error"]
    assert slow["mishap"].startswith("timed out") and broken["mishap"].startswith("crashed")
    assert Path("bench-output/profile.png").stat().st_size > 1e4
    assert main(words) == 0
    assert capsys.readouterr().out == first and Path("runs.txt").read_text() == "x"
    assert main(["bench", "--solver", "no-such-solver"]) == 2


def test_the_mean_is_geometric_after_the_shift():
    assert shifted_geometric_mean(np.array([0.0, 3.0])) == pytest.approx(1.0)


def test_a_saved_run_of_version_1_still_opens():
    saved = kept_record(Path(__file__).parents[1] / "fixtures" / "run-v1.json", "run", Result)
    assert saved == Result("csdp", "xor-4", 4, 0.01, 2e-9)


@pytest.mark.unix
def test_names_are_plain_text_and_a_changed_program_is_run_again(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("N.npy", np.eye(4))
    words = ["bench", "xor-4", "--out", "."]
    for name in ("a|b", "<b>x", "v$1_$2", "_mine"):
        Path(name).write_text('#!/bin/sh\ncp N.npy "$2"\n')
        Path(name).chmod(0o755)
        words += ["--solver", f"'./{name}' {{problem}} {{out}}"]
    assert main(words) == 0 and Path("profile.png").exists()
    page = Path("report.md").read_text()
    assert all(f"| {name} " in page for name in (r"a\|b", r"\<b\>x", r"v\$1\_\$2", r"\_mine"))
    Path("_mine").write_text("#!/bin/sh\nfalse\n")
    assert main(words) == 0 and len(list(Path("runs").iterdir())) == 5


@pytest.mark.parametrize("name", ["scs", "clarabel"])
def test_a_saved_run_is_keyed_on_the_solvers_own_version(name):
    assert version(name) in named_peer(name, 1.0, "npz", None).identity.split()


@pytest.mark.slow
def test_each_solver_is_run_on_both_forms_and_the_better_is_reported():
    solvers = ["cvx2", "clarabel", "cvxpy:SCS"]
    assert main(["bench", "--ladder", "9", *(f"--solver={name}" for name in solvers)]) == 0
    runs = [kept_record(path, "run", Result) for path in Path("bench-output/runs").iterdir()]
    assert len(runs) == 5 and all(run.passes(1e-3) and run.cpu_seconds > 0 for run in runs)
    for shown in json.loads(Path("bench-output/report.json").read_text())["runs"]:
        assert Result(**shown).rank == min(r.rank for r in runs if r.solver == shown["solver"])
    assert Path("bench-output/ladder.png").stat().st_size > 1e4
