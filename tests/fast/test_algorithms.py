"""Each line of Algorithms 1 and 2 does its own work, which a narrow gap alone would not show."""

from itertools import islice

import numpy as np
import pytest
from scipy import sparse

from cvx2 import Problem, fast
from cvx2.core.solving import Incumbent
from cvx2.core.status import Monitor
from cvx2.fast import boosting, settings
from cvx2.fast.boosting import Effort
from cvx2.fast.first_order.run import AdmmRun, first_iterate
from cvx2.fast.first_order.smoothing_rule import GapParts, sigma_factor
from cvx2.fast.first_order.split import AlternatingSplit, JointSplit
from cvx2.fast.workspace import Workspace
from cvx2.numerics.spectral import truncate_rank
from cvx2.testing import instances
from cvx2.two_layer.coordinates import Coordinates

TARGET = np.diag([3.0, 2.0, 1.0, -1.0])


class Nearest:
    """G(N) = |N - TARGET|^2/2, whose least over PSD N is at TARGET's positive part, of rank 3."""

    def __init__(self):
        self.t = 4
        self.renewals = 0

    def __call__(self, Z):
        residual = Z @ Z.T - TARGET
        return (residual**2).sum() / 2, 2 * residual @ Z

    def descent_columns(self, Z, count):
        values, vectors = np.linalg.eigh(Z @ Z.T - TARGET)
        return vectors[:, :1] if values[0] < -0.5 else Z[:, :0]

    def column_weights(self, columns):
        return 0.9

    def normalised(self, Z):
        return Z

    def renew(self, Z):
        self.renewals += 1

    def prepare(self, Z):
        return lambda gradient: gradient / 10


def loop_on(problem, earlier=None, *, alternate=False, time_limit=None):
    best = Incumbent(problem, Monitor(1e-3, time_limit))
    best.start()
    search = Workspace(Coordinates(problem), best)
    rng = np.random.default_rng(0)
    return AdmmRun(search, first_iterate(search, earlier, rng), rng, alternate=alternate)


def test_boosting_adds_one_column_at_a_time_until_none_helps():
    Z = np.sqrt(3) * np.eye(4)[:, :1]
    found = list(islice(boosting.passes(Nearest(), Z, Effort(200, lambda: False)), 4))
    assert [each.end.shape[1] for each in found] == [2, 3, 3, 3]
    np.testing.assert_allclose(found[-1].end @ found[-1].end.T, TARGET.clip(0), atol=1e-6)


def test_no_column_is_sought_while_two_are_spare():
    Z = np.diag([1, 1e-4, 1e-4, 0])
    effort = Effort(1, lambda: False)
    assert boosting.eigenvector_step(Nearest(), Z[:, :2], effort).shape[1] == 1
    assert boosting.eigenvector_step(Nearest(), Z[:, :3], effort).shape[1] == 0


@pytest.mark.parametrize(
    ("best", "own", "last_lower", "factor"),
    [
        ((1, 0.05), (1, 2), 1, 1 / 1.5),  # the upper part is within tol, and the lower is stuck
        ((1, 0.2), (1, 2), 1, 1 / 1.3),  # the upper part is far ahead
        ((1, 0.05), (1, 0.5), 2, 1.0),  # but the lower part is halving, so it needs no help
        ((1, 0.8), (1, 0.9), 1, 1.0),  # the two are level
        ((1, 0.8), (1, 2), 1, 1.3),  # this round's upper part is the larger
        ((1, 0.8), (1, 5), 1, 2.0),  # by far
    ],
)
def test_sigma_moves_to_help_the_larger_part_of_the_gap(best, own, last_lower, factor):
    assert sigma_factor(GapParts(*best), GapParts(*own), last_lower, allowed=0.1) == factor


def test_the_upper_part_is_behind_only_if_the_lower_is_smaller_and_positive():
    assert GapParts(1, 2).is_upper_behind
    assert not GapParts(2, 1).is_upper_behind and not GapParts(-1, 2).is_upper_behind


