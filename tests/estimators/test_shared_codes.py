"""A stored model holds no rows unless that was asked for, and predicts nearly as before."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.optimize import approx_fprime
from sklearn.metrics import r2_score

from cvx2 import (
    CVX2AutoEncoder,
    CVX2Classifier,
    CVX2ClassifierCV,
    CVX2Regressor,
    InputError,
    LOC2Classifier,
)
from cvx2.cli import main
from cvx2.estimators import shared_codes
from cvx2.estimators.model_file import ModelFile
from cvx2.two_layer.prediction import hull_weights, projections
from tests.estimators.data import blobs, rings, xor

FIXTURES = Path(__file__).parents[1] / "fixtures"
ROWS = 61  # no other size in a model is this
RNG = np.random.default_rng(0)
PEOPLE = pd.DataFrame(RNG.normal([50, 26, 5e4], [15, 4, 9e3], (ROWS, 3)), columns=[*"abc"])
PEOPLE["town"] = ["Lonely", *RNG.choice(["Bigton", "Largeby"], ROWS - 1)]
PRODUCT = (PEOPLE["a"] - 50) * (PEOPLE["b"] - 26)
ILL = np.where(PRODUCT > 0, "ill", "well")
MODELS = {
    "hinge": (CVX2Classifier(), ILL),
    "softmax": (CVX2Classifier(loss="softmax"), ILL),
    "class weights": (CVX2Classifier(class_weight={"ill": 3}), ILL),
    "automatic": (CVX2Classifier(kernel="auto", keep_rows=False), ILL),
    "regressor": (CVX2Regressor(), PRODUCT),
    "auto-encoder": (CVX2AutoEncoder(), None),
}


def assert_holds_no_row(arrays, numbers):
    """No array has an entry for each row, and no number is a cell of the table."""
    assert not any(ROWS in np.shape(array) for array in arrays)
    cells = PEOPLE[[*"abc"]].to_numpy().ravel()
    assert not np.isclose(np.array(numbers)[:, None], cells, rtol=1e-9, atol=0).any()


def contents(thing, found):
    """Everything that can be reached from it."""
    if id(thing) not in found:
        found[id(thing)] = thing
        parts = getattr(thing, "__dict__", {}) if not callable(thing) else {}
        parts = thing if isinstance(thing, dict | list | tuple) else parts
        for part in parts.values() if isinstance(parts, dict) else parts:
            contents(part, found)
    return found.values()


def assert_is_row_free(thing):
    parts = list(contents(thing, {}))
    arrays = [part for part in parts if isinstance(part, np.ndarray)]
    numbers = [part for part in parts if isinstance(part, float)]
    numbers += [x for array in arrays if array.dtype.kind == "f" for x in array.ravel()]
    assert_holds_no_row(arrays, numbers)
    assert not any("lonely" in part.lower() for part in parts if isinstance(part, str))


@pytest.mark.parametrize("name", MODELS)
def test_nothing_in_a_default_file_belongs_to_one_row(name, tmp_path):
    model, y = MODELS[name]
    model.fit(PEOPLE, y).save(path := tmp_path / "m.npz")
    saved = ModelFile.load(path)
    assert_is_row_free([saved, dict(np.load(path))])
    codes = saved.predictor.primal.H
    assert len(codes) <= ROWS // 3
    # A code is not a row's own either, on the axes that both have.
    own = model.solution_.primal.H
    own = own @ type(model._predictor)(None, model.solution_.primal).axes[:, : codes.shape[1]]
    assert np.linalg.norm(codes[:, None] - own, axis=2).min() > 0.02


def test_that_check_sees_the_rows_of_a_file_that_may_hold_them(tmp_path):
    CVX2Classifier(keep_rows=True).fit(PEOPLE, ILL).save(tmp_path / "m.npz")
    with pytest.raises(AssertionError):
        assert_is_row_free(ModelFile.load(tmp_path / "m.npz"))


def test_a_class_of_one_row_does_not_keep_that_rows_code():
    X, y = blobs(31)
    X[0], y[0] = -3, 3
    model = CVX2Classifier(keep_rows=False).fit(X, y)
    own = CVX2Classifier().fit(X, y).transform(X[:1])
    codes = model._predictor.primal.H @ model._predictor.axes
    assert model.predict(X[:1]) == 3 and np.linalg.norm(codes - own, axis=1).min() > 0.1


@pytest.mark.parametrize("settings", [{}, {"loss": "softmax"}, {"class_weight": {1: 5}}])
@pytest.mark.parametrize("make", [xor, rings])
def test_a_saved_classifier_predicts_nearly_as_the_fitted_one(make, settings, tmp_path):
    X, y = make(500)
    model = CVX2Classifier(**settings).fit(X[:80], y[:80])
    before = model.decision_function(X)
    model.save(tmp_path / "m.npz")
    loaded = CVX2Classifier.load(tmp_path / "m.npz")
    assert np.mean(loaded.predict(X) == model.predict(X)) > 0.97
    assert loaded.transform(X).shape == model.transform(X).shape
    np.testing.assert_array_equal(model.decision_function(X), before)  # saving changes nothing
    with pytest.raises(InputError, match="shared codes"):
        loaded.prototypes(X)


def test_so_does_a_saved_regressor(tmp_path):
    X = RNG.normal(size=(400, 5))
    model = CVX2Regressor().fit(X[:100], np.tanh(X[:100, :2].sum(axis=1)))
    model.save(tmp_path / "m.npz")
    assert r2_score(model.predict(X), CVX2Regressor.load(tmp_path / "m.npz").predict(X)) > 0.99


@pytest.mark.parametrize("X", [np.ones((14, 2)), np.arange(28.0).reshape(14, 2) % 3])
def test_rows_or_targets_that_are_all_alike_can_share(X):
    regressor = CVX2Regressor(keep_rows=False).fit(X, np.full(14, 0.1))
    np.testing.assert_allclose(regressor.predict(X), 0.1)
    for loss in ("hinge", "softmax"):
        model = CVX2Classifier(loss=loss, keep_rows=False).fit(X, np.arange(14) > 3)
        assert model.predict(X).all()


def test_the_gradient_through_a_projection_is_that_of_finite_differences():
    rng = np.random.default_rng(1)
    vertices = rng.normal(size=(6, 3))
    responses, slopes = rng.normal(size=(2, 20, 3))
    weights = np.array([*hull_weights(vertices, responses)])
    found = shared_codes._through_projection(vertices, responses, weights, slopes)
    expected = approx_fprime(
        vertices.ravel(), lambda x: (slopes * projections(x.reshape(6, 3), responses)).sum(), 1e-7
    )
    np.testing.assert_allclose(found.ravel(), expected, atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("model", [CVX2Classifier(), CVX2Regressor(), CVX2AutoEncoder()], ids=str)
def test_a_file_does_not_grow_with_the_rows(model, tmp_path):
    X, y = xor(2000)
    sizes = []
    for count in (200, 2000):
        model.fit(X[:count], y[:count]).save(path := tmp_path / "m.npz")
        sizes.append(path.stat().st_size)
    assert sizes[1] <= 2 * sizes[0]


def test_an_automatic_kernel_that_needs_rows_is_saved_only_if_that_is_allowed(tmp_path):
    model = CVX2Classifier(kernel="auto").fit(*rings(60))
    with pytest.raises(InputError, match=r"needs the training rows.*keep_rows=True"):
        model.save(path := tmp_path / "m.npz")
    assert not path.exists()
    model.set_params(keep_rows=True).save(path)
    X = rings(50, seed=1)[0]
    assert np.array_equal(CVX2Classifier.load(path).predict(X), model.predict(X))


@pytest.mark.parametrize(
    "model",
    [
        CVX2Classifier(),
        CVX2Classifier(kernel="auto"),
        CVX2ClassifierCV(alphas=[1], cv=2),
        LOC2Classifier(n_starts=1),
        CVX2Regressor(),
    ],
    ids=str,
)
def test_with_keep_rows_off_a_pickle_holds_none_and_predicts_the_same(model, tmp_path):
    model.set_params(keep_rows=False).fit(PEOPLE, 1 * (PRODUCT > 0))
    copy = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(model))))
    assert_is_row_free(copy)
    assert len(model.train_indices_) == ROWS  # the fitted object loses nothing
    np.testing.assert_array_equal(copy.predict(PEOPLE[1:]), model.predict(PEOPLE[1:]))
    if hasattr(model, "save"):
        copy.save(tmp_path / "m.npz")
        loaded = type(model).load(tmp_path / "m.npz")
        np.testing.assert_array_equal(loaded.predict(PEOPLE[1:]), model.predict(PEOPLE[1:]))


@pytest.mark.parametrize("kernel", ["linear", "auto"])
def test_wide_sparse_rows_and_their_weights_are_forgotten_too(kernel):
    y = np.arange(ROWS) % 2
    X = sparse.hstack([sparse.random_array((ROWS, 300), density=0.05, rng=0), 9.0 * y[:, None]])
    model = CVX2Classifier(kernel=kernel, keep_rows=False).fit(X.tocsr(), y, 1 + y)
    copy = pickle.loads(pickle.dumps(model))
    assert_is_row_free(copy)
    assert not any(map(sparse.issparse, contents(copy, {}))) and copy.score(X.tocsr(), y) == 1


@pytest.mark.parametrize("settings", [{"kernel": "rbf"}, {"smoothness": 0.3}])
def test_keep_rows_off_is_refused_where_it_cannot_be_kept(settings):
    with pytest.raises(InputError, match="has to hold its training rows"):
        CVX2Classifier(keep_rows=False, **settings).fit(*xor(20))


@pytest.mark.filterwarnings("ignore:.*was not seen in training")
@pytest.mark.parametrize("task", [[], ["--regress"], ["--loss", "softmax"]])
def test_the_shell_reports_the_predictions_of_the_model_that_it_saves(task, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    PEOPLE.assign(y=1 * (PRODUCT > 0)).to_csv("t.csv", index=False)
    assert main(["fit", "t.csv", "--label", "y", "--out", "o.csv", "--model", "m.npz", *task]) == 0
    assert main(["predict", "m.npz", "t.csv", "--out", "p.csv"]) == 0
    assert Path("p.csv").read_bytes() == Path("o.csv").read_bytes()
    assert_is_row_free(ModelFile.load("m.npz"))


def test_a_file_of_version_4_still_predicts(tmp_path):
    """It was trained on a Polish file with decimal commas, whose dates have the day first."""
    rows = ["miasto;masa;dzień", "Łódź;1.200 kg;01/06/2020", "Toruń;8.800 kg;01/06/2020"]
    (tmp_path / "n.csv").write_text("\n".join(rows), "cp1250")
    paths = [FIXTURES / "model-v4.npz", tmp_path / "n.csv", "--out", tmp_path / "p.csv"]
    assert main(["predict", *map(str, paths)]) == 0
    assert pd.read_csv(tmp_path / "p.csv", sep=";")["prediction"].tolist() == ["mały", "duży"]
