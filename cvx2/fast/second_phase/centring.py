"""Starts for the interior-point method, with every variable times its dual slack equal."""

import numpy as np

from cvx2.fast.second_phase.lifted import Lifted, Operator, Rows
from cvx2.fast.second_phase.newton import Point
from cvx2.fast.start import Iterate
from cvx2.numerics.arrays import Array
from cvx2.numerics.rows import row_dots


def cold_point(lifted: Lifted, rows: Rows) -> Point:
    """G = I, with dual slacks as large as any cost, and x = 1 but for a long point's loss."""
    n, count = len(lifted.scale), lifted.groups + len(rows.c) - lifted.t
    mu = max(lifted.problem.level.mid.max(), lifted.problem.gamma * lifted.problem.w.max())
    T, lam = np.eye(n) * mu**-0.25, np.full(n, mu**0.5)
    z = np.full(count, mu)
    z[: lifted.t] = np.maximum(mu, lifted.loss_cost[: lifted.t])
    return Point(rows, T, lam, mu / z, z, np.zeros(len(rows.c)))


def _centred(difference: Array, product: float) -> Array:
    """The x > 0 with x - product/x = difference."""
    root = np.sqrt(difference**2 + 4 * product) + np.abs(difference)
    return np.where(difference > 0, root / 2, 2 * product / root)


def warm_point(lifted: Lifted, rows: Rows, start: Iterate, mu: float, cost: Array) -> Point:
    """The centred point with the same differences, variable minus dual slack, as `start`.

    It is infeasible by about sqrt(mu), and saves about half of the steps.
    """
    t, H = lifted.t, start.Z[: lifted.t]
    F = start.Z / lifted.scale[:, None]
    inequalities = rows.select(slice(t, None))
    group = inequalities.group

    Omega, P = lifted.space.masses(start.Omega).toarray(), (start.P + start.P.T).toarray() / 2
    z, z_loss = lifted.dual_slacks(inequalities, Omega, start.Lambda, P)
    z_loss += 1e-12  # a group may have lost all of its weight to the cap on the working set
    total = (np.bincount(group, z, lifted.groups + 1)[:-1] + z_loss) / lifted.loss_cost
    z, z_loss = z / np.append(total, 1.0)[group], z_loss / total
    y = np.concatenate([np.zeros(t), -z])
    S = cost - Operator(lifted.base(np.eye(len(F))), rows).adjoint(y)
    y[:t] = row_dots(S[:t] @ F, H)  # so that S F has no part along H's rows
    S[:t, :t] -= np.diag(y[:t])

    excess = Operator(lifted.base(F), inequalities).at_diagonal(np.ones(F.shape[1]))
    excess -= inequalities.rhs
    losses = np.zeros(lifted.groups + 1)
    np.maximum.at(losses, group, excess)
    losses[-1] = 0
    x = np.concatenate([losses[:-1], losses[group] - excess])
    x[lifted.entropic(rows)[0]] = 0.0
    sigma = start.sigma * lifted.problem.f.mean()
    x = _centred(x - np.concatenate([z_loss, z]) / sigma, mu / sigma)

    values, vectors = np.linalg.eigh(F @ F.T - S)
    T = vectors * np.sqrt(_centred(values, mu) / np.sqrt(mu))
    return Point(rows, T, np.full(len(F), np.sqrt(mu)), x, mu / x, y)
