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

    `alpha` is the weight on |w|^2/2, which is 1/C in scikit-learn's SVC. The other parameters
    are as for `CVX2Classifier`. Sets `classes_` and `solution_`.
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Train on two classes."""
        X, y = self._validated_for(SVMProblem, X, y)
        return self._train(SVMProblem, X, self._signs(y))

    def decision_function(self, X: Any) -> Array:
        """The score of each row: positive means `classes_[1]`."""
        return self._responses(X)[:, 0]


class _Multiclass(ClassifierMixin, _KernelClassifier):
    _KIND: ClassVar[type[KernelProblem]]

    def fit(self, X: Any, y: Any) -> Self:
        """Train on two or more classes."""
        X, y = self._validated_for(self._KIND, X, y)
        self.classes_, codes = class_codes(y)
        return self._train(self._KIND, X, codes)

    def decision_function(self, X: Any) -> Array:
        """Class scores, (n, m). With two classes, (n,): positive means `classes_[1]`."""
        return decisions(self._responses(X))

    def predict(self, X: Any) -> Array:
        """The class with the highest score."""
        codes = self._responses(X).argmax(axis=1)
        return self.classes_[codes]


class MulticlassSVC(_Multiclass):
    """The multi-class SVM with one joint margin loss (Crammer and Singer's).

    `alpha` is the weight on |W|^2/2. The other parameters are as for `CVX2Classifier`. Sets
    `classes_` and `solution_`.
    """

    _KIND = MulticlassProblem


class KernelLogisticRegression(_Multiclass):
    """Multi-class logistic regression with an input kernel.

    `alpha` is the weight on |W|^2/2. The other parameters are as for `CVX2Classifier`. Sets
    `classes_` and `solution_`.
    """

    _KIND = LogisticProblem

    def predict_proba(self, X: Any) -> Array:
        """The probability of each class."""
        return softmax(self._responses(X), axis=1)
