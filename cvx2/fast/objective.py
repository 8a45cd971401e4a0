"""The objective that every first-order method minimises, in the factors Z = [H; W; V].

N/k = HH', and W is in the basis of R. Each max is smoothed about its multipliers, as in the
method of multipliers, so that the smoothing leaves no bias once those have converged.
"""

import numpy as np

from cvx2.fast.budget import MAX_CANDIDATES
from cvx2.numerics.arrays import Array, Sparse
from cvx2.numerics.neighbours import Lists
from cvx2.numerics.rows import row_dots
from cvx2.numerics.simplex import project_rows
from cvx2.two_layer.space import Space

_SPARE = (16, 96)  # candidates beyond the largest support: least and most


class SmoothedLoss:
    """sum_j max_i u_j.(h_i - h_j) + (a/2)|W|^2 + gamma (second loss + (b/2)|V|^2).

    U = RW - H. Row j's max becomes the maximum over the simplex of
    <o, M_j> - |o - Omega_j|^2/(2 sigma), and only its candidate list takes part. For a long
    point, u_j and the simplex are scaled as `Space` says.
    """

    def __init__(self, space: Space, Omega: Sparse, Lambda: Array, sigma: float) -> None:
        self.space, self.problem, self.factor = space, space.problem, space.factor
        self._masses, self.Lambda = space.masses(Omega), Lambda  # the centres of the smoothing
        self.sigma, self._least_sigma = sigma, min(1.0, sigma)
        self._spare = float(np.clip(self.problem.t**0.5, *_SPARE))

    @property
    def Omega(self) -> Sparse:
        return self.space.stochastic(self._masses)

    def _U(self, H: Array, W: Array) -> Array:
        return self.factor.times(W) - self.space.own(H)

    def _moves(self, H: Array) -> Array:
        """sum_i Omega_ji (h_i - h_j) for each j, in the search's units."""
        return self._masses @ H - self.space.weighted(H)

    def refresh(self, Z: Array) -> None:
        """Choose each point's candidates at Z: Omega's support, then the largest margins.

        Where clusters collapse to a point, margins tie by the hundred, and a short list lets the
        search run into those left out. So the lists grow while that is the main source of error.
        """
        H, W, _ = self.space.split(Z)
        U, before = self._U(H, W), getattr(self, "lists", None)
        width = min(len(H), MAX_CANDIDATES, int(np.diff(self._masses.indptr).max() + self._spare))
        self.lists, self._centre = Lists.largest(U, H, self._masses, width)
        if before is not None:
            products = self.lists.products(U, H)
            true, seen = products.max(axis=1), before.products(U, H).max(axis=1)
            averaged = row_dots(self._centre, products) / self.space.weight
            too_short = (true - seen).sum() > 0.3 * (true - averaged).sum()
            self._spare = float(np.clip(self._spare * (1.5 if too_short else 0.9), *_SPARE))

    def __call__(self, Z: Array) -> tuple[float, Array]:
        """The value and the gradient in Z. Leaves the maximisers in `O` (as lists) and `L`."""
        problem, space = self.problem, self.space
        a, b, gamma, labelled = problem.a, problem.b, problem.gamma, problem.labelled
        H, W, V = self.space.split(Z)
        gradient = np.empty_like(Z)
        gH, gW, gV = self.space.split(gradient)

        self.U = U = self._U(H, W)
        target = self._centre + self.sigma * self.lists.products(U, H)
        self.O = O = project_rows(target, total=space.weight[:, None] if space.shrunk else 1.0)
        gU, OtU = self.lists.multiply(O, H, U)
        gU -= space.weighted(H)
        step = O - self._centre
        value = np.vdot(U, gU) - np.vdot(step, step) / (2 * self.sigma) + a / 2 * np.vdot(W, W)
        np.subtract(OtU, space.weighted(U), out=gH)
        gH -= space.own(gU)
        np.add(self.factor.transposed_times(gU), a * W, out=gW)

        H_labelled = H.take(labelled, axis=0)
        second, self.L = problem.second_loss.smoothed(
            H_labelled @ V.T, problem.Y, self.Lambda, self.sigma
        )
        value += gamma * (second + b / 2 * np.vdot(V, V))
        gB = gamma * (self.L - problem.Y)
        gH[labelled] += gB @ V
        np.add(gB.T @ H_labelled, gamma * b * V, out=gV)
        return float(value), gradient

    def recentre(self) -> None:
        """Move the centres to the maximisers at the point last evaluated. `refresh` must follow."""
        self._masses, self.Lambda = self.lists.sparse(self.O), self.L

    def averaged(self, Z: Array) -> float:
        """The objective with each max replaced by its average under the centres."""
        problem = self.problem
        H, W, V = self.space.split(Z)
        first = np.vdot(self._U(H, W), self._moves(H))
        second = problem.second_loss.averaged(H[problem.labelled] @ V.T, problem.Y, self.Lambda)
        weights = problem.a * np.vdot(W, W) + problem.gamma * problem.b * np.vdot(V, V)
        return float(first + problem.gamma * second + weights / 2)

    def adapt(self, above: float, below: float) -> None:
        """Balance the two parts of the gap: those above and below the `averaged` objective.

        A larger sigma shrinks the first, and makes the multipliers, hence the second, noisier.
        """
        if above > below:
            self.sigma = min(1e6, self.sigma * (1.5 if above > 4 * below else 1.3))
        elif above < 0.05 * below:
            self.sigma = max(self._least_sigma, self.sigma / 1.3)

    def columns(self, directions: Array) -> Array:
        """New columns of Z: for a direction v of H, W gets A'v/a and V gets C'v/b.

        With these, and no other choice, the objective changes at the rate -v'Sv.
        """
        problem = self.problem
        W = -self.factor.transposed_times(self._moves(directions)) / problem.a
        V = (problem.Y - self.Lambda).T @ directions[problem.labelled] / problem.b
        return np.vstack([directions, W, V])
