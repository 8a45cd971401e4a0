"""The automatic kernel, what a model file may hold, probabilities, and class weights."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_digits, make_circles, make_moons, make_multilabel_classification
from sklearn.metrics import f1_score, log_loss

from cvx2 import CVX2Classifier, CVX2ClassifierCV, InputError, LOC2Classifier
from cvx2.cli import main
from cvx2.estimators import kernel_choice
from cvx2.family import OutputKernelClassifier

X, TRUTH = make_moons(400, noise=0.06, random_state=0)
Y = np.where(np.arange(400) < 12, TRUTH, -1)


def test_the_closed_form_is_the_error_of_leaving_each_row_out():
    rng = np.random.default_rng(0)
    Z, y, f = rng.normal(size=(9, 4)), np.arange(9) % 3, rng.uniform(0.5, 2, 9)
    K, (squared, _, ridge) = Z @ Z.T, kernel_choice._leave_one_out(Z @ Z.T, y, f, 0)
    T, residuals = np.eye(3)[y] - f @ np.eye(3)[y] / f.sum(), []
    for j, rest in enumerate(~np.eye(9, dtype=bool)):
        weights = np.linalg.solve(K[rest][:, rest] + np.diag(ridge / f[rest]), T[rest])
        residuals.append(np.sum((T[j] - K[j, rest] @ weights) ** 2))
    assert squared == pytest.approx(np.average(residuals, weights=f))


@pytest.mark.parametrize("loss", ["hinge", "softmax"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_graph_carries_twelve_labels_along_two_moons(form, loss, tmp_path):
    model = CVX2Classifier(kernel="auto", loss=loss).fit(form(X[:300]), Y[:300], 1 + TRUTH[:300])
    assert model.kernel_.startswith("graph") and model.solution_.problem.t == 12
    assert (
        np.mean(model.transduction_ == TRUTH[:300]) > 0.97 < model.score(form(X[300:]), TRUTH[300:])
    )
    model.set_params(keep_rows=True).save(tmp_path / "m.npz")
    again = CVX2Classifier.load(tmp_path / "m.npz").decision_function(form(X))
    np.testing.assert_array_equal(again, model.decision_function(form(X)))


def test_a_wild_value_and_the_units_change_nothing():
    wild = X * [1e6, 1e-3]
    wild[20, 0] = 1e15
    assert CVX2Classifier(kernel="auto").fit(wild, Y).score(wild, TRUTH) > 0.97


def test_a_named_alpha_is_kept_and_cross_validation_can_choose_one():
    assert CVX2Classifier(kernel="auto", alpha=0.7).fit(X, Y).solution_.problem.alpha == 0.7
    assert CVX2ClassifierCV(kernel="auto", alphas=[3, 1], cv=2).fit(X, Y).alpha_ in (3, 1)
    with pytest.raises(InputError, match="leave smoothness at 0"):
        CVX2Classifier(kernel="auto", smoothness=0.3).fit(X, Y)


@pytest.mark.parametrize("kind", [CVX2Classifier, LOC2Classifier])
@pytest.mark.parametrize("kernel", ["linear", "auto"])
def test_a_weight_that_was_once_the_default_is_kept_too(kind, kernel):
    model = kind(kernel=kernel, alpha=0.1, gamma=1).fit(X[:30], Y[:30])
    problem = (model.network_ if kind is LOC2Classifier else model.solution_).problem
    assert (problem.alpha, problem.gamma) == (0.1, 1)
    model = CVX2Classifier(kernel=kernel, alpha=2, gamma=1).fit(X[:30], Y[:30])
    assert model.solution_.problem.gamma == 1


@pytest.mark.parametrize(
    ("settings", "alpha", "gamma"),
    [
        ({}, 0.1, 1),
        ({"alpha": 2}, 2, 6),
        ({"smoothness": 4}, 0.1, 4),
        ({"smoothness": 0.3}, 0.1, 1),
    ],
)
def test_the_default_gamma_follows_alpha_and_the_smoothness(settings, alpha, gamma):
    problem = CVX2Classifier(**settings).fit(X[:30], Y[:30]).solution_.problem
    assert (problem.alpha, problem.gamma) == (alpha, gamma)


def test_a_search_gives_each_smoothness_its_gamma():
    search = CVX2ClassifierCV(alphas=[0.1], smoothness=[0, 4], cv=2).fit(X[:30], Y[:30])
    assert [step["gamma"] for step in search.cv_results_["params"]] == [1, 4]


@pytest.mark.parametrize("settings", [{"kernel_gamma": 0.5}, {"center": False}])
def test_the_automatic_kernel_refuses_a_setting_that_it_would_replace(settings):
    with pytest.raises(InputError, match=f"would replace {next(iter(settings))}="):
        CVX2Classifier(kernel="auto", **settings).fit(X[:30], Y[:30])


def holds_rows(path):
    return any(name.split(".")[1:2] in (["rows"], ["points"]) for name in np.load(path))


@pytest.mark.parametrize(
    ("flags", "held"),
    [
        ("", False),
        ("--kernel linear --cv 2", False),
        ("--keep-rows", True),
        ("--kernel rbf", True),
        ("--smoothness 0.3", True),
    ],
)
def test_a_model_file_holds_rows_only_if_that_was_asked_for(
    flags, held, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    rings, y = make_circles(80, noise=0.04, factor=0.4, random_state=0)
    lines = (
        f"{a},{b},{c if n < 50 else ''}\n"
        for n, (a, b, c) in enumerate(zip(*rings.T, y, strict=True))
    )
    (tmp_path / "t.csv").write_text("a,b,y\n" + "".join(lines))
    assert main(f"fit t.csv --label y --out o.csv --model m.npz {flags}".split()) == 0
    assert holds_rows("m.npz") == held and ("--keep-rows" in capsys.readouterr().out) == (not flags)
    assert np.mean(np.loadtxt("o.csv", delimiter=",", skiprows=1, usecols=3) == y) > 0.9


def test_a_linear_model_of_wide_sparse_rows_is_saved_without_them(tmp_path):
    wide = sparse.random_array((30, 200), density=0.1, rng=0, format="csr")
    model = CVX2Classifier(loss="softmax", keep_rows=True)
    model.fit(wide[:20], np.arange(20) % 2, np.arange(1, 21))
    model.save(path := tmp_path / "m.npz")
    assert model.solution_.problem.X is None and not holds_rows(path)
    np.testing.assert_allclose(
        CVX2Classifier.load(path).predict_proba(wide), model.predict_proba(wide)
    )


def test_confidence_matches_accuracy_on_ten_classes():
    pixels, digit = load_digits(return_X_y=True)
    train, new = np.split(np.random.default_rng(1).permutation(len(digit)), [100])
    P = CVX2Classifier(loss="softmax").fit(pixels[train], digit[train]).predict_proba(pixels[new])
    assert P.max(axis=1).mean() == pytest.approx(np.mean(P.argmax(axis=1) == digit[new]), abs=0.06)
    assert log_loss(digit[new], P) < 0.5


@pytest.mark.parametrize("loss", ["hinge", "softmax"])
def test_a_class_weight_moves_the_border_where_every_label_is_fitted(loss):
    rows, y = np.r_[-6:-1:10j, 1:6:10j][:, None], np.repeat([0, 1], 10)
    line = np.linspace(-6, 6, 121)[:, None]
    shares = [
        CVX2Classifier(loss=loss, class_weight={1: weight}, gamma=100)
        .fit(rows, y)
        .predict(line)
        .mean()
        for weight in (0.1, 1, 10)
    ]
    assert 0.2 < shares[0] < shares[1] - 0.02 and shares[1] + 0.02 < shares[2] < 0.8


def test_the_multi_label_default_turns_on_as_many_labels_as_there_are():
    rows, labels = make_multilabel_classification(500, n_classes=20, n_labels=3, random_state=1)
    found = OutputKernelClassifier().fit(rows[:200], labels[:200]).predict(rows[200:])
    assert found.sum() == pytest.approx(labels[200:].sum(), rel=0.25)
    assert f1_score(labels[200:], found, average="micro") > 0.3
    with pytest.raises(InputError, match="no scores do better"):
        OutputKernelClassifier(kernel="linear", alpha=1e4).fit(rows[:200], labels[:200])
