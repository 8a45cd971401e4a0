"""Solve any model's statement in `reference` with a general solver, and certify the answer.

It is slow, and shares no algebra with the fast solvers, so agreement between the two is evidence.
"""

from cvx2.core.oracle import BackendError, solve

__all__ = ["BackendError", "solve"]
