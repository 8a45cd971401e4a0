"""Algorithm 2: minimise a convex function G(N) over N PSD, through a thin factor."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from cvx2.numerics.arrays import Array
from cvx2.numerics.lbfgs import minimise

_RENEW_EVERY = 10  # steps
_NOISE = 1  # in units of the last place: a smaller gain cannot be told from rounding


class Searched(NamedTuple):
    """The end of a local search, and a mean of its iterates that favours small gradients.

    The end has the least value. The mean has the least noise in its gradient, and so gives
    the better multipliers.
    """

    end: Array
    mean: Array


class Subproblem(Protocol):
    """G as a function of Z = [H; W; V]. The paper nests the search for W and V inside that
    for H; searching jointly has the same minimum."""

    def __call__(self, Z: Array) -> tuple[float, Array]:
        """The value, and the gradient in Z."""

    def new_columns(self, Z: Array) -> Array:
        """Columns for Z from the eigenvectors of G's gradient in N with negative eigenvalues."""

    def join(self, Z: Array, columns: Array) -> Array:
        """Z and those columns side by side, weighted."""

    def renew(self, Z: Array) -> None:
        """Choose the candidates again, at Z."""

    def prepare(self, Z: Array) -> Callable[[Array], Array]:
        """Get ready for a local search from Z, and return its preconditioner."""


def boost(G: Subproblem, Z: Array, steps: int, should_stop: Callable[[], bool]) -> Searched:
    """One pass of Algorithm 2's loop. The next iteration of Algorithm 1 goes on from its end."""
    columns = G.new_columns(Z)  # line 3
    if columns.size:
        Z = G.join(Z, columns)  # line 4
    return local_search(G, Z, steps, should_stop)  # line 5


def local_search(G: Subproblem, Z: Array, steps: int, should_stop: Callable[[], bool]) -> Searched:
    """Line 5: preconditioned L-BFGS on all of Z."""
    mean, total = Z.flatten(), 0.0

    def function(x: Array) -> tuple[float, Array]:
        value, gradient = G(x.reshape(Z.shape))
        return value, gradient.ravel()

    def renew(step: int, x: Array) -> bool:
        if due := step > 0 and step % _RENEW_EVERY == 0:
            G.renew(x.reshape(Z.shape))
        return due

    def watch(x: Array, squared_gradient: float) -> None:
        nonlocal mean, total
        total += (weight := 1 / max(squared_gradient, 1e-100))
        mean += (weight / total) * (x - mean)

    end = minimise(
        function,
        Z.ravel(),
        steps=steps,
        precondition=G.prepare(Z),
        least_gain=_NOISE * float(np.finfo(Z.dtype).eps),
        should_stop=should_stop,
        renew=renew,
        watch=watch,
    )
    return Searched(end.reshape(Z.shape), mean.reshape(Z.shape))


def without_idle_columns(Z: Array, t: int, cut: float) -> Array:
    """Z rotated to H's singular vectors, largest first, less those whose squared singular value
    is below `cut` of the largest."""
    values, vectors = np.linalg.eigh(Z[:t].T @ Z[:t])
    keep = np.flatnonzero(values >= cut * values[-1])[::-1]
    return Z @ vectors[:, keep]
