"""The points in the playground's plane."""

from typing import NamedTuple, Self

import numpy as np

from cvx2.demos.base import SHAPES
from cvx2.demos.squared import cigar_points
from cvx2.numerics.arrays import Array

OWN = "your own points"
SHAPE_NAMES = (*SHAPES, "cigars", OWN)
MOST = 150  # More points would take too long to train after each click.
_IN_A_SHAPE = 60
_REACH = 0.12  # A click can remove a point that lies within this distance.


class Points(NamedTuple):
    """The points X and their labels y, in which -1 means that a point has no label.

    The points of the shape come first. `placed` is true for those that the visitor added.
    """

    shape: str
    X: Array
    y: Array
    placed: Array

    @classmethod
    def of(cls, shape: str) -> Self:
        """Sample one of SHAPE_NAMES. The sample is the same each time."""
        X = np.empty((0, 2))
        y = np.empty(0, int)
        rng = np.random.default_rng(0)
        if shape in SHAPES:
            X, y = SHAPES[shape].sample(_IN_A_SHAPE, 0.04, rng)
        elif shape == "cigars":
            X, y = cigar_points(2 * _IN_A_SHAPE, 0.25, rng)
            X = X / np.abs(X).max()
        return cls(shape, X, y, np.zeros(len(y), bool))

    def labels(self, hidden: float) -> Array:
        """The labels, with `hidden` percent of the shape's own labels replaced by -1.

        The last points lose theirs first. A shape is sampled from each of its parts in turn, so
        the labels that remain are spread over the parts.
        """
        shown = 100 * np.arange(len(self.y)) < (~self.placed).sum() * (100 - hidden)
        return np.where(shown | self.placed, self.y, -1)

    def near(self, place: Array) -> int | None:
        """The index of the point nearest to that place, or None if no point is within reach."""
        distances = np.linalg.norm(self.X - place, axis=1)
        if distances.min(initial=np.inf) > _REACH:
            return None
        return int(distances.argmin())

    def with_point(self, place: Array, label: int) -> Self:
        return self._replace(
            X=np.vstack([self.X, place]),
            y=np.append(self.y, label),
            placed=np.append(self.placed, True),
        )

    def without_point(self, index: int) -> Self:
        kept = np.arange(len(self.y)) != index
        return self._replace(X=self.X[kept], y=self.y[kept], placed=self.placed[kept])
