"""What the family's estimators share: from X to a problem, the solve, and new rows."""

from inspect import signature
from typing import Any, TypeVar

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from cvx2.arrays import Array, Matrix
from cvx2.convergence import convergence_warnings
from cvx2.errors import InputError
from cvx2.family.base import KernelProblem, Problem
from cvx2.family.solution import Solution
from cvx2.family.solver import solve
from cvx2.kernels import Inputs, fit_inputs, is_precomputed
from cvx2.status import Status

P = TypeVar("P", bound=KernelProblem)
ROWS: dict[str, Any] = {"accept_sparse": "csr", "dtype": "numeric"}  # for `validate_data`


class FamilyEstimator(BaseEstimator):
    """A subclass's `fit` calls `_validated` first, and sets `_fitted` last."""

    tol: float
    time_limit: float | None
    _inputs: Inputs
    _weights: Array  # the responses are `_inputs.responses(X, _weights)`

    def _validated(self, kind: type[Problem], X: Any, *y: Any, **checks: Any) -> Any:
        self._fitted = False  # a failed refit must not leave a mixed model
        data = validate_data(self, X, *y, **ROWS, **checks)
        kind._require_size((data[0] if isinstance(data, tuple) else data).shape[0])
        return data

    def _input_settings(self) -> dict[str, Any]:
        accepted = signature(fit_inputs).parameters
        return {name: value for name, value in self.get_params().items() if name in accepted}

    def _problem(self, kind: type[P], X: Matrix, *args: Any, **settings: Any) -> P:
        """Fit the input map, and state the problem on the rows under it."""
        wide = X.shape[1] > X.shape[0]
        self._inputs, Z = fit_inputs(X, explicit=not wide, **self._input_settings())
        return (kind if self._inputs.explicit else kind.from_kernel)(Z, *args, **settings)

    def _solve(self, problem: Problem) -> Solution:
        with convergence_warnings():
            solution = solve(problem, tol=self.tol, time_limit=self.time_limit)
        if solution.status is Status.INTERRUPTED:
            raise KeyboardInterrupt  # so that Ctrl-C also stops a search around this fit
        return solution

    def _new_rows(self, X: Any) -> Matrix:
        check_is_fitted(self)
        return validate_data(self, X, reset=False, **ROWS)

    def _responses(self, X: Any) -> Array:
        X = self._new_rows(X)
        return self._inputs.responses(X, self._weights)

    def __sklearn_is_fitted__(self) -> bool:
        return getattr(self, "_fitted", False)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = is_precomputed(getattr(self, "kernel", None))
        return tags


class BinaryClassifierMixin(ClassifierMixin):
    """Two classes, told apart by the sign of `decision_function`."""

    def _signs(self, y: Array) -> Array:
        self.classes_, codes = class_codes(y)
        if len(self.classes_) > 2:
            raise InputError(
                f"Only binary classification is supported, and y has {len(self.classes_)} "
                "classes; wrap this estimator in sklearn.multiclass.OneVsRestClassifier"
            )
        return 2.0 * codes - 1

    def predict(self, X: Any) -> Array:
        """The class of each row."""
        positive = self.decision_function(X) > 0
        return self.classes_[positive.astype(int)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


def class_codes(y: Array) -> tuple[Array, Array]:
    """The classes, and each row's position among them."""
    check_classification_targets(y)
    classes, codes = np.unique(y, return_inverse=True)
    if len(classes) < 2:
        raise InputError(f"y has only one class ({classes.tolist()[0]!r}); it needs at least two")
    return classes, codes


def decisions(scores: Array) -> Array:
    """Class scores in scikit-learn's form: for two classes, the second less the first."""
    return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores
