"""F(N), the objective of (20) with D and B minimised out, and its subgradient."""

import os
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from cvx2.core import limits
from cvx2.core.errors import InputError
from cvx2.core.status import Monitor, Status
from cvx2.core.validation import real_array
from cvx2.numerics.arrays import Array, dense, scaled_rows
from cvx2.numerics.ball import Bracket
from cvx2.numerics.factors import dense_root
from cvx2.numerics.spectral import principal_axes, psd_factor
from cvx2.numerics.threads import one_thread
from cvx2.two_layer.bounds import terms_above
from cvx2.two_layer.coordinates import Coordinates
from cvx2.two_layer.margin_qp import MarginQP
from cvx2.two_layer.problem import Problem
from cvx2.two_layer.slack import Slack, shortfall
from cvx2.two_layer.terms import Primal

_ROUNDING = 1e-6  # a negative eigenvalue of this share of the largest counts as 0
# The margins of a row of large norm are held below 0 by this share of 1 - N_ij/k, or else rounding
# would make some positive.
_CLEARANCE = 1e-10


class Evaluation(NamedTuple):
    """The minimiser and the maximiser that were found for F(k HH'). Neither is a bound yet."""

    point: Primal
    slack: Slack

    @property
    def bracket(self) -> Bracket:
        """The bounds on F that these witnesses prove, from the data as given."""
        H = self.point.H
        upper = (
            shortfall(self.slack.problem, H) + terms_above(self.slack.problem, self.point)[0]
        ).upper
        return Bracket(self.slack.value_at(H), float(upper))


def objective(problem: Problem, N: Any, *, tol: float = 1e-8) -> float:
    """Return F(N), the least objective that the weights can reach for this latent kernel.

    The value is proved for the product of N's computed factor, which is within rounding error of N.

    Parameters
    ----------
    problem : Problem
        The instance of problem (20).
    N : (t, t) array
        Any PSD matrix. It may be singular or break the other constraints, so that finite
        differences can be taken. It is not repaired, and only its symmetric part counts.
    tol : float
        How far the result may be above F(N), as a fraction of it. If that cannot be reached, there
        is a `NotCertifiedWarning`.
    """
    return evaluate_as_given(problem, N, tol, tol).bracket.upper


def subgradient(problem: Problem, N: Any, *, tol: float = 1e-8) -> Array:
    """Return a symmetric subgradient G of F at N. Wherever F has a gradient, G is that.

    Parameters
    ----------
    problem : Problem
        The instance of problem (20).
    N : (t, t) array
        Any PSD matrix, as for `objective`.
    tol : float
        The accuracy, in the sense that F(M) >= (1 - tol) F(N) + <G, M - N> for every PSD M.
    """
    # An error of e in the value can be one of sqrt(e) in the maximiser, so go all the way.
    M = evaluate_as_given(problem, N, tol, 1e-13).slack.matrix
    return -((M + M.T) / 2 + np.diag(problem.level.mid)) / problem.k


def require_checkable(problem: Problem) -> None:
    """Refuse what is not a problem, or is too large a one."""
    if not isinstance(problem, Problem):
        hint = "; open a file with cvx2.load" if isinstance(problem, str | os.PathLike) else ""
        raise InputError(f"problem must be a cvx2.Problem, got {type(problem).__name__}{hint}")
    advice = "use fewer, or pass factors H, W and V to cvx2.certificate.upper_bound"
    limits.require(problem.t, "points for evaluating F(N)", limits.CHECKED_POINTS, advice)


