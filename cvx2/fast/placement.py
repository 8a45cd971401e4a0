"""Codes with no loss for the points outside the core, given a solution on the core.

W, V and the core's codes stay as they are. The other codes minimise the squared violations of
constraints that are a little too strict, so that the true ones hold after finitely many steps.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cvx2.fast.lists import Lists, leaders
from cvx2.numerics.arrays import Array, least_product, row_dots, unit_rows
from cvx2.numerics.lbfgs import minimise
from cvx2.two_layer.coordinates import Coordinates

_COLUMNS, _CUT = 64, 3e-3  # the free codes use at most so many, and none smaller
_PASSES, _STEPS, _SPARE = 14, 15, 12
_STRICTNESS = 0.01  # at first; it falls whenever a pass gains little
_CLOSE = 0.01  # margins are weighted by 1/(1 - N_ij + this), as near points' change slowly


class Placed(NamedTuple):
    Z: Array
    losses: Array  # for each point, its own loss and those that it causes; 0 in the core


class _Hinges(NamedTuple):
    """The constraints A_j . B_i + constant <= 0 on some pairs (j, i)."""

    lists: Lists
    constant: Array
    weight: Array

    def add_to(self, excess: Array, A: Array, B: Array) -> tuple[float, Array, Array, Array]:
        """Half their weighted squares, and its gradients in A, in B, and in a shift of row j."""
        excess = np.maximum(excess + self.lists.products(A, B) + self.constant, 0)
        slopes = excess * self.weight
        return (
            float(slopes @ excess) / 2,
            *self.lists.multiply(slopes, B, A),
            self.lists.sums(slopes),
        )


class Placement:
    """Z = [H; W; V] has the core's solution, and rough codes for the `free` points."""

    def __init__(self, space: Coordinates, Z: Array, free: Array) -> None:
        self.problem, self._free, self._strictness = space.problem, free, _STRICTNESS
        H, W, _ = space.split(Z)
        responses = space.shrink[:, None] * (space.R @ W)
        seen = np.vstack([H[~free], responses])
        squares, axes = np.linalg.eigh(seen.T @ seen)
        self._q = q = 1 + min(_COLUMNS, int((squares > _CUT**2 * (~free).sum()).sum()))
        # The first column is new, and takes up the length that a free code has to spare.
        axes = np.pad(axes[:, ::-1], ((0, 0), (1, 0)))
        self._Z, self._responses = Z @ axes, responses @ axes
        self._H, _, self._V = space.split(self._Z)
        H = self._H
        H[free, q:] = 0.0
        H[free, 0] = np.sqrt(np.maximum(1 - row_dots(H[free], H[free]), 1e-4))
        H[free] = unit_rows(H[free])
        U = self._responses[~free] - H[~free]
        self._allowed = np.zeros(len(H))  # u_j . h_i may be this much: in the core, as it is now
        self._allowed[~free] = (U @ H[~free].T).max(axis=1)
        hinged = free[self.problem.labelled] & (self.problem.w > 0)
        self._labelled, self._Y = self.problem.labelled[hinged], self.problem.Y[hinged]
        self._w = self.problem.gamma * self.problem.w[hinged]

    def solve(self, enough: float, should_stop: Callable[[], bool]) -> Placed:
        """Until the violations add up to no more than `enough`, or stop falling."""
        H, q, last = self._H, self._q, np.inf
        for done in range(_PASSES + 1):
            total = (losses := self._refresh()).sum()
            if not total > enough or done == _PASSES or should_stop():
                break
            if total > last / 2:
                if self._strictness < _STRICTNESS / 100:
                    break
                self._strictness /= 4
            last, start = total, H[self._free, :q]
            x = minimise(
                self._penalty,
                start.ravel(),
                steps=_STEPS,
                precondition=self._preconditioner(),
                should_stop=should_stop,
            )
            H[self._free, :q] = unit_rows(x.reshape(start.shape))
        return Placed(self._Z, losses)

    def _refresh(self) -> Array:
        """Choose the constraints to watch, and return `Placed.losses`."""
        H, free, q, t = self._H, self._free, self._q, len(self._H)
        U, losses = self._responses - H, np.zeros(t)
        self._thin, self._psi = H[:, :q].copy(), self._responses[:, :q].copy()
        allowed = np.where(free, row_dots(U, H), self._allowed)

        def watched(A: Array, floor: Array, weights: Array) -> tuple[Lists, Array]:
            flat = leaders(A, H, floor, _SPARE, np.zeros(0, int))
            j, i = np.divmod(flat, t)
            lists = Lists(t, flat[(free[j] | free[i]) & (i != j) & (weights[j] > 0)])
            excess = lists.products(A, H) - lists.spread(floor)
            own, costs = np.zeros(t), np.maximum(excess, 0) * lists.spread(weights)
            np.maximum.at(own, lists.rows, costs)
            losses[:] += free * (own + np.bincount(lists.columns, costs, t))
            return lists, excess

        lists, excess = watched(U, allowed, self.problem.f)
        thin = self._psi - self._thin
        constant = excess - lists.products(thin, self._thin)
        constant += lists.spread(free * row_dots(thin, self._thin))
        apart = np.maximum(1 - lists.products(self._thin, self._thin), 0)
        self._margins = _Hinges(lists, constant, 1 / (apart + _CLOSE))
        self._apart, self._pairs = apart, None
        if not self.problem.relaxed and least_product(H, 0.1) < 0.1:
            lists, excess = watched(-H, np.zeros(t), np.full(t, self.problem.f.mean()))
            self._pairs = _Hinges(lists, np.zeros(len(excess)), np.ones(len(excess)))
        scores = H[self._labelled] @ self._V.T
        losses[self._labelled] += self._w * self.problem.second_loss.values(scores, self._Y)
        return losses

    def _penalty(self, x: Array) -> tuple[float, Array]:
        H, free, extra = self._thin, self._free, self._strictness
        X = x.reshape(-1, self._q)
        inverse = row_dots(X, X)[:, None] ** -0.5
        H[free] = X = X * inverse
        U, margins = self._psi - H, self._margins
        own = margins.lists.spread(free * row_dots(U, H))
        value, in_U, gradient, in_shift = margins.add_to(extra * self._apart - own, U, H)
        gradient -= in_U + in_shift[:, None] * (U - H)
        if self._pairs is not None:
            more, in_A, in_B, _ = self._pairs.add_to(np.full(1, extra / 10), -H, H)
            value, gradient = value + more, gradient + in_B - in_A
        V, Y = self._V[:, : self._q], self._Y
        scores = H[self._labelled] @ V.T
        short = scores - row_dots(scores, Y)[:, None] + self.problem.second_loss.margin + extra
        short = np.maximum(short, 0) * (1 - Y)
        gradient[self._labelled] += (short - short.sum(axis=1, keepdims=True) * Y) @ V
        gradient = gradient[free]
        gradient -= row_dots(gradient, X)[:, None] * X
        return value + float(np.vdot(short, short)) / 2, (gradient * inverse).ravel()

    def _preconditioner(self) -> Callable[[Array], Array]:
        """A margin's gradient in a code is some u_j, along the sphere, or a difference of codes."""
        H, q = self._thin, self._q
        U = self._psi - row_dots(self._psi, H)[:, None] * H
        block = (U.T @ U + (H - H.mean(axis=0)).T @ H) / len(H) + 1e-3 * np.eye(q)
        inverse = np.linalg.inv(block) * _CLOSE
        return lambda gradient: (gradient.reshape(-1, q) @ inverse).ravel()
