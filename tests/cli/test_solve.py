import json
import os
import signal
import subprocess
import sys

import pytest

from cvx2 import Solution
from cvx2.cli import main
from tests.two_layer.support import assert_certified, blobs


@pytest.fixture
def saved(tmp_path):
    blobs(12).save(tmp_path / "p.npz")
    return str(tmp_path / "p.npz")


def test_json_and_the_saved_solution_agree(saved, tmp_path, capsys):
    assert main(["solve", saved, "--tol", "1e-6", "--json", "--out", str(tmp_path / "s.npz")]) == 0
    report, solution = json.loads(capsys.readouterr().out), Solution.load(tmp_path / "s.npz")
    for key in ("objective", "lower_bound", "gap", "status"):
        assert report[key] == getattr(solution, key)
    assert report["gap"] <= 1e-6


def test_the_report_names_every_part_of_the_certificate(saved, capsys):
    assert main(["solve", saved, "--method", "admm", "--tol", "0.1"]) == 0
    names = [line.split("  ")[0] for line in capsys.readouterr().out.splitlines()]
    assert names == ["objective", "lower bound", "gap", "status", "rank", "time"]


@pytest.mark.filterwarnings("default::cvx2.NotCertifiedWarning")
def test_an_uncertified_answer_exits_with_3(saved, capsys):
    assert main(["solve", saved, "--tol", "1e-18"]) == 3
    assert "warning: stopped (stalled)" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["{}.missing"], "No such file"),
        ([__file__], "not an .npz file"),
        (["{}", "--tol", "-1"], "tol must be"),
        (["{}", "--seed", "-1"], "seed must be"),
        (["{}", "--out", "{}"], "would overwrite"),
        (["{}", "--out", "{}/below"], "does not exist"),
        (["{}", "--max-memory", "1e-9"], "max_memory"),
    ],
)
def test_bad_input_is_one_line_and_exits_with_2(words, cause, saved, capsys):
    assert main(["solve", *(word.format(saved) for word in words)]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


@pytest.mark.unix
def test_a_terminal_shows_the_gap_and_ctrl_c_keeps_the_best_point(tmp_path):
    blobs(300).save(tmp_path / "p.npz")
    screen, terminal = os.openpty()
    words = ["solve", "p.npz", "--tol", "1e-12", "--json", "--out", "s.npz"]
    with subprocess.Popen(
        [sys.executable, "-m", "cvx2", *words],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        stderr=terminal,
        # A suite started in the background inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        os.close(terminal)
        shown = b""
        while shown.count(b" gap ") < 8:
            shown += os.read(screen, 1024)
        process.send_signal(signal.SIGINT)
        report = json.loads(process.communicate(timeout=120)[0])
    os.close(screen)
    assert (process.returncode, report["status"]) == (3, "interrupted")
    assert report["objective"] < 150  # what N = 11' costs
    assert_certified(Solution.load(tmp_path / "s.npz"))
