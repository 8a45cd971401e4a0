"""Every flag of `cvx2 fit` changes something or is refused, for classes and for numbers."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from cvx2.cli import main
from cvx2.cli.model_options import FLAGS
from cvx2.estimators.model_file import ModelFile

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(RNG.normal(size=(40, 3)).round(2), columns=[*"abc"])
TABLE["y"] = np.where(np.arange(40) < 30, TABLE["a"] > 0, np.nan)
TABLE["weight"] = 1 + np.arange(40) % 3
# Each flag's value, and the other flags that it needs.
USES = {
    "--kernel": ("rbf", ""),
    "--keep-rows": ("", ""),
    "--kernel-gamma": ("3", "--kernel rbf"),
    "--degree": ("2", "--kernel poly"),
    "--alpha": ("0.7", ""),
    "--beta": ("0.7", ""),
    "--gamma": ("0.7", ""),
    "--loss": ("softmax", ""),
    "--sample-weight": ("weight", "--ignore weight"),
    "--class-weight": ("1=3", ""),
    "--smoothness": ("0.3", ""),
    "--n-neighbors": ("2", "--smoothness 0.3"),
    "--tol": ("0.001", ""),
    "--time-limit": ("0", ""),
    "--max-labelled": ("20", ""),
    "--max-unlabelled": ("3", ""),
    "--seed": ("1", "--max-labelled 20"),
}
FOR_CLASSES = ("--loss", "--class-weight", "--smoothness", "--n-neighbors", "--max-unlabelled")


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("t.csv", index=False)


def fit(words, data="t.csv"):
    return main(f"fit {data} --label y --out o.csv {words}".split())


def codes(words):
    assert fit(f"--kernel linear --model m.npz {words}") in (0, 3)
    return ModelFile.load("m.npz").predictor.primal.H


def test_every_flag_of_the_table_is_tried():
    assert {flag.name for flag in FLAGS} - USES.keys() == {"--jobs", "--verbose"}  # no result's


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("task", ["", "--regress"])
@pytest.mark.parametrize("flag", USES)
def test_a_flag_changes_the_model_or_is_refused(flag, task, capsys):
    value, needed = USES[flag]
    if task and flag in FOR_CLASSES:
        assert fit(f"{task} {flag} {value}") == 2
        assert f"{flag} is for classes" in capsys.readouterr().err
        return
    if flag != "--keep-rows":
        needed += " --keep-rows"  # which spares the time of sharing
    assert not np.array_equal(codes(f"{task} {needed}"), codes(f"{task} {needed} {flag} {value}"))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--kernel-gamma 2", "needs --kernel rbf"),
        ("--kernel rbf --degree 2", "needs --kernel poly"),
        ("--n-neighbors 3", "needs a --smoothness"),
        ("--jobs 2", "needs --cv"),
        ("--keep-rows", "needs --model"),
        ("--max-unlabelled -3", "max_unlabelled must be"),
        ("--smoothness 1 --n-neighbors -5", "n_neighbors"),
        ("--use a --ignore a", "both to be used and to be left out"),
        ("--ignore y", "is the label"),
    ],
)
def test_a_flag_that_could_change_nothing_is_refused(words, message, capsys):
    assert fit(words) == 2 and message in capsys.readouterr().err
    assert not Path("o.csv").exists()


@pytest.mark.parametrize("words", ["--encoding utf-8", "--no-header", "--sheet one"])
def test_so_is_one_for_another_format(words, capsys):
    TABLE.to_parquet("t.parquet")
    assert fit(words, "t.parquet") == 2 and words.split()[0] in capsys.readouterr().err


@pytest.mark.parametrize("words", ["", "--kernel linear --alpha 1", "--regress"])
@pytest.mark.parametrize("width", [2, 50])
def test_cv_names_a_leak_first(words, width, capsys):
    y = np.arange(40) % 2
    noise = pd.DataFrame(RNG.normal(size=(40, width)).round(2)).add_prefix("noise")
    noise.assign(ward=np.array(["north", "south"])[y], y=y).to_csv("t.csv", index=False)
    assert fit(f"--cv 2 --scale each {words}") == 0
    assert re.search(r"^matter most +ward \+", capsys.readouterr().out, re.MULTILINE)


def test_cv_names_the_index_of_an_svmlight_feature(capsys):
    lines = (f"{1 + n % 2} 3:{RNG.normal():.2f} 7:{n % 2}\n" for n in range(30))
    Path("t.svm").write_text("".join(lines))
    assert main(["fit", "t.svm", "--out", "o.csv", "--cv", "2"]) == 0
    assert re.search(r"^matter most +index 7 \+", capsys.readouterr().out, re.MULTILINE)
