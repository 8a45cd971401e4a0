"""Path following for convex problems whose constraints are held by a barrier of weight mu."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotri

from cvx2.numerics.arrays import Array
from cvx2.numerics.definite import ridged_solver

_SHRINK = 10.0  # mu is divided by this at each stage
_CENTRED = 0.5  # the squared Newton decrement, over mu, that ends a stage
_MAX_STAGES = 120
_MAX_STEPS = 200  # in one stage


class Barrier(Protocol):
    """A convex function of x for each mu > 0, whose minimiser tends to the solution."""

    def value(self, x: Array, mu: float) -> float:
        """The function's value at x, or infinity outside its domain."""

    def derivatives(self, x: Array, mu: float) -> tuple[Array, Array, Array]:
        """The gradient, the Hessian (which may be overwritten) and d gradient / d mu."""


class Centre(NamedTuple):
    """A point near the path. Multipliers are best read off to first order at x + step."""

    x: Array
    step: Array
    mu: float


def central_path(barrier: Barrier, x: Array, mu: float) -> Iterator[Centre | None]:
    """Damped Newton steps from the interior point x, until rounding error prevents more.

    Yields once per step, so that the caller can watch the clock: a `Centre` at the end of a
    stage, and otherwise None. The last derivatives asked for are those of the centre.
    """
    for _ in range(_MAX_STAGES):
        value = barrier.value(x, mu)
        for _ in range(_MAX_STEPS):
            gradient, hessian, drift = barrier.derivatives(x, mu)
            solve = _factorised(hessian)
            if solve is None:
                return
            step = -solve(gradient)
            decrement = -float(gradient @ step)
            if decrement <= _CENTRED * mu:
                break
            yield None
            moved = _backtrack(barrier, x, step, mu, value, decrement)
            if moved is None:
                yield Centre(x, step, mu)
                return
            x, value = moved
        yield Centre(x, step, mu)
        assert solve is not None
        # The next stage starts along the path's tangent, which the same factorisation gives.
        step = step + solve(drift) * (mu - mu / _SHRINK)
        mu /= _SHRINK
        moved = _backtrack(barrier, x, step, mu, barrier.value(x, mu), 0.0)
        if moved:
            x = moved[0]


def _backtrack(
    barrier: Barrier, x: Array, step: Array, mu: float, value: float, decrement: float
) -> tuple[Array, float] | None:
    length = 1.0
    for _ in range(60):
        trial = barrier.value(x + length * step, mu)
        if trial < value - 0.01 * length * decrement:
            return x + length * step, trial
        length *= 0.6
    return None


def _factorised(hessian: Array) -> Callable[[Array], Array] | None:
    """A solver for the Hessian, scaled to unit diagonal; with a ridge if Cholesky needs one."""
    diagonal = hessian.diagonal()
    if not np.isfinite(diagonal).all() or diagonal.min() <= 0:
        return None
    scale = diagonal**-0.5
    hessian *= scale
    hessian *= scale[:, None]
    solve = ridged_solver(hessian, (0.0, 1e-14, 1e-11, 1e-8))
    return None if solve is None else lambda vector: scale * solve(scale * vector)


def log_det(S: Array) -> float:
    """log det S, or minus infinity unless the symmetric matrix S is positive definite."""
    factor, info = dpotrf(S.T, lower=True, clean=False)
    return 2 * float(np.log(factor.diagonal()).sum()) if info == 0 else -math.inf


def definite_inverse(S: Array) -> Array:
    """The inverse of a matrix for which `log_det` is finite."""
    half = dpotri(dpotrf(S.T, lower=True)[0], lower=True, overwrite_c=True)[0]
    inverse = half + half.T
    np.fill_diagonal(inverse, half.diagonal())
    return inverse


class SmoothHinge(NamedTuple):
    """The sum of (q)+ under a barrier, and its entrywise derivatives."""

    value: float
    slope: Array  # in (0, 1)
    curvature: Array
    drift: Array  # d slope / d mu


def smooth_hinge(q: Array, mu: float) -> SmoothHinge:
    """Replace each (q)+ by the minimum over b of b - mu log b - mu log(b - q)."""
    root = np.hypot(q / 2, mu)
    far = root + np.abs(q) / 2
    near = mu**2 / far  # root - |q|/2, without the cancellation
    b = mu + np.where(q > 0, far, near)
    slack = mu + np.where(q > 0, near, far)
    curvature = mu / (b**2 + slack**2)
    value = float(np.sum(b - mu * np.log(b * slack)))
    return SmoothHinge(value, mu / slack, curvature, -curvature * q / mu)
