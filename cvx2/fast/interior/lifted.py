"""The lifted SDP, restricted to a working set of its constraints.

The variable is the Gram matrix G of the rows of [H; W; V]. Every constraint reads c'Gd, where c
is one of the base vectors h_j, u_j, v_c and 0, and d is a difference of two of them:

    diagonal   h_j'G h_j                       = 1
    fit        h_j'G v_c + y/(gamma w_j)       = Y_jc
    margin     u_j'G (h_i - h_j) - xi_j  + s   = 0
    class      h_j'G (v_c - v_y) - eta_j + s   = -1
    pair      -h_i'G h_j                 + s   = 0

with s, xi, eta >= 0. The xi and eta are the `losses`; the inequalities that share one are a group.

A softmax has every class row, with 0 on the right. In them, s and eta each stand for themselves
less the logarithm of their Lambda_jc, which is their dual slack over gamma w_j.

The squared loss has the fits in place of class rows. There y is the row's own multiplier.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from cvx2.numerics.arrays import Array, row_blocks, row_dots, scaled_rows
from cvx2.two_layer.space import Space

_CHEAPEST = 1e8  # no weight's cost is scaled down further: its dual constraint would be lost


class Rows(NamedTuple):
    """Constraints, as indices of base vectors: c'G(plus - minus) - loss[group] + s = rhs."""

    c: Array
    plus: Array
    minus: Array
    group: Array  # t + l stands for none
    rhs: Array

    def joined(self, *others: "Rows") -> "Rows":
        return Rows(*map(np.concatenate, zip(self, *others, strict=True)))

    def select(self, which: Array | slice) -> "Rows":
        return Rows(*(part[which] for part in self))


