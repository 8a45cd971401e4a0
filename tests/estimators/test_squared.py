"""The regressor and the auto-encoder, in Python and from the shell."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score, r2_score

from cvx2 import CVX2AutoEncoder, CVX2Classifier, CVX2Regressor, InputError, SizeError
from cvx2.cli import main
from cvx2.demos.squared import cigar_points, two_means
from cvx2.estimators.model_file import ModelFile

FIXTURES = Path(__file__).parents[1] / "fixtures"
X = np.random.default_rng(0).standard_normal((140, 3))
y = np.tanh(2 * (X[:, 0] - X[:, 1]))
FRAME = pd.DataFrame(
    {"kg": 70 + 9 * X[:, 0], "m": X[:, 1] / 9, "side": np.where(X[:, 2] > 0, *"lr")}
)
PRICE = pd.Series(5000 * y - 100, name="price")


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_the_regressor_learns_and_follows_the_units_of_y(kernel):
    model = CVX2Regressor(kernel=kernel).fit(X[:40], y[:40])
    assert model.score(X[40:], y[40:]) > 0.85 and model.solution_.status == "optimal"
    other = CVX2Regressor(kernel=kernel).fit(X[:40], 1e9 * y[:40] + 1e10)
    np.testing.assert_allclose(other.predict(X) / 1e9 - 10, model.predict(X), atol=0.02)


def test_each_of_several_targets_has_its_own_scale():
    Y = np.column_stack([1e6 * y, 1e-6 * np.tanh(X[:, 2]), np.full(len(y), 0.1)])
    predicted = CVX2Regressor().fit(X[:50], Y[:50]).predict(X[50:])
    assert r2_score(Y[50:, :2], predicted[:, :2], multioutput="raw_values").min() > 0.8
    np.testing.assert_allclose(predicted[:, 2], 0.1, atol=1e-3)


def test_rows_with_no_target_or_no_weight_are_left_out():
    usual, late = CVX2Regressor().fit(X[:30], y[:30]).predict(X), np.arange(len(y)) >= 30
    for targets, weights in [(np.where(late, np.nan, y), None), (y, 1.0 * ~late)]:
        model = CVX2Regressor().fit(X, targets, weights)
        np.testing.assert_array_equal(model.predict(X), usual)
    assert model.score(X, np.where(late, np.nan, y)) == r2_score(y[:30], usual[:30])
    with pytest.raises(SizeError, match="max_labelled"):
        CVX2Regressor(max_labelled=20).fit(X, y)


def test_a_constant_target_is_predicted_exactly():
    np.testing.assert_allclose(CVX2Regressor().fit(X[:20], [0.1] * 20).predict(X), 0.1, 1e-14)


def test_the_auto_encoder_parts_two_cigars():
    points, groups = cigar_points(120, 0.25, np.random.default_rng(3))
    assert adjusted_rand_score(groups, two_means(points)) < 0.2
    assert adjusted_rand_score(groups, two_means(CVX2AutoEncoder().fit_transform(points))) > 0.9


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_auto_encoder_gives_rows_back_in_their_units(form):
    rows = X * [1e3, 1, 1e-3] + [5, 0, 0]
    model = CVX2AutoEncoder(gamma=10, max_rows=60).fit(form(rows))
    assert model.solution_.problem.t == 60
    again = model.inverse_transform(model.transform(form(rows)))
    assert r2_score(rows, again, multioutput="raw_values").min() > 0.8
    with pytest.raises(InputError, match="columns"):
        model.inverse_transform(np.ones((1, 99)))


@pytest.mark.parametrize("rows", [X[:30], FRAME[:30]], ids=["array", "frame"])
@pytest.mark.parametrize("kind", [CVX2Regressor, CVX2AutoEncoder])
@pytest.mark.parametrize("keep_rows", [True, False])
def test_a_model_is_the_same_from_its_file_and_its_pickle(keep_rows, kind, rows, tmp_path):
    model = kind(beta=0.5, keep_rows=keep_rows).fit(rows, y[:30])
    model.save(path := tmp_path / "model.npz")

    def results(model):
        codes = model.transform(rows)
        return model.predict(rows) if kind is CVX2Regressor else model.inverse_transform(codes)

    for other in (kind.load(path), pickle.loads(pickle.dumps(model))):
        np.testing.assert_allclose(results(other), results(model), atol=1e-9)
        assert other.beta == 0.5
    with pytest.raises(InputError, match=f"use {kind.__name__}.load"):
        CVX2Classifier.load(path)


def decoded(model, path):
    """What the codes in its file stand for."""
    model.save(path)
    predictor = ModelFile.load(path).predictor
    return predictor.scores_of(predictor.primal.H)


def test_a_saved_auto_encoder_gives_no_row_away_unless_asked(tmp_path):
    rows = np.random.default_rng(1).standard_normal((40, 8))

    def distances(**options):
        found = decoded(CVX2AutoEncoder(beta=0.01, **options).fit(rows), tmp_path / "model.npz")
        return np.linalg.norm(rows[:, None] - found, axis=2).min(axis=1)

    assert distances(keep_rows=True).max() < 0.3 < 0.6 < distances().min()


def test_an_auto_encoder_of_a_few_rows_is_saved_only_if_it_may_hold_them(tmp_path):
    model, path = CVX2AutoEncoder().fit(X[:8]), tmp_path / "model.npz"
    with pytest.raises(InputError, match="keep_rows=True"):
        model.save(path)
    assert not path.exists()
    assert len(decoded(model.set_params(keep_rows=True), path)) == 8


def test_a_saved_regressor_holds_no_rows_target(tmp_path):
    targets = np.random.default_rng(1).standard_normal(60)
    found = decoded(CVX2Regressor().fit(X[:60], targets), tmp_path / "model.npz")
    assert len(found) == 20 and np.abs(found - targets).min() > 1e-5


@pytest.mark.parametrize("missing", [None, pd.NA, np.nan])
@pytest.mark.parametrize("dtype", [object, "Float64"])
def test_any_kind_of_null_marks_a_row_with_no_target(missing, dtype):
    model = CVX2Regressor().fit(X[:8], pd.Series([missing, *y[1:8]], dtype=dtype))
    assert model.train_indices_.tolist() == [*range(1, 8)]


def test_a_word_among_the_targets_is_named():
    with pytest.raises(InputError, match=r"y must hold numbers.*'high'"):
        CVX2Regressor().fit(X[:8], pd.Series(["high", *y[1:8]]))


def test_stored_models_open():
    assert CVX2Regressor.load(FIXTURES / "model-v3-regressor.npz").score(FRAME, PRICE) > 0.85
    model = CVX2AutoEncoder.load(FIXTURES / "model-v3-auto-encoder.npz")
    assert r2_score(X, model.inverse_transform(model.transform(X))) > 0.7


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return FRAME.assign(price=PRICE.where(PRICE.index < 40))


def regress(*extra):
    return main(["fit", "data.csv", "--label", "price", "--regress", "--out", "out.csv", *extra])


@pytest.mark.parametrize("style", [{}, {"sep": ";", "decimal": ","}])
def test_the_shell_regresses_as_python_does(table, style, capsys):
    table.to_csv("data.csv", index=False, **style)
    assert regress("--model", "model.npz", "--cv", "3") == 0
    assert "ridge regression" in capsys.readouterr().out
    found = pd.read_csv("out.csv", **style)["prediction"]
    assert r2_score(PRICE[40:], found[40:]) > 0.85
    np.testing.assert_allclose(CVX2Regressor.load("model.npz").predict(FRAME), found, rtol=1e-6)
    assert main(["predict", "model.npz", "data.csv", "--out", "again.parquet"]) == 0
    assert "on 40 rows" in capsys.readouterr().out
    np.testing.assert_allclose(pd.read_parquet("again.parquet")["prediction"], found, rtol=1e-6)


@pytest.mark.parametrize(
    ("extra", "words"),
    [
        (["--kernel", "auto"], "is for classes"),
        (["--class-weight", "balanced"], "is for classes"),
        (["--label", "side"], "not a finite number"),
        (["--cv", "41"], "from 2 to the number of labelled rows (n_samples=40)"),
    ],
)
def test_the_shell_refuses_what_does_not_suit_regression(table, extra, words, capsys):
    table.to_csv("data.csv", index=False)
    assert regress(*extra) == 2
    assert words in capsys.readouterr().err and not Path("out.csv").exists()


def test_a_second_copy_of_the_target_is_refused(table, capsys):
    pd.concat([table, table["price"]], axis=1).to_csv("data.csv", index=False)
    assert regress() == 2 and "two columns" in capsys.readouterr().err
