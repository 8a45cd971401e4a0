"""The witnesses of the two bounds. Both refer to N/k = HH', whose diagonal is 1."""

from typing import NamedTuple

from cvx2.numerics.arrays import Array, Matrix


class Primal(NamedTuple):
    """A feasible point: N = k HH', first-layer responses XW (or KW), and scores B = HV'."""

    H: Array  # t x p, unit rows, HH' >= 0
    W: Array  # n x p on X's columns, or t x p on K's
    V: Array  # m x p


class Dual(NamedTuple):
    """Multipliers that prove a lower bound."""

    Omega: Matrix  # t x t, stochastic, sparse: the first layer's
    Lambda: Array  # l x m, stochastic: the second layer's
    P: Matrix  # t x t, symmetric, nonnegative, sparse: for N >= 0
    y: Array  # t: for diag N = k
