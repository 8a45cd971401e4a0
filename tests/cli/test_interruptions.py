"""A signal, a reader that has gone or a bad output path loses no work."""

import errno
import io
import os
import select
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import cvx2
from cvx2.cli import main
from cvx2.core.status import Monitor
from cvx2.estimators.path import PathScorer
from tests.estimators.data import xor

X, Y = xor(30)
FIT = ["fit", "t.csv", "--label", "y", "--out", "out.csv", "--model", "m.npz"]
SOLVE = ["solve", "p.npz", "--out", "s.npz"]
PYTHON = shlex.quote(sys.executable)
SILENT = PYTHON + " -c pass {problem} {out}"
VERIFY = ["verify", "--solver", SILENT, "--cases", "library/xor-4", "--no-shrink"]
SIGNALS = [getattr(signal, n) for n in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, n)]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cvx2.Problem(X, Y).save("p.npz")
    np.savetxt("t.csv", np.c_[X, Y], "%.3f", ",", header="a,b,y", comments="")
    before = {n: signal.signal(n, signal.default_int_handler) for n in SIGNALS}  # none is ignored
    yield
    for number, handler in before.items():
        assert signal.signal(number, handler) is signal.default_int_handler


def signalling(monkeypatch, owner, method, number, when=lambda *_: True):
    original = getattr(owner, method)

    def signalled(*args):
        if when(*args):
            signal.raise_signal(number)
        return original(*args)

    monkeypatch.setattr(owner, method, signalled)


def accuracy():
    return np.mean(np.loadtxt("out.csv", delimiter=",", skiprows=1)[:, -1] == Y)


@pytest.mark.filterwarnings("ignore:stopped .interrupted", "ignore:interrupted; saving")
@pytest.mark.parametrize("number", SIGNALS)
@pytest.mark.parametrize("named", [[], ["--kernel", "linear"]])
def test_a_signal_in_the_solve_leaves_the_best_point(monkeypatch, number, named):
    monkeypatch.setattr("cvx2.cli.console._PATIENCE", np.inf)  # all these signals come at once
    signalling(monkeypatch, Monitor, "record", number, lambda _, bracket, *__: bracket.gap < 0.1)
    signalling(monkeypatch, os, "fsync", number)  # and a second one changes nothing
    assert main([*SOLVE, "--tol", "1e-9"]) == main([*FIT, "--tol", "1e-9", *named]) == 3
    saved = cvx2.load("s.npz")
    assert saved.status == "interrupted" and saved.recheck().gap < 0.1
    assert accuracy() > 0.9 and cvx2.CVX2Classifier.load("m.npz").n_features_in_ == 2


def test_a_later_ctrl_c_ends_even_the_saving(monkeypatch):
    monkeypatch.setattr("cvx2.cli.console._PATIENCE", -1.0)
    signalling(monkeypatch, Monitor, "record", signal.SIGINT, lambda _, found, *__: found.gap < 0.1)
    signalling(monkeypatch, os, "fsync", signal.SIGINT)
    assert main([*SOLVE, "--tol", "1e-9"]) == 3
    assert sorted(os.listdir()) == ["p.npz", "t.csv"]


def test_a_signal_while_saving_waits(monkeypatch):
    signalling(monkeypatch, os, "fsync", signal.SIGTERM)
    assert main(SOLVE) == main(FIT) == 0
    assert cvx2.load("s.npz").status == "optimal" and accuracy() > 0.9


@pytest.mark.parametrize("finished", [0, 1])
def test_a_signal_in_cross_validation_still_gives_a_model(monkeypatch, capsys, finished):
    calls = iter(range(9))
    signalling(
        monkeypatch, PathScorer, "__call__", signal.SIGTERM, lambda *_: next(calls) == finished
    )
    assert main([*FIT, "--cv", "2", "--alpha", "0.3"]) == 3 and accuracy() > 0.9
    assert "alpha 0.3" in (said := capsys.readouterr()).out and "interrupted" in said.err


def test_a_closed_pipe_stops_nothing():
    unread, pipe = os.pipe()
    os.close(unread)
    status = subprocess.call([sys.executable, "-m", "cvx2", *FIT], stdout=pipe, stderr=pipe)
    os.close(pipe)
    assert status == 0 and accuracy() > 0.9


@pytest.mark.unix
@pytest.mark.parametrize("target", ["missing/s.npz", "s.npz", "x" * 300])
def test_an_output_that_cannot_be_written_is_found_first(monkeypatch, capsys, target):
    Path("s.npz").symlink_to(target)
    monkeypatch.setattr("cvx2.cli.solve.solve", None)
    assert main(SOLVE) == 2 and "cannot write" in capsys.readouterr().err


