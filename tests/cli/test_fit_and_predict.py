"""`cvx2 fit` and `cvx2 predict`, and the model file between them."""

import csv
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from cvx2 import CVX2Classifier
from cvx2.cli import main
from tests.estimators.data import blobs

FIXTURES = Path(__file__).parents[1] / "fixtures"
NAMES = np.array(["ash", "birch", "=cedar()"])
SAFE = np.array(["ash", "birch", "'=cedar()"])


def write(path, n, labelled, seed=0):
    X, y = blobs(n, seed=seed)
    lines = (
        f"T{i},{a:.2f},{1000 * b:.1f},{c:.2f},{'ns'[i // 2 % 2]},{NAMES[y[i]] * (i < labelled)}\n"
        for i, (a, b, c) in enumerate(X)
    )
    Path(path).write_text("tag,a,b,c,side,tree\n" + "".join(lines))
    return SAFE[y].tolist()


def read(path, **options):
    with open(path, encoding="utf-8-sig", newline="") as stream:
        return list(csv.reader(stream, **options))


def predictions(path, **options):
    return [row[-1] for row in read(path, **options)[1:]]


def fit(*extra, data="data.csv"):
    return main(["fit", data, "--label", "tree", "--out", "out.csv", *extra])


@pytest.fixture(autouse=True)
def truth(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write("data.csv", 24, 15)


def test_fit_keeps_every_row_and_says_what_it_did(truth, capsys):
    assert fit() == 0
    quoted = [[cell.replace("=c", "'=c") for cell in row] for row in read("data.csv")]
    assert [row[:-1] for row in read("out.csv")] == quoted
    assert read("out.csv")[0][-1] == "prediction" and predictions("out.csv") == truth
    said = capsys.readouterr().out
    for words in ("lower bound", "optimal", "a, b, c", "own scale", "side (2)", "tag (free text)"):
        assert words in said


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
def test_a_saved_model_predicts_identically_with_columns_in_any_order(kernel):
    assert fit("--model", "m.npz", "--kernel", kernel) == 0
    rows = [row[-2::-1] for row in read("data.csv")]
    rows[0] = [f" {name.upper()}" for name in rows[0]]
    text = "Title\n" + "\n".join(map(";".join, rows)).replace(".", ",")
    Path("new.csv").write_bytes(text.encode("utf-16"))
    assert main(["predict", "m.npz", "new.csv", "--out", "new-out.csv"]) == 0
    assert predictions("new-out.csv", delimiter=";") == predictions("out.csv")
    assert Path("new-out.csv").read_bytes().startswith(b"\xef\xbb\xbf")


def test_predict_on_odd_rows_and_missing_columns(capsys):
    fit("--model", "m.npz")
    Path("new.csv").write_text("a,b,c,side,prediction\n1e99,,0,east,old\n")
    assert main(["predict", "m.npz", "new.csv", "--out", "p.csv"]) == 0
    assert read("p.csv")[0][-2:] == ["prediction_1", "prediction"]
    assert predictions("p.csv") == ["ash"]
    assert "row 2, column 'side': 'east' was not seen" in capsys.readouterr().err
    Path("new.csv").write_text("a,c,side\n1,2,n\n")
    assert main(["predict", "m.npz", "new.csv", "--out", "p.csv"]) == 2
    assert "lacks columns that the model needs: b;" in capsys.readouterr().err


def test_predict_scores_a_labelled_file_and_fit_does_not(capsys):
    fit("--model", "m.npz")
    assert "accuracy         not measured" in capsys.readouterr().out
    write("new.csv", 12, 9, seed=1)
    Path("new.csv").write_text(Path("new.csv").read_text().replace(",ash\n", ",oak\n", 1))
    assert main(["predict", "m.npz", "new.csv", "--out", "p.csv"]) == 0
    said = capsys.readouterr().out
    assert (
        "88.9% (8 of the 9 labelled rows, of which 1 have" in said and "ash 2/2, birch 3/3" in said
    )


def test_cv_shows_errors_and_recall(capsys):
    assert fit("--cv", "2", "--alpha", "0.3", "--ignore", "side") == 0
    said = capsys.readouterr()
    assert "cvx2 0.0%, linear SVM 0.0%, RBF SVM 0.0%, majority class 66.7%" in said.out
    assert "=cedar() 5/5, ash 5/5, birch 5/5" in said.out and not said.err


@pytest.mark.parametrize("noise", [0, 40])
def test_svmlight_round_trip(noise):
    X, y = blobs(18)
    Path("d.svm").write_text(
        "".join(
            f"{y[i] + 1 if i < 12 else 0} 1:{a} 2:{b} 3:{c}"
            + "".join(f" {9 + 3 * i + j}:0.01" for j in range(3) if noise)
            + "\n"
            for i, (a, b, c) in enumerate(X)
        )
    )
    options = ["--unlabelled", "0", "--scale", "together", "--model", "m.npz"]
    assert main(["fit", "d.svm", "--out", "out.csv", *options]) == 0
    assert main(["predict", "m.npz", "d.svm", "--out", "p.csv"]) == 0
    assert predictions("p.csv") == predictions("out.csv") == [str(c + 1) for c in y]
    assert main(["predict", "m.npz", "data.csv", "--out", "p.csv"]) == 2


def test_a_long_table_is_sampled_and_labelled_throughout(capsys):
    truth = write("data.csv", 20_000, 15)
    assert fit("--max-unlabelled", "9", "--ignore", "side", "--kernel", "linear") == 0
    assert np.mean(np.array(predictions("out.csv")) == truth) > 0.999
    assert "15 labelled rows and a sample of 9 of the 19985 others" in capsys.readouterr().out


def test_too_many_labels_are_refused_and_the_way_forward_works(capsys):
    truth = write("data.csv", 6000, 6000)
    assert fit() == 2 and "--max-labelled" in capsys.readouterr().err
    assert fit("--max-labelled", "18", "--max-unlabelled", "0", "--ignore", "side") == 0
    assert "a sample of 18 of the 6000 labelled rows" in capsys.readouterr().out
    assert np.mean(np.array(predictions("out.csv")) == truth) > 0.999


def test_an_uncertified_fit_still_writes_and_exits_with_3(capsys):
    assert fit("--tol", "1e-9", "--time-limit", "0") == 3
    assert len(predictions("out.csv")) == 24 and "time_limit" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (["--out", "data.csv"], "would overwrite"),
        (["--model", "out.csv"], "would overwrite"),
        (["--model", "nowhere/m.npz"], "does not exist"),
        (["--label", "bush"], "it has tag, a, b, c, side, tree"),
        (["--ignore", "z"], "no column 'z'"),
        (["--alpha", "0"], "alpha"),
        (["--cv", "1"], "folds"),
        (["--encoding", "klingon"], "is not klingon text"),
    ],
)
def test_bad_arguments_lose_nothing(extra, message, capsys):
    before = Path("data.csv").read_bytes()
    assert fit(*extra) == 2 and message in capsys.readouterr().err
    assert Path("data.csv").read_bytes() == before and not Path("out.csv").exists()


