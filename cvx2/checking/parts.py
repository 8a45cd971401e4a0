"""Checks of a solver's parts: the minimisers, the M step, the new column and the subgradient."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from cvx2.checking.verdict import Judgement, Outcome
from cvx2.core import models, oracle
from cvx2.core.errors import InputError
from cvx2.core.status import Monitor
from cvx2.core.validation import positive_integer, positive_number, real_array
from cvx2.numerics.arrays import EPS, Array, dense
from cvx2.numerics.ball import UNIT, Ball, Bracket
from cvx2.numerics.definite import top_eigenvalue_above
from cvx2.numerics.factors import dense_root, factor
from cvx2.numerics.spectral import psd_factor
from cvx2.two_layer.bounds import terms_above
from cvx2.two_layer.evaluation import Evaluation, evaluate, evaluate_as_given
from cvx2.two_layer.oracle import lifted_form
from cvx2.two_layer.problem import Problem
from cvx2.two_layer.slack import Slack, shortfall
from cvx2.two_layer.terms import Primal

# The step lengths tried in search of a counterexample to G, as fractions of k.
_STEPS = (1.0, 0.1, 0.01, 0.001)


@dataclass(frozen=True, eq=False, repr=False)
class Finding(Judgement):
    """The result of checking one part of a solver.

    It is true exactly when that part is right.
    """

    #: OPTIMAL if the part is right, WRONG if it is wrong, and otherwise UNDECIDED.
    outcome: Outcome
    #: One line that explains the outcome.
    reason: str
    #: The size of the error, on the same relative scale as the check's `tol`.
    error: float
    #: Evidence against a wrong part. It is the correction to M, the best boosting direction, or a
    #: step from N that disproves a subgradient.
    direction: Array | None = None


def matrix(name: str, value: Any, shape: tuple[int, ...]) -> Array:
    """Return `value` as a dense array, or refuse it if it is not finite or has another shape."""
    array = real_array(name, dense(value))
    if array.shape != shape:
        raise InputError(f"{name} must have shape {shape}, got {array.shape}")
    return array


def check_minimisers(
    problem: Problem, N: Any, *, E: Any = None, B: Any = None, tol: float = 1e-6
) -> Finding:
    """Check that E, B or both minimise their layer's part of the objective at N.

    The columns of E and of B must lie in the range of N, to within sqrt(tol).

    Parameters
    ----------
    problem : Problem
        The problem whose objective F is minimised.
    N : (t, t) array
        A PSD latent kernel.
    E : (t, n) array, optional
        The first layer's minimiser, with Z = XE'. If the problem has a kernel, pass the paper's
        t x t matrix D, with Z = KD'.
    B : (t, m) array, optional
        The second layer's minimiser, which holds the class scores. At least one of E and B must be
        given.
    tol : float, default 1e-6
        How far the objective at these minimisers may be above F(N), as a fraction of it.

    Returns
    -------
    Finding
        It is true if the minimisers are proved right.
    """
    if E is None and B is None:
        raise InputError("give E, B or both")
    tol = positive_number("tol", tol)
    at = evaluate_as_given(problem, N, tol, tol / 100)
    H, *weights = at.point
    t = problem.t
    given = {"E": (E, problem.data.width), "B": (B, problem.n_classes)}
    for layer, (name, (value, width)) in enumerate(given.items()):
        if value is not None:
            value = matrix(name, value, (t, width))
            weights[layer], outside = _weights(at, value, layer)
            if outside > tol**0.5:
                reason = f"{name} is outside the range of N, by {outside:.2e} of its size"
                return Finding(Outcome.WRONG, reason, outside)
    point = Primal(H, *weights)
    best = at.bracket
    upper = float((shortfall(problem, H) + terms_above(problem, point)[0]).upper)
    most = Bracket(best.lower, upper).gap
    least = Bracket(best.upper, _below(problem, point)).gap
    reason = f"the value there is {upper:.8g}, and F(N) is {best.upper:.8g}: off by {most:.2e}"
    outcome = Outcome.OPTIMAL if most <= tol else Outcome.UNDECIDED
    return Finding(Outcome.WRONG if least > tol else outcome, reason, most)


def _weights(at: Evaluation, value: Array, layer: int) -> tuple[Array, float]:
    """Solve value = HW' for W, and also return the fraction of the responses that W misses."""
    H = at.point.H
    data = at.slack.problem.data
    W = np.linalg.lstsq(H, value)[0].T
    lost, whole = (M if layer else data.matrix @ M for M in (value.T - W @ H.T, value.T))
    return W, float(np.abs(lost).max() / max(1.0, np.abs(whole).max()))


