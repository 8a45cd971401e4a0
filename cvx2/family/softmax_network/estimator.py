"""A classifier whose model is a real network with a softmax hidden layer, and a proved bound."""

import math
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.utils import check_random_state

from cvx2.core.errors import InputError
from cvx2.core.validation import positive_integer
from cvx2.estimators.base import (
    FeatureSpace,
    KernelChoice,
    PartlyLabelledClassifier,
    SolvingEstimator,
    is_auto,
    parameters,
)
from cvx2.estimators.labels import labelled_accuracy
from cvx2.estimators.training import inputs_on_rows, training_rows
from cvx2.family.softmax_network.network import rounded
from cvx2.family.softmax_network.problem import SoftmaxNetworkProblem
from cvx2.numerics.arrays import Array, Matrix


@parameters
class SoftmaxNetworkClassifier(
    KernelChoice, FeatureSpace, PartlyLabelledClassifier, SolvingEstimator
):
    """A network with a softmax hidden layer, rounded from a convex relaxation that bounds it.

    It solves a `SoftmaxNetworkProblem` on the labelled and unlabelled rows, and clusters the
    relaxed codes into units. Local search then improves the network. A row's probability of a
    class is the sum over the units of the unit's probability times that of the class under it.

    The other parameters are as for `CVX2Classifier`.

    Parameters
    ----------
    n_units : int, "auto" or "best"
        The width of the hidden layer, of which local search may leave some units unused. "auto"
        is the root of twice the number of training rows, which predicts best. "best" is the width
        with the least objective that is found. That network is narrower, and nearer to the bound.
    alpha : float
        The penalty on the first layer's weights, which multiplies |W|^2/2.
    beta : float
        The penalty on the second layer's weights, which multiplies |V|^2/2.
    gamma : float
        The weight of the second layer against the first.
    kernel : "linear", "rbf", "laplacian", "poly", "precomputed" or a function
        The input kernel. A function takes two matrices of rows.
    max_unlabelled : int or None
        Train on a sample of at most this many unlabelled rows. With the labelled ones, there may
        be up to 1,500 rows.
    tol : float
        The certified relative gap at which the solve of the relaxation stops.

    Attributes
    ----------
    W_ : (n, h) array
        The first layer's weights, on the prepared features. With a kernel, or with more columns
        than rows, they are coefficients of the training rows instead.
    V_ : (m, h) array
        The second layer's weights: each unit's scores for the classes.
    units_ : (t,) array of int
        The hidden unit of each training row.
    objective_ : float
        The network's objective on the training rows.
    lower_bound_ : float
        A proved bound below the objective of every such network, of any width, on those rows.
    solution_ : Solution
        The solution of the relaxation, with its certificate.
    train_indices_ : (t,) array of int
        The rows given to `fit` that were trained on.
    transduction_ : array
        The network's label for each row given to `fit`, labelled or not.
    classes_ : (m,) array
        The labels of the classes.
    unlabelled_ : a label or None
        The marker of unlabelled rows that `fit` resolved.
    standardize_ : bool
        Whether each column was given a scale of its own.
    left_out_ : dict
        The columns of a DataFrame that are not used, each with the reason.
    n_features_in_ : int
        The number of columns of X in `fit`.
    """

    n_units: int | str = "auto"
    alpha: float = 0.01
    beta: float = 1.0
    gamma: float = 1.0
    max_unlabelled: int | None = 500
    tol: float = 0.1
    random_state: Any = 0

    def fit(self, X: Any, y: Any) -> Self:
        """Solve the relaxation, and round it to a network.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame
            The labelled and the unlabelled rows.
        y : array
            The label of each row, or a blank or the marker for a row that has none.
        """
        X, labels = self._labelled(X, y)
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        rows = training_rows(labels.codes >= 0, None, self.max_unlabelled, seed)
        SoftmaxNetworkProblem.require_size(len(rows))
        m = len(labels.classes)
        width = self._width(len(rows), m)
        settings: dict[str, Any] = self._input_settings() | {"explicit": X.shape[1] <= len(rows)}
        self._inputs, Z = inputs_on_rows(X, rows, settings)
        make = SoftmaxNetworkProblem if self._inputs.explicit else SoftmaxNetworkProblem.from_kernel
        weights = {"alpha": self.alpha, "beta": self.beta, "gamma": self.gamma}
        self.solution_ = self._solve(make(Z, labels.codes[rows], n_classes=m, **weights))
        network = rounded(self.solution_, width, np.random.default_rng(seed))
        self.W_ = network.W
        self.V_ = network.V
        self.units_ = network.units
        self.objective_ = network.objective
        self.lower_bound_ = network.lower_bound
        self.train_indices_ = rows
        self.classes_ = labels.classes
        self.unlabelled_ = labels.marker
        self.transduction_ = self.classes_[self._probabilities(X).argmax(axis=1)]
        self._fitted = True
        return self

    def _width(self, t: int, m: int) -> int | None:
        """None asks for the width with the least objective."""
        if is_auto(self.n_units):
            return max(m, math.ceil(math.sqrt(2 * t)))
        if not isinstance(self.n_units, str):
            return positive_integer("n_units", self.n_units)
        if self.n_units != "best":
            raise InputError(f'n_units must be a number, "auto" or "best", got {self.n_units!r}')
        return None

    def _probabilities(self, X: Matrix) -> Array:
        units = softmax(self._inputs.responses(X, self.W_), axis=1)
        return np.asarray(units @ softmax(self.V_, axis=0).T)

    def predict_proba(self, X: Any) -> Array:
        """Return the network's probability of each class in `classes_`. It is not calibrated.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame
            The rows, with the same columns as in `fit`.
        """
        return self._probabilities(self._new_rows(X))

    def predict(self, X: Any) -> Array:
        """Return the most probable class of each row.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame
            The rows, with the same columns as in `fit`.
        """
        codes = self.predict_proba(X).argmax(axis=1)
        return self.classes_[codes]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy on the labelled rows.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame
            The rows, with the same columns as in `fit`.
        y : array
            The true label of each row. Unlabelled rows are left out.
        sample_weight : array, optional
            The weight of each row in the score.
        """
        return labelled_accuracy(self.predict(X), y, self.unlabelled_, sample_weight)