def failing(monkeypatch, name):
    """A disk that fills up while this file is written."""
    replace = Path.replace

    def full(draft, target):
        if target.name == name:
            raise OSError(errno.ENOSPC, "No space left on device")
        return replace(draft, target)

    monkeypatch.setattr(Path, "replace", full)


@pytest.mark.parametrize(
    ("words", "lost", "kept", "shown"),
    [
        (SOLVE, "s.npz", "p.npz", "lower bound"),
        (FIT, "m.npz", "out.csv", "lower bound"),
        (FIT, "out.csv", "m.npz", "lower bound"),
        (
            ["bench", "xor-4", "--solver", "cvx2", "--out", "."],
            "report.json",
            "profile.png",
            "1 of 1",
        ),
        (["instances", "xor-4", "--out", "."], "xor-4.npz", "index.json", "two-layer"),
        ([*VERIFY, "--junit", "r.xml"], "r.xml", "cvx2-failures", "worst failure"),
    ],
)
def test_one_failed_output_loses_no_other(monkeypatch, capsys, words, lost, kept, shown):
    failing(monkeypatch, lost)
    assert main(words) == 2 and Path(kept).exists() and not Path(lost).exists()
    assert shown in (said := capsys.readouterr()).out and lost in said.err


@pytest.mark.parametrize(
    "words",
    [
        [*VERIFY, "--known-failures", "report.json", "--junit", "report.json"],
        ["verify", "--solver", PYTHON + " report.json {problem} {out}", "--junit", "report.json"],
        ["bench", "report.json", "--out", "."],
    ],
)
def test_no_output_overwrites_an_input(words, capsys):
    cvx2.Problem(X, Y).save("report.json")
    before = Path("report.json").read_bytes()
    assert main(words) == 2 and "would overwrite" in capsys.readouterr().err
    assert Path("report.json").read_bytes() == before


@pytest.mark.unix
@pytest.mark.parametrize(
    ("words", "name"), [("bench xor-4", "SIGTERM"), ("verify --cases library/xor-4", "SIGKILL")]
)
def test_a_signal_ends_the_solver_that_a_command_started(words, name):
    number = getattr(signal, name)
    os.mkfifo("alive")
    solver = "sh -c 'sleep 600 > alive; true' {problem} {out}"
    command = [sys.executable, "-m", "cvx2", *words.split(), "--solver", solver]
    parent = subprocess.Popen(command, env=os.environ | {"TMPDIR": os.getcwd()})
    with parent, open("alive") as pipe:  # it opens when the solver starts, and ends when that does
        parent.send_signal(number)
        assert select.select([pipe], [], [], 60)[0] and not pipe.read()
    assert number == signal.SIGKILL or not list(Path().glob("cvx2-*"))


@pytest.mark.unix
def test_a_message_outside_the_streams_encoding_is_escaped(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252"))
    solver = "sh -c 'echo \N{GREEK SMALL LETTER ALPHA}; false' {problem} {out}"
    assert main([*VERIFY, "--solver", solver]) == 1 and rb"\u03b1" in sys.stdout.buffer.getvalue()


def test_an_output_that_is_locked_during_training_is_kept_beside_it(monkeypatch, capsys):
    def locked(draft, target):
        raise PermissionError(errno.EACCES, "Access is denied")

    monkeypatch.setattr(Path, "replace", locked)
    assert main(SOLVE) == 2
    (kept,) = Path().glob("*-s.npz")
    assert kept.name in capsys.readouterr().err and cvx2.load(kept).status == "optimal"


def test_an_output_that_is_locked_already_is_refused_before_training(monkeypatch, capsys):
    def locked(path, mode):
        raise PermissionError(errno.EACCES, "Permission denied")

    Path("s.npz").touch()
    monkeypatch.setattr("cvx2.core.files._LOCKS_OPEN_FILES", True)
    monkeypatch.setattr("cvx2.core.files.open", locked, raising=False)
    monkeypatch.setattr("cvx2.cli.solve.solve", None)
    assert main(SOLVE) == 2 and "close any program" in capsys.readouterr().err


def test_without_process_groups_a_late_solver_is_stopped_with_its_children(monkeypatch, capsys):
    commands = []
    monkeypatch.setattr("cvx2.testing.program._HAS_PROCESS_GROUPS", False)
    monkeypatch.setattr(subprocess, "run", lambda words, **_: commands.append(words[:3]))
    slow = PYTHON + " -c 'import time; time.sleep(60)' {problem} {out}"
    assert main([*VERIFY, "--solver", slow, "--timeout", "0.2", "--no-diagnose"]) == 1
    assert commands[0] == ["taskkill", "/F", "/T"] and "timed out" in capsys.readouterr().out
