"""What the three classifiers share: from X and y to a Problem, and from scores to labels."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.metrics import accuracy_score
from sklearn.neighbors import NearestNeighbors
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_consistent_length

from cvx2.core import limits
from cvx2.core.errors import InputError, SizeError
from cvx2.core.inputs import Inputs, fit_inputs, is_precomputed
from cvx2.core.validation import positive_integer, positive_number, real_matrix
from cvx2.estimators.base import (
    FeatureSpace,
    KernelChoice,
    PartlyLabelledClassifier,
    decisions,
    is_auto,
    parameters,
)
from cvx2.estimators.kernel_choice import Candidate, candidates
from cvx2.estimators.labels import Labels, is_labelled, label_vector, plain_labels
from cvx2.estimators.row_keeping import RowKeeping
from cvx2.numerics.arrays import Array, Matrix, Sparse
from cvx2.two_layer.prediction import neighbour_weights
from cvx2.two_layer.problem import Problem, validated_weights

ALPHA = 0.1  # what "auto" is, unless the kernel is chosen too
_CHOSEN_WITH_THE_KERNEL = {"kernel_gamma": "scale", "center": True, "scale": True, "constant": True}


def suitable_gamma(alpha: float, smoothness: float = 0.0) -> float:
    """A stiffer first layer, or a stronger prior, needs a stronger second layer."""
    return max(1.0, 3 * alpha, smoothness)


def resolved_weights(
    alpha: Any, gamma: Any, smoothness: float = 0.0, usual_alpha: float = ALPHA
) -> dict[str, Any]:
    """alpha and gamma as numbers. Only "auto" is replaced."""
    alpha = usual_alpha if is_auto(alpha) else positive_number("alpha", alpha)
    return {"alpha": alpha, "gamma": suitable_gamma(alpha, smoothness) if is_auto(gamma) else gamma}


@dataclass(frozen=True, eq=False)
class Training:
    """The validated arguments of one `fit`."""

    X: Matrix
    labels: Labels
    rows: Array  # the rows of X that are the problem's points
    inputs: Inputs
    problem: Problem
    seed: int


@parameters
class TwoLayerClassifier(KernelChoice, FeatureSpace, PartlyLabelledClassifier, RowKeeping, ABC):
    """A subclass's `fit` calls `_prepare`, trains on the problem, then calls `_finish`."""

    beta: Any = 1.0
    k: int = 1
    max_labelled: int | None = limits.LABELLED_ROWS
    max_unlabelled: int | str | None = "auto"
    random_state: Any = 0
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
        """`smoothness` only bears on gamma here. The `settings` go to the problem as they are."""
        X, labels = self._labelled(X, y)
        self._settle_rows(self.kernel)
        f = row_weights(sample_weight, X.shape[0])
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        counted = np.arange(X.shape[0]) if f is None else np.flatnonzero(f)
        usual = limits.GRAPH_ROWS if self._chooses_kernel else limits.UNLABELLED_ROWS
        others = usual if self.max_unlabelled == "auto" else self.max_unlabelled
        rows = counted[training_rows(labels.codes[counted] >= 0, self.max_labelled, others, seed)]
        f = None if f is None else f[rows]
        usual_alpha = ALPHA
        if self._chooses_kernel:
            best = self._chosen_kernel(X[rows], labels.codes[rows], f, seed)
            inputs: Any = best.inputs
            Z: Matrix = best.K
            usual_alpha = 2 * best.ridge
            known = labels.codes[rows] >= 0  # the chosen kernel is among the labelled rows
            rows = rows[known]
            f = None if f is None else f[known]
        else:
            inputs, Z = inputs_on_rows(X, rows, self._input_settings() | {"weights": f})
        make = Problem if inputs.explicit else Problem.from_kernel
        settings |= resolved_weights(alpha, gamma, smoothness, usual_alpha)
        settings |= {
            "k": self.k,
            "sample_weight": f,
            "class_weight": _by_code(class_weight, labels),
        }
        problem = make(Z, labels.codes[rows], n_classes=len(labels.classes), **settings)
        self._say(f"training on {problem.t} of {X.shape[0]} rows, {len(problem.labelled)} labelled")
        return Training(X, labels, rows, inputs, problem, seed)

    @property
    def _chooses_kernel(self) -> bool:
        return is_auto(self.kernel)

    def _chosen_kernel(self, X: Matrix, codes: Array, f: Array | None, seed: int) -> Candidate:
        """The best kernel for the training rows X."""
        for name, usual in _CHOSEN_WITH_THE_KERNEL.items():
            if getattr(self, name) != usual:
                raise InputError(
                    f'kernel="auto" would replace {name}={getattr(self, name)!r}; name a kernel, '
                    f"or leave {name} at {usual!r}"
                )
        found = candidates(real_matrix("X", X), codes, f, self.standardize_, seed)
        self.kernel_errors_ = {each.name: each.error for each in found}
        best = next(each for each in found if each.inputs.is_linear or not self._forgets_rows)
        self.kernel_ = best.name
        return best

    def _finish(self, training: Training, found: Array) -> None:
        """Record the fit, given the class numbers of the problem's points."""
        self.classes_ = training.labels.classes
        self.unlabelled_ = training.labels.marker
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
        """Class scores, (n, m). With two classes, (n,): positive means `classes_[1]`."""
        return decisions(self._scores(self._new_rows(X)))

    def predict(self, X: Any) -> Array:
        """The class of each row."""
        codes = self._scores(self._new_rows(X)).argmax(axis=1)
        return self.classes_[codes]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy on the labelled rows, by the marker that `fit` resolved."""
        predicted, y = self.predict(X), label_vector(y)
        check_consistent_length(predicted, y, sample_weight)
        known = is_labelled(y, self.unlabelled_)
        if not known.any():
            raise InputError("y has no labelled row to score; use cv=LabelledKFold() in a search")
        weights = None if sample_weight is None else np.asarray(sample_weight)[known]
        truth = plain_labels(y[known])
        return float(accuracy_score(truth, predicted[known], sample_weight=weights))


def inputs_on_rows(X: Matrix, rows: Array, settings: dict[str, Any]) -> tuple[Inputs, Matrix]:
    """`fit_inputs` on these rows of X, which may be a precomputed kernel."""
    precomputed = is_precomputed(settings["kernel"])
    if precomputed and X.shape[0] == X.shape[1] > len(rows):
        inputs, Z = fit_inputs(X[np.ix_(rows, rows)], **settings)
        return replace(inputs, columns=rows), Z
    return fit_inputs(X if precomputed or len(rows) == X.shape[0] else X[rows], **settings)


def training_rows(known: Array, max_labelled: Any, max_unlabelled: Any, seed: int) -> Array:
    """Every row in the mask `known`, and a sample of the others if they are many."""
    labelled, others, size = np.flatnonzero(known), np.flatnonzero(~known), max_unlabelled
    if max_labelled is not None and len(labelled) > positive_integer("max_labelled", max_labelled):
        raise SizeError(
            f"{len(labelled)} labelled rows are past the limit of {max_labelled}, and time grows "
            "faster than their square; train on a sample (blank the other labels), raise "
            "max_labelled, or use an SVM, which suits this many labels"
        )
    if size is not None and (not isinstance(size, Integral) or int(size) < 0):
        raise InputError(f"max_unlabelled must be 'auto', None or 0 or more, got {size!r}")
    if size is None or len(others) <= int(size):
        return np.arange(len(known))
    sample = np.random.default_rng(seed).choice(others, int(size), replace=False)
    return np.union1d(labelled, sample)


def row_weights(given: Any, n: int) -> Array | None:
    """None if they are all 1, so that the problem is the plain one."""
    if given is None:
        return None
    weights = np.full(n, given) if isinstance(given, Real) else given
    weights = validated_weights("sample_weight", weights, n, "row")
    return None if (weights == 1).all() else weights


def _by_code(class_weight: Any, labels: Labels) -> Any:
    """A dict's keys are labels, and the problem's are their numbers."""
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
    """The affinity of smoothness 1: its sum is that of the points' weights.

    A point is joined to each neighbour by exp(-4 d^2/D^2), where D is its farthest one's distance,
    times both points' weights. The two directions are averaged.
    """
    t, M = problem.t, problem.data.matrix
    count = min(positive_integer("n_neighbors", n_neighbors), t - 1)
    if problem.X is None:
        M = np.sqrt(np.maximum(M.diagonal()[:, None] + M.diagonal() - 2 * M, 0))
    metric = "precomputed" if problem.X is None else "euclidean"
    distances, others = NearestNeighbors(n_neighbors=count, metric=metric).fit(M).kneighbors()
    weights = neighbour_weights(distances) * problem.f[:, None] * problem.f[others]
    A = sparse.csr_array((weights.ravel(), others.ravel(), count * np.arange(t + 1)), (t, t))
    return sparse.csr_array(A + A.T) * (problem.f.sum() / (2 * weights.sum()))
