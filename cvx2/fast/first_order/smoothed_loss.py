"""The objective of problem (20) in the factors Z = [H; W; V], with each max made smooth.

N/k is HH', and W is in the basis of the data's factor R. With U = RW - H, the objective is

    sum_j max_i u_j.(h_i - h_j) + (a/2)|W|^2 + gamma (second loss + (b/2)|V|^2)

The terms M_ji under point j's max are its margins. That max is replaced by the largest value of
<o, M_j> - |o - Omega_j|^2/(2 sigma_j) over the simplex, as in the method of multipliers. So the
smoothing leaves no bias once Omega has converged. A larger sigma means less smoothing.
"""

from bisect import bisect
from collections.abc import Callable

import numpy as np

from cvx2.fast import settings
from cvx2.fast.first_order.pattern import Pattern, positions, top_entries
from cvx2.numerics.arrays import Array, Sparse, row_dots, scaled_rows
from cvx2.two_layer.coordinates import Coordinates
from cvx2.two_layer.terms import Primal

_RESCALINGS = [0.0, *np.geomspace(*settings.RESCALINGS).tolist()]


class SmoothedLoss:
    """That function, with its multipliers Omega and Lambda.

    Only the margins in `pattern` take part. Each evaluation leaves its maximisers in `O`, on that
    pattern, and in `L`. They become the multipliers at the next `update_multipliers`.

    A row of large norm is scaled as `Coordinates` says, a problem's weights multiply each max, and
    its prior is added. Z may be in single precision, but the multipliers never are: most of a
    row's mass can be on its own point, and the small rest is what counts.
    """

    def __init__(
        self, coordinates: Coordinates, Omega: Sparse, Lambda: Array, sigma: float
    ) -> None:
        self.coordinates = coordinates
        self.problem = coordinates.problem
        self.factor = coordinates.factor
        self.sigma = sigma
        self._least_sigma = settings.LEAST_SIGMA * min(1.0, sigma)
        self._uses_pool = False
        self._pool: Pattern | None = None
        t = self.problem.t
        masses = coordinates.masses(Omega).sorted_indices()
        given = positions(masses)
        diagonal = np.arange(t) * (t + 1)
        self._set_pattern(Pattern(t, np.union1d(given, diagonal)))
        self.O = self.pattern.placed(given, masses.data)
        self.L = Lambda
        self._centre: Array  # Omega, on the pattern
        self.update_multipliers()
        self._used = self.O > 0  # the entries that have had mass since the pattern was chosen
        if not self.moved.any():
            self._sigma_shares[:] = 1.0

    @property
    def Omega(self) -> Sparse:
        """The first layer's multipliers, as the certificate takes them."""
        return self.coordinates.stochastic(self._masses)

    @property
    def moved(self) -> Array:
        """The mass that each row of `O` has on other points."""
        return self.coordinates.weight - self.O[self._diagonal]

    def _U(self, H: Array, W: Array) -> Array:
        return self.factor.times(W) - self.coordinates.own(H)

    def _moves(self, H: Array) -> Array:
        """For each j, the sum over i of Omega_ji (h_i - h_j), in the scaled coordinates."""
        moves = self._masses @ H - self.coordinates.weighted(H)
        return moves if self.problem.sample_weight is None else scaled_rows(moves, self.problem.f)

    def _set_pattern(self, pattern: Pattern) -> None:
        self.pattern = pattern
        self._diagonal = (pattern.rows == pattern.columns).nonzero()[0]
        self._f = None if self.problem.sample_weight is None else pattern.spread(self.problem.f)

    def use_pool(self) -> None:
        """From now on, a renewal chooses among a pool of entries, and not among all pairs."""
        self._uses_pool = True

    def choose_pattern(self, Z: Array, *, from_all_pairs: bool = True) -> None:
        """Give each point the margins that it has used lately, and then its largest others at Z."""
        H, W, _ = self.coordinates.split(Z)
        U = self._U(H, W)
        old = self.pattern
        weight = self.coordinates.weight
        self.sigmas = self.sigma * self._sigma_shares
        target = self._centre + old.spread(self.sigmas) * old.products(U, H)
        O = old.project(target, weight, self.O)
        threshold = old.sums(O * (target - O)) / (self.sigmas * weight)  # above it, one gets mass
        keep = self._used | (O > 0) | (self._centre > 0)
        keep[self._diagonal] = True
        kept = old.flat[keep]
        if self._uses_pool and (from_all_pairs or self._pool is None):
            self._pool = Pattern(len(H), top_entries(U, H, threshold, settings.POOL, kept))
        choose = top_entries if self._pool is None else self._pool.top_entries
        self._set_pattern(Pattern(len(H), choose(U, H, threshold, settings.SPARE_MARGINS, kept)))
        self._centre, self.O = self.pattern.placed(kept, np.array([self._centre[keep], O[keep]]))
        self._used = self.O > 0
        self._entry_sigmas = self.pattern.spread(self.sigmas)

    def __call__(self, Z: Array) -> tuple[float, Array]:
        """The value, and the gradient in Z."""
        gradient = np.empty_like(Z)
        point = self.coordinates.split(Z)
        value = self._first_layer(point, self.coordinates.split(gradient))
        value += self._second_layer(point, self.coordinates.split(gradient))
        return float(value), gradient

    def _first_layer(self, point: Primal, gradient: Primal) -> float:
        """Its value, with the prior's. It writes the gradient in H and in W.

        Each row's maximiser is a projection onto its simplex.
        """
        problem = self.problem
        coordinates = self.coordinates
        H, W, _ = point
        in_H, in_W, _ = gradient
        self.U = self._U(H, W)
        self._products = self.pattern.products(self.U, H)
        target = self._centre + self._entry_sigmas * self._products
        self.O = self.pattern.project(target, coordinates.weight, self.O)
        self._used |= self.O > 0
        step = self.O - self._centre
        step_over_sigma = step / self._entry_sigmas
        residual = self.O.copy()  # O - I, since each margin has the term -u_j.h_j
        residual[self._diagonal] -= coordinates.weight
        if self._f is not None:
            residual = residual * self._f
            step_over_sigma = step_over_sigma * self._f
        value = residual @ self._products - step @ step_over_sigma / 2
        value += problem.a / 2 * np.vdot(W, W)
        in_U, through_H = self.pattern.multiply(residual, H, self.U)
        np.subtract(through_H, coordinates.own(in_U), out=in_H)
        np.add(self.factor.transposed_times(in_U), problem.a * W, out=in_W)
        return value + problem.prior.add_product(H, 2.0, in_H)

    def _second_layer(self, point: Primal, gradient: Primal) -> float:
        """Its value at the scores B = HV'. It adds to the gradient in H, and writes that in V."""
        problem = self.problem
        H, _, V = point
        in_H, _, in_V = gradient
        gamma = problem.gamma
        H_labelled = H.take(problem.labelled, axis=0)
        B = H_labelled @ V.T
        losses, self.L = problem.second_loss.smoothed(B, problem.Y, self.Lambda, self.sigma)
        in_B = scaled_rows(self.L - problem.Y, gamma * problem.w).astype(H.dtype, copy=False)
        in_H[problem.labelled] += in_B @ V
        np.add(in_B.T @ H_labelled, gamma * problem.b * V, out=in_V)
        return gamma * (problem.w @ losses + problem.b / 2 * float(np.vdot(V, V)))

    def update_multipliers(self) -> None:
        """Set Omega and Lambda to the maximisers at the point that was last evaluated.

        With few labels, most rows move a thousandth of their mass, and a step of full size would
        drown that in noise. So sigma_j is proportional to what row j moves, plus the mean of that.
        """
        self._centre = self.O
        self._masses = self.pattern.sparse(self.O)
        self.Lambda: Array = self.L
        moved = np.clip(self.moved, 0, 1)
        shares = (moved + moved.mean()) / settings.FULL_MOVE
        self._sigma_shares: Array = np.clip(shares, settings.LEAST_ROW_SIGMA, 1)

    def scale_sigma(self, factor: float) -> None:
        """Multiply sigma. A larger one gives smaller violations and noisier multipliers."""
        self.sigma = float(np.clip(self.sigma * factor, self._least_sigma, settings.LARGEST_SIGMA))

    def lagrangian_value(self, Z: Array) -> float:
        """The objective with each max replaced by its average under the multipliers."""
        problem = self.problem
        H, W, V = self.coordinates.split(Z.astype(float, copy=False))
        first = float(np.vdot(self._U(H, W), self._moves(H)))
        first += problem.prior.value(H).mid
        second = problem.second_loss.averaged(H[problem.labelled] @ V.T, problem.Y, self.Lambda)
        weights = problem.a * np.vdot(W, W) + problem.gamma * problem.b * np.vdot(V, V)
        return float(first + problem.gamma * (problem.w @ second) + weights / 2)

    def rescale_weights(self, Z: Array) -> tuple[Array, float]:
        """Z with the best multiples of its W and V, and an estimate of its objective.

        Z must be the point that was last evaluated. Multiplying W by 1 + e turns a margin M_ji
        into (1 + e) M_ji - e (1 - N_ij), so a small e removes many tiny violations at once.
        """
        problem = self.problem
        pattern = self.pattern
        Z = Z.astype(float)
        H, W, V = self.coordinates.split(Z)
        margins = self._products - pattern.spread(self._products[self._diagonal])
        violated = margins > 0
        margins = margins[violated]
        j = pattern.rows[violated]
        i = pattern.columns[violated]
        apart = (1 - row_dots(H[j], H[i])) / self.coordinates.shrink[j]
        rows, starts = np.unique(j, return_index=True)
        f = (self.coordinates.weight * problem.f)[rows]
        B = H[problem.labelled] @ V.T
        W_cost = problem.a / 2 * np.vdot(W, W)
        V_cost = problem.b / 2 * np.vdot(V, V)

        def first(e: float) -> float:
            if not len(j):
                return W_cost * (1 + e) ** 2
            losses = np.maximum.reduceat((1 + e) * margins - e * apart, starts)
            return f @ np.maximum(losses, 0) + W_cost * (1 + e) ** 2

        def second(e: float) -> float:
            losses = problem.second_loss.values((1 + e) * B, problem.Y)
            return problem.w @ losses + V_cost * (1 + e) ** 2

        for_W = _best_rescaling(first)
        for_V = _best_rescaling(second)
        W *= 1 + for_W
        V *= 1 + for_V
        return Z, float(first(for_W) + problem.gamma * second(for_V) + problem.prior.value(H).mid)

    def columns(self, directions: Array) -> Array:
        """New columns of Z. For a direction v of H, W gets A'v/a and V gets C'v/b.

        Here A = (I - Omega)'R and C = Y - Lambda. With these weights, and no others, the
        objective changes at the rate -v'Sv, for the S of `Slack`. Appendix A of the paper allows
        others, which is an erratum.
        """
        problem = self.problem
        W = -self.factor.transposed_times(self._moves(directions)) / problem.a
        C = scaled_rows(problem.Y - self.Lambda, problem.w)
        V = C.T @ directions[problem.labelled] / problem.b
        return np.vstack([directions, W, V])


def _best_rescaling(cost: Callable[[float], float]) -> float:
    """The e with the least cost. The cost is convex, so bisection finds where it starts to rise."""
    e = _RESCALINGS
    return e[bisect(range(len(e) - 1), 0.0, key=lambda n: cost(e[n + 1]) - cost(e[n]))]
