"""Algorithm 1, around the Algorithm 2 of `boosting`: ADMM on the split N = M.

In units of k, with rho = k^2/mu and P = k Gamma, the paper's augmented Lagrangian (21) is

    F(N) + |P + rho (M - N)|^2/(2 rho), less a constant,   for N = HH' and M >= 0

H's rows are normalised, so N and M have the same diagonal, and only N >= 0 is left to the split.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from cvx2.core.solving import Incumbent
from cvx2.core.status import Monitor, Status
from cvx2.fast.boosting import boost, without_idle_columns
from cvx2.fast.bounding import DenseBounder, bounder
from cvx2.fast.budget import MAX_RANK, round_work
from cvx2.fast.lists import Lists, leaders, positions
from cvx2.fast.objective import SmoothedLoss
from cvx2.fast.preconditioner import preconditioner
from cvx2.fast.search import Search
from cvx2.fast.start import Iterate, cold_start, extended, warm_start
from cvx2.numerics.arrays import Array, Sparse, least_product, pair_blocks, row_dots, unit_rows
from cvx2.numerics.ball import Bracket
from cvx2.numerics.data import Features
from cvx2.numerics.factors import given_factor
from cvx2.two_layer.coordinates import Coordinates
from cvx2.two_layer.problem import TwoLayerSolution

_SOFTEN = 0.3  # the ratio of the gap's upper part to its lower, below which sigma falls
_FALLING = 0.6  # sigma is not lowered while the lower part shrinks by this factor in a round
_NEAR_ZERO = 0.1  # entries of HH' below this are watched during a local search
_NEW_COLUMNS = 4
_SINGLE_GAP = 3e-3  # down to which Z may be in single precision
_USEFUL = 0.4  # of the upper bound: multipliers that aim lower are not worth examining
_COARSE_GAP = 0.1  # below it, the columns that matter and the size of new ones shrink with the gap
_COLUMN_SIZE = 0.01  # of a new column: its entries' root mean square
_ENTRY_SIZE = 0.02
_MANY_ROUNDS = 60
_SAMPLE_ROUNDS = 4
_STEPS = 20  # of a local search
_SPARE, _IDLE = 1e-5, 1e-9  # squared singular values of H, as shares of the largest


class JointPenalty:
    """Lines 3 and 4 at once: the best M leaves |(P - rho N)+|^2/(2 rho), on the pairs near zero."""

    stiffness = 0.3  # rho over sigma

    def __init__(self, P: Sparse) -> None:
        self.P = P  # each point keeps its own list, so only sym(P) is the multiplier
        self.lists: Lists | None = None

    def refresh(self, H: Array, rho: float) -> None:
        """Choose the pairs to watch at H."""
        t, self.rho, self.lists = len(H), rho, None
        if self.P.nnz or least_product(H, _NEAR_ZERO) < _NEAR_ZERO:
            P = self.P.sorted_indices()
            lists = Lists(t, leaders(-H, H, np.zeros(t), 4, held := positions(P)))
            centre = lists.placed(held, P.data)
            near = (centre > 0) | (lists.products(H, H) < _NEAR_ZERO)
            self.lists, self._centre = Lists(t, lists.flat[near]), centre[near]

    def _pull(self, shifted: Array) -> Array:
        return np.maximum(shifted, 0)

    def add_to(self, H: Array, gradient: Array) -> float:
        """Add the gradient in H to `gradient`, and return the value."""
        if self.lists is None:
            return 0.0
        self.Q = self._pull(self._centre - self.rho * self.lists.products(H, H))
        squares = float(np.vdot(self.Q, self.Q))
        if squares:
            QH, QtH = self.lists.multiply(self.Q, H, H)
            gradient -= QH + QtH
        return squares / (2 * self.rho)

    def curvature(self, H: Array) -> Array | float:
        """The Hessian in one row of H, averaged over the rows."""
        if self.lists is None:
            return 0.0
        return 2 * self.rho * (self.lists.sums(self.Q != 0)[:, None] * H).T @ H / len(H)

    def update(self, H: Array) -> None:
        """Line 5, at the point last evaluated."""
        if self.lists is not None:
            self.P = self.lists.sparse(self.Q)


class HeldPenalty(JointPenalty):
    """Lines 3, 4 and 5 in turn, as printed. M is HH' + `lift`, for the last iterate's H."""

    stiffness = 0.03  # a held M also drags on the pairs that are not at zero

    def __init__(self, P: Sparse, H: Array) -> None:
        super().__init__(sparse.csr_array((P + P.T) / 2))
        self.H, self.lift = unit_rows(H), 0 * self.P

    def refresh(self, H: Array, rho: float) -> None:
        super().refresh(H, rho)
        if (lists := self.lists) is not None and len(lists.flat):
            M = lists.products(self.H, self.H) + self.lift[lists.rows, lists.columns]
            self._centre = self._centre + rho * M

    def _pull(self, shifted: Array) -> Array:
        return shifted

    def update(self, H: Array) -> None:
        """On all pairs: M = (N - P/rho)+, and P + rho (M - N), which is (P - rho N)+."""
        self.H, before = (H := unit_rows(H.astype(float))), self.P
        if before.nnz or least_product(H, 0.0) < 0:
            blocks = (
                before[rows] - self.rho * H[rows] @ H.T for rows in pair_blocks(len(H), len(H))
            )
            self.P = sparse.vstack([sparse.csr_array(block.clip(0)) for block in blocks], "csr")
        self.lift = (self.P - before) / self.rho


class Lagrangian:
    """The smoothed loss plus the pair penalty, at H with its rows normalised."""

    def __init__(self, loss: SmoothedLoss, pairs: JointPenalty, bounds: DenseBounder) -> None:
        self.loss, self.pairs, self.bounds, self.t = loss, pairs, bounds, loss.problem.t
        self.fineness = 1.0  # falls with the gap
        self.rho: float | None = None  # unless it is given, it follows the smoothing

    @property
    def multipliers(self) -> tuple[Sparse, Array, Sparse]:
        return self.loss.Omega, self.loss.Lambda, self.pairs.P

    def normalised(self, Z: Array) -> Array:
        return np.vstack([unit_rows(Z[: self.t]), Z[self.t :]])

    def __call__(self, Z: Array) -> tuple[float, Array]:
        Z = Z.copy()
        H = Z[: self.t]
        inverse = row_dots(H, H)[:, None] ** -0.5
        H *= inverse
        value, gradient = self.loss(Z)
        gH = gradient[: self.t]
        value += self.pairs.add_to(H, gH)
        self._radial = row_dots(gH, H)
        gH -= self._radial[:, None] * H
        gH *= inverse
        return value, gradient

    def new_columns(self, Z: Array) -> Array:
        """Several at once, and none while H has columns to spare."""
        H = Z[: self.t]
        values = np.linalg.eigvalsh(H.T @ H)
        count = min(_NEW_COLUMNS, MAX_RANK - len(values))
        if count <= 0 or (values < _SPARE * self.fineness * values[-1]).sum() > 1:
            return Z[:, :0]
        return self.loss.columns(self.bounds.directions(H, self.multipliers, count))

    def join(self, Z: Array, columns: Array) -> Array:
        """They start small: the local search sizes them better than a conic search would."""
        # With a small alpha, a column's weights A'v/a can dwarf v itself.
        responses = self.loss.factor.times(self.loss.space.split(columns).W)
        size = (
            _COLUMN_SIZE * np.sqrt(self.t) / np.maximum(1, np.linalg.norm(responses, axis=0) / 10)
        )
        size = np.minimum(size, _ENTRY_SIZE / np.abs(columns[: self.t]).max(axis=0))
        size *= self.fineness**0.5
        return self.normalised(np.hstack([Z, size * columns], dtype=Z.dtype))

    def renew(self, Z: Array) -> None:
        self.loss.refresh(self.normalised(Z), anew=False)

    def prepare(self, Z: Array) -> Callable[[Array], Array]:
        H, loss = Z[: self.t], self.loss
        loss.refresh(Z)
        if not loss.problem.relaxed:
            rho = self.rho or self.pairs.stiffness * loss.sigma * loss.problem.f.mean()
            self.pairs.refresh(H, rho)
        self(Z)
        # Normalising bends a row's path, by as much as its gradient points along the row.
        moved = loss.moved * loss.problem.f / loss.space.shrink
        diagonal = np.abs(self._radial) + np.abs(self._radial - 2 * moved) + 1e-6
        return preconditioner(loss, Z, diagonal, self.pairs.curvature(H))


class Admm:
    """Algorithm 1. With `alternate` it takes N and M in turn, and otherwise together."""

    silent_rounds = 0  # in which its gap need not show how near it is to the end

    def __init__(
        self, search: Search, start: Iterate, rng: np.random.Generator, *, alternate: bool = False
    ) -> None:
        problem, P = search.problem, start.P
        pairs = JointPenalty(sparse.csr_array(P.shape) if problem.relaxed else P)
        if alternate and not problem.relaxed:
            pairs = HeldPenalty(P, start.Z[: problem.t])
        loss = SmoothedLoss(search.space, start.Omega, start.Lambda, start.sigma)
        self.search, self.G = search, Lagrangian(loss, pairs, bounder(search, rng))
        self.Z = self._ahead = start.Z  # the search goes on from its end, and Z is its mean
        self.steps = _STEPS
        self._rounds = 0
        self._below = np.inf  # the gap's lower part, when it was last examined
        self.gap = 1.0  # of the last round's own bounds; the lower may be an estimate

    @property
    def iterate(self) -> Iterate:
        return Iterate(self.Z.astype(float), *self.G.multipliers, self.G.loss.sigma)

    def _precision(self) -> type:
        """Single, while the gap is wide and the data is near unit scale."""
        space, problem = self.search.space, self.search.problem
        sizes = problem.a, problem.b, problem.gamma, float(space.factor.squares.sum()) / problem.t
        heaviest = problem.level.mid.max(), problem.w.max(), problem.target_size**2
        tame = not space.shrunk and all(1e-3 <= size <= 1e3 for size in (*sizes, *heaviest))
        tame &= sizes[3] < 1e3 * problem.a and self.G.loss.sigma < 1e3
        rough = problem.t >= self.search.tuning.single_from and self.gap > _SINGLE_GAP
        return np.float32 if tame and rough else float

    def advance(self) -> None:
        """One iteration."""
        G = self.G
        self.search.work += round_work(self.search.space, self.Z.shape[1])
        G.fineness = min(1.0, self.gap / _COARSE_GAP)
        start: Array = self._ahead.astype(self._precision())
        self._rounds += 1
        steps = self.steps * (2 if self._rounds > _MANY_ROUNDS else 1)
        found = boost(G, start, steps, self.search.out_of_time)  # line 3
        self._ahead, self.Z = (
            G.normalised(without_idle_columns(G.normalised(Z), G.t, _IDLE * G.fineness))
            for Z in found
        )
        G(self.Z)
        G.pairs.update(self.Z[: G.t])  # lines 4 and 5
        G.loss.recentre()  # the same step, for the multipliers of each max

    def round(self) -> None:
        """Advance, certify, and adapt the smoothing."""
        self.advance()
        self.certify()
        self.gap = Bracket(self.G.bounds.lower, self.search.best.upper).gap
        if self.search.out_of_time():
            self.close()
            self.search.monitor.reason = Status.TIME_LIMIT

    def certify(self) -> None:
        """Offer both bounds. A larger sigma favours the upper one, and a smaller the lower."""
        search, loss, bounds, tol = self.search, self.G.loss, self.G.bounds, self.search.best.tol
        upper = search.offer_point(loss.stretched(self.Z)[0])
        # The Lagrangian has the term -<P, N>. Without it, a P that is still too large would be
        # blamed on the lower bound, and the smaller sigma would keep P from falling.
        H = self.Z[: self.G.t]
        averaged = loss.averaged(self.Z) - float(np.vdot(self.G.pairs.P @ H, H))
        if 0 < averaged - bounds.lower < search.best.upper - averaged:  # the upper is behind
            loss.sharpen(1.5)
        elif averaged > _USEFUL * upper and not search.out_of_time():
            lower = bounds.examine(self.Z[: self.G.t], self.G.multipliers, averaged)
            above, below = upper - averaged, averaged - lower  # the two parts of this round's gap
            best_above, best_below = search.best.upper - averaged, averaged - bounds.lower
            slow, self._below = best_below >= _FALLING * self._below, best_below
            if slow and best_above < min(tol * averaged, best_below):  # only the lower is wanting
                loss.sharpen(1 / 1.5)
            elif slow and best_above < _SOFTEN * best_below:
                loss.sharpen(1 / 1.3)
            elif above > below:
                loss.sharpen(2.0 if above > 4 * below else 1.3)
        bounds.prove_if_due()

    def close(self) -> None:
        """Prove whatever is still only estimated."""
        self.G.bounds.settle()


def first_iterate(
    search: Search,
    earlier: TwoLayerSolution | None,
    rng: np.random.Generator,
    *,
    whitened: bool = False,
) -> Iterate:
    """A large problem starts from a rough solution on a sample of its points.

    Candidate lists are useless until H has taken shape, and it does so cheaply on a sample.
    """
    problem, space = search.problem, search.space
    if earlier is not None:
        return warm_start(space, earlier)
    if problem.t < search.tuning.sampled_from:
        return cold_start(space, rng, whitened=whitened)
    shuffled, others = rng.permutation(problem.t), np.ones(problem.t, dtype=bool)
    others[problem.labelled] = problem.w == 0
    rows = np.sort(shuffled[np.argsort(others[shuffled], kind="stable")][::3])
    R = space.R[rows]  # so that the sample's weights are in the same basis
    part = problem.subset(rows, X=Features(R))
    monitor = Monitor(1.0, max(0.0, search.monitor.remaining / 2))
    sample = Search(Coordinates(part, given_factor(R)), Incumbent(part, monitor), search.tuning)
    phase = Admm(sample, first_iterate(sample, None, rng, whitened=whitened), rng)
    for _ in range(_SAMPLE_ROUNDS):
        if sample.out_of_time():
            break
        phase.advance()
    search.work += sample.work
    iterate = extended(space, rows, part.y, phase.iterate)
    return iterate._replace(Omega=space.stochastic(iterate.Omega))  # its points were shrunk
