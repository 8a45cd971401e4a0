"""Problem (20) as a linear SDP in the Gram matrix G of the rows of [H; W; V].

Every constraint is a row c'Gd, where c is one of the base vectors h_j, u_j, v_c and 0, and d is a
difference of two of them. With w for a row's multiplier, they are

    diagonal   h_j'G h_j                       = 1
    fit        h_j'G v_c - w/cost_j            = Y_jc
    class      h_j'G (v_c - v_y) - eta_j + s   = -1
    margin     u_j'G (h_i - h_j) - xi_j  + s   = 0
    pair      -h_i'G h_j                 + s   = 0

with s, xi, eta >= 0. The xi and eta are the losses, and the rows that share one are a group.

The squared loss has the fits in place of class rows. A softmax has every class row, with 0 on the
right. There s and eta each stand for themselves less the logarithm of their Lambda_jc, which is
their dual slack over their cost.
"""

from typing import NamedTuple

import numpy as np

from cvx2.fast.first_order.start import Iterate
from cvx2.numerics.arrays import Array, dense
from cvx2.two_layer.coordinates import Coordinates
from cvx2.two_layer.terms import Dual


class Rows(NamedTuple):
    """Constraints, as indices of base vectors: c'G(plus - minus) - loss[group] + s = rhs."""

    c: Array
    plus: Array
    minus: Array
    group: Array  # `Lifted.groups` stands for none
    rhs: Array

    def take(self, which: Array) -> "Rows":
        """The rows at these places."""
        return Rows(*[part.take(which) for part in self])


