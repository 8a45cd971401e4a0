"""Regression and classification that learn a weight for each of several kernels."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from scipy.linalg import norm
from sklearn.base import RegressorMixin

from cvx2.core.errors import InputError, warn
from cvx2.core.inputs import Inputs, fit_inputs, is_precomputed
from cvx2.estimators.base import BinaryClassifierMixin, FeatureSpace, SolvingEstimator, parameters
from cvx2.family.multiple_kernels.problem import MultipleKernelProblem
from cvx2.numerics.arrays import Array, Matrix

_KEYS = ("kernel", "kernel_gamma", "degree", "coef0", "columns")


@parameters
class _MultipleKernels(FeatureSpace, SolvingEstimator):
    kernels: Sequence[Any] = ("linear", "poly", "rbf")
    beta: float = 1.0
    gamma: float = 1.0
    standardize: bool | str = "auto"
    tol: float = 1e-4

    def _train(self, X: Matrix, y: Array, loss: str) -> Self:
        if not isinstance(self.kernels, list | tuple) or not self.kernels:
            raise InputError(f"kernels must be a list of one or more, got {self.kernels!r}")
        MultipleKernelProblem.require_kernels(len(self.kernels), len(y))
        *self._maps, kernels = zip(*(self._fit_kernel(X, k) for k in self.kernels), strict=True)
        problem = MultipleKernelProblem(kernels, y, loss=loss, beta=self.beta, gamma=self.gamma)
        self.solution_ = self._solve(problem)
        self.kernel_weights_, self._weights = self.solution_.primal
        if y.any() and self.solution_.status == "optimal" and not self.kernel_weights_.any():
            warn(
                f"every kernel is off, so the prediction is constant: none is worth gamma = "
                f"{self.gamma:g} on this data; lower gamma, or try other kernels",
                stacklevel=3,
            )
        self._fitted = True
        return self

    def _fit_kernel(self, X: Matrix, entry: Any) -> tuple[Array, Inputs, Array]:
        settings = dict(entry) if isinstance(entry, Mapping) else {"kernel": entry}
        unknown = settings.keys() - _KEYS
        if unknown:
            raise InputError(f"an entry of kernels may set {_KEYS}; got {sorted(unknown)}")
        if is_precomputed(settings.get("kernel")):
            raise InputError("precomputed kernels go to MultipleKernelProblem, not the estimator")
        if "columns" in settings and self._schema is not None:
            raise InputError(
                "columns are positions, so X must hold only numbers, with none missing"
            )
        try:
            columns = np.arange(X.shape[1])[settings.pop("columns", slice(None))].ravel()
        except IndexError as error:
            raise InputError(f"columns must pick among X's {X.shape[1]}: {error}") from error
        return columns, *fit_inputs(
            X[:, columns], explicit=False, **self._input_settings(), **settings
        )

    def _responses(self, X: Any) -> Array:
        X = self._new_rows(X)
        total = np.zeros(X.shape[0])
        for mu, columns, inputs in zip(self.kernel_weights_, *self._maps, strict=True):
            if mu:
                total += mu * inputs.responses(X[:, columns], self._weights)
        return total


class MultipleKernelRegressor(RegressorMixin, _MultipleKernels):
    """Kernel ridge regression on a weighted sum of kernels, with the weights learned too.

    y is first scaled to a mean square of 1, so its units do not matter. `center`, `scale` and
    `constant` act on each kernel, and `center` also centres y. The other parameters are as for
    `CVX2Classifier`.

    Parameters
    ----------
    kernels : list
        The kernels to combine. Each entry is "linear", "rbf", "laplacian", "poly", a function of
        two matrices of rows, or a dict. A dict may set `kernel`, `kernel_gamma`, `degree`, `coef0`
        and `columns`, the positions of the columns of X that this kernel sees.
    beta : float
        The penalty on half the squared norm of the fitted function.
    gamma : float
        The price of a unit of kernel weight, in the units of the loss. A larger gamma keeps fewer
        kernels.

    Attributes
    ----------
    kernel_weights_ : array
        The weight of each kernel, from 0 to 1.
    solution_ : Solution
        The solution of the training problem, with its certificate.
    standardize_ : bool
        Whether each column was given a scale of its own.
    left_out_ : dict
        The columns of a DataFrame that are not used, each with the reason.
    n_features_in_ : int
        The number of columns of X in `fit`.
    feature_names_in_ : array of str
        The names of those columns. It is set only if X had names.
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Train under the squared loss, and return the estimator.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame
            The training data, with a row for each point.
        y : array
            The target of each row.
        """
        X, y = self._validated_for(MultipleKernelProblem, X, y, y_numeric=True)
        self._mean = float(np.mean(y)) if self.center else 0.0
        y = np.zeros(len(y)) if self.center and np.ptp(y) == 0 else y - self._mean
        self._unit = float(norm(y) / np.sqrt(len(y))) or 1.0
        return self._train(X, y / self._unit, "squared")

    def predict(self, X: Any) -> Array:
        """Return the predicted target of each row.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame
            The rows, with the same columns as in `fit`.
        """
        return self._responses(X) * self._unit + self._mean


class MultipleKernelClassifier(BinaryClassifierMixin, _MultipleKernels):
    """The two-class SVM on a weighted sum of kernels, with the weights learned too.

    `center`, `scale` and `constant` act on each kernel. The other parameters are as for
    `CVX2Classifier`.

    Parameters
    ----------
    kernels : list
        The kernels to combine. Each entry is "linear", "rbf", "laplacian", "poly", a function of
        two matrices of rows, or a dict. A dict may set `kernel`, `kernel_gamma`, `degree`, `coef0`
        and `columns`, the positions of the columns of X that this kernel sees.
    beta : float
        The penalty on half the squared norm of the fitted function.
    gamma : float
        The price of a unit of kernel weight, in the units of the loss. A larger gamma keeps fewer
        kernels.

    Attributes
    ----------
    classes_ : (2,) array
        The two class labels, in sorted order.
    kernel_weights_ : array
        The weight of each kernel, from 0 to 1.
    solution_ : Solution
        The solution of the training problem, with its certificate.
    standardize_ : bool
        Whether each column was given a scale of its own.
    left_out_ : dict
        The columns of a DataFrame that are not used, each with the reason.
    n_features_in_ : int
        The number of columns of X in `fit`.
    feature_names_in_ : array of str
        The names of those columns. It is set only if X had names.
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Train under the hinge loss, and return the estimator.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame
            The training data, with a row for each point.
        y : array
            The class of each row. There must be exactly two classes.
        """
        X, y = self._validated_for(MultipleKernelProblem, X, y)
        return self._train(X, self._signs(y), "hinge")

    def decision_function(self, X: Any) -> Array:
        """Return the score of each row. A positive score means `classes_[1]`.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame
            The rows, with the same columns as in `fit`.
        """
        return self._responses(X)
