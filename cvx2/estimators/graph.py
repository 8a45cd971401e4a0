"""The affinity behind `smoothness`: each point's nearest neighbours in the kernel's space."""

import math
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.neighbors import NearestNeighbors

from cvx2.core.errors import InputError
from cvx2.core.validation import positive_integer
from cvx2.numerics.arrays import Array, Sparse
from cvx2.two_layer.prediction import DECAY
from cvx2.two_layer.problem import Problem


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


def neighbour_weights(distances: Array) -> Array:
    """exp(-4 d^2/D^2) for each row of rising distances, of which D is the last."""
    ratios = np.divide(distances, distances[:, -1:], out=0 * distances, where=distances > 0)
    return np.exp(-DECAY * ratios**2)
