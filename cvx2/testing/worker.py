"""One run of a solver in Python: python -m cvx2.testing.worker SOLVER FORM SECONDS PROBLEM OUT."""

import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from cvx2 import fast
from cvx2.exchange import conic_form, lmi_form, write_problem
from cvx2.numerics.arrays import Array
from cvx2.testing.benchmark import OURS
from cvx2.two_layer.problem import Problem

TOL = 1e-7  # a tenth of the tightest tier
# The solver is given this fraction of the time limit, which leaves it time to return its last
# iterate.
_SHARE = 0.9

# Returns the SDP's matrix, or at least its leading block N/k. Only this call is timed.
Run = Callable[[], Array]


def _by_qics(problem: Problem, form: str, limit: float, folder: Path) -> Run:
    import qics

    path = folder / "qics.dat-s"
    write_problem(problem, path, form=form)
    model = qics.io.read_sdpa(str(path))

    def run() -> Array:
        found = qics.Solver(model, max_time=limit, verbose=0).solve()
        return found["z_opt" if form == "lmi" else "s_opt"][0][0]

    return run


def _by_cvxpy(problem: Problem, form: str, limit: float, solver: str) -> Run:
    """Set up the SDP for one of CVXPY's solvers.

    They take free variables, which are the LMI's own variables or the standard form's multipliers.
    """
    import cvxpy as cp

    if form == "lmi":
        B, offset, cost, _, n, _ = lmi_form(problem)
    else:
        A, b, offset, n, _ = conic_form(problem)
        B = -A.T
        cost = -b
    free = cp.Variable(len(cost))
    x = offset + B @ free
    matrix = cp.reshape(x[: n * n], (n, n), order="C")
    definite = matrix >> 0
    statement = cp.Problem(cp.Minimize(cost @ free), [definite, x[n * n :] >= 0])
    known: dict[str, dict[str, Any]] = {
        "SCS": {"eps_abs": TOL, "eps_rel": TOL, "max_iters": 10**9, "time_limit_secs": limit},
        "CLARABEL": {"time_limit": limit, "accept_unknown": True},
    }
    options = known.get(solver, {})
    data, chain, inverse = statement.get_problem_data(solver, solver_opts=options)

    def run() -> Array:
        raw = chain.solve_via_data(statement, data, solver_opts=options)
        statement.unpack_results(raw, chain, inverse)
        return np.asarray(matrix.value if form == "lmi" else definite.dual_value)

    return run


def prepared(problem: Problem, name: str, form: str, limit: float, folder: Path) -> Run:
    """Return a function that runs the solver, once all untimed set-up and compiling is done."""
    if name in OURS:
        return lambda: (
            fast.solve(problem, tol=TOL, method=OURS[name], time_limit=limit).N / problem.k
        )
    if name == "qics":
        _by_qics(Problem(np.eye(3), [0, 1, 0]), form, limit, folder)()
        return _by_qics(problem, form, limit, folder)
    return _by_cvxpy(problem, form, limit, name.removeprefix("cvxpy:").upper())


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # the certificate judges the answer
    solver, form, limit, path, out = sys.argv[1:]
    problem = Problem.load(path)
    run = prepared(problem, solver, form, _SHARE * float(limit), Path(out).parent)
    wall = time.perf_counter()
    cpu = time.process_time()
    N = problem.k * run()[: problem.t, : problem.t]
    np.savez(out, N=N, seconds=time.perf_counter() - wall, cpu_seconds=time.process_time() - cpu)
