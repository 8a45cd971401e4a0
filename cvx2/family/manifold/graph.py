"""The neighbour graph of manifold learning, as an array of edges (i, j) with i < j."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from cvx2.numerics.arrays import Array, Matrix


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
        inside, outside = np.flatnonzero(reached), np.flatnonzero(~reached)
        i, j = divmod(int(distances[np.ix_(inside, outside)].argmin()), len(outside))
        edges = np.vstack([edges, [inside[i], outside[j]]])
        reached |= labels == labels[outside[j]]
    return distinct(edges)


def incidence(edges: Array, t: int) -> Matrix:
    """The sparse matrix B with a row e_i - e_j for each edge, so that Lap(z) = B'D(z)B."""
    m = len(edges)
    return sparse.csr_array((np.tile([1.0, -1.0], m), edges.ravel(), 2 * np.arange(m + 1)), (m, t))
