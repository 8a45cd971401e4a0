"""A signal, a reader that has gone or a bad output path loses no work."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import cvx2
from cvx2.cli import main
from cvx2.core.status import Monitor
from cvx2.estimators.walk import Walk
from tests.estimators.data import xor

X, Y = xor(30)
FIT = ["fit", "t.csv", "--label", "y", "--out", "out.csv", "--model", "m.npz"]
SOLVE = ["solve", "p.npz", "--out", "s.npz"]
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


@pytest.mark.filterwarnings("ignore:stopped .interrupted")
@pytest.mark.parametrize("number", SIGNALS)
def test_a_signal_in_the_solve_leaves_the_best_point(monkeypatch, number):
    signalling(monkeypatch, Monitor, "record", number, lambda _, bracket, *__: bracket.gap < 0.1)
    signalling(monkeypatch, os, "fsync", number)  # and a second one changes nothing
    assert main([*SOLVE, "--tol", "1e-9"]) == main([*FIT, "--tol", "1e-9"]) == 3
    saved = cvx2.load("s.npz")
    assert saved.status == "interrupted" and saved.recheck().gap < 0.1
    assert accuracy() > 0.9 and cvx2.CVX2Classifier.load("m.npz").n_features_in_ == 2


def test_a_signal_while_saving_waits(monkeypatch):
    signalling(monkeypatch, os, "fsync", signal.SIGTERM)
    assert main(SOLVE) == main(FIT) == 0
    assert cvx2.load("s.npz").status == "optimal" and accuracy() > 0.9


@pytest.mark.parametrize("finished", [0, 1])
def test_a_signal_in_cross_validation_still_gives_a_model(monkeypatch, capsys, finished):
    calls = iter(range(9))
    signalling(monkeypatch, Walk, "__call__", signal.SIGTERM, lambda *_: next(calls) == finished)
    assert main([*FIT, "--cv", "2", "--alpha", "0.3"]) == 3 and accuracy() > 0.9
    assert "alpha 0.3" in (said := capsys.readouterr()).out and "interrupted" in said.err


def test_a_closed_pipe_stops_nothing():
    unread, pipe = os.pipe()
    os.close(unread)
    status = subprocess.call([sys.executable, "-m", "cvx2", *FIT], stdout=pipe, stderr=pipe)
    os.close(pipe)
    assert status == 0 and accuracy() > 0.9


@pytest.mark.parametrize("target", ["missing/s.npz", "s.npz", "x" * 300])
def test_an_output_that_cannot_be_written_is_found_first(monkeypatch, capsys, target):
    Path("s.npz").symlink_to(target)
    monkeypatch.setattr("cvx2.cli.solve.solve", None)
    assert main(SOLVE) == 2 and "cannot write" in capsys.readouterr().err
