"""One step of Mehrotra's predictor-corrector method, during which rows join the working set."""

from typing import NamedTuple

import numpy as np

from cvx2.fast import settings
from cvx2.fast.interior.newton import Direction, NewtonSystem, Point
from cvx2.fast.interior.working_set import WorkingSet
from cvx2.numerics.arrays import Array


class Targets(NamedTuple):
    """The right-hand sides of dG + dS = G and dx + (x/z) dz = x, which aim at products of `mu`."""

    G: Array
    x: Array
    mu: float


class Trial(NamedTuple):
    """A direction, and how far the primal and the dual can follow it within their cones."""

    targets: Targets
    direction: Direction
    primal: float
    dual: float

    @property
    def worth(self) -> float:
        """How good the direction is, by the product of its two lengths."""
        return min(settings.USEFUL_REACH, self.primal) * min(settings.USEFUL_REACH, self.dual)


class Step(NamedTuple):
    """Where a step led, and how."""

    point: Point
    system: NewtonSystem
    direction: Direction
    primal: float  # its lengths
    dual: float


def take_step(system: NewtonSystem, working_set: WorkingSet, depth: float) -> Step:
    """Aim at no less than `depth` times mu. Raises LinAlgError if rounding allows no step."""
    least_mu = depth * system.mu
    refine = system.mu < settings.REFINED_BELOW
    predictor = _tried(system, _towards(system, least_mu), refine)
    trial = _tried(system, _corrected(system, predictor, least_mu), refine)
    new = working_set.joining(system, trial.direction, min(1.0, trial.primal))
    if len(new) or min(trial.primal, trial.dual) < 1 or system.is_single:
        trial = _tried(system, _with_rows(system, _centred(system, trial), new), refine=True)
    if (
        len(system.point.working) >= settings.SECOND_CENTRING_FROM
        and min(trial.primal, trial.dual) < 1
    ):
        second = _tried(system, _centred(system, trial), refine=True)
        trial = second if second.worth >= trial.worth else trial

    short, full = settings.TO_BOUNDARY
    fraction = short + (full - short) * min(1.0, trial.primal, trial.dual)
    primal = min(1.0, fraction * trial.primal)
    dual = min(1.0, fraction * trial.dual)
    point = system.moved(trial.direction, primal, dual)
    return Step(point, system, trial.direction, primal, dual)


def _tried(system: NewtonSystem, targets: Targets, refine: bool) -> Trial:
    direction = system.solve(targets.G, targets.x, refine)
    return Trial(targets, direction, *system.reach(direction))


def _towards(system: NewtonSystem, mu: float) -> Targets:
    """Newton's targets for the point of the central path at mu."""
    _, _, lam, x, z, _ = system.point
    return Targets(np.diag(settings.MATRIX_WEIGHT * mu / lam - lam), mu / z - x, mu)


def _corrected(system: NewtonSystem, predictor: Trial, least_mu: float) -> Targets:
    """Mehrotra's corrector, which aims lower the further the predictor got.

    It also cancels the predictor's second-order term.
    """
    _, _, _, x, z, _ = system.point
    d = predictor.direction
    primal = min(1.0, predictor.primal)
    dual = min(1.0, predictor.dual)
    reached = np.vdot(system.Lam + primal * d.G, system.Lam + dual * d.S)
    reached += (x + primal * d.x) @ (z + dual * d.z)
    fall = max(0.0, float(reached) / system.complementarity)
    power = max(1.0, settings.MEHROTRA_POWER * min(primal, dual) ** 2)
    share = min(settings.CENTRING, fall**power)
    plain = _towards(system, max(least_mu, share * system.mu))
    return Targets(plain.G - system.as_target(d.G @ d.S), plain.x - d.x * d.z / z, plain.mu)


def _centred(system: NewtonSystem, trial: Trial) -> Targets:
    """Gondzio's corrector, which moves the products that block a step into a band about mu.

    In the matrix block, those products are the eigenvalues of sym(GS).
    """
    _, _, _, x, z, _ = system.point
    targets = trial.targets
    d = trial.direction
    primal = min(1.0, trial.primal + settings.FURTHER)
    dual = min(1.0, trial.dual + settings.FURTHER)
    aim = targets.mu + (1 - min(primal, dual)) * (system.mu - targets.mu)
    low, high = settings.BAND

    def change(products: Array, least: float) -> Array:
        return np.maximum(np.minimum(np.maximum(products, least), high) - products, -high)

    in_x = change((x + primal * d.x) * (z + dual * d.z) / aim, low)
    half = (system.Lam + primal * d.G) @ (system.Lam + dual * d.S) / (2 * aim)
    values, vectors, _ = system.syevd(half + half.T)
    in_G = ((vectors * change(values, settings.MATRIX_WEIGHT * low)) @ vectors.T).astype(
        float, copy=False
    )
    return Targets(targets.G + aim * system.as_target(in_G), targets.x + aim * in_x / z, targets.mu)


def _with_rows(system: NewtonSystem, targets: Targets, new: Array) -> Targets:
    """Add the new rows to the system, and extend the targets to their slacks."""
    if not len(new):
        return targets
    slacks = system.add_rows(new)
    return targets._replace(x=np.concatenate([targets.x, (targets.mu / system.mu - 1) * slacks]))
