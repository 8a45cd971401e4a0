"""kernel="auto": a kernel and alpha, chosen by ridge regression's leave-one-out error.

With a rich kernel, (20) predicts as an SVM does, and ridge regression ranks kernels much as an SVM
would. Its leave-one-out error has a closed form, so the choice takes no solve.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import inv
from sklearn.metrics.pairwise import manhattan_distances
from sklearn.neighbors import NearestNeighbors

from cvx2.core.inputs import Inputs, fit_inputs
from cvx2.numerics.arrays import Array, Matrix, dense, is_sparse, row_blocks, squared_norms
from cvx2.two_layer.prediction import neighbour_weights

RIDGES = (0.03, 0.1, 0.3, 1.0)  # a wider range gave worse choices
_GRAPH_SHARE = 0.8
_GRAPH_RIDGE = 0.003
_NEIGHBOURS = 7
_TAIL = 0.02  # the share of a column's values that lie beyond each end of its usual range
_CHOOSING_ROWS = 1000  # more labelled rows take long, and change no choice


@dataclass(frozen=True, eq=False)
class Blend:
    """A mean of kernels on clipped and scaled rows, against the labelled rows.

    It stands in for `Inputs`. A row's value under the graph's kernel is a mean of those of its
    nearest `points`, which are all the training rows.
    """

    limits: Array | None  # each column's least and greatest value, if they are clipped
    units: Array | None
    parts: tuple[Inputs, ...]
    points: Matrix | None = None
    graph: Array | None = None  # points x labelled rows

    @property
    def explicit(self) -> bool:
        return self.parts[0].explicit

    @property
    def is_linear(self) -> bool:
        """Whether the kernel is linear, so that a model can do without the training rows."""
        return len(self.parts) == 1 and self.graph is None and self.parts[0].is_linear

    def scaled(self, X: Matrix) -> Matrix:
        if self.limits is not None:
            X = np.clip(dense(X), *self.limits)
        if self.units is None:
            return X
        if is_sparse(X):
            return sparse.csr_array(X @ sparse.diags_array(1 / self.units))
        return X / self.units

    def transform(self, X: Matrix) -> Matrix:
        Z = self.scaled(X)
        K = sum(part.transform(Z) for part in self.parts) / len(self.parts)
        if self.points is None or self.graph is None:
            return K
        distances, near = _search(self.points).kneighbors(Z)
        weights = neighbour_weights(distances)
        # A training row keeps its own value.
        weights[distances[:, 0] <= 1e-5 * distances[:, -1], 1:] = 0.0
        G = np.einsum("nk,nkl->nl", weights / weights.sum(axis=1, keepdims=True), self.graph[near])
        return _GRAPH_SHARE * G + (1 - _GRAPH_SHARE) * K

    def responses(self, X: Matrix, W: Array) -> Array:
        X = sparse.csr_array(X) if is_sparse(X) else X
        blocks = row_blocks(
            X.shape[0], max(_NEIGHBOURS * len(W), 0 if is_sparse(X) else X.shape[1]), 1 << 22
        )
        return np.concatenate([self.transform(X[rows]) @ W for rows in blocks])

    def without_rows(self, W: Array) -> tuple["Blend", Array]:
        """Return a map and weights with the same responses. A linear map then holds no row."""
        if not self.is_linear:
            return self, W
        part, W = self.parts[0].without_rows(W)
        return replace(self, parts=(part,)), W


class Candidate(NamedTuple):
    """A kernel at its best ridge. Its errors are ridge regression's, with one row left out."""

    squared_error: float
    error: float  # the share of wrong labels
    ridge: float
    name: str
    inputs: Blend
    K: Array


