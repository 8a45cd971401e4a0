"""One run of Algorithm 1. A round is an iteration, its two bounds, and a change of sigma."""

from typing import Self

import numpy as np
from scipy import sparse

from cvx2.core.solving import Incumbent
from cvx2.core.status import Monitor, Status
from cvx2.fast import admm, settings
from cvx2.fast.boosting import Effort
from cvx2.fast.budget import round_work
from cvx2.fast.first_order.dual_bound import DualBounder, dual_bounder
from cvx2.fast.first_order.lagrangian import Lagrangian
from cvx2.fast.first_order.smoothed_loss import SmoothedLoss
from cvx2.fast.first_order.smoothing_rule import GapParts, sigma_factor
from cvx2.fast.first_order.split import AlternatingSplit, JointSplit
from cvx2.fast.first_order.start import Iterate, cold_start, extended, warm_start
from cvx2.fast.workspace import Workspace
from cvx2.numerics.ball import Bracket
from cvx2.numerics.data import Features
from cvx2.numerics.factors import given_factor
from cvx2.two_layer.coordinates import Coordinates
from cvx2.two_layer.problem import TwoLayerSolution


class AdmmRun:
    """Drives `admm.iterations`, and offers its iterates to the certificate.

    With `alternate`, N and M are taken in turn, as printed. A given `rho` stays fixed. A subclass
    can override `certify`, to get its bounds in another way.
    """

    silent_rounds = 0  # the first rounds, in which its gap says nothing of how near the end is

    def __init__(
        self,
        workspace: Workspace,
        start: Iterate,
        rng: np.random.Generator,
        *,
        alternate: bool = False,
        rho: float | None = None,
        bounder: DualBounder | None = None,
    ) -> None:
        problem = workspace.problem
        if problem.relaxed:  # it has no N >= 0
            split = JointSplit(sparse.csr_array(start.P.shape))
        elif alternate:
            split = AlternatingSplit(start.P, start.Z[: problem.t], problem.prior.apart)
        else:
            split = JointSplit(start.P, problem.prior.apart)
        self.workspace = workspace
        self.loss = SmoothedLoss(workspace.coordinates, start.Omega, start.Lambda, start.sigma)
        self.bounder = bounder or dual_bounder(workspace, rng)
        self.G = Lagrangian(self.loss, split, self.bounder.descent_directions, rho)
        self.Z = start.Z
        self.gap = 1.0  # after the last round. Its lower bound may be only an estimate
        self._steps = settings.SEARCH_STEPS
        self._iterations = admm.iterations(self.G, start.Z, self._effort)
        self._count = 0
        self._last_lower_part = np.inf

    @property
    def iterate(self) -> Iterate:
        """All that it would take to go on from here."""
        return Iterate(self.Z.astype(float), *self.G.multipliers, self.loss.sigma)

    def round(self) -> None:
        """Take one iteration, and certify it."""
        workspace = self.workspace
        self.advance()
        self.certify()
        self.gap = Bracket(self.bounder.lower, workspace.best.upper).gap
        if workspace.out_of_time():
            self.prove_pending()
            workspace.monitor.reason = Status.TIME_LIMIT

    def advance(self) -> None:
        """Take one iteration, with no bounds."""
        self.workspace.work += round_work(self.workspace.coordinates, self.Z.shape[1])
        self._count += 1
        self.Z = next(self._iterations)

    def certify(self) -> None:
        """Offer an upper bound, and a lower one if that is worth its cost. Then adapt sigma."""
        workspace = self.workspace
        best = workspace.best
        bounder = self.bounder
        H = self.Z[: self.G.t]
        upper = workspace.offer_point(self.loss.rescale_weights(self.Z)[0])
        # Without the term -<P, N>, a P that is still too large would be blamed on the lower bound.
        # Sigma would then fall, and keep P from falling.
        value = self.loss.lagrangian_value(self.Z) - float(np.vdot(self.G.split.P @ H, H))
        if GapParts(value - bounder.lower, best.upper - value).is_upper_behind:
            self.loss.scale_sigma(settings.MIDDLE_CHANGE)
        elif value > settings.WORTH_BOUNDING * upper and not workspace.out_of_time():
            lower = bounder.dual_bound(H, self.G.multipliers, value)
            own = GapParts(value - lower, upper - value)
            parts = GapParts(value - bounder.lower, best.upper - value)
            self.loss.scale_sigma(sigma_factor(parts, own, self._last_lower_part, best.tol * value))
            self._last_lower_part = parts.lower
        bounder.verify_if_due()

    def prove_pending(self) -> None:
        """Prove any bound that is still only an estimate."""
        self.bounder.verify_pending()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """However a solve ends, it gets the last bounds."""
        self.prove_pending()

    def _effort(self) -> Effort:
        return Effort(
            steps=search_steps(self._steps, self.gap, self._count),
            should_stop=self.workspace.out_of_time,
            tolerance_scale=min(1.0, self.gap / settings.COARSE_GAP),
            precision=np.float32 if self._suits_single_precision() else float,
        )

    def _suits_single_precision(self) -> bool:
        """Whether the problem is large, its gap is wide, and all its numbers are near 1."""
        problem = self.workspace.problem
        coordinates = self.workspace.coordinates
        if problem.t < self.workspace.routes.single_from or self.gap <= settings.SINGLE_GAP:
            return False
        most = settings.SINGLE_RANGE
        data_size = float(coordinates.factor.squares.sum()) / problem.t
        sizes = [problem.a, problem.b, problem.gamma, data_size]
        sizes += [problem.first_cost, problem.w.max(), problem.target_size**2]
        if coordinates.shrunk or not all(1 / most <= size <= most for size in sizes):
            return False
        return data_size < most * problem.a and self.loss.sigma < most


