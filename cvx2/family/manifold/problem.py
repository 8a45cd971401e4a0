"""Manifold learning with the partition regulariser: the relaxation and its certificate."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import pdist, squareform

from cvx2.core import limits
from cvx2.core.errors import InputError, warn
from cvx2.core.problem import KernelProblem
from cvx2.core.validation import positive_integer, weight
from cvx2.numerics.arrays import EPS, Array, row_blocks
from cvx2.numerics.ball import UNIT, Ball, Bracket
from cvx2.numerics.barrier import log_det
from cvx2.numerics.definite import cholesky_room, is_exactly_psd, proves_psd, top_eigenvalue_above
from cvx2.numerics.spectral import psd_factor, top_eigenpairs

_ATTEMPTS = 6  # the most times that `bound` raises z, each time with four times the allowance


class ManifoldProblem(KernelProblem[Array, Array], model="manifold"):
    """Manifold learning: minimise L(G) - alpha tr G over PSD G with G1 = 0, where::

        L(G) = sum over edges ij of (G_ii + G_jj - 2 G_ij - d_ij)^2/2

    The edges join each point to its nearest neighbours. d holds their squared lengths, divided by
    `unit` so that their mean is 1. -alpha tr G is the convex envelope of the partition regulariser
    for every target dimension. `primal` is G, and `dual` has a weight z for each edge.

    Parameters
    ----------
    X : (t, n) array
        The data, with a row for each point. It is used as given. To give a kernel in its place, use
        `from_kernel`.
    n_neighbors : int
        The number of nearest points to which each point is joined.
    alpha : float
        The reward for spreading the points out.
    join : bool
        What to do with a disconnected graph, which would leave the objective unbounded. True
        connects it by its shortest links, with a warning. False refuses it.
    """

    least = -math.inf
    edges: Array
    d: Array
    unit: float
    n_neighbors: int

    def __init__(
        self, X: Any, *, n_neighbors: int = 7, alpha: float = 1e-4, join: bool = False
    ) -> None:
        super().__init__(X)
        if self.t < 2:
            raise InputError("a manifold needs at least two points, and there is 1 sample")
        self.set_fields(alpha=weight("alpha", alpha), join=bool(join))
        self.set_fields(floor=self.alpha, n_neighbors=positive_integer("n_neighbors", n_neighbors))
        if self.K is not None:
            half = self.K.diagonal()[:, None] - self.K
            distances = (half + half.T).clip(0)
        else:
            distances = squareform(pdist(self.X, "sqeuclidean"))
        edges = neighbour_edges(distances, self.n_neighbors)
        count = components(edges, self.t)[0]
        if count > 1:
            fault = f"the neighbour graph is disconnected, with {count} components"
            if not join:
                raise InputError(f"{fault} that could fly apart; raise n_neighbors, or set join")
            advice = "distances between them mean little, so consider a larger n_neighbors"
            warn(f"{fault}, now joined by their shortest links; {advice}")
            edges = joined(edges, distances)
        advice = "use fewer points or a smaller n_neighbors"
        limits.require(len(edges), "edges of the neighbour graph", limits.EDGES, advice)
        d = distances[tuple(edges.T)]
        unit = float(d.mean()) or 1.0
        self.set_fields(edges=edges, d=d / unit, unit=unit)

    @cached_property
    def _exact_d(self) -> Ball:
        """d, from the data as given."""
        blocks = row_blocks(len(self.edges), self.data.width)
        parts = [self.data.squared_distances(*self.edges[rows].T) / self.unit for rows in blocks]
        return Ball(np.concatenate([d.mid for d in parts]), np.concatenate([d.rad for d in parts]))

    def scaling_fault(self, objective: float, tol: float) -> str | None:
        blur = float(self._exact_d.rad.max())
        if blur > 1e-10:
            return (
                f"at this scaling no smaller gap could be proved, as the kernel gives the "
                f"squared distances only to {blur:.0e} of their mean; centre the points, or pass X"
            )
        return None

    def laplacian(self, z: Array) -> Array:
        """Return Lap(z), the Laplacian of the weighted neighbour graph.

        Parameters
        ----------
        z : array
            A weight for each edge.
        """
        L = np.zeros((self.t, self.t))
        L[tuple(self.edges.T)] = -z
        L = L + L.T
        np.fill_diagonal(L, -L.sum(axis=1))
        return L

    def slack(self, z: Array) -> Array:
        """Return Lap(z) - alpha I, with its eigenvalue along the vector of ones set to alpha.

        Parameters
        ----------
        z : array
            A weight for each edge.
        """
        S = self.laplacian(z) + 2 * self.alpha / self.t
        S.flat[:: self.t + 1] -= self.alpha
        return S

    @cached_property
    def connectivity(self) -> float:
        """The least eigenvalue of the unweighted Laplacian on the complement of 1."""
        return float(-top_eigenpairs(-self.laplacian(np.ones(len(self.d))), 2)[0][1])

    def trivial(self) -> tuple[Array, Array]:
        return np.zeros((self.t, self.t)), np.zeros(len(self.d))

    def feasible(self, G: Array) -> Array:
        """Return G made symmetric, centred and PSD.

        Parameters
        ----------
        G : (t, t) array
            The Gram matrix of the embedded points.
        """
        G = (G + G.T) / 2
        # Centring twice would change only the last digits, but a saved bound would change too.
        if np.abs(G.mean(axis=0)).max() > 2 * EPS * np.abs(G).max():
            G = centred(G)
        if log_det(G + G.trace() / self.t**2) == -math.inf:
            V = psd_factor(G)
            G = centred(V @ V.T)
        return (G + G.T) / 2

    def objective(self, G: Array) -> float:
        """Return the objective at a result of `feasible`, rounded up.

        Rounding error can leave G slightly indefinite. So this is the larger of the values at G and
        at G + eI, for a small e that is proved to make it PSD.

        Parameters
        ----------
        G : (t, t) array
            The Gram matrix of the embedded points.
        """
        e = max(0.0, top_eigenvalue_above(-G, 0.0, 0.0))
        return float(np.maximum(self._value(G).upper, self._value(G, e).upper))

    def objective_below(self, G: Array) -> float:
        """Return the objective at a result of `feasible`, rounded down.

        Parameters
        ----------
        G : (t, t) array
            The Gram matrix of the embedded points.
        """
        return float(self._value(G).lower)

    def is_feasible(self, G: Array) -> bool | None:
        """Return whether G meets the constraints exactly, or None if that takes too long to tell.

        Given G1 = 0, G is PSD exactly when its block without the last row and column is PSD.

        Parameters
        ----------
        G : (t, t) array
            The Gram matrix of the embedded points.
        """
        symmetric = np.array_equal(G, G.T)
        return symmetric and not any(map(math.fsum, G)) and is_exactly_psd(G[:-1, :-1])

    def unrepaired(self, G: Array, point: Array) -> Bracket:
        """Return bounds on the objective's formula at G, before any repair.

        Parameters
        ----------
        G : (t, t) array
            The Gram matrix of the embedded points.
        point : (t, t) array
            The result of `feasible` for G. This model does not need it.
        """
        value = self._value((G + G.T) / 2)
        return Bracket(float(value.lower), float(value.upper))

    def _value(self, G: Array, e: float = 0.0) -> Ball:
        """The objective at G + eI, after that matrix is centred."""
        i, j = self.edges.T
        t = self.t
        residuals = (Ball(G[i, i]) - G[i, j]) + (Ball(G[j, j]) - G[i, j]) + 2 * e - self._exact_d
        trace = Ball(G.diagonal()).sum() - Ball(G).sum() / t + Ball(e) * (t - 1)
        return (residuals * residuals).sum() / 2 - trace * self.alpha

    def bound(self, z: Array) -> float:
        """Return -|z|^2/2 - z'd, once z is raised until Lap(z) - alpha I is proved PSD.

        Parameters
        ----------
        z : array
            A weight for each edge.
        """
        for attempt in range(_ATTEMPTS):
            # An entry of the slack sums at most t weights, and takes three more roundings.
            degree = -self.laplacian(-np.abs(z)).diagonal().min()
            S = self.slack(z)
            error = (self.t + 6) * UNIT * degree + 16 * UNIT * self.alpha
            if not np.isfinite(S).all():
                break
            if proves_psd(S.copy(), error):
                return float((-((Ball(z) / 2 + self._exact_d) * z).sum()).lower)
            deficit = max(0.0, top_eigenpairs(-S, 1)[0][0])
            room = 2 * 4**attempt * cholesky_room(S.diagonal(), error)
            z = z + (deficit + room) / self.connectivity
        return -math.inf


def centred(G: Array) -> Array:
    """G with its rows and columns summing to 0."""
    G = G - G.mean(axis=0)
    return G - G.mean(axis=1, keepdims=True)


def distinct(pairs: Array) -> Array:
    """Each undirected edge once, in order."""
    return np.unique(np.sort(pairs, axis=1), axis=0)


def neighbour_edges(distances: Array, count: int) -> Array:
    """The edges from each point to its `count` nearest others, or to all if there are fewer."""
    t = len(distances)
    order = np.argsort(distances + np.diag(np.full(t, np.inf)), axis=1, kind="stable")
    nearest = order[:, : min(count, t - 1)]
    return distinct(np.column_stack([np.arange(t).repeat(nearest.shape[1]), nearest.ravel()]))


def components(edges: Array, t: int) -> tuple[int, Array]:
    """The number of connected components, and each point's."""
    graph = sparse.coo_array((np.ones(len(edges)), tuple(edges.T)), shape=(t, t))
    return connected_components(graph, directed=False)


def joined(edges: Array, distances: Array) -> Array:
    """The edges, and the shortest set of further ones that connects the graph."""
    count, labels = components(edges, len(distances))
    reached = labels == labels[0]
    for _ in range(count - 1):
        inside = np.flatnonzero(reached)
        outside = np.flatnonzero(~reached)
        i, j = divmod(int(distances[np.ix_(inside, outside)].argmin()), len(outside))
        edges = np.vstack([edges, [inside[i], outside[j]]])
        reached |= labels == labels[outside[j]]
    return distinct(edges)
