"""Probabilities, weights, smoothness, latent features, their search, and model files."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import make_moons
from sklearn.ensemble import VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.semi_supervised import SelfTrainingClassifier

from cvx2 import CVX2Classifier, CVX2ClassifierCV, InputError
from cvx2.core.inputs import fit_inputs
from cvx2.two_layer.prediction import projections
from tests.estimators.data import blobs, hidden, xor

X, TRUTH = xor(40)
Y = hidden(TRUTH, 28)
NEW, NEW_TRUTH = xor(60, seed=1)
FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture(scope="module")
def soft():
    return CVX2Classifier(loss="softmax", beta=0.1).fit(X, Y)


def test_probabilities_are_good_and_vary_smoothly(soft):
    P = soft.predict_proba(NEW)
    assert log_loss(NEW_TRUTH, P) < 0.2 and np.allclose(P.sum(axis=1), 1)
    assert np.array_equal(soft.predict(NEW), P.argmax(axis=1))
    line = soft.predict_proba(np.linspace([1, 1], [1, -1], 200))[:, 1]
    assert line[0] > 0.9 > 0.1 > line[-1] and np.abs(np.diff(line)).max() < 0.1
    assert np.isfinite(soft.predict_log_proba(1e50 * NEW)).all()
    assert not hasattr(CVX2Classifier(), "predict_proba")


def test_a_projection_is_the_nearest_point_of_the_hull():
    rng = np.random.default_rng(0)
    H, psi = rng.standard_normal((9, 4)), 3 * rng.standard_normal((20, 4))
    for code, point in zip(projections(H, psi), psi, strict=True):
        assert ((H - code) @ (point - code)).max() == pytest.approx(0, abs=1e-9)
    assert np.allclose(projections(H, inside := (H[:3] + H[3:6]) / 2), inside)


def test_latent_features_make_xor_linear(soft):
    features = soft.transform(NEW)
    assert features.shape == (60, soft.solution_.rank) == (60, len(soft.get_feature_names_out()))
    linear = LogisticRegression().fit(soft.transform(X), TRUTH)
    assert linear.score(features, NEW_TRUTH) > 0.95


def test_self_training_and_soft_voting():
    model = CVX2Classifier(loss="softmax", beta=0.1)
    taught = SelfTrainingClassifier(model, max_iter=1).fit(X, Y)
    assert (taught.labeled_iter_ == 1).any() and taught.score(NEW, NEW_TRUTH) > 0.9
    vote = VotingClassifier([("ours", model), ("linear", LogisticRegression())], voting="soft")
    assert vote.fit(X, TRUTH).score(NEW, NEW_TRUTH) > 0.9


def test_class_weights_go_by_label_and_move_the_boundary():
    noise, names = np.random.default_rng(0).standard_normal((30, 1)), np.array(["a", "b"] * 15)
    for label, other in ("ab", "ba"):
        model = CVX2Classifier(alpha=3.0, class_weight={other: 0.05}).fit(noise, names)
        assert (model.predict(noise) == label).mean() > 0.9
    with pytest.raises(InputError, match="key 'c'"):
        CVX2Classifier(class_weight={"c": 2}).fit(noise, names)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_weighted_inputs_are_those_of_repeated_rows(kernel, form):
    counts, flags = 1 + np.arange(12) % 3, dict.fromkeys(("center", "scale", "standardize"), True)
    rows, data = np.arange(12).repeat(counts), X[:12].clip(0)
    ours = fit_inputs(form(data), kernel=kernel, weights=1.0 * counts, **flags)[0]
    theirs = fit_inputs(form(data[rows]), kernel=kernel, **flags)[0]
    found = ours.transform(NEW)
    assert np.allclose(found if ours.explicit else found[:, rows], theirs.transform(NEW))


def test_a_row_of_weight_0_is_left_out_and_still_labelled():
    wrong, weights = np.append(1 - TRUTH[:4], Y[4:]), 1.0 * (np.arange(40) >= 4)
    model = CVX2Classifier().fit(X, wrong, sample_weight=weights)
    assert model.train_indices_[0] == 4 and np.array_equal(model.transduction_[:4], TRUTH[:4])


MOONS, SIDES = make_moons(80, noise=0.05, random_state=0)
FEW = hidden(SIDES, 6)


def test_smoothness_spreads_a_few_labels_along_the_moons():
    plain, smooth = (
        CVX2Classifier(kernel="rbf", smoothness=s, gamma=3.0, alpha=0.03).fit(MOONS, FEW)
        for s in (0, 3.0)
    )
    assert (smooth.transduction_ == SIDES).mean() > max(0.95, (plain.transduction_ == SIDES).mean())
    assert smooth.solution_.problem.affinity.sum() == pytest.approx(3 * 80)
    assert not plain.solution_.problem.options


def test_under_a_prior_a_new_code_is_half_the_neighbours():
    model = CVX2Classifier(smoothness=0.3, n_neighbors=3, standardize=False).fit(X, Y)
    (H, W, V), inputs = model.solution_.primal, model._predictor.inputs
    far = ((NEW[:, None] - X) ** 2).sum(axis=2)
    first, _, last = np.sort(far)[:, :3].T[:, :, None]
    weights = np.exp(-4 * (far - first) / (last - first)) * (far <= last)
    near = weights @ H / weights.sum(axis=1, keepdims=True)
    expected = (near + projections(H, inputs.responses(NEW, W))) / 2 @ (V[1] - V[0])
    assert np.allclose(model.decision_function(NEW), expected)


def test_a_kernel_finds_the_same_neighbours():
    model = CVX2Classifier(smoothness=0.3, tol=1e-6)
    explicit = model.fit(X, Y).decision_function(NEW)
    model.set_params(kernel="precomputed").fit(X @ X.T, Y)
    assert np.allclose(model.decision_function(NEW @ X.T), explicit, atol=1e-2)


def test_the_search_covers_beta_and_smoothness_under_any_score():
    model = CVX2ClassifierCV(
        alphas=[0.1], beta=[0.1, 30], smoothness=[0, 0.3], loss="softmax", scoring="neg_log_loss"
    )
    results = model.set_params(cv=2).fit(X, Y).cv_results_
    assert len(results["params"]) == 4 and model.beta_ == model.solution_.problem.beta == 0.1
    assert model.best_score_ == results["mean_test_score"].max() == model.cv_scores_.mean() < 0
    assert (model.solution_.problem.affinity is None) == (model.smoothness_ == 0)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"smoothness": -1}, "smoothness"),
        ({"n_neighbors": 0}, "n_neighbors"),
        ({"loss": 1}, "loss"),
    ],
)
@pytest.mark.parametrize("kind", [CVX2Classifier, CVX2ClassifierCV])
def test_a_bad_parameter_is_named(kind, settings, message):
    with pytest.raises(InputError, match=message):
        kind(**settings).fit(X, Y)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "precomputed"])
def test_a_saved_classifier_predicts_the_same(kernel, tmp_path):
    data, y = blobs(15)
    data = pd.DataFrame(data @ data.T if kernel == "precomputed" else data).add_prefix("x")
    model = CVX2Classifier(kernel=kernel, loss="softmax", smoothness=0.1, class_weight={10: 2})
    model.fit(data, 10 * y, sample_weight=np.arange(15)).save(tmp_path / "model.npz")
    loaded = CVX2Classifier.load(tmp_path / "model.npz")
    for method in ("predict", "predict_proba", "transform", "prototypes"):
        assert np.array_equal(getattr(loaded, method)(data), getattr(model, method)(data))
    assert loaded.score(data, 10 * y) == model.score(data, 10 * y) and loaded.smoothness == 0.1
    with pytest.raises(InputError, match="fit it again"):
        loaded.round()


def test_a_kernel_function_cannot_be_saved(tmp_path):
    model = CVX2Classifier(kernel=lambda A, B: A @ B.T).fit(*blobs(9))
    with pytest.raises(InputError, match="kernel function"):
        model.save(tmp_path / "model.npz")


def test_a_file_of_version_3_still_predicts():
    model, (data, y) = CVX2Classifier.load(FIXTURES / "model-v3.npz"), blobs(30, seed=1)
    rows = pd.DataFrame(data, columns=[*"abc"]).assign(side="n", tag="T")
    assert np.array_equal(model.predict(rows), y)
    assert model.predict_proba(rows[:3]).max(axis=1) == pytest.approx(
        [0.9912996, 0.9909766, 0.9915033]
    )


def test_a_file_of_version_2_still_predicts():
    model, (data, y) = CVX2Classifier.load(FIXTURES / "model-v2.npz"), blobs(30, seed=1)
    assert np.array_equal(model.predict(data), y) and model.predict_proba(data).max() < 1
