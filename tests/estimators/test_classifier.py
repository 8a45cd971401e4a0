import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_wine
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from cvx2 import CVX2Classifier, InputError, LOC2Classifier, SizeError, Status
from cvx2.estimators import LabelledKFold
from tests.estimators.data import blobs, hidden, rings, xor

X, TRUTH = blobs(24)
Y = hidden(TRUTH, 12)
NEW, NEW_TRUTH = blobs(30, seed=1)


@pytest.mark.parametrize("make", [xor, rings])
def test_the_linear_kernel_learns_what_no_linear_model_can(make):
    points, y = make(1200)
    model = CVX2Classifier().fit(points[:200], hidden(y[:200], 100))
    assert model.score(points[200:], y[200:]) >= 0.98
    assert (model.transduction_ == y[:200]).mean() >= 0.98
    assert model.solution_.status is Status.OPTIMAL
    assert model.solution_.recheck().gap <= model.tol * (1 + 1e-6)


def test_columns_in_different_units_need_standardizing():
    wine, y = load_wine(return_X_y=True)
    train, test = np.split(np.random.default_rng(0).permutation(len(y)), [50])
    plain, scaled = (
        CVX2Classifier(standardize=flag).fit(wine[train], y[train]).score(wine[test], y[test])
        for flag in (False, True)
    )
    assert scaled > 0.9 > 0.8 > plain


@pytest.mark.parametrize("kind", [CVX2Classifier, LOC2Classifier])
@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly", rbf_kernel])
def test_each_kernel_predicts_pickles_and_stays_finite_far_away(kind, kernel):
    model = kind(kernel=kernel).fit(np.column_stack([X, np.full(24, 7.0)]), Y)
    new = np.column_stack([NEW, np.full(30, 7.0)])
    assert model.score(new, NEW_TRUTH) == 1
    copy = pickle.loads(pickle.dumps(model))
    assert np.array_equal(copy.decision_function(new), model.decision_function(new))
    with np.errstate(over="raise", invalid="raise"):
        assert np.isfinite(model.decision_function(new * 1e9)).all()
        assert np.isfinite(model.decision_function(new * -1e99)).all()


def test_a_precomputed_kernel_gives_the_same_model():
    direct = CVX2Classifier(standardize=False, tol=1e-6).fit(X, Y)
    given = CVX2Classifier(kernel="precomputed", tol=1e-6).fit(X @ X.T, Y)
    assert given.solution_.objective == pytest.approx(direct.solution_.objective, rel=2e-6)
    assert np.array_equal(given.predict(NEW @ X.T), direct.predict(NEW))


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.coo_matrix, np.float32, pd.DataFrame])
@pytest.mark.parametrize("padding", [0, 200])
def test_the_form_of_x_does_not_matter_even_with_more_features_than_rows(form, padding):
    rng = np.random.default_rng(0)
    wide, new = (np.hstack([A, 0.05 * rng.random((len(A), padding))]) for A in (X, NEW))
    expected = CVX2Classifier(tol=1e-4).fit(wide, Y).solution_.objective
    model = CVX2Classifier(tol=1e-4).fit(form(wide), Y)
    assert model.solution_.objective == pytest.approx(expected, rel=2e-4)
    model.set_params(standardize=False).fit(form(wide), Y)  # which keeps the padding small
    assert model.score(form(new), NEW_TRUTH) == 1


@pytest.mark.parametrize("kind", [CVX2Classifier, LOC2Classifier])
@pytest.mark.parametrize("data", [np.ones((6, 2)), sparse.csr_array((6, 2))])
@pytest.mark.parametrize("constant", [True, False])
def test_rows_that_are_all_alike_give_finite_scores(kind, data, constant):
    model = kind(constant=constant).fit(data, [0, 1, 1, 1, -1, -1])
    assert np.isfinite(model.decision_function([[1.0, 5.0]])).all()