def _below(problem: Problem, point: Primal) -> float:
    """The objective at that point, rounded down."""
    H, W, V = point
    Y = problem.Y
    responses = problem.data.responses(W)
    scores = Ball(H[problem.labelled]) @ V.T
    M = (responses - H) @ H.T
    losses = Ball((M - M[np.diag_indices(problem.t)][:, None]).lower.max(axis=1))
    first = (losses * problem.f).sum() + problem.data.weight_norm(W, responses) * problem.a / 2
    first = first + problem.prior.value(H)
    losses = Ball(problem.second_loss.below(scores, Y))
    second = (losses * problem.w).sum() + (Ball(V) * V).sum() * problem.b / 2
    return float((shortfall(problem, H) + first + second * problem.gamma).lower)


def check_m_step(
    N: Any, Gamma: Any, mu: float, M: Any, *, k: int = 1, tol: float = 1e-9
) -> Finding:
    """Check that M is the result of the ADMM's M step, line 4 of the paper's Algorithm 1.

    That step minimises -<Gamma, N - M> + |N - M|^2/(2 mu) over all M >= 0 with diagonal k.

    Parameters
    ----------
    N : (t, t) array
        The current latent kernel.
    Gamma : (t, t) array
        The multipliers of the constraint N = M.
    mu : float
        The ADMM's step parameter, which must be positive.
    M : (t, t) array
        The result to check.
    k : int, default 1
        The value that the diagonal of M must have.
    tol : float, default 1e-9
        How far each entry of M may be from the right value, as a fraction of k.

    Returns
    -------
    Finding
        If M is wrong, its `reason` names any common mistake that gives this M, and its `direction`
        is the right M less the given one.
    """
    N = matrix("N", N, 2 * np.shape(N)[:1])
    Gamma = matrix("Gamma", Gamma, N.shape)
    M = matrix("M", M, N.shape)
    mu = positive_number("mu", mu)
    k = positive_integer("k", k)
    tol = positive_number("tol", tol)

    def admissible(A: Array) -> Array:
        return np.where(np.eye(len(A)), k, A.clip(0))

    def error(A: Array) -> float:
        return float(np.abs(M - A).max() / k)

    right = admissible(N - mu * Gamma)
    if error(right) <= tol + 4 * EPS * np.abs(right).max():
        return Finding(Outcome.OPTIMAL, "M is the projection of N - mu Gamma", error(right))
    slips = {
        "Gamma has the wrong sign": admissible(N + mu * Gamma),
        "Gamma is divided by mu, not multiplied": admissible(N - Gamma / mu),
        "Gamma is not multiplied by mu": admissible(N - Gamma),
        "Gamma is left out": admissible(N),
        "negative entries are not clipped": np.where(np.eye(len(N)), k, N - mu * Gamma),
        "the diagonal is not set to k": np.where(np.eye(len(N)), M, right),
    }
    i, j = divmod(int(np.abs(M - right).argmax()), len(N))
    reason = f"M[{i}, {j}] is {M[i, j]:.8g}, and should be {right[i, j]:.8g}"
    reason += "".join(f"; M is as if {slip}" for slip, A in slips.items() if error(A) <= tol)
    return Finding(Outcome.WRONG, reason, error(right), right - M)


def check_boosting_direction(gradient: Any, h: Any, *, tol: float = 1e-6) -> Finding:
    """Check that h is the new column of boosting, line 3 of the paper's Algorithm 2.

    With G for the gradient, h must minimise h'Gh/h'h, so it is an eigenvector for G's least
    eigenvalue. Its length and its sign do not matter, and nor does the choice among eigenvectors
    whose eigenvalues tie.

    Parameters
    ----------
    gradient : (t, t) array
        The gradient G of the function that boosting minimises.
    h : (t,) array
        The direction to check.
    tol : float, default 1e-6
        How far h'Gh/h'h may be above the least eigenvalue, as a fraction of G's spectral norm.

    Returns
    -------
    Finding
        If h is wrong, its `direction` is a right one.
    """
    G = matrix("the gradient", gradient, 2 * np.shape(gradient)[:1])
    h = matrix("h", np.ravel(h), (len(G),))
    values, vectors = np.linalg.eigh((G + G.T) / 2)
    if not h.any():
        return Finding(Outcome.WRONG, "h is zero", 1.0, vectors[:, 0])
    h = h / np.abs(h).max()
    size = float(np.abs(values).max()) or 1.0
    slope = h @ G @ h / (h @ h)
    room = positive_number("tol", tol) + 8 * len(G) * EPS
    reason = f"the slope along hh' is {slope:.8g}, and the least eigenvalue is {values[0]:.8g}"
    error = max(0.0, float(slope - values[0]) / size)
    if error <= room:
        return Finding(Outcome.OPTIMAL, reason, error)
    if values[-1] - slope <= room * size:
        reason += "; h belongs to the largest"
    elif abs(abs(slope) - np.abs(values).min()) <= room * size:
        reason += "; h belongs to the one nearest to 0"
    return Finding(Outcome.WRONG, reason, error, vectors[:, 0])


