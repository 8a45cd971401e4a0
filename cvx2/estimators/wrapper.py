"""A semi-supervised model in the shape of a supervised one."""

from collections.abc import Callable
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from cvx2.core.errors import InputError
from cvx2.estimators.labels import label_vector
from cvx2.numerics.arrays import Array, is_sparse
from cvx2.tables.frames import as_frame, is_named


def _delegated(method: str) -> Callable[[Any], Any]:
    return available_if(lambda self: hasattr(self.estimator, method))


class WithUnlabelled(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """A classifier that adds the same unlabelled rows to every training set.

    scikit-learn then sees labelled rows only, so its calibration, metrics, splitters,
    `cross_val_predict` and ensembles all give the right figures.

    Parameters
    ----------
    estimator : classifier or Pipeline
        One of cvx2's classifiers, or a Pipeline that ends in one.
    rows : array, sparse matrix or DataFrame
        The unlabelled rows, in the form that X will have.

    Attributes
    ----------
    estimator_ : classifier or Pipeline
        The fitted copy of `estimator`. Its training rows are those of X, followed by `rows`.
    classes_ : (m,) array
        The class labels, in sorted order.
    """

    def __init__(self, estimator: Any, rows: Any) -> None:
        self.estimator = estimator
        self.rows = rows

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit a copy of `estimator` on X and the unlabelled rows, and return this wrapper.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame
            The labelled rows.
        y : array
            The label of each row of X.
        sample_weight : array, optional
            A weight for each row of X. Each unlabelled row has the weight 1.
        """
        if get_tags(self.estimator).input_tags.pairwise:
            raise InputError("rows cannot be added to a precomputed kernel; give the features")
        count = np.shape(self.rows)[0]
        extra = {}
        if sample_weight is not None:
            # With metadata routing, a Pipeline takes the plain name and routes it itself.
            named = (
                isinstance(self.estimator, Pipeline) and not get_config()["enable_metadata_routing"]
            )
            step = f"{self.estimator.steps[-1][0]}__" if named else ""
            extra[f"{step}sample_weight"] = np.append(sample_weight, np.ones(count))
        labels = np.append(label_vector(y).astype(object), np.full(count, None))
        self.estimator_ = clone(self.estimator).fit(_stacked(X, self.rows), labels, **extra)
        self.classes_ = self.estimator_.classes_
        return self

    def _fitted(self) -> Any:
        check_is_fitted(self)
        return self.estimator_

    def predict(self, X: Any) -> Array:
        """Return the predicted class of each row.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame
            The rows, with the same columns as in `fit`.
        """
        return self._fitted().predict(X)

    @_delegated("decision_function")
    def decision_function(self, X: Any) -> Array:
        """Return the fitted estimator's class scores for each row.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame
            The rows, with the same columns as in `fit`.
        """
        return self._fitted().decision_function(X)

    @_delegated("predict_proba")
    def predict_proba(self, X: Any) -> Array:
        """Return the fitted estimator's class probabilities for each row, if it has any.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame
            The rows, with the same columns as in `fit`.
        """
        return self._fitted().predict_proba(X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = get_tags(self.estimator).input_tags.sparse
        return tags


def _stacked(X: Any, rows: Any) -> Any:
    if np.shape(X)[1:] != np.shape(rows)[1:]:
        raise InputError(f"X has shape {np.shape(X)} and the unlabelled rows {np.shape(rows)}")
    if is_sparse(X) or is_sparse(rows):
        return sparse.vstack([sparse.csr_array(X), sparse.csr_array(rows)], format="csr")
    frame = as_frame(X)
    if frame is not None:
        others = as_frame(rows)
        if others is None:
            columns = dict(zip(frame.columns, np.asarray(rows).T, strict=True))
            others = nw.from_dict(columns, backend=frame.implementation)
        # A column may hold integers in one frame, and floats in the other if values are missing.
        pair = [frame, others[:, frame.columns] if is_named(frame) else others]
        kinds = others.schema
        casts = [
            nw.col(name).cast(nw.Float64 if kind.is_numeric() else nw.String)
            for name, kind in frame.schema.items()
            if kind != kinds[name] and not frame.implementation.is_pandas_like()
        ]
        pair = [each.with_columns(casts) for each in pair] if casts else pair
        return nw.concat(pair).to_native()
    return np.concatenate([X, rows])
