"""Large-margin multi-label classification: CSRL, and LM-K, which gives it an output kernel."""

from typing import Any

import numpy as np

from cvx2.core import limits
from cvx2.core.errors import InputError
from cvx2.core.validation import real_array, require_entries, shape_of, weight
from cvx2.family.output_kernels import OutputKernelName, admissible_gram, output_kernel_from
from cvx2.family.supervised.problem import SignedProblem
from cvx2.numerics.arrays import Array, dense
from cvx2.numerics.data import Kernel


class MultilabelProblem(SignedProblem, model="multilabel"):
    """LM-K in compact form, for a 0/1 matrix Y with a column per label.

    The atoms are the single labels, then the other distinct nonempty rows of Y and 1 - Y. With
    Q = eta(atoms, atoms) and R = Q/(rr'), where r sums Q over the rows of [I; Y; 1 - Y] and
    divides by t + 1::

        maximise  sum |D_ij| - tr(D'KD(R + 11'))/(2 alpha)

    Row i of D is >= 0 on the atoms inside its label set, <= 0 on those outside and 0 elsewhere,
    and each of the two parts has mass at most 1. The linear eta gives CSRL, for which the single
    labels are the only atoms needed.

    `dual` is D. `primal` has a column of weights per atom: see `label_weights`.

    Parameters
    ----------
    X : (t, n) array
        The data, with a row for each point. It is used as given. To give a kernel in its place, use
        `from_kernel`.
    Y : array or sparse matrix
        The labels, as a 0/1 matrix with a row for each point.
    alpha : float
        The penalty on half the squared norm of the weights.
    output_kernel : "linear", sequence of floats or a function
        The kernel eta between label sets, as for `OutputKernelClassifier`.
    """

    Y: Array
    atoms: Array
    output_kernel: OutputKernelName

    def __init__(
        self, X: Any, Y: Any, *, alpha: float = 1.0, output_kernel: OutputKernelName = "linear"
    ) -> None:
        super().__init__(X)
        Y = label_matrix(Y, self.t)
        eta = output_kernel_from(output_kernel)
        t, L = Y.shape
        self.set_fields(Y=Y, alpha=weight("alpha", alpha), output_kernel=eta.name)
        if eta.linear:
            atoms = np.eye(L)
            R = np.eye(L)
        else:
            atoms, counts = _atoms(Y)
            _require_atoms(t, len(atoms))
            Q = admissible_gram(eta, atoms)
            scale = Q.diagonal()[:L].mean()  # 1 for a polynomial; a function is scaled to match
            r = Q @ counts / scale / (t + 1)
            R = Q / scale / np.outer(r, r)
        inside = (1 - Y) @ atoms.T == 0
        outside = Y @ atoms.T == 0
        self.set_fields(
            atoms=atoms, signs=inside - outside.astype(float), outputs_kernel=Kernel(R + 1)
        )

    def label_weights(self, primal: Array) -> Array:
        """Return weights with a column for each label. A label is on if its response is positive.

        Parameters
        ----------
        primal : array
            A solution's `primal`, which has a column for each atom.
        """
        assert self.outputs_kernel is not None
        return primal @ self.outputs_kernel.matrix[:, : self.Y.shape[1]]


def label_matrix(Y: Any, t: int) -> Array:
    """Y as floats, if it has t rows of 0 and 1."""
    shape = shape_of(Y)
    if len(shape) == 2:
        _require_atoms(*shape)
    Y = real_array("Y", dense(Y))
    if Y.ndim != 2 or len(Y) != t or Y.size == 0:
        raise InputError(f"Y must have {t} rows and a column per label, got shape {Y.shape}")
    _require_atoms(*Y.shape)
    bad = (Y != 0) & (Y != 1)
    if bad.any():
        i, l = np.argwhere(bad)[0]
        raise InputError(f"Y must hold 0 and 1 only, but Y[{i}, {l}] is {Y[i, l]:g}")
    return Y


def _atoms(Y: Array) -> tuple[Array, Array]:
    """The atoms, and how often each is a row of [I; Y; 1 - Y]."""
    S = np.vstack([np.eye(Y.shape[1]), Y, 1 - Y])
    _, first, counts = np.unique(
        np.packbits(S > 0, axis=1), axis=0, return_index=True, return_counts=True
    )
    order = [k for k in np.argsort(first) if S[first[k]].any()]
    return S[first[order]], counts[order]


def _require_atoms(t: int, count: int) -> None:
    advice = "use fewer rows or labels, or the linear output kernel, whose atoms are the labels"
    limits.require(count, "atoms (labels, label sets and their complements)", limits.ATOMS, advice)
    require_entries("the solver's ten matrices of points by atoms", (10, t, count), advice)
