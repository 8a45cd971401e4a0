"""Every hand-written derivative against finite differences or an explicit matrix."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from cvx2.core.solving import Incumbent
from cvx2.core.status import Monitor
from cvx2.fast.first_order import preconditioner as blocks
from cvx2.fast.first_order.run import AdmmRun
from cvx2.fast.first_order.smoothed_loss import SmoothedLoss
from cvx2.fast.first_order.start import Iterate
from cvx2.fast.workspace import Workspace
from cvx2.numerics.arrays import project_rows
from cvx2.testing.strategies import problems
from cvx2.two_layer.coordinates import Coordinates
from cvx2.two_layer.slack import Slack
from tests.two_layer.support import blobs

generators = st.integers(0, 2**32 - 1).map(np.random.default_rng)


def random_iterate(problem, rng):
    t, m, features = problem.t, problem.n_classes, Coordinates(problem).factor
    W = rng.standard_normal((features.R.shape[1], 3)) / np.sqrt(1 + features.squares)[:, None]
    Z = np.vstack([rng.standard_normal((t, 3)), W, rng.standard_normal((m, 3))])
    Omega = sparse.csr_array(rng.dirichlet(np.ones(t), t))
    Lambda = rng.dirichlet(np.ones(m), len(problem.labelled))
    return Iterate(Z, Omega, Lambda, sparse.csr_array(np.triu(rng.random((t, t)), 1)), 0.7)


def assert_gradient(function, Z, rng):
    direction = rng.standard_normal(Z.shape) * np.abs(Z)
    value, gradient = function(Z)
    difference = (function(Z + 1e-6 * direction)[0] - function(Z - 1e-6 * direction)[0]) / 2e-6
    size = np.abs(gradient * direction).sum() + abs(value)
    assert np.vdot(gradient, direction) == pytest.approx(difference, abs=1e-6 * size)


@pytest.mark.parametrize("alternate", [False, True])
@given(problem=problems(), rng=generators)
def test_the_augmented_lagrangians_gradient(alternate, problem, rng):
    start, search = (
        random_iterate(problem, rng),
        Workspace(Coordinates(problem), Incumbent(problem, Monitor(1))),
    )
    G = AdmmRun(search, start, rng, alternate=alternate).G
    G.prepare(G.normalised(start.Z))
    assert_gradient(G, start.Z, rng)


@given(generators)
def test_a_boosted_column_changes_the_loss_at_the_rate_of_the_true_gradient(rng):
    """Appendix A's least-norm choice gives a new column no weights, and another rate."""
    problem = blobs(7, m=3, alpha=0.3, beta=2.0, gamma=1.5, k=2)
    start = random_iterate(problem, rng)
    loss = SmoothedLoss(Coordinates(problem), start.Omega, start.Lambda, 0.7)
    loss.choose_pattern(start.Z)
    value, _ = loss(start.Z)
    at_maximisers = SmoothedLoss(Coordinates(problem), loss.pattern.sparse(loss.O), loss.L, 0.7)
    v = rng.standard_normal((7, 1))
    S = Slack(problem, at_maximisers.Omega, loss.L, sparse.csr_array((7, 7))).matrix + np.eye(7)
    step = 1e-8
    grown, _ = loss(np.hstack([start.Z, step**0.5 * at_maximisers.columns(v)]))
    rate = (grown - value) / step - (v * v).sum()  # F is the loss plus t - tr N
    assert rate == pytest.approx(-(v.T @ S @ v).item(), rel=1e-4, abs=1e-4)


def second_difference(function, step=1e-4):
    return (function(step) - 2 * function(0.0) + function(-step)) / step**2


@given(generators)
def test_each_block_of_the_preconditioner_is_a_second_derivative(rng):
    """The margins are 0 at first, so that each support is the one that the centres have."""
    t, p, s = 6, 3, rng.random(6) + 0.5
    support = (rng.random((t, t)) < 0.5) | np.eye(t, dtype=bool)
    (H, U, R), v = rng.standard_normal((3, t, p)), rng.standard_normal(p)
    centres, S = support / support.sum(axis=1, keepdims=True), sparse.csr_array(1.0 * support)

    def bend(dU, dH, U=U):
        def smoothed(x):
            M = (U + x * dU) @ (H + x * dH).T - U @ H.T
            O = project_rows(centres + s[:, None] * M, support)
            return np.vdot(O - centres, M) - ((O - centres) ** 2).sum(axis=1) @ (0.5 / s)

        return second_difference(smoothed)

    def each_row(direction, j):
        return np.outer(np.eye(t)[j], direction)

    close = partial(pytest.approx, rel=1e-5, abs=1e-6)
    assert v @ blocks.scatter(S, s, H) @ v == close(sum(bend(each_row(v, j), 0) for j in range(t)))
    assert v @ blocks.leverage(S, s, U) @ v == close(sum(bend(0, each_row(v, j)) for j in range(t)))
    traces = [
        sum(bend(each_row(r, j), 0) + bend(0, each_row(r, j)) for r in R[:p].T) for j in range(t)
    ]
    assert blocks.row_traces(S, s, U, H, R[:p]) == close(traces)
    alike = np.tile(U[0], (t, 1))  # for which the mean of (u_j . v)^2 is each one's own
    smooth = [[bend(0, np.outer(r, axis), alike) for axis in np.eye(p)] for r in R.T]
    assert blocks.following(S, s, R, alike) == close(np.array(smooth))
