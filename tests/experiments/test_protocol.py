from dataclasses import replace

import numpy as np
import pytest

from cvx2 import CVX2Classifier, InputError, experiments, fast
from cvx2.experiments.paper import learners
from cvx2.experiments.protocol import PREPROCESSING, Learner, Protocol, plan_splits, preprocess

LEARNERS = {learner.name: learner for learner in learners(quick=False)}


def blobs(count=60):
    rng = np.random.default_rng(0)
    y = np.arange(count) % 2 * 2 - 1
    return {"X": rng.standard_normal((count, 3)) + y[:, None], "y": y}


def rows_of(splits, *parts):
    return np.unique(np.concatenate([getattr(split, part) for split in splits for part in parts]))


@pytest.mark.parametrize(("count", "size"), [(345, 100), (1500, 200), (3000, 100), (250, 100)])
def test_the_pool_shares_no_row_with_any_test_set_even_by_repetition(count, size):
    X = np.tile(np.arange(float(count)), 2)[:, None]
    X[count] = -0.0
    folds, splits = plan_splits(X, size, 5, 10)
    pool = np.union1d(rows_of(folds, "labelled", "held_out"), rows_of(splits, "labelled"))
    assert not np.intersect1d(X[pool], X[rows_of(splits, "held_out")]).size
    assert [(len(s.labelled), len(s.held_out)) for s in splits] == [(size, size)] * 10
    assert len({split.held_out.tobytes() for split in splits}) == 10
    assert sum(len(fold.held_out) for fold in folds) == len(rows_of(folds, "held_out")) == len(pool)
    for fold in folds:
        assert len(fold.labelled) == size
        assert not np.intersect1d(fold.labelled, fold.held_out).size


def test_on_a_whole_set_every_row_is_seen_and_the_pool_is_never_scored():
    folds, splits = plan_splits(np.arange(1500)[:, None], 100, 5, 10, whole=True)
    for split in folds + splits:
        assert sorted(np.concatenate(split)) == [*range(1500)] and len(split.labelled) == 100
    chosen_on = np.union1d(rows_of(folds, "labelled", "held_out"), rows_of(splits, "labelled"))
    assert np.array_equal(np.setdiff1d(range(1500), chosen_on), rows_of(splits, "held_out"))


def test_a_tie_goes_to_the_usual_value():
    learner = Learner("flat", lambda: lambda X, y, knob: 0 * y, {"knob": 2}, [{"knob": [1, 2, 3]}])
    assert Protocol(size=10).measure(learner, blobs()).details["chosen"]["knob"] == 2


def test_too_few_rows_are_refused():
    with pytest.raises(InputError, match="at least 250 distinct rows"):
        plan_splits(np.arange(249)[:, None], 100, 5, 10)


@pytest.mark.slow
@pytest.mark.parametrize("name", LEARNERS)
def test_test_labels_never_choose_a_parameter(name):
    """With every test label flipped, the search and the answers are the same, so errors mirror."""
    protocol = Protocol(size=8, n_folds=2, n_splits=2, preprocessing=PREPROCESSING[:2])
    learner = LEARNERS[name]
    short = [{key: (learner.usual[key], row[1]) for key, row in g.items()} for g in learner.grids]
    learner = replace(learner, grids=short)
    data = blobs()
    flipped = data["y"].copy()
    flipped[rows_of(plan_splits(data["X"], 8, 2, 2)[1], "held_out")] *= -1
    honest = protocol.measure(learner, data)
    mirrored = protocol.measure(learner, data | {"y": flipped})
    assert mirrored.details == honest.details
    assert mirrored.values == pytest.approx([100 - value for value in honest.values])
    assert honest.mean < 50


def test_a_solve_starts_from_the_last_only_on_the_same_data(monkeypatch):
    starts, solve = [], fast.solve
    monkeypatch.setattr(
        fast, "solve", lambda p, **o: starts.append(o["warm_start"]) or solve(p, **o)
    )
    learner, X = LEARNERS["CVX2-RBF"], np.arange(12.0).reshape(6, 2)
    label = learner.start()
    for change in ({}, {"alpha": 1.0}, {"kernel_gamma": 3.0}):
        label(X, np.array([0, 1, 0, 1, -1, -1]), **learner.usual | change)
    assert [start is not None for start in starts] == [False, True, False]


def test_every_method_sees_the_same_splits_and_no_held_out_label():
    def record(seen):
        def label(X, y, *, knob):
            seen.append((X.tobytes(), y.tolist()))
            return np.zeros(len(y), dtype=int)

        return lambda: label

    first, second = [], []
    protocol = Protocol(size=10, n_splits=4, preprocessing=["plain"])
    for seen, grid in [(first, [0]), (second, [0, 1, 2])]:
        learner = Learner(name="spy", start=record(seen), usual={"knob": 0}, grids=[{"knob": grid}])
        protocol.measure(learner, blobs())
    assert first[-4:] == second[-4:]
    assert all(min(y[:10]) == 0 and set(y[10:]) == {-1} for _, y in second)


def test_cross_validation_picks_the_best_candidate():
    def label(X, y, *, sign):
        return (sign * X.sum(axis=1) > 0).astype(int)

    learner = Learner(
        name="x", start=lambda: label, usual={"sign": -1}, grids=[{"sign": [0, 1, -1]}]
    )
    result = Protocol(size=10).measure(learner, blobs())
    assert result.details["chosen"]["sign"] == 1
    assert result.mean < 20


@pytest.mark.parametrize("name", PREPROCESSING)
def test_preprocessing_centres_and_scales_bytes_without_overflow(name):
    Z = preprocess(np.random.default_rng(0).integers(0, 256, (20, 5), dtype=np.uint8), name)
    assert np.abs(Z.mean(axis=0)).max() < 1e-12
    assert (Z**2).sum(axis=1).mean() == pytest.approx(1)


def test_the_cvx2_row_is_the_public_classifier():
    data = blobs(20)
    y = np.where(np.arange(20) < 10, data["y"] > 0, -1)
    found = LEARNERS["CVX2"].start()(data["X"], y, alpha=1.0, tol=1e-6)
    model = CVX2Classifier(alpha=1.0, gamma=3.0, tol=1e-6).fit(data["X"], y)
    assert np.array_equal(found, model.transduction_)


def test_the_full_tables_follow_the_paper():
    first, second, talk, whole = experiments.tables("paper")
    for table, size in [(first, 100), (second, 200), (talk, 100), (whole, 100)]:
        for method in table.methods:
            protocol = [method.settings[key] for key in ("size", "n_folds", "n_splits")]
            assert protocol == [size, 5, 10]
    assert first.published.keys() - {method.name for method in first.methods} == set()
    assert "Not comparable" in talk.note
