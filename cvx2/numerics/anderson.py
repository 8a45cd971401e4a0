"""Anderson acceleration of a fixed-point iteration x <- x + step(x), with a safeguard."""

import numpy as np
from scipy.linalg.lapack import dposv

from cvx2.numerics.arrays import Array

_MEMORY = 8
_MAX_ENTRIES = 500_000  # past this, the history costs more memory and time than it saves


class Anderson:
    """Extrapolates from recent steps. An extrapolation that lengthens the step is undone."""

    def __init__(self, size: int) -> None:
        self._memory = _MEMORY if size <= _MAX_ENTRIES else 0
        self._steps, self._images = np.empty((2, self._memory, size))  # differences of each
        self._gram = np.empty((self._memory, self._memory))
        self.undone = False  # whether the last x was such an extrapolation
        self.reset()

    def reset(self) -> None:
        """Forget the history, as is needed whenever the map changes."""
        self._count = 0
        self._last: tuple[Array, Array, float] | None = None

    def following(self, x: Array, step: Array) -> Array:
        """The next point, given the step at x."""
        image, last, square = x + step, self._last, float(np.vdot(step, step))
        self.undone = self._count > 0 and last is not None and not square <= last[2]
        if self.undone and last is not None:
            self.reset()
            return last[1]
        self._last = step, image, square
        if last is None or not self._memory:
            return image
        slot, used = self._count % self._memory, min(self._count + 1, self._memory)
        self._count += 1
        self._steps[slot], self._images[slot] = (step - last[0]).ravel(), (image - last[1]).ravel()
        steps = self._steps[:used]
        self._gram[slot, :used] = self._gram[:used, slot] = steps @ steps[slot]
        gram = self._gram[:used, :used].copy()
        gram.flat[:: used + 1] += 1e-8 * (gram.trace() + square)
        _, weights, info = dposv(gram, steps @ step.ravel())
        return image - (weights @ self._images[:used]).reshape(x.shape) if info == 0 else image
