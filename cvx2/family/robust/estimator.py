"""Regression that gross outliers, in x or in y, cannot pull away."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import ndtri
from sklearn.base import RegressorMixin

from cvx2.core.errors import InputError, warn
from cvx2.core.inputs import fit_inputs, is_precomputed
from cvx2.core.validation import choice, positive_number, require_entries, weight
from cvx2.estimators.base import KernelChoice, SolvingEstimator, parameters
from cvx2.family.robust.problem import RobustProblem
from cvx2.family.robust.rounding import Fit, best_of_starts, core, inlier_scale, refit
from cvx2.numerics.arrays import Array, dense

_FAR = 1e45  # a standardised value is clipped here, so that kernels of it stay within bounds


def robust_scale(values: Array) -> tuple[Array, Array]:
    """Each column's median, and its median absolute deviation scaled to a normal's deviation.

    Where most values coincide, a higher quantile of the deviations stands in, and failing that,
    1. None of them is the largest deviation, so no single point decides the scale.
    """
    centre = np.median(values, axis=0)
    deviations = np.abs(values - centre)
    units = np.ones(centre.shape)
    for level in (0.9, 0.75, 0.5):
        spread = np.quantile(deviations, level, axis=0, method="lower") / ndtri((1 + level) / 2)
        units = np.where(spread > 0, spread, units)
    return centre, units


def _target_scale(y: Array) -> tuple[float, float]:
    """Return y's centre and unit. If nearly all targets coincide, the next one sets the unit."""
    centre, unit = robust_scale(y)
    deviations = np.abs(y - centre)
    if deviations.any() and not np.quantile(deviations, 0.9, method="lower"):
        unit = deviations[deviations > 0].min()
    return float(centre), float(unit)


def _standardised(values: Array, scale: tuple[Any, Any]) -> Array:
    with np.errstate(over="ignore"):
        return np.clip((values - scale[0]) / scale[1], -_FAR, _FAR)


@parameters
class RobustRegressor(RegressorMixin, KernelChoice, SolvingEstimator):
    """Regression under the bounded loss J(u) = sum_i min(1, r_i^2 + alpha |u|^2/2) (CvxBndL2).

    r_i is point i's residual divided by `sigma`. A convex relaxation gives each point an inlier
    weight, and proves a lower bound on J. The weights are then rounded to a predictor. The other
    parameters are as for `CVX2Classifier`.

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
        How the inlier weights become a predictor. "alternate" descends on J from several roundings
        of the weights, and its fit is bounded wherever the points lie. "refit" is the talk's single
        weighted fit, which one point far out in x can still pull without limit.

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
    inlier_weights_ : (t,) array
        The relaxation's inlier weights p, from 0 to 1.
    loss_ : float
        The value of J for the fitted model. No model has a J below `solution_.lower_bound`.
    solution_ : Solution
        The solution of the relaxation, with its certificate.
    standardize_ : bool
        Whether each column was given a scale of its own.
    left_out_ : dict
        The columns of a DataFrame that are not used, each with the reason.
    n_features_in_ : int
        The number of columns of X in `fit`.
    feature_names_in_ : array of str
        The names of those columns. It is set only if X had names.
    """

    _POSITIONAL: ClassVar[bool] = True

    alpha: float = 0.02
    sigma: float | str = "auto"
    rounding: str = "alternate"
    standardize: bool = True
    constant: bool = True

    def fit(self, X: Any, y: Any) -> Self:
        """Find the inliers, fit the model to them, and return the estimator.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame
            The training data, with a row for each point.
        y : array
            The target of each row.
        """
        X, y = self._validated_for(RobustProblem, X, y, y_numeric=True)
        choice("rounding", self.rounding, ("alternate", "refit"))
        require_entries("X", X.shape, "use fewer columns, or a precomputed kernel")
        problem = self._scaled_problem(dense(X), y.astype(float))
        fit = self._rounded(problem)
        self.inlier_mask_ = fit.inliers
        self.loss_ = fit.loss
        if self.sigma != "auto" and 2 * fit.inliers.sum() < len(y):
            warn(
                f"only {fit.inliers.sum()} of {len(y)} points are within sigma = {self.sigma:g} of "
                'the fit; it is in the units of y, so raise it or leave it at "auto"'
            )
        # The problem's kernel is that of the inputs over sigma^2; its features are over sigma.
        sigma = self.sigma_ / self._y_scale[1]
        self._weights = fit.weights if self._inputs.explicit else fit.weights / sigma
        for name in ("coef_", "intercept_"):
            self.__dict__.pop(name, None)
        if self._inputs.explicit:
            n = X.shape[1]
            centre, unit = self._y_scale
            self.coef_ = unit * fit.weights[:n] / self._x_scale[1]
            offset = centre + unit * fit.weights[n:].sum()
            self.intercept_ = float(offset - np.sum(self.coef_ * self._x_scale[0]))
        self._fitted = True
        return self

    def _scaled_problem(self, X: Array, y: Array) -> RobustProblem:
        if not isinstance(self.standardize, bool | np.bool_):
            raise InputError(f"standardize must be True or False, got {self.standardize!r}")
        given = None if self.sigma == "auto" else positive_number("sigma", self.sigma)
        self._y_scale = _target_scale(y) if self.standardize else (0.0, 1.0)
        self._x_scale = robust_scale(X.astype(float)) if self.standardize else (0.0, 1.0)
        X = self._prepared(X)
        y = _standardised(y, self._y_scale)

        settings: dict[str, Any] = self._input_settings() | {"standardize": False}
        if self.kernel_gamma in ("scale", None):
            settings["kernel_gamma"] = "auto"
        self._inputs, Z = fit_inputs(X, **settings)
        if self._inputs.shift is not None:  # that shift is the mean, which an outlier can move
            self._inputs = replace(self._inputs, shift=None, rows=X)
            Z = self._inputs.transform(X)
        kind = X.dtype if is_precomputed(self.kernel) and X.dtype.kind == "f" else float

        def over(sigma: float) -> RobustProblem:
            if self._inputs.explicit:
                return RobustProblem(Z / sigma, y / sigma, alpha=self.alpha)
            return RobustProblem.from_kernel(
                (Z / sigma**2).astype(kind), y / sigma, alpha=self.alpha
            )

        unit = self._y_scale[1]
        sigma = inlier_scale(over(1.0), _target_scale(y)[1]) if given is None else given / unit
        self.sigma_ = float(sigma * unit)
        return over(weight("sigma over the scale of y", sigma))

    def _prepared(self, X: Array) -> Array:
        return X if is_precomputed(self.kernel) else _standardised(X.astype(float), self._x_scale)

    def _rounded(self, problem: RobustProblem) -> Fit:
        self.solution_ = self._solve(problem)
        self.inlier_weights_ = np.clip(self.solution_.primal.sum(axis=1), 0, 1)
        if self.rounding == "refit":
            return refit(problem, self.inlier_weights_)
        return best_of_starts(problem, self.inlier_weights_, 1.0 * core(problem))

    def predict(self, X: Any) -> Array:
        """Return the predicted target of each row.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame
            The rows, with the same columns as in `fit`.
        """
        X = self._new_rows(X)
        if self._inputs.explicit:
            return X @ self.coef_ + self.intercept_
        responses = self._inputs.responses(self._prepared(dense(X)), self._weights)
        return self._y_scale[0] + self._y_scale[1] * responses
