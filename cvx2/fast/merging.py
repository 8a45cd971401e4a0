"""Equal points with equal labels, solved as one point with their weights added.

The copies share its code. Multipliers on it are divided among them by weight, which proves the
same bound.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from cvx2.core.solving import Best, Incumbent
from cvx2.core.status import Ending, Status
from cvx2.fast.search import Steps
from cvx2.fast.tuning import Tuning
from cvx2.numerics.arrays import Array, dense
from cvx2.numerics.data import Features, Kernel
from cvx2.numerics.margins import completed
from cvx2.two_layer.problem import Problem
from cvx2.two_layer.slack import DENSE_ORDER
from cvx2.two_layer.terms import Dual, Primal


class Merger(NamedTuple):
    whole: Problem
    part: Problem
    kept: Array  # the points of `whole` that stand for those of `part`
    group: Array  # for each point of `whole`, its point in `part`

    def primal(self, found: Primal) -> Primal:
        H, W, V = found
        if self.whole.X is None:
            W = np.zeros((self.whole.t, H.shape[1]))
            W[self.kept] = found.W
        return Primal(H[self.group], W, V)

    def dual(self, found: Dual) -> Dual:
        whole, part, group = self.whole, self.part, self.group
        shares = whole.f / part.f[group]
        Omega, P = (dense(M)[np.ix_(group, group)] * shares for M in (found.Omega, found.P))
        Omega = completed(Omega * (group[:, None] != group), np.eye(whole.t))
        Lambda = found.Lambda[np.searchsorted(part.labelled, group[whole.labelled])]
        P = sparse.csr_array(P * shares[:, None])
        return Dual(sparse.csr_array(Omega), Lambda, P, shares * found.y[group])

    def steps(self, best: Best, solver: Callable[[Problem, Best], Steps]) -> Steps:
        """The solver's iterations on `part`, with their results certified for `whole`."""
        inner = Incumbent(self.part, best.monitor)
        offered: tuple[object, object] = None, None
        inner.start()
        iterations, ending = solver(self.part, inner), Ending(Status.STALLED)

        def offer() -> None:
            nonlocal offered
            if inner.dual is not offered[1]:
                best.offer(None, self.dual(inner.dual))
            if inner.primal is not offered[0]:
                best.offer(self.primal(inner.primal), None)
            offered = inner.primal, inner.dual

        try:
            while inner.bracket.gap > best.tol / 10:  # past that, the points were not quite equal
                phase = next(iterations)
                offer()
                yield phase
        except StopIteration as end:
            ending = end.value
        finally:
            iterations.close()
            offer()
        if best.bracket.gap > max(best.tol, 2 * inner.bracket.gap) and not best.monitor.reason:
            ending = yield from solver(self.whole, best)
        return ending


def merger(problem: Problem, tuning: Tuning) -> Merger | None:
    """None unless it would pay. A prior tells equal points apart."""
    t, M = problem.t, problem.data.matrix
    if t > DENSE_ORDER or np.any(problem.prior.joined) or not problem.f.all():
        return None
    K = M if problem.X is None else dense(M @ M.T)
    same = np.abs(K.diagonal()[:, None] + K.diagonal() - 2 * K) <= tuning.same * problem.a
    targets = np.unique(np.nan_to_num(problem.y, nan=np.inf), axis=0, return_inverse=True)[1]
    same &= targets[:, None] == targets
    kept, group = np.unique(same.argmax(axis=1), return_inverse=True)
    if len(kept) > tuning.worth_merging * t or not np.array_equal(
        group[kept], np.arange(len(kept))
    ):
        return None
    data = Kernel(M[np.ix_(kept, kept)]) if problem.X is None else Features(M[kept])
    part = problem.replace(X=data, y=problem.y[kept], sample_weight=np.bincount(group, problem.f))
    return Merger(problem, part, kept, group)
