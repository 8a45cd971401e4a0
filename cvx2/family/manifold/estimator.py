"""Nonlinear dimensionality reduction with the partition regulariser."""

import math
from dataclasses import field
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from cvx2.core.errors import InputError
from cvx2.core.validation import positive_integer
from cvx2.estimators.base import KernelChoice, SolvingEstimator, parameters
from cvx2.family.manifold.problem import ManifoldProblem
from cvx2.family.manifold.rounding import interpolated, refined
from cvx2.numerics.arrays import Array, row_blocks
from cvx2.numerics.threads import one_thread


@parameters
class PartitionEmbedding(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, KernelChoice, SolvingEstimator
):
    """Unfold the points while keeping the distances between neighbours.

    A new row is written as an affine combination of its nearest training points, and goes to the
    same combination of their images.

    Parameters
    ----------
    n_components : int
    n_neighbors : int
        A graph that this leaves disconnected is joined by its shortest links, with a warning.
    alpha : float
        The reward for spread against the error in the neighbours' squared distances, which are
        scaled to mean 1. Too much stretches the edges and pulls the manifold into a line.
    kernel, kernel_gamma, degree, coef0, standardize
        As for `CVX2Classifier`. Distances are taken in the kernel's feature space. They are what
        is kept, so the columns are not standardised unless you ask.
    tol, time_limit
        The certified gap of the relaxation, and the seconds allowed for it.

    Attributes
    ----------
    embedding_ : (t, n_components) array, in the units of X
    loss_ : float
        The unrelaxed objective that was reached. None is below `solution_.lower_bound`.
    solution_ : Solution
    """

    _POSITIONAL: ClassVar[bool] = True

    standardize: bool | str = False
    n_components: int = field(default=2, kw_only=False)
    n_neighbors: int = 7
    alpha: float = 1e-4

    def fit(self, X: Any, y: Any = None) -> Self:
        """Solve the relaxation, and refine its leading eigenvectors. y is ignored."""
        X = self._validated_for(ManifoldProblem, X, ensure_min_samples=2)
        m = positive_integer("n_components", self.n_components)
        if m > X.shape[0]:
            raise InputError(f"n_components = {m} is more than the {X.shape[0]} points")
        problem = self._problem(
            ManifoldProblem, X, n_neighbors=self.n_neighbors, alpha=self.alpha, join=True
        )
        self.solution_ = self._solve(problem)
        with one_thread():
            V, self.loss_ = refined(problem, self.solution_.primal, m)
        self.embedding_ = V * math.sqrt(problem.unit)
        self._n_features_out = m
        self._fitted = True
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        """Fit, and return `embedding_`."""
        return self.fit(X).embedding_

    def transform(self, X: Any) -> Array:
        """The images of new rows. A training row keeps its own."""
        X = self._new_rows(X)
        problem = self.solution_.problem
        blocks = row_blocks(X.shape[0], max(problem.t, X.shape[1]))
        size = int(self.n_neighbors)
        new = (self._inputs.transform(X[rows]) for rows in blocks)
        return np.concatenate([interpolated(problem, self.embedding_, Z, size) for Z in new])
