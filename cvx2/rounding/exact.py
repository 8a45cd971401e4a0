"""The global optimum of problem (2), by branch and bound on the codes."""

import math
from dataclasses import dataclass, replace

import numpy as np

from cvx2 import fast  # noqa: F401  (registers the solver)
from cvx2.core import limits
from cvx2.core.solving import run
from cvx2.core.status import Monitor, Status
from cvx2.core.validation import positive_integer
from cvx2.numerics.arrays import Array
from cvx2.numerics.bracket import Bracket
from cvx2.numerics.threads import one_thread
from cvx2.rounding.alternation import Alternation
from cvx2.rounding.network import Network, validated_units
from cvx2.rounding.nodes import Bounder, Nodes
from cvx2.rounding.starts import round_solution
from cvx2.rounding.tree import Tree, check_tree, leaf_bounds
from cvx2.two_layer.problem import Problem

_BATCH, _BATCH_ENTRIES, _SWEEPS = 256, 2_000_000, 10
_CLOSE = 0.97  # of tol: the rest is for the checker's allowances
_WEIGHTS = 0.05  # of tol: the gap to which a whole code's weights are fitted


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ExactNetwork(Network):
    """A network whose `lower_bound` holds for its own number of units only.

    That bound is the tree's or, after a limit, the relaxation's if that is larger.
    """

    status: Status
    tree: Tree

    def check(self) -> float:
        """The bound that the tree proves, by `check_tree`."""
        return check_tree(self.problem, self.tree)


class _Search:
    """Depth first. `open` is a stack, and every other node without children is in `_leaves`."""

    def __init__(self, start: Network, tol: float, rng: np.random.Generator) -> None:
        problem, h = start.problem, start.Phi.shape[1]
        self.best, self._tol, self._rng = start, tol, rng
        self._bounder, self._steps = Bounder(problem, h), Alternation(problem)
        self.open, self.count = self._bounder.root(), 1
        self._type = np.float32 if tol >= 1e-4 else np.float64
        self._links = [(np.zeros(1, int), np.zeros(1, int), np.zeros((1, h), bool))]
        self._leaves: list[tuple[Array, ...]] = []
        entries = problem.t * len(self._bounder.codes) * max(h, problem.n_classes)
        self._batch = int(np.clip(_BATCH_ENTRIES // entries, 1, _BATCH))

    def step(self, room: int) -> bool:
        """Bound and branch the nodes on top, unless they could have more children than `room`."""
        bounder = self._bounder
        if not (size := min(self._batch, room // len(bounder.codes))):
            return False
        nodes, self.open = self.open.select(slice(-size, None)), self.open.select(slice(-size))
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
        problem, node = self.best.problem, self._unclosed(node)
        if len(node.numbers):
            state = self._steps.fit_weights(node.Phi[0], _WEIGHTS * self._tol)
            node.D[0], node.C[0, problem.labelled] = problem.k * state.first.D, state.second.D
            self._keep(node)
            if state.value < self.best.objective:
                better = self._steps.network(self._steps.descend(state, _WEIGHTS * self._tol, 20))
                self.best = min(self.best, better, key=lambda network: network.objective)

    def _keep(self, nodes: Nodes) -> None:
        o, Lambda = (nodes.Phi - nodes.D) / self.best.problem.k, self._bounder.Y - nodes.C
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
    """The best network of problem (2) with `n_units` units, proved to a relative gap of `tol`.

    It suits a few dozen points. At a limit, it returns the best network found and its true gap,
    with a `NotCertifiedWarning`. Checking the tree comes after `time_limit`.
    """
    h, monitor = validated_units(problem, n_units), Monitor(tol, time_limit)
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
    search, ending = _Search(start, monitor.tol, np.random.default_rng(seed)), Status.STALLED
    with one_thread():
        while len(search.open.numbers) and ending is Status.STALLED:
            if monitor.remaining <= 0:
                ending = Status.TIME_LIMIT
            elif not search.step(most - search.count):
                ending = Status.ITERATION_LIMIT
        tree, best = search.tree(), search.best
    lower = max(tree.lower_bound, start.lower_bound)
    advice = "raise max_nodes or tol" if most < fitting else "no larger tree fits; raise tol"
    status = monitor.conclude(
        Bracket(lower, best.objective), ending, advice if ending is Status.ITERATION_LIMIT else None
    )
    return ExactNetwork(
        problem=problem,
        Phi=best.Phi,
        W=best.W,
        V=best.V,
        lower_bound=lower,
        status=status,
        tree=tree,
    )
