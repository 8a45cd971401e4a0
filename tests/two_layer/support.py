"""Problems and plain-loop formulas that the tests of the core and the fast path share."""

import numpy as np
from hypothesis import target

from cvx2 import Problem


def blobs(t, n=4, m=2, seed=0, **settings):
    """Overlapping clusters at unit scale, with every other point unlabelled."""
    rng = np.random.default_rng(seed)
    cluster = rng.integers(2 * m, size=t)
    X = rng.standard_normal((2 * m, n))[cluster] + 0.5 * rng.standard_normal((t, n))
    y = np.where(np.arange(t) % 2, -1, cluster % m)
    return Problem(X / np.sqrt(n), y, n_classes=m, **settings)


def objective_by_loops(problem, H, W, V):
    """The objective of (20), term by term, from the public witness."""
    if problem.X is None:
        responses, squared = problem.K @ W, np.trace(W.T @ problem.K @ W)
    else:
        responses, squared = problem.X @ W, (W**2).sum()
    total = problem.alpha / problem.k / 2 * squared
    total += problem.gamma * problem.beta / problem.k / 2 * (V**2).sum()
    for j, label in enumerate(problem.y):
        total += max((responses[j] - H[j]) @ (h - H[j]) for h in H)
        if label >= 0:
            total += problem.gamma * max(
                (c != label) + (V[c] - V[label]) @ H[j] for c in range(problem.n_classes)
            )
    return total


def assert_overlap(*solutions):
    """Valid brackets of one optimum have a point in common."""
    lower = max(solution.lower_bound for solution in solutions)
    assert lower <= min(solution.objective for solution in solutions) * (1 + 1e-9)


def assert_agree(*solutions):
    """`assert_overlap` in a property test, which Hypothesis steers towards the nearest miss."""
    lower = max(solution.lower_bound for solution in solutions)
    upper = min(solution.objective for solution in solutions)
    target(-np.log10(max(1e-16, (upper - lower) / (upper or 1))), label="digits of overlap")
    target(np.log10(max(1e-16, *(each.gap for each in solutions))), label="widest gap")
    assert_overlap(*solutions)


def assert_certified(solution):
    """The point is feasible, and the reported bounds are those of the witnesses."""
    H = solution.primal.H
    np.testing.assert_allclose((H * H).sum(axis=1), 1, atol=1e-12)
    assert solution.relaxed or (H @ H.T).min() >= -1e-12
    bracket = solution.recheck()
    np.testing.assert_allclose(bracket.upper, solution.objective, rtol=1e-9)
    np.testing.assert_allclose(bracket.lower, solution.lower_bound, rtol=1e-9)
    assert 0 <= solution.lower_bound <= solution.objective
    assert (solution.status == "optimal") == (solution.gap <= solution.tol)
