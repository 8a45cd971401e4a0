"""The interior-point method's loop: a start, steps, and certificates.

It carries only a working set of the constraints, about ten for each point. A row joins when a step
is about to break it, and leaves when tighter rows have made it redundant. The certificate knows
nothing of that set, and holds every iterate to all of the constraints.
"""

from collections.abc import Generator

import numpy as np
from scipy.linalg.lapack import dpotrf

from cvx2.core.status import Ending, Status
from cvx2.fast.interior.lifted import Lifted
from cvx2.fast.interior.newton import NewtonSystem
from cvx2.fast.interior.start import Hint, first_point
from cvx2.fast.interior.steering import Steering
from cvx2.fast.interior.step import Step, take_step
from cvx2.fast.interior.working_set import WorkingSet
from cvx2.fast.workspace import Workspace
from cvx2.numerics.spectral import psd_factor
from cvx2.two_layer.slack import Slack


def interior_point(
    workspace: Workspace, tol: float, memory: float, hint: Hint | None = None
) -> Generator[Ending | None, None, None]:
    """Take steps towards the gap `tol`, and offer their bounds to the workspace.

    It yields None after each step. If it can take no more, it yields the reason. It does not end
    when tol is reached: the caller sees that, and closes it.
    """
    lifted = Lifted(workspace.coordinates)
    working_set = WorkingSet(lifted, workspace.routes.all_rows)
    steering = Steering(workspace, lifted, tol, memory)
    point = first_point(lifted, working_set, hint)
    single = len(point.working) >= workspace.routes.single_rows  # the Schur matrix's precision
    uncertified = None
    try:
        while (ending := steering.ending(point)) is None:
            try:
                step = take_step(NewtonSystem(lifted, point, single), working_set, steering.depth)
            except np.linalg.LinAlgError:
                if not single:
                    ending = Ending(Status.STALLED)
                    break
                single = False
                continue
            single = single and not step.system.struggled
            steering.note(step)
            if steering.is_jammed:
                point = steering.retreat()
                working_set.insist_on(np.union1d(point.working, step.point.working))
            elif working_set.is_fixed:
                point = step.point
            elif steering.may_drop_rows:
                point = working_set.without_redundant(step.system, step.point)
            else:
                point = working_set.tightest_first(step.point)
            uncertified = step
            del step  # so that a large Schur matrix is freed before the next is formed
            if steering.wants_certificate:
                certify(workspace, uncertified)
                uncertified = None
            yield None
    finally:
        if uncertified is not None:
            certify(workspace, uncertified)
    yield ending


def certify(workspace: Workspace, step: Step) -> None:
    """Offer both bounds, from near where the step led.

    A step of length s leaves the share 1 - s of each residual, which the certificate would charge
    for. The direction with no targets removes the residuals, and does nothing else.
    """
    system = step.system
    lifted = system.lifted
    d = system.solve(np.zeros(system.Lam.shape), np.zeros(len(step.point.x)), refine=True)

    G = system.Lam + step.primal * step.direction.G + (1 - step.primal) * d.G
    factor, failed = dpotrf(G, lower=True)
    workspace.offer_point(lifted.factors(system.point.T @ (psd_factor(G) if failed else factor)))

    y = step.point.y + (1 - step.dual) * d.y
    z = step.point.z + (1 - step.dual) * d.z
    dual = lifted.dual(system.A.rows, np.concatenate([y, z[lifted.groups :]]))
    workspace.offer_multipliers(Slack(lifted.problem, dual.Omega, dual.Lambda, dual.P), dual.y)