def test_version_1_of_the_model_format_still_opens():
    truth = write("new.csv", 30, 0, seed=1)
    assert main(["predict", str(FIXTURES / "model-v1.npz"), "new.csv", "--out", "p.csv"]) == 0
    assert predictions("p.csv") == truth


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 5}, "upgrade cvx2"),
        ({"H": np.array([{}])}, "pickled"),
        ({"W": np.zeros((1, 1))}, "not a usable"),
        ({"V": np.full((3, 2), np.nan)}, "NaN"),
        ({"inputs.kernel": "eval"}, "its kernel"),
        ({"description": json.dumps({})}, "lacks 'columns'"),
    ],
)
def test_a_damaged_model_is_refused(change, message, capsys):
    with np.load(FIXTURES / "model-v1.npz") as saved:
        np.savez("m.npz", **dict(saved) | change)
    assert main(["predict", "m.npz", "data.csv", "--out", "p.csv"]) == 2
    assert message in capsys.readouterr().err


def test_softmax_adds_a_confidence_that_predict_and_python_repeat(truth, capsys):
    assert fit("--loss", "softmax", "--class-weight", "ASH=2", "--model", "model.npz") == 0
    header, *rows = read("out.csv")
    assert header[-2:] == ["prediction", "confidence"] and [row[-2] for row in rows] == truth
    assert main(["predict", "model.npz", "data.csv", "--out", "again.csv"]) == 0
    assert read("again.csv") == read("out.csv")
    assert fit(data="again.csv") == 0
    assert "confidence (an earlier prediction)" in capsys.readouterr().out

    model = CVX2Classifier.load("model.npz")
    table = pd.get_dummies(pd.read_csv("data.csv"), columns=["side"], prefix_sep="=")
    confidence = model.predict_proba(table[model.feature_names_in_]).max(axis=1)
    assert [float(row[-1]) for row in rows] == pytest.approx(confidence, abs=1e-4)


def test_the_confidence_has_the_tables_decimal_mark():
    Path("data.csv").write_text(Path("data.csv").read_text().replace(",", ";").replace(".", ","))
    assert fit("--loss", "softmax") == 0
    assert predictions("out.csv", delimiter=";")[0].startswith("0,")


def test_a_weight_column_is_no_feature_and_can_silence_a_wrong_label(truth, capsys):
    table = pd.read_csv("data.csv").assign(trust=[0] + [2] * 23)
    table.loc[0, "tree"] = "birch"
    table.to_csv("data.csv", index=False)
    assert fit("--sample-weight", "trust") == 0
    assert predictions("out.csv") == truth and "trust (--ignore)" in capsys.readouterr().out
    table.assign(trust=[None] + [2] * 23).to_csv("data.csv", index=False)
    assert fit("--sample-weight", "trust") == fit("--class-weight", "oak=2") == 2
    assert "row 2, column 'trust'" in (errors := capsys.readouterr().err) and "oak=2" in errors


def test_cv_also_chooses_the_smoothness(capsys):
    assert fit("--cv", "2", "--alpha", "0.1", "--verbose") == 0
    lines = capsys.readouterr().out.splitlines()
    assert any("alpha 0.1, smoothness 0.3: accuracy" in line for line in lines)
    assert any(" s  gap " in line for line in lines)


def test_a_model_from_python_labels_a_table_by_its_column_names(truth, capsys):
    table = pd.read_csv("data.csv")
    X, model = table[["c", "a", "b"]], CVX2Classifier(standardize=True)
    model.fit(X, table["tree"]).save("named.npz")
    assert main(["predict", "named.npz", "data.csv", "--out", "out.csv"]) == 0
    assert predictions("out.csv") == truth
    model.fit(X.to_numpy(), table["tree"]).save("plain.npz")
    assert main(["predict", "plain.npz", "data.csv", "--out", "out.csv"]) == 2
    assert "no column names" in capsys.readouterr().err
