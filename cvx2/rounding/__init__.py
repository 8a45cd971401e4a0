"""Actual two-layer networks, problem (2): rounded from a relaxed solution, or trained locally."""

from cvx2.rounding.alternation import train_local
from cvx2.rounding.network import Network
from cvx2.rounding.starts import round_solution

__all__ = ["Network", "round_solution", "train_local"]