def validated_kernel_of(problem: Problem, N: Any) -> Array:
    """Return N as a t x t array of finite doubles, or refuse it."""
    require_checkable(problem)
    t = problem.t
    if N is None or hasattr(N, "lower_bound"):
        given = "None" if N is None else "a Solution (pass solution.N)"
        raise InputError(f"N must be a {t} x {t} matrix, got {given}")
    if isinstance(N, tuple) and not all(np.shape(row) == (t,) for row in N[:t] + N[-1:]):
        raise InputError(
            f"N must be a {t} x {t} matrix, got a tuple of {len(N)} items; give N alone, or a "
            'mapping such as {"N": N, "objective": value}'
        )
    shape = getattr(N, "shape", (t, t))
    if shape == (t, t):
        N = real_array("N", dense(N), "the solver may have diverged or failed")
        shape = N.shape
    if shape != (t, t):
        raise InputError(
            f"N must have shape ({t}, {t}), a row and a column for every point, labelled or not; "
            f"got {tuple(shape)}"
        )
    if np.abs(N).max() > limits.LARGEST_ENTRY:
        raise InputError(
            f"N has entries beyond {limits.LARGEST_ENTRY:g}; the solver may have diverged"
        )
    return N


def evaluate(
    problem: Problem,
    H: Array,
    tol: float,
    out_of_time: Callable[[], bool] = lambda: False,
    far_from: float = np.inf,
) -> Evaluation:
    """Search for F(k HH') to a relative gap of `tol`. H's rows may be any length.

    Where F is above `far_from`, a gap of a twentieth of that distance is enough.
    """
    t = problem.t
    gamma = problem.gamma
    with one_thread(), np.errstate(all="ignore"):
        space = Coordinates(problem)
        R = dense_root(space.factor)
        H = H @ principal_axes(H)
        gram = H @ H.T
        C = (gram.diagonal()[:, None] - gram) * np.maximum(1 / space.shrink, _CLEARANCE)[:, None]
        F = R
        basis = None
        if problem.sample_weight is not None:  # f max(m) is max(fm), so weights can go in the data
            C = scaled_rows(C, problem.f)
            F = scaled_rows(R, problem.f)
            basis = principal_axes(F)
            F = F @ basis
        first = MarginQP(C, F, H, np.arange(t), problem.a, space.weight)
        second, axes = problem.second_loss.layer(
            H[problem.labelled], problem.Y, problem.w, problem.b
        )
        offset = float(problem.level.mid @ (1 - gram.diagonal()))
        offset += problem.prior.value(H).mid

        def closed(weight: float, rest: float, tol: float) -> Callable[[Bracket], bool]:
            """Whether a layer's gap is within its share of what the total may have."""

            def done(b: Bracket) -> bool:
                total = rest + weight * b.lower
                allowed = max(tol * abs(total), (total - far_from) / 20)
                return weight * (b.upper - b.lower) <= 0.4 * allowed or out_of_time()

            return done

        two = second.solve(closed(gamma, offset + first.bracket.lower, tol))
        # The search underrates a shrunk point's loss, so its own gap is no guide then.
        first.solve(closed(1.0, offset + gamma * two.lower, 0.0 if space.shrunk else tol))
        W = first.W if basis is None else basis @ first.W
        if R is not space.R:  # a sparse X that was left as it is
            W = space.R.T @ (R @ (W / (R * R).sum(axis=0)[:, None]))
        point = Primal(H, space.factor.to_public(W), (axes @ second.W).T)
        return Evaluation(point, Slack(problem, space.stochastic(first.X), second.X, 0 * gram))


def evaluate_as_given(problem: Problem, N: Any, tol: float, aim: float) -> Evaluation:
    """Evaluate F at a user's PSD matrix. Try for the gap `aim`, and warn if it is above `tol`."""
    monitor = Monitor(tol)
    N = validated_kernel_of(problem, N)
    N = (N + N.T) / (2 * problem.k)
    values = problem.k * np.linalg.eigvalsh(N)
    if values[0] < -_ROUNDING * values[-1]:
        raise InputError(
            f"N has the eigenvalue {values[0]:.3g}, and F is infinite unless N is PSD; "
            "cvx2.check repairs N first, and finite differences need an N of full rank"
        )
    at = evaluate(problem, psd_factor(N), min(monitor.tol, float(aim)))
    bracket = at.bracket
    fault = problem.scaling_fault(bracket.upper, monitor.tol)
    monitor.conclude(bracket, Status.STALLED, fault=fault)
    return at
