"""The plain kernel classifiers, each with a certificate."""

from typing import Any, ClassVar, Self

from scipy.special import softmax
from sklearn.base import ClassifierMixin

from cvx2.core.problem import KernelProblem
from cvx2.estimators.base import (
    BinaryClassifierMixin,
    FeatureSpace,
    KernelChoice,
    SolvingEstimator,
    class_codes,
    decisions,
    parameters,
)
from cvx2.family.supervised.problem import LogisticProblem, MulticlassProblem, SVMProblem
from cvx2.numerics.arrays import Array


@parameters
class _KernelClassifier(KernelChoice, FeatureSpace, SolvingEstimator):
    alpha: float = 1.0

    def _train(self, kind: type[KernelProblem], X: Any, y: Array) -> Self:
        self.solution_ = self._solve(self._problem(kind, X, y, alpha=self.alpha))
        self._weights = self.solution_.primal
        self._fitted = True
        return self


class InputKernelSVC(BinaryClassifierMixin, _KernelClassifier):
    """The two-class SVM, whose only offset is the regularised `constant` feature.

    The other parameters are as for `CVX2Classifier`.

    Parameters
    ----------
    alpha : float
        The penalty on the weights, which multiplies |w|^2/2. It is 1/C in scikit-learn's SVC.

    Attributes
    ----------
    classes_ : (2,) array
        The two class labels, in sorted order.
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
        """Train, and return the estimator.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame
            The training data, with a row for each point.
        y : array
            The class of each row. There must be exactly two classes.
        """
        X, y = self._validated_for(SVMProblem, X, y)
        return self._train(SVMProblem, X, self._signs(y))

    def decision_function(self, X: Any) -> Array:
        """Return the score of each row. A positive score means `classes_[1]`.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame
            The rows, with the same columns as in `fit`.
        """
        return self._responses(X)[:, 0]


class _Multiclass(ClassifierMixin, _KernelClassifier):
    _KIND: ClassVar[type[KernelProblem]]

    def fit(self, X: Any, y: Any) -> Self:
        """Train, and return the estimator.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame
            The training data, with a row for each point.
        y : array
            The class of each row. There must be at least two classes.
        """
        X, y = self._validated_for(self._KIND, X, y)
        self.classes_, codes = class_codes(y)
        return self._train(self._KIND, X, codes)

    def decision_function(self, X: Any) -> Array:
        """Return the class scores of each row.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame
            The rows, with the same columns as in `fit`.

        Returns
        -------
        array
            A row for each row of X, and a column for each of `classes_`. With two classes it is a
            vector, in which a positive score means `classes_[1]`.
        """
        return decisions(self._responses(X))

    def predict(self, X: Any) -> Array:
        """Return the class with the highest score, for each row.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame
            The rows, with the same columns as in `fit`.
        """
        codes = self._responses(X).argmax(axis=1)
        return self.classes_[codes]


class MulticlassSVC(_Multiclass):
    """The multi-class SVM with one joint margin loss (Crammer and Singer's).

    The other parameters are as for `CVX2Classifier`.

    Parameters
    ----------
    alpha : float
        The penalty on the weights, which multiplies |W|^2/2.

    Attributes
    ----------
    classes_ : (m,) array
        The class labels, in sorted order.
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

    _KIND = MulticlassProblem


class KernelLogisticRegression(_Multiclass):
    """Multi-class logistic regression with an input kernel.

    The other parameters are as for `CVX2Classifier`.

    Parameters
    ----------
    alpha : float
        The penalty on the weights, which multiplies |W|^2/2.

    Attributes
    ----------
    classes_ : (m,) array
        The class labels, in sorted order.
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

    _KIND = LogisticProblem

    def predict_proba(self, X: Any) -> Array:
        """Return the probability of each class in `classes_`, for each row.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame
            The rows, with the same columns as in `fit`.
        """
        return softmax(self._responses(X), axis=1)
