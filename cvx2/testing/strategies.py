"""Hypothesis strategies for problems, Boolean codes and feasible latent kernels.

Each builds valid values rather than filtering for them, and shrinks towards few points, small
round numbers and weights of 1.
"""

from collections.abc import Collection
from typing import Any

import numpy as np
from hypothesis import strategies as st

from cvx2.core.errors import InputError
from cvx2.core.validation import choice, positive_integer
from cvx2.numerics.arrays import Array
from cvx2.testing.sampling import (
    MODELS,
    random_problem,
    random_sibling,
    with_options,
    with_real_targets,
)
from cvx2.two_layer.problem import Problem

_generators = st.integers(0, 2**32 - 1).map(np.random.default_rng)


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
    model: str = MODELS[0],
    options: bool | Collection[str] = False,
    squared: bool = False,
) -> Any:
    """Small instances of (20), with alpha, beta and gamma between 1e-2 and 1e2.

    Degenerate ones are drawn on purpose: duplicate or collinear points, X = 0, X or its columns
    scaled by up to 1e3 either way, one labelled point, one class, absent classes, and
    unlabelled rows anywhere. With `kernels`, some have a kernel K, often singular, and no X.
    `model` may name a sibling, such as "svm": its problems have at least two points.
    `options` names those of "loss", "sample_weight", "class_weight" and "affinity" that a problem
    may have, and True is all four. With `squared`, it has real targets and the squared loss.
    """
    sizes: dict[str, Any] = {
        "points": _span("max_points", positive_integer("min_points", min_points), max_points),
        "features": _span("max_features", 1, max_features),
        "classes": _span("max_classes", 2, max_classes),
    }

    def pick(least: int, most: int) -> int:
        return draw(st.integers(least, most))

    names = Problem.OPTIONS if options is True else options or ()
    names = [choice("each of options", name, Problem.OPTIONS) for name in names]
    if choice("model", model, MODELS) != MODELS[0]:
        if names or squared:
            raise InputError(f"options are for the model {MODELS[0]!r}, and not for {model!r}")
        return random_sibling(pick, model, kernels=kernels, **sizes)
    problem = random_problem(pick, active=_span("max_k", 1, max_k), kernels=kernels, **sizes)
    problem = with_real_targets(pick, problem) if squared else problem
    return with_options(pick, problem, names) if names else problem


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


def _span(name: str, least: int, most: int) -> tuple[int, int]:
    if positive_integer(name, most) < least:
        raise InputError(f"{name} must be at least {least}, got {most}")
    return least, int(most)
