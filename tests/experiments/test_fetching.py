"""`cvx2 data` against stand-ins for OpenML, and a trial run with no data at all."""

import json
import socket
import zlib
from http.client import IncompleteRead
from urllib.error import URLError

import numpy as np
import pytest

from cvx2 import InputError, experiments
from cvx2.cli import main
from cvx2.experiments import fetching, sources
from cvx2.experiments.runner import load_data


def nominal(*values):
    return np.array(values, dtype=object)


def ramp(rows, columns):
    return np.arange(float(rows * columns)).reshape(rows, columns)


TRUTHS = nominal(["TRUE", "FALSE"], ["FALSE", "FALSE"])
# What scikit-learn returns, then the task's shape, the start of its first row, and its targets.
STAND_INS = {
    "mnist": (ramp(3, 2), nominal("0", "4", "9"), (2, 2), [2, 3], [-1, 1]),
    "letter": (ramp(3, 2), nominal("T", "A", "F"), (2, 2), [2, 3], [1, -1]),
    "cifar": (ramp(3, 3072), nominal("8", "9", "85"), (2, 256), [16.5, 18.5], [1, -1]),
    "liver": (ramp(2, 6), nominal("1", "2"), (2, 6), [0, 1], [-1, 1]),
    "vowel": (ramp(3, 12), nominal("hid", "hId", "hid"), (3, 10), [2, 3], [0, 1, 0]),
    "cal_housing": (ramp(2, 8), np.array([5.0, 6.0]), (2, 8), [7, 6], [5, 6]),
    "abalone": (ramp(2, 8), nominal("15", "7"), (2, 7), [1, 2], [15, 7]),
    "pumadyn_8nh": (ramp(2, 8), np.array([0.5, 1.0]), (2, 8), [0, 1], [0.5, 1]),
} | dict.fromkeys(
    ("emotions", "scene", "yeast"), (ramp(2, 2), TRUTHS, (2, 2), [0, 1], [[1, 0], [0, 0]])
)


@pytest.fixture(autouse=True)
def asked(monkeypatch, tmp_path):
    names = []

    def fetch(return_X_y, as_frame, parser, **arguments):
        names.extend(name for name, (own, _) in fetching.OPENML.items() if own == arguments)
        return STAND_INS[names[-1]][:2]

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(fetching, "fetch_openml", fetch)
    return names


def test_every_set_of_every_table_has_a_source():
    needed = {d for e in experiments.EXPERIMENTS for t in experiments.tables(e) for d in t.datasets}
    assert needed == fetching.SHAPES.keys() == fetching.OPENML.keys() | sources.PLACES.keys()
    assert sources.PLACES.keys() <= sources.SOURCES.keys()


def test_one_command_fetches_what_it_can_and_says_where_the_rest_is(monkeypatch, capsys, asked):
    for name, (_, _, shape, _, _) in STAND_INS.items():
        monkeypatch.setitem(fetching.SHAPES, name, shape)
    assert main(["data", "data"]) == 2
    assert "usps: put 'SSL,set=2,data.mat' into downloads, from http" in capsys.readouterr().err
    for name, (*_, start, y) in STAND_INS.items():
        X, target = load_data("data", name, ["X", "y" if np.ndim(y) == 1 else "Y"]).values()
        assert (X[0, :2].tolist(), target.tolist()) == (start, y)
    assert main(["data", "data", "--datasets", "mnist"]) == 0 and asked.count("mnist") == 1


def test_a_wrong_shape_or_no_connection_writes_nothing(monkeypatch, capsys, tmp_path):
    def offline(**_):
        raise URLError("no route")

    assert main(["data", "data", "--datasets", "letter"]) == 2
    monkeypatch.setattr(fetching, "fetch_openml", offline)
    assert main(["data", "data", "--datasets", "letter"]) == 2
    said = capsys.readouterr().err
    assert "not (3098, 16)" in said and "no route" in said and not [*(tmp_path / "data").iterdir()]


@pytest.mark.parametrize(
    ("experiment", "method", "low", "high"),
    [("paper", "SVM1", 0, 40), ("robust", "CvxBndL2", 0.5, 1), ("multilabel", "M3L", 60, 100)],
)
def test_a_trial_run_needs_no_data(experiment, method, low, high, tmp_path):
    assert main(["reproduce", experiment, "--quick", "--methods", method]) == 0
    report = json.loads((tmp_path / "reproduce-output" / f"{experiment}-quick.json").read_text())
    means = [cell["mean"] for table in report["tables"] for cell in table["cells"]]
    assert low <= min(means) and max(means) < high
    assert main(["reproduce", experiment]) == 2


@pytest.mark.parametrize("cut", [EOFError(), IncompleteRead(b""), zlib.error(), TimeoutError()])
def test_a_cut_or_silent_download_is_named(monkeypatch, cut):
    def download(**_):
        assert socket.getdefaulttimeout() == 60
        raise cut

    monkeypatch.setattr(fetching, "fetch_openml", download)
    with pytest.raises(InputError, match="cannot get it from OpenML"):
        fetching.fetched("letter")
    assert socket.getdefaulttimeout() is None
