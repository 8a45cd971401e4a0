"""What the baselines share: partly labelled y in, a label for every row out."""

from abc import ABCMeta, abstractmethod
from typing import Any, Self

from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from cvx2.arrays import Array
from cvx2.errors import InputError, SizeError
from cvx2.estimators.labels import resolve_labels
from cvx2.numerics.repair import MAX_KERNEL_ORDER


class Baseline(ClassifierMixin, BaseEstimator, metaclass=ABCMeta):
    """A subclass works on dense rows, used as given, and class numbers with -1 for unlabelled."""

    unlabelled: Any

    @abstractmethod
    def _train(self, X: Array, codes: Array) -> Array:
        """Fit, and return the class number of every row."""

    @abstractmethod
    def _classify(self, X: Array) -> Array:
        """The class numbers of new rows."""

    def fit(self, X: Any, y: Any) -> Self:
        """Train, and set `transduction_` to the label of each row of X."""
        self.__dict__.pop("transduction_", None)  # a failed refit must not leave a mixed model
        X = validate_data(self, X, dtype=float)
        labels = resolve_labels(y, self.unlabelled)
        check_consistent_length(X, labels.codes)
        if len(labels.classes) < 2:
            raise InputError("the labelled rows have only one class; label rows of at least two")
        self.classes_ = labels.classes
        self.transduction_ = self.classes_[self._train(X, labels.codes)]
        return self

    def predict(self, X: Any) -> Array:
        """The class of each row."""
        codes = self._classify(self._new_rows(X))
        return self.classes_[codes]

    def _new_rows(self, X: Any) -> Array:
        check_is_fitted(self, "transduction_")
        return validate_data(self, X, dtype=float, reset=False)


def require_kernel_size(X: Array) -> None:
    """Refuse rows whose t x t matrix would not fit."""
    if len(X) > MAX_KERNEL_ORDER:
        raise SizeError(
            f"{len(X)} rows are past this baseline's limit of {MAX_KERNEL_ORDER}; use a sample"
        )
