"""The models that the talk compares its own with. The talk gives only their names."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar, Self, cast

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import HuberRegressor, QuantileRegressor, Ridge
from sklearn.svm import SVC
from sklearn.utils import check_random_state

from cvx2.core.errors import InputError, warn
from cvx2.core.inputs import fit_inputs
from cvx2.core.validation import positive_integer, positive_number, require_entries, weight
from cvx2.estimators.base import Estimator, FeatureSpace, KernelChoice, parameters
from cvx2.family.multilabel.problem import label_matrix
from cvx2.family.robust.estimator import RobustRegressor
from cvx2.family.robust.problem import RobustProblem
from cvx2.family.robust.rounding import Fit, alternate, refit
from cvx2.numerics import simplex_qp
from cvx2.numerics.arrays import Array
from cvx2.numerics.spectral import psd_factor


def regressors(random_state: Any = 0) -> dict[str, Any]:
    """Return a dict of the unfitted baseline regressors, under the talk's names for them.

    Parameters
    ----------
    random_state : int, RandomState or None
        The seed of `LeastTrimmedSquares`, which is the only random one.
    """
    return {
        "L2": Ridge(),
        "L1": QuantileRegressor(quantile=0.5, alpha=0.0),
        "Huber": HuberRegressor(max_iter=1000),
        "LTS": LeastTrimmedSquares(random_state=random_state),
        "LocBndL2": LocalRobustRegressor(),
    }


class LocalRobustRegressor(RobustRegressor):
    """LocBndL2: `RobustRegressor`'s loss J, minimised locally from the ridge fit to all points.

    It solves no relaxation, so it has no `solution_` or `inlier_weights_`. The other parameters are
    as for `CVX2Classifier`.

    Parameters
    ----------
    alpha : float
        The penalty on |u|^2/2, which is part of every inlier's term. In a useful fit, alpha |u|^2/2
        is well below 1.
    sigma : float or "auto"
        The largest residual of an inlier, in the units of y. If the noise level is known, take
        three times that. "auto" is five to ten times an estimate of the noise level, and at most
        twice the scale of y.
    kernel_gamma : float, "scale" or "auto"
        The kernel's coefficient, as for `CVX2Classifier`, except that "scale" means 1/n for n
        features and does not use the variance of X.
    standardize : bool
        Whether to centre y and X's columns on their medians, and divide them by their median
        absolute deviations, which are scaled to estimate a normal's standard deviation. A
        precomputed kernel is left as it is.
    constant : bool
        Whether to append a feature that is always 1, which serves as an intercept.
    rounding : "alternate" or "refit"
        It has no effect, as there is no relaxation to round.
    tol : float
        It has no effect, as nothing is certified.
    time_limit : float or None
        It has no effect.

    Attributes
    ----------
    sigma_ : float
        The sigma that was used, in the units of y.
    inlier_mask_ : (t,) array of bool
        True for the points whose term of J is below 1 in the fitted model.
    coef_ : (n,) array
        The weight of each feature, in the units of X and y. It is set only for the linear kernel.
    intercept_ : float
        The intercept, in the units of y. It is set only for the linear kernel.
    loss_ : float
        The value of J for the fitted model.
    standardize_ : bool
        Whether each column was given a scale of its own.
    left_out_ : dict
        The columns of a DataFrame that are not used, each with the reason.
    n_features_in_ : int
        The number of columns of X in `fit`.
    feature_names_in_ : array of str
        The names of those columns. It is set only if X had names.
    """

    def _rounded(self, problem: RobustProblem) -> Fit:
        return alternate(problem, refit(problem, np.ones(problem.t)))


@parameters
class LeastTrimmedSquares(RegressorMixin, Estimator):
    """LTS: least squares on the points that fit best, found by local search.

    Each search fits a random minimal subset. It then alternates between keeping the points with the
    smallest residuals and refitting. The other parameters are as for `CVX2Classifier`.

    Parameters
    ----------
    keep : float
        The share of the points to keep, above 0 and at most 1.
    n_starts : int
        The number of searches. The best fit is kept.
    random_state : int, RandomState or None
        The seed of the random subsets.

    Attributes
    ----------
    coef_ : (n,) array
        The weight of each feature.
    intercept_ : float
        The constant term of the fit.
    inlier_mask_ : (t,) array of bool
        True for the points that were kept.
    left_out_ : dict
        The columns of a DataFrame that are not used, each with the reason.
    n_features_in_ : int
        The number of columns of X in `fit`.
    feature_names_in_ : array of str
        The names of those columns. It is set only if X had names.
    """

    _ROWS: ClassVar[dict[str, Any]] = {"dtype": np.float64}
    keep: float = 0.75
    n_starts: int = 20
    random_state: Any = 0

    def fit(self, X: Any, y: Any) -> Self:
        """Run the searches, keep the best fit, and return the estimator.

        Parameters
        ----------
        X : array or DataFrame
            The training data, with a row for each point.
        y : array
            The target of each row.
        """
        X, y = self._validated(X, y, y_numeric=True)
        if not (isinstance(self.keep, Real) and 0 < float(self.keep) <= 1):
            raise InputError(f"keep must be a share above 0 and at most 1, got {self.keep!r}")
        rng = check_random_state(self.random_state)
        t = len(y)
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
        """Return the predicted target of each row.

        Parameters
        ----------
        X : array or DataFrame
            The rows, with the same columns as in `fit`.
        """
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


@dataclass(frozen=True)
class _Box:
    """The matrices whose entries lie between 0 and C's."""

    C: Array

    def project(self, D: Array) -> Array:
        return np.clip(D, np.minimum(self.C, 0), np.maximum(self.C, 0))

    def support(self, S: Array) -> float:
        return float(np.maximum(S * self.C, 0).sum())


