"""The certificate of a search over codes, and its checker, which shares no code with the search.

Losses are nonnegative, so problem (2) on some of the points, with their codes fixed, bounds every
way to code the rest. For stochastic o_j and Lambda_j, let D_j = phi_j - k o_j and
C_j = Y_j - Lambda_j on those points, and 0 on the others. Then that problem's value is at least

    <o, 1 - Phi> + gamma <Lambda, 1 - Y> - tr(D'KD)/(2 alpha) - gamma |C'Phi|^2/(2 beta)
"""

import math
from collections import defaultdict
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from cvx2.core import limits
from cvx2.core.errors import InputError
from cvx2.numerics import margins
from cvx2.numerics.arrays import Array, row_blocks
from cvx2.numerics.ball import Ball
from cvx2.rounding.network import validated_units
from cvx2.two_layer.problem import Problem


class TreeError(InputError):
    """A tree does not prove what it claims."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Tree:
    """The tree of a branch-and-bound search over codes, with the multipliers of its leaves.

    It has n nodes. Node 0 gives no point a code. Each other node gives one more point a code than
    its parent does. The leaves are the nodes with no child, in the order of their numbers.
    """

    #: Each node's parent, of shape (n,). A parent's number is less than its child's. The entry of
    #: node 0 is not read.
    parents: Array
    points: Array  #: The point to which each node gives a code, of shape (n,).
    codes: Array  #: The code that each node gives its point, as booleans of shape (n, h).
    o: Array  #: Each leaf's multipliers for the first layer, of shape (leaves, t, h).
    #: Each leaf's multipliers for the second layer, of shape (leaves, t, m). The row of a point
    #: with no code or no label is not read.
    Lambda: Array
    lower_bound: float  #: The lower bound that the tree claims, for (2) with h units.

    def __repr__(self) -> str:
        sizes = f"nodes={len(self.parents)}, leaves={len(self.o)}"
        return f"Tree({sizes}, lower_bound={self.lower_bound:.8g})"


def check_tree(problem: Problem, tree: Tree) -> float:
    """Return the lower bound on (2) that a search tree proves, rounded down.

    Parameters
    ----------
    problem : Problem
        The problem that was searched.
    tree : Tree
        The tree to check, such as `solve_exact(problem).tree`.

    Raises
    ------
    TreeError
        If the leaves miss some codes, or prove less than `tree.lower_bound`.
    """
    bound = float(leaf_bounds(problem, tree).min())
    if not bound >= tree.lower_bound * (1 - 1e-12):  # another BLAS may round otherwise
        raise TreeError(f"the tree claims {tree.lower_bound:.10g}, but a leaf proves {bound:.10g}")
    return bound


def leaf_bounds(problem: Problem, tree: Tree) -> Array:
    """What each leaf proves, once the leaves are seen to cover every Phi."""
    Phi = _leaf_codes(problem, tree)
    shapes = Phi.shape, (len(Phi), problem.t, problem.n_classes)
    if (np.shape(tree.o), np.shape(tree.Lambda)) != shapes:
        raise TreeError(f"the tree's {len(Phi)} leaves need multipliers of the shapes {shapes}")
    if not (np.isfinite(tree.o).all() and np.isfinite(tree.Lambda).all()):
        raise TreeError("the tree's multipliers hold NaN or infinity")
    K = problem.data.kernel()
    blocks = row_blocks(len(Phi), Phi[0].size * problem.n_classes)
    with np.errstate(all="ignore"):  # whatever overflows gives the bound 0
        parts = [_bounds(problem, K, Phi[b], tree.o[b], tree.Lambda[b]) for b in blocks]
    return np.fmax(np.concatenate(parts), 0.0)


def _leaf_codes(problem: Problem, tree: Tree) -> Array:
    """Phi for each leaf, with a row of zeros for a point that has no code.

    Reordering units changes no objective. So where two neighbouring units are equal so far, a
    code that has the second but not the first may be left out.
    """
    n = len(tree.parents)
    t = problem.t
    k = problem.k
    if not n or np.shape(tree.points) != (n,) or np.shape(tree.codes)[:-1] != (n,):
        raise TreeError("the tree needs a parent, a point and a code for each node")
    h = validated_units(problem, np.shape(tree.codes)[1])
    limits.require(math.comb(h, k), "codes of a point", limits.EXACT_CODES, "use fewer units")
    every = [tuple(unit in on for unit in range(h)) for on in combinations(range(h), k)]
    nodes = zip(*(np.asarray(a).tolist() for a in (tree.parents, tree.points)), strict=True)
    Phi = np.zeros((n, t, h), dtype=bool)
    known = set(every)
    children = defaultdict(set)
    for node, (parent, point) in enumerate(nodes):
        if node:
            code = tuple(tree.codes[node].tolist())
            if parent not in range(node) or point not in range(t) or code not in known:
                raise TreeError(f"node {node} has an impossible parent, point or code")
            Phi[node] = Phi[parent]
            Phi[node, point] = code
            children[parent].add((point, code))
    for parent, found in children.items():
        point = min(found)[0]
        if Phi[parent, point].any() or max(found)[0] != point:
            raise TreeError(f"the children of node {parent} do not all code one new point")
        equal = np.flatnonzero((Phi[parent, :, 1:] == Phi[parent, :, :-1]).all(axis=0)).tolist()
        for code in every:
            if (point, code) not in found and all(code[u] >= code[u + 1] for u in equal):
                raise TreeError(
                    f"node {parent} lacks the code {[*map(int, code)]} for point {point}"
                )
    return np.delete(Phi, list(children), axis=0)


def _bounds(problem: Problem, K: Ball, Phi: Array, o: Array, Lambda: Array) -> Array:
    coded = Phi.any(axis=2, keepdims=True)
    Phi = Phi.astype(float)
    k = problem.k
    first = np.eye(Phi.shape[2])[Phi.argmax(axis=2)] * coded  # the unit that takes what is left
    Y = (problem.y[:, None] == np.arange(problem.n_classes)) * (coded * 1.0)
    moved, residual = _moves(o, first)
    wrong, C = _moves(Lambda, Y)
    D = residual * k + (Phi - k * first)
    CPhi = Ball(C.mid.mT, C.rad.mT) @ Phi
    one = _total(Ball(moved * (1 - Phi))) - _total((K @ D) * D) / problem.alpha / 2
    two = _total(Ball(wrong)) - _total(CPhi * CPhi) / problem.beta / 2
    return (one + two * problem.gamma).lower


def _moves(M: Array, own: Array) -> tuple[Array, Ball]:
    """Make M's rows stochastic. Return their entries outside `own`, and `own` less each row."""
    flat = own.reshape(-1, own.shape[2])
    moved = margins.elsewhere(np.reshape(M, flat.shape) * flat.sum(axis=1, keepdims=True), flat)
    residual = margins.residual_ball(moved, flat)
    return moved.reshape(own.shape), Ball(
        residual.mid.reshape(own.shape), residual.rad.reshape(own.shape)
    )


def _total(terms: Ball) -> Ball:
    return terms.sum(axis=2).sum(axis=1)
