"""The global optimum of problem (2), by branch and bound on the codes.

A node's bound is that of `tree`, in plain floating point, and coordinate ascent raises it.
"""

import math
from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from cvx2.core import limits
from cvx2.core.solving import run
from cvx2.core.status import Monitor, Status
from cvx2.core.validation import positive_integer
from cvx2.numerics.arrays import Array, project_rows, row_dots
from cvx2.numerics.ball import Bracket
from cvx2.numerics.threads import one_thread
from cvx2.rounding.local import round_solution
from cvx2.rounding.network import Alternation, Network, validated_units
from cvx2.rounding.tree import Tree, check_tree, leaf_bounds
from cvx2.two_layer.problem import Problem

_BATCH = 256
_BATCH_ENTRIES = 2_000_000
_SWEEPS = 10
_CLOSE = 0.97  # a node is closed within this share of tol; the rest is for the checker's rounding
_WEIGHTS = 0.05  # the weights for a complete Phi are fitted to a gap of this share of tol


class Nodes(NamedTuple):
    """A batch of n nodes of the search tree.

    Phi and D are n x t x h, and C is n x t x m. A point with no code has zeros in all three.
    """

    numbers: Array
    bounds: Array
    Phi: Array
    D: Array
    C: Array

    def select(self, which: Array | slice) -> "Nodes":
        return Nodes(*(part[which] for part in self))

    def joined(self, other: "Nodes") -> "Nodes":
        return Nodes(*map(np.concatenate, zip(self, other, strict=True)))


def _projected(Z: Array) -> Array:
    return project_rows(Z.reshape(-1, Z.shape[-1])).reshape(Z.shape)


class Bounder:
    """Computes the bounds and the children of nodes, for one problem with h units."""

    def __init__(self, problem: Problem, h: int) -> None:
        self.problem = problem
        self.h = h
        self.codes = np.eye(h)[np.array(list(combinations(range(h), problem.k)))].sum(axis=1)
        self.Y = (problem.y[:, None] == np.arange(problem.n_classes)).astype(float)
        self._G = problem.data.kernel().mid / problem.alpha  # the responses are GD
        self._own = np.maximum(self._G.diagonal(), 1e-6)

    def root(self) -> Nodes:
        shape = 1, self.problem.t, self.h
        Phi = np.zeros(shape)
        D = np.zeros(shape)
        C = np.zeros((1, *self.Y.shape))
        return Nodes(np.zeros(1, dtype=int), np.zeros(1), Phi, D, C)

    def _first_step(self, phi: Array, D: Array, psi: Array, own: Array) -> Array:
        """Return the best D_j, with the other points' multipliers held fixed."""
        k = self.problem.k
        return phi - k * _projected((phi - D) / k + (k * psi - phi) / (k * k * own))

    def _second_step(self, Y: Array, C: Array, B: Array) -> Array:
        """Return the best C_j, with the other points' multipliers held fixed."""
        return Y - _projected(Y - C + (B - Y) * (self.problem.beta / self.problem.k))

    def valued(self, nodes: Nodes) -> Nodes:
        """Return the nodes with their bounds recomputed from D and C."""
        problem = self.problem
        _, _, Phi, D, C = nodes
        first = (D * (Phi / problem.k - self._G @ D / 2)).sum(axis=(1, 2))
        second = (C * self.Y).sum(axis=(1, 2))
        second -= ((C.mT @ Phi) ** 2).sum(axis=(1, 2)) / (2 * problem.beta)
        return nodes._replace(bounds=first + problem.gamma * second)

    def swept(self, nodes: Nodes, sweeps: int, rng: np.random.Generator) -> Nodes:
        """Raise the bounds by coordinate ascent over the coded points. D and C change in place."""
        _, _, Phi, D, C = nodes
        beta = self.problem.beta
        coded = Phi.max(axis=2, keepdims=True)
        V = C.mT @ Phi / beta
        points = np.flatnonzero(coded.any(axis=0))
        for j in np.concatenate([rng.permutation(points) for _ in range(sweeps)]):
            phi = Phi[:, j]
            D[:, j] = coded[:, j] * self._first_step(phi, D[:, j], self._G[j] @ D, self._own[j])
            if self.problem.y[j] >= 0:
                new = coded[:, j] * self._second_step(self.Y[j], C[:, j], row_dots(V, phi[:, None]))
                V += (new - C[:, j])[:, :, None] * (phi[:, None] / beta)
                C[:, j] = new
        return self.valued(nodes)

    def children(self, nodes: Nodes) -> tuple[Nodes, Array]:
        """Return the children of these nodes, and the point that each child gives a code.

        The children still have their parents' numbers. Each node branches on the point whose least
        gain from one ascent step, over its possible codes, is the largest.
        """
        problem = self.problem
        _, _, Phi, D, C = nodes
        codes = self.codes
        psi = (self._G @ D)[:, :, None]
        own = self._own[:, None, None]
        D_new = self._first_step(codes, np.zeros(1), psi, own)  # node x point x code x unit
        gains = row_dots(D_new, codes / problem.k - psi - own / 2 * D_new)
        Y = self.Y[:, None]
        B = (codes @ (Phi.mT @ C) / problem.beta)[:, None]
        C_new = self._second_step(Y, np.zeros(1), B) * Y.sum(axis=2, keepdims=True)
        gains += problem.gamma * row_dots(C_new, Y - B - problem.k / (2 * problem.beta) * C_new)

        equal = (Phi[:, :, 1:] == Phi[:, :, :-1]).all(axis=1)
        allowed = ~(equal[:, None] & (codes[:, 1:] > codes[:, :-1])).any(axis=2)
        least = gains.min(axis=2, where=allowed[:, None], initial=np.inf)
        node, code = np.nonzero(allowed)
        point = np.where(Phi.any(axis=2), -np.inf, least).argmax(axis=1)[node]
        new = nodes.select(node)
        chosen = (node, point, code)
        place = (np.arange(len(node)), point)
        new.Phi[place] = codes[code]
        new.D[place] = D_new[chosen]
        new.C[place] = C_new[chosen]
        return new._replace(bounds=new.bounds + gains[chosen]), point


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ExactNetwork(Network):
    """A network whose `lower_bound` holds for its own number of units only.

    That bound is the search tree's. If a limit ended the search, it is the relaxation's bound where
    that is larger.
    """

    status: Status  #: Why the search ended.
    tree: Tree  #: The search tree, which is the certificate of the search.

    def check(self) -> float:
        """Check the tree with `check_tree`, and return the lower bound that it proves."""
        return check_tree(self.problem, self.tree)


