"""F(N), the objective of (20) with D and B minimised out, and its subgradient."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from cvx2.arrays import EPS, Array
from cvx2.checking.margin_qp import MarginQP
from cvx2.errors import InputError, SizeError
from cvx2.numerics.spectral import psd_factor
from cvx2.numerics.threads import one_thread
from cvx2.problem import Problem
from cvx2.slack import Slack
from cvx2.status import Bracket, Monitor, Status
from cvx2.validation import LARGEST_ENTRY, real_array

MAX_POINTS = 3000  # an evaluation holds some twenty t x t arrays
_ROUNDING = 1e-6  # a negative eigenvalue of this share of the largest counts as 0


class Evaluation(NamedTuple):
    """Bounds on F at one N, and an affine function that is below F everywhere."""

    bracket: Bracket
    constant: float
    gradient: Array

    def minorant(self, N: Array) -> float:
        """A lower bound on F(N), for any N."""
        return self.constant + float(np.vdot(self.gradient, N))


def objective(problem: Problem, N: Any, *, tol: float = 1e-8) -> float:
    """F(N), at most `tol` (relative) above the true value; a warning says if that was missed.

    N may be any PSD matrix, singular or outside the other constraints, so that finite
    differences can be taken. It is not repaired, and only its symmetric part counts.
    """
    monitor = Monitor(tol)
    bracket = _evaluate_as_given(problem, N, monitor.tol).bracket
    monitor.conclude(bracket, Status.STALLED)
    return bracket.upper


def subgradient(problem: Problem, N: Any, *, tol: float = 1e-8) -> Array:
    """A symmetric G with F(M) >= (1 - tol) F(N) + <G, M - N> for every PSD M.

    It is the gradient wherever F has one. N is taken as in `objective`.
    """
    monitor = Monitor(tol)
    # An error of e in the value can be one of sqrt(e) in the maximiser, so go all the way.
    evaluation = _evaluate_as_given(problem, N, min(monitor.tol, 1e-13))
    monitor.conclude(evaluation.bracket, Status.STALLED)
    return evaluation.gradient


def require_checkable(problem: Problem) -> None:
    """Refuse what is not a problem, or is too large a one."""
    if not isinstance(problem, Problem):
        raise InputError(f"problem must be a cvx2.Problem, got {type(problem).__name__}")
    if problem.t > MAX_POINTS:
        raise SizeError(
            f"{problem.t} points is past the limit of {MAX_POINTS} for evaluating F(N); use fewer, "
            "or pass factors H, W and V to cvx2.certificate.upper_bound"
        )


def validated_kernel_of(problem: Problem, N: Any) -> Array:
    """N as a finite t x t array of doubles."""
    require_checkable(problem)
    t = problem.t
    if N is None or hasattr(N, "lower_bound"):
        given = "None" if N is None else "a Solution (pass solution.N)"
        raise InputError(f"N must be a {t} x {t} matrix, got {given}")
    shape = getattr(N, "shape", (t, t))
    if shape == (t, t):
        try:
            N = real_array("N", N.toarray() if sparse.issparse(N) else N)
        except InputError as error:  # its advice is meant for data, and N is a solver's output
            cause = str(error).partition("; ")[0]
            raise InputError(f"{cause}; the solver may have diverged or failed") from error
        shape = N.shape
    if shape != (t, t):
        raise InputError(
            f"N must have shape ({t}, {t}), a row and a column for every point, labelled or not; "
            f"got {tuple(shape)}"
        )
    if np.abs(N).max() > LARGEST_ENTRY:
        raise InputError(f"N has entries beyond {LARGEST_ENTRY:g}; the solver may have diverged")
    return N


def evaluate(
    problem: Problem, H: Array, tol: float, out_of_time: Callable[[], bool] = lambda: False
) -> Evaluation:
    """F(k HH') to a relative gap of `tol`, if that can be reached. H's rows may be any length."""
    t, gamma = problem.t, problem.gamma
    R = problem._features.R
    if sparse.issparse(R):
        R = psd_factor((R @ R.T).toarray())
    with one_thread():
        H = _orthogonalised(H)
        gram = H @ H.T
        labelled = _orthogonalised(H[problem.labelled])
        classes = np.eye(problem.n_classes)
        first = MarginQP(gram.diagonal()[:, None] - gram, R, H, np.arange(t), problem.a)
        second = MarginQP(1 - problem.Y, labelled, classes, problem.y[problem.labelled], problem.b)
        offset = float((1 - gram.diagonal()).sum())

        def closed(weight: float, rest: float) -> Callable[[Bracket], bool]:
            """Whether a layer's gap is within its half of what the total may have."""
            return lambda b: (
                weight * (b.upper - b.lower) <= 0.45 * tol * abs(rest + weight * b.lower)
                or out_of_time()
            )

        two = second.solve(closed(gamma, offset + first.bracket.lower))
        one = first.solve(closed(1.0, offset + gamma * two.lower))
        slack = Slack(problem, first.X, second.X, np.zeros((t, t)))
        gradient = -slack.matrix() / problem.k

    lower = offset + one.lower + gamma * two.lower
    upper = offset + one.upper + gamma * two.upper
    lower -= 4 * EPS * (np.trace(gram) + t * abs(upper))  # what rounding can have added
    # Anchored at the value just found: slack.constant - <HH', S> would cancel more digits.
    constant = lower - problem.k * float(np.vdot(gradient, gram))
    return Evaluation(Bracket(float(min(lower, upper)), upper), float(constant), gradient)


def _evaluate_as_given(problem: Problem, N: Any, tol: float) -> Evaluation:
    N = validated_kernel_of(problem, N)
    N = (N + N.T) / (2 * problem.k)
    values = problem.k * np.linalg.eigvalsh(N)
    if values[0] < -_ROUNDING * values[-1]:
        raise InputError(
            f"N has the eigenvalue {values[0]:.3g}, and F is infinite unless N is PSD; "
            "cvx2.check repairs N first, and finite differences need an N of full rank"
        )
    return evaluate(problem, psd_factor(N), tol)


def _orthogonalised(H: Array) -> Array:
    """A factor of HH' with orthogonal columns."""
    return H @ np.linalg.svd(H, full_matrices=False)[2].T if H.size else H
