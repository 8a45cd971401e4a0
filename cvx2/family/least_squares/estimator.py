"""Least squares with an output kernel, predicting by pre-image."""

from typing import Any, Self

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin

from cvx2.core.errors import InputError
from cvx2.core.validation import choice, require_entries
from cvx2.estimators.base import FeatureSpace, KernelChoice, SolvingEstimator, parameters
from cvx2.family.least_squares.problem import LeastSquaresProblem, output_rows
from cvx2.family.output_kernels import OutputKernelName, output_kernel_from
from cvx2.numerics.arrays import Array, row_blocks


@parameters
class OutputKernelRidge(
    MultiOutputMixin, RegressorMixin, KernelChoice, FeatureSpace, SolvingEstimator
):
    """Ridge regression into an output kernel's feature space. On a label matrix it is LS-K.

    It predicts the candidate output whose features are nearest to the regression's response. The
    other parameters are as for `CVX2Classifier`.

    Parameters
    ----------
    alpha : float
        The penalty on the weights, which multiplies |W|^2/2.
    output_kernel : "linear", "rbf", sequence of floats or a function
        The kernel between outputs. The weights (mu_1, mu_2, ...) give sum_d mu_d (y.z)^d, and "rbf"
        is exp(-|y - z|^2 / n_outputs). For "rbf", outputs other than 0 and 1 are first scaled to a
        mean variance of 1. A function takes two matrices of outputs.
    candidates : "auto", "training" or an array of outputs
        The outputs that `predict` chooses from. "training" means the distinct training outputs. So
        does "auto", unless the output kernel is linear: then every vector is a candidate, which is
        ordinary ridge regression.
    tol : float
        The certified relative gap to reach. The solution has a closed form, but if its gap is
        larger than this, `fit` gives a warning.

    Attributes
    ----------
    candidates_ : array or None
        The candidate outputs, with a row for each, or None if every vector is a candidate.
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

    alpha: float = 1.0
    output_kernel: OutputKernelName = "linear"
    candidates: Any = "auto"

    def fit(self, X: Any, y: Any) -> Self:
        """Solve the regression, and return the estimator.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame
            The training data, with a row for each point.
        y : array
            The outputs, as a vector or as a matrix with a row for each point.
        """
        X, y = self._validated_for(LeastSquaresProblem, X, y, multi_output=True, y_numeric=True)
        eta = output_kernel_from(self.output_kernel)
        Y = output_rows("y", y)
        scaled = eta.name == "rbf" and not np.isin(Y, (0, 1)).all()
        unit = (float(np.sqrt(Y.var(axis=0).mean())) or 1.0) if scaled else 1.0
        problem = self._problem(
            LeastSquaresProblem, X, Y / unit, alpha=self.alpha, output_kernel=self.output_kernel
        )
        self.candidates_ = candidates = self._candidates(Y, eta.linear)
        if candidates is not None:
            shape = (len(problem.outputs), len(candidates))
            require_entries("the matrix of outputs by candidates", shape, "use fewer candidates")
            self._products = eta(problem.outputs, candidates / unit)
            self._squares = eta.diagonal(candidates / unit)
        self.solution_ = self._solve(problem)
        self._weights = self.solution_.primal
        self._vector = y.ndim == 1
        self._fitted = True
        return self

    def _candidates(self, Y: Array, linear: bool) -> Array | None:
        if isinstance(self.candidates, str):
            automatic = choice("candidates", self.candidates, ("auto", "training")) == "auto"
            return None if automatic and linear else np.unique(Y, axis=0)
        candidates = output_rows("candidates", self.candidates)
        if candidates.shape[1] != Y.shape[1]:
            raise InputError(
                f"candidates must have {Y.shape[1]} columns, as y has; got {candidates.shape[1]}"
            )
        return candidates

    def predict(self, X: Any) -> Array:
        """Return, for each row x, the candidate y that minimises |psi(y) - W'x|.

        Here psi is the output kernel's feature map.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame
            The rows, with the same columns as in `fit`.
        """
        X = self._new_rows(X)
        width = self._weights.shape[1] if self.candidates_ is None else max(self._products.shape)
        Y = np.concatenate([self._nearest(X[rows]) for rows in row_blocks(X.shape[0], width)])
        return Y[:, 0] if self._vector else Y

    def _nearest(self, X: Any) -> Array:
        responses = self._inputs.responses(X, self._weights)
        if self.candidates_ is None:
            return responses
        return self.candidates_[(self._squares - 2 * responses @ self._products).argmin(axis=1)]
