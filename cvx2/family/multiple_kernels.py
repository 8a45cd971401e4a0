"""Multiple kernel learning: the problem, its certificate and its solver."""

import math
from typing import Any, NamedTuple

import numpy as np

from cvx2.arrays import EPS, Array
from cvx2.errors import InputError
from cvx2.family.base import (
    Candidates,
    Problem,
    choice,
    require_entries,
    shape_of,
    signs,
    targets,
    weight,
)
from cvx2.numerics.barrier import central_path, smooth_hinge
from cvx2.numerics.spectral import is_positive_definite, validated_kernel
from cvx2.validation import real_matrix

_SNAP = 0.01  # a weight this near to 0 or 1 is also tried there


class Combination(NamedTuple):
    mu: Array  # a weight for each kernel
    c: Array  # the function is sum_j mu_j k_j(x)'c


class MultipleKernelProblem(Problem):
    """For t x t kernels K_j = F_j F_j', minimise over v_j and 0 <= mu <= 1:

        L(sum_j F_j v_j) + (beta/2) sum_j |v_j|^2/mu_j + gamma 1'mu

    L is half the squared error, or the hinge loss for y of -1 and 1. The talk leaves the penalty
    on mu open; with gamma = 0, mu = 1 is always optimal. `primal` is (mu, c), for which
    v_j = mu_j F_j'c, and `dual` is a vector that equals beta c at the optimum.
    """

    MAX_POINTS = 4000
    kernels: Array
    y: Array
    loss: str
    beta: float
    gamma: float

    def __init__(
        self, kernels: Any, y: Any, *, loss: str = "squared", beta: float = 1.0, gamma: float = 1.0
    ) -> None:
        shapes = [shape_of(K) for K in kernels] if shape_of(kernels) else []
        if not shapes or not all(shapes) or len({shape[0] for shape in shapes}) > 1:
            raise InputError("kernels must be a list of one or more t x t matrices of one size")
        t = shapes[0][0]
        self._require_kernels(len(shapes), t)
        self._set(t=t, loss=choice("loss", loss, ("squared", "hinge")), beta=weight("beta", beta))
        self._set(gamma=0.0 if np.ndim(gamma) == 0 and gamma == 0 else weight("gamma", gamma))
        self._set(y=signs(y, t) if loss == "hinge" else targets(y, t))
        checked = [_checked(f"kernels[{j}]", K) for j, K in enumerate(kernels)]
        self._set(kernels=np.array(checked))

    @classmethod
    def _require_kernels(cls, count: int, t: int) -> None:
        cls._require_size(t)
        require_entries("the stack of kernels", (count, t, t), "use fewer points or kernels")

    def _trivial(self) -> tuple[Combination, Array]:
        return Combination(np.zeros(len(self.kernels)), np.zeros(self.t)), np.zeros(self.t)

    def _feasible(self, primal: Combination) -> Combination:
        return Combination(np.clip(primal.mu, 0, 1), primal.c)

    def _objective(self, primal: Combination) -> float:
        f, y = primal.mu @ (self.kernels @ primal.c), self.y
        loss = np.maximum(1 - y * f, 0) if self.loss == "hinge" else (f - y) ** 2 / 2
        return float(loss.sum() + self.beta * abs(primal.c @ f) / 2 + self.gamma * primal.mu.sum())

    def _bound(self, c: Array) -> float:
        if self.loss == "hinge":
            c = self.y * np.clip(self.y * c, 0, 1)
        excess = self.kernels @ c @ c / (2 * self.beta) - self.gamma
        return float(c @ self.y - (self.loss == "squared") * (c @ c) / 2 - excess.clip(0).sum())


def _checked(name: str, K: Any) -> Array:
    """A kernel as `validated_kernel` gives it. No factor is needed, so Cholesky is tried first."""
    if isinstance(K, np.ndarray) and K.dtype == np.float64 and K.shape == (len(K),) * 2:
        K = real_matrix(name, K)
        rounding = len(K) * EPS * np.abs(K).max()
        symmetric = (K + K.T) / 2
        shifted = symmetric + rounding * np.eye(len(K))
        if np.abs(K - symmetric).max() <= rounding and is_positive_definite(shifted):
            return symmetric
    return validated_kernel(name, K)[0]


class _Barrier:
    """Minus the dual, with each (c'K_j c/(2 beta) - gamma)+ smoothed. Its slope is mu_j."""

    def __init__(self, problem: MultipleKernelProblem) -> None:
        self.problem, self.hinge = problem, problem.loss == "hinge"

    def excess(self, c: Array) -> tuple[Array, Array]:
        """The arguments of the (.)+, and their gradients in rows."""
        gradients = self.problem.kernels @ c / self.problem.beta
        return gradients @ c / 2 - self.problem.gamma, gradients

    def value(self, c: Array, mu: float) -> float:
        b = self.problem.y * c
        if self.hinge and not 0 < b.min() <= b.max() < 1:
            return math.inf
        own = -mu * np.log(b * (1 - b)).sum() if self.hinge else c @ c / 2
        return float(own - b.sum()) + smooth_hinge(self.excess(c)[0], mu).value

    def derivatives(self, c: Array, mu: float) -> tuple[Array, Array, Array]:
        problem, (q, dq) = self.problem, self.excess(c)
        y, smooth = problem.y, smooth_hinge(q, mu)
        H = np.tensordot(smooth.slope / problem.beta, problem.kernels, 1)
        H += (dq.T * smooth.curvature) @ dq
        gradient, drift = smooth.slope @ dq - y, smooth.drift @ dq
        if not self.hinge:
            H.flat[:: len(H) + 1] += 1
            return gradient + c, H, drift
        b = y * c
        box = y * (1 / (1 - b) - 1 / b)
        H.flat[:: len(H) + 1] += mu * (b**-2 + (1 - b) ** -2)
        return gradient + mu * box, H, drift + box


def candidates(problem: MultipleKernelProblem, tol: float) -> Candidates:
    """Follow the central path of the dual, which unlike a search on mu needs no inner solves."""
    barrier, y = _Barrier(problem), problem.y
    start, mu = (y / 2, 0.1) if barrier.hinge else (0 * y, y @ y / 20 / len(problem.kernels))
    for centre in central_path(barrier, start, mu):
        if centre is None:
            yield None
            continue
        (q, dq), c = barrier.excess(centre.x), centre.x + centre.step
        smooth = smooth_hinge(q, centre.mu)
        weights = smooth.slope + smooth.curvature * (dq @ centre.step)
        snapped = np.where(np.minimum(weights, 1 - weights) < _SNAP, weights.round(), weights)
        options = [problem._feasible(Combination(w, c / problem.beta)) for w in (snapped, weights)]
        yield min(options, key=problem._objective), c
    return None
