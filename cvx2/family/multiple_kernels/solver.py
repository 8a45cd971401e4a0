"""The solver of multiple kernel learning: a barrier method on the dual."""

import math

import numpy as np

from cvx2.core.solving import Best, Candidates
from cvx2.family.multiple_kernels.problem import Combination, MultipleKernelProblem
from cvx2.numerics.arrays import Array
from cvx2.numerics.barrier import central_path, smooth_hinge
from cvx2.numerics.factors import LONGEST, shrinkage

_SNAP = 0.01  # a weight this near to 0 or 1 is also tried at exactly 0 or 1


class _Barrier:
    """The negated dual objective, with each term (c'K_j c/(2 beta) - gamma)+ smoothed.

    The slope of the smoothed term j is the kernel weight mu_j.
    """

    def __init__(self, problem: MultipleKernelProblem) -> None:
        self.problem = problem
        self.hinge = problem.loss == "hinge"
        # Sort the kernels by trace, so that not even rounding depends on their given order.
        self.order = np.argsort(problem.kernels.trace(axis1=1, axis2=2), kind="stable")
        self.kernels = problem.kernels[self.order]

    def excess(self, c: Array) -> tuple[Array, Array]:
        """The arguments of the (.)+, and their gradients in rows."""
        gradients = self.kernels @ c / self.problem.beta
        return gradients @ c / 2 - self.problem.gamma, gradients

    def value(self, c: Array, mu: float) -> float:
        b = self.problem.y * c
        if self.hinge and not 0 < b.min() <= b.max() < 1:
            return math.inf
        own = -mu * np.log(b * (1 - b)).sum() if self.hinge else c @ c / 2
        return float(own - b.sum()) + smooth_hinge(self.excess(c)[0], mu).value

    def derivatives(self, c: Array, mu: float) -> tuple[Array, Array, Array]:
        problem = self.problem
        q, dq = self.excess(c)
        y = problem.y
        smooth = smooth_hinge(q, mu)
        H = np.tensordot(smooth.slope / problem.beta, self.kernels, 1)
        H += (dq.T * smooth.curvature) @ dq
        gradient = smooth.slope @ dq - y
        drift = smooth.drift @ dq
        if not self.hinge:
            H.flat[:: len(H) + 1] += 1
            return gradient + c, H, drift
        b = y * c
        box = y * (1 / (1 - b) - 1 / b)
        H.flat[:: len(H) + 1] += mu * (b**-2 + (1 - b) ** -2)
        return gradient + mu * box, H, drift + box


def candidates(problem: MultipleKernelProblem, best: Best) -> Candidates:
    """Follow the central path of the dual, which unlike a search on mu needs no inner solves."""
    barrier = _Barrier(problem)
    y = problem.y
    shrink = np.max([shrinkage(K, problem.beta, LONGEST) for K in problem.each], axis=0)
    start, mu = (
        (y / 2 / shrink, 0.1) if barrier.hinge else (0 * y, y @ y / 20 / len(problem.kernels))
    )
    for centre in central_path(barrier, start, mu):
        if centre is None:
            yield None
            continue
        q, dq = barrier.excess(centre.x)
        c = centre.x + centre.step
        smooth = smooth_hinge(q, centre.mu)
        weights = (smooth.slope + smooth.curvature * (dq @ centre.step))[barrier.order.argsort()]
        snapped = np.where(np.minimum(weights, 1 - weights) < _SNAP, weights.round(), weights)
        options = [
            problem.upper_bound(Combination(w, c / problem.beta)) for w in (snapped, weights)
        ]
        yield min(options, key=lambda pair: pair[0])[1], c
    return None
