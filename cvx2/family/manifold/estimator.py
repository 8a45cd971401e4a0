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

    Distances are taken in the kernel's feature space. A new row is written as an affine combination
    of its nearest training points, and goes to the same combination of their images. The other
    parameters are as for `CVX2Classifier`.

    Parameters
    ----------
    n_components : int
        The number of dimensions of the embedding.
    n_neighbors : int
        The number of nearest points to which each point keeps its distance. If this leaves the
        graph disconnected, it is joined by its shortest links, with a warning.
    alpha : float
        The reward for spreading the points out, against the error in the neighbours' squared
        distances, which are scaled to mean 1. Too large a value stretches the edges and pulls the
        manifold into a line.
    standardize : "auto" or bool
        Whether to scale each column to variance 1, as for `CVX2Classifier`. It is False by default,
        since it would change the distances that are to be kept.

    Attributes
    ----------
    embedding_ : (t, n_components) array
        The coordinates of the training points, in the units of X.
    loss_ : float
        The unrelaxed objective that was reached. No embedding has an objective below
        `solution_.lower_bound`.
    solution_ : Solution
        The solution of the relaxation, with its certificate.
    standardize_ : bool
        Whether each column was given a scale of its own.
    left_out_ : dict
        The columns of a DataFrame that are not used, each with the reason.
    n_features_in_ : int
        The number of columns of X in `fit`.
    feature_names_in_ : array of str
        The names of those columns. It is set only if X had names.
    """

    _POSITIONAL: ClassVar[bool] = True

    standardize: bool | str = False
    n_components: int = field(default=2, kw_only=False)
    n_neighbors: int = 7
    alpha: float = 1e-4

    def fit(self, X: Any, y: Any = None) -> Self:
        """Solve the relaxation, refine its leading eigenvectors, and return the estimator.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame
            The training data, with a row for each point.
        y : None
            Ignored. It is accepted so that the estimator fits in a pipeline.
        """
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
        """Fit, and return `embedding_`.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame
            The training data, with a row for each point.
        y : None
            Ignored. It is accepted so that the estimator fits in a pipeline.
        """
        return self.fit(X).embedding_

    def transform(self, X: Any) -> Array:
        """Return the coordinates of each row. A training row gets its own row of `embedding_`.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame
            The rows, with the same columns as in `fit`.
        """
        X = self._new_rows(X)
        problem = self.solution_.problem
        blocks = row_blocks(X.shape[0], max(problem.t, X.shape[1]))
        size = int(self.n_neighbors)
        new = (self._inputs.transform(X[rows]) for rows in blocks)
        return np.concatenate([interpolated(problem, self.embedding_, Z, size) for Z in new])