class _Search:
    """A depth-first search of the tree.

    `open` is the stack of nodes to visit. Every other node without children is in `_leaves`.
    """

    def __init__(self, start: Network, tol: float, rng: np.random.Generator) -> None:
        problem = start.problem
        h = start.Phi.shape[1]
        self.best = start
        self._tol = tol
        self._rng = rng
        self._bounder = Bounder(problem, h)
        self._steps = Alternation(problem)
        self.open = self._bounder.root()
        self.count = 1
        self._type = np.float32 if tol >= 1e-4 else np.float64
        self._links = [(np.zeros(1, int), np.zeros(1, int), np.zeros((1, h), bool))]
        self._leaves: list[tuple[Array, ...]] = []
        entries = problem.t * len(self._bounder.codes) * max(h, problem.n_classes)
        self._batch = int(np.clip(_BATCH_ENTRIES // entries, 1, _BATCH))

    def step(self, room: int) -> bool:
        """Bound and branch the nodes on top, unless they could have more children than `room`."""
        bounder = self._bounder
        size = min(self._batch, room // len(bounder.codes))
        if not size:
            return False
        nodes = self.open.select(slice(-size, None))
        self.open = self.open.select(slice(-size))
        nodes = self._unclosed(bounder.swept(nodes, _SWEEPS, self._rng))
        whole = nodes.Phi.max(axis=2).min(axis=1) > 0
        for index in np.flatnonzero(whole)[::-1]:
            self._settle(nodes.select(np.array([index])))
        if not whole.all():
            new, points = bounder.children(nodes.select(~whole))
            self._links.append((new.numbers, points, new.Phi[np.arange(len(points)), points] > 0))
            new = new._replace(numbers=self.count + np.arange(len(points)))
            self.count += len(points)
            new = self._unclosed(new)
            order = np.lexsort((-new.bounds, new.Phi.sum(axis=(1, 2))))  # deepest and lowest last
            self.open = self.open.joined(new.select(order))
        return True

    def _unclosed(self, nodes: Nodes) -> Nodes:
        closed = nodes.bounds >= (1 - _CLOSE * self._tol) * self.best.objective
        self._keep(nodes.select(closed))
        return nodes.select(~closed)

    def _settle(self, node: Nodes) -> None:
        """A node that codes every point is a network, once its two SVMs are solved."""
        problem = self.best.problem
        node = self._unclosed(node)
        if len(node.numbers):
            state = self._steps.fit_weights(node.Phi[0], _WEIGHTS * self._tol)
            node.D[0] = problem.k * state.first.D
            node.C[0, problem.labelled] = state.second.D
            self._keep(node)
            if state.value < self.best.objective:
                better = self._steps.network(self._steps.descend(state, _WEIGHTS * self._tol, 20))
                self.best = min(self.best, better, key=lambda network: network.objective)

    def _keep(self, nodes: Nodes) -> None:
        o = (nodes.Phi - nodes.D) / self.best.problem.k
        Lambda = self._bounder.Y - nodes.C
        self._leaves.append((nodes.numbers, o.astype(self._type), Lambda.astype(self._type)))

    def tree(self) -> Tree:
        """The nodes that are still open become leaves too."""
        self._keep(self.open)
        parents, points, codes = map(np.concatenate, zip(*self._links, strict=True))
        numbers, o, Lambda = map(np.concatenate, zip(*self._leaves, strict=True))
        order = np.argsort(numbers)
        parts = {"parents": parents, "points": points, "codes": codes}
        tree = Tree(**parts, o=o[order], Lambda=Lambda[order], lower_bound=0.0)
        return replace(tree, lower_bound=float(leaf_bounds(self.best.problem, tree).min()))


def solve_exact(
    problem: Problem,
    *,
    n_units: int | None = None,
    tol: float = 1e-3,
    max_nodes: int = 200_000,
    time_limit: float | None = None,
    seed: int = 0,
) -> ExactNetwork:
    """Find the best network of problem (2) by branch and bound, and prove it.

    It suits a few dozen points. If a limit ends the search, it returns the best network found and
    its true gap, with a `NotCertifiedWarning`.

    Parameters
    ----------
    problem : Problem
        The data and the penalties. It must have the hinge loss, and no sample weights, class
        weights or affinity.
    n_units : int, optional
        The number of hidden units, h. By default it is k max(8, 2m) for m classes.
    tol : float
        The relative gap to prove.
    max_nodes : int
        The most nodes that the search tree may have.
    time_limit : float, optional
        The seconds allowed for the search. Checking the tree takes further time.
    seed : int
        The seed of the random choices. The same seed gives the same result on the same machine.

    Returns
    -------
    ExactNetwork
        The network, with the tree that proves its lower bound.
    """
    h = validated_units(problem, n_units)
    monitor = Monitor(tol, time_limit)
    rounding = "the search is exponential; use round_solution"
    limits.require(problem.t, "points of an exact search", limits.EXACT_POINTS, rounding)
    # With so many units the count of codes is no smaller, and could take minutes to form.
    limits.require(h, "units, and so codes of a point,", limits.EXACT_CODES, rounding)
    limits.require(math.comb(h, problem.k), "codes of a point", limits.EXACT_CODES, rounding)
    fitting = limits.EXACT_ENTRIES // (problem.t * (h + problem.n_classes))
    most = min(positive_integer("max_nodes", max_nodes), fitting)

    half = Monitor(1e-2, max(0.0, monitor.remaining / 2), warning=None)
    relaxed = run(problem, half, seed=seed)
    start = round_solution(relaxed, n_units=h, tol=_WEIGHTS * monitor.tol, seed=seed)
    search = _Search(start, monitor.tol, np.random.default_rng(seed))
    ending = Status.STALLED
    with one_thread():
        while len(search.open.numbers) and ending is Status.STALLED:
            if monitor.remaining <= 0:
                ending = Status.TIME_LIMIT
            elif not search.step(most - search.count):
                ending = Status.ITERATION_LIMIT
        tree = search.tree()
        best = search.best
    lower = max(tree.lower_bound, start.lower_bound)
    advice = "raise max_nodes or tol" if most < fitting else "no larger tree fits; raise tol"
    status = monitor.conclude(
        Bracket(lower, best.objective), ending, advice if ending is Status.ITERATION_LIMIT else None
    )
    parts = {name: getattr(best, name) for name in ("problem", "Phi", "W", "V")}
    return ExactNetwork(**parts, lower_bound=lower, status=status, tree=tree)
