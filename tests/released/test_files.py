"""One file of each format that release bf8c3a9 wrote opens whole, or is still written alike."""

import json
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

FOLDER = record.FIXTURES / "bf8c3a9"


@pytest.fixture(autouse=True)
def copies(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FOLDER, tmp_path / "files"))


@pytest.mark.parametrize("name", sorted(path.name for path in FOLDER.glob("solution-*")))
def test_a_solution_keeps_its_bracket(name):
    solution, stored = cvx2.load(name), np.load(name)
    assert solution.status == "optimal" and len(solution.history) == len(stored["history.gap"])
    for bound in ("lower_bound", "objective"):
        assert getattr(solution, bound) == pytest.approx(stored[bound], rel=1e-9)


@pytest.mark.parametrize("suffix", ["npz", "mat", "json"])
@pytest.mark.parametrize("name", ["plain", "options"])
def test_a_problem_is_the_same_in_each_format(name, suffix):
    problem = cvx2.load(f"problem-{name}.{suffix}")
    assert as_code(problem) == as_code(cvx2.load(f"solution-{name}.npz").problem)
    assert len(problem.options) == 4 * (name == "options")


@pytest.mark.parametrize("name", record.FITS)
def test_a_model_from_the_shell_predicts_as_it_did(name):
    record.command(f"predict model-{name}.npz table.csv --out now.csv")
    then, now = (pd.read_csv(path) for path in (f"predicted-{name}.csv", "now.csv"))
    pd.testing.assert_frame_equal(now, then)


def test_a_model_from_python_predicts_as_it_did():
    rows = pd.DataFrame(record.X, columns=[*"abc"])
    now = cvx2.CVX2Classifier.load("model-python.npz").predict(rows)
    np.testing.assert_array_equal(now[:9], record.CLASSES[:9])


def test_data_cells_and_runs_are_resumed():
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
def test_a_report_keeps_its_fields(name, words):
    if "csdp" in words and not shutil.which("csdp"):
        pytest.skip("needs CSDP, which .ci/run installs")
    printed = record.command(words)
    now = json.loads(printed if "--json" in words else Path("report.json").read_text())
    assert keys(json.loads(Path(f"{name}.json").read_text())) <= keys(now)


def test_the_export_has_the_same_sizes_and_right_sides():
    record.command("export xor-4 now.dat-s")
    then, now = (Path(name).read_text().splitlines() for name in ("xor-4.dat-s", "now.dat-s"))
    assert then[:6] == now[:6]
