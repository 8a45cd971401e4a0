"""The large-margin multi-label classifier."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import column_or_1d

from cvx2.core.errors import InputError
from cvx2.core.inputs import KernelName
from cvx2.core.solving import run
from cvx2.core.status import Monitor
from cvx2.core.validation import choice
from cvx2.estimators.base import (
    FeatureSpace,
    KernelChoice,
    SolvingEstimator,
    class_codes,
    decisions,
    parameters,
)
from cvx2.family.multilabel.problem import MultilabelProblem
from cvx2.family.output_kernels import OutputKernelName
from cvx2.numerics.arrays import Array, dense

_FOLDS = 5
_FOLD_TOL = 0.01


@parameters
class OutputKernelClassifier(ClassifierMixin, KernelChoice, FeatureSpace, SolvingEstimator):
    """Multi-label classifier: CSRL with the linear output kernel, and LM-K with any other.

    A label is on where its score passes a learned threshold. The other parameters are as for
    `CVX2Classifier`.

    Parameters
    ----------
    alpha : float
        The penalty on half the squared norm of the weights, which give the scores and the
        threshold.
    output_kernel : "linear", sequence of floats or a function
        The kernel between label sets. The weights (mu_1, mu_2, ...) give sum_d mu_d (y.z)^d. A
        function takes two 0/1 matrices. It must be positive semidefinite, zero on disjoint label
        sets and positive on others, which is checked.
    threshold : "held-out", "count" or "learned"
        How the threshold is set. "learned" keeps the one from training, which aims at getting a
        row's whole label set right, and turns few labels on. "count" shifts it until the number of
        labels predicted on the training rows equals the number of true labels. "held-out" does the
        same with scores from cross-validation, which are like those of new rows.
    kernel : str or function
        The input kernel, as for `CVX2Classifier` but without "auto". The default is "rbf", because
        with many labels the best linear scores are often all 0.

    Attributes
    ----------
    classes_ : array
        The classes, or the column numbers of a label matrix.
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
    threshold: str = "held-out"
    kernel: KernelName = "rbf"

    def fit(self, X: Any, y: Any) -> Self:
        """Train, set the threshold, and return the estimator.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame
            The training data, with a row for each point.
        y : array or sparse matrix
            A 0/1 matrix with a column for each label, or a vector of classes.
        """
        X, y = self._validated_for(MultilabelProblem, X, y, multi_output=True)
        threshold = choice("threshold", self.threshold, ("held-out", "count", "learned"))
        if y.shape[1:] == (1,):
            y = column_or_1d(dense(y), warn=True)
        self._label_type = y.dtype if y.ndim == 2 else None
        if y.ndim == 2:
            self.classes_ = np.arange(y.shape[1])
            Y = y
        else:
            self.classes_, codes = class_codes(y)
            Y = sparse.csr_array((np.ones(len(y)), (np.arange(len(y)), codes)))
        problem = self._problem(
            MultilabelProblem, X, Y, alpha=self.alpha, output_kernel=self.output_kernel
        )
        self.solution_ = self._solve(problem)
        self._weights = problem.label_weights(self.solution_.primal)
        scores = problem.data.matrix @ self._weights
        counted = threshold != "learned" and y.ndim == 2  # of several classes, the best is taken
        if counted and not scores.any() and np.ptp(problem.Y, axis=0).any():
            kernel = "" if self.kernel == "rbf" else ', or use kernel="rbf"'
            raise InputError(
                "no scores do better under this loss than 0, which says nothing of any label; "
                f"lower alpha and tol{kernel}"
            )
        if counted and threshold == "held-out" and problem.t >= 2 * _FOLDS:
            scores = scores.mean() + scores.std() * self._held_out_scores(problem)
        self._shift = float(np.quantile(scores, 1 - problem.Y.mean())) if counted else 0.0
        self._fitted = True
        return self

    def _held_out_scores(self, problem: MultilabelProblem) -> Array:
        """Return each row's scores under a model that was trained on the other folds.

        They are standardised by that model's scores on its own training rows, because the size of
        the scores differs much from fold to fold where the loss is nearly flat.
        """
        scores = np.zeros(problem.Y.shape)
        folds = np.arange(problem.t) % _FOLDS
        for test in (folds == fold for fold in range(_FOLDS)):
            others = problem.subset(np.flatnonzero(~test))
            primal = run(others, Monitor(_FOLD_TOL, self.time_limit, warning=None)).primal
            Z = problem.data.matrix
            found = (Z[:, ~test] if problem.X is None else Z) @ others.label_weights(primal)
            scores[test] = (found[test] - found[~test].mean()) / (found[~test].std() or 1.0)
        return scores

    def decision_function(self, X: Any) -> Array:
        """Return each label's score less the threshold.

        If y was a vector of two classes, return the second class's score less the first's.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame
            The rows, with the same columns as in `fit`.
        """
        scores = self._responses(X) - self._shift
        return decisions(scores) if self._label_type is None else scores

    def predict(self, X: Any) -> Array:
        """Return a dense 0/1 matrix of labels or, if y was a vector, each row's best class.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame
            The rows, with the same columns as in `fit`.
        """
        scores = self._responses(X)
        if self._label_type is None:
            return self.classes_[scores.argmax(axis=1)]
        return (scores > self._shift).astype(self._label_type)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
