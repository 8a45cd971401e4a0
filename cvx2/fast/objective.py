"""The objective that every first-order method minimises, in the factors Z = [H; W; V].

N/k = HH', and W is in the basis of R. Each max is smoothed about its multipliers, as in the
method of multipliers, so that the smoothing leaves no bias once those have converged.
"""

from bisect import bisect
from collections.abc import Callable
from typing import cast

import numpy as np

from cvx2.fast.lists import Lists, leaders, positions
from cvx2.numerics.arrays import Array, Sparse, row_dots, scaled_rows
from cvx2.two_layer.coordinates import Coordinates

_SPARE, _POOL = 6, 32  # a point's candidates beyond those that it needs: listed, and in its pool
_FULL_MOVE = 1 / 30  # the mass that a row must move to have the whole of sigma
_SOFTEST = 0.01  # of the first sigma
_STRETCHES = [0.0, *np.geomspace(1e-5, 1.0, 31).tolist()]


class SmoothedLoss:
    """sum_j max_i u_j.(h_i - h_j) + (a/2)|W|^2 + gamma (second loss + (b/2)|V|^2).

    U = RW - H. Row j's max becomes the maximum over the simplex of
    <o, M_j> - |o - Omega_j|^2/(2 sigma_j), and only its candidate list takes part. For a row
    of large norm, u_j and the simplex are scaled as `Coordinates` says. Z may be in single precision, but the
    multipliers never are: most of a row can be its own entry, and the rest is what counts.
    A problem's weights multiply each smoothed max, and its prior is added.
    """

    def __init__(self, space: Coordinates, Omega: Sparse, Lambda: Array, sigma: float) -> None:
        self.space, self.problem, self.factor = space, space.problem, space.factor
        self.sigma, self._least_sigma = sigma, _SOFTEST * min(1.0, sigma)
        self.pooled, self._pool = False, cast(Lists | None, None)
        masses, t = space.masses(Omega).sorted_indices(), self.problem.t
        held = positions(masses)
        self._use(Lists(t, np.union1d(held, np.arange(t) * (t + 1))))
        self.O = self._centre = self.lists.placed(held, masses.data)
        self.L = self.Lambda = Lambda
        self.recentre()
        self._used = self.O > 0
        if not self.moved.any():
            self._softness[:] = 1.0

    @property
    def Omega(self) -> Sparse:
        return self.space.stochastic(self._masses)

    @property
    def moved(self) -> Array:
        """The mass that each row of `O` has on other points."""
        return self.space.weight - self.O[self._own]

    def _U(self, H: Array, W: Array) -> Array:
        return self.factor.times(W) - self.space.own(H)

    def _moves(self, H: Array) -> Array:
        """sum_i Omega_ji (h_i - h_j) for each j, in the search's units."""
        moves = self._masses @ H - self.space.weighted(H)
        return moves if self.problem.sample_weight is None else scaled_rows(moves, self.problem.f)

    def _use(self, lists: Lists) -> None:
        self.lists, self._own = lists, (lists.rows == lists.columns).nonzero()[0]
        self._f = None if self.problem.sample_weight is None else lists.spread(self.problem.f)

    def refresh(self, Z: Array, *, anew: bool = True) -> None:
        """Choose each point's candidates at Z: those used lately, then the largest margins.

        If it is `pooled`, only a choice `anew` looks at all pairs, and keeps a pool for the others.
        """
        H, W, _ = self.space.split(Z)
        U, old, weight = self._U(H, W), self.lists, self.space.weight
        self.sigmas = self.sigma * self._softness
        target = self._centre + old.spread(self.sigmas) * old.products(U, H)
        O = old.project(target, weight, self.O)
        floor = old.sums(O * (target - O)) / (self.sigmas * weight)
        keep = self._used | (O > 0) | (self._centre > 0)
        keep[self._own] = True
        kept = old.flat[keep]
        if self.pooled and (anew or self._pool is None):
            self._pool = Lists(len(H), leaders(U, H, floor, _POOL, kept))
        choose = self._pool.leaders if self.pooled and self._pool else leaders
        self._use(Lists(len(H), choose(U, H, floor, _SPARE, kept)))
        self._centre, self.O = self.lists.placed(kept, np.array([self._centre[keep], O[keep]]))
        self._used, self._sharpness = self.O > 0, self.lists.spread(self.sigmas)

    def __call__(self, Z: Array) -> tuple[float, Array]:
        """The value and the gradient in Z. Leaves the maximisers in `O` (as lists) and `L`."""
        problem, space = self.problem, self.space
        a, b, gamma, labelled = problem.a, problem.b, problem.gamma, problem.labelled
        H, W, V = self.space.split(Z)
        gradient = np.empty_like(Z)
        gH, gW, gV = self.space.split(gradient)

        self.U = U = self._U(H, W)
        self._products = products = self.lists.products(U, H)
        target = self._centre + self._sharpness * products
        self.O = O = self.lists.project(target, space.weight, self.O)
        self._used |= O > 0
        step, pull = O - self._centre, O.copy()
        pull[self._own] -= space.weight
        resistance = step / self._sharpness
        if self._f is not None:
            pull, resistance = pull * self._f, resistance * self._f
        value = pull @ products - step @ resistance / 2 + a / 2 * np.vdot(W, W)
        gU, through_H = self.lists.multiply(pull, H, U)
        np.subtract(through_H, space.own(gU), out=gH)
        np.add(self.factor.transposed_times(gU), a * W, out=gW)
        value += problem.prior.add_product(H, 2.0, gH)
        H_labelled = H.take(labelled, axis=0)
        second, self.L = problem.second_loss.smoothed(
            H_labelled @ V.T, problem.Y, self.Lambda, self.sigma
        )
        value += gamma * (problem.w @ second + b / 2 * float(np.vdot(V, V)))
        gB = scaled_rows(self.L - problem.Y, gamma * problem.w).astype(Z.dtype, copy=False)
        gH[labelled] += gB @ V
        np.add(gB.T @ H_labelled, gamma * b * V, out=gV)
        return float(value), gradient

    def recentre(self) -> None:
        """Move the centres to the maximisers at the point last evaluated.

        With few labels most rows move a thousandth of their mass, and a step of full size would
        drown that in noise. So sigma_j is in proportion to what the row moves, plus the mean.
        """
        self._centre, self.Lambda, self._masses = self.O, self.L, self.lists.sparse(self.O)
        moved = np.clip(self.moved, 0, 1)
        self._softness: Array = np.clip((moved + moved.mean()) / _FULL_MOVE, 1e-4, 1)

    def averaged(self, Z: Array) -> float:
        """The objective with each max replaced by its average under the centres."""
        problem = self.problem
        H, W, V = self.space.split(Z.astype(float, copy=False))
        first = float(np.vdot(self._U(H, W), self._moves(H)))
        second = problem.second_loss.averaged(H[problem.labelled] @ V.T, problem.Y, self.Lambda)
        weights = problem.a * np.vdot(W, W) + problem.gamma * problem.b * np.vdot(V, V)
        first += problem.prior.value(H).mid
        return float(first + problem.gamma * (problem.w @ second) + weights / 2)

    def stretched(self, Z: Array) -> tuple[Array, float]:
        """Z with the W and V that are best among their multiples, and its objective on the lists.

        Z is the point last evaluated. Multiplying W by 1 + e turns a margin M_ji into
        (1 + e) M_ji - e (1 - N_ij), so a small e removes the many tiny violations of a large t.
        """
        problem, lists = self.problem, self.lists
        H, W, V = self.space.split(Z := Z.astype(float))
        margins = self._products - lists.spread(self._products[self._own])
        j, i, margins = (x[margins > 0] for x in (lists.rows, lists.columns, margins))
        apart = (1 - row_dots(H[j], H[i])) / self.space.shrink[j]
        rows, starts = np.unique(j, return_index=True)
        f, B = (self.space.weight * problem.f)[rows], H[problem.labelled] @ V.T
        in_W, in_V = problem.a / 2 * np.vdot(W, W), problem.b / 2 * np.vdot(V, V)

        def first(e: float) -> float:
            losses = np.maximum.reduceat((1 + e) * margins - e * apart, starts) if len(j) else f
            return f @ np.maximum(losses, 0) + in_W * (1 + e) ** 2

        def second(e: float) -> float:
            losses = problem.second_loss.values((1 + e) * B, problem.Y)
            return problem.w @ losses + in_V * (1 + e) ** 2

        for_W, for_V = _best_stretch(first), _best_stretch(second)
        W *= 1 + for_W
        V *= 1 + for_V
        return Z, float(first(for_W) + problem.gamma * second(for_V) + problem.prior.value(H).mid)

    def sharpen(self, factor: float) -> None:
        """Multiply sigma. That shrinks the violations, and makes the multipliers noisier."""
        self.sigma = float(np.clip(self.sigma * factor, self._least_sigma, 1e6))

    def columns(self, directions: Array) -> Array:
        """New columns of Z: for a direction v of H, W gets A'v/a and V gets C'v/b.

        With these, and no other choice, the objective changes at the rate -v'Sv.
        """
        problem = self.problem
        W = -self.factor.transposed_times(self._moves(directions)) / problem.a
        C = scaled_rows(problem.Y - self.Lambda, problem.w)
        V = C.T @ directions[problem.labelled] / problem.b
        return np.vstack([directions, W, V])


def _best_stretch(cost: Callable[[float], float]) -> float:
    """The cost is convex, so bisection finds where it starts to rise."""
    e = _STRETCHES
    return e[bisect(range(len(e) - 1), 0.0, key=lambda n: cost(e[n + 1]) - cost(e[n]))]