def search_steps(usual: int, gap: float, rounds: int) -> int:
    """The steps of a local search. It gets longer at a small gap, and after many rounds."""
    steps = usual
    if gap < settings.FINE_GAP:
        steps += usual
    if rounds > settings.MANY_ROUNDS:
        steps += usual
    return steps


def first_iterate(
    workspace: Workspace,
    earlier: TwoLayerSolution | None,
    rng: np.random.Generator,
    *,
    whitened: bool = False,
) -> Iterate:
    """Line 1 of Algorithm 1: start from an earlier solution, from the data, or from a sample.

    On many points, the sparsity pattern is useless until H has taken shape. So H first does that
    on a sample, where it is cheap. `whitened` is as for `cold_start`.
    """
    problem = workspace.problem
    coordinates = workspace.coordinates
    if earlier is not None:
        return warm_start(coordinates, earlier)
    if problem.t < workspace.routes.sampled_from:
        return cold_start(coordinates, rng, whitened=whitened)

    # The points whose labels count go first, so that the sample has its share of them.
    shuffled = rng.permutation(problem.t)
    is_unlabelled = np.ones(problem.t, dtype=bool)
    is_unlabelled[problem.labelled] = problem.w == 0
    ordered = shuffled[np.argsort(is_unlabelled[shuffled], kind="stable")]
    rows = np.sort(ordered[:: settings.SAMPLE_EVERY])
    R = coordinates.R[rows]  # so that the sample's weights are in the same basis
    part = problem.subset(rows, X=Features(R))
    monitor = Monitor(1.0, max(0.0, workspace.monitor.remaining / 2))
    sample = Workspace(
        Coordinates(part, given_factor(R)), Incumbent(part, monitor), workspace.routes
    )
    run = AdmmRun(sample, first_iterate(sample, None, rng, whitened=whitened), rng)
    for _ in range(settings.SAMPLE_ROUNDS):
        if sample.out_of_time():
            break
        run.advance()
    workspace.work += sample.work
    iterate = extended(coordinates, rows, part.y, run.iterate)
    # The sample saw the shrunk rows of R, so its Omega is in the scaled coordinates.
    return iterate._replace(Omega=coordinates.stochastic(iterate.Omega))