def test_a_new_row_takes_the_scores_of_its_prototype():
    model = CVX2Classifier().fit(X, Y)
    assert np.array_equal(
        model.decision_function(NEW), model.solution_.scores[model.prototypes(NEW)]
    )
    assert np.array_equal(TRUTH[model.prototypes(NEW)], NEW_TRUTH)


def test_score_ignores_unlabelled_rows_by_the_marker_of_fit():
    model = CVX2Classifier().fit(X, Y)
    assert model.score(X[:3], [0, -1, -1]) == 1  # on its own, this y would make -1 a class
    assert model.score(X[:3], [0, 0, None], sample_weight=[3, 1, 9]) == 0.75
    signs = CVX2Classifier().fit(X, np.where(TRUTH == 0, 1, -1))
    assert signs.unlabelled_ is None and signs.score(X[:2], [-1, -1]) == 0.5
    with pytest.raises(InputError, match="no labelled row"):
        model.score(X[:2], [-1, -1])


def test_grid_search_over_a_pipeline_with_blank_text_labels():
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    names = pd.Series(np.array(["x", "y", "z"])[TRUTH]).where(Y >= 0)
    pipeline = make_pipeline(StandardScaler(), CVX2Classifier())
    search = GridSearchCV(pipeline, {"cvx2classifier__alpha": [0.1, 1]}, cv=LabelledKFold(2))
    assert search.fit(frame, names).best_score_ == 1
    assert search.predict(frame[-3:]).tolist() == ["x", "y", "z"]


@pytest.mark.parametrize("kernel", ["linear", "precomputed"])
def test_unlabelled_rows_are_sampled_and_all_get_a_label(kernel):
    points, y = (A[::-1] for A in blobs(90))
    data = points @ points.T if kernel == "precomputed" else points
    model = CVX2Classifier(kernel=kernel, max_unlabelled=5).fit(data, hidden(y[::-1], 12)[::-1])
    assert model.solution_.problem.t == 17 and set(range(78, 90)) < set(model.train_indices_)
    assert np.array_equal(model.transduction_, y)


def test_by_default_it_trains_on_a_sample_and_labels_every_row(monkeypatch):
    monkeypatch.setattr("cvx2.core.limits.UNLABELLED_ROWS", 4)
    model = CVX2Classifier().fit(X, Y)
    assert len(model.train_indices_) == len(X) - 12 + 4
    assert np.array_equal(
        model.transduction_, CVX2Classifier(max_unlabelled=None).fit(X, Y).transduction_
    )


def test_too_many_labelled_rows_are_refused_with_a_way_forward():
    with pytest.raises(SizeError, match="train on a sample"):
        CVX2Classifier().fit(*blobs(100_000))


def test_stopping_short_is_a_convergence_warning():
    with pytest.warns(ConvergenceWarning, match="time_limit"):
        model = CVX2Classifier(tol=1e-9, time_limit=0).fit(X, Y)
    assert model.solution_.status is Status.TIME_LIMIT and len(model.predict(NEW)) == 30


def test_ctrl_c_is_not_swallowed(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("cvx2.core.status.Monitor.record", interrupt)
    with pytest.raises(KeyboardInterrupt):
        CVX2Classifier(tol=1e-9).fit(X, Y)


def test_it_is_silent_unless_verbose(capsys):
    CVX2Classifier().fit(X, Y)
    assert capsys.readouterr() == ("", "")
    CVX2Classifier(verbose=1).fit(X, Y)
    assert " s  gap " in capsys.readouterr().out


@pytest.mark.parametrize(
    "option",
    [{"alpha": 0}, {"tol": -1}, {"kernel": "x"}, {"max_unlabelled": -1}, {"unlabelled": [1, 2]}],
)
def test_a_failed_refit_names_the_parameter_and_leaves_no_model(option):
    model = CVX2Classifier().fit(X, Y).set_params(**option)
    with pytest.raises(InputError, match=next(iter(option))):
        model.fit(X, Y)
    with pytest.raises(NotFittedError):
        model.predict(X)
