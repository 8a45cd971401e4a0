"""The one-layer SVMs that a two-layer model has to beat."""

from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier
from sklearn.svm import SVC

from cvx2.core.inputs import fit_inputs
from cvx2.numerics.arrays import Array, Matrix

SVM_COSTS = (0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 1000.0)  # for rows of mean squared norm 1
RBF_WIDTHS = (0.1, 0.3, 1.0, 3.0, 10.0)
_MAX_ITERATIONS = 1_000_000


class _BoundedSVC(SVC):
    def _warn_from_fit_status(self) -> None:
        """A setting that runs out of iterations is judged by its held-out error, like any other."""


def svm_errors(X: Matrix, y: Array, tests: list[Array], **scaling: Any) -> dict[str, float]:
    """The least cross-validated error over a grid, for a linear and an RBF SVM.

    X and y are the labelled rows, and `tests` has the held-out rows of each fold.
    """
    _, K = fit_inputs(X, center=True, scale=True, explicit=False, **scaling)
    distances = np.maximum(K.diagonal()[:, None] - 2 * K + K.diagonal(), 0)
    return {
        "linear SVM": _least_error(K, y, tests),
        "RBF SVM": min(_least_error(np.exp(-width * distances), y, tests) for width in RBF_WIDTHS),
    }


def _least_error(K: Array, y: Array, tests: list[Array]) -> float:
    errors = np.empty((len(tests), len(SVM_COSTS)))
    for fold, test in enumerate(tests):
        train = np.setdiff1d(np.arange(len(y)), test)
        inside, across = K[np.ix_(train, train)], K[np.ix_(test, train)]
        for n, C in enumerate(SVM_COSTS):
            model: Any = _BoundedSVC(kernel="precomputed", C=C, max_iter=_MAX_ITERATIONS)
            if len(np.unique(y[train])) == 1:
                model = DummyClassifier()
            errors[fold, n] = (model.fit(inside, y[train]).predict(across) != y[test]).mean()
    return float(errors.mean(axis=0).min())
