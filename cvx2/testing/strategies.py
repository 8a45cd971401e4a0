"""Hypothesis strategies for problems, Boolean codes and feasible latent kernels.

Each builds valid values rather than filtering for them, and shrinks towards few points and
round numbers.
"""

from collections.abc import Collection
from typing import Any

import numpy as np
from hypothesis import event
from hypothesis import strategies as st

from cvx2.core import models
from cvx2.core.errors import InputError
from cvx2.core.validation import positive_integer
from cvx2.numerics.arrays import Array
from cvx2.testing.sampling import Sampler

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
    model: str = models.FIRST,
    options: bool | Collection[str] = False,
    squared: bool = False,
    degenerate: bool | None = None,
) -> Any:
    """A Hypothesis strategy for small problems, most of which cannot be solved by guessing.

    About four in five are informative: two classes have labels, and the weights are drawn relative
    to the data, so that the optimum depends on it. The others are degenerate. Each draw reports its
    kind as an event, which `pytest --hypothesis-show-statistics` counts.

    Parameters
    ----------
    min_points : int, default 1
        The least number of points. An informative problem has at least four, if `max_points` allows
        that.
    max_points : int, default 12
        The largest number of points.
    max_features : int, default 5
        The largest number of features.
    max_classes : int, default 4
        The largest number of classes, which must be at least 2.
    max_k : int, default 3
        The largest k, the number of hidden units that are on for each point.
    kernels : bool, default True
        Whether some problems have a kernel K, which is often singular, and no X.
    model : str, default "two-layer"
        "two-layer", or the name of a sibling such as "svm". A sibling's problem has at least two
        points.
    options : bool or collection of str, default False
        Which of "loss", "sample_weight", "class_weight" and "affinity" a two-layer problem may
        have. True stands for all four. "signed_affinity" must be named, and gives every problem an
        affinity whose entries have either sign.
    squared : bool, default False
        Whether the two-layer problems have real targets and the squared loss.
    degenerate : bool, optional
        False draws only informative problems, and True only degenerate ones. A degenerate problem
        has one or two of these flaws: repeated or collinear points, a point at the origin, X = 0,
        columns in mixed units, under four points, an absent class, one class, one label, or weights
        from 1e-2 to 1e2 that are unrelated to the data.
    """
    sampler = Sampler(
        min_points=min_points,
        max_points=max_points,
        max_features=max_features,
        max_classes=max_classes,
        max_k=max_k,
        kernels=kernels,
        model=model,
        options=options,
        squared=squared,
        degenerate=degenerate,
    )

    def pick(least: int, most: int) -> int:
        return draw(st.integers(least, most))

    flaws = sampler.flaws(pick)
    event("problem", "degenerate" if flaws else "informative")
    for flaw in flaws:
        event("flaw", flaw)
    return sampler.problem(pick, flaws)


@st.composite
def codes(
    draw: st.DrawFn, t: int | None = None, *, h: int | None = None, k: int | None = None
) -> Array:
    """A Hypothesis strategy for a t x h matrix Phi of zeros and ones, with k ones in each row.

    Repeated rows and unused units are common, so Phi Phi' is often singular.

    Parameters
    ----------
    t : int, optional
        The number of points. By default it is drawn from 1 to 8.
    h : int, optional
        The number of hidden units. By default it is drawn from max(2, k) to k + 3.
    k : int, optional
        The number of units that are on for each point, which cannot exceed h. By default it is
        drawn from 1 to 3, or to h if that is less.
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
    """A Hypothesis strategy for a latent kernel N that is feasible for problem (20).

    N is PSD and nonnegative, has diagonal k, and may have any rank from 1 to t.

    Parameters
    ----------
    t : int
        The number of points, so that N is t x t.
    k : int, default 1
        The value of each diagonal entry.
    """
    t = positive_integer("t", t)
    k = positive_integer("k", k)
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