@parameters
class _KernelLabeller(ClassifierMixin, KernelChoice, FeatureSpace, Estimator, ABC):
    """The base of the multi-label baselines, which train on a kernel and a 0/1 label matrix."""

    alpha: float = 1.0
    tol: float = 1e-3

    _offsets = cast("Array | float", 0.0)

    @abstractmethod
    def _train(self, K: Array, Y: Array, a: float) -> Array:
        """Coefficients of K's columns, whose responses are positive where a label is on."""

    def fit(self, X: Any, y: Any) -> Self:
        """Train, and return the estimator.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame
            The training data, with a row for each point.
        y : array or sparse matrix
            A 0/1 matrix with a column for each label.
        """
        X, y = self._validated(X, y, multi_output=True)
        Y = label_matrix(y, X.shape[0])
        a = weight("alpha", self.alpha)
        self._inputs, K = fit_inputs(X, explicit=False, **self._input_settings())
        self._weights = self._train(K, Y, a)
        self.classes_ = np.arange(Y.shape[1])
        self._fitted = True
        return self

    def _box_programme(self, K: Array, C: Array, R: Array, a: float) -> Array:
        """D/a, for the D between 0 and C that maximises <C, D> - tr(D'KDR)/(2a)."""
        tol = positive_number("tol", self.tol)
        found = simplex_qp.solve(C, psd_factor(K), psd_factor(R), a, _Box(C), tol=tol)
        self.bracket_ = found.bracket
        gap = found.bracket.gap
        if gap > tol:
            warn(f"stopped at a gap of {gap:.2e}; raise tol", ConvergenceWarning, 4)
        return found.coefficients / a

    def decision_function(self, X: Any) -> Array:
        """Return a score for each row and label, which is positive where the label is on.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame
            The rows, with the same columns as in `fit`.
        """
        X = self._new_rows(X)
        return self._inputs.responses(X, self._weights) + self._offsets

    def predict(self, X: Any) -> Array:
        """Return a 0/1 matrix that says which labels are on for each row.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame
            The rows, with the same columns as in `fit`.
        """
        return (self.decision_function(X) > 0).astype(int)


