"""The estimators with the squared loss: a regressor, and an auto-encoder."""

from typing import Any, Self

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import check_array
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from cvx2.core import limits
from cvx2.core.errors import InputError
from cvx2.core.status import Callback
from cvx2.core.validation import positive_integer, require_entries
from cvx2.estimators.base import parameters
from cvx2.estimators.latent import Description, LatentModel, label_of
from cvx2.estimators.model_file import ModelFile
from cvx2.estimators.training import Sample
from cvx2.numerics.arrays import EPS, Array, Matrix, dense, is_sparse
from cvx2.tables.cells import is_null
from cvx2.tables.targets import quartiles
from cvx2.two_layer.losses import SQUARED
from cvx2.two_layer.prediction import Calibration, Predictor
from cvx2.two_layer.problem import TwoLayerSolution, validated_targets
from cvx2.two_layer.terms import has_target


@parameters
class SquaredModel(LatentModel):
    """An estimator with the squared loss.

    It trains on targets that are centred, and scaled to a mean squared length of 1.
    """

    alpha: float = 0.1
    beta: float = 1.0
    gamma: float = 1.0

    def _train_targets(
        self, X: Matrix, sample: Sample, Y: Array, each: bool, callback: Callback | None
    ) -> None:
        """Y has the sample's targets. With `each`, every column of it gets a scale of its own."""
        Y, mean, units = _standardised(Y, sample.weights, each)
        weights = {"alpha": self.alpha, "beta": self.beta, "gamma": self.gamma}
        training = self._training(X, sample, self._points(X, sample), Y, loss=SQUARED, **weights)

        def predictor_of(solution: TwoLayerSolution) -> Predictor:
            primal = solution.primal._replace(V=units[:, None] * solution.primal.V)
            calibration = Calibration(1.0, mean)
            return Predictor(training.inputs, primal, SQUARED, sample.weights, None, calibration)

        self._train(training, predictor_of, callback)


def _standardised(Y: Array, f: Array | None, each: bool) -> tuple[Array, Array, Array]:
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

    It suits a target that saturates along a direction which has to be found. It is not a general
    regressor, as it never predicts far outside the targets that it has seen.

    The penalties refer to standardised targets, so the units of y do not matter. The other
    parameters are as for `CVX2Classifier`.

    Parameters
    ----------
    alpha : float
        The penalty on the first layer's weights, which multiplies |W|^2/2.
    gamma : float
        The weight of the second layer against the first.
    max_labelled : int or None
        The most rows with a target to accept. More are refused with a `SizeError`. None sets no
        limit.

    Attributes
    ----------
    solution_ : Solution
        The solution of problem (20), with its certificate. Its points are the rows
        `train_indices_`.
    train_indices_ : (t,) array
        The positions in X of the rows that were trained on.
    standardize_ : bool
        Whether each column was given a scale of its own.
    left_out_ : dict
        The columns of a DataFrame that are not used, each with the reason.
    n_features_in_ : int
        The number of columns of X in `fit`.
    feature_names_in_ : array of str
        The names of those columns. It is set only if X had names.
    """

    alpha: float = 1.0
    beta: float = 0.1
    gamma: float = 10.0
    max_labelled: int | None = limits.LABELLED_ROWS

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, callback: Callback | None = None
    ) -> Self:
        """Train on the rows that have a target, and return the estimator.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame
            The training data, with a row for each point.
        y : array
            The targets, as a vector or as a matrix with a column for each output. A row whose
            target is NaN is left out, as it would add nothing.
        sample_weight : array, optional
            A weight for each row. A row of weight 2 counts as two rows, and one of weight 0 is left
            out.
        callback : function, optional
            Called with a `Progress` after each iteration of the solver. It stops the solve by
            returning True.
        """
        self._fitted = False
        Y = _targets(y)
        self._label = label_of(y)
        self._vector = np.asarray(y).ndim == 1
        X = self._validated(X, labels=quartiles(Y[:, 0]))
        check_consistent_length(X, Y)
        sample = self._sample(has_target(Y), sample_weight, self.max_labelled, 0)
        self._train_targets(X, sample, Y[sample.rows], each=True, callback=callback)
        return self

    def predict(self, X: Any) -> Array:
        """Return the predicted targets of each row, in the units and the shape of y.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame
            The rows, with the same columns as in `fit`.
        """
        X = self._new_rows(X)
        predicted = self._predictor.scores(X)
        return predicted[:, 0] if self._vector else predicted

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R^2, the coefficient of determination, on the rows that have a target.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame
            The rows, with the same columns as in `fit`.
        y : array
            The true targets. A row whose target is NaN is left out.
        sample_weight : array, optional
            The weight of each row in the score.
        """
        predicted = self.predict(X)
        Y = _targets(y)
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

    Its codes separate groups that have a gap between them, even if that gap is not along the
    direction of largest variance. Cluster the result of `transform`, or plot its first columns.

    The other parameters are as for `CVX2Classifier`.

    Parameters
    ----------
    alpha : float
        The penalty on the encoder's weights, which multiplies |W|^2/2.
    beta : float
        The penalty on the decoder's weights, which multiplies |V|^2/2. A smaller beta gives a
        closer reconstruction.
    gamma : float
        The weight of the decoder against the encoder.
    max_rows : int or None
        The most rows to train on. If there are more, a random sample is used. None uses them all.

    Attributes
    ----------
    solution_ : Solution
        The solution of problem (20), with its certificate. Its points are the rows
        `train_indices_`.
    train_indices_ : (t,) array
        The positions in X of the rows that were trained on.
    standardize_ : bool
        Whether each column was given a scale of its own.
    left_out_ : dict
        The columns of a DataFrame that are not used, each with the reason.
    n_features_in_ : int
        The number of columns of X in `fit`.
    feature_names_in_ : array of str
        The names of those columns. It is set only if X had names.
    """

    _POSITIONAL = True

    max_rows: int | None = limits.UNLABELLED_ROWS

    def fit(self, X: Any, y: Any = None, *, callback: Callback | None = None) -> Self:
        """Train the model to reconstruct the rows of X, and return the estimator.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame
            The training data, with a row for each point.
        y : None
            Ignored. It is accepted so that the estimator fits in a pipeline.
        callback : function, optional
            Called with a `Progress` after each iteration of the solver. It stops the solve by
            returning True.
        """
        X = self._validated(X)
        most = None if self.max_rows is None else positive_integer("max_rows", self.max_rows)
        sample = self._sample(np.zeros(X.shape[0], bool), None, None, most)
        shape = len(sample.rows), X.shape[1]
        require_entries("X", shape, "reduce its columns first, as by an SVD")
        Y = dense(X[sample.rows]).astype(float)
        self._train_targets(X, sample, Y, each=self.standardize_, callback=callback)
        return self

    def inverse_transform(self, X: Any) -> Array:
        """Reconstruct rows from their latent features, in the original units.

        Parameters
        ----------
        X : array
            Latent features, as `transform` returns them.
        """
        check_is_fitted(self)
        axes = self._predictor.axes
        codes = check_array(X)
        if codes.shape[1] != axes.shape[1]:
            raise InputError(f"X has {codes.shape[1]} columns, and transform gives {axes.shape[1]}")
        return self._predictor.scores_of(codes @ axes.T)

    @classmethod
    def _stored_as(cls) -> type[LatentModel]:
        return CVX2AutoEncoder
