"""A quadratic programme over a product of simplices, solved by ADMM with a certified gap.

With K = FF' (t x t), R = GG' (m x m) and h the support function of the feasible set,

    max over feasible D of <C, D> - tr(D'KDR)/(2a)  =  min over W of a|W|^2/2 + h(C - FWG')

so a feasible D gives a lower bound and any W an upper one. At the optimum W = F'DG/a.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy.linalg.lapack import dposv

from cvx2.numerics.arrays import Array, project_rows, squared_norms
from cvx2.numerics.ball import Bracket

_MEMORY = 8
_MAX_ENTRIES = 500_000  # past this, the history costs more memory and time than it saves

MAX_ITERATIONS = 20_000
_RELAXATION = 1.6
_CHECK_EVERY = 5  # a certificate costs about one iteration
_IMBALANCE = 1.5  # rho is left alone unless it would change by more than this factor
_LEAST_RHO = 1e-6  # for C of unit size; steps of 1/rho lose that many digits in the projection


class Anderson:
    """Anderson acceleration, which extrapolates a fixed-point iteration from its recent steps.

    An extrapolation that lengthens the step is undone.
    """

    def __init__(self, size: int) -> None:
        self._memory = _MEMORY if size <= _MAX_ENTRIES else 0
        self._steps, self._images = np.empty((2, self._memory, size))  # differences of each
        self._gram = np.empty((self._memory, self._memory))
        self.undone = False  # whether the last x was such an extrapolation
        self.reset()

    def reset(self) -> None:
        """Forget the history, as is needed whenever the map changes."""
        self._count = 0
        self._last: tuple[Array, Array, float] | None = None

    def following(self, x: Array, step: Array) -> Array:
        """The next point, given the step at x."""
        image = x + step
        last = self._last
        square = float(np.vdot(step, step))
        self.undone = self._count > 0 and last is not None and not square <= last[2]
        if self.undone and last is not None:
            self.reset()
            return last[1]
        self._last = step, image, square
        if last is None or not self._memory:
            return image
        slot = self._count % self._memory
        used = min(self._count + 1, self._memory)
        self._count += 1
        self._steps[slot] = (step - last[0]).ravel()
        self._images[slot] = (image - last[1]).ravel()
        steps = self._steps[:used]
        self._gram[slot, :used] = self._gram[:used, slot] = steps @ steps[slot]
        gram = self._gram[:used, :used].copy()
        gram.flat[:: used + 1] += 1e-8 * (gram.trace() + square)
        _, weights, info = dposv(gram, steps @ step.ravel())
        return image - (weights @ self._images[:used]).reshape(x.shape) if info == 0 else image


class Feasible(Protocol):
    """A closed convex set of matrices."""

    def project(self, D: Array) -> Array: ...

    def support(self, S: Array) -> float: ...


class Block(NamedTuple):
    """One simplex in each row: on `mask`, sign * entries are >= 0 and sum to (at most) `total`."""

    mask: Array | None = None  # None is the whole row
    sign: float = 1.0
    at_most: bool = False
    total: Array | float = 1.0  # or a column, with an entry for each row


@dataclass(frozen=True)
class Simplices:
    """The matrices `offset` + one point of each block. The blocks' masks must not overlap.

    For instance, Y - P with P stochastic is `Simplices((Block(sign=-1),), offset=Y)`.
    """

    blocks: tuple[Block, ...] = (Block(),)
    offset: Array | float = 0.0

    def project(self, D: Array) -> Array:
        """The nearest point of the set."""
        shifted = D - self.offset
        nearest = self.offset
        for mask, sign, at_most, total in self.blocks:
            if at_most and D.shape[1] == 1:  # an interval, which needs no sorting
                part = np.minimum(np.maximum(sign * shifted, 0), total * (mask is None or mask))
            else:
                part = project_rows(sign * shifted, mask, at_most=at_most, total=total)
            nearest = nearest + sign * part
        return np.asarray(nearest)

    def support(self, S: Array) -> float:
        """The largest <S, D> over the set. A row with an empty mask adds nothing."""
        value = float(np.sum(S * self.offset))
        for mask, sign, at_most, total in self.blocks:
            free = True if mask is None else mask
            best = np.max(sign * S, axis=1, where=free, initial=0.0 if at_most else -np.inf)
            value += float((best[:, None] * total)[best > -np.inf].sum())
        return value


class Result(NamedTuple):
    """The best point on each side. Predict from `W` or `coefficients`, never from `D`."""

    bracket: Bracket
    D: Array  # feasible, t x m: the witness of the lower bound
    W: Array  # in the bases of F and G: the witness of the upper bound
    coefficients: Array  # t x m, with W = F' coefficients G / a; in general not feasible
    iterations: int
    state: tuple[Array, Array, float]  # the last iterate, its multiplier and rho


def _unit_columns(F: Array) -> tuple[Array, Array]:
    norms = np.sqrt(squared_norms(F, axis=0))
    return F / np.where(norms > 0, norms, 1.0), norms


def solve(
    *programme: Any,
    tol: float = 1e-3,
    done: Callable[[Bracket], bool] | None = None,
    **options: Any,
) -> Result:
    """Return the first result of `iterates` that meets `tol` or `done`, or else the last."""
    for result in iterates(*programme, **options):
        if (done is not None and done(result.bracket)) or result.bracket.gap <= tol:
            break
    return result


def iterates(
    C: Array,
    F: Array,
    G: Array | None,
    a: float,
    feasible: Feasible,
    floor: float = 0.0,
    max_iterations: int = MAX_ITERATIONS,
    warm_start: Result | None = None,
) -> Iterator[Result]:
    """The best result so far, every few iterations. See `Bracket` for `floor`.

    F (t x r) and G (m x s) must have orthogonal columns, as `psd_factor` gives; G = None is the
    identity. `warm_start` is the result of any problem with the same t and m.
    """
    U, left = _unit_columns(F)
    V, right = (None, np.ones(C.shape[1])) if G is None else _unit_columns(G)
    root = np.outer(left, right)
    curvature = root**2 / a  # the eigenvalues of the quadratic form

    def rotate(D: Array) -> Array:
        return U.T @ D if V is None else U.T @ D @ V

    def unrotate(E: Array) -> Array:
        return U @ (E if V is None else E @ V.T)

    # ADMM's whole state is one point: its projection Z, plus the multiplier over rho.
    if warm_start is None:
        curved = curvature[curvature > 0]
        rho = math.sqrt(np.median(curved) * curved.mean()) if curved.size else 1.0
        rho = max(rho, _LEAST_RHO)
        point = np.zeros(C.shape)
    else:
        Z, multiplier, rho = warm_start.state
        point = Z + multiplier / rho

    lower = -math.inf
    upper = feasible.support(C)
    W = np.zeros(curvature.shape)
    coefficients = np.zeros(C.shape)
    anderson = Anderson(C.size)
    next_balance = 2 * _CHECK_EVERY
    for iteration in range(1, max_iterations + 1):
        Z = feasible.project(point)
        multiplier = rho * (point - Z)
        B = C + rho * Z - multiplier
        E = rotate(B) / (curvature + rho)  # the unconstrained iterate D, in the eigenbases
        M = unrotate(curvature * E)  # KDR/a
        point = anderson.following(point, _RELAXATION * ((B - M) / rho - Z))
        if not anderson.undone:
            state = Z, multiplier, rho
        if iteration % _CHECK_EVERY != 1 and iteration < max_iterations:
            continue

        rotated = rotate(Z)
        value = float(np.vdot(C, Z) - np.vdot(curvature * rotated, rotated) / 2)
        if iteration == 1:
            best_Z = Z
            earlier = (Z, multiplier)
        if value > lower:
            lower = value
            best_Z = Z
        value = float(np.vdot(curvature * E, E) / 2) + feasible.support(C - M)
        if value < upper:
            upper = value
            W = root * E / a
            coefficients = unrotate(E)
        bracket = Bracket(lower, upper, floor)
        yield Result(bracket, best_Z, W, coefficients, iteration, state)
        if iteration >= next_balance:  # ever more rarely, so that ADMM's convergence is kept
            next_balance = int(1.3 * iteration) + _CHECK_EVERY
            Z, multiplier, _ = state
            balanced = _balanced(rho, Z - earlier[0], multiplier - earlier[1])
            earlier = Z, multiplier
            if balanced != rho:
                rho = balanced
                point = Z + multiplier / balanced
                anderson.reset()


def _balanced(rho: float, moved: Array, multiplier_moved: Array) -> float:
    """rho, taken half way to the ratio of the distances that the two variables have travelled."""
    ratio = (np.linalg.norm(multiplier_moved) + 1e-30) / (np.linalg.norm(moved) + 1e-30)
    factor = min(10.0, max(0.1, math.sqrt(ratio / rho)))
    return max(rho * factor, _LEAST_RHO) if max(factor, 1 / factor) > _IMBALANCE else rho
