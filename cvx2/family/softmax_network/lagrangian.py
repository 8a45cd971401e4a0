"""The smoothed objective of the softmax network's relaxation, for Algorithms 1 and 2.

It is that of (20) with another first layer. Point j's margin against point i is

    n log(1 + exp(d/n))  =  max over p of  p d + Ent(p) n

which has a kink where two codes meet. So p gets a proximal term too, about a multiplier whose logit
is u0. With the weight delta on that term, the margin and its maximiser are

    u = (d + delta u0)/(n + delta)      M = (n + delta) softplus(u) - delta softplus(u0)

and p = sigmoid(u). The slope of M is p in d, and Ent(p) in n.

A margin is homogeneous in d and n. So for a row that `Coordinates` shrinks, both are divided.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from cvx2.fast import settings
from cvx2.fast.first_order.lagrangian import Lagrangian
from cvx2.fast.first_order.pattern import Pattern
from cvx2.fast.first_order.smoothed_loss import SmoothedLoss
from cvx2.fast.first_order.start import Iterate
from cvx2.numerics.arrays import Array, row_dots
from cvx2.two_layer.coordinates import Coordinates
from cvx2.two_layer.terms import Primal

_SPARE = 6  # margins that a point has in the pattern, beyond those that it has used lately
_LARGEST_LOGIT = 12.0  # beyond it, p could not come back from 0 or 1 in a few rounds
_DELTA_TIMES_SIGMA = 0.3  # so the two kinds of smoothing shrink together
_SHARED_CURVATURE = 0.3  # of the mean block, added to each, as a point's rivals keep changing


def softplus(u: Array) -> Array:
    """log(1 + exp(u))."""
    return np.maximum(u, 0) + np.log1p(np.exp(-np.abs(u)))


class SmoothedNetworkLoss(SmoothedLoss):
    """Its multipliers are Omega, Lambda and the logits u0, which are kept on the pattern.

    Each evaluation leaves the responses, and d, n, u, p and Ent(p) on the pattern, as attributes.
    """

    def __init__(self, coordinates: Coordinates, start: Iterate) -> None:
        self.u = self.p = np.zeros(coordinates.problem.t)  # the start's Omega is I
        self._u0: Array
        super().__init__(coordinates, start.Omega, start.Lambda, start.sigma)

    @property
    def delta(self) -> float:
        """The weight of p's proximal term."""
        return _DELTA_TIMES_SIGMA / self.sigma

    def choose_pattern(self, Z: Array, *, from_all_pairs: bool = True) -> None:
        """Give each point the margins that it has used lately, and then its largest others."""
        H, W, _ = self.coordinates.split(Z)
        t = len(H)
        products = self.factor.times(W) @ H.T
        n = np.maximum(1 - H @ H.T, 1e-30) / self.coordinates.shrink[:, None]
        logits = (products - products.diagonal()[:, None]) / n
        margins = n * softplus(logits)
        keep = self._used | (self._centre > 0)
        keep[self._diagonal] = True
        kept = self.pattern.flat[keep]
        margins.ravel()[kept] = -1.0  # below every true margin
        spare = min(_SPARE, t)
        others = np.argpartition(margins, -spare, axis=1)[:, -spare:] + t * np.arange(t)[:, None]
        self._set_pattern(Pattern(t, np.union1d(kept, others)))
        u0 = logits.take(self.pattern.flat).clip(-_LARGEST_LOGIT, _LARGEST_LOGIT)
        u0[self.pattern.flat.searchsorted(kept)] = self._u0[keep]
        self._centre, self.O = self.pattern.placed(kept, np.array([self._centre, self.O])[:, keep])
        self._used = self.O > 0
        self.shrink = self.pattern.spread(self.coordinates.shrink)
        self._u0 = u0
        self._softplus_u0 = softplus(u0)

    def _first_layer(self, point: Primal, gradient: Primal) -> float:
        H, W, _ = point
        pattern = self.pattern
        delta = self.delta
        self.responses = self.factor.times(W)
        products = pattern.products(self.responses, H)
        self.d = products - pattern.spread(products[self._diagonal])
        self.n = np.maximum(1 - pattern.products(H, H), 0) / self.shrink
        self.u = (self.d + delta * self._u0) / (self.n + delta)
        smooth = softplus(self.u)
        self.p = np.exp(self.u - smooth)
        self.entropy = smooth - self.p * self.u
        margins = (self.n + delta) * smooth - delta * self._softplus_u0

        self.O = pattern.project(
            self._centre + self.sigma * margins, self.coordinates.weight, self.O
        )
        self._used |= self.O > 0
        step = self.O - self._centre
        in_products = self.O * self.p  # the gradient in `products`
        in_products[self._diagonal] -= pattern.sums(in_products)
        in_responses, through_d = pattern.multiply(in_products, H, self.responses)
        EH, EtH = pattern.multiply(self.O * self.entropy / self.shrink, H, H)
        np.subtract(through_d, EH + EtH, out=gradient.H)
        np.add(self.factor.transposed_times(in_responses), self.problem.a * W, out=gradient.W)
        value = self.O @ margins - step @ step / (2 * self.sigma)
        return float(value + self.problem.a / 2 * np.vdot(W, W))

    def update_multipliers(self) -> None:
        super().update_multipliers()
        self._u0 = self.u.clip(-_LARGEST_LOGIT, _LARGEST_LOGIT)
        self._softplus_u0 = softplus(self._u0)
        self.Q = self.pattern.sparse(self.O * self.p)

    def _moves(self, H: Array) -> Array:
        """As for (20), but with Q = Omega o p in the place of Omega."""
        return self.Q @ H - self.Q.sum(axis=1)[:, None] * H

    def lagrangian_value(self, Z: Array) -> float:
        """Z must be the point at which the multipliers were last updated."""
        problem = self.problem
        H, W, V = self.coordinates.split(Z)
        first = self.O @ (self.p * self.d + self.entropy * self.n)
        second = problem.second_loss.averaged(H[problem.labelled] @ V.T, problem.Y, self.Lambda)
        weights = problem.a * np.vdot(W, W) + problem.gamma * problem.b * np.vdot(V, V)
        return float(first + problem.gamma * second.sum() + weights / 2)


