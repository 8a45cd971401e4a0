"""One front end: DataFrames of three libraries, and files, give the same model."""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pytest
import sklearn
from sklearn.ensemble import VotingClassifier
from sklearn.pipeline import make_pipeline

from cvx2 import CVX2Classifier, InputError, family
from cvx2.baselines import SupervisedSVM
from cvx2.cli import main
from cvx2.estimators import WithUnlabelled

RNG, ROWS = np.random.default_rng(0), np.arange(90)
CLASSES = RNG.integers(2, size=90)
TRUTH = np.array(["no", "yes"])[CLASSES]
TABLE = pd.DataFrame(
    {
        "ticket": 1000 + 3 * ROWS,
        "kg": np.where(ROWS % 9, RNG.normal(75, 15, 90).round(1), np.nan),
        "feet": (5.3 + 0.5 * CLASSES + RNG.normal(0, 0.08, 90)).round(2),
        "day": pd.date_range("2024-01-01", periods=90),
        "colour": RNG.choice(np.array(["red", "blue", None]), 90),
        "member": RNG.random(90) < 0.5,
        "label": np.where(ROWS < 40, TRUTH, None),
    }
)
X, Y = TABLE.drop(columns="label"), TABLE["label"]
READERS = {"pandas": pd.read_csv, "polars": pl.read_csv, "Arrow": pyarrow.csv.read_csv}
pytestmark = pytest.mark.filterwarnings("ignore:columns of X are left out")


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("t.csv", index=False)
    X.to_csv("x.csv", index=False)


def fit(*words, data="t.csv"):
    return main(["fit", data, "--label", "label", "--out", "o.csv", *words])


@pytest.mark.parametrize("kernel", ["linear", "auto"])
@pytest.mark.parametrize("library", READERS)
def test_a_frame_gives_the_model_of_its_file_and_each_goes_the_other_way(library, kernel):
    frame, y = READERS[library]("x.csv"), READERS[library]("t.csv")["label"]
    model = CVX2Classifier(kernel=kernel, keep_rows=True).fit(frame, y)
    assert model.left_out_ == dict.fromkeys(["ticket", "day"], "follows the order of the rows")
    assert np.mean(model.transduction_ == TRUTH) > 0.9
    assert fit("--kernel", kernel, "--keep-rows", "--model", "shell.npz") == 0
    shell = CVX2Classifier.load("shell.npz").decision_function(READERS[library]("t.csv"))
    np.testing.assert_allclose(shell, model.decision_function(frame), atol=1e-9)
    model.save("python.npz")
    assert main(["predict", "python.npz", "t.csv", "--out", "p.csv"]) == 0
    assert Path("p.csv").read_text() == Path("o.csv").read_text()
    assert (CVX2Classifier.load("python.npz").predict(frame) == model.predict(frame)).all()


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_an_array_keeps_its_columns_and_their_order():
    numbers = X[["ticket", "feet"]]
    assert CVX2Classifier().fit(numbers.to_numpy(), Y).solution_.problem.X.shape[1] == 3
    assert not CVX2Classifier(use_columns=["ticket"]).fit(numbers, Y).left_out_
    (model := CVX2Classifier(keep_rows=False).fit(numbers, Y)).save("m.npz")
    for each in (model, CVX2Classifier.load("m.npz")):
        assert (each.predict(numbers.to_numpy()) == model.predict(numbers)).all()


def test_what_is_left_out_although_it_varies_gives_one_warning():
    with pytest.warns(UserWarning) as caught:
        CVX2Classifier().fit(X.assign(same=1, void=np.nan), Y)
    assert [str(warning.message) for warning in caught] == [
        "columns of X are left out: ticket (follows the order of the rows), day (follows the order "
        "of the rows); use_columns overrules this"
    ]


@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_typed_times_give_the_features_of_their_text(library):
    waits = pd.to_timedelta(RNG.integers(-(10**5), 10**6, 90) / 2, unit="s")
    when = pd.Timestamp("2020-03-01") + waits
    frame = pd.DataFrame({"wait": waits, "when": when, "zoned": when.tz_localize("Asia/Tokyo")})
    frame["clock"] = when.time
    frame.iloc[3, :3] = pd.NaT
    frame.assign(label=Y).to_csv("t.csv", index=False)
    assert fit("--kernel", "linear", "--keep-rows", "--model", "m.npz") == 0
    model = CVX2Classifier().fit(library(frame), Y)
    assert not model.left_out_
    shell = CVX2Classifier.load("m.npz")
    np.testing.assert_allclose(shell.transform(library(frame)), model.transform(library(frame)))
    np.testing.assert_allclose(model._new_rows(library(frame))[4:, 1], waits.total_seconds()[4:])


def test_odd_cells_are_left_out_or_read_exactly():
    frame = X[["kg", "feet"]].assign(
        user_id=2**60 + ROWS**2,
        shop=pd.array(2**60 + ROWS % 3, "Int64"),
        embedding=list(np.eye(90)),
        email=pd.Categorical([f"p{n}@example.org" for n in ROWS]),
    )
    frame.loc[5, "shop"] = pd.NA
    for each in (frame, pa.Table.from_pandas(frame), pl.from_pandas(frame)):
        model = CVX2Classifier().fit(each, Y)
        assert model.left_out_.keys() == {"user_id", "embedding", "email"}
        assert model._schema.columns[-1].categories == [str(2**60 + n) for n in range(3)]
    with pytest.raises(InputError, match="two columns have the same name"):
        CVX2Classifier().fit(X[["kg", "kg"]], Y)


