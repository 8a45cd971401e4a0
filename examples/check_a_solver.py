"""For a solver's developer: judge one answer, and then run the conformance suite."""

import numpy as np
from numpy.typing import NDArray

import cvx2
from cvx2.testing import SolverFailure, check_solver, instances


def my_solver(problem: cvx2.Problem) -> NDArray[np.float64]:
    """Put your solver here. This one has a planted bug: it doubles alpha."""
    return cvx2.solve(problem.replace(alpha=2 * problem.alpha), tol=1e-7).N


problem = instances.load("iris-20").problem
verdict = cvx2.check(problem, my_solver(problem), tol=1e-4)
print(verdict.outcome, verdict.reason)

try:
    print(check_solver(my_solver, max_points=6, random_cases=5, diagnose_seconds=60))
except SolverFailure as failure:
    print(failure)  # the worst case, shrunk, and the mistake that explains the failures
