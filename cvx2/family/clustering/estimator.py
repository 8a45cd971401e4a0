"""Clustering by the labelling that a classifier finds easiest to learn."""

from dataclasses import field
from typing import Any, Self

import numpy as np
from sklearn.base import ClusterMixin
from sklearn.cluster import KMeans

from cvx2.core.validation import positive_integer
from cvx2.estimators.base import FeatureSpace, KernelChoice, SolvingEstimator, parameters
from cvx2.family.clustering.problem import ClusteringProblem
from cvx2.family.supervised.problem import LogisticProblem, MulticlassProblem
from cvx2.numerics.arrays import Array
from cvx2.numerics.spectral import embed_factor


@parameters
class ConvexClustering(ClusterMixin, KernelChoice, FeatureSpace, SolvingEstimator):
    """Large-margin clustering, or Viterbi conditional EM, through a convex relaxation.

    The relaxed matrix N of "same cluster" is rounded by k-means on its leading eigenvectors, and
    the classifier is then trained on those labels, for `predict`.

    Parameters
    ----------
    n_clusters : int
    loss : "hinge" or "logistic"
    alpha : float
        The classifier's weight on |W|^2/2. The clusters depend strongly on it.
    balance : float
        The relaxation holds cluster sizes within this share of t/n_clusters. Rounding does not.
    kernel, kernel_gamma, degree, coef0, standardize, center, scale, constant
        As for `CVX2Classifier`.
    tol, time_limit
        The certified relative gap of each of the two solves, and the seconds allowed for each.
    random_state : int, RandomState or None
        For k-means.

    Attributes
    ----------
    labels_ : (t,) integers
    loss_ : float
        The classifier's objective on `labels_`. No balanced labelling has one below
        `solution_.lower_bound`.
    solution_ : Solution
        Of the relaxation. None for one cluster, which leaves nothing to solve.
    """

    n_clusters: int = field(default=2, kw_only=False)
    loss: str = "hinge"
    alpha: float = 1.0
    balance: float = 0.1
    tol: float = 1e-2
    random_state: Any = 0

    def fit(self, X: Any, y: Any = None) -> Self:
        """Solve the relaxation, round it, and train the classifier. y is ignored."""
        X = self._validated_for(ClusteringProblem, X)
        k = positive_integer("n_clusters", self.n_clusters)
        self.labels_ = np.zeros(X.shape[0], dtype=np.int64)
        self.loss_ = 0.0
        self.solution_ = None
        if k > 1:
            settings = {"loss": self.loss, "alpha": self.alpha, "balance": self.balance}
            problem = self._problem(ClusteringProblem, X, n_clusters=k, **settings)
            self.solution_ = self._solve(problem)
            means = KMeans(k, n_init=10, random_state=self.random_state)
            found = means.fit_predict(embed_factor(self.solution_.primal.V, k))
            self.labels_ = np.unique(found, return_inverse=True)[1]
        if self.labels_.any():
            kind = MulticlassProblem if self.loss == "hinge" else LogisticProblem
            classifier = self._solve(self._problem(kind, X, self.labels_, alpha=self.alpha))
            self._weights = classifier.primal
            self.loss_ = classifier.objective
        self._fitted = True
        return self

    def predict(self, X: Any) -> Array:
        """The classifier's cluster for each row. On a training row it may differ from `labels_`."""
        X = self._new_rows(X)
        if not self.labels_.any():
            return np.zeros(X.shape[0], dtype=np.int64)
        return self._inputs.responses(X, self._weights).argmax(axis=1)
