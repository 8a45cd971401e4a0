"""What shared codes cost: python -m benchmarks.shared_codes tables|regression|sizes

Each model is saved as by default, and compared with the same model with a code for each row.
`tables` needs KEEL's data sets, as `benchmarks.automatic` does, and `regression` needs --data.
"""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification
from sklearn.metrics import r2_score

from benchmarks import automatic, beyond
from benchmarks.common import print_header, print_row
from cvx2 import CVX2AutoEncoder, CVX2Classifier, CVX2Regressor
from cvx2.core.errors import collected_warnings
from cvx2.numerics.arrays import Array
from cvx2.two_layer.prediction import Predictor

CODES = ("A code for each row", "Shared codes")


def reloaded(model: Any, path: Path) -> Any:
    model.save(path)
    return type(model).load(path)


class Unshared(CVX2Classifier):
    """With keep_rows=False it makes the same choices, and then keeps each row's code."""

    def _shared(self) -> Predictor:
        return self._predictor


def table_errors(table: Path, seed: int, path: Path) -> dict[str, list[float]]:
    """On the splits of `benchmarks.automatic`, under each kind of CODES."""
    X, y, shown = automatic.keel_split(table, seed)
    seen = len(shown)
    as_in_the_shell = [
        kind(kernel="auto", keep_rows=False).fit(X[:seen], shown)
        for kind in (Unshared, CVX2Classifier)
    ]
    pairs = {"`cvx2 fit --model`": as_in_the_shell}
    for loss in ("hinge", "softmax"):
        model = CVX2Classifier(loss=loss).fit(X[:seen], shown)
        pairs[f"`CVX2Classifier`, {loss}"] = [model, reloaded(model, path)]
    return {
        name: [100 * np.mean(model.predict(X[seen:]) != y[seen:]) for model in models]
        for name, models in pairs.items()
    }


def tables(_: Path, path: Path) -> None:
    with collected_warnings():  # of rare categories in the new rows
        found = [
            table_errors(table, seed, path)
            for table in automatic.keel_tables()
            for seed in range(automatic.SPLITS)
        ]
    print_header("Mean error, %", *CODES)
    for name in found[0]:
        print_row(name, *(f"{e:.2f}" for e in np.mean([each[name] for each in found], axis=0)))


def regression(folder: Path, path: Path) -> None:
    def scores(X: Array, y: Array) -> list[float]:
        seen = beyond.TRAIN
        model = CVX2Regressor().fit(X[:seen], y[:seen])
        return [r2_score(y[seen:], m.predict(X[seen:])) for m in (model, reloaded(model, path))]

    print_header("R^2", *CODES)
    for name in ("tanh", *beyond.NUMBERS):
        found = [scores(*beyond.drawn(folder, name, seed)) for seed in beyond.SEEDS]
        print_row(name, *(f"{score:.3f}" for score in np.mean(found, axis=0)))


def sizes(_: Path, path: Path) -> None:
    cases = {
        "2 classes, 10 columns": (CVX2Classifier(), 2, 10),
        "2 classes, 300 columns": (CVX2Classifier(), 2, 300),
        "10 classes, 20 columns": (CVX2Classifier(), 10, 20),
        "26 classes, 16 columns": (CVX2Classifier(), 26, 16),
        "softmax, 3 classes, 10 columns": (CVX2Classifier(loss="softmax"), 3, 10),
        "regressor, 10 columns": (CVX2Regressor(), 2, 10),
        "auto-encoder, 10 columns": (CVX2AutoEncoder(max_rows=None), 2, 10),
    }
    print_header("Bytes", "200 rows", "2,000 rows", "Ratio")
    for name, (model, classes, width) in cases.items():
        X, y = make_classification(
            2000, width, n_informative=8, n_classes=classes, class_sep=2.0, random_state=0
        )
        if isinstance(model, CVX2Regressor):
            y = np.tanh(X[:, :4].sum(axis=1) / 4)
        found = []
        for count in (200, 2000):
            model.fit(pd.DataFrame(X[:count]).add_prefix("x"), y[:count]).save(path)
            found.append(path.stat().st_size)
        print_row(name, *found, f"{found[1] / found[0]:.2f}")


if __name__ == "__main__":
    measures = {measure.__name__: measure for measure in (tables, regression, sizes)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("which", choices=measures)
    parser.add_argument("--data", type=Path, default=Path("data"), help="as `cvx2 data` fills it")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        measures[args.which](args.data, Path(scratch, "model.npz"))
