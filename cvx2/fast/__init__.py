"""Problem (20) in NumPy and SciPy, with a certificate."""

from cvx2.fast.api import MAX_MEMORY, METHODS, solve, solve_relaxed

__all__ = ["MAX_MEMORY", "METHODS", "solve", "solve_relaxed"]
