import json
import shutil
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import numpy as np
import pytest

from cvx2 import Problem, fast
from cvx2.cli import main
from cvx2.experiments import run_tables
from cvx2.experiments.table import Measurement, Method, ResultTable, as_json, markdown

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture
def data(tmp_path):
    folder, rng = tmp_path / "data", np.random.default_rng(0)
    folder.mkdir()
    y = np.arange(120) % 2 * 2 - 1
    for name in ("letter", "liver"):
        np.savez(folder / f"{name}.npz", X=rng.standard_normal((120, 3)) + 2 * y[:, None], y=y)
    return folder


def toy(measure, settings=1, datasets=("letter", "liver")):
    return ResultTable(
        name="toy",
        title="A toy",
        datasets=datasets,
        methods=[Method(name="ours", measure=measure, settings=settings)],
        published={"ours": {"letter": 2.5}, "theirs": {"liver": 9.0}},
    )


def one_two_three(data):
    return Measurement([1.0, 2.0, 3.0], {"rows": len(data["X"])})


def reproduce(data, *words):
    return main(["reproduce", "--data", str(data), "--out", str(data.parent / "out"), *words])


@pytest.mark.slow
def test_a_quick_run_writes_both_reports_and_resumes(data, capsys):
    words = ("--quick", "--tables", "talk", "--datasets", "liver")
    assert reproduce(data, *words) == 0
    first = capsys.readouterr()
    assert first.err.count(" s)\n") == 11  # a line for each cell, with its time
    assert (data.parent / "out" / "paper-quick.md").read_text(encoding="utf-8") == first.out
    (table,) = json.loads((data.parent / "out" / "paper-quick.json").read_text())["tables"]
    means = {cell["method"]: cell["mean"] for cell in table["cells"]}
    assert len(means) == 11
    assert max(means["CVX2"], means["SVM1"]) < 10

    assert reproduce(data, *words) == 0
    second = capsys.readouterr()
    assert (second.out, second.err.count("saved earlier")) == (first.out, 11)


def test_the_published_figure_stands_beside_ours(data, tmp_path):
    tables = [toy(one_two_three)]
    lines = markdown(tables, run_tables(tables, data, tmp_path / "cells")).splitlines()
    cells = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines[4:6]]
    assert cells == [["ours", "2.0 ± 0.6 (2.5)", "2.0 ± 0.6"], ["theirs, not run", "", "(9.0)"]]


def test_an_interrupted_run_keeps_its_finished_cells(data, tmp_path):
    calls = []

    def measure(arrays):
        calls.append(1)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return one_two_three(arrays)

    with pytest.raises(KeyboardInterrupt):
        run_tables([toy(measure)], data, tmp_path / "cells")
    cells = run_tables([toy(measure)], data, tmp_path / "cells")
    assert ([cell.resumed for cell in cells.values()], len(calls)) == ([True, False], 3)


def test_a_solve_that_stopped_short_stays_on_record(data, tmp_path):
    def measure(arrays):
        fast.solve(Problem(np.eye(2), [0, 1]), time_limit=0)
        return one_two_three(arrays)

    for _run in ("first", "resumed"):
        cells = run_tables([toy(measure)], data, tmp_path / "cells")
        (warning,) = as_json([toy(measure)], cells)["tables"][0]["cells"][0]["warnings"]
        assert warning.startswith("stopped (time_limit)")


def test_a_warning_from_another_library_stays_on_record(data, tmp_path):
    def measure(arrays):
        warnings.warn("no convergence", stacklevel=1)
        return one_two_three(arrays)

    cells = run_tables([toy(measure)], data, tmp_path / "cells")
    assert [cell.warnings for cell in cells.values()] == 2 * [["no convergence"]]


def test_cells_in_threads_leave_the_shared_warning_filters_alone(data, tmp_path):
    seen = []

    def measure(arrays):
        seen.append(list(warnings.filters))
        return one_two_three(arrays)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(run_tables, [toy(measure)], data, tmp_path / "cells").result()
    assert seen == 2 * [warnings.filters]


@pytest.mark.parametrize("change", ["settings", "data", "damage"])
def test_a_stale_or_damaged_cell_is_measured_again(data, tmp_path, change):
    run_tables([toy(one_two_three)], data, tmp_path / "cells")
    if change == "data":
        np.savez(data / "liver.npz", X=np.eye(2), y=[0, 1])
    if change == "damage":
        next((tmp_path / "cells").glob("*liver*")).write_text('{"values": [1')
    table = toy(one_two_three, settings=2 if change == "settings" else 1)
    cells = run_tables([table], data, tmp_path / "cells")
    assert not cells["toy", "ours", "liver"].resumed
    assert cells["toy", "ours", "letter"].resumed == (change != "settings")


def test_version_1_files_are_still_read_and_written(tmp_path):
    shutil.copytree(FIXTURES / "reproduce-v1", tmp_path, dirs_exist_ok=True)
    tables = [toy(None, datasets=["letter"])]
    cells = run_tables(tables, tmp_path, tmp_path / "cells")
    saved = json.loads((tmp_path / "results.json").read_text())
    assert as_json(tables, cells)["tables"] == saved["tables"]
    assert saved["tables"][0]["cells"][0]["standard_error"] == pytest.approx(3**-0.5)


def test_dask_gives_the_same_table(data, capsys):
    distributed = pytest.importorskip("distributed")
    words = ("--quick", "--datasets", "liver", "--methods", "SVM1", "Spreading")
    assert reproduce(data, *words) == 0
    alone = capsys.readouterr().out
    shutil.rmtree(data.parent / "out")
    loopback = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.Client(
            processes=False, n_workers=1, threads_per_worker=2, **loopback
        ) as client,
        distributed.get_task_stream(client) as stream,
        joblib.parallel_config(backend="dask"),
    ):
        assert reproduce(data, *words, "--jobs", "-1") == 0
    assert len(stream.data) >= 2
    assert capsys.readouterr().out == alone


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "lacks mnist.npz, usps.npz"),
        (["--datasets", "iris"], "--datasets takes mnist"),
        (["--tables", "talk", "--datasets", "letter"], "no cell matches"),
        (["--jobs", "0"], "--jobs must be"),
        (["--datasets", "liver"], "SVM1 on liver: 100/100 splits need at least 250"),
    ],
)
def test_bad_usage_is_explained(data, capsys, words, message):
    assert reproduce(data, *words) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"X": np.eye(3)}, "no field 'y'"),
        ({"X": np.eye(3), "y": [0, 1]}, "X has 3 rows, and y has 2"),
        ({"X": np.full((2, 2), np.nan), "y": [0, 1]}, "X holds NaN"),
        ({"X": np.eye(2), "y": [0, np.nan]}, "y holds NaN"),
        ({"X": np.eye(2), "y": np.array([0, None])}, "pickled"),
    ],
)
def test_a_bad_file_is_refused_before_any_work(data, capsys, arrays, message):
    np.savez(data / "liver.npz", **arrays)
    assert reproduce(data, "--quick", "--datasets", "letter", "liver") == 2
    assert message in capsys.readouterr().err
    assert not (data.parent / "out" / "cells").exists()


def test_a_backend_that_cannot_hand_over_single_results_works_too(data, tmp_path):
    with joblib.parallel_config(backend="multiprocessing"):
        assert len(run_tables([toy(one_two_three)], data, tmp_path / "cells")) == 2
