"""The two bounds on problem (20), for any solver's candidate: see docs/learn/certificate.md."""

from cvx2.core.problem import shaped_like
from cvx2.numerics.ball import Bracket
from cvx2.two_layer.bounds import lower_bound
from cvx2.two_layer.problem import Problem
from cvx2.two_layer.terms import Dual, Primal

__all__ = ["Dual", "Primal", "certify", "lower_bound", "upper_bound"]


def upper_bound(problem: Problem, primal: Primal, *, relaxed: bool = False) -> tuple[float, Primal]:
    """The objective at the feasible point made from `primal`, rounded up, and that point."""
    primal = shaped_like("primal", primal, problem.trivial()[0], factors=True)
    return (problem.relaxation() if relaxed else problem).upper_bound(primal)


def certify(problem: Problem, primal: Primal, dual: Dual, *, relaxed: bool = False) -> Bracket:
    """Recompute both bounds. `relaxed` refers them to the problem without N >= 0."""
    lower = (problem.relaxation() if relaxed else problem).lower_bound(dual)[0]
    return Bracket(lower, upper_bound(problem, primal, relaxed=relaxed)[0])
