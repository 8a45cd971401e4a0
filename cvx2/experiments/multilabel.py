"""The talk's multi-label comparison, on four other data sets than its MIRFLICKR subsets."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.metrics import f1_score
from sklearn.model_selection import ParameterGrid

from cvx2.core.errors import InputError
from cvx2.experiments.table import SEED, Data, Measurement, Method, ResultTable
from cvx2.family.baselines import M3LClassifier, OneAgainstRestSVM, PairRankClassifier
from cvx2.family.least_squares.estimator import OutputKernelRidge
from cvx2.family.multilabel.estimator import OutputKernelClassifier
from cvx2.numerics.arrays import Array

REVISION = 2  # raise it when a change to the code makes saved cells stale
DATASETS = ("emotions", "scene", "mirflickr7", "yeast")
_SHARED: dict[str, Any] = {"kernel": "rbf", "tol": 1e-2}


@dataclass(frozen=True)
class Protocol:
    """Each split trains on `size` rows, tunes on half as many, and tests on the rest."""

    size: int = 200
    n_splits: int = 5
    # Among alphas that score the same, the first in this order is chosen.
    alphas: tuple[float, ...] = (0.3, 0.1, 1.0, 0.03, 3.0, 0.01, 10.0, 0.003)

    def measure(self, model: Any, average: str, data: Data) -> Measurement:
        """Measure F1, in percent, on each split.

        alpha and `standardize` are chosen by the same kind of F1 on the held-out rows.
        """
        X = data["X"].astype(float)
        Y = data["Y"]
        cuts = [self.size, 3 * self.size // 2]
        if Y.ndim != 2 or Y.shape[1] < 2 or len(Y) <= cuts[1]:
            raise InputError(
                f"Y must have more than {cuts[1]} rows and a column for each of two or more "
                f"labels, got shape {Y.shape}"
            )

        def score(rows: Array, fitted: Any) -> float:
            found = fitted.predict(X[rows])
            return 100 * float(f1_score(Y[rows], found, average=average, zero_division=0))

        values = []
        chosen = []
        for split in range(self.n_splits):
            order = np.random.default_rng([SEED, split]).permutation(len(Y))
            train, held_out, test = np.split(order, cuts)
            best = max(self._fits(model, X[train], Y[train]), key=partial(score, held_out))
            values.append(score(test, best))
            chosen.append({"alpha": best.alpha, "standardize": best.standardize})
        return Measurement(values, {"chosen": chosen})

    def _fits(self, model: Any, X: Array, Y: Array) -> list[Any]:
        """Fit the model at each setting that it accepts.

        A counted threshold refuses an alpha so large that every score is 0.
        """
        fits = []
        refusals = []
        for choice in ParameterGrid({"alpha": self.alphas, "standardize": (False, True)}):
            try:
                fits.append(clone(model).set_params(**choice).fit(X, Y))
            except InputError as refusal:
                refusals.append(refusal)
        if not fits:
            raise refusals[0]
        return fits


def tables(quick: bool) -> list[ResultTable]:
    """A table of micro-F1 and one of macro-F1."""
    protocol = Protocol(size=40, n_splits=2, alphas=(1.0,)) if quick else Protocol()
    talks = partial(OutputKernelClassifier, threshold="learned", **_SHARED)
    models = {
        "CSRL": talks(),
        "CSRL, counted threshold": talks(threshold="count"),
        "LM-K, quadratic": talks(output_kernel=(0.5, 0.5)),
        "LM-K, cubic": talks(output_kernel=(0, 0, 1)),
        "LS-K, quadratic": OutputKernelRidge(output_kernel=(0.5, 0.5), **_SHARED),
        "PairRank": PairRankClassifier(**_SHARED),
        "M3L": M3LClassifier(**_SHARED),
        "SVM for each label": OneAgainstRestSVM(kernel="rbf"),
    }
    return [
        ResultTable(
            name=average,
            title=f"Multi-label classification: {average}-F1 %, {protocol.size} training points",
            datasets=DATASETS,
            fields=("X", "Y"),
            methods=[Method.of(*row, protocol, REVISION, average) for row in models.items()],
            note="On its own data, which are not these, the talk has LM-K first and CSRL second.",
        )
        for average in ("micro", "macro")
    ]