class Lifted:
    """The SDP's data. W and V are rescaled so that G = I is a start of about the right size."""

    def __init__(self, space: Space) -> None:
        self.space, self.problem = space, (problem := space.problem)
        self.t = t = problem.t
        m, l = problem.n_classes, len(problem.labelled)
        self.zero = 2 * t + m  # the base vectors are h (t), u (t), v (m), then 0
        self.groups = t + l
        costs = np.concatenate([space.weight * problem.f, problem.gamma * problem.w])
        # A loss of weight 0 gets no constraint, and any cost then takes it to 0.
        self.counted, self.loss_cost = np.append(costs > 0, True), np.where(costs > 0, costs, 1.0)
        self._fits = np.nonzero(problem.second_loss.fitted(problem.Y) & self.counted[t:-1, None])
        self.counted[t + self._fits[0]] = False
        # How far each equality gives way to its multiplier.
        self.give = np.append(np.zeros(t), 1 / costs[t + self._fits[0]])
        self.equalities = len(self.give)
        self._lasting = np.pad(problem.lasting.any(axis=1), (t, 1)) & self.counted
        r = space.R.shape[1]
        # A row of [H; W; V] is `scale` times the row of G's factor.
        W_scale = (problem.a + np.minimum(space.factor.squares / t, _CHEAPEST * problem.a)) ** -0.5
        V_scale = np.full(m, (problem.target_size**-2 + problem.gamma * problem.b) ** -0.5)
        self.scale = np.concatenate([np.ones(t), W_scale, V_scale])
        self._R = space.R * W_scale
        weights = np.repeat([0.0, problem.a, problem.gamma * problem.b], [t, r, m])
        self.cost = weights * self.scale**2 / 2  # the diagonal of the cost matrix

    def base(self, T: Array) -> Array:
        """The base vectors, as rows, times T."""
        t, m = self.t, self.problem.n_classes
        U = self._R @ T[t:-m] - self.space.own(T[:t])
        return np.vstack([T[:t], U, self.scale[-1] * T[-m:], np.zeros(T.shape[1])])

    def softened(self, rows: Rows) -> tuple[Array, Array]:
        """Among the losses and these rows' slacks, the places of the lasting, and their costs."""
        group = np.append(np.arange(self.groups), rows.group[self.equalities :])
        places = np.flatnonzero(self._lasting[group])
        return places, self.loss_cost[group[places]]

    def _rows(self, *parts: Array | float) -> Rows:
        return Rows(*np.broadcast_arrays(*parts))

    def needed(self, rows: Rows) -> Rows:
        """Those rows whose losses have some weight."""
        return rows.select(self.counted[rows.group])

    def equality_rows(self) -> Rows:
        """The diagonal, then the fits."""
        j, (row, c), problem = np.arange(self.t), self._fits, self.problem
        Y = problem.Y[row, c]
        fits = self._rows(problem.labelled[row], 2 * self.t + c, self.zero, self.groups, Y)
        return self._rows(j, j, self.zero, self.groups, 1.0).joined(fits)

    def inequalities(self, rows: Rows) -> Rows:
        return rows.select(slice(self.equalities, None))

    def margins(self, j: Array, i: Array) -> Rows:
        return self._rows(self.t + j, i, j, j, 0.0)

    def classes(self, row: Array, c: Array) -> Rows:
        problem, v = self.problem, 2 * self.t
        j, own = problem.labelled[row], problem.Y[row].argmax(axis=1)
        return self._rows(j, v + c, v + own, self.t + row, -problem.second_loss.margin)

    def pairs(self, i: Array, j: Array) -> Rows:
        return self._rows(i, self.zero, j, self.groups, 0.0)

    def multipliers(self, rows: Rows, y: Array) -> tuple[Array, Array, Array]:
        """Dense (Omega, Lambda, P) from the multipliers of these rows."""
        t, problem, rows = self.t, self.problem, self.inequalities(rows)
        z = np.maximum(-y[self.equalities :], 0)
        used = np.bincount(rows.group, z, self.groups + 1)[:-1]
        totals = np.maximum(self.loss_cost, used)
        Omega, moved, P = np.diag((totals - used)[:t]), np.zeros(problem.Y.shape), np.zeros((t, t))
        margin, pair = rows.group < t, rows.group == self.groups
        label = ~(margin | pair)
        Omega[rows.group[margin], rows.plus[margin]] = z[margin]
        moved[rows.group[label] - t, rows.plus[label] - 2 * t] = z[label]
        moved[self._fits] = y[t : self.equalities]
        P[rows.c[pair], rows.minus[pair]] = z[pair] / 2
        Omega = self.space.stochastic(self.space.weighted(Omega / totals[:t, None]))
        return Omega, problem.second_loss.completed(moved / totals[t:, None], problem.Y), P + P.T

    def fit_multipliers(self, Lambda: Array) -> Array:
        """The y of the fits."""
        return (self.problem.Y - Lambda)[self._fits] / self.give[self.t :]

    def dual_slacks(self, rows: Rows, Omega: Array, Lambda: Array, P: Array) -> tuple[Array, Array]:
        """Those of these inequalities and of the losses, from Omega in the search's units."""
        t, problem = self.t, self.problem
        z = np.empty(len(rows.c))
        margin, pair = rows.group < t, rows.group == self.groups
        label = ~(margin | pair)
        Omega, Lambda = scaled_rows(Omega, problem.f), scaled_rows(Lambda, problem.w)
        z[margin] = Omega[rows.group[margin], rows.plus[margin]]
        z[label] = problem.gamma * Lambda[rows.group[label] - t, rows.plus[label] - 2 * t]
        z[pair] = 2 * P[rows.c[pair], rows.minus[pair]]
        own = problem.gamma * np.abs(Lambda * problem.Y).sum(axis=1)
        return z, np.concatenate([Omega.diagonal(), own])


class Operator:
    """The map X -> (c'TXT'd) over the constraints, and its adjoint, given base = lifted.base(T)."""

    def __init__(self, base: Array, rows: Rows) -> None:
        self.base, self.rows = base, rows
        count = len(rows.c)
        self.D = np.empty((count, base.shape[1]))
        for part in row_blocks(*self.D.shape, entries=1 << 15):
            np.subtract(base[rows.plus[part]], base[rows.minus[part]], out=self.D[part])
        self._C = self.base[rows.c] if self.D.size <= 30_000 else None
        if self._C is None:
            self._used = self.base[: rows.c.max() + 1]
            self._spread = sparse.csc_array(
                (np.ones(count), rows.c, np.arange(count + 1)), (len(self._used), count)
            )

    def __call__(self, X: Array) -> Array:
        left = (self._used @ X).take(self.rows.c, axis=0) if self._C is None else self._C @ X
        return row_dots(left, self.D)

    def at_diagonal(self, values: Array) -> Array:
        """The map at X = Diag(values)."""
        return row_dots((self.base * values)[self.rows.c], self.D)

    def adjoint(self, y: Array) -> Array:
        if self._C is None:
            self._spread.data = y / 2
            half = self._used.T @ (self._spread @ self.D)
        else:
            half = (self._C.T * (y / 2)) @ self.D
        return half + half.T
