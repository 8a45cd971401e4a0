"""Which of the lifted SDP's 1.5 t^2 inequalities the interior-point method carries."""

import numpy as np

from cvx2.fast import settings
from cvx2.fast.interior.lifted import Lifted
from cvx2.fast.interior.newton import Direction, NewtonSystem, Point
from cvx2.numerics.arrays import Array


class WorkingSet:
    """Chooses rows, family by family. A family is one point's margins, its classes or its pairs.

    Rows are named by their places in `Lifted.rows`.
    """

    def __init__(self, lifted: Lifted, all_up_to: int) -> None:
        rows = lifted.rows
        self._lifted = lifted
        self._all_up_to = all_up_to  # rows, which a cold start then takes
        R = lifted.base[lifted.t : 2 * lifted.t, lifted.t :]
        self._kernel = R @ R.T
        self._family = rows.group.copy()
        # A pair belongs to the point of larger norm, so that the order of X does not matter.
        i = rows.c[lifted.pairs]
        j = rows.minus[lifted.pairs]
        lengths = self._kernel.diagonal()
        self._family[lifted.pairs] += np.where(lengths[i] >= lengths[j], i, j)
        # Where each row's two terms stand in the flattened Gram matrix of the base vectors.
        self._plus = rows.c * len(lifted.base) + rows.plus
        self._minus = rows.c * len(lifted.base) + rows.minus
        self._fixed = lifted.groups + lifted.permanent - lifted.equalities  # entries of x that stay
        self._joins = np.zeros(len(rows.c), np.int16)
        self._wanted: Array | None = None
        self.is_fixed = False  # it has every row, and keeps them

    def _least(self, places: Array, scores: Array, count: int) -> Array:
        """Those `places` that have one of the `count` least scores of their family, least first."""
        places = places.take(scores.argsort(kind="stable"))
        families = self._family.take(places)
        order = families.argsort(kind="stable")
        families = families.take(order)
        chosen = order[np.arange(len(order)) - families.searchsorted(families) < count]
        chosen.sort()
        return places.take(chosen)

    def nearest(self) -> Array:
        """The permanent rows, each point's first classes, and the margins of its neighbours."""
        lifted = self._lifted
        if len(self._joins) <= self._all_up_to:
            self.is_fixed = True
            return np.arange(len(self._joins))
        j = lifted.rows.group[lifted.margins]
        i = lifted.rows.plus[lifted.margins]
        distances = self._kernel[i, i] - 2 * self._kernel[j, i]  # squared, and less |x_j|^2
        places = np.arange(lifted.permanent, lifted.margins.stop)
        scores = np.concatenate([np.zeros(len(places) - len(distances)), distances])
        return np.concatenate(
            [np.arange(lifted.permanent), self._least(places, scores, settings.NEAREST_ROWS)]
        )

    def _excesses(self, gram: Array) -> Array:
        """Each row's c'Gd less its right side, from the Gram matrix of the base vectors."""
        gram = gram.ravel()
        return gram.take(self._plus) - gram.take(self._minus) - self._lifted.rows.rhs

    def losses_and_slacks(self, F: Array) -> tuple[Array, Array]:
        """The least losses at G = FF', and every row's slack with them."""
        lifted = self._lifted
        base = lifted.base @ F
        excesses = self._excesses(base @ base.T)
        losses = np.zeros(lifted.groups + 1)
        np.maximum.at(losses, lifted.rows.group, excesses)
        losses[-1] = 0.0
        return losses[:-1], losses[lifted.rows.group] - excesses

    def likely(self, w: Array, slacks: Array) -> tuple[Array, Array]:
        """The rows to start with at these multipliers and slacks, and their multipliers.

        Those of a group keep their sum, although some of its rows are left out.
        """
        lifted = self._lifted
        free = np.arange(lifted.permanent, len(w))
        largest = np.zeros(self._family.max() + 1)
        np.maximum.at(largest, self._family[free], w[free])
        heavy = free[w[free] > settings.LIGHT * largest[self._family[free]]]
        heavy = self._least(heavy, -w[heavy], settings.HEAVIEST_ROWS)
        rest = np.setdiff1d(free, heavy, assume_unique=True)
        rest = rest[(rest < lifted.pairs.start) | (slacks[rest] < settings.LOOSE_PAIR)]
        tight = self._least(rest, slacks[rest], settings.TIGHTEST_ROWS)
        working = np.concatenate([np.arange(lifted.permanent), heavy, tight])

        group = lifted.rows.group[working]
        whole = np.bincount(lifted.rows.group, w, lifted.groups + 1)
        kept = np.bincount(group, w[working], lifted.groups + 1)
        factors = np.divide(whole, kept, out=np.ones_like(kept), where=kept > 0)
        factors[-1] = 1.0
        return working, w[working] * factors[group]

    def insist_on(self, places: Array) -> None:
        """These rows join in the next step, unless it has them, and never leave."""
        self._wanted = places
        self._joins[places] = settings.JOINS

    def joining(self, system: NewtonSystem, d: Direction, length: float) -> Array:
        """The omitted rows that a primal step of this length would break most."""
        if self.is_fixed:
            return np.zeros(0, int)
        groups = self._lifted.groups
        point = system.point
        base = system.A.base
        losses = np.zeros(groups + 1)
        losses[:groups] = point.x[:groups] + length * d.x[:groups]
        slacks = losses.take(self._lifted.rows.group)
        slacks -= self._excesses(base @ (system.Lam + length * d.G) @ base.T)
        slacks[point.working] = 0.0
        places = (slacks < 0).nonzero()[0]
        if len(places):
            places = self._least(places, slacks.take(places), settings.NEW_ROWS)
            self._joins[places] += 1
        if self._wanted is not None:
            places = np.union1d(places, np.setdiff1d(self._wanted, point.working))
            self._wanted = None
        return places

    def without_redundant(self, system: NewtonSystem, point: Point) -> Point:
        """The point after that system's step, less the rows that tighter ones make redundant.

        With the tightest first, a row's squared pivot is its own x/z plus its variance given the
        tighter rows. A row whose variance is far below its x/z changes no step.
        """
        permanent = self._lifted.permanent
        before = system.ratio[self._fixed :]
        after = point.x[self._fixed :] / point.z[self._fixed :]
        variances = system.schur.pivots[permanent:] ** 2 - before
        shares = variances / np.minimum(before, after)
        shares[self._joins.take(point.working[permanent:]) >= settings.JOINS] = np.inf
        needed = shares > settings.REDUNDANT
        most = int(settings.MOST_DROPPED * len(shares))
        if np.count_nonzero(~needed) > most:
            needed[shares.argsort()[most:]] = True
        return self.tightest_first(point, needed)

    def tightest_first(self, point: Point, needed: Array | None = None) -> Point:
        """The point with its rows in the order of x/z. `needed` is a mask of those to keep."""
        permanent = self._lifted.permanent
        order = (point.x[self._fixed :] / point.z[self._fixed :]).argsort()
        if needed is not None:
            order = order[needed.take(order)]
        working = np.concatenate([point.working[:permanent], point.working.take(permanent + order)])
        kept = np.concatenate([np.arange(self._fixed), self._fixed + order])
        return Point(working, point.T, point.lam, point.x.take(kept), point.z.take(kept), point.y)
