"""The family's four demos, and its two experiments on small made-up data."""

import numpy as np
import pytest
from sklearn.datasets import make_multilabel_classification, make_regression

from cvx2 import InputError, demos, experiments


@pytest.mark.slow
@pytest.mark.parametrize("name", ["robust", "multilabel", "manifold", "clustering"])
def test_a_demos_claim_holds_and_its_figure_is_written(name, tmp_path):
    shown = demos.run(name, **({"size": 30} if name == "robust" else {}))
    assert shown.holds, shown
    shown.save(tmp_path / "figure.png", dpi=30)
    assert (tmp_path / "figure.png").stat().st_size > 1000


def means(table, data):
    return {method.name: method.measure(data).mean for method in table.methods}


def test_the_robust_table_tells_robust_methods_from_the_others():
    X, y = make_regression(200, 3, noise=40, random_state=0)
    (table,) = experiments.tables("robust", quick=True)
    rmse = means(table, {"X": X, "y": y})
    assert rmse["CvxBndL2"] < 1.2 * rmse["Ridge without the outliers"] < rmse["L2"] / 10


def test_the_multilabel_tables_beat_guessing_every_label():
    X, Y = make_multilabel_classification(200, 30, n_classes=3, length=200, random_state=0)
    guess = 100 * 2 * Y.mean() / (1 + Y.mean())
    for table in experiments.tables("multilabel", quick=True):
        assert min(means(table, {"X": X, "Y": Y}).values()) > guess


@pytest.mark.parametrize("name", ["robust", "multilabel"])
def test_too_few_rows_are_refused(name):
    method = experiments.tables(name)[0].methods[0]
    with pytest.raises(InputError, match="more than"):
        method.measure({"X": np.eye(5), "y": np.arange(5), "Y": np.eye(5)})
