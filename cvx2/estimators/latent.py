"""What the estimators that keep a solution of (20) share: latent features, and the model file."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple, Self, cast

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted

from cvx2.core.errors import InputError
from cvx2.core.files import PathLike
from cvx2.estimators.base import SolvingEstimator, parameters
from cvx2.estimators.model_file import Label, ModelFile
from cvx2.numerics.arrays import Array, Matrix
from cvx2.tables.frames import as_frame, frame_table, is_named
from cvx2.tables.schema import Column, Schema
from cvx2.two_layer.prediction import Predictor
from cvx2.two_layer.problem import TwoLayerSolution

TOL = 0.1  # predictions have settled by this relative gap


class Description(NamedTuple):
    """What one kind of estimator adds to a model file."""

    outputs: list[Any]  # its classes, or the names of its targets
    training: dict[str, Any]
    parameters: dict[str, Any]


def label_of(y: Any) -> Label | None:
    """The column that y is, if it has a name."""
    return Label(y.name) if isinstance(getattr(y, "name", None), str) else None


@parameters
class LatentModel(ClassNamePrefixFeaturesOutMixin, TransformerMixin, SolvingEstimator, ABC):
    """A subclass's `fit` calls `_hold`, and sets `train_indices_`."""

    __metadata_request__fit: ClassVar = {"callback": UNUSED}

    _file = cast("ModelFile | None", None)  # what it was loaded from
    _label = cast("Label | None", None)

    tol: float = TOL

    @classmethod
    @abstractmethod
    def _stored_as(cls) -> type["LatentModel"]:
        """The class whose model files are this one's."""

    def _description(self) -> Description:
        return Description(list(range(len(self._predictor.primal.V))), {}, {})

    def _restore(self, saved: ModelFile) -> None:
        """The inverse of `_description`."""

    def _hold(self, solution: TwoLayerSolution, predictor: Predictor, X: Matrix) -> None:
        self.solution_, self._predictor, self._file = solution, predictor, None
        named = hasattr(self, "feature_names_in_") and self._schema is None
        self._means = np.asarray(X.mean(axis=0), dtype=float).ravel() if named else None

    def _new_rows(self, X: Any) -> Any:
        """A model from the shell takes any frame that has its columns, or else their features."""
        schema, frame = self._schema, as_frame(X)
        if schema is not None and self._titles is None and frame is not None and is_named(frame):
            features = [name for column in schema.columns for name in column.features]
            if features and (schema.numeric.all() or frame.columns != features):
                return schema.encode(frame_table(frame))
        return super()._new_rows(X)

    def transform(self, X: Any) -> Array:
        """Latent features: each row's response, projected onto the hull of the training codes.

        There is a column for each eigenvalue of N that counts towards its rank, largest first.
        """
        X = self._new_rows(X)
        return self._predictor.features(X)

    @property
    def _n_features_out(self) -> int:
        return self._predictor.axes.shape[1]

    def model_file(self) -> ModelFile:
        """What `save` writes."""
        check_is_fitted(self)
        if self._file is not None:
            return self._file
        solution, given, own = self.solution_, self.get_params(), self._description()
        record = {name: getattr(solution.problem, name) for name in ("alpha", "beta", "gamma")}
        given = {name: given.get(name) for name in self._stored_as()().get_params()} | record
        plain = {n: v.item() if isinstance(v, np.generic) else v for n, v in given.items()}
        schema, titles = self._schema, self._titles
        if schema is None:
            names, means = getattr(self, "feature_names_in_", ()), self._means
            fills = np.zeros(len(names)) if means is None else means
            columns = [Column(name, fill=fill) for name, fill in zip(names, fills, strict=True)]
            schema, titles = Schema(columns, []), None
        record |= {name: getattr(solution, name) for name in ("objective", "lower_bound", "status")}
        return ModelFile(
            estimator=self._stored_as().__name__,
            predictor=self._predictor,
            classes=own.outputs,
            width=len(schema.numeric) or self.n_features_in_,
            **schema._asdict(),
            titles=titles,
            training=record | own.training,
            parameters={n: v for n, v in plain.items() if isinstance(v, str | int | float | None)}
            | own.parameters,
            train_indices=self.train_indices_,
            label=self._label,
        )

    def save(self, path: PathLike) -> None:
        """Write the model file of `cvx2 fit --model`, which holds no pickle."""
        self.model_file().save(path)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """An estimator that predicts as the saved one did. It has no `solution_`."""
        saved, model = ModelFile.load(path), cls._stored_as()()
        if saved.estimator != type(model).__name__:
            raise InputError(f"{path} holds a {saved.estimator}; use {saved.estimator}.load")
        known, rows = saved.parameters.keys() & model.get_params().keys(), saved.train_indices
        model.set_params(**{name: saved.parameters[name] for name in known})
        model._open(saved)  # noqa: SLF001
        model.train_indices_ = np.arange(len(saved.predictor.primal.H)) if rows is None else rows
        return cast(Self, model)

    def _open(self, saved: ModelFile) -> None:
        if names := saved.titles or [name for column in saved.columns for name in column.features]:
            self.feature_names_in_ = np.array(names, dtype=object)
            self._schema, self._titles = Schema(saved.columns, saved.missing), saved.titles
        self.n_features_in_ = len(names) or saved.width
        self._restore(saved)
        self._predictor, self._file, self._fitted = saved.predictor, saved, True
