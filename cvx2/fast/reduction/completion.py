"""Primal completion: codes with no loss for the points outside the active set.

W, V and the active points' codes stay as they are. The other codes are free. They minimise the
squared violations of constraints that are a little too strict, so that the true constraints hold
after finitely many steps.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cvx2.fast import settings
from cvx2.fast.first_order.pattern import Pattern, top_entries
from cvx2.numerics.arrays import Array, least_product, row_dots, unit_rows
from cvx2.numerics.lbfgs import minimise
from cvx2.two_layer.coordinates import Coordinates


class Completed(NamedTuple):
    """A point for the whole problem, and what is left wrong with it."""

    Z: Array
    losses: Array  # for a free point, its own loss and those that it causes. For the others, 0


class _Constraints(NamedTuple):
    """The constraints A_j . B_i + constant <= 0, on a pattern of pairs (j, i)."""

    pattern: Pattern
    constant: Array
    weight: Array

    def penalty(self, shift: Array, A: Array, B: Array) -> tuple[float, Array, Array, Array]:
        """Half the weighted squares of their violations, once `shift` is added to each.

        Its gradients follow: in A, in B, and in a shift of each whole row.
        """
        excess = np.maximum(shift + self.pattern.products(A, B) + self.constant, 0)
        slopes = excess * self.weight
        in_A, in_B = self.pattern.multiply(slopes, B, A)
        return float(slopes @ excess) / 2, in_A, in_B, self.pattern.sums(slopes)


class Completion:
    """Z = [H; W; V] holds the reduced problem's solution, and rough codes for the `free` points."""

    def __init__(self, coordinates: Coordinates, Z: Array, free: Array) -> None:
        self._problem = problem = coordinates.problem
        self._free = free
        self._strictness = settings.STRICTNESS
        H, W, _ = coordinates.split(Z)
        responses = coordinates.shrink[:, None] * (coordinates.R @ W)

        # The free codes use only q columns: a new one, and the main axes of what is fixed.
        fixed = np.vstack([H[~free], responses])
        squares, axes = np.linalg.eigh(fixed.T @ fixed)
        main = squares > settings.COMPLETION_TRUNCATION**2 * (~free).sum()
        self._q = q = 1 + min(settings.COMPLETION_COLUMNS, int(main.sum()))
        axes = np.pad(axes[:, ::-1], ((0, 0), (1, 0)))
        self._Z = Z @ axes
        self._responses = responses @ axes
        self._H, _, self._V = coordinates.split(self._Z)
        H = self._H
        H[free, q:] = 0.0
        # The new column takes up whatever length a free code has to spare.
        spare = 1 - row_dots(H[free], H[free])
        H[free, 0] = np.sqrt(np.maximum(spare, settings.LEAST_SPARE_LENGTH))
        H[free] = unit_rows(H[free])

        # For an active point j, no u_j . h_i may exceed the largest that it has now.
        U = self._responses[~free] - H[~free]
        self._allowed = np.zeros(len(H))
        self._allowed[~free] = (U @ H[~free].T).max(axis=1)
        counted = free[problem.labelled] & (problem.w > 0)
        self._labelled = problem.labelled[counted]
        self._Y = problem.Y[counted]
        self._w = problem.gamma * problem.w[counted]

    def solve(self, allowed_loss: float, should_stop: Callable[[], bool]) -> Completed:
        """Move the free codes until their losses add up to at most that, or stop falling."""
        H = self._H
        last = np.inf
        for done in range(settings.COMPLETION_PASSES + 1):
            losses = self._choose_constraints()
            total = losses.sum()
            if not total > allowed_loss or done == settings.COMPLETION_PASSES or should_stop():
                break
            if total > last / 2:  # the strict constraints may have no solution
                if self._strictness < settings.STRICTNESS / settings.STRICTNESS_RANGE:
                    break
                self._strictness /= settings.STRICTNESS_FALL
            last = total
            start = H[self._free, : self._q]
            x = minimise(
                self._penalty,
                start.ravel(),
                steps=settings.COMPLETION_STEPS,
                precondition=self._preconditioner(),
                should_stop=should_stop,
            )
            H[self._free, : self._q] = unit_rows(x.reshape(start.shape))
        return Completed(self._Z, losses)

    def _choose_constraints(self) -> Array:
        """Choose the margins and pairs that are nearest to violation, and return the losses."""
        problem = self._problem
        H = self._H
        free = self._free
        t = len(H)
        U = self._responses - H
        losses = np.zeros(t)
        self._thin_H = H[:, : self._q].copy()
        self._thin_responses = self._responses[:, : self._q].copy()

        def nearest(A: Array, limits: Array, weights: Array) -> tuple[Pattern, Array]:
            """For A_j . h_i <= limit_j: a pattern, and its excesses. They are added to `losses`."""
            flat = top_entries(A, H, limits, settings.COMPLETION_SPARE, np.zeros(0, int))
            j, i = np.divmod(flat, t)
            pattern = Pattern(t, flat[(free[j] | free[i]) & (i != j) & (weights[j] > 0)])
            excess = pattern.products(A, H) - pattern.spread(limits)
            costs = np.maximum(excess, 0) * pattern.spread(weights)
            own = np.zeros(t)
            np.maximum.at(own, pattern.rows, costs)
            losses[:] += free * (own + np.bincount(pattern.columns, costs, t))
            return pattern, excess

        pattern, excess = nearest(U, np.where(free, row_dots(U, H), self._allowed), problem.f)
        # What the columns past q add to a margin does not change, and goes into its constant.
        thin_U = self._thin_responses - self._thin_H
        constant = excess - pattern.products(thin_U, self._thin_H)
        constant += pattern.spread(free * row_dots(thin_U, self._thin_H))
        self._apart = np.maximum(1 - pattern.products(self._thin_H, self._thin_H), 0)
        self._margins = _Constraints(pattern, constant, 1 / (self._apart + settings.CLOSE_CODES))
        self._pairs = None
        if not problem.relaxed and least_product(H, settings.NEAR_ZERO) < settings.NEAR_ZERO:
            pattern, excess = nearest(-H, np.zeros(t), np.full(t, problem.f.mean()))
            self._pairs = _Constraints(pattern, np.zeros(len(excess)), np.ones(len(excess)))
        scores = H[self._labelled] @ self._V.T
        losses[self._labelled] += self._w * problem.second_loss.values(scores, self._Y)
        return losses

    def _penalty(self, x: Array) -> tuple[float, Array]:
        """The squared violations at the free codes x, once normalised, and their gradient."""
        H = self._thin_H
        free = self._free
        strictness = self._strictness
        X = x.reshape(-1, self._q)
        inverse_lengths = row_dots(X, X)[:, None] ** -0.5
        X = X * inverse_lengths
        H[free] = X

        U = self._thin_responses - H
        own = self._margins.pattern.spread(free * row_dots(U, H))
        shift = strictness * self._apart - own
        value, in_U, gradient, in_shift = self._margins.penalty(shift, U, H)
        gradient -= in_U + in_shift[:, None] * (U - H)

        if self._pairs is not None:
            shift = np.full(1, strictness / settings.PAIR_STRICTNESS)
            more, in_A, in_B, _ = self._pairs.penalty(shift, -H, H)
            value += more
            gradient = gradient + in_B - in_A

        V = self._V[:, : self._q]
        Y = self._Y
        scores = H[self._labelled] @ V.T
        leads = scores - row_dots(scores, Y)[:, None] + self._problem.second_loss.margin
        short = np.maximum(leads + strictness, 0) * (1 - Y)
        gradient[self._labelled] += (short - short.sum(axis=1, keepdims=True) * Y) @ V
        value += float(np.vdot(short, short)) / 2

        gradient = gradient[free]
        gradient -= row_dots(gradient, X)[:, None] * X
        return value, (gradient * inverse_lengths).ravel()

    def _preconditioner(self) -> Callable[[Array], Array]:
        """One block for every code. A margin's gradient is some u_j, or a difference of codes."""
        H = self._thin_H
        q = self._q
        U = self._thin_responses - row_dots(self._thin_responses, H)[:, None] * H
        block = (U.T @ U + (H - H.mean(axis=0)).T @ H) / len(H)
        inverse = (
            np.linalg.inv(block + settings.COMPLETION_RIDGE * np.eye(q)) * settings.CLOSE_CODES
        )
        return lambda gradient: (gradient.reshape(-1, q) @ inverse).ravel()
