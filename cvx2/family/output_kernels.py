"""Kernels eta between output vectors, and which of them suit the large-margin loss."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.polynomial.polynomial import polyval
from scipy.spatial.distance import cdist

from cvx2.core.errors import InputError
from cvx2.core.validation import real_array, validated_kernel
from cvx2.numerics.arrays import Array

OutputKernelName: TypeAlias = str | Sequence[float] | Callable[[Array, Array], Any]
_DIAGONAL_BLOCK = 256


@dataclass(frozen=True)
class OutputKernel:
    """An output kernel: `function` if given, and otherwise sum_d mu_d (y.z)^d for d >= 1."""

    mu: tuple[float, ...] = ()
    function: Callable[[Array, Array], Any] | None = None

    @property
    def linear(self) -> bool:
        return self.mu == (1.0,)

    @property
    def name(self) -> OutputKernelName:
        """The argument from which `output_kernel_from` would make this kernel."""
        if self.function is None:
            return "linear" if self.linear else self.mu
        return "rbf" if self.function is _rbf else self.function

    def __call__(self, A: Array, B: Array) -> Array:
        with np.errstate(over="ignore", invalid="ignore"):
            Q = polyval(A @ B.T, (0, *self.mu)) if self.function is None else self.function(A, B)
        Q = real_array("the output kernel's result", Q)
        if Q.shape != (len(A), len(B)):
            raise InputError(
                f"the output kernel must map {len(A)} and {len(B)} rows to a matrix of that "
                f"shape, and returned shape {Q.shape}; it gets two matrices, not two rows"
            )
        return Q

    def diagonal(self, A: Array) -> Array:
        """eta(y, y) for each row y."""
        blocks = np.split(A, range(_DIAGONAL_BLOCK, len(A), _DIAGONAL_BLOCK))
        return np.concatenate([self(block, block).diagonal() for block in blocks])


def _rbf(A: Array, B: Array) -> Array:
    return np.exp(-cdist(A, B, "sqeuclidean") / A.shape[1])


def output_kernel_from(name: Any) -> OutputKernel:
    """Make a kernel from "linear", "rbf", a function of two matrices, or polynomial weights.

    The weights are scaled to sum to 1. The talk omits this, and its prediction rule needs it.
    """
    if callable(name):
        return OutputKernel(function=name)
    if isinstance(name, str) and name in ("linear", "rbf"):
        return OutputKernel((1.0,)) if name == "linear" else OutputKernel(function=_rbf)
    advice = (
        "output_kernel must be 'linear', 'rbf', a function, or the weights (mu_1, mu_2, ...) of "
        f"a polynomial, which are at least 0 and not all 0; got {name!r}"
    )
    try:
        mu = real_array("output_kernel", name)
    except InputError as error:
        raise InputError(advice) from error
    if mu.ndim != 1 or not mu.any() or mu.min() < 0:
        raise InputError(advice)
    return OutputKernel(tuple(np.trim_zeros(mu / mu.sum(), "b").tolist()))


def admissible_gram(eta: OutputKernel, sets: Array) -> Array:
    """eta between the nonempty label sets in the rows of `sets`, if it is admissible on them."""
    Q = eta(sets, sets)
    overlap = sets @ sets.T > 0
    if eta.function is None:  # a polynomial with mu >= 0 and no constant term is admissible
        return Q
    faults = {
        "zero on disjoint label sets (so RBF is ruled out)": ~overlap & (Q != 0),
        "positive on label sets that overlap": overlap & (Q <= 0),
    }
    for rule, broken in faults.items():
        if broken.any():
            i, j = np.argwhere(broken)[0]
            first, second = (np.flatnonzero(sets[k]).tolist() for k in (i, j))
            raise InputError(
                f"the output kernel is not admissible: it must be {rule}, and is {Q[i, j]:g} on "
                f"{first} and {second}; use polynomial weights such as (0.5, 0.5)"
            )
    return validated_kernel("the output kernel is not admissible: its matrix", Q)
