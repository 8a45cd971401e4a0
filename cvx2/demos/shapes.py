"""Two classes in the plane that no line separates. The shapes are ours, not the paper's."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from cvx2.core.inputs import fit_inputs
from cvx2.demos.base import checked_noise
from cvx2.numerics.arrays import Array
from cvx2.two_layer.problem import Problem


@dataclass(frozen=True)
class Shape:
    """Parts of the square [-1, 1]^2, each of one class, with space between them."""

    title: str
    parts: int
    draw: Callable[[Array, Array], Array]  # part numbers, and uniform pairs in [-1, 1]^2 -> points
    rule: Callable[[Array], Array]  # the true class of any point

    def sample(self, size: int, noise: float, rng: np.random.Generator) -> tuple[Array, Array]:
        """Points from each part in turn, and the classes they had before the noise was added."""
        clean = self.draw(np.arange(size) % self.parts, rng.uniform(-1, 1, (size, 2)))
        return clean + checked_noise(noise) * rng.standard_normal((size, 2)), self.rule(clean)

    def problem(self, size: int, noise: float, rng: np.random.Generator, **weights: Any) -> Problem:
        """A fully labelled sample, prepared as the estimators prepare it."""
        X, y = self.sample(size, noise, rng)
        _, Z = fit_inputs(X, center=True, scale=True, constant=True)
        return Problem(Z, y, **weights)


def _chequerboard(title: str, across: int, down: int, fill: tuple[float, float]) -> Shape:
    counts = np.array([across, down])

    def draw(part: Array, uniform: Array) -> Array:
        cell = np.column_stack([part % across, part // across])
        return (2 * cell + 1 + uniform * fill) / counts - 1

    def rule(X: Array) -> Array:
        return np.clip(np.floor((X + 1) / 2 * counts), 0, counts - 1).sum(axis=1).astype(int) % 2

    return Shape(title, across * down, draw, rule)


def _ring_points(part: Array, uniform: Array) -> Array:
    radius, angle = 0.3 + 0.55 * part + 0.08 * uniform[:, 0], np.pi * uniform[:, 1]
    return radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])


SHAPES = {
    "xor": _chequerboard("the four squares", 2, 2, (0.65, 0.65)),
    "boxes": _chequerboard("the boxes", 3, 3, (0.45, 0.45)),
    "interval": _chequerboard("the interval", 3, 1, (0.6, 0.9)),
    "rings": Shape("the rings", 2, _ring_points, lambda X: (np.hypot(*X.T) > 0.575).astype(int)),
}
