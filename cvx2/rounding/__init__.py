"""Actual networks, problem (2): rounded from a relaxed solution, trained locally, or optimal."""

from cvx2.rounding.exact import ExactNetwork, solve_exact
from cvx2.rounding.local import train_local
from cvx2.rounding.network import Network
from cvx2.rounding.starts import round_solution
from cvx2.rounding.tree import Tree, TreeError, check_tree

__all__ = [
    "ExactNetwork",
    "Network",
    "Tree",
    "TreeError",
    "check_tree",
    "round_solution",
    "solve_exact",
    "train_local",
]
