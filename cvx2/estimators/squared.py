"""The estimators with the squared loss: a regressor, and an auto-encoder."""

from typing import Any, Self

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from cvx2.core import limits
from cvx2.core.errors import InputError
from cvx2.core.solution import Interrupted
from cvx2.core.status import Callback
from cvx2.core.validation import positive_integer, require_entries
from cvx2.estimators.base import FeatureSpace, KernelChoice, parameters
from cvx2.estimators.latent import Description, LatentModel, label_of
from cvx2.estimators.model_file import ModelFile
from cvx2.estimators.two_layer import inputs_on_rows, row_weights, training_rows
from cvx2.numerics.arrays import EPS, Array, Matrix, dense, is_sparse
from cvx2.tables.cells import is_null
from cvx2.tables.targets import quartiles
from cvx2.two_layer.losses import SQUARED
from cvx2.two_layer.prediction import Calibration, Predictor
from cvx2.two_layer.problem import Problem, TwoLayerSolution, validated_targets
from cvx2.two_layer.terms import has_target


@parameters
class SquaredModel(KernelChoice, FeatureSpace, LatentModel):
    """It trains on targets that are centred, and scaled to a mean squared length of 1."""

    alpha: float = 0.1
    beta: float = 1.0
    gamma: float = 1.0
    random_state: Any = 0

    def _counted(self, X: Matrix, sample_weight: Any) -> tuple[Array, int]:
        """Each row's weight, and a seed."""
        f = row_weights(sample_weight, X.shape[0])
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        return np.ones(X.shape[0]) if f is None else f, seed

    def _train(
        self, X: Matrix, rows: Array, Y: Array, f: Array, each: bool, **options: Any
    ) -> None:
        """Y and f are those of the `rows`. `each` gives each target a scale of its own."""
        self._settle_rows(self.kernel)
        self._seed = options["seed"]
        weights = None if (f == 1).all() else f
        inputs, Z = inputs_on_rows(X, rows, self._input_settings() | {"weights": weights})
        Y, mean, units = _standardised(Y, f, each)
        settings = {name: getattr(self, name) for name in ("alpha", "beta", "gamma")}
        make = Problem if inputs.explicit else Problem.from_kernel
        problem = make(Z, Y, loss=SQUARED, sample_weight=weights, **settings)

        def keep(solution: TwoLayerSolution) -> None:
            primal = solution.primal._replace(V=units[:, None] * solution.primal.V)
            predictor = Predictor(inputs, primal, SQUARED, weights, None, Calibration(1.0, mean))
            self._hold(solution, predictor, X)
            self.train_indices_, self._fitted = rows, True

        try:
            keep(self._solve(problem, **options))
        except Interrupted as press:  # Ctrl-C leaves a fitted model
            keep(press.solution)
            raise


def _standardised(Y: Array, f: Array, each: bool) -> tuple[Array, Array, Array]:
    """The new targets, and each column's mean and unit. A constant column becomes exactly 0."""
    mean = np.average(Y, axis=0, weights=f)
    varies = np.ptp(Y, axis=0) > 4 * EPS * np.abs(mean)
    Y = (Y - mean) * varies
    variances = np.average(Y**2, axis=0, weights=f)
    squares = variances * varies.sum() if each else np.full(len(mean), variances.sum())
    units = np.sqrt(np.where(squares > 0, squares, 1.0))
    return Y / units, mean, units


