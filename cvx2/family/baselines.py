"""The models that the talk compares its own with. It gives only their names."""

import math
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.linear_model import HuberRegressor, QuantileRegressor, Ridge
from sklearn.utils import check_random_state

from cvx2.core.errors import InputError
from cvx2.core.validation import positive_integer
from cvx2.estimators.base import Estimator
from cvx2.estimators.parameters import parameters
from cvx2.family.multilabel.baselines import M3LClassifier, OneAgainstRestSVM, PairRankClassifier
from cvx2.family.robust.estimator import RobustRegressor
from cvx2.family.robust.problem import RobustProblem
from cvx2.family.robust.rounding import Fit, alternate, refit
from cvx2.numerics.arrays import Array

__all__ = [
    "LeastTrimmedSquares",
    "LocalRobustRegressor",
    "M3LClassifier",
    "OneAgainstRestSVM",
    "PairRankClassifier",
    "regressors",
]


def regressors(random_state: Any = 0) -> dict[str, Any]:
    """Unfitted estimators, under the names that the talk's table gives them."""
    return {
        "L2": Ridge(),
        "L1": QuantileRegressor(quantile=0.5, alpha=0.0),
        "Huber": HuberRegressor(max_iter=1000),
        "LTS": LeastTrimmedSquares(random_state=random_state),
        "LocBndL2": LocalRobustRegressor(),
    }


class LocalRobustRegressor(RobustRegressor):
    """LocBndL2: `RobustRegressor`'s loss, minimised locally from the ridge fit to all points.

    It solves no relaxation, so it has no `solution_` or `inlier_weights_`, and `rounding`, `tol`
    and `time_limit` have no effect.
    """

    def _rounded(self, problem: RobustProblem) -> Fit:
        return alternate(problem, refit(problem, np.ones(problem.t)))


@parameters
class LeastTrimmedSquares(RegressorMixin, Estimator):
    """LTS: least squares on the share `keep` of the points that fit best, found locally.

    Each of `n_starts` searches fits a random minimal subset, then alternates between keeping the
    smallest residuals and refitting. Sets `coef_`, `intercept_` and `inlier_mask_`.
    """

    _ROWS: ClassVar[dict[str, Any]] = {"dtype": np.float64}
    keep: float = 0.75
    n_starts: int = 20
    random_state: Any = 0

    def fit(self, X: Any, y: Any) -> Self:
        X, y = self._validated(X, y, y_numeric=True)
        if not (isinstance(self.keep, Real) and 0 < float(self.keep) <= 1):
            raise InputError(f"keep must be a share above 0 and at most 1, got {self.keep!r}")
        rng, t = check_random_state(self.random_state), len(y)
        X = np.column_stack([X, np.ones(t)])
        searches = [
            _concentrate(X, y, rng.permutation(t)[: X.shape[1]], math.ceil(self.keep * t))
            for _ in range(positive_integer("n_starts", self.n_starts))
        ]
        _, u, kept = min(searches, key=lambda search: search[0])
        self.coef_: Array = u[:-1]
        self.intercept_: float = float(u[-1])
        self.inlier_mask_ = np.isin(np.arange(t), kept)
        self._fitted = True
        return self

    def predict(self, X: Any) -> Array:
        return self._new_rows(X) @ self.coef_ + self.intercept_


def _concentrate(X: Array, y: Array, kept: Array, size: int) -> tuple[float, Array, Array]:
    best = (math.inf, np.zeros(X.shape[1]), kept)
    while True:
        u = np.linalg.lstsq(X[kept], y[kept])[0]
        squares = (X @ u - y) ** 2
        kept = np.sort(np.argsort(squares)[:size])
        if not squares[kept].sum() < best[0]:
            return best
        best = (squares[kept].sum(), u, kept)