class NetworkLagrangian(Lagrangian):
    """The augmented Lagrangian of (20), with a preconditioner that suits this first layer."""

    loss: SmoothedNetworkLoss

    def prepare(self, Z: Array) -> Callable[[Array], Array]:
        """The preconditioner has a block for each row of H, one for W and one for V."""
        loss = self.loss
        problem = loss.problem
        H, _, V = loss.coordinates.split(Z)
        width = H.shape[1]
        identity = np.eye(width)
        loss.choose_pattern(Z)
        self.split.choose_pattern(H, self.split.rho_over_sigma * loss.sigma)
        self(Z)

        blocks, in_responses = _first_layer_curvature(loss, H)
        c = problem.gamma * problem.second_loss.curvature(loss.L, loss.sigma)
        V = problem.second_loss.relevant(V)
        blocks[problem.labelled] += c[:, None, None] * (V.T @ V)
        # Normalising bends a row's path, by as much as its gradient points along the row.
        bending = np.abs(self._radial) + settings.LEAST_CURVATURE
        blocks += self.split.curvature(H) + bending[:, None, None] * identity
        # A move along the row itself changes nothing, so it gets the block's mean curvature.
        means = np.trace(blocks, axis1=1, axis2=2) / width
        blocks += means[:, None, None] * _outer_products(H)
        H_blocks = np.linalg.inv(blocks + _SHARED_CURVATURE * blocks.mean(axis=0))

        values, W_axes = np.linalg.eigh(in_responses)
        W_scale = 1 / (np.outer(loss.factor.squares, values.clip(0)) + problem.a)
        labelled = H[problem.labelled]
        V_block = np.linalg.inv(labelled.T * c @ labelled + problem.gamma * problem.b * identity)

        def apply(vector: Array) -> Array:
            gH, gW, gV = loss.coordinates.split(vector.reshape(-1, width))
            dH = (H_blocks @ gH[:, :, None])[:, :, 0]
            return np.vstack([dH, ((gW @ W_axes) * W_scale) @ W_axes.T, gV @ V_block]).ravel()

        return apply


def _outer_products(rows: Array) -> Array:
    return rows[:, :, None] * rows[:, None, :]


def _first_layer_curvature(loss: SmoothedNetworkLoss, H: Array) -> tuple[Array, Array]:
    """The Gauss-Newton Hessian in each row of H, and its mean over the points in their responses.

    Each margin with mass adds two squares. The smoothed max adds sigma times that of the margin's
    change, less the mean change in its row. The margin itself adds that of the change in d - u n,
    times Omega p (1 - p)/(n + delta).
    """
    t, width = H.shape
    live = loss.O > 0
    j = loss.pattern.rows[live]
    i = loss.pattern.columns[live]
    O, p, u, entropy, n = (x[live, None] for x in (loss.O, loss.p, loss.u, loss.entropy, loss.n))
    psi = loss.responses[j]
    shrink = loss.shrink[live, None]  # a change in H changes n by this much less
    counts = np.bincount(j, minlength=t)[j, None]
    each = np.arange(len(j))
    by_j = sparse.csr_array((np.ones(len(j)), (j, each)), (t, len(j)))  # sums over each row
    root = np.sqrt(O * p * (1 - p) / (n + loss.delta))

    def in_max(slopes: Array) -> Array:
        return loss.sigma**0.5 * (slopes - (by_j @ slopes)[j] / counts)

    def tangent(slopes: Array, codes: Array) -> Array:
        return (slopes - row_dots(slopes, codes)[:, None] * codes) * (i != j)[:, None]

    # Each row of `roots` is a vector whose outer product goes to the block of its owner.
    roots = np.vstack(
        [
            in_max(tangent(p * psi + entropy / shrink * H[i], H[j])),
            root * tangent(u / shrink * H[i] - psi, H[j]),
            np.sqrt(loss.sigma * (1 - 1 / counts))
            * tangent(p * psi - entropy / shrink * H[j], H[i]),
            root * tangent(psi + u / shrink * H[j], H[i]),
        ]
    )
    owners = np.concatenate([j, j, i, i])
    groups = np.split(roots[owners.argsort()], np.bincount(owners, minlength=t).cumsum()[:-1])
    blocks = np.array([group.T @ group for group in groups]).reshape(t, width, width)
    apart = H[i] - H[j]
    in_responses = np.vstack([in_max(p * apart), root * apart])
    return blocks, in_responses.T @ in_responses / t
