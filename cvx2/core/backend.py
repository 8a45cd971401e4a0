"""The way to `reference` and CVXPY: one run of a general solver, with its failures named."""

import math
from collections.abc import Mapping
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from cvx2.core.errors import InputError
from cvx2.core.status import Monitor, Status

CLARABEL_SETTINGS = {
    "tol_gap_abs": 1e-13,
    "tol_gap_rel": 1e-10,
    "tol_feas": 1e-11,
    # With it, small optima (near 1e-4) are often found to three digits only.
    "dynamic_regularization_enable": False,
    # Hand back the last iterate, however it ends: the certificate will judge it.
    "accept_unknown": True,
    **{f"reduced_tol_{name}": 1e9 for name in ("gap_abs", "gap_rel", "feas", "ktratio")},
}
CLARABEL_UNSCALED = CLARABEL_SETTINGS | {"equilibrate_enable": False, "max_step_fraction": 0.9}
_TIME_OPTIONS = {"CLARABEL": "time_limit", "SCS": "time_limit_secs"}
_SCS_INTERRUPTED = -5


class BackendError(RuntimeError):
    """The general solver failed and left no point to certify."""


class ShadowedError(ImportError):
    """A user's own module called `reference` hides cvx2's."""


def import_reference(name: str) -> ModuleType:
    """`reference.<name>`, unless another module called `reference` comes first on the path."""
    try:
        origin = getattr(find_spec("reference"), "origin", None)
    except ValueError:  # in sys.modules, with no spec
        origin = None
    own = Path(__file__).resolve().parents[2] / "reference" / "__init__.py"
    if origin is None or Path(origin).resolve() != own:
        raise ShadowedError(
            f"{origin or 'another module or folder named reference'} shadows cvx2's own package "
            "`reference`, which the oracle needs; rename it, or run from another folder"
        )
    return import_module(f"reference.{name}")


def validated_solver(solver: Any, options: Any, monitor: Monitor) -> str:
    """The solver's name as CVXPY spells it."""
    import cvxpy as cp

    if not isinstance(solver, str) or solver.upper() not in cp.installed_solvers():
        raise InputError(f"solver {solver!r} is not installed in CVXPY; use 'CLARABEL' or 'SCS'")
    if options is not None and not isinstance(options, Mapping):
        raise InputError(f"solver_options must be a dict of the solver's settings, got {options!r}")
    if monitor.time_limit < math.inf and solver.upper() not in _TIME_OPTIONS:
        raise InputError(f"time_limit is for CLARABEL and SCS; give {solver}'s in solver_options")
    return solver.upper()


def run(statement: Any, solver: str, options: Mapping[str, Any], monitor: Monitor) -> Status:
    """Solve a CVXPY problem in the time that remains, and say what it means if the gap is open.

    The variables may be left without values if a limit ended the run.
    """
    import cvxpy as cp

    settings = dict(options)
    verbose = bool(settings.pop("verbose", False))
    try:
        data, chain, inverse = statement.get_problem_data(solver, solver_opts=settings)
    except cp.SolverError as error:
        raise InputError(f"{solver} cannot solve an SDP; use 'CLARABEL' or 'SCS'") from error
    if (remaining := monitor.remaining) <= 0:
        return Status.TIME_LIMIT
    if remaining < math.inf:
        settings[_TIME_OPTIONS[solver]] = remaining

    try:
        raw = chain.solve_via_data(statement, data, verbose=verbose, solver_opts=settings)
    except BaseException as error:  # a panic in Clarabel is no Exception
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        if options and isinstance(error, TypeError | ValueError):
            raise InputError(f"{solver} rejected solver_options: {error}") from error
        raise BackendError(
            f"{solver} failed ({error!r}); use cvx2.solve (cvx2.fast.solve)"
        ) from error
    if solver == "SCS" and raw["info"]["status_val"] == _SCS_INTERRUPTED:
        raise KeyboardInterrupt  # SCS takes the signal for itself

    word = raw["info"]["status"] if solver == "SCS" else str(getattr(raw, "status", "no point"))
    limit = None
    if word == "MaxTime" or "time_limit" in word:
        limit = Status.TIME_LIMIT
    elif word == "MaxIterations" or "max_iters" in word:
        limit = Status.ITERATION_LIMIT
    # `unpack_results` would warn of inaccuracy, of which the certificate is the judge.
    if (found := chain.invert(raw, inverse)).status in cp.settings.SOLUTION_PRESENT:
        statement.unpack(found)
    elif limit is None:
        raise BackendError(
            f"{solver} failed ({word}) on a problem that has an optimum; bring the data and the "
            "weights nearer to unit scale, or use cvx2.solve (cvx2.fast.solve)"
        )
    return limit or Status.INACCURATE
