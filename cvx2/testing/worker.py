"""One run of ours or of CVXPY's: python -m cvx2.testing.worker SOLVER SECONDS PROBLEM OUT."""

import sys
import time
import warnings
from typing import Any

import numpy as np

from cvx2 import fast
from cvx2.numerics.factors import dense_root, factor
from cvx2.testing.benchmark import OURS
from cvx2.two_layer.oracle import lifted_form
from cvx2.two_layer.problem import Problem

TOL = 1e-7  # a tenth of the tightest tier
_SHARE = 0.9  # of the limit is given to a solver that can then hand back its last iterate


def solved(problem: Problem, name: str, limit: float) -> tuple[Any, float]:
    """N, and the solver's own seconds. CVXPY's time to compile is left out."""
    if name in OURS:
        start = time.perf_counter()
        N = fast.solve(problem, tol=TOL, method=OURS[name], time_limit=_SHARE * limit).N
        return N, time.perf_counter() - start
    lifted = lifted_form(problem, dense_root(factor(problem.data, problem.a)))
    options: dict[str, dict[str, Any]] = {
        "scs": {"eps": TOL, "max_iters": 10**9, "time_limit_secs": _SHARE * limit},
        "clarabel": {"time_limit": _SHARE * limit, "accept_unknown": True},
    }
    start = time.perf_counter()
    lifted.problem.solve(solver=name.upper(), **options.get(name, {}))
    seconds = time.perf_counter() - start - lifted.problem.compilation_time
    return problem.k * lifted.G.value[: problem.t, : problem.t], seconds


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # the certificate judges the answer
    solver, limit, path, out = sys.argv[1:]
    N, seconds = solved(Problem.load(path), solver, float(limit))
    np.savez(out, N=N, seconds=seconds)
