"""Whether G is a subgradient of F at N: any one, and not only the one that we would give.

It is one if N minimises F(M) - <G, M> over PSD M. By convexity a neighbourhood of N decides, so M
is held to a trace of at most 2 max(tr N, kt), which keeps the minimum finite for a rounded G.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from cvx2.checking.parts import Finding, matrix
from cvx2.checking.verdict import Outcome
from cvx2.core import backend, limits
from cvx2.core.status import Monitor
from cvx2.core.validation import positive_number
from cvx2.numerics.arrays import Array
from cvx2.numerics.ball import UNIT, Ball
from cvx2.numerics.definite import top_eigenvalue_above
from cvx2.numerics.factors import dense_root, factor
from cvx2.numerics.spectral import psd_factor
from cvx2.two_layer.evaluation import evaluate, evaluate_as_given
from cvx2.two_layer.oracle import lifted_form
from cvx2.two_layer.problem import Problem
from cvx2.two_layer.slack import Slack

_STEPS = (1.0, 0.1, 0.01, 0.001)  # tried towards G, as shares of k


def check_subgradient(problem: Problem, N: Any, G: Any, *, tol: float = 1e-6) -> Finding:
    """Whether F(M) >= F(N) + <G, M - N> - tol F(N) for every PSD M near enough to matter.

    If not, `direction` is a step D for which N + D is PSD and breaks that. Where F is smooth, an
    error of e in G breaks it by about e^2.
    """
    tol = positive_number("tol", tol)
    at = evaluate_as_given(problem, N, tol, 1e-13)
    G = matrix("G", G, (problem.t, problem.t))
    G, H, k, here = (G + G.T) / 2, at.point.H, problem.k, at.bracket
    N, trace = k * H @ H.T, 2 * max(float(np.vdot(H, H)), problem.t)  # of M/k

    level = problem.level

    def tilt(H: Array) -> Ball:
        return ((Ball(G) @ H) * H).sum() * k

    def most(slack: Slack) -> float:
        """With S = `slack.matrix` + I, F(M) - <G, M> >= t + gain - <M/k, S + kG>."""
        S, error = slack.formed()
        S += np.diag(level.mid) + k * G
        error += 3 * UNIT * float(np.linalg.norm(S) + np.linalg.norm(k * G) + level.mid.max())
        error += 0.0 if level.rad is None else float(level.rad.max())
        least = slack.gain + level.sum() - Ball(max(0.0, top_eigenvalue_above(S, error))) * trace
        return float((here.upper - tilt(H) - least).upper) / here.upper

    worst = math.inf
    for slack, M in _evidence(problem, at.slack, N, G, trace):
        if slack is not None and (worst := min(worst, most(slack))) <= tol:
            reason = f"no PSD M breaks the inequality by more than {max(worst, 0):.2e} of F(N)"
            return Finding(Outcome.OPTIMAL, reason, max(worst, 0.0))
        if M is not None:
            there = evaluate(problem, psd_factor(M / k), tol / 100)
            promised, value = here.lower + tilt(there.point.H) - tilt(H), there.bracket.upper
            if (off := float((promised - value).lower) / here.upper) > tol:
                reason = f"F(N + D) is {value:.8g}, below the {promised.mid:.8g} that G promises"
                return Finding(Outcome.WRONG, reason, off, k * there.point.H @ there.point.H.T - N)
    reason = f"no violation was found, and none is above {worst:.2e} of F(N) (tol = {tol:g})"
    return Finding(Outcome.UNDECIDED, reason, worst)


def _evidence(
    problem: Problem, ours: Slack, N: Array, G: Array, trace: float
) -> Iterator[tuple[Slack | None, Array | None]]:
    """Multipliers that may prove it, and matrices that may disprove it, the cheapest first."""
    yield ours, None
    t, k = problem.t, problem.k
    if t + problem.n_classes <= limits.SIZES[problem.model].oracle / 2:
        yield _minimum(problem, G, trace)
    difference = G + (ours.matrix + np.diag(problem.level.mid)) / k
    for step in _STEPS:
        yield None, N + step * k * (difference + difference.T) / (2 * np.abs(difference).max())


def _minimum(problem: Problem, G: Array, trace: float) -> tuple[Slack | None, Array | None]:
    """Of F(M) - <G, M>, by Clarabel."""
    import cvxpy as cp

    t, lifted = problem.t, lifted_form(problem, dense_root(factor(problem.data, problem.a)))
    unit = lifted.G[:t, :t]
    cost = lifted.problem.objective.expr - cp.sum(
        cp.multiply(np.diag(problem.f) + problem.k * G, unit)
    )
    rules = [lifted.first, lifted.second, cp.trace(unit) <= trace]
    try:
        statement = cp.Problem(cp.Minimize(cost), rules)
        backend.run(statement, "CLARABEL", backend.CLARABEL_SETTINGS, Monitor(1.0))
    except backend.BackendError:
        return None, None
    Omega, Lambda = lifted.stochastic()
    return Slack(problem, Omega, Lambda, np.zeros((t, t))), problem.k * unit.value
