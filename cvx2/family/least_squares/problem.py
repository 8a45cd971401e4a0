"""Ridge regression into the feature space of an output kernel, and its certificate."""

from typing import Any

import numpy as np

from cvx2.core import limits
from cvx2.core.errors import InputError
from cvx2.core.problem import KernelProblem
from cvx2.core.validation import real_matrix, require_entries, validated_kernel, weight
from cvx2.family.output_kernels import OutputKernelName, output_kernel_from
from cvx2.numerics.arrays import Array
from cvx2.numerics.ball import Ball
from cvx2.numerics.data import Kernel, inner


class LeastSquaresProblem(KernelProblem[Array, Array], model="least-squares"):
    """Minimise |XW - psi(Y)|^2/2 + alpha |W|^2/2, where psi is the output kernel's feature map.

    Vectors in that space are held as combinations of psi(outputs): `outputs` are Y's distinct
    rows, or the unit vectors if the kernel is linear. `primal` holds W in that form, with a
    column for each of them, and `dual` holds the residuals.

    Parameters
    ----------
    X : (t, n) array
        The data, with a row for each point. It is used as given. To give a kernel in its place, use
        `from_kernel`.
    Y : array
        The outputs, as a vector or as a matrix with a row for each point.
    alpha : float
        The penalty on the weights, which multiplies |W|^2/2.
    output_kernel : "linear", "rbf", sequence of floats or a function
        The kernel between outputs, as for `OutputKernelRidge`. Y is not scaled here.
    """

    Y: Array
    output_kernel: OutputKernelName
    outputs: Array
    targets: Array  # psi(Y) = T psi(outputs)
    outputs_kernel: Kernel | None = None  # eta(outputs, outputs), unless that is the identity

    def __init__(
        self, X: Any, Y: Any, *, alpha: float = 1.0, output_kernel: OutputKernelName = "linear"
    ) -> None:
        super().__init__(X)
        Y = output_rows("Y", Y)
        eta = output_kernel_from(output_kernel)
        if len(Y) != self.t:
            raise InputError(f"Y must have {self.t} rows, one per point; got {len(Y)}")
        self.set_fields(Y=Y, alpha=weight("alpha", alpha), output_kernel=eta.name)
        if eta.linear:
            _require_outputs(self.t, Y.shape[1])
            self.set_fields(outputs=np.eye(Y.shape[1]), targets=Y)
            return
        outputs, which = np.unique(Y, axis=0, return_inverse=True)
        _require_outputs(self.t, len(outputs))
        T = (which.reshape(-1, 1) == np.arange(len(outputs))).astype(float)
        Q = validated_kernel("the output kernel", eta(outputs, outputs))
        self.set_fields(outputs=outputs, targets=T, outputs_kernel=Kernel(Q))

    def trivial(self) -> tuple[Array, Array]:
        return self.no_weights(len(self.outputs)), np.zeros(self.targets.shape)

    def objective(self, A: Array) -> float:
        """Return the objective at these weights, rounded up.

        Parameters
        ----------
        A : array
            The weights W, with a column for each of `outputs`.
        """
        return float(self._value(A).upper)

    def objective_below(self, A: Array) -> float:
        """Return the objective at these weights, rounded down.

        Parameters
        ----------
        A : array
            The weights W, with a column for each of `outputs`.
        """
        return float(self._value(A).lower)

    def _value(self, A: Array) -> Ball:
        Q = self.outputs_kernel
        fitted = self.data.responses(A)
        residuals = fitted - self.targets
        size = self.data.weight_norm(A, fitted, Q)
        return (inner(residuals, residuals, Q) + size * self.alpha) / 2

    def bound(self, residuals: Array) -> float:
        """Return the lower bound that these multipliers prove.

        Parameters
        ----------
        residuals : array
            Any estimate of psi(Y) - XW, with a column for each of `outputs`.
        """
        Q = self.outputs_kernel
        E = Ball(residuals)
        size = self.data.dual_norm(E, Q)
        return float((inner(E, self.targets - E / 2, Q) - size / (2 * self.alpha)).lower)


def output_rows(name: str, Y: Any) -> Array:
    """Outputs as a dense matrix with a row each. A vector is one output per row."""
    if hasattr(Y, "toarray"):
        require_entries(name, Y.shape, "use fewer rows or outputs")
        Y = Y.toarray()
    Y = real_matrix(name, np.reshape(Y, (-1, 1)) if np.ndim(Y) == 1 else Y)
    if Y.shape[1] == 0:
        raise InputError(f"{name} has no columns; it needs one per output")
    return Y


def _require_outputs(t: int, count: int) -> None:
    advice = "use fewer rows, or round the outputs so that fewer are distinct"
    limits.require(count, "outputs", limits.OUTPUTS, advice)
    require_entries("the matrix of points by outputs", (t, count), advice)
