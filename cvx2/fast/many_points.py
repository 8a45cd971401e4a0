"""ADMM on many points, of which a small share carries the lower bound.

The two bounds want different smoothings. So the loop on all the points has a large sigma and serves
the upper bound alone, and the lower comes from a soft loop on the points with the most mass.
"""

import math

import numpy as np

from cvx2.fast.active_points import Core, heaviest, masses
from cvx2.fast.admm import Admm
from cvx2.fast.search import Search
from cvx2.fast.start import Iterate
from cvx2.numerics.arrays import Array

_SHARPEN_FROM = 1.5  # the estimate over the average: until then, the lists lag too far
_SHARPEST, _LEFT = 5.0, 0.25  # sigma's growth times the gap's root; the core's lost mass over it
_FROZEN = 0.5  # with fewer violations than this share of its excess, the loop is too stiff to move
_WIDEST_STAGE = 0.01  # a smaller tol is reached in stages, so that the bounds move meanwhile
_CORE_ROUNDS, _ADVANCES, _ASCENT_STEPS = 15, 2, 40
_SHARE = 0.4  # of the gap aimed at, which the core may leave below its own optimum
_VERY_MANY = 16_000  # points; past them violations add up more, and the core is the cheaper side
_SETTLED = 0.12  # of the gap aimed at: the fall of the average in a round
_PATIENCE = 5  # rounds on all the points, after which a core that cannot prove enough is enlarged


class ManyPoints(Admm):
    """A pass over all pairs is dear, so a point is certified only if the lists say it is good."""

    silent_rounds = 24  # it seeks a lower bound only once the upper is good

    def __init__(self, search: Search, start: Iterate, rng: np.random.Generator) -> None:
        super().__init__(search, start, rng)
        self._rng, self._soft, self._mass = rng, min(1.0, start.sigma), np.zeros(self.G.t)
        self._unproved: Array | None = None
        self._core: Core | None = None
        self._waited, self._left, scale = 0, _LEFT, max(1.0, self.G.t / _VERY_MANY)
        self._averaged, self.steps = math.inf, self.steps * (2 if scale > 3 else 1)
        self._sharpest, self._share = _SHARPEST * scale * self._soft, _SHARE / min(2.0, scale)

    def certify(self) -> None:
        best, loss, monitor = self.search.best, self.G.loss, self.search.monitor
        aim = max(best.tol, min(_WIDEST_STAGE, self.gap / 3))
        (self._unproved, estimate), averaged = loss.stretched(self.Z), loss.averaged(self.Z)
        loss.pooled = True  # in the first round, the candidates changed too fast for that
        # The mass of a large sigma lies on too few points, and that of the first rounds is noise.
        formed = estimate < _SHARPEN_FROM * averaged
        self._mass = self._mass * (1.0 if formed else 0.3) + masses(loss.problem, self.iterate)
        ceiling = averaged if self._core is None else self._ceiling  # of the lower bound
        # A sharp loop hardly moves, so on very many points the soft one has to settle first.
        falling = self.G.t > _VERY_MANY and averaged < (1 - _SETTLED * aim) * self._averaged
        self._averaged = averaged
        if estimate - averaged < _FROZEN * (averaged - ceiling):
            loss.sharpen(0.5)
        elif formed and not falling and loss.sigma < self._sharpest / aim**0.5:
            loss.sharpen(2.0)
        wanted = max(best.lower, (1 - self._share * aim) * ceiling) / (1 - aim)
        late = monitor.remaining < monitor.time_limit / 3
        self._waited += self._core is not None
        if estimate < wanted or late or self._waited > _PATIENCE:
            self.close()
        if best.bracket.gap > aim and (best.upper < wanted or late or self._waited > _PATIENCE):
            self._raise_bound(aim, (1 - 0.98 * aim) * best.upper)

    def close(self) -> None:
        if self._unproved is not None:
            self.search.offer_point(self._unproved)
        self._unproved = None

    def _choose_core(self, aim: float) -> Core:
        """The heaviest points, which hold nearly all of the mass, and any of an earlier core."""
        old = self._core
        members = heaviest(self.search.problem, self._mass, self._left * aim**0.5)
        self._waited, self._left, self._mass = 0, self._left / 2, self._mass / 4
        if old is not None and (members := members | old.members).sum() < 1.1 * old.members.sum():
            return old
        iterate = self.iterate._replace(sigma=self._soft)
        core = Core(self.search, iterate.Z, members)
        self._loop = loop = Admm(core.search, core.restricted(iterate), self._rng)
        loop.G.bounds.steps, loop.G.bounds.leader = _ASCENT_STEPS, self.search.best
        loop.advance()  # the multipliers of the large sigma are too noisy to prove anything
        return core

    def _raise_bound(self, aim: float, goal: float) -> None:
        """Run the core's loop until it proves `goal`, or its own optimum is seen to be too low."""
        if self._core is None or self._waited > _PATIENCE:
            self._core = self._choose_core(aim)
        loop, bounds, part = self._loop, self._loop.G.bounds, self._core.search.best
        for _ in range(_CORE_ROUNDS):
            for _ in range(_ADVANCES):
                loop.advance()
            self._ceiling = loop.G.loss.averaged(loop.Z)
            bounds.examine(loop.Z[: loop.G.t], loop.G.multipliers, self._ceiling)
            loop.gap = max(aim, 1 - bounds.lower / goal)
            enough = min(goal, (1 - self._share * aim) * self._ceiling)
            if bounds.lower >= enough:
                bounds.settle()
            if part.lower >= enough or self.search.out_of_time():
                break
        bounds.settle()
        self._core.offer_bound()
