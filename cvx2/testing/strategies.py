"""Hypothesis strategies for problems, Boolean codes and feasible latent kernels.

Each builds valid values rather than filtering for them, and shrinks towards few points, small
round numbers and weights of 1.
"""

import numpy as np
from hypothesis import strategies as st

from cvx2.arrays import Array
from cvx2.errors import InputError
from cvx2.problem import Problem
from cvx2.validation import positive_integer

__all__ = ["codes", "feasible_kernels", "problems"]

# Repeats set the odds. Hypothesis shrinks towards the first entry of each.
_POINTS = ("round", "generic", "generic", "generic", "duplicates", "collinear", "zero")
_SCALES = ("unit", "unit", "unit", "unit", "all", "columns")
_INPUTS = ("features", "features", "features", "linear kernel", "rbf kernel")
_LABELS = ("mixed", "mixed", "mixed", "every point", "one class", "one point")

_generators = st.integers(0, 2**32 - 1).map(np.random.default_rng)
_weights = st.integers(-8, 8).map(lambda quarter: 10.0 ** (quarter / 4))


@st.composite
def problems(
    draw: st.DrawFn,
    *,
    min_points: int = 1,
    max_points: int = 12,
    max_features: int = 5,
    max_classes: int = 4,
    max_k: int = 3,
    kernels: bool = True,
) -> Problem:
    """Small instances of (20), with alpha, beta and gamma between 1e-2 and 1e2.

    Degenerate ones are drawn on purpose: duplicate or collinear points, X = 0, X or its columns
    scaled by up to 1e3 either way, one labelled point, one class, absent classes, and
    unlabelled rows anywhere. With `kernels`, some have a kernel K, often singular, and no X.
    """
    t = draw(_sizes("max_points", positive_integer("min_points", min_points), max_points))
    X = draw(_points(t, draw(_sizes("max_features", 1, max_features))))
    m = draw(_sizes("max_classes", 2, max_classes))
    y = draw(_labels(t, m))
    alpha, beta, gamma = draw(_weights), draw(_weights), draw(_weights)
    k = draw(_sizes("max_k", 1, max_k))
    kind = draw(st.sampled_from(_INPUTS)) if kernels else "features"
    if kind == "features":
        return Problem(X, y, alpha=alpha, beta=beta, gamma=gamma, k=k, n_classes=m)
    K = X @ X.T if kind == "linear kernel" else np.exp(-((X[:, None] - X) ** 2).sum(axis=2) / 2)
    return Problem.from_kernel(K, y, alpha=alpha, beta=beta, gamma=gamma, k=k, n_classes=m)


@st.composite
def codes(
    draw: st.DrawFn, t: int | None = None, *, h: int | None = None, k: int | None = None
) -> Array:
    """A t x h matrix Phi of zeros and ones, with k ones in each row.

    Sizes left out are drawn: t up to 8, k up to 3, and h from max(2, k) to k + 3. Repeated rows
    and unused units are common, so Phi Phi' is often singular.
    """
    t = draw(st.integers(1, 8)) if t is None else positive_integer("t", t)
    h = None if h is None else positive_integer("h", h)
    k = draw(st.integers(1, min(3, h or 3))) if k is None else positive_integer("k", k)
    h = h or draw(st.integers(max(2, k), k + 3))
    if k > h:
        raise InputError(f"a code cannot have k = {k} active units out of h = {h}")
    Phi = np.zeros((t, h))
    for row in Phi:
        row[draw(st.permutations(range(h)))[:k]] = 1.0
    return Phi


@st.composite
def feasible_kernels(draw: st.DrawFn, t: int, *, k: int = 1) -> Array:
    """A t x t matrix N that is PSD and nonnegative, with diagonal k, of any rank from 1 to t."""
    t, k = positive_integer("t", t), positive_integer("k", k)
    kind = draw(st.sampled_from(("boolean", "nonnegative factor", "boundary", "identity")))
    if kind == "boolean":
        Phi = draw(codes(t, k=k))
        return Phi @ Phi.T
    if kind == "identity":
        return k * np.eye(t)
    H = draw(_generators).standard_normal((t, draw(st.integers(1, t))))
    if kind == "nonnegative factor":
        H = np.abs(H)
    H /= np.linalg.norm(H, axis=1, keepdims=True)
    N = H @ H.T
    depth = max(0.0, -N.min())
    N = (N + depth) / (1 + depth)  # mixed with 11' until the least entry is 0
    np.fill_diagonal(N, 1.0)
    return k * N


def _sizes(name: str, least: int, most: int) -> st.SearchStrategy[int]:
    if positive_integer(name, most) < least:
        raise InputError(f"{name} must be at least {least}, got {most}")
    return st.integers(least, int(most))


@st.composite
def _points(draw: st.DrawFn, t: int, n: int) -> Array:
    kind = draw(st.sampled_from(_POINTS))
    if kind == "zero":
        return np.zeros((t, n))
    if kind == "round":
        X = np.reshape([draw(st.integers(-4, 4)) / 2 for _ in range(t * n)], (t, n))
    else:
        X = draw(_generators).standard_normal((t, n))
    if kind == "duplicates":
        X = X[[draw(st.integers(0, (t - 1) // 2)) for _ in range(t)]]
    elif kind == "collinear":
        X = np.outer(X[:, 0], X[0])
    scale = draw(st.sampled_from(_SCALES))
    if scale == "unit":
        return X
    return X * [10.0 ** draw(st.integers(-3, 3)) for _ in range(n if scale == "columns" else 1)]


@st.composite
def _labels(draw: st.DrawFn, t: int, m: int) -> Array:
    kind = draw(st.sampled_from(_LABELS))
    classes = st.integers(0, m - 1)
    anchor, label = draw(st.integers(0, t - 1)), draw(classes)
    others = {
        "mixed": classes | st.just(-1),
        "every point": classes,
        "one class": st.sampled_from((label, -1)),
        "one point": st.just(-1),
    }[kind]
    return np.array([label if j == anchor else draw(others) for j in range(t)])
