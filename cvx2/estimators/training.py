"""The one way in which every two-layer estimator goes from its rows to a `Problem`."""

from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_random_state

from cvx2.core.errors import InputError, SizeError
from cvx2.core.inputs import Inputs, fit_inputs, is_precomputed
from cvx2.core.validation import positive_integer
from cvx2.estimators.base import FeatureSpace, KernelChoice, parameters
from cvx2.estimators.row_keeping import RowKeeping
from cvx2.numerics.arrays import Array, Matrix
from cvx2.two_layer.problem import Problem, validated_weights


class Sample(NamedTuple):
    """The rows of X to train on."""

    rows: Array
    weights: Array | None  # those rows' weights, or None if each has the weight 1
    seed: int  # the seed of every other random choice in this fit


@dataclass(frozen=True, eq=False)
class Training:
    """What one call of `fit` trains on."""

    X: Matrix
    rows: Array  # the rows of X that are the problem's points
    inputs: Inputs  # the map from a row to a point
    problem: Problem
    seed: int


@parameters
class TwoLayerEstimator(KernelChoice, FeatureSpace, RowKeeping):
    """The base of the two-layer estimators, which builds their training problem.

    A subclass's `fit` validates X and y, and then calls `_sample` and `_training`.
    """

    random_state: Any = 0

    def _sample(
        self, known: Array, sample_weight: Any, max_labelled: Any, max_unlabelled: Any
    ) -> Sample:
        """Choose the rows. `known` is the mask of those with a label. A weight of 0 drops a row."""
        self._settle_rows(self.kernel)
        weights = _row_weights(sample_weight, len(known))
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        counted = np.flatnonzero(weights)
        if known.any() and not known[counted].any():
            raise InputError("every labelled row has a weight of zero; give one a larger weight")
        rows = counted[training_rows(known[counted], max_labelled, max_unlabelled, seed)]
        return Sample(rows, None if (weights[rows] == 1).all() else weights[rows], seed)

    def _points(self, X: Matrix, sample: Sample) -> tuple[Inputs, Matrix]:
        """Fit the input map on the sample, and return it with the sample's features or kernel."""
        return inputs_on_rows(X, sample.rows, self._input_settings() | {"weights": sample.weights})

    def _training(
        self, X: Matrix, sample: Sample, points: tuple[Any, Matrix], y: Array, **settings: Any
    ) -> Training:
        """Build the problem on the `points` that `_points` returned.

        y holds the labels or targets of the sample, and `settings` go to `Problem`.
        """
        inputs, Z = points
        make = Problem if inputs.explicit else Problem.from_kernel
        problem = make(Z, y, sample_weight=sample.weights, **settings)
        return Training(X, sample.rows, inputs, problem, sample.seed)


def inputs_on_rows(X: Matrix, rows: Array, settings: dict[str, Any]) -> tuple[Inputs, Matrix]:
    """Call `fit_inputs` on these rows of X, which may be a precomputed kernel."""
    if not is_precomputed(settings["kernel"]):
        return fit_inputs(X if len(rows) == X.shape[0] else X[rows], **settings)
    if X.shape[0] == X.shape[1] > len(rows):
        inputs, K = fit_inputs(X[np.ix_(rows, rows)], **settings)
        return replace(inputs, columns=rows), K
    return fit_inputs(X, **settings)


def training_rows(known: Array, max_labelled: Any, max_unlabelled: Any, seed: int) -> Array:
    """Every row in the mask `known`, and a sample of the others if they are many."""
    labelled = np.flatnonzero(known)
    others = np.flatnonzero(~known)
    if max_labelled is not None and len(labelled) > positive_integer("max_labelled", max_labelled):
        raise SizeError(
            f"{len(labelled)} labelled rows are past the limit of {max_labelled}, and time grows "
            "faster than their square; train on a sample (blank the other labels), raise "
            "max_labelled, or use an SVM, which suits this many labels"
        )
    size = max_unlabelled
    if size is not None and (not isinstance(size, Integral) or int(size) < 0):
        raise InputError(f"max_unlabelled must be 'auto', None or 0 or more, got {size!r}")
    if size is None or len(others) <= int(size):
        return np.arange(len(known))
    sample = np.random.default_rng(seed).choice(others, int(size), replace=False)
    return np.union1d(labelled, sample)


def _row_weights(given: Any, n: int) -> Array:
    if given is None:
        return np.ones(n)
    weights = np.full(n, given) if isinstance(given, Real) else given
    return validated_weights("sample_weight", weights, n, "row")
