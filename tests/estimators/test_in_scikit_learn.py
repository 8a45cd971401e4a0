"""Groups, routing, calibration, metrics and warnings, when some rows have no label."""

import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import config_context
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_digits, load_wine
from sklearn.ensemble import VotingClassifier
from sklearn.metrics import accuracy_score, make_scorer
from sklearn.model_selection import (
    PredefinedSplit,
    cross_val_predict,
    cross_val_score,
    cross_validate,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import cvx2
from cvx2 import CVX2Classifier, CVX2ClassifierCV, InputError
from cvx2.estimators import LabelledKFold, WithUnlabelled
from cvx2.estimators.path import PathScorer

TRUTH = np.arange(30) % 2
X = np.random.default_rng(0).normal(size=(30, 2)) + 6 * TRUTH[:, None]
KNOWN = np.arange(30) % 5 > 0
Y, GROUPS = np.where(KNOWN, TRUTH, -1), np.array(list("abcdef")).repeat(5)


@pytest.fixture
def folds(monkeypatch):
    seen, walk = [], PathScorer.__call__
    monkeypatch.setattr(
        PathScorer, "__call__", lambda w, *rows: seen.append(rows) or walk(w, *rows)
    )
    return seen


def test_a_group_is_never_on_both_sides():
    splits = list(LabelledKFold(3).split(X, Y, GROUPS))
    assert sorted(np.concatenate([test for _, test in splits])) == np.flatnonzero(KNOWN).tolist()
    for train, test in splits:
        assert (len(train), len(test)) == (20, 8) and not {*GROUPS[train]} & {*GROUPS[test]}
    with pytest.raises(InputError, match="number of groups"):
        next(LabelledKFold(7).split(X, Y, GROUPS))


@pytest.mark.parametrize("cv", [3, LabelledKFold(3, unlabelled=0)])
def test_the_search_hides_a_groups_labels_together(folds, cv):
    model = CVX2ClassifierCV(alphas=[0.1], cv=cv).fit(X, Y, GROUPS)
    assert [{*GROUPS[train]} & {*GROUPS[test]} for train, test in folds] == [set()] * 3
    assert model.cv_confusion_.tolist() == [[12, 0], [0, 12]]


def test_a_predefined_split_numbers_all_rows(folds):
    CVX2ClassifierCV(alphas=[0.1], cv=PredefinedSplit([0] * 5 + [1] + [-1] * 24)).fit(X, Y)
    assert [test.tolist() for _, test in folds] == [[1, 2, 3, 4]]


def test_groups_and_weights_are_routed(folds):
    with config_context(enable_metadata_routing=True):
        model = CVX2ClassifierCV(alphas=[0.1], cv=2).set_fit_request(sample_weight=True)
        params = {"groups": GROUPS, "sample_weight": np.full(30, 2.0)}
        options = {"params": params, "return_estimator": True, "return_indices": True}
        model.set_score_request(sample_weight=True)
        found = cross_validate(model, X, Y, cv=LabelledKFold(2), **options)
    outer, (train, test) = GROUPS[found["indices"]["train"][0]], folds[0]
    assert len({*outer}) == 3 and not {*outer[train]} & {*outer[test]}
    assert (found["estimator"][0].solution_.problem.f == 2).all() and min(found["test_score"]) == 1


def test_calibration_with_a_marker_is_refused_and_the_way_named_works():
    with pytest.raises(InputError, match="WithUnlabelled"):
        CalibratedClassifierCV(CVX2Classifier(), cv=LabelledKFold(2)).fit(X, Y)
    model = CalibratedClassifierCV(WithUnlabelled(CVX2Classifier(), X[~KNOWN]), cv=2)
    P = model.fit(X[KNOWN], Y[KNOWN]).predict_proba(X)
    assert P.shape == (30, 2) and (P[np.arange(30), TRUTH] > 0.7).all()


@pytest.mark.parametrize("jobs", [1, 2])
def test_cross_validated_probabilities_never_have_a_column_for_the_marker(jobs):
    with pytest.raises(InputError, match="WithUnlabelled"):
        cross_val_predict(CVX2Classifier(loss="softmax"), X, Y, method="predict_proba", n_jobs=jobs)


def test_a_metric_never_counts_unlabelled_rows():
    with pytest.raises(InputError, match="LabelledKFold"):
        cross_val_score(CVX2Classifier(), X, Y, cv=2, scoring="accuracy", error_score="raise")
    masking = make_scorer(lambda y, found: accuracy_score(y[y >= 0], found[y >= 0]))
    for cv, scoring in [(LabelledKFold(2), "roc_auc"), (LabelledKFold(2), "f1"), (2, masking)]:
        assert cross_val_score(CVX2Classifier(), X, Y, cv=cv, scoring=scoring).tolist() == [1, 1]


def test_an_ensemble_that_renumbers_the_marker_is_refused():
    with pytest.raises(InputError, match="VotingClassifier takes the unlabelled rows"):
        VotingClassifier([("ours", CVX2Classifier())]).fit(X, Y)
    with warnings.catch_warnings(action="error"):
        VotingClassifier([("ours", CVX2Classifier(unlabelled=None))]).fit(X, Y)
        VotingClassifier([("ours", CVX2Classifier())]).fit(X, 2 * TRUTH - 1)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, pd.DataFrame])
