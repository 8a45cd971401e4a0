"""One step of Mehrotra's predictor-corrector method, during which rows join the working set."""

from typing import NamedTuple

import numpy as np

from cvx2.fast.interior.newton import MATRIX_WEIGHT, Direction, NewtonSystem, Point
from cvx2.fast.interior.working_set import WorkingSet
from cvx2.numerics.arrays import Array

_CENTRING = 0.1  # the largest share of mu that a step aims at
_REFINED_BELOW = 1e-7  # mu, from which even the trial directions need refinement
_SECOND_FROM = 300  # rows, from which a second centring costs less than the steps that it saves
_FURTHER = 0.3  # centring looks this much further along a direction than it can go
_BAND = (0.3, 5.0)  # the products that centring leaves alone, as multiples of its aim
_TO_BOUNDARY = (0.8, 0.98)  # the share of the way that is taken, by a short step and a full one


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
        """A little beyond a full step still helps, as only a share of the way is taken."""
        return min(1.1, self.primal) * min(1.1, self.dual)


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
    refine = system.mu < _REFINED_BELOW
    predictor = _tried(system, _towards(system, least_mu), refine)
    trial = _tried(system, _corrected(system, predictor, least_mu), refine)
    new = working_set.joining(system, trial.direction, min(1.0, trial.primal))
    if len(new) or min(trial.primal, trial.dual) < 1 or system.is_single:
        trial = _tried(system, _with_rows(system, _centred(system, trial), new), refine=True)
    if len(system.point.working) >= _SECOND_FROM and min(trial.primal, trial.dual) < 1:
        second = _tried(system, _centred(system, trial), refine=True)
        trial = second if second.worth >= trial.worth else trial

    short, full = _TO_BOUNDARY
    share = short + (full - short) * min(1.0, trial.primal, trial.dual)
    primal = min(1.0, share * trial.primal)
    dual = min(1.0, share * trial.dual)
    point = system.moved(trial.direction, primal, dual)
    return Step(point, system, trial.direction, primal, dual)


def _tried(system: NewtonSystem, targets: Targets, refine: bool) -> Trial:
    direction = system.solve(targets.G, targets.x, refine)
    return Trial(targets, direction, *system.reach(direction))


def _towards(system: NewtonSystem, mu: float) -> Targets:
    """Newton's targets for the point of the central path at mu."""
    _, _, lam, x, z, _ = system.point
    return Targets(np.diag(MATRIX_WEIGHT * mu / lam - lam), mu / z - x, mu)


def _corrected(system: NewtonSystem, predictor: Trial, least_mu: float) -> Targets:
    """Mehrotra's: aim lower the further the predictor got, and cancel its second-order term."""
    _, _, _, x, z, _ = system.point
    d = predictor.direction
    primal = min(1.0, predictor.primal)
    dual = min(1.0, predictor.dual)
    reached = np.vdot(system.Lam + primal * d.G, system.Lam + dual * d.S)
    reached += (x + primal * d.x) @ (z + dual * d.z)
    fall = max(0.0, float(reached) / system.complementarity)
    share = min(_CENTRING, fall ** max(1.0, 3 * min(primal, dual) ** 2))
    plain = _towards(system, max(least_mu, share * system.mu))
    return Targets(plain.G - system.as_target(d.G @ d.S), plain.x - d.x * d.z / z, plain.mu)


def _centred(system: NewtonSystem, trial: Trial) -> Targets:
    """Gondzio's: move the products that would block a longer step back into a band about mu.

    In the matrix block, those products are the eigenvalues of sym(GS).
    """
    _, _, _, x, z, _ = system.point
    targets = trial.targets
    d = trial.direction
    primal = min(1.0, trial.primal + _FURTHER)
    dual = min(1.0, trial.dual + _FURTHER)
    aim = targets.mu + (1 - min(primal, dual)) * (system.mu - targets.mu)
    low, high = _BAND

    def change(products: Array, least: float) -> Array:
        return np.maximum(np.minimum(np.maximum(products, least), high) - products, -high)

    in_x = change((x + primal * d.x) * (z + dual * d.z) / aim, low)
    half = (system.Lam + primal * d.G) @ (system.Lam + dual * d.S) / (2 * aim)
    values, vectors, _ = system.syevd(half + half.T)
    in_G = ((vectors * change(values, MATRIX_WEIGHT * low)) @ vectors.T).astype(float, copy=False)
    return Targets(targets.G + aim * system.as_target(in_G), targets.x + aim * in_x / z, targets.mu)


def _with_rows(system: NewtonSystem, targets: Targets, new: Array) -> Targets:
    """Add the new rows to the system, and extend the targets to their slacks."""
    if not len(new):
        return targets
    slacks = system.add_rows(new)
    return targets._replace(x=np.concatenate([targets.x, (targets.mu / system.mu - 1) * slacks]))
