"""One file of each format that a release wrote opens whole, or is still written alike."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cvx2
from cvx2 import experiments
from cvx2.core.files import kept_record
from cvx2.experiments.table import as_json
from cvx2.testing.benchmark import Result
from cvx2.testing.failures import as_code
from tests.released import record


def stored_files(pattern):
    paths = [path for folder in record.RELEASES for path in sorted(folder.glob(pattern))]
    return pytest.mark.parametrize("path", paths, ids=lambda p: f"{p.parent.name}/{p.name}")


@pytest.fixture(params=record.RELEASES, ids=lambda folder: folder.name)
def in_a_release(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(request.param, tmp_path / "files"))


@stored_files("solution-*")
def test_a_solution_keeps_its_bracket(path):
    solution, stored = cvx2.load(path), np.load(path)
    assert solution.status == "optimal" and len(solution.history) == len(stored["history.gap"])
    for bound in ("lower_bound", "objective"):
        assert getattr(solution, bound) == pytest.approx(stored[bound], rel=1e-9)


@pytest.mark.parametrize("suffix", ["npz", "mat", "json"])
@pytest.mark.parametrize("name", ["plain", "options"])
def test_a_problem_is_the_same_in_each_format(in_a_release, name, suffix):
    problem = cvx2.load(f"problem-{name}.{suffix}")
    assert as_code(problem) == as_code(cvx2.load(f"solution-{name}.npz").problem)
    assert len(problem.options) == 4 * (name == "options")


@pytest.mark.parametrize("suffix", ["npz", "mat", "json"])
def test_a_negative_affinity_keeps_its_sign(suffix):
    problem = cvx2.load(record.FIXTURES / "0.3.0" / f"problem-signed.{suffix}")
    assert (problem.affinity[0, 5], problem.affinity[1, 4]) == (1, -1)


@stored_files("predicted-*.csv")
def test_a_model_from_the_shell_predicts_as_it_did(path, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(path.parent, tmp_path / "files"))
    record.command(f"predict {path.stem.replace('predicted', 'model')}.npz table.csv --out now.csv")
    pd.testing.assert_frame_equal(pd.read_csv("now.csv"), pd.read_csv(path))


@pytest.mark.parametrize(
    "entry", [name for name in record.stored_estimators() if ": file model-" in name]
)
def test_a_model_file_of_each_kind_gives_what_it_gave(entry):
    release, name = entry.split(": file ")
    then, new, expected = pickle.loads(record.stored_estimators()[entry])
    now = type(then).load(record.FIXTURES / release / name)
    record.assert_same_outputs(record.outputs(now, new), expected)


def test_a_model_from_python_predicts_as_it_did(in_a_release):
    rows = pd.DataFrame(record.X, columns=[*"abc"])
    now = cvx2.CVX2Classifier.load("model-python.npz").predict(rows)
    np.testing.assert_array_equal(now[:9], record.CLASSES[:9])


def test_data_cells_and_runs_are_resumed(in_a_release):
    tables = [record.toy_table()]
    cells = experiments.run_tables(tables, ".", "cells")
    saved = json.loads(Path("results.json").read_text())
    assert [cell.resumed for cell in cells.values()] == [True]
    assert as_json(tables, cells)["tables"] == saved["tables"]
    assert kept_record(Path("run.json"), "run", Result).passes(1e-6)


def keys(report):
    """Every path of names in a JSON report."""
    if isinstance(report, dict):
        return {(name, *rest) for name in report for rest in keys(report[name]) | {()}}
    return set().union(*map(keys, report)) if isinstance(report, list) else set()


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("instances", "instances xor-4 --json"),
        ("verify", "verify --solver csdp --cases library/xor-4 --json"),
        ("bench", "bench xor-4 --solver cvx2 --out ."),
    ],
)
def test_a_report_keeps_its_fields(in_a_release, name, words):
    if "csdp" in words and not shutil.which("csdp"):
        pytest.skip("needs CSDP, which .ci/run installs")
    printed = record.command(words)
    now = json.loads(printed if "--json" in words else Path("report.json").read_text())
    assert keys(json.loads(Path(f"{name}.json").read_text())) <= keys(now)


@stored_files("*.dat-s")
def test_the_export_has_the_same_sizes_and_right_sides(path, tmp_path):
    form = "lmi" if "lmi" in path.name else "standard"
    record.command(f"export xor-4 {tmp_path}/now.dat-s --form {form}")
    then, now = (each.read_text().splitlines() for each in (path, tmp_path / "now.dat-s"))
    assert then[0] == now[0]
    assert [x for x in then if x[0] not in '"*'][:4] == [x for x in now if x[0] not in '"*'][:4]
