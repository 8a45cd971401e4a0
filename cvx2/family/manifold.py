"""Manifold learning with the partition regulariser: relaxation, certificate and solver."""

import math
import warnings
from functools import cached_property
from typing import Any

import numpy as np
from scipy.spatial.distance import pdist, squareform

from cvx2.arrays import Array, row_blocks
from cvx2.errors import InputError, SizeError
from cvx2.family import graph
from cvx2.family.base import Candidates, KernelProblem, weight
from cvx2.numerics.ball import UNIT, Ball
from cvx2.numerics.barrier import central_path, definite_inverse, log_det
from cvx2.numerics.definite import cholesky_room, proves_psd, top_eigenvalue_above
from cvx2.numerics.spectral import psd_factor, top_eigenpairs
from cvx2.validation import positive_integer

MAX_EDGES = 7000  # Newton's method holds a few matrices of this order: 400 MB each
_ATTEMPTS = 6  # to raise z, each time with four times the room


class ManifoldProblem(KernelProblem):
    """Minimise L(G) - alpha tr G over PSD G with G1 = 0, where

        L(G) = sum over edges ij of (G_ii + G_jj - 2 G_ij - d_ij)^2/2

    The edges join each point to its `n_neighbors` nearest, and d holds their squared lengths
    over `unit`, which gives them mean 1. -alpha tr G is the convex envelope of the partition
    regulariser for every target dimension. `primal` is G, and `dual` has a weight z per edge.

    A disconnected graph leaves the objective unbounded. It is refused, or with `join` it is
    connected by its shortest links, with a warning.
    """

    MAX_POINTS = 1500
    least = -math.inf
    edges: Array
    d: Array
    unit: float

    def __init__(
        self, X: Any, *, n_neighbors: int = 7, alpha: float = 1e-4, join: bool = False
    ) -> None:
        super().__init__(X)
        if self.t < 2:
            raise InputError("a manifold needs at least two points, and there is 1 sample")
        self._set(alpha=weight("alpha", alpha))
        self._set(floor=self.alpha, n_neighbors=positive_integer("n_neighbors", n_neighbors))
        if self.X is None:
            half = self.K.diagonal()[:, None] - self.K
            distances = (half + half.T).clip(0)
        else:
            distances = squareform(pdist(self.X, "sqeuclidean"))
        edges = graph.neighbour_edges(distances, int(n_neighbors))
        if (count := graph.components(edges, self.t)[0]) > 1:
            fault = f"the neighbour graph is disconnected, with {count} components"
            if not join:
                raise InputError(f"{fault} that could fly apart; raise n_neighbors, or set join")
            advice = "distances between them mean little, so consider a larger n_neighbors"
            warnings.warn(f"{fault}, now joined by their shortest links; {advice}", stacklevel=2)
            edges = graph.joined(edges, distances)
        if len(edges) > MAX_EDGES:
            raise SizeError(
                f"the neighbour graph has {len(edges)} edges, past the limit of {MAX_EDGES}; "
                "use fewer points or a smaller n_neighbors"
            )
        d = distances[tuple(edges.T)]
        unit = float(d.mean()) or 1.0
        self._set(edges=edges, d=d / unit, unit=unit)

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

    def _laplacian(self, z: Array) -> Array:
        L = np.zeros((self.t, self.t))
        L[tuple(self.edges.T)] = -z
        L = L + L.T
        np.fill_diagonal(L, -L.sum(axis=1))
        return L

    def _slack(self, z: Array) -> Array:
        """Lap(z) - alpha I on the complement of 1. The eigenvalue along 1 is set to alpha."""
        S = self._laplacian(z) + 2 * self.alpha / self.t
        S.flat[:: self.t + 1] -= self.alpha
        return S

    @cached_property
    def _connectivity(self) -> float:
        """The least eigenvalue of the unweighted Laplacian on the complement of 1."""
        return float(-top_eigenpairs(-self._laplacian(np.ones(len(self.d))), 2)[0][1])

    def _trivial(self) -> tuple[Array, Array]:
        return np.zeros((self.t, self.t)), np.zeros(len(self.d))

    def _feasible(self, G: Array) -> Array:
        G = _centred((G + G.T) / 2)
        if log_det(G + G.trace() / self.t**2) == -math.inf:
            V = psd_factor(G)
            G = _centred(V @ V.T)
        return (G + G.T) / 2

    def _objective(self, G: Array) -> float:
        """At G + eI, centred, where e is the least shift that is proved to make G PSD."""
        (i, j), t, e = self.edges.T, self.t, max(0.0, top_eigenvalue_above(-G, 0.0, 0.0))
        residuals = (Ball(G[i, i]) - G[i, j]) + (Ball(G[j, j]) - G[i, j]) + 2 * e - self._exact_d
        trace = Ball(G.diagonal()).sum() - Ball(G).sum() / t + Ball(e) * (t - 1)
        return float(((residuals * residuals).sum() / 2 - trace * self.alpha).upper)

    def _bound(self, z: Array) -> float:
        """-|z|^2/2 - z'd, once z is raised far enough for Lap(z) - alpha I to be proved PSD."""
        for attempt in range(_ATTEMPTS):
            # An entry of the slack sums at most t weights, and takes three more roundings.
            degree = -self._laplacian(-np.abs(z)).diagonal().min()
            S, error = self._slack(z), (self.t + 6) * UNIT * degree + 16 * UNIT * self.alpha
            if not np.isfinite(S).all():
                break
            if proves_psd(S.copy(), error):
                return float((-((Ball(z) / 2 + self._exact_d) * z).sum()).lower)
            deficit = max(0.0, top_eigenpairs(-S, 1)[0][0])
            room = 2 * 4**attempt * cholesky_room(S.diagonal(), error)
            z = z + (deficit + room) / self._connectivity
        return -math.inf


def _centred(G: Array) -> Array:
    G = G - G.mean(axis=0)
    return G - G.mean(axis=1, keepdims=True)


class _Barrier:
    """Minus the dual: |z|^2/2 + z'd, with the slack held definite."""

    def __init__(self, problem: ManifoldProblem) -> None:
        self.problem = problem

    def value(self, z: Array, mu: float) -> float:
        return float(z @ (z / 2 + self.problem.d)) - mu * log_det(self.problem._slack(z))

    def inverse(self, z: Array) -> Array:
        return _centred(definite_inverse(self.problem._slack(z)))

    def derivatives(self, z: Array, mu: float) -> tuple[Array, Array, Array]:
        (i, j), Z = self.problem.edges.T, self.inverse(z)
        ZB = Z[:, i] - Z[:, j]
        H = ZB[i]
        H -= ZB[j]
        lengths = H.diagonal().copy()
        H *= H
        H *= mu
        H.flat[:: len(H) + 1] += 1
        return z + self.problem.d - mu * lengths, H, -lengths


def candidates(problem: ManifoldProblem, tol: float) -> Candidates:
    """Follow the central path of the dual, from equal weights on all edges."""
    barrier, z = _Barrier(problem), 2 * problem.alpha / problem._connectivity
    mu = z * (z + 1) * len(problem.d) / problem.t
    for centre in central_path(barrier, np.full(len(problem.d), z), mu):
        if centre is None:
            yield None
        else:
            Z = barrier.inverse(centre.x)
            yield centre.mu * (Z - Z @ problem._laplacian(centre.step) @ Z), centre.x
    return None
