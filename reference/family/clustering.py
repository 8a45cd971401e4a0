"""Convex clustering: the multi-class SVM's or logistic regression's value, minimised over N."""

from collections.abc import Iterator
from itertools import product

import cvxpy as cp
import numpy as np

from reference.family.statement import Statement, columns
from reference.losses import across


def relaxation(F: np.ndarray, a: float, lo: float, hi: float, loss: str) -> Statement:
    """With Z = FB and [[N, B'], [B, T]] PSD, minimise a tr(T)/2 - tr Z plus

        t + sum_i max_j (Z_ij - N_ij)   or   sum_i log sum_j exp(Z_ij - log (N1)_j)

    over N >= 0, diag N = 1 and lo <= N1 <= hi.
    """
    t = len(F)
    F = columns(F)
    G = cp.Variable((t + F.shape[1],) * 2, PSD=True)
    N = G[:t, :t]
    Z = F @ G[t:, :t]
    top = cp.Variable(t)
    n = cp.Variable(t)
    pairs = N[np.triu_indices(t, 1)] >= 0
    diagonal = cp.diag(N) == 1
    sums = cp.sum(N, axis=1) - n == 0
    constraints = [pairs, diagonal, sums, n >= lo, n <= hi]
    if loss == "hinge":
        margins = across(top, t) >= 1 + Z - N
        constraints += [margins]
    else:
        log_n = cp.Variable(t)
        M = cp.Variable((t, t))
        margins = Z - across(log_n, t).T <= M
        constraints += [margins, log_n <= cp.log(n), top >= cp.log_sum_exp(M, axis=1)]
    objective = cp.Minimize(a * cp.trace(G[t:, t:]) / 2 - cp.trace(Z) + cp.sum(top))
    return Statement(objective, constraints, G=G, O=margins, E=pairs, w=sums, y=diagonal)


def balanced_labellings(t: int, k: int, lo: float, hi: float) -> Iterator[np.ndarray]:
    """Every way to put t points in k clusters of lo to hi points each, the first in cluster 0."""
    for rest in product(range(k), repeat=t - 1):
        labels = np.array((0, *rest))
        sizes = np.bincount(labels, minlength=k)
        if lo <= sizes.min() and sizes.max() <= hi:
            yield labels
