"""A CVXPY problem with names for the parts worth reading once it is solved."""

from typing import Any

import cvxpy as cp
import numpy as np


class Statement:
    def __init__(self, objective: Any, constraints: list[Any], **parts: Any) -> None:
        self.problem = cp.Problem(objective, constraints)
        self._parts = parts

    def solve(self, solver: str = "CLARABEL", **options: Any) -> float:
        """Solve, and return the optimal value that the solver reports. It is not certified."""
        # its default absolute gap of 1e-8 gives only three digits of a small optimum
        if solver == "CLARABEL":
            options = {"tol_gap_abs": 1e-12, "tol_gap_rel": 1e-9, "tol_feas": 1e-10} | options
        self.problem.solve(solver=solver, **options)
        return float(self.problem.solution.opt_val)

    def __getitem__(self, name: str) -> np.ndarray:
        """The value of a named expression, or the multiplier of a named constraint."""
        part = self._parts[name]
        value = part.dual_value if isinstance(part, cp.Constraint) else part.value
        return np.full(part.shape, np.nan) if value is None else np.reshape(value, part.shape)

    def cone_multipliers(self, name: str) -> list[np.ndarray]:
        """The multipliers of a named cone constraint, one for each of its arguments."""
        return [np.ravel(part) for part in self._parts[name].dual_value]


def columns(F: np.ndarray) -> np.ndarray:
    """F, or a column of zeros if it has none: CVXPY has no empty variables."""
    return F if F.shape[1] else np.zeros((len(F), 1))


def root(N: np.ndarray) -> np.ndarray:
    """A matrix G with N = GG', for semidefinite N."""
    values, vectors = np.linalg.eigh(N)
    keep = values > 1e-13 * abs(values[-1])
    return columns(vectors[:, keep] * np.sqrt(values[keep]))
