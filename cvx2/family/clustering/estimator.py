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

    The relaxation gives a matrix N that says how far each pair of points shares a cluster. It is
    rounded by k-means on its leading eigenvectors. A classifier is then trained on those labels,
    for `predict`.

    `tol` and `time_limit` apply to each of these two solves. The other parameters are as for
    `CVX2Classifier`.

    Parameters
    ----------
    n_clusters : int
        The number of clusters.
    loss : "hinge" or "logistic"
        The classifier's loss. "hinge" gives large-margin clustering, and "logistic" gives Viterbi
        conditional EM.
    alpha : float
        The penalty on the classifier's weights, which multiplies |W|^2/2. The clusters depend
        strongly on it.
    balance : float
        The share by which a cluster's size may differ from t/n_clusters in the relaxation, above 0
        and below 1. The rounded clusters are not held to it.
    random_state : int, RandomState or None
        The seed of k-means.

    Attributes
    ----------
    labels_ : (t,) array of int
        The cluster of each training row.
    loss_ : float
        The classifier's objective on `labels_`. No balanced labelling has an objective below
        `solution_.lower_bound`.
    solution_ : Solution or None
        The solution of the relaxation, with its certificate. It is None for one cluster, which
        leaves nothing to solve.
    standardize_ : bool
        Whether each column was given a scale of its own.
    left_out_ : dict
        The columns of a DataFrame that are not used, each with the reason.
    n_features_in_ : int
        The number of columns of X in `fit`.
    feature_names_in_ : array of str
        The names of those columns. It is set only if X had names.
    """

    n_clusters: int = field(default=2, kw_only=False)
    loss: str = "hinge"
    alpha: float = 1.0
    balance: float = 0.1
    tol: float = 1e-2
    random_state: Any = 0

    def fit(self, X: Any, y: Any = None) -> Self:
        """Solve the relaxation, round it, train the classifier, and return the estimator.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame
            The training data, with a row for each point.
        y : None
            Ignored. It is accepted so that the estimator fits in a pipeline.
        """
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
        """Return the classifier's cluster for each row.

        On a training row it may differ from `labels_`.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame
            The rows, with the same columns as in `fit`.
        """
        X = self._new_rows(X)
        if not self.labels_.any():
            return np.zeros(X.shape[0], dtype=np.int64)
        return self._inputs.responses(X, self._weights).argmax(axis=1)
