"""Some of the lifted SDP's rows as a linear map, in the scaled coordinates of one step."""

import numpy as np
from scipy import sparse

from cvx2.fast import settings
from cvx2.fast.interior.lifted import Rows
from cvx2.numerics.arrays import Array, row_dots


class Operator:
    """The map X -> (c'Xd) over the rows, where c and d are made of the rows of `base`."""

    def __init__(self, base: Array, rows: Rows) -> None:
        self.base = base
        self.rows = rows
        self.D = base.take(rows.plus, axis=0)
        self.D -= base.take(rows.minus, axis=0)
        self._half_C = None
        if self.D.size <= settings.DENSE_OPERATOR_ENTRIES:
            self._half_C = (base / 2).take(rows.c, axis=0)
        else:
            count = len(rows.c)
            parts = np.ones(count), rows.c, np.arange(count + 1)
            self._selection = sparse.csc_array(parts, (len(base), count))

    def __call__(self, X: Array) -> Array:
        return row_dots((self.base @ X).take(self.rows.c, axis=0), self.D)

    def at_diagonal(self, values: Array, first: int = 0) -> Array:
        """The map at X = Diag(values), for the rows from `first` on."""
        return row_dots((self.base * values).take(self.rows.c[first:], axis=0), self.D[first:])

    def adjoint(self, w: Array) -> Array:
        """The sum over the rows of w sym(cd')."""
        if self._half_C is None:
            self._selection.data = w / 2
            half = self.base.T @ (self._selection @ self.D)
        else:
            half = (self._half_C.T * w) @ self.D
        return half + half.T
