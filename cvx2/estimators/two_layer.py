"""What the three classifiers share: from X and y to a Problem, and from scores to labels."""

import math
from abc import abstractmethod
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.neighbors import NearestNeighbors

from cvx2.core import limits
from cvx2.core.errors import InputError
from cvx2.core.validation import positive_integer, positive_number, real_matrix
from cvx2.estimators.base import (
    PartlyLabelledClassifier,
    decisions,
    is_auto,
    parameters,
)
from cvx2.estimators.kernel_choice import Candidate, candidates
from cvx2.estimators.labels import (
    Labels,
    labelled_accuracy,
)
from cvx2.estimators.training import Sample, Training, TwoLayerEstimator
from cvx2.numerics.arrays import Array, Matrix, Sparse
from cvx2.two_layer.prediction import neighbour_weights
from cvx2.two_layer.problem import Problem

ALPHA = 0.1  # the value of alpha="auto", unless the kernel is "auto" too
_CHOSEN_WITH_THE_KERNEL = {"kernel_gamma": "scale", "center": True, "scale": True, "constant": True}


def suitable_gamma(alpha: float, smoothness: float = 0.0) -> float:
    """The value of gamma="auto". A larger alpha or smoothness needs a stronger second layer."""
    return max(1.0, 3 * alpha, smoothness)


def resolved_weights(
    alpha: Any, gamma: Any, smoothness: float = 0.0, usual_alpha: float = ALPHA
) -> dict[str, Any]:
    """alpha and gamma as numbers. Only "auto" is replaced."""
    alpha = usual_alpha if is_auto(alpha) else positive_number("alpha", alpha)
    return {"alpha": alpha, "gamma": suitable_gamma(alpha, smoothness) if is_auto(gamma) else gamma}


