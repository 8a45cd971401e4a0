"""L-BFGS with a preconditioner, which SciPy's L-BFGS-B does not take."""

from collections import deque
from collections.abc import Callable

from scipy.linalg.blas import daxpy, ddot

from cvx2.numerics.arrays import Array


def minimise(
    function: Callable[[Array], tuple[float, Array]],
    x: Array,
    *,
    steps: int,
    precondition: Callable[[Array], Array] | None = None,
    memory: int = 8,
    should_stop: Callable[[], bool] | None = None,
) -> Array:
    """Take up to `steps` descent steps from the float64 vector x, and return the last point.

    `function` gives the value and a fresh gradient. `precondition` multiplies a vector by an
    approximate inverse Hessian, and returns a new one. The search ends early once backtracking
    finds no decrease.
    """
    apply = precondition or (lambda vector: vector.copy())
    value, gradient = function(x)
    pairs: deque[tuple[Array, Array, float]] = deque(maxlen=memory)
    scale = 1.0
    for _ in range(steps):
        if should_stop is not None and should_stop():
            break
        direction, weights = -gradient, []
        for s, y, sy in reversed(pairs):
            weights.append(ddot(s, direction) / sy)
            direction = daxpy(y, direction, a=-weights[-1])
        direction = apply(direction)
        direction *= scale
        for (s, y, sy), weight in zip(pairs, reversed(weights), strict=True):
            direction = daxpy(s, direction, a=weight - ddot(y, direction) / sy)

        slope = ddot(gradient, direction)
        if not slope < 0:
            break
        for _ in range(40):
            trial = x + direction
            new_value, new_gradient = function(trial)
            if new_value <= value + 1e-4 * slope:
                break
            # The minimum of the parabola through both values, kept within [0.1, 0.5].
            shrink = min(0.5, max(0.1, -slope / (2 * (new_value - value - slope))))
            direction *= shrink
            slope *= shrink
        else:
            break

        y = new_gradient - gradient
        sy = ddot(direction, y)
        if sy > -1e-10 * slope:
            pairs.append((direction, y, sy))
            scale = sy / ddot(y, apply(y))
        flat = new_value >= value
        x, value, gradient = trial, new_value, new_gradient
        if flat:
            break
    return x
