"""The talk's regression table: test error after 5% of the training points become outliers."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.metrics import root_mean_squared_error
from sklearn.preprocessing import scale

from cvx2.core.errors import InputError
from cvx2.experiments.table import SEED, Data, Measurement, Method, ResultTable
from cvx2.family.baselines import LocalRobustRegressor, regressors
from cvx2.family.robust.estimator import RobustRegressor
from cvx2.family.robust.problem import RobustProblem
from cvx2.family.robust.rounding import Fit, alternate, refit

REVISION = 2  # raise it when a change to the code makes saved cells stale
DATASETS = ("cal_housing", "abalone", "pumadyn_8nh", "bank_8fh")
_TALKS = "CvxBndL2, talk's rounding"
_CLEAN = "Ridge without the outliers"
_PUBLISHED = {
    "L2": (1185, 7.93, 1.24, 18.21),
    "L1": (1303, 7.30, 1.29, 6.54),
    "Huber": (1221, 7.73, 1.24, 7.37),
    "LTS": (533, 755.1, 0.32, 10.96),
    "LocBndL2": (967, 8.39, 0.81, 7.74),
    _TALKS: (9, 7.60, 0.07, 0.20),
}


class _FromZero(LocalRobustRegressor):
    def _rounded(self, problem: RobustProblem) -> Fit:
        return alternate(problem, refit(problem, np.zeros(problem.t)))


@dataclass(frozen=True)
class Protocol:
    """Standardise the clean set, draw training rows, and redraw some from a wide normal."""

    size: int = 100
    n_draws: int = 20
    share: float = 0.05
    x_deviation: float = 100.0
    y_deviation: float = 1e4

    def measure(self, model: Any, sees_outliers: bool, data: Data) -> Measurement:
        """The RMSE on all other rows, for each draw."""
        X = scale(data["X"].astype(float))
        y = scale(data["y"].astype(float))
        if y.ndim != 1 or len(y) <= self.size:
            raise InputError(f"y must be a vector of more than {self.size} targets, got {y.shape}")
        count = round(self.share * self.size)
        errors = []
        for draw in range(self.n_draws):
            rng = np.random.default_rng([SEED, draw])
            train, test = np.split(rng.permutation(len(y)), [self.size])
            X_train = X[train]
            y_train = y[train]
            X_train[:count] = self.x_deviation * rng.normal(size=(count, X.shape[1]))
            y_train[:count] = self.y_deviation * rng.normal(size=count)
            seen = slice(0 if sees_outliers else count, None)
            fitted = clone(model).fit(X_train[seen], y_train[seen])
            errors.append(float(root_mean_squared_error(y[test], fitted.predict(X[test]))))
        return Measurement(errors)


def tables(quick: bool) -> list[ResultTable]:
    """One table, of the talk's six methods and three more."""
    protocol = Protocol(size=40, n_draws=2) if quick else Protocol()
    models = regressors() | {
        "LocBndL2 from 0": _FromZero(),
        _TALKS: RobustRegressor(rounding="refit"),
        "CvxBndL2": RobustRegressor(),
        _CLEAN: Ridge(),
    }
    methods = [Method.of(n, model, protocol, REVISION, n != _CLEAN) for n, model in models.items()]
    published = {name: dict(zip(DATASETS, row, strict=True)) for name, row in _PUBLISHED.items()}
    table = ResultTable(
        name="robust",
        title=f"Robust regression: test RMSE, {protocol.size} points with 5% outliers",
        datasets=DATASETS,
        methods=methods,
        published={} if quick else published,
        digits=2,
        note="Targets have deviation 1. The talk states no scaling, so compare only the order.",
    )
    return [table]
