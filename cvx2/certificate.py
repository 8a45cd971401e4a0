"""The two bounds on problem (20), for any solver's candidate: see docs/learn/certificate.md."""

from cvx2.core.problem import shaped_like
from cvx2.numerics.ball import Bracket
from cvx2.two_layer.bounds import lower_bound
from cvx2.two_layer.problem import Problem
from cvx2.two_layer.terms import Dual, Primal

__all__ = ["Dual", "Primal", "certify", "lower_bound", "upper_bound"]


def upper_bound(problem: Problem, primal: Primal, *, relaxed: bool = False) -> tuple[float, Primal]:
    """Make `primal` feasible, and return an upper bound on the optimum with that point.

    Parameters
    ----------
    problem : Problem
        The instance of problem (20).
    primal : Primal
        The factors (H, W, V). They need not be feasible.
    relaxed : bool
        If True, certify the additional relaxation, which drops N >= 0.

    Returns
    -------
    objective : float
        The objective at the feasible point, rounded up.
    point : Primal
        The feasible point.
    """
    primal = shaped_like("primal", primal, problem.trivial()[0], factors=True)
    return (problem.relaxation() if relaxed else problem).upper_bound(primal)


def certify(problem: Problem, primal: Primal, dual: Dual, *, relaxed: bool = False) -> Bracket:
    """Compute both bounds on the optimum, from any point and any multipliers.

    Parameters
    ----------
    problem : Problem
        The instance of problem (20).
    primal : Primal
        The factors (H, W, V). They need not be feasible.
    dual : Dual
        The multipliers (Omega, Lambda, P, y). Any of the right shapes give a valid bound.
    relaxed : bool
        If True, certify the additional relaxation, which drops N >= 0.

    Returns
    -------
    Bracket
        The bounds, as `lower` and `upper`, and their relative `gap`.
    """
    lower = (problem.relaxation() if relaxed else problem).lower_bound(dual)[0]
    return Bracket(lower, upper_bound(problem, primal, relaxed=relaxed)[0])
