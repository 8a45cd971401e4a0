"""scikit-learn's SVM and label spreading, as the rivals that a two-layer model has to beat."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.model_selection import GridSearchCV
from sklearn.semi_supervised import LabelSpreading
from sklearn.svm import SVC

from cvx2.core import limits
from cvx2.core.inputs import fit_inputs
from cvx2.estimators.base import PartlyLabelledClassifier, parameters
from cvx2.numerics.arrays import Array, Matrix

SVM_COSTS = (0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 1000.0)  # for rows of mean squared norm 1
RBF_WIDTHS = (0.1, 0.3, 1.0, 3.0, 10.0)
_MAX_ITERATIONS = 1_000_000


class Baseline(PartlyLabelledClassifier, ABC):
    """The base of the baseline classifiers.

    A subclass gets dense rows, which are not scaled, and class numbers, with -1 for an unlabelled
    row.
    """

    _ROWS: ClassVar[dict[str, Any]] = {"dtype": float}

    @abstractmethod
    def _train(self, X: Array, codes: Array) -> Array:
        """Fit, and return the class number of every row."""

    @abstractmethod
    def _classify(self, X: Array) -> Array:
        """The class numbers of new rows."""

    def fit(self, X: Any, y: Any) -> Self:
        """Train, set `transduction_` to the label of each row of X, and return the estimator.

        Parameters
        ----------
        X : array or DataFrame
            The training data, with a row for each point.
        y : array
            The label of each row. An unlabelled row has None, NaN or the marker `unlabelled`.
        """
        X, labels = self._labelled(X, y)
        self.classes_ = labels.classes
        self.transduction_ = self.classes_[self._train(X, labels.codes)]
        self._fitted = True
        return self

    def predict(self, X: Any) -> Array:
        """Return the predicted class of each row.

        Parameters
        ----------
        X : array or DataFrame
            The rows, with the same columns as in `fit`.
        """
        codes = self._classify(self._new_rows(X))
        return self.classes_[codes]


@parameters
class SupervisedSVM(Baseline):
    """scikit-learn's SVC on the labelled rows alone. With the linear kernel it is the paper's SVM1.

    The other parameters are as for `CVX2Classifier`.

    Parameters
    ----------
    C : float
        The cost of a row's hinge loss.
    kernel : str
        The name of one of SVC's kernels, such as "linear" or "rbf".
    kernel_gamma : float, "scale" or "auto"
        The kernel's coefficient, which SVC calls gamma.

    Attributes
    ----------
    svm_ : sklearn.svm.SVC
        The fitted SVC. Its classes are positions in `classes_`.
    classes_ : (m,) array
        The class labels, in sorted order.
    transduction_ : array
        The model's label for each row given to `fit`, labelled or not.
    left_out_ : dict
        The columns of a DataFrame that are not used, each with the reason.
    n_features_in_ : int
        The number of columns of X in `fit`.
    feature_names_in_ : array of str
        The names of those columns. It is set only if X had names.
    """

    C: float = 1.0
    kernel: str = "linear"
    kernel_gamma: float | str = "scale"

    def _train(self, X: Array, codes: Array) -> Array:
        svm = SVC(C=self.C, kernel=self.kernel, gamma=self.kernel_gamma)
        self.svm_ = svm.fit(X[codes >= 0], codes[codes >= 0])
        return self._classify(X)

    def _classify(self, X: Array) -> Array:
        return self.svm_.predict(X)


@parameters
class LabelSpreadingClassifier(Baseline):
    """scikit-learn's LabelSpreading, on a graph with RBF weights.

    The other parameters are as for `CVX2Classifier`.

    Parameters
    ----------
    kernel_gamma : float
        The number g in the graph's weights, exp(-g |x - z|^2).
    alpha : float
        The share of a row's label that comes from its neighbours, between 0 and 1.

    Attributes
    ----------
    spreading_ : sklearn.semi_supervised.LabelSpreading
        The fitted LabelSpreading. Its classes are positions in `classes_`.
    classes_ : (m,) array
        The class labels, in sorted order.
    transduction_ : array
        The model's label for each row given to `fit`, labelled or not.
    left_out_ : dict
        The columns of a DataFrame that are not used, each with the reason.
    n_features_in_ : int
        The number of columns of X in `fit`.
    feature_names_in_ : array of str
        The names of those columns. It is set only if X had names.
    """

    kernel_gamma: float = 10.0
    alpha: float = 0.2

    def _train(self, X: Array, codes: Array) -> Array:
        limits.require(len(X), "rows of a kernel", limits.KERNEL_POINTS, "use a sample")
        spreading = LabelSpreading(gamma=self.kernel_gamma, alpha=self.alpha, max_iter=10_000)
        self.spreading_ = spreading.fit(X, codes)
        return self.spreading_.transduction_

    def _classify(self, X: Array) -> Array:
        with np.errstate(invalid="ignore"):  # a row far from all others has no weight to normalise
            return self.spreading_.predict(X)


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
    """Return the least cross-validated error of an SVM on the kernel K, over `SVM_COSTS`.

    SVC cannot train on a single class. A fold that has only one is scored as predicting it.
    """
    folds = [(np.setdiff1d(np.arange(len(y)), test), test) for test in tests]
    plain = [np.mean(y[test] != y[train[0]]) for train, test in folds if not np.ptp(y[train])]
    folds = [(train, test) for train, test in folds if np.ptp(y[train])]
    if not folds:
        return float(np.mean(plain))
    svm = SVC(kernel="precomputed", max_iter=_MAX_ITERATIONS)
    best = GridSearchCV(svm, {"C": SVM_COSTS}, cv=folds, refit=False).fit(K, y).best_score_
    return float((1 - best) * len(folds) + sum(plain)) / len(tests)