@parameters
class CVX2Regressor(MultiOutputMixin, RegressorMixin, SquaredModel):
    """Convex two-layer regression, trained with a certificate.

    It suits a target that saturates along a direction which has to be found. It is no general
    regressor: it never predicts far outside the targets that it has seen.

    Parameters
    ----------
    alpha, beta, gamma : float
        The weights of problem (20). They refer to standardised targets, so y's units are free.
    max_labelled : int or None
        More rows with a target than this are refused.
    kernel, kernel_gamma, degree, coef0, standardize, use_columns, center, scale, constant
        As for `CVX2Classifier`, except that there is no kernel "auto".
    keep_rows, tol, time_limit, random_state
        As for `CVX2Classifier`.

    Attributes
    ----------
    solution_ : Solution
        The solution of (20) with its certificate. Its points are the rows `train_indices_`.
    """

    alpha: float = 1.0
    beta: float = 0.1
    gamma: float = 10.0
    max_labelled: int | None = limits.LABELLED_ROWS

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, callback: Callback | None = None
    ) -> Self:
        """y has one column or several. A row whose target is NaN is left out: it adds nothing."""
        self._fitted, Y = False, _targets(y)
        self._label, self._vector = label_of(y), np.asarray(y).ndim == 1
        X = self._validated(X, labels=quartiles(Y[:, 0]))
        check_consistent_length(X, Y)
        f, seed = self._counted(X, sample_weight)
        if not len(rows := training_rows(has_target(Y) & (f > 0), self.max_labelled, 0, seed)):
            raise InputError("every row with a target has a weight of zero; give one a larger one")
        self._train(X, rows, Y[rows], f[rows], each=True, seed=seed, callback=callback)
        return self

    def predict(self, X: Any) -> Array:
        """The targets of each row, in the units and the shape of y."""
        X = self._new_rows(X)
        predicted = self._predictor.scores(X)
        return predicted[:, 0] if self._vector else predicted

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R^2 on the rows that have a target."""
        predicted, Y = self.predict(X), _targets(y)
        check_consistent_length(predicted, Y, sample_weight)
        known = has_target(Y)
        weights = None if sample_weight is None else np.asarray(sample_weight)[known]
        return float(r2_score(Y[known], predicted[known], sample_weight=weights))

    @classmethod
    def _stored_as(cls) -> type[LatentModel]:
        return CVX2Regressor

    def _description(self) -> Description:
        return super()._description()._replace(training={"vector": self._vector})

    def _restore(self, saved: ModelFile) -> None:
        self._vector = bool(saved.training.get("vector"))


def _targets(y: Any) -> Array:
    if y is None:
        raise InputError("fitting requires y to be passed, but the target y is None")
    y = np.ma.filled(y.astype(float), np.nan) if np.ma.isMaskedArray(y) else y
    if not is_sparse(y) and (cells := np.asarray(y)).dtype == object:
        try:
            numbers = [np.nan if is_null(cell) else float(cell) for cell in cells.flat]
        except (TypeError, ValueError) as error:
            raise InputError(f"y must hold numbers, or None for no target: {error}") from error
        y = np.reshape(numbers, cells.shape)
    Y = check_array(y, ensure_2d=False, dtype=float, ensure_all_finite=False, input_name="y")
    return validated_targets(Y, len(Y))[0]


@parameters
class CVX2AutoEncoder(SquaredModel):
    """A convex two-layer auto-encoder: the targets are the inputs.

    Its codes part groups that a gap separates, even where that gap is not along the direction of
    largest variance. Cluster the result of `transform`, or plot its first columns.

    Parameters
    ----------
    alpha, beta, gamma : float
        The weights of problem (20). A smaller beta gives a closer reconstruction.
    max_rows : int or None
        Train on a sample of this many rows.

    The other parameters, and the attributes, are those of `CVX2Regressor`.
    """

    _POSITIONAL = True

    max_rows: int | None = limits.UNLABELLED_ROWS

    def fit(self, X: Any, y: Any = None, *, callback: Callback | None = None) -> Self:
        """y is ignored."""
        X = self._validated(X)
        f, seed = self._counted(X, None)
        most = None if self.max_rows is None else positive_integer("max_rows", self.max_rows)
        rows = training_rows(np.zeros(len(f), bool), None, most, seed)
        require_entries("X", (len(rows), X.shape[1]), "reduce its columns first, as by an SVD")
        Y = dense(X[rows]).astype(float)
        self._train(X, rows, Y, f[rows], self.standardize_, seed=seed, callback=callback)
        return self

    def inverse_transform(self, X: Any) -> Array:
        """The rows that these results of `transform` stand for, in the original units."""
        check_is_fitted(self)
        axes, codes = self._predictor.axes, check_array(X)
        if codes.shape[1] != axes.shape[1]:
            raise InputError(f"X has {codes.shape[1]} columns, and transform gives {axes.shape[1]}")
        return self._predictor.scores_of(codes @ axes.T)

    @classmethod
    def _stored_as(cls) -> type[LatentModel]:
        return CVX2AutoEncoder
