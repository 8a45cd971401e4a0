"""Duplicates: equal points with equal labels are solved as one, with their weights added.

The copies share its code. Multipliers on it are divided among them by weight, which proves the
same bound.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from cvx2.core.solving import Best, Incumbent
from cvx2.core.status import Ending, Status
from cvx2.fast import settings
from cvx2.fast.settings import Routes
from cvx2.fast.workspace import Steps, with_room
from cvx2.numerics.arrays import (
    Array,
    Matrix,
    Sparse,
    is_sparse,
    row_blocks,
    scaled_rows,
    squared_norms,
    without_empty_columns,
)
from cvx2.numerics.data import Features, Kernel
from cvx2.numerics.margins import completed
from cvx2.two_layer.problem import Problem
from cvx2.two_layer.terms import Dual, Primal


class Merger(NamedTuple):
    """A problem, and the smaller one that has a single point for each group of copies."""

    whole: Problem
    part: Problem
    kept: Array  # the points of `whole` that stand for those of `part`
    group: Array  # for each point of `whole`, its point in `part`

    def primal(self, found: Primal) -> Primal:
        """The part's point, for the whole problem."""
        H, W, V = found
        if self.whole.X is None:
            W = np.zeros((self.whole.t, H.shape[1]))
            W[self.kept] = found.W
        return Primal(H[self.group], W, V)

    def dual(self, found: Dual) -> Dual:
        """The part's multipliers, for the whole problem."""
        whole, part, _, group = self
        weights = np.where(part.f[group] > 0, whole.f, 1.0)
        shares = weights / np.bincount(group, weights)[group]
        Omega = sparse.csr_array(found.Omega)
        moved = _divided(Omega - sparse.diags_array(Omega.diagonal()), group, shares)
        moved = scaled_rows(moved, 1 / np.where(shares > 0, shares, 1.0))
        Omega = sparse.csr_array(completed(moved, sparse.eye_array(whole.t, format="csr")))
        Lambda = found.Lambda[np.searchsorted(part.labelled, group[whole.labelled])]
        return Dual(Omega, Lambda, _divided(found.P, group, shares), shares * found.y[group])

    def steps(self, best: Best, solver: Callable[[Problem, Best], Steps]) -> Steps:
        """The solver's iterations on `part`, with their results certified for `whole`."""
        inner = Incumbent(self.part, best.monitor)
        inner.start()
        iterations = solver(self.part, inner)
        ending = Ending(Status.STALLED)
        offered_primal = inner.primal
        offered_dual = inner.dual

        def offer() -> None:
            nonlocal offered_primal, offered_dual
            if inner.primal is not offered_primal:
                offered_primal = inner.primal
                best.offer(self.primal(inner.primal), None)
            if inner.dual is not offered_dual:
                offered_dual = inner.dual
                best.offer(None, with_room(self.dual(inner.dual), best))

        try:
            # If the part gets this far and the whole does not, the points were not quite equal.
            while inner.bracket.gap > best.tol / settings.SHOWN_EVERY_MERGED:
                candidate = next(iterations)
                if inner.bracket.gap <= max(
                    best.tol, best.bracket.gap / settings.SHOWN_EVERY_MERGED
                ):
                    offer()
                yield candidate
        except StopIteration as end:
            ending = end.value
        finally:
            iterations.close()
            offer()
        if best.bracket.gap > max(best.tol, 2 * inner.bracket.gap) and not best.monitor.reason:
            ending = yield from solver(self.whole, best)
        return ending


def _divided(M: Matrix, group: Array, shares: Array) -> Sparse:
    """Each entry of M, divided among the pairs of copies so that each copy has its share of it.

    Any such division proves the same bound. To keep it sparse, each group's copies are laid along
    [0, 1] by their shares, and a pair gets the length by which its two copies overlap.
    """
    t = len(group)
    order = np.argsort(group, kind="stable")
    first = group[order].searchsorted(np.arange(M.shape[0] + 1))  # of each group, in that order
    totals = np.concatenate([[0.0], shares[order].cumsum()])
    starts = totals[:-1] - totals[first[group[order]]]
    ends = starts + shares[order]

    entries = sparse.coo_array(M)
    entry, j = _ranges(first[entries.row], first[entries.row + 1])
    other = entries.col[entry]
    offset = totals[first[other]]
    low = np.maximum(totals.searchsorted(offset + starts[j], "right") - 1, first[other])
    high = np.minimum(totals.searchsorted(offset + ends[j]), first[other + 1])
    pair, i = _ranges(low, np.maximum(low, high))
    j = j[pair]
    overlaps = np.maximum(np.minimum(ends[j], ends[i]) - np.maximum(starts[j], starts[i]), 0)
    return sparse.csr_array((entries.data[entry[pair]] * overlaps, (order[j], order[i])), (t, t))


def _ranges(starts: Array, stops: Array) -> tuple[Array, Array]:
    """Every pair (n, k) with starts[n] <= k < stops[n]."""
    counts = stops - starts
    n = np.arange(len(counts)).repeat(counts)
    return n, np.arange(len(n)) + (stops - counts.cumsum())[n]


def merger(problem: Problem, routes: Routes) -> Merger | None:
    """The problem with its duplicates merged, if that would pay. A prior tells them apart."""
    if problem.t < routes.merged_from or np.any(problem.prior.joined):
        return None
    kept, group = np.unique(_first_copies(problem, routes.same * problem.a), return_inverse=True)
    if len(kept) > routes.worth_merging * problem.t:
        return None
    M = problem.data.matrix
    data = Kernel(M[np.ix_(kept, kept)]) if problem.X is None else Features(M[kept])
    part = problem.replace(X=data, y=problem.y[kept], sample_weight=np.bincount(group, problem.f))
    return Merger(problem, part, kept, group)


def _first_copies(problem: Problem, same: float) -> Array:
    """For each point, the first with its target that is within this squared distance of it.

    Sorted by target and then along a random direction, such points are neighbours.
    """
    M = problem.data.matrix
    if is_sparse(M):
        M = without_empty_columns(M)[0]
    targets = np.nan_to_num(problem.y, nan=np.inf).reshape(problem.t, -1)
    places = M @ np.random.default_rng(0).standard_normal(M.shape[1])
    order = np.lexsort((places, *targets.T))
    i = order[:-1]
    j = order[1:]
    if problem.X is None:
        distances = np.abs(M[i, i] + M[j, j] - 2 * M[i, j])
    else:
        blocks = row_blocks(len(i), M.size // problem.t)
        distances = np.concatenate([squared_norms(M[i[rows]] - M[j[rows]]) for rows in blocks])
    is_new = np.append(True, ~(distances <= same) | (targets[i] != targets[j]).any(axis=1))
    firsts = np.empty(problem.t, int)
    firsts[order] = np.minimum.reduceat(order, np.flatnonzero(is_new))[is_new.cumsum() - 1]
    return firsts
