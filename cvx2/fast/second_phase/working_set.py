"""Which of the lifted SDP's 1.5 t^2 inequalities the interior-point method carries."""

import numpy as np

from cvx2.fast.second_phase.lifted import Lifted, Rows
from cvx2.fast.second_phase.newton import Point
from cvx2.fast.start import Iterate
from cvx2.numerics.arrays import Array, largest

# Per point. Coinciding points make Omega's support needlessly large, hence the first cap.
_SUPPORT, _NEXT_MARGINS, _PAIRS = 8, 2, 4


def _upper_pairs(mask: Array) -> tuple[Array, ...]:
    return np.nonzero(np.triu(mask | mask.T, 1))


def all_rows(lifted: Lifted) -> Rows:
    """Every constraint."""
    others = ~np.eye(lifted.t, dtype=bool)
    rows = lifted.diagonal().joined(lifted.classes(), lifted.margins(*np.nonzero(others)))
    return rows if lifted.problem.relaxed else rows.joined(lifted.pairs(*_upper_pairs(others)))


def likely_rows(lifted: Lifted, start: Iterate) -> Rows:
    """The constraints that a first-phase iterate leans on, and the nearest of the rest."""
    space = lifted.space
    H, W, _ = space.split(start.Z)
    Omega = space.masses(start.Omega).toarray()
    np.fill_diagonal(Omega, 0)
    chosen = largest(Omega, _SUPPORT) & (Omega > 0)
    margins = (space.R @ W - space.own(H)) @ H.T
    margins[chosen] = -np.inf
    np.fill_diagonal(margins, -np.inf)
    chosen |= largest(margins, _NEXT_MARGINS) & np.isfinite(margins)
    rows = lifted.diagonal().joined(lifted.classes(), lifted.margins(*np.nonzero(chosen)))
    if lifted.problem.relaxed:
        return rows
    N, P = H @ H.T, (start.P + start.P.T).toarray()
    near = ((P > 0) | (N < 1e-3)) & largest(P - N, _PAIRS)
    return rows.joined(lifted.pairs(*_upper_pairs(near)))


def with_violated(lifted: Lifted, point: Point) -> Point:
    """The point with each row's most violated margin and most negative pair added.

    A newcomer gets a slack no smaller than its neighbours', and the dual slack that centres it.
    What that leaves of the constraint is a residual, which the next steps remove.
    """
    t, rows = lifted.t, point.rows.select(slice(lifted.t, None))
    base, slacks = lifted.base(point.factor), point.x[lifted.groups :]
    H, U = base[:t], base[t : 2 * t]
    margin, pair = rows.group < t, rows.group == lifted.groups

    excess = U @ H.T
    excess -= (excess.diagonal() + point.x[:t])[:, None]
    excess[rows.group[margin], rows.plus[margin]] = -np.inf
    j, i = np.nonzero(largest(excess, 1) & (excess > 0))
    counts = np.maximum(1, np.bincount(rows.group, minlength=t)[:t])
    typical = np.exp(np.bincount(rows.group, np.log(slacks), t)[:t] / counts)
    new, s = lifted.margins(j, i), np.maximum(excess[j, i], typical[j])

    if not lifted.problem.relaxed:
        N = H @ H.T
        N[rows.c[pair], rows.minus[pair]] = N[rows.minus[pair], rows.c[pair]] = np.inf
        i, j = _upper_pairs(largest(-N, 1) & (N < 0))
        least = np.median(slacks[pair]) if pair.any() else np.sqrt(point.mu)
        new, s = new.joined(lifted.pairs(i, j)), np.append(s, np.maximum(-N[i, j], least))

    x, z = np.append(point.x, s), np.append(point.z, point.mu / s)
    return Point(point.rows.joined(new), point.T, point.lam, x, z, np.append(point.y, 0 * s))
