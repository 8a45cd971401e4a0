"""What the objective of problem (20) is made of, and the witnesses of its two bounds.

Both witnesses refer to N/k = HH', whose diagonal is 1.
"""

import math
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np
from scipy import sparse

from cvx2.core.errors import InputError
from cvx2.core.problem import KernelProblem
from cvx2.numerics.arrays import Array, Matrix, Sparse, frozen
from cvx2.numerics.ball import Ball
from cvx2.two_layer.losses import HINGE, LOSSES, Loss
from cvx2.two_layer.prior import GraphPrior, Prior


class Primal(NamedTuple):
    """A feasible point: N = k HH', first-layer responses XW (or KW), and scores B = HV'."""

    H: Array  #: t x p, unit rows, HH' >= 0
    W: Array  #: n x p on X's columns, or t x p on K's
    V: Array  #: m x p


class Dual(NamedTuple):
    """Multipliers that prove a lower bound."""

    Omega: Matrix  #: t x t, stochastic, sparse: the first layer's
    Lambda: Array  #: l x m, stochastic unless the loss is squared: the second layer's
    P: Matrix  #: t x t, symmetric, nonnegative, sparse: for N >= 0
    y: Array  #: t: for diag N = k


def has_target(y: Array) -> Array:
    """The mask of the labelled points, for a vector of classes or a matrix of real targets."""
    return y >= 0 if y.ndim == 1 else ~np.isnan(y[:, 0])


class Terms(KernelProblem[Primal, Dual]):
    """The data and the weights of a `Problem`, which are all that the bounds need."""

    relaxed: ClassVar[bool] = False  # whether N >= 0 is dropped
    y: Array
    beta: float
    gamma: float
    k: int
    n_classes: int
    loss: str = HINGE
    sample_weight: Array | None = None
    class_weight: Array | None = None
    affinity: Sparse | None = None

    @property
    def a(self) -> float:
        """alpha/k. The value for (alpha, beta, k) is the value for (a, b, 1)."""
        return self.alpha / self.k

    @property
    def b(self) -> float:
        """beta/k."""
        return self.beta / self.k

    @cached_property
    def labelled(self) -> Array:
        """The indices of the l labelled points, ascending."""
        return frozen(np.flatnonzero(has_target(self.y)))

    @cached_property
    def Y(self) -> Array:
        """The l x m targets of those points: real, or their labels made one-hot."""
        y = self.y[self.labelled]
        if self.second_loss.takes_classes:
            y = (y[:, None] == np.arange(self.n_classes)).astype(float)
        return frozen(y)

    @cached_property
    def target_size(self) -> float:
        """The root mean square length of Y's rows, or 1 if that is 0. For labels it is 1."""
        return math.sqrt(np.vdot(self.Y, self.Y) / len(self.Y)) or 1.0

    @property
    def labels(self) -> Array:
        """The class labels y. It raises `InputError` if the problem has real targets."""
        if not self.second_loss.takes_classes:
            raise InputError("this needs classes, and the problem has real targets")
        return self.y

    @property
    def second_loss(self) -> Loss:
        return LOSSES[self.loss]

    @cached_property
    def always_active(self) -> Array:
        """The mask of the labelled points' scores that always have a cost."""
        return self.second_loss.always_active(self.Y)

    @cached_property
    def f(self) -> Array:
        """Each point's weight in the first layer."""
        return frozen(np.ones(self.t)) if self.sample_weight is None else self.sample_weight

    @cached_property
    def w(self) -> Array:
        """Each labelled point's weight in the second: f times its class's, rounded to a double."""
        w = self.f[self.labelled]
        return frozen(w if self.class_weight is None else w * (self.Y @ self.class_weight))

    @cached_property
    def is_weighted(self) -> bool:
        """Whether any f or w differs from 1, so that a product with it is rounded."""
        return bool((self.f != 1).any() or (self.w != 1).any())

    @cached_property
    def prior(self) -> Prior:
        return Prior() if self.affinity is None else GraphPrior(self.affinity)

    @cached_property
    def level(self) -> Ball:
        """f + A+ 1: what F loses with each entry of diag N/k, margins aside. In (20) it is 1."""
        return self.prior.level(self.f)

    @cached_property
    def first_cost(self) -> float:
        """The largest weight that the first layer and the prior together put on one point."""
        apart = 0.0 if self.prior.apart is None else self.prior.apart.sum(axis=1)
        return float((self.level.mid + apart).max())

    def trivial(self) -> tuple[Primal, Dual]:
        """Return the point N = k 11' with no weights, and multipliers that prove the bound 0."""
        return self._trivial

    @cached_property
    def _trivial(self) -> tuple[Primal, Dual]:
        """The result of `trivial`, cached because each check of a witness's shape asks for it."""
        t = self.t
        primal = Primal(np.ones((t, 1)), self.no_weights(1), np.zeros((self.n_classes, 1)))
        identity = sparse.csr_array((np.ones(t), np.arange(t), np.arange(t + 1)), (t, t))
        P = sparse.csr_array((t, t)) if self.prior.apart is None else self.prior.apart.copy()
        dual = Dual(identity, self.Y, P, self.level.mid.copy())
        return Primal(*map(frozen, primal)), Dual(*map(frozen, dual))
