"""Algorithm 2 of the paper: minimise a convex function G(N) over PSD N, through a thin factor.

N is HH'. The paper searches for the weights W and V inside each evaluation of G. We search over
Z = [H; W; V] at once, which has the same minimum.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

import numpy as np

from cvx2.fast import settings
from cvx2.numerics.arrays import Array
from cvx2.numerics.lbfgs import minimise


class Effort(NamedTuple):
    """How hard one pass works."""

    steps: int  # of its local search
    should_stop: Callable[[], bool]  # says that time has run out
    tolerance_scale: float = 1.0  # at most 1. The smaller it is, the smaller the columns that count
    precision: type = float


class Searched(NamedTuple):
    """Two results of a local search."""

    end: Array  # the last point, which has the least value
    # A mean of its points that favours those with small gradients. It gives better multipliers.
    mean: Array


class Subproblem(Protocol):
    """G, as a function of Z. The first t rows of Z are H."""

    t: int

    def __call__(self, Z: Array) -> tuple[float, Array]:
        """The value, and the gradient in Z."""

    def descent_columns(self, Z: Array, count: int) -> Array:
        """Up to `count` columns for Z, from the least eigenvectors of G's gradient in N.

        Only those with negative eigenvalues are given.
        """

    def column_weights(self, columns: Array) -> Array:
        """A small weight for each of those columns."""

    def normalised(self, Z: Array) -> Array:
        """The point that G takes Z to stand for."""

    def prepare(self, Z: Array) -> Callable[[Array], Array]:
        """Get ready for a local search from Z, and return its preconditioner."""

    def renew(self, Z: Array) -> None:
        """Choose again which terms of G to evaluate, now that the search has reached Z."""


def passes(G: Subproblem, Z: Array, effort: Effort) -> Iterator[Searched]:
    """Algorithm 2, which yields after each pass of its loop.

    Line 1 is the caller's, who gives the first Z. So is the stopping criterion of line 6.
    """
    while True:  # line 2
        columns = eigenvector_step(G, Z, effort)  # line 3
        Z = conic_step(G, Z, columns, effort)  # line 4
        found = local_search(G, Z, effort)  # line 5
        yield found  # line 6
        Z = found.end


def eigenvector_step(G: Subproblem, Z: Array, effort: Effort) -> Array:
    """Line 3: the directions in which a new column of H lowers G fastest.

    The paper takes one. We take several, and none while H has columns that it hardly uses.
    """
    H = Z[: G.t]
    values = np.linalg.eigvalsh(H.T @ H)
    spare = values < settings.SPARE_COLUMN * effort.tolerance_scale * values[-1]
    count = min(settings.NEW_COLUMNS, settings.MAX_RANK - len(values))
    if count <= 0 or spare.sum() > 1:
        return Z[:, :0]
    return G.descent_columns(Z, count)


def conic_step(G: Subproblem, Z: Array, columns: Array, effort: Effort) -> Array:
    """Line 4: append the new columns, each with a weight.

    The paper searches for the weights. Ours are fixed and small, since line 5 sizes them better.
    """
    if not columns.size:
        return Z
    weights = G.column_weights(columns) * effort.tolerance_scale**0.5
    return G.normalised(np.hstack([Z, weights * columns], dtype=Z.dtype))


def local_search(G: Subproblem, Z: Array, effort: Effort) -> Searched:
    """Line 5: preconditioned L-BFGS on all of Z."""
    mean = Z.flatten()
    total = 0.0

    def function(x: Array) -> tuple[float, Array]:
        value, gradient = G(x.reshape(Z.shape))
        return value, gradient.ravel()

    def renew(step: int, x: Array) -> bool:
        is_due = step > 0 and step % settings.RENEW_EVERY == 0
        if is_due:
            G.renew(x.reshape(Z.shape))
        return is_due

    def add_to_mean(x: Array, squared_gradient: float) -> None:
        nonlocal mean, total
        weight = 1 / max(squared_gradient, 1e-100)
        total += weight
        mean += (weight / total) * (x - mean)

    end = minimise(
        function,
        Z.ravel(),
        steps=effort.steps,
        precondition=G.prepare(Z),
        least_gain=float(np.finfo(Z.dtype).eps),  # a smaller gain cannot be told from rounding
        should_stop=effort.should_stop,
        renew=renew,
        watch=add_to_mean,
    )
    return Searched(end.reshape(Z.shape), mean.reshape(Z.shape))
