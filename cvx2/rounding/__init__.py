"""Actual networks, problem (2): rounded from a relaxed solution, trained locally, or optimal."""

from cvx2.rounding.best import best_network
from cvx2.rounding.exact import ExactNetwork, solve_exact
from cvx2.rounding.local import round_solution, train_local
from cvx2.rounding.network import Network
from cvx2.rounding.tree import Tree, TreeError, check_tree
