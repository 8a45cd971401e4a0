"""The second phase of `auto`: an interior-point method on a working set of constraints."""

from collections.abc import Iterator

import numpy as np

from cvx2 import certificate
from cvx2.arrays import Array
from cvx2.fast.incumbent import Incumbent
from cvx2.fast.lifted import Lifted, Operator, Rows
from cvx2.fast.newton import Point, step
from cvx2.fast.objective import split
from cvx2.fast.start import Iterate
from cvx2.slack import Slack
from cvx2.witness import Dual
from cvx2.fast.knobs import KN


def all_rows(lifted: Lifted, relaxed: bool) -> Rows:
    t = lifted.t
    rows = lifted.diagonal().joined(lifted.classes(), lifted.margins(*np.nonzero(1 - np.eye(t))))
    return rows if relaxed else rows.joined(lifted.pairs(*np.triu_indices(t, 1)))


def _largest(scores: Array, count: int) -> Array:
    mask = np.zeros(scores.shape, dtype=bool)
    count = min(count, len(scores))
    np.put_along_axis(mask, np.argpartition(-scores, count - 1, axis=1)[:, :count], True, axis=1)
    return mask


def working_rows(lifted: Lifted, start: Iterate, relaxed: bool) -> Rows:
    problem = lifted.problem
    H, W, _ = split(problem, start.Z)
    Omega = start.Omega.toarray()
    np.fill_diagonal(Omega, 0)
    chosen = _largest(Omega, KN.keep) & (Omega > 0)
    margins = (problem._features.R @ W - H) @ H.T
    margins[chosen] = -np.inf
    np.fill_diagonal(margins, -np.inf)
    chosen |= _largest(margins, KN.extra) & np.isfinite(margins)
    rows = lifted.diagonal().joined(lifted.classes(), lifted.margins(*np.nonzero(chosen)))
    if relaxed:
        return rows
    N, P = H @ H.T, (start.P + start.P.T).toarray()
    near = ((P > 0) | (N < 1e-3)) & _largest(P - N, getattr(KN, "keepp", 4))
    return rows.joined(lifted.pairs(*np.nonzero(np.triu(near | near.T, 1))))


def cold_point(lifted: Lifted, rows: Rows) -> Point:
    n, count = len(lifted.scale), lifted.groups + len(rows.c) - lifted.t
    size = max(1.0, lifted.problem.gamma)
    return Point(rows, np.eye(n) * size**-0.25, np.full(n, size**0.5), np.ones(count), np.full(count, size), np.zeros(len(rows.c)))


def _centred(difference: Array, product: float) -> Array:
    """The x > 0 with x - product/x = difference."""
    root = np.sqrt(difference**2 + 4 * product) + np.abs(difference)
    return np.where(difference > 0, root / 2, 2 * product / root)


def warm_point(lifted: Lifted, rows: Rows, start: Iterate, mu: float, extra: Array) -> Point:
    t, problem = lifted.t, lifted.problem
    F = start.Z / lifted.scale[:, None]
    inequalities = rows.select(slice(t, None))
    Omega, P = start.Omega.toarray(), (start.P + start.P.T).toarray() / 2
    z, z_loss = lifted.dual_slacks(inequalities, Omega, start.Lambda, P)
    total = (np.bincount(inequalities.group, z, lifted.groups + 1)[:-1] + z_loss) / lifted.loss_cost
    z, z_loss = z / np.append(total, 1.0)[inequalities.group], z_loss / total
    H = start.Z[:t]
    slack = Slack(problem, *lifted.multipliers(inequalities, z, z_loss))
    y = np.concatenate([1 - np.einsum("jp,jp->j", slack @ H, H), -z])
    S = np.diag(lifted.cost) + extra - Operator(lifted.base(np.eye(len(F))), rows).adjoint(y)

    excess = Operator(lifted.base(F), inequalities).at_diagonal(np.ones(F.shape[1])) - inequalities.rhs
    losses = np.zeros(lifted.groups + 1)
    np.maximum.at(losses, inequalities.group, excess)
    losses[-1] = 0
    x = np.concatenate([losses[:-1], losses[inequalities.group] - excess])
    k2 = getattr(KN, "k2", 1.0) / start.sigma
    x = _centred(x - k2 * np.concatenate([z_loss, z]), k2 * mu)
    values, vectors = np.linalg.eigh(F @ F.T - KN.kappa * S)
    T = vectors * np.sqrt(_centred(values, KN.kappa * mu) / np.sqrt(mu))
    return Point(rows, T, np.full(len(F), np.sqrt(mu)), x, mu / x, y)