@parameters
class TwoLayerClassifier(PartlyLabelledClassifier, TwoLayerEstimator):
    """The base of the convex classifiers and the locally trained one.

    A subclass's `fit` calls `_prepare`, trains on the problem, and then calls `_finish`.
    """

    beta: Any = 1.0
    k: int = 1
    max_labelled: int | None = limits.LABELLED_ROWS
    max_unlabelled: int | str | None = "auto"
    verbose: int = 0

    @abstractmethod
    def _scores(self, X: Matrix) -> Array:
        """The class scores of validated rows."""

    def _prepare(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        class_weight: Any = None,
        *,
        alpha: Any,
        gamma: Any,
        smoothness: float = 0.0,
        **settings: Any,
    ) -> Training:
        """Validate X and y, choose the rows and the kernel, and build the training problem.

        `smoothness` is used only to resolve gamma="auto". The `settings` go to the problem as they
        are.
        """
        X, labels = self._labelled(X, y)
        self.classes_ = labels.classes
        self.unlabelled_ = labels.marker
        max_unlabelled = self.max_unlabelled
        if is_auto(max_unlabelled):
            max_unlabelled = limits.GRAPH_ROWS if self._chooses_kernel else limits.UNLABELLED_ROWS
        sample = self._sample(labels.codes >= 0, sample_weight, self.max_labelled, max_unlabelled)
        points: tuple[Any, Matrix]
        if self._chooses_kernel:
            best = self._chosen_kernel(X, labels.codes, sample)
            points = best.inputs, best.K
            usual_alpha = 2 * best.ridge
            sample = _part(sample, labels.codes[sample.rows] >= 0)  # K covers the labelled rows
        else:
            points = self._points(X, sample)
            usual_alpha = ALPHA
        training = self._training(
            X,
            sample,
            points,
            labels.codes[sample.rows],
            n_classes=len(labels.classes),
            k=self.k,
            class_weight=_by_code(class_weight, labels),
            **resolved_weights(alpha, gamma, smoothness, usual_alpha),
            **settings,
        )
        problem = training.problem
        self._say(f"training on {problem.t} of {X.shape[0]} rows, {len(problem.labelled)} labelled")
        return training

    @property
    def _chooses_kernel(self) -> bool:
        return is_auto(self.kernel)

    def _chosen_kernel(self, X: Matrix, codes: Array, sample: Sample) -> Candidate:
        """The best kernel for the sample."""
        for name, usual in _CHOSEN_WITH_THE_KERNEL.items():
            if getattr(self, name) != usual:
                raise InputError(
                    f'kernel="auto" would replace {name}={getattr(self, name)!r}; name a kernel, '
                    f"or leave {name} at {usual!r}"
                )
        rows, weights, seed = sample
        found = candidates(real_matrix("X", X[rows]), codes[rows], weights, self.standardize_, seed)
        self.kernel_errors_ = {each.name: each.error for each in found}
        best = next(each for each in found if each.inputs.is_linear or not self._forgets_rows)
        self.kernel_ = best.name
        return best

    def _finish(self, training: Training, found: Array) -> None:
        """Record the fit, given the class numbers of the problem's points."""
        self.train_indices_ = training.rows
        self._inputs = training.inputs
        codes = np.empty(training.X.shape[0], dtype=int)
        if len(training.rows) < len(codes):
            codes = self._scores(training.X).argmax(axis=1)
        codes[training.rows] = found
        self.transduction_ = self.classes_[codes]
        self._fitted = True

    def _say(self, message: object) -> None:
        if self.verbose:
            print(f"[{type(self).__name__}] {message}", flush=True)

    def decision_function(self, X: Any) -> Array:
        """Return the class scores of each row.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame
            The rows, with the same columns as in `fit`.

        Returns
        -------
        array
            A row for each row of X, and a column for each of `classes_`. With two classes it is a
            vector, in which a positive score means `classes_[1]`.
        """
        return decisions(self._scores(self._new_rows(X)))

    def predict(self, X: Any) -> Array:
        """Return the predicted class of each row.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame
            The rows, with the same columns as in `fit`.
        """
        codes = self._scores(self._new_rows(X)).argmax(axis=1)
        return self.classes_[codes]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy on the labelled rows.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame
            The rows, with the same columns as in `fit`.
        y : array
            The true label of each row. Rows with a blank, or with the marker `unlabelled_`, are
            left out.
        sample_weight : array, optional
            The weight of each row in the score.
        """
        return labelled_accuracy(self.predict(X), y, self.unlabelled_, sample_weight)


def _part(sample: Sample, kept: Array) -> Sample:
    weights = None if sample.weights is None else sample.weights[kept]
    return Sample(sample.rows[kept], weights, sample.seed)


def _by_code(class_weight: Any, labels: Labels) -> Any:
    """Turn a dict of weights by label into a list by class number. Return any other as it is."""
    if not isinstance(class_weight, Mapping):
        return class_weight
    codes = {label: code for code, label in enumerate(labels.classes.tolist())}
    unknown = [label for label in class_weight if label not in codes]
    # A fold may lack a class, so further keys pass if every class present has its own.
    if unknown and not codes.keys() <= class_weight.keys():
        raise InputError(f"class_weight has the key {unknown[0]!r}, but the classes are {[*codes]}")
    return [class_weight.get(label, 1.0) for label in codes]


def validated_smoothness(value: Any) -> float:
    """`value` as a float, if it is finite and not negative."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) < math.inf:
        raise InputError(f"smoothness must be a finite number, 0 or more, got {value!r}")
    return float(value)


def neighbour_graph(problem: Problem, n_neighbors: Any) -> Sparse:
    """The affinity for a smoothness of 1. Its entries sum to the total weight of the points.

    A point is joined to each neighbour by exp(-4 d^2/D^2) times both points' weights, where d is
    their distance and D is the distance to its farthest neighbour. The two directions are averaged.
    """
    t = problem.t
    M = problem.data.matrix
    count = min(positive_integer("n_neighbors", n_neighbors), t - 1)
    if problem.X is None:
        M = np.sqrt(np.maximum(M.diagonal()[:, None] + M.diagonal() - 2 * M, 0))
    metric = "precomputed" if problem.X is None else "euclidean"
    distances, others = NearestNeighbors(n_neighbors=count, metric=metric).fit(M).kneighbors()
    weights = neighbour_weights(distances) * problem.f[:, None] * problem.f[others]
    A = sparse.csr_array((weights.ravel(), others.ravel(), count * np.arange(t + 1)), (t, t))
    return sparse.csr_array(A + A.T) * (problem.f.sum() / (2 * weights.sum()))
