"""Eigenvalue building blocks: top eigenpairs, and the factor of a PSD matrix."""

from collections.abc import Callable

import numpy as np
from scipy.linalg.lapack import dsyevr

from cvx2.numerics.arrays import EPS, Array


def top_eigenpairs(S: Array, count: int) -> tuple[Array, Array]:
    """The `count` largest eigenvalues of symmetric S, largest first, and their eigenvectors."""
    n = len(S)
    count = min(count, n)
    values, vectors, found, _, failed = dsyevr(S, lower=True, range="I", il=n - count + 1, iu=n)
    values = values[:count]
    if failed or found != count:  # LAPACK's subset routine can fail on a tight cluster
        values, vectors = np.linalg.eigh(S)
    return values[::-1][:count], vectors[:, ::-1][:, :count]


def psd_factor(N: Array) -> Array:
    """H with N = HH' and orthogonal columns, largest first, as many as N's numerical rank.

    It suits a matrix whose diagonal entries are of similar size. For data, use `factors`.
    """
    values, vectors = np.linalg.eigh(N)
    keep = np.flatnonzero(values > len(values) * EPS * values.max(initial=0.0))[::-1]
    return np.ascontiguousarray(vectors[:, keep] * np.sqrt(values[keep]))


def ritz_pairs(times: Callable[[Array], Array], start: Array, steps: int) -> tuple[Array, Array]:
    """Estimates of a symmetric map's top eigenpairs, as many as `start` has columns.

    They come from the block Krylov space of `start`, and lie below the true values.
    """
    basis = start[:, :0]
    images = []
    block = start
    for _ in range(steps):
        for _ in range(2):
            block = block - basis @ (basis.T @ block)
            squares, axes = np.linalg.eigh(block.T @ block)
            keep = squares > 100 * np.finfo(block.dtype).eps * squares.max(initial=0.0)
            block = block @ (axes[:, keep] / np.sqrt(squares[keep]))
        basis = np.hstack([basis, block])
        block = times(block)
        images.append(block)
    values, vectors = np.linalg.eigh(basis.T @ np.hstack(images))
    return values[::-1][: start.shape[1]], basis @ vectors[:, ::-1][:, : start.shape[1]]


def lobpcg(
    times: Callable[[Array], Array], start: Array, scale: Array, steps: int
) -> tuple[Array, Array]:
    """The top Ritz pairs after this many steps, with the preconditioner Diag(scale).

    SciPy's routine warns whenever it stops before convergence, which is the intention here.
    """
    count = start.shape[1]
    basis = np.linalg.qr(start)[0]
    image = times(basis)
    for step in range(steps + 1):
        values, vectors = np.linalg.eigh(basis.T @ image)
        values = values[: -count - 1 : -1]
        C = vectors[:, : -count - 1 : -1]
        # The step just taken, as coordinates that are orthogonal to the new pairs'.
        rest = vectors[:, :-count]
        C = np.hstack([C, rest @ _orthonormal(rest[count:].T @ C[count:])])
        basis = basis @ C
        image = image @ C
        R = image[:, :count] - basis[:, :count] * values
        R = R[:, np.linalg.norm(R, axis=0) > 1e-12]
        if step == steps or not R.size:
            break
        R *= scale[:, None]
        for _ in range(2):  # the second pass removes what rounding left in the first
            R = _orthonormal(R - basis @ (basis.T @ R))
        R = R[:, : len(R) - basis.shape[1]]
        basis = np.hstack([basis, R])
        image = np.hstack([image, times(R)])
    return values, basis[:, :count]


def _orthonormal(A: Array) -> Array:
    """A basis of A's columns, less the directions in which they are nearly dependent."""
    A = A / np.maximum(np.linalg.norm(A, axis=0), np.finfo(float).tiny)
    values, vectors = np.linalg.eigh(A.T @ A)
    kept = values > 1e-8
    return A @ (vectors[:, kept] / np.sqrt(values[kept]))


def principal_axes(H: Array) -> Array:
    """The rotation that gives H orthogonal columns."""
    return np.linalg.svd(H, full_matrices=False)[2].T if H.size else np.eye(H.shape[1])


def embed(G: Array, count: int) -> Array:
    """The t x count matrix V for which VV' is nearest to symmetric G, leading column first."""
    values, vectors = top_eigenpairs(G, count)
    return _oriented(vectors * np.sqrt(np.maximum(values, 0)), count)


def embed_factor(V: Array, count: int) -> Array:
    """`embed(V @ V.T, count)`, without forming that product."""
    vectors, values, _ = np.linalg.svd(V, full_matrices=False)
    return _oriented((vectors * values)[:, :count], count)


def _oriented(V: Array, count: int) -> Array:
    """Make each column's largest entry positive, which LAPACK leaves open, and pad with zeros."""
    signs = np.sign(V[np.abs(V).argmax(axis=0), np.arange(V.shape[1])])
    return np.pad(V * signs, ((0, 0), (0, count - V.shape[1])))


def truncate_rank(Z: Array, t: int, cut: float) -> Array:
    """Rotate Z to the singular vectors of its first t rows, largest first, and drop the small ones.

    A column goes if its squared singular value is below the share `cut` of the largest.
    """
    values, vectors = np.linalg.eigh(Z[:t].T @ Z[:t])
    keep = np.flatnonzero(values >= cut * values[-1])[::-1]
    return Z @ vectors[:, keep]