def candidates(
    X: Matrix, y: Array, weights: Array | None, scale_each: bool, seed: int
) -> list[Candidate]:
    """Every kernel for the training rows X, the best first. y is -1 where there is no label."""
    known = y >= 0
    f = np.ones(len(y)) if weights is None else weights
    steps = _column_steps(X, f) if scale_each else Blend(None, None, ())
    Z = steps.scaled(X)
    mean = f @ Z / f.sum()
    variance = float(f @ squared_norms(Z if is_sparse(Z) else Z - mean) / f.sum())
    variance = (variance - mean @ mean if is_sparse(Z) else variance) or 1.0
    some = np.random.default_rng(seed).permutation(len(y))[:300]
    distance = float(f[some] @ manhattan_distances(Z[some]) @ f[some] / f[some].sum() ** 2) or 1.0

    def fitted(kernel: str, gamma: float = 1.0) -> tuple[Inputs, Matrix]:
        space: dict[str, Any] = dict.fromkeys(("center", "scale", "constant"), True)
        return fit_inputs(
            Z[known], kernel=kernel, kernel_gamma=gamma, explicit=False, weights=f[known], **space
        )

    linear = fitted("linear")
    wide = fitted("rbf", 1 / variance)
    kernels = {
        "laplacian": [fitted("laplacian", 1 / distance)],
        "rbf": [wide],
        "narrow rbf": [fitted("rbf", 4 / variance)],
        "linear": [linear],
        "rbf + linear": [wide, linear],
    }
    graph = None if known.all() or len(y) <= 2 * _NEIGHBOURS else _graph_kernel(Z, known, f)
    found = []
    for name, parts in kernels.items():
        inputs = replace(steps, parts=tuple(part for part, _ in parts))
        K = np.mean([dense(K) for _, K in parts], axis=0)
        found.append(Candidate(*_leave_one_out(K, y[known], f[known], seed), name, inputs, K))
        if graph is not None:
            K = _GRAPH_SHARE * graph[known] + (1 - _GRAPH_SHARE) * K
            scores = _leave_one_out(K, y[known], f[known], seed)
            inputs = replace(inputs, points=Z, graph=graph)
            found.append(Candidate(*scores, f"graph + {name}", inputs, K))
    return sorted(found, key=lambda candidate: candidate.squared_error)


def _column_steps(X: Matrix, f: Array) -> Blend:
    """Fit the clipping and the scaling of each column.

    A column is clipped at half the width of its usual range beyond each end of that range. It is
    then divided by the range that remains.
    """
    if is_sparse(X):  # a shift would make it dense
        sizes = abs(X).max(axis=0).toarray().ravel()
        return Blend(None, np.where(sizes > 0, sizes, 1.0), ())
    X = X.astype(float)
    ends = np.array([X.min(axis=0), X.max(axis=0)])
    usual = np.quantile(X, [_TAIL, 1 - _TAIL], axis=0, method="inverted_cdf", weights=f)
    usual = np.where(usual[0] < usual[1], usual, ends)
    limits = usual + np.outer([-0.5, 0.5], usual[1] - usual[0])
    spans = np.ptp(np.clip(ends, *limits), axis=0)
    return Blend(limits, np.where(spans > 0, spans, 1.0), ())


def _search(points: Matrix) -> NearestNeighbors:
    return NearestNeighbors(n_neighbors=_NEIGHBOURS, algorithm="brute").fit(points)


def _graph_kernel(Z: Matrix, known: Array, f: Array) -> Array:
    """The labelled columns of (L + ridge I)^-2, for the neighbour graph's normalised Laplacian L.

    It is scaled to a unit diagonal, and then normalised as the other kernels are.
    """
    t = Z.shape[0]
    distances, near = _search(Z).kneighbors()
    A = np.zeros((t, t))
    A[np.arange(t)[:, None], near] = neighbour_weights(distances) * f[:, None] * f[near]
    A += A.T
    roots = np.sqrt(A.sum(axis=1))
    root = inv((1 + _GRAPH_RIDGE) * np.eye(t) - A / roots / roots[:, None])
    root /= np.linalg.norm(root, axis=1, keepdims=True)
    shares = f[known] / f[known].sum()
    root -= shares @ root[known]
    return root @ root[known].T / (shares @ squared_norms(root[known]) or 1.0) + 1


def _leave_one_out(K: Array, y: Array, f: Array, seed: int) -> tuple[float, float, float]:
    """Return the best ridge's leave-one-out squared error, its error rate, and that ridge.

    With M = (K + ridge I)^-1, row j's residual when it is left out is (MY)_j / M_jj.
    """
    rows = np.sort(np.random.default_rng(seed).permutation(len(y))[:_CHOOSING_ROWS])
    roots = np.sqrt(f[rows])[:, None]
    f = f[rows]
    y = y[rows]
    Y = 1.0 * (y[:, None] == np.arange(y.max() + 1))
    values, vectors = np.linalg.eigh(roots * K[np.ix_(rows, rows)] * roots.T)
    projected = vectors.T @ (roots * (Y - f @ Y / f.sum()))
    found = []
    for ridge in RIDGES:
        scaled = vectors / (values.clip(0) + ridge)
        residuals = scaled @ projected / (scaled * vectors).sum(axis=1, keepdims=True) / roots
        wrong = (Y - residuals).argmax(axis=1) != y
        found.append((f @ squared_norms(residuals) / f.sum(), f @ wrong / f.sum(), ridge))
    return min(found)
