"""The one loop that runs every model's fast solver."""

from collections.abc import Callable, Generator, Mapping
from functools import singledispatch
from typing import Any, TypeAlias, TypeVar

import numpy as np

from cvx2.core.errors import InputError
from cvx2.core.incumbent import Incumbent
from cvx2.core.problem import BaseProblem, DualT, PrimalT
from cvx2.core.solution import Solution
from cvx2.core.status import Callback, Ending, Monitor, Status
from cvx2.core.validation import positive_integer
from cvx2.numerics.threads import cores

# A solver yields pairs (primal, dual), either of which may be None, or yields None when it has
# nothing new but could be stopped. If it runs out, it returns the reason; None is a stall.
Candidates: TypeAlias = Generator[tuple[Any, Any] | None, None, Status | None]
# The same, once the pairs have been offered: the name of the phase, after each iteration.
Steps: TypeAlias = Generator[str, None, Ending]

Solver = TypeVar("Solver", bound=Callable[..., Candidates])
AnySolution: TypeAlias = Solution[Any, Any, Any]
Best: TypeAlias = Incumbent[Any, Any]


def solve(
    problem: BaseProblem[PrimalT, DualT],
    *,
    tol: float = 1e-3,
    time_limit: float | None = None,
    callback: Callback | None = None,
    threads: int | None = None,
    **options: Any,
) -> Solution[Any, PrimalT, DualT]:
    """Solve any model's problem to a certified relative gap of `tol`.

    `callback(progress)` stops the solve by returning True. A solve that stops early returns its
    best point and its true gap, with a `NotCertifiedWarning`. Ctrl-C raises `Interrupted`, which
    holds that point. `options` go to the model's solver. Those of problem (20), and `threads`,
    are listed under `cvx2.fast.solve`.
    """
    return run(problem, Monitor(tol, time_limit, callback), threads, **options)


def run(
    problem: BaseProblem[Any, Any], monitor: Monitor, threads: int | None = None, **options: Any
) -> AnySolution:
    """`solve`, under a monitor that may have another kind of warning, or none."""
    threads = None if threads is None else positive_integer("threads", threads)
    best = Incumbent(problem, monitor)
    iterations = steps(problem, best, **options)
    with cores(threads), np.errstate(all="ignore"):  # the certificate refuses what overflowed
        best.start()
        try:
            return best.solution(_iterate(iterations, best))
        except KeyboardInterrupt:
            raise best.interrupted() from None


def _iterate(iterations: Steps, best: Best) -> Ending:
    try:
        while best.monitor.reason is None:
            best.record(next(iterations))
    except StopIteration as end:
        return end.value
    except np.linalg.LinAlgError:  # an iterate overflowed; the best one before it stands
        pass
    finally:
        iterations.close()  # a solver that was stopped may have a last bound to offer
    return Ending(Status.STALLED)


@singledispatch
def steps(problem: object, best: Best, **options: Any) -> Steps:
    """Check the options, and return the iterations of the solver that the problem's model has."""
    raise InputError(
        f"expected a problem with a solver, got {type(problem).__name__}; use Problem(X, y) or "
        "one of cvx2.family's"
    )


def solver_of(*kinds: type) -> Callable[[Solver], Solver]:
    """Make a generator function `(problem, best)` of candidates the solver of these problems.

    `best` is the `Incumbent`, for a solver that steers by the bounds so far or by `best.tol`.
    """

    def register(solver: Solver) -> Solver:
        def start(problem: object, best: Best, **options: Any) -> Steps:
            refuse_options(problem, options)
            return _offered(solver(problem, best), best)

        for kind in kinds:
            steps.register(kind, start)
        return solver

    return register


def refuse_options(problem: object, options: Mapping[str, Any]) -> None:
    """Name the options that a solver has no use for."""
    if options:
        raise InputError(f"the solver of a {type(problem).__name__} takes no {', '.join(options)}")


def _offered(candidates: Candidates, best: Best) -> Steps:
    yield "start"
    while True:
        try:
            candidate = next(candidates)
        except StopIteration as end:
            return Ending(end.value or Status.STALLED)
        if candidate is not None:
            best.offer(*candidate)
        if candidate is not None or best.monitor.remaining <= 0:
            yield "fast"
