"""L-BFGS with a preconditioner, which SciPy's L-BFGS-B does not take."""

from collections.abc import Callable

import numpy as np

from cvx2.numerics.arrays import Array


class _InverseHessian:
    """L-BFGS's estimate of the inverse Hessian, built on a multiple of the preconditioner P.

    It is in the compact form of Byrd, Nocedal and Schnabel. It keeps the last steps S, and PY for
    the gradient's changes Y. So a step costs two products with those, and P is applied once.
    """

    def __init__(self, x: Array, memory: int) -> None:
        self._vectors = np.zeros((2 * memory, len(x)), x.dtype)
        self._count = 0
        self._inverse = np.zeros((memory, memory))  # of the s_i . y_j with i no later than j
        self._yPy = np.zeros((memory, memory))
        self._sy = np.zeros(memory)
        self._scale = 1.0

    def look(self, gradient: Array, scaled: Array) -> None:
        """Take note of a gradient g, and of Pg."""
        self._gradient = gradient
        self._scaled = scaled
        self._dots = self._vectors @ gradient

    def direction(self) -> Array:
        m = len(self._sy)
        scale = self._scale
        first = self._inverse @ self._dots[:m]
        second = (scale * (self._dots[m:] - self._yPy @ first) - self._sy * first) @ self._inverse
        out = np.concatenate([second, scale * first], dtype=self._dots.dtype) @ self._vectors
        out -= scale * self._scaled
        return out

    def learn(self, step: Array, gradient: Array, scaled: Array, least: float) -> None:
        """`look` after this step, and keep the pair if its curvature s . y is above `least`."""
        m = len(self._sy)
        y = gradient - self._gradient
        Py = scaled - self._scaled
        before = self._dots
        self.look(gradient, scaled)
        sy = float(step @ y)
        yPy = float(y @ Py)
        if not (sy > least and yPy > 0):
            return
        k = self._count % m
        change = self._dots - before
        self._count = self._count + 1
        self._scale = sy / yPy
        self._sy[k] = sy
        self._vectors[k] = step
        self._vectors[m + k] = Py
        self._dots[k] = step @ gradient
        self._dots[m + k] = Py @ gradient
        self._inverse[k] = 0.0  # the oldest pair's column has no other entry
        self._inverse[:, k] = self._inverse @ change[:m] / -sy
        self._yPy[k] = self._yPy[:, k] = change[m:]
        self._inverse[k, k] = 1 / sy
        self._yPy[k, k] = yPy


def minimise(
    function: Callable[[Array], tuple[float, Array]],
    x: Array,
    *,
    steps: int,
    precondition: Callable[[Array], Array] = lambda vector: vector,
    memory: int = 8,
    least_gain: float = 0.0,
    should_stop: Callable[[], bool] | None = None,
    renew: Callable[[int, Array], bool] | None = None,
    watch: Callable[[Array, float], None] | None = None,
) -> Array:
    """Take up to `steps` descent steps from the vector x, and return the last point.

    `function` gives the value and a fresh gradient. `precondition` multiplies a vector by an
    approximate inverse Hessian. `renew(step, x)` may change the function a little before a step,
    and then returns True. The search ends early once a step promises less than `least_gain` of
    the value, or backtracking finds no decrease.
    """
    value, gradient = function(x)
    model = _InverseHessian(x, memory)
    model.look(gradient, precondition(gradient))
    for step in range(steps):
        if should_stop is not None and should_stop():
            break
        if renew is not None and renew(step, x):
            value, gradient = function(x)
            model.look(gradient, precondition(gradient))
        direction = model.direction()
        slope = float(gradient @ direction)
        if not -slope > least_gain * abs(value):
            break
        for _ in range(40):
            trial = x + direction
            new_value, gradient = function(trial)
            if new_value <= value + 1e-4 * slope:
                break
            # The minimum of the parabola through both values, kept within [0.1, 0.5].
            shrink = min(0.5, max(0.1, -slope / (2 * (new_value - value - slope))))
            direction *= shrink
            slope *= shrink
        else:
            break
        if new_value >= value:
            return trial
        x = trial
        value = new_value
        scaled = precondition(gradient)
        model.learn(direction, gradient, scaled, -1e-10 * slope)
        if watch is not None:
            watch(x, float(gradient @ scaled))
    return x