def test_cross_validated_predictions(form):
    steps = make_pipeline(StandardScaler(with_mean=False), CVX2Classifier(loss="softmax"))
    model, names = WithUnlabelled(steps, form(X[~KNOWN])), np.array(["a", "b"])[Y[KNOWN]]
    P = cross_val_predict(model, form(X[KNOWN]), names, cv=2, method="predict_proba")
    assert np.array_equal(P.argmax(axis=1), Y[KNOWN])
    problem = model.fit(form(X[KNOWN]), names, np.full(24, 3)).estimator_[-1].solution_.problem
    assert problem.f.tolist() == [3] * 24 + [1] * 6 and len(problem.labelled) == 24


def test_columns_in_their_own_units_are_scaled_and_pixels_are_not():
    found = [
        CVX2Classifier(tol=1e-7).fit(X * [1, unit], Y).decision_function(X * [1, unit])
        for unit in (1, 1e4)
    ]
    assert np.allclose(*found, atol=1e-4)
    for load, scaled in [(load_wine, True), (load_digits, False)]:
        rows, labels = load(return_X_y=True)
        assert CVX2Classifier().fit(rows[:90], labels[:90]).standardize_ is scaled


def test_ctrl_c_leaves_the_best_model_so_far():
    def interrupt(progress):
        if progress.gap < 0.5:
            raise KeyboardInterrupt

    model = CVX2Classifier(tol=1e-9)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, Y, callback=interrupt)
    assert model.solution_.status == "interrupted" and model.score(X, TRUTH) == 1


def test_a_very_wide_sparse_x_takes_no_memory_for_its_width():
    wide = sparse.csr_array((X.ravel(), [0, 10**12] * 30, range(0, 61, 2)), (30, 10**12 + 1))
    assert CVX2Classifier().fit(wide, Y).score(wide, TRUTH) == 1
    with pytest.raises(cvx2.SizeError, match="columns"):
        CVX2Classifier(kernel="rbf").fit(wide, Y)


def test_the_library_leaves_the_warning_filters_alone():
    """They belong to the whole process, so a thread that changed them would silence the others."""
    sources = {path: path.read_text("utf-8") for path in Path(cvx2.__file__).parent.rglob("*.py")}
    changing = re.compile("catch_warnings|simplefilter|filterwarnings")
    found = [path.name for path, text in sources.items() if changing.search(text)]
    # A command, and the benchmark's worker, are processes of their own. The runner keeps to the
    # main thread.
    assert sorted(found) == ["cross_validation.py", "runner.py", "worker.py"]
