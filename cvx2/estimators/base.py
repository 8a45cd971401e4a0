"""What every estimator shares: validation, the input map, the solve, and new rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from inspect import signature
from typing import Any, ClassVar, TypeVar, dataclass_transform

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from cvx2 import released
from cvx2.core.errors import InputError, warn
from cvx2.core.inputs import Inputs, KernelName, fit_inputs, is_precomputed, scales_each
from cvx2.core.problem import BaseProblem, KernelProblem
from cvx2.core.solving import AnySolution, run
from cvx2.core.status import Callback, Monitor
from cvx2.estimators.callers import refuse_marker_as_class, refuse_marker_in_scorer
from cvx2.estimators.labels import Labels, resolve_labels
from cvx2.numerics.arrays import Array, Matrix, dense
from cvx2.tables import frames, roles
from cvx2.tables.design import Choices, Design, design
from cvx2.tables.frames import frame_table
from cvx2.tables.schema import Schema
from cvx2.tables.table import listed
from cvx2.tables.targets import rough_classes

Kind = TypeVar("Kind", bound=type)

_INPUT_PARAMETERS = frozenset(signature(fit_inputs).parameters)

KernelProblemT = TypeVar("KernelProblemT", bound=KernelProblem[Any, Any])


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(field,))
def parameters(kind: Kind) -> Kind:
    """Give an estimator scikit-learn's kind of `__init__`, from its fields and its bases'."""
    dataclass(kind, kw_only=True, eq=False, repr=False, match_args=False)
    return kind


def is_auto(value: Any) -> bool:
    """Whether a parameter is the string "auto". It may also be an array or a function."""
    return isinstance(value, str) and value == "auto"


@parameters
class KernelChoice:
    kernel: KernelName = "linear"
    kernel_gamma: float | str = "scale"
    degree: int = 3
    coef0: float = 1.0
    standardize: bool | str = "auto"


@parameters
class FeatureSpace:
    center: bool = True
    scale: bool = True
    constant: bool = True


@parameters
class Estimator(BaseEstimator):
    """The base of the estimators, which validates X and turns a DataFrame into features.

    A subclass's `fit` calls `_validated` first, and sets `_fitted` last.
    """

    _ROWS: ClassVar[dict[str, Any]] = {"accept_sparse": "csr", "dtype": "numeric"}
    # True if results refer to X's columns by position, so that no numeric column may be left out
    _POSITIONAL: ClassVar[bool] = False

    use_columns: Sequence[str] = ()

    _fitted: bool = field(default=False, init=False)
    _inputs: Inputs = field(init=False)
    # These are set if X was a table. `_schema` turns a table into features. `_titles` are its
    # column names, or None if it came from the command line. `_doubtful` names the columns that
    # may mislead on the rows of any other table.
    _schema: Schema | None = field(default=None, init=False)
    _titles: list[str] | None = field(default=None, init=False)
    _doubtful: Sequence[str] = field(default=(), init=False)

    @property
    def _input_parameters(self) -> dict[str, Any]:
        """Those of its parameters that describe the input map, such as `kernel` and `scale`."""
        names = (each.name for each in fields(self) if each.name in _INPUT_PARAMETERS)
        return {name: getattr(self, name) for name in names}

    def _validated(self, X: Any, *y: Any, labels: Array | None = None, **checks: Any) -> Any:
        """Validate X and any y for `fit`, and return X as a matrix, or the pair (X, y).

        `labels` are the rows' class numbers. They help to decide which columns of a table to use.
        """
        self._fitted = False  # a failed refit must not leave a mixed model
        made = X if isinstance(X, Design) else self._design(X, labels, *y)
        self._doubtful = () if made is None else made.doubtful
        self._titles = None if made is X else self._titles
        self._schema, self.left_out_ = (None, {}) if made is None else (made.schema, made.left_out)
        data = validate_data(self, X if made is None else made.X, *y, **self._ROWS, **checks)
        if made is not None and made is not X:
            validate_data(self, X, *y, skip_check_array=True)  # it is the frame that has the names
        given = self._input_parameters
        if "standardize" in given:
            wanted = given["standardize"]
            if is_auto(wanted) and (self._takes_X_as_given or not given.get("scale", True)):
                wanted = False
            X = data[0] if isinstance(data, tuple) else data
            self.standardize_ = scales_each(wanted, X, self._numeric)
        return data

    @property
    def _takes_X_as_given(self) -> bool:
        kernel = self._input_parameters.get("kernel")
        return callable(kernel) or is_precomputed(kernel)

    @property
    def _chooses_columns(self) -> bool:
        return isinstance(self, KernelChoice) and not (self._POSITIONAL or self._takes_X_as_given)

    @property
    def _numeric(self) -> Array | None:
        if self._schema is None or not (self._schema.columns and self._chooses_columns):
            return None
        return self._schema.numeric

    def _design(self, X: Any, labels: Array | None, y: Any = None) -> Design | None:
        """Turn a DataFrame into features, with a warning for the columns that are left out.

        Return None if X is an array, or a frame of numbers whose columns must all be kept.
        """
        frame = frames.as_frame(X)
        if frame is None or not all(frame.shape):
            return None
        table = frame_table(frame)
        if frames.is_numeric(table) and not (self._chooses_columns and frames.is_named(frame)):
            return None
        if labels is None:
            labels = np.full(len(frame), -1) if y is None else rough_classes(np.asarray(dense(y)))
        check_consistent_length(table.row_numbers, labels)
        self._titles = table.header
        made = design(table, labels, Choices(use=self._used_columns))
        dull = (roles.CONSTANT, roles.EMPTY)
        lost = [f"{name} ({why})" for name, why in made.left_out.items() if why not in dull]
        if lost:
            warn(
                f"columns of X are left out: {listed(lost, length=99)}; use_columns overrules this"
            )
        return made

    @property
    def _used_columns(self) -> Sequence[str]:
        return [self.use_columns] if isinstance(self.use_columns, str) else self.use_columns

    def _input_settings(self) -> dict[str, Any]:
        """The arguments for `fit_inputs`."""
        return self._input_parameters | {"standardize": self.standardize_, "numeric": self._numeric}

    def _new_rows(self, X: Any) -> Any:
        check_is_fitted(self)
        if self._schema is not None and self._titles is not None:
            if frames.as_frame(X) is None:
                X = check_array(X, accept_sparse=True, dtype=None, ensure_all_finite=False)
            validate_data(self, X, reset=False, skip_check_array=True)
            return self._schema.encode(frames.table_of(X, self._titles), trusted=self._used_columns)
        return validate_data(self, X, reset=False, **self._ROWS)

    def __sklearn_is_fitted__(self) -> bool:
        return self._fitted

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_state_version": released.STATE_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(released.estimator_state(state))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = "accept_sparse" in self._ROWS
        tags.input_tags.pairwise = is_precomputed(self._input_parameters.get("kernel"))
        return tags


@parameters
class SolvingEstimator(Estimator):
    """An estimator whose model comes from a certified solve."""

    tol: float = 1e-3
    time_limit: float | None = None

    def _validated_for(
        self, kind: type[BaseProblem[Any, Any]], X: Any, *y: Any, **checks: Any
    ) -> Any:
        data = self._validated(X, *y, **checks)
        kind.require_size((data[0] if isinstance(data, tuple) else data).shape[0])
        return data

    def _problem(
        self, kind: type[KernelProblemT], X: Matrix, *args: Any, **settings: Any
    ) -> KernelProblemT:
        """Fit the input map, and build a problem of this kind on the mapped rows."""
        wide = X.shape[1] > X.shape[0]
        self._inputs, Z = fit_inputs(X, explicit=not wide, **self._input_settings())
        return (kind if self._inputs.explicit else kind.from_kernel)(Z, *args, **settings)

    def _solve(self, problem: Any, callback: Callback | None = None, **options: Any) -> AnySolution:
        monitor = Monitor(self.tol, self.time_limit, callback, ConvergenceWarning)
        return run(problem, monitor, **options)

    def _responses(self, X: Any) -> Array:
        X = self._new_rows(X)
        return self._inputs.responses(X, self._weights)


@parameters
class PartlyLabelledClassifier(ClassifierMixin, Estimator):
    """A classifier whose y may mark rows as unlabelled."""

    unlabelled: Any = "auto"

    def _labelled(self, X: Any, y: Any) -> tuple[Any, Labels]:
        self._fitted = False
        labels = resolve_labels(y, self.unlabelled)
        X = self._validated(X, labels=labels.codes)
        check_consistent_length(X, labels.codes)
        refuse_marker_as_class(self.unlabelled)
        if len(labels.classes) < 2:
            raise InputError(
                f"the labelled rows have only one class ({labels.classes.tolist()[0]!r}); "
                "label rows of at least two"
            )
        return X, labels

    def _new_rows(self, X: Any) -> Any:
        X = super()._new_rows(X)
        refuse_marker_in_scorer(getattr(self, "unlabelled_", None))
        return X

    def __sklearn_clone__(self) -> Any:
        refuse_marker_as_class(self.unlabelled)  # the copy may be fitted in another process
        return super().__sklearn_clone__()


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
        """Return the predicted class of each row.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame
            The rows, with the same columns as in `fit`.
        """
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
