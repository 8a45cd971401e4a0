"""The solver of problem (20), which uses only NumPy and SciPy, and certifies its answers."""

# To follow a solve, read `api`, and then `schedule`, which says which method runs when. The paper's
# Algorithms 1 and 2 are `admm` and `boosting`, and `first_order` has the function that they
# minimise. `interior` is the interior-point method, and `reduction` has the ways to solve on fewer
# points. Every method offers its iterates to the certificate through a `workspace.Workspace`, and
# the tuned numbers are in `settings`. docs/contributing/solver.md describes the whole.

from cvx2.fast.api import MAX_MEMORY, METHODS, solve, solve_relaxed
from cvx2.fast.iterates import AdmmIterate, admm_iterates

__all__ = ["MAX_MEMORY", "METHODS", "AdmmIterate", "admm_iterates", "solve", "solve_relaxed"]
