"""Any model by a general solver, through `reference`, with its answer certified.

It is slow, and shares no algebra with the fast solvers, so agreement between the two is evidence.
"""

from cvx2.core.backend import BackendError
from cvx2.core.oracle import solve
from cvx2.two_layer import oracle as _registered  # noqa: F401

__all__ = ["BackendError", "solve"]
