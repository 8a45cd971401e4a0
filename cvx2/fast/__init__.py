"""Problem (20) in NumPy and SciPy, with a certificate."""

from cvx2.fast.api import MAX_MEMORY, METHODS, solve, solve_relaxed
from cvx2.fast.iterates import AdmmIterate, admm_iterates

__all__ = ["MAX_MEMORY", "METHODS", "AdmmIterate", "admm_iterates", "solve", "solve_relaxed"]