def check_subgradient(problem: Problem, N: Any, G: Any, *, tol: float = 1e-6) -> Finding:
    """Check that G is a subgradient of the objective F at N.

    The test is that F(M) >= F(N) + <G, M - N> - tol F(N) for every PSD matrix M with a trace of at
    most 2 max(tr N, kt). Since F is convex, such a neighbourhood of N decides the matter. The limit
    on the trace keeps the minimum of F(M) - <G, M> finite when G has rounding errors.

    Parameters
    ----------
    problem : Problem
        The problem that defines F.
    N : (t, t) array
        A PSD latent kernel.
    G : (t, t) array
        The subgradient to check. Only its symmetric part is used.
    tol : float, default 1e-6
        How far the inequality may fail, as a fraction of F(N). Where F is smooth, an error of e in
        G makes it fail by about e^2.

    Returns
    -------
    Finding
        If G is wrong, its `direction` is a step D for which M = N + D is PSD and breaks the
        inequality.
    """
    tol = positive_number("tol", tol)
    at = evaluate_as_given(problem, N, tol, 1e-13)
    G = matrix("G", G, (problem.t, problem.t))
    G = (G + G.T) / 2
    H = at.point.H
    k = problem.k
    here = at.bracket
    N = k * H @ H.T
    trace = 2 * max(float(np.vdot(H, H)), problem.t)  # of M/k

    level = problem.level

    def tilt(H: Array) -> Ball:
        return ((Ball(G) @ H) * H).sum() * k

    def most(slack: Slack) -> float:
        """With S = `slack.matrix` + I, F(M) - <G, M> >= t + constant - <M/k, S + kG>."""
        S, error = slack.formed()
        S += np.diag(level.mid) + k * G
        error += 3 * UNIT * float(np.linalg.norm(S) + np.linalg.norm(k * G) + level.mid.max())
        error += 0.0 if level.rad is None else float(level.rad.max())
        least = (
            slack.constant + level.sum() - Ball(max(0.0, top_eigenvalue_above(S, error))) * trace
        )
        return float((here.upper - tilt(H) - least).upper) / here.upper

    worst = math.inf
    for slack, M in _evidence(problem, at.slack, N, G, trace):
        if slack is not None:
            worst = min(worst, most(slack))
        if worst <= tol:
            reason = f"no PSD M breaks the inequality by more than {max(worst, 0):.2e} of F(N)"
            return Finding(Outcome.OPTIMAL, reason, max(worst, 0.0))
        if M is not None:
            there = evaluate(problem, psd_factor(M / k), tol / 100)
            promised = here.lower + tilt(there.point.H) - tilt(H)
            value = there.bracket.upper
            off = float((promised - value).lower) / here.upper
            if off > tol:
                reason = f"F(N + D) is {value:.8g}, below the {promised.mid:.8g} that G promises"
                return Finding(Outcome.WRONG, reason, off, k * there.point.H @ there.point.H.T - N)
    reason = f"no violation was found, and none is above {worst:.2e} of F(N) (tol = {tol:g})"
    return Finding(Outcome.UNDECIDED, reason, worst)


def _evidence(
    problem: Problem, ours: Slack, N: Array, G: Array, trace: float
) -> Iterator[tuple[Slack | None, Array | None]]:
    """Yield multipliers that may prove G a subgradient, and matrices that may disprove it.

    The cheapest come first.
    """
    yield ours, None
    t = problem.t
    k = problem.k
    if t + problem.n_classes <= models.sizes(problem.model).clarabel / 2:
        yield _minimum(problem, G, trace)
    difference = G + (ours.matrix + np.diag(problem.level.mid)) / k
    for step in _STEPS:
        yield None, N + step * k * (difference + difference.T) / (2 * np.abs(difference).max())


def _minimum(problem: Problem, G: Array, trace: float) -> tuple[Slack | None, Array | None]:
    """Minimise F(M) - <G, M> with Clarabel, and return the multipliers and the minimiser."""
    import cvxpy as cp

    t = problem.t
    lifted = lifted_form(problem, dense_root(factor(problem.data, problem.a)))
    unit = lifted.G[:t, :t]
    cost = lifted.problem.objective.expr - cp.sum(
        cp.multiply(np.diag(problem.f) + problem.k * G, unit)
    )
    rules = [lifted.first, lifted.second, cp.trace(unit) <= trace]
    try:
        statement = cp.Problem(cp.Minimize(cost), rules)
        oracle.run_solver(statement, "CLARABEL", oracle.CLARABEL_SETTINGS, Monitor(1.0))
    except oracle.BackendError:
        return None, None
    Omega, Lambda = lifted.stochastic()
    return Slack(problem, Omega, Lambda, np.zeros((t, t))), problem.k * unit.value
