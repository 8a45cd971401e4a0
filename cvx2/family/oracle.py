"""The family's door to `cvx2.oracle.solve`."""

from cvx2.core import oracle
from cvx2.core.backend import BackendError
from cvx2.family.doors import for_siblings

__all__ = ["BackendError", "solve"]

solve = for_siblings(oracle.solve, __name__)
