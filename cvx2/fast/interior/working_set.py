"""Which of the lifted SDP's 1.5 t^2 inequalities the interior-point method carries."""

from dataclasses import replace

import numpy as np

from cvx2.fast.interior.lifted import Lifted, Rows
from cvx2.fast.interior.newton import Point
from cvx2.fast.start import Iterate
from cvx2.numerics.arrays import Array, largest

MOST_MARGINS, _NEXT_MARGINS, _PAIRS = 14, 1, 2  # per point, at the start
_LIGHT = 1e-2  # of a row's largest multiplier: a constraint with less is not leant on
_NEWCOMERS = 2  # margins per point and step


def _upper_pairs(mask: Array) -> tuple[Array, ...]:
    return np.nonzero(np.triu(mask | mask.T, 1))


def all_rows(lifted: Lifted) -> Rows:
    """Every constraint."""
    others = ~np.eye(lifted.t, dtype=bool)
    rows = lifted.equality_rows().joined(
        lifted.classes(*np.nonzero(lifted.problem.Y == 0)), lifted.margins(*np.nonzero(others))
    )
    rows = lifted.needed(rows)
    return rows if lifted.problem.relaxed else rows.joined(lifted.pairs(*_upper_pairs(others)))


def _likely(masses: Array, scores: Array, own: Array) -> Array:
    """The entries with some of their row's mass, and those of the rest that score highest."""
    masses = np.where(own, 0.0, masses)
    chosen = (masses > _LIGHT * masses.max(axis=1, keepdims=True)) & largest(masses, MOST_MARGINS)
    chosen |= largest(np.where(chosen | own, -np.inf, scores), _NEXT_MARGINS)
    return chosen & ~own


def likely_rows(lifted: Lifted, start: Iterate) -> Rows:
    """The constraints that a first-phase iterate leans on, and the nearest of the rest."""
    space = lifted.space
    H, W, V = space.split(start.Z)
    problem, identity = lifted.problem, np.eye(lifted.t, dtype=bool)
    margins = _likely(
        space.masses(start.Omega).toarray(), (space.R @ W - space.own(H)) @ H.T, identity
    )
    classes = _likely(start.Lambda, H[problem.labelled] @ V.T, problem.Y > 0)
    rows = lifted.equality_rows().joined(
        lifted.classes(*np.nonzero(classes | problem.lasting)), lifted.margins(*np.nonzero(margins))
    )
    rows = lifted.needed(rows)
    if lifted.problem.relaxed:
        return rows
    N, P = H @ H.T, (start.P + start.P.T).toarray()
    near = ((P > 0) | (N < 1e-3)) & largest(P - N, _PAIRS)
    return rows.joined(lifted.pairs(*_upper_pairs(near)))


def with_violated(lifted: Lifted, point: Point) -> Point:
    """The point with each row's most violated margins, class and pair added.

    A newcomer gets a slack no smaller than its neighbours', and the dual slack that centres it.
    What that leaves of the constraint is a residual, which the next steps remove.
    """
    t, rows = lifted.t, lifted.inequalities(point.rows)
    base, slacks = lifted.base(point.factor), point.x[lifted.groups :]
    H, U = base[:t], base[t : 2 * t]
    margin, pair = rows.group < t, rows.group == lifted.groups

    counts = np.maximum(1, np.bincount(rows.group, minlength=lifted.groups + 1))
    typical = np.exp(np.bincount(rows.group, np.log(slacks), lifted.groups + 1) / counts)
    excess = U @ H.T
    excess -= (excess.diagonal() + point.x[:t])[:, None]
    np.fill_diagonal(excess, -np.inf)
    excess[rows.group[margin], rows.plus[margin]] = -np.inf
    j, i = np.nonzero(largest(excess, _NEWCOMERS) & (excess > 0) & lifted.counted[:t, None])
    new, s = lifted.margins(j, i), np.maximum(excess[j, i], typical[j])

    problem, label = lifted.problem, ~(margin | pair)
    excess = H[problem.labelled] @ base[2 * t : -1].T
    excess -= ((excess * problem.Y).sum(axis=1) + point.x[t : lifted.groups])[:, None]
    excess = np.where(problem.Y > 0, -np.inf, excess + problem.second_loss.margin)
    excess[rows.group[label] - t, rows.plus[label] - 2 * t] = -np.inf
    j, c = np.nonzero(largest(excess, 1) & (excess > 0) & lifted.counted[t:-1, None])
    new, s = (
        new.joined(lifted.classes(j, c)),
        np.append(s, np.maximum(excess[j, c], typical[t + j])),
    )

    if not lifted.problem.relaxed:
        N = H @ H.T
        N[rows.c[pair], rows.minus[pair]] = N[rows.minus[pair], rows.c[pair]] = np.inf
        i, j = _upper_pairs(largest(-N, 1) & (N < 0))
        least = np.median(slacks[pair]) if pair.any() else np.sqrt(point.mu)
        new, s = new.joined(lifted.pairs(i, j)), np.append(s, np.maximum(-N[i, j], least))

    x, z = np.append(point.x, s), np.append(point.z, point.mu / s)
    return replace(point, rows=point.rows.joined(new), x=x, z=z, y=np.append(point.y, 0 * s))