def test_the_local_search_renews_its_candidates_and_its_mean_favours_small_gradients():
    G = Nearest()
    start = np.random.default_rng(0).standard_normal((4, 3))
    found = boosting.local_search(G, start, Effort(15, lambda: False))
    assert G.renewals == 1
    assert np.linalg.norm(G(found.mean)[1]) < 1e-2 * np.linalg.norm(G(start)[1])


def test_tiny_columns_go_and_the_others_keep_n():
    Z = np.diag([1e-3, 2.0, 0.25]) @ np.linalg.qr(np.ones((3, 3)) + np.eye(3))[0]
    thin = truncate_rank(Z, 3, 1e-3)
    np.testing.assert_allclose(np.abs(thin), [[0, 0], [2, 0], [0, 0.25]], atol=1e-12)


def test_admm_outgrows_its_start_when_the_optimum_needs_more_columns():
    """Twelve orthogonal points in twelve classes have N = I, and a start has eight columns."""
    problem = Problem(np.eye(12), np.arange(12), gamma=5)
    last = list(islice(fast.admm_iterates(problem, tol=1e-3), 60))[-1]
    assert last.rank >= 12 and last.lower_bound >= 0.999 * last.objective


@pytest.mark.parametrize("held", [False, True])
def test_the_penalty_on_pairs_is_that_of_the_augmented_lagrangian(held):
    """Two codes with N_12 = -0.6, a multiplier of 0.5 and rho = 2. M is held at 0.6."""
    P = sparse.csr_array([[0, 0.5], [0.5, 0]])
    H = np.array([[1, 0], [-0.6, 0.8]])
    penalty = AlternatingSplit(P, np.abs(H)) if held else JointSplit(P)
    penalty.choose_pattern(H, 2.0)
    pull = 0.5 + 2 * (0.6 + 0.6) if held else 0.5 + 2 * 0.6
    gradient = np.zeros((2, 2))
    assert penalty.add_to(H, gradient) == pytest.approx(2 * pull**2 / 4)
    np.testing.assert_allclose(gradient, -2 * pull * H[::-1])
    np.testing.assert_allclose(penalty.minimise_over_m(H).toarray(), [[0, 1.7], [1.7, 0]])


@pytest.mark.parametrize(
    ("name", "most"), [("binding-8", 50), ("three-classes-k2-12", 60), ("iris-20", 70)]
)
def test_admm_needs_no_more_than_twice_its_usual_iterations(name, most):
    problem = instances.load(name).problem
    solution = fast.solve(problem, method="admm", callback=lambda row: row.iteration >= most)
    assert solution.gap <= 1e-3


def test_the_default_takes_lines_3_and_4_together_and_the_papers_method_in_turn():
    problem = instances.load("binding-8").problem
    assert type(loop_on(problem).G.split) is JointSplit
    assert type(loop_on(problem, alternate=True).G.split) is AlternatingSplit


def test_a_negative_entry_is_watched_before_it_has_a_multiplier():
    penalty = JointSplit(sparse.csr_array((2, 2)))
    H = np.array([[1, 0], [-0.6, 0.8]])
    penalty.choose_pattern(H, 2.0)
    assert penalty.add_to(H, np.zeros((2, 2))) == pytest.approx(2 * (2 * 0.6) ** 2 / 4)


def test_no_column_is_added_past_the_largest_rank(monkeypatch):
    monkeypatch.setattr(settings, "MAX_RANK", 9)
    problem = Problem(np.eye(12), np.arange(12), gamma=5)
    assert max(each.H.shape[1] for each in islice(fast.admm_iterates(problem), 20)) == 9


def test_a_warm_start_begins_near_the_earlier_optimum():
    problem = instances.load("iris-20").problem
    earlier = fast.solve(problem, tol=1e-6)
    cold = loop_on(problem)
    warm = loop_on(problem, earlier)
    assert warm.workspace.offer_point(warm.Z) < 1.01 * earlier.objective
    assert cold.workspace.offer_point(cold.Z) > 2 * earlier.objective


def test_a_round_that_ends_late_stops_the_solve():
    loop = loop_on(instances.load("iris-20").problem, time_limit=0)
    loop.round()
    assert loop.workspace.monitor.reason == "time_limit"