class Lifted:
    """The SDP's data, in units in which the dearest loss costs 1 and the targets have size 1.

    `rows` has every constraint, in the order of the table above. The first `equalities` have no
    slack, and the first `permanent` never leave the working set.
    """

    def __init__(self, coordinates: Coordinates) -> None:
        self.coordinates = coordinates
        self.problem = problem = coordinates.problem
        self.t = t = problem.t
        r = coordinates.R.shape[1]
        m = problem.n_classes
        self.order = t + r + m
        self.has_prior = bool(np.any(problem.prior.joined))
        self.groups = t + len(problem.labelled)

        second_costs = problem.gamma * problem.w * problem.target_size**2
        self.unit = float(max(problem.first_cost, second_costs.max()))  # of the objective
        costs = np.concatenate([coordinates.weight * problem.f, second_costs]) / self.unit
        self._fits = np.nonzero(problem.second_loss.fitted(problem.Y) & (problem.w > 0)[:, None])
        self.dual_regularisation = 1 / costs[t + self._fits[0]]  # residual over multiplier
        costs[t + self._fits[0]] = 0.0
        # A loss that costs nothing gets no row, and any cost then takes it to 0.
        self._counted = costs > 0
        self.loss_cost = np.where(self._counted, costs, 1.0)
        V_cost = problem.gamma * problem.b * problem.target_size**2
        self.weight_cost = np.repeat([problem.a, V_cost], [r, m]) / (2 * self.unit)

        self.base = np.zeros((2 * t + m + 1, self.order))  # h (t rows), u (t), v (m), then 0
        self.base[:t, :t] = np.eye(t)
        self.base[t : 2 * t, :t] = np.diag(-1 / coordinates.shrink)
        self.base[t : 2 * t, t:-m] = dense(coordinates.R)
        self.base[2 * t : -1, -m:] = np.eye(m)
        self._list_rows()

    def _list_rows(self) -> None:
        problem = self.problem
        t = self.t
        v = 2 * t
        zero = len(self.base) - 1
        none = self.groups
        points = np.arange(t)
        others = points[:, None] != points

        diagonal = (points, points, zero, none, 1.0)
        row, c = self._fits
        fits = (problem.labelled[row], v + c, zero, none, problem.Y[row, c] / problem.target_size)
        row, c = np.nonzero((problem.Y == 0) & self._counted[t:, None])
        true = problem.Y[row].argmax(axis=1)
        classes = (problem.labelled[row], v + c, v + true, t + row, -problem.second_loss.margin)
        j, i = np.nonzero(others & self._counted[:t, None])
        margins = (t + j, i, j, j, 0.0)
        i, j = np.nonzero((points[:, None] < points) & (not problem.relaxed))
        pairs = (i, zero, j, none, 0.0)

        kinds = (diagonal, fits, classes, margins, pairs)
        ends = np.cumsum([len(kind[0]) for kind in kinds]).tolist()
        c, plus, minus, group = np.empty((4, ends[-1]), np.intp)
        self.rows = Rows(c, plus, minus, group, np.empty(ends[-1]))
        for kind, start, end in zip(kinds, [0, *ends], ends, strict=False):
            for column, values in zip(self.rows, kind, strict=True):
                column[start:end] = values
        self.equalities = ends[1]
        self.classes = slice(ends[1], ends[2])
        self.margins = slice(ends[2], ends[3])
        self.pairs = slice(ends[3], ends[4])
        self.permanent = ends[2] if problem.always_active.any() else ends[1]
        # The places of a softmax's variables, among the losses and then the slacks.
        entropic = self.rows.group[self.equalities : self.permanent]
        losses = np.unique(entropic)
        self.entropic = np.concatenate([losses, none + np.arange(len(entropic))])
        self.entropic_cost = self.loss_cost[np.concatenate([losses, entropic])]

    def scaled_cost(self, T: Array) -> Array:
        """T'CT for the cost matrix C. The last digit of a solve needs it exactly symmetric."""
        root = T[self.t :] * np.sqrt(self.weight_cost)[:, None]
        cost = root.T @ root
        if self.has_prior:
            prior = self.problem.prior.gram(T[: self.t])
            cost += (prior + prior.T) / (2 * self.unit)
        return cost

    def factors(self, F: Array) -> Array:
        """[H; W; V] in the problem's units, for G = FF'."""
        Z = F.copy()
        Z[-self.problem.n_classes :] *= self.problem.target_size
        return Z

    def multipliers(self, iterate: Iterate) -> tuple[Array, Array]:
        """Every row's multiplier in an iterate of ADMM, and each loss's dual slack.

        Those of the diagonal are left at 0.
        """
        t = self.t
        c, plus, minus, group, _ = self.rows
        Omega = self.coordinates.masses(iterate.Omega).toarray() / self.coordinates.weight[:, None]
        w = np.zeros(len(c))
        misfits = (iterate.Lambda - self.problem.Y)[self._fits] / self.problem.target_size
        w[t : self.equalities] = misfits / self.dual_regularisation
        w[self.classes] = iterate.Lambda[group[self.classes] - t, plus[self.classes] - 2 * t]
        w[self.margins] = Omega[group[self.margins], plus[self.margins]]
        grouped = slice(self.equalities, self.margins.stop)
        w[grouped] *= self.loss_cost[group[grouped]]
        P = (iterate.P + iterate.P.T).toarray()
        w[self.pairs] = P[c[self.pairs], minus[self.pairs]] / self.unit
        used = np.bincount(group, w, self.groups + 1)[:-1]
        return w, np.maximum(self.loss_cost - used, 0)

    def dual(self, rows: Rows, w: Array) -> Dual:
        """The certificate's multipliers, as dense matrices, from those of these rows."""
        problem = self.problem
        t = self.t
        y = problem.level.mid + self.unit * w[:t]
        moved = np.zeros(problem.Y.shape)
        moved[self._fits] = -w[t : self.equalities] * self.dual_regularisation * problem.target_size

        c, plus, minus, group = (part[self.equalities :] for part in rows[:4])
        z = np.maximum(w[self.equalities :], 0)
        # A group's multipliers may add up to its cost at most, and are given as shares of that.
        used = np.bincount(group, z, self.groups + 1)[:-1]
        shares = z / np.append(np.maximum(self.loss_cost, used), 1.0)[group]
        is_margin = group < t
        is_pair = group == self.groups
        is_class = ~(is_margin | is_pair)
        Omega = np.zeros((t, t))
        Omega[group[is_margin], plus[is_margin]] = shares[is_margin]
        Omega *= (self.coordinates.weight / self.coordinates.shrink)[:, None]
        np.fill_diagonal(Omega, np.maximum(1 - Omega.sum(axis=1), 0))
        moved[group[is_class] - t, plus[is_class] - 2 * t] = shares[is_class]
        P = np.zeros((t, t))
        P[c[is_pair], minus[is_pair]] = self.unit * z[is_pair] / 2
        return Dual(Omega, problem.second_loss.completed(moved, problem.Y), P + P.T, y)