def with_violated(lifted: Lifted, point: Point, relaxed: bool) -> Point:
    t, rows = lifted.t, point.rows
    base = lifted.base(point.factor)
    H, U = base[:t], base[t : 2 * t]
    slacks = point.x[lifted.groups :]
    group = rows.group[t:]
    margin, pair = rows.group < t, rows.group == lifted.groups
    pair[:t] = False
    M = U @ H.T
    M -= (M.diagonal() + point.x[:t])[:, None]
    M[rows.group[margin], rows.plus[margin]] = -np.inf
    np.fill_diagonal(M, -np.inf)
    j, i = np.nonzero(_largest(M, KN.addn) & (M > 0))
    typical = np.bincount(group, np.log(slacks), t)[:t] / np.maximum(1, np.bincount(group, minlength=t)[:t])
    new, s = lifted.margins(j, i), np.maximum(M[j, i], np.exp(typical[j]))
    if not relaxed:
        N = H @ H.T
        N[rows.c[pair], rows.minus[pair]] = N[rows.minus[pair], rows.c[pair]] = np.inf
        worst = _largest(-N, KN.addn) & (N < 0)
        i, j = np.nonzero(np.triu(worst | worst.T, 1))
        floor = np.median(slacks[pair[t:]]) if pair.any() else np.sqrt(point.mu)
        new, s = new.joined(lifted.pairs(i, j)), np.concatenate([s, np.maximum(-N[i, j], floor)])
    if KN.verbose: print("      add", len(j), len(s))
    return Point(rows.joined(new), point.T, point.lam, np.concatenate([point.x, s]), np.concatenate([point.z, point.mu / s]), np.concatenate([point.y, np.zeros(len(s))]))


def pruned(lifted, point):
    t, g = lifted.t, lifted.groups
    s, z = point.x[g:], point.z[g:]
    group = point.rows.group[t:]
    keep = (z > KN.prune * s) | ((group >= t) & (group < g))
    r, v = np.concatenate([np.ones(t, bool), keep]), np.concatenate([np.ones(g, bool), keep])
    return Point(point.rows.select(r), point.T, point.lam, point.x[v], point.z[v], point.y[r])


def _certify(best: Incumbent, lifted: Lifted, point: Point) -> None:
    t, problem = lifted.t, lifted.problem
    up = best.offer_point(point.factor * lifted.scale[:, None])
    Omega, Lambda, P = lifted.multipliers(
        point.rows.select(slice(t, None)), point.z[lifted.groups :], point.z[: lifted.groups]
    )
    slack = Slack(problem, Omega, Lambda, P)
    value, y = certificate.dense_bound(slack, slack.matrix(), 1 - point.y[:t])
    best.offer_bound(value, Dual(Omega, Lambda, P, y))
    if KN.verbose: print(f"{best.monitor.seconds:6.2f} ip up {up:.9f} lo {value:.9f} gap {best.bracket.gap:.1e} comp {point.complementarity:.1e} rows {len(point.y)}")


def iterations(best: Incumbent, start: Iterate | None) -> Iterator[Point]:
    lifted = Lifted(best.problem)
    t, n = lifted.t, len(lifted.scale)
    weight, outside = 0.0, np.zeros((n, n))
    if start is None:
        point = cold_point(lifted, all_rows(lifted, best.relaxed))
    else:
        rows = working_rows(lifted, start, best.relaxed)
        Q, s, _ = np.linalg.svd(start.Z / lifted.scale[:, None], full_matrices=False)
        Q = Q[:, s**2 > KN.qcut * s[0] ** 2]
        outside = np.eye(n) - Q @ Q.T
        if KN.warm:
            mu = KN.mu0 * (best.upper - best.lower) / (n + len(rows.c))
            weight = min(KN.w0 * best.upper, KN.wg * mu * (n + len(rows.c))) / t
            point = warm_point(lifted, rows, start, mu, weight * outside)
        else:
            weight = KN.w0 * best.upper / t
            point = cold_point(lifted, rows)
    while True:
        weight = min(weight, KN.wg * point.complementarity / t)
        cost = (point.T.T * (lifted.cost + weight)) @ point.T
        if weight:
            inside = Q.T @ point.T
            cost -= weight * inside.T @ inside
        try:
            point = step(lifted, point, cost)
        except np.linalg.LinAlgError:
            return
        _certify(best, lifted, point)
        if start is not None and point.complementarity < best.upper:
            if KN.prune: point = pruned(lifted, point)
            point = with_violated(lifted, point, best.relaxed)
        yield point
