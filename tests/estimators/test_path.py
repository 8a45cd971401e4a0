import joblib
import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GroupKFold

from cvx2 import CVX2Classifier, CVX2ClassifierCV, InputError
from cvx2.core import solving
from tests.estimators.data import blobs, hidden, xor

X, TRUTH = blobs(24)
Y = hidden(TRUTH, 12)


@pytest.fixture
def solves(monkeypatch):
    calls, solve = [], solving.run

    def spy(problem, monitor, **options):
        calls.append((problem, options.get("warm_start")))
        return solve(problem, monitor, **options)

    for module in ("base", "path"):
        monkeypatch.setattr(f"cvx2.estimators.{module}.run", spy)
    return calls


def test_each_fold_hides_only_its_labels_and_walks_down_warm(solves):
    CVX2ClassifierCV(alphas=[0.1, 1], cv=3).fit(X, Y)
    assert [(p.alpha, p.gamma) for p, _ in solves] == [(1, 3), (0.1, 1)] * 3 + [(0.1, 1)]
    assert [warm is not None for _, warm in solves[:6]] == [False, True] * 3
    held_out = [np.flatnonzero(problem.y != Y) for problem, _ in solves[:6:2]]
    assert sorted(np.concatenate(held_out)) == list(range(12))


def test_it_rejects_an_alpha_that_is_far_too_large_and_refits_plainly():
    points, y = xor(24)
    model = CVX2ClassifierCV(alphas=[1e4, 0.3], gamma=1.0, cv=3).fit(points, y)
    assert model.alpha_ == 0.3 and model.cv_scores_.shape == (2, 3)
    assert model.best_score_ == model.cv_scores_[1].mean() > model.cv_scores_[0].mean()
    assert model.solution_.objective == CVX2Classifier(alpha=0.3).fit(points, y).solution_.objective


def test_the_marker_is_resolved_once_for_all_folds(solves):
    y = [-1, 0, 1] * 7 + [None, None, None]
    model = CVX2ClassifierCV(alphas=[0.1], cv=2, unlabelled=None).fit(X, y)
    assert model.classes_.tolist() == [-1, 0, 1] and model.best_score_ == 1
    assert {problem.n_classes for problem, _ in solves} == {3}


def test_splitters_and_index_lists_see_labelled_rows_only(solves):
    groups = np.arange(24) // 6
    CVX2ClassifierCV(alphas=[1], cv=GroupKFold(2)).fit(X, Y, groups=groups)
    assert sorted(p.labelled.tolist() for p, _ in solves[:2]) == [[*range(6)], [*range(6, 12)]]
    CVX2ClassifierCV(alphas=[1], cv=[(np.arange(9), np.arange(9, 24))]).fit(X, Y)
    assert solves[3][0].labelled.tolist() == [*range(9)]
    with pytest.raises(InputError, match="every fold"):
        CVX2ClassifierCV(cv=[(np.arange(12), np.arange(12, 24))]).fit(X, Y)


def test_one_label_for_each_class_is_enough_to_run():
    model = CVX2ClassifierCV(alphas=[0.1]).fit(X[:9], hidden(TRUTH[:9], 3))
    assert model.cv_scores_.shape == (1, 3) and np.array_equal(model.transduction_, TRUTH[:9])


def test_folds_that_stop_short_are_reported():
    with pytest.warns(ConvergenceWarning) as caught:
        CVX2ClassifierCV(alphas=[0.1], cv=2, tol=1e-9, time_limit=0).fit(X, Y)
    assert "2 of 2 cross-validation solves" in str(caught[0].message)


@pytest.mark.slow
def test_folds_run_on_a_dask_cluster_with_the_same_result(solves):
    distributed = pytest.importorskip("distributed")
    points, y = xor(20)
    settings = {"alphas": [3, 0.1], "cv": 3}
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        distributed.Client(cluster),
        joblib.parallel_config(backend="dask"),
    ):
        spread = CVX2ClassifierCV(n_jobs=-1, **settings).fit(points, y)
    assert len(solves) == 1  # only the final fit ran in this process
    local = CVX2ClassifierCV(**settings).fit(points, y)
    assert np.array_equal(spread.cv_scores_, local.cv_scores_)
