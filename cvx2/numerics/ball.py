"""Bounds: a bracket on an optimum, and arithmetic that carries its own rounding error.

A ball is a midpoint and a radius. The exact result of the same operations, on any numbers within
the operands' balls, lies within the result's. docs/reference/rounding-errors.md derives each rule.
"""

import math
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from cvx2.numerics.arrays import EPS, Array, Matrix, row_dots

UNIT = EPS / 2  # u: one operation is off by at most this share of its result
# A radius is a sum of products of magnitudes, so its own rounding is relative. This factor covers
# that, and the difference between nu and nu/(1 - nu), for chains of up to 1e9 operations.
SAFETY = 1 + 2.0**-20
# This is more than underflow can lose in any product. Its square is still a normal number, which
# matters because arithmetic on subnormal numbers is slow.
UNDERFLOW = 2.0**-500

Operand: TypeAlias = "Ball | Matrix | float"


class Ball:
    """Numbers known to within `rad` of `mid`, entry by entry. A plain operand is exact."""

    __slots__ = ("mid", "rad")
    __array_ufunc__ = None  # so that `array + ball` calls this class's `__radd__`

    def __init__(self, mid: Any, rad: Any = None) -> None:
        self.mid = mid
        self.rad = rad  # rad has mid's shape, or is None for exact numbers

    @property
    def upper(self) -> Any:
        """Doubles that are at least the exact values."""
        return self.mid + self._reach

    @property
    def lower(self) -> Any:
        """Doubles that are at most the exact values."""
        return self.mid - self._reach

    @property
    def _reach(self) -> Any:
        return 0.0 if self.rad is None else SAFETY * (self.rad + UNIT * abs(self.mid))

    @property
    def T(self) -> "Ball":
        return Ball(self.mid.T, None if self.rad is None else self.rad.T)

    def __getitem__(self, index: Any) -> "Ball":
        return Ball(self.mid[index], None if self.rad is None else self.rad[index])

    def __neg__(self) -> "Ball":
        return Ball(-self.mid, self.rad)

    def __add__(self, other: Operand) -> "Ball":
        other = ball(other)
        mid = self.mid + other.mid
        rad = UNIT * abs(mid)
        for part in (self, other):
            if part.rad is not None:
                rad += part.rad
        return Ball(mid, rad)

    __radd__ = __add__

    def __sub__(self, other: Operand) -> "Ball":
        return self + -ball(other)

    def __rsub__(self, other: Operand) -> "Ball":
        return -self + other

    def __mul__(self, other: Operand) -> "Ball":
        return _product(self, ball(other), lambda A, B: A * B, terms=1)

    __rmul__ = __mul__

    def __matmul__(self, other: Operand) -> "Ball":
        return _product(self, ball(other), lambda A, B: A @ B, terms=self.mid.shape[-1])

    def __rmatmul__(self, other: Operand) -> "Ball":
        return ball(other) @ self

    def __truediv__(self, divisor: float) -> "Ball":
        """Division by an exact number."""
        return self * Ball(1 / divisor, UNIT / abs(divisor))

    def sum(self, axis: int | None = None) -> "Ball":
        """The sum along an axis, or of all entries: axis by axis, which has a smaller error."""
        if axis is None:
            return self.sum(-1).sum() if np.ndim(self.mid) else self
        rad = (UNIT * self.mid.shape[axis]) * abs(self.mid)
        if self.rad is not None:
            rad += self.rad
        return Ball(self.mid.sum(axis), rad.sum(axis))


def ball(value: Operand) -> Ball:
    """`value`, as an exact ball unless it is a ball already."""
    return value if isinstance(value, Ball) else Ball(value)


def _product(A: Ball, B: Ball, times: Any, terms: int) -> Ball:
    """A product whose entries are sums of `terms` terms: off by terms u |A||B|, in any order."""
    size_A = abs(A.mid)
    size_B = abs(B.mid)
    spread_B = (terms * UNIT) * size_B
    if B.rad is not None:
        spread_B = spread_B + B.rad
        size_B = size_B + B.rad
    rad = times(size_A, spread_B)
    if A.rad is not None:
        rad += times(A.rad, size_B)
    if not (_is_zero(A) or _is_zero(B)):  # an exact zero stays one, as an optimum may be 0
        rad += UNDERFLOW
    return Ball(times(A.mid, B.mid), rad)


def _is_zero(A: Ball) -> bool:
    if hasattr(A.mid, "nnz"):
        return not A.mid.nnz
    return not (np.count_nonzero(A.mid) or (A.rad is not None and np.count_nonzero(A.rad)))


def total_above(values: Array) -> float:
    """A double that is at least the exact sum of `values`."""
    return float(Ball(values).sum().upper)


def row_norms(A: Array) -> Array:
    """The length of each row, plus more than underflow can take from it."""
    return np.sqrt(row_dots(A, A)) + UNDERFLOW


@dataclass(frozen=True)
class Bracket:
    """Proved bounds on an optimal value. `floor` guards the gap where that value can be 0."""

    lower: float  #: The lower bound.
    upper: float  #: The upper bound.
    floor: float = 0.0  #: The least denominator of the gap.

    @property
    def gap(self) -> float:
        """(upper - lower) / max(|upper|, floor)."""
        width = self.upper - self.lower
        scale = max(abs(self.upper), self.floor)
        if width <= 0:
            return 0.0
        return width / scale if 0 < scale < math.inf else math.inf