def test_a_doubtful_column_serves_its_own_table_and_is_saved_only_if_named():
    frame = X[["kg"]].assign(heat=20 + 5 * ROWS)
    truth = np.where(ROWS > 50, "hot", "cold")
    model = CVX2Classifier().fit(frame, np.where(ROWS % 2, truth, None))
    assert np.mean(model.transduction_ == truth) > 0.95
    with pytest.raises(InputError, match=r"'heat' predicts the label.*use_columns=\['heat'\]"):
        model.save("m.npz")
    model.set_params(use_columns=["heat"]).save("m.npz")
    assert CVX2Classifier.load("m.npz").score(frame, truth) > 0.95


@pytest.mark.parametrize("kind", [CVX2Classifier, family.MulticlassSVC, SupervisedSVM])
def test_every_kind_of_estimator_asks_about_a_doubtful_column_and_checks_new_rows(kind):
    frame = X[["kg", "colour"]].assign(heat=20 + 5 * ROWS)
    with pytest.raises(InputError, match="'heat' predicts the label"):
        kind().fit(frame, ROWS > 50)
    model = kind(use_columns=["heat"]).fit(frame, ROWS > 50)
    assert model.score(frame, ROWS > 50) > 0.9
    grams = frame.assign(kg=1000 * frame["kg"])
    with pytest.raises(InputError, match=r"'kg'.* far outside.*use_columns=\['kg'\]"):
        model.predict(grams)
    assert len(model.set_params(use_columns=["kg"]).predict(grams)) == 90


def test_columns_in_other_units_are_scaled_and_pixels_are_not():
    assert CVX2Classifier().fit(X[["kg", "feet"]].fillna(75).to_numpy(), Y).standardize_
    assert not CVX2Classifier().fit(RNG.random((20, 30)), ROWS[:20] % 2).standardize_


def test_a_sibling_takes_a_mixed_frame_and_one_with_coefficients_keeps_its_columns():
    assert family.MulticlassSVC().fit(X[:60], TRUTH[:60]).score(X[60:], TRUTH[60:]) > 0.9
    robust = family.RobustRegressor().fit(X[["ticket", "feet"]][:30], 2 * X["feet"][:30])
    assert robust.coef_ == pytest.approx([0, 2], abs=0.1)


@pytest.mark.parametrize("library", READERS)
def test_the_wrapper_keeps_a_frames_names(library):
    frame = READERS[library]("x.csv")
    model = WithUnlabelled(CVX2Classifier(), frame[40:]).fit(frame[:40], TRUTH[:40])
    assert [*model.estimator_.feature_names_in_] == [*X] and model.score(frame, TRUTH) > 0.9


def test_the_wrapper_passes_weights_under_routing():
    with sklearn.config_context(enable_metadata_routing=True):
        steps = make_pipeline(CVX2Classifier().set_fit_request(sample_weight=True))
        rows = X[["kg", "feet"]]
        model = WithUnlabelled(steps, rows[40:44]).fit(rows[:8], TRUTH[:8], np.arange(1.0, 9))
    assert model.estimator_[-1].solution_.problem.f.tolist() == [*range(1, 9), 1, 1, 1, 1]


@pytest.mark.parametrize("marker", ["?", "NA", "nan", "None", "null"])
def test_a_label_that_may_be_a_marker_is_refused_until_it_is_named(marker):
    y = Y.fillna(marker).to_numpy(object)
    with pytest.raises(InputError, match="unlabelled=None if it is a class"):
        CVX2Classifier().fit(X, y)
    assert [*CVX2Classifier(unlabelled=marker).fit(X[:50], y[:50]).classes_] == ["no", "yes"]


def test_white_space_is_a_blank_and_minus_one_beside_nan_is_refused():
    assert len(CVX2Classifier().fit(X[:50], Y.fillna(" ")[:50]).classes_) == 2
    with pytest.raises(InputError, match="unlabelled=-1"):
        CVX2Classifier().fit(X, np.r_[CLASSES[:40], [-1] * 49, np.nan])


@pytest.mark.parametrize("jobs", [1, 2])
def test_an_ensemble_that_would_learn_the_marker_is_refused_in_any_process(jobs):
    voting = VotingClassifier([("ours", CVX2Classifier())], n_jobs=jobs)
    with pytest.raises(InputError, match="VotingClassifier takes the unlabelled rows"):
        voting.fit(X, np.where(ROWS < 40, CLASSES, -1))


def test_parquet_goes_in_and_out_and_other_suffixes_are_refused(capsys):
    TABLE.assign(zip="01067").to_parquet("t.parquet")
    assert fit() == fit("--out", "a.parquet") == fit("--out", "b.parquet", data="t.parquet") == 0
    text, converted, kept = pd.read_csv("o.csv"), *map(pd.read_parquet, ("a.parquet", "b.parquet"))
    assert [*text["prediction"]] == [*converted["prediction"]] == [*kept["prediction"]]
    pd.testing.assert_frame_equal(kept[[*TABLE]], TABLE)
    pd.testing.assert_frame_equal(converted[["ticket", "kg"]], TABLE[["ticket", "kg"]])
    assert fit("--out", "o.xlsx") == 2 and "cannot write .xlsx" in capsys.readouterr().err