class M3LClassifier(_KernelLabeller):
    """M3L: with C = 2Y - 1, minimise alpha tr(W R^-1 W')/2 + sum (1 - C o XW)+.

    The labels' prior covariance, R = (I + C'C/t)/2, is our choice. The other parameters are as for
    `CVX2Classifier`.

    Parameters
    ----------
    alpha : float
        The penalty on the weights, which multiplies tr(W R^-1 W')/2.
    tol : float
        The relative gap at which the solver stops.

    Attributes
    ----------
    bracket_ : Bracket
        The solver's bounds on the optimum, with no allowance for rounding error.
    classes_ : array
        The column numbers of the label matrix.
    standardize_ : bool
        Whether each column was given a scale of its own.
    left_out_ : dict
        The columns of a DataFrame that are not used, each with the reason.
    n_features_in_ : int
        The number of columns of X in `fit`.
    feature_names_in_ : array of str
        The names of those columns. It is set only if X had names.
    """

    def _train(self, K: Array, Y: Array, a: float) -> Array:
        C = 2 * Y - 1
        R = (np.eye(C.shape[1]) + C.T @ C / len(C)) / 2
        return self._box_programme(K, C, R, a) @ R


class PairRankClassifier(_KernelLabeller):
    """PairRank, as we read the name: a hinge for each pair of labels that a row puts in order.

    A further label, ranked between on and off, serves as the threshold. The other parameters are as
    for `CVX2Classifier`.

    Parameters
    ----------
    alpha : float
        The penalty on the weights, which multiplies |W|^2/2.
    tol : float
        The relative gap at which the solver stops.

    Attributes
    ----------
    bracket_ : Bracket
        The solver's bounds on the optimum, with no allowance for rounding error.
    classes_ : array
        The column numbers of the label matrix.
    standardize_ : bool
        Whether each column was given a scale of its own.
    left_out_ : dict
        The columns of a DataFrame that are not used, each with the reason.
    n_features_in_ : int
        The number of columns of X in `fit`.
    feature_names_in_ : array of str
        The names of those columns. It is set only if X had names.
    """

    def _train(self, K: Array, Y: Array, a: float) -> Array:
        t, L = Y.shape
        pairs = Y.shape[1] * (Y.shape[1] + 1) // 2
        require_entries("the solver's matrices", (10, max(t, pairs), pairs), "use fewer labels")
        first, second = np.triu_indices(L + 1, 1)
        G = np.eye(L + 1)[first] - np.eye(L + 1)[second]
        C = np.sign(np.column_stack([Y, np.full(t, 0.5)]) @ G.T)
        scores = self._box_programme(K, C, G @ G.T, a) @ G
        return scores[:, :L] - scores[:, L:]


class OneAgainstRestSVM(_KernelLabeller):
    """scikit-learn's SVC, trained for each label by itself.

    The other parameters are as for `CVX2Classifier`.

    Parameters
    ----------
    alpha : float
        The penalty on each label's weights. SVC's C is 1/alpha.
    tol : float
        SVC's stopping tolerance.

    Attributes
    ----------
    classes_ : array
        The column numbers of the label matrix.
    standardize_ : bool
        Whether each column was given a scale of its own.
    left_out_ : dict
        The columns of a DataFrame that are not used, each with the reason.
    n_features_in_ : int
        The number of columns of X in `fit`.
    feature_names_in_ : array of str
        The names of those columns. It is set only if X had names.
    """

    def _train(self, K: Array, Y: Array, a: float) -> Array:
        weights = np.zeros(Y.shape)
        offsets = 2 * Y[0] - 1  # right for a label that never varies
        for l in np.flatnonzero(np.ptp(Y, axis=0)):
            svm = SVC(C=1 / a, kernel="precomputed", tol=self.tol).fit(K, Y[:, l])
            weights[svm.support_, l] = svm.dual_coef_[0]
            offsets[l] = svm.intercept_[0]
        self._offsets = offsets
        return weights
