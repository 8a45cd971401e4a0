"""What the estimators that keep a solution of (20) share: latent features, and the model file."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import field
from typing import Any, ClassVar, NamedTuple, Self, cast

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted

from cvx2.core.errors import InputError
from cvx2.core.files import PathLike
from cvx2.core.solution import Interrupted
from cvx2.core.status import Callback
from cvx2.estimators.base import SolvingEstimator, is_auto, parameters
from cvx2.estimators.kernel_choice import Blend
from cvx2.estimators.model_file import Label, ModelFile
from cvx2.estimators.shared_codes import with_shared_codes
from cvx2.estimators.training import Training, TwoLayerEstimator
from cvx2.numerics.arrays import Array
from cvx2.tables.cells import name_key
from cvx2.tables.design import doubt_about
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
    """Return the label column's description if y has a name, as a pandas Series does."""
    return Label(y.name) if isinstance(getattr(y, "name", None), str) else None


@parameters
class LatentModel(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, TwoLayerEstimator, SolvingEstimator
):
    """An estimator that keeps a solution of (20). A subclass's `fit` ends by calling `_train`."""

    __metadata_request__fit: ClassVar = {"callback": UNUSED}

    _file: ModelFile | None = field(default=None, init=False)  # what it was loaded from
    _label: Label | None = field(default=None, init=False)
    _seed: int = field(default=0, init=False)

    tol: float = TOL

    @classmethod
    @abstractmethod
    def _stored_as(cls) -> type["LatentModel"]:
        """The class that this estimator's model file names, and that `load` returns."""

    def _description(self) -> Description:
        return Description(list(range(len(self._predictor.primal.V))), {}, {})

    def _restore(self, saved: ModelFile) -> None:
        """Set the attributes that `_description` recorded in the model file."""

    def _train(
        self,
        training: Training,
        predictor_of: Callable[[TwoLayerSolution], Predictor],
        callback: Callback | None,
    ) -> None:
        """Solve the problem, and keep the result. Ctrl-C keeps the best point so far."""
        try:
            solution = self._solve(training.problem, seed=training.seed, callback=callback)
        except Interrupted as press:
            self._keep(training, press.solution, predictor_of(press.solution))
            raise
        self._keep(training, solution, predictor_of(solution))

    def _keep(self, training: Training, solution: TwoLayerSolution, predictor: Predictor) -> None:
        self.solution_ = solution
        self.train_indices_ = training.rows
        self._seed = training.seed
        self._predictor = predictor
        self._file = None
        if self._forgets_rows:
            self._predictor = self._shared()
        self._means = None
        if hasattr(self, "feature_names_in_") and self._schema is None:
            self._means = np.asarray(training.X.mean(axis=0), dtype=float).ravel()
        self._fitted = True

    def _shared(self) -> Predictor:
        responses = self.solution_.problem.data.matrix @ self._predictor.primal.W
        return with_shared_codes(self._predictor, responses, self._seed)

    def _row_free_state(self) -> dict[str, Any]:
        """Store the model file, which keeps the bounds. The predictor already holds no rows."""
        return {"_file": self._file or self._described(self._predictor)}

    def _saved_predictor(self) -> Predictor:
        """The predictor to save. It has shared codes, unless the settings need the rows."""
        predictor = self._predictor
        if predictor.sharing is not None or (self.keep_rows and not is_auto(self.keep_rows)):
            return predictor
        if predictor.inputs.is_linear and predictor.neighbours is None:
            return self._shared()
        if isinstance(predictor.inputs, Blend):
            raise InputError(
                'kernel="auto" chose a kernel that needs the training rows, so the file would hold '
                "them; allow that with set_params(keep_rows=True) and save again, or fit with "
                "keep_rows=False"
            )
        return predictor

    def _new_rows(self, X: Any) -> Any:
        """Validate new rows.

        A model from the command line takes any frame that has its table's columns, or else a frame
        of the features that were made from them.
        """
        schema = self._schema
        frame = as_frame(X)
        if schema is not None and self._titles is None and frame is not None and is_named(frame):
            features = [name for column in schema.columns for name in column.features]
            if features and (schema.numeric.all() or frame.columns != features):
                return schema.encode(frame_table(frame), trusted=self._used_columns)
        return super()._new_rows(X)

    def transform(self, X: Any) -> Array:
        """Return the latent features of each row.

        They are the row's response, projected onto the convex hull of the training codes. There is
        a column for each eigenvalue of N that counts towards its rank, largest first.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame
            The rows, with the same columns as in `fit`.
        """
        X = self._new_rows(X)
        return self._predictor.features(X)

    @property
    def _n_features_out(self) -> int:
        return self._predictor.axes.shape[1]

    def model_file(self) -> ModelFile:
        """Return the contents of the model file, without writing it as `save` does."""
        check_is_fitted(self)
        vouched = set(map(name_key, self._used_columns))
        doubtful = [name for name in self._doubtful if name_key(name) not in vouched]
        if doubtful:
            raise InputError(doubt_about(doubtful, in_shell=False))
        return self._file or self._described(self._saved_predictor())

    def _described(self, predictor: Predictor) -> ModelFile:
        solution = self.solution_
        given = self.get_params()
        own = self._description()
        record = {name: getattr(solution.problem, name) for name in ("alpha", "beta", "gamma")}
        given = {name: given.get(name) for name in self._stored_as()().get_params()} | record
        plain = {n: v.item() if isinstance(v, np.generic) else v for n, v in given.items()}
        schema = self._schema
        titles = self._titles
        if schema is None:
            names = getattr(self, "feature_names_in_", ())
            means = self._means
            fills = np.zeros(len(names)) if means is None else means
            columns = [Column(name, fill=fill) for name, fill in zip(names, fills, strict=True)]
            schema = Schema(columns, [])
            titles = None
        record |= {name: getattr(solution, name) for name in ("objective", "lower_bound", "status")}
        return ModelFile(
            estimator=self._stored_as().__name__,
            predictor=predictor,
            classes=own.outputs,
            width=len(schema.numeric) or self.n_features_in_,
            **schema._asdict(),
            titles=titles,
            training=record | own.training,
            parameters={n: v for n, v in plain.items() if isinstance(v, str | int | float | None)}
            | own.parameters,
            train_indices=self.train_indices_ if predictor.sharing is None else None,
            label=self._label,
        )

    def save(self, path: PathLike) -> None:
        """Write the model file of `cvx2 fit --model`, which holds no pickle.

        By default the file has a few shared codes in place of the training rows' own, so it
        predicts nearly, but not exactly, as this estimator does. See `keep_rows`.

        Parameters
        ----------
        path : str or path
            The file to write. It is an .npz archive, whatever its suffix.
        """
        self.model_file().save(path)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Return the estimator that a model file holds. It has no `solution_` or `transduction_`.

        Parameters
        ----------
        path : str or path
            A file that `save` or `cvx2 fit --model` wrote for this kind of estimator.
        """
        saved = ModelFile.load(path)
        model = cls._stored_as()()
        if saved.estimator != type(model).__name__:
            raise InputError(f"{path} holds a {saved.estimator}; use {saved.estimator}.load")
        known = saved.parameters.keys() & model.get_params().keys()
        rows = saved.train_indices
        model.set_params(**{name: saved.parameters[name] for name in known})
        model._open(saved)  # noqa: SLF001
        if saved.predictor.sharing is None:
            count = len(saved.predictor.primal.H)
            model.train_indices_ = np.arange(count) if rows is None else rows
        return cast(Self, model)

    def _open(self, saved: ModelFile) -> None:
        names = saved.titles or [name for column in saved.columns for name in column.features]
        if names:
            self.feature_names_in_ = np.array(names, dtype=object)
            self._schema = saved.schema
            self._titles = saved.titles
        self.n_features_in_ = len(names) or saved.width
        self._restore(saved)
        self._predictor = saved.predictor
        self._file = saved
        self._fitted = True
