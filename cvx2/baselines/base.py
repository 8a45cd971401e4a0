"""What the baselines share: partly labelled y in, a label for every row out."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

from cvx2.estimators.base import PartlyLabelledClassifier
from cvx2.numerics.arrays import Array


class Baseline(PartlyLabelledClassifier, ABC):
    """A subclass works on dense rows, used as given, and class numbers with -1 for unlabelled."""

    _ROWS: ClassVar[dict[str, Any]] = {"dtype": float}

    @abstractmethod
    def _train(self, X: Array, codes: Array) -> Array:
        """Fit, and return the class number of every row."""

    @abstractmethod
    def _classify(self, X: Array) -> Array:
        """The class numbers of new rows."""

    def fit(self, X: Any, y: Any) -> Self:
        """Train, and set `transduction_` to the label of each row of X."""
        X, labels = self._labelled(X, y)
        self.classes_ = labels.classes
        self.transduction_ = self.classes_[self._train(X, labels.codes)]
        self._fitted = True
        return self

    def predict(self, X: Any) -> Array:
        """The class of each row."""
        codes = self._classify(self._new_rows(X))
        return self.classes_[codes]
