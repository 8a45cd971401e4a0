"""Two steps past the paper: a bound on softmax networks, and pairs that steer the hidden units."""

import numpy as np
from scipy.sparse.csgraph import connected_components

from cvx2 import plots
from cvx2.core.solving import solve
from cvx2.demos.base import SHAPES, Check, Demonstration, Settings, certificate, slide
from cvx2.family.softmax_network.network import local_search, rounded
from cvx2.family.softmax_network.problem import SoftmaxNetworkProblem
from cvx2.numerics.arrays import Array
from cvx2.two_layer.problem import Problem

_STARTS = 50
_UNITS = 4  # of each local search, which is one for each square
_CORNERS = np.array([[-1, 0.6], [1, -0.6], [1, 0.6], [-1, -0.6]])
# Each wish is a list of two corners and a sign, with the unit that each corner should then have.
_WISHES = {
    "No pairs": ([], [0, 1, 1, 0]),
    "Two pairs together": ([(0, 2, 1), (1, 3, 1)], [0, 1, 0, 1]),
    "Five pairs apart": (
        [(0, 3, -1), (1, 2, -1), (0, 2, -1), (1, 3, -1), (2, 3, -1)],
        [0, 1, 2, 3],
    ),
}
_STRENGTH = 3.0  # of a pair, which is enough to outweigh the first layer's preference


def softmax_network(given: Settings, rng: np.random.Generator) -> Demonstration:
    """Train a softmax network on XOR from random starts, and once from the relaxation."""
    xor = SHAPES["xor"].problem(given, rng)
    X = np.asarray(xor.X)
    problem = SoftmaxNetworkProblem(X, xor.y, alpha=given.alpha, beta=given.beta, gamma=3.0)
    solution = solve(problem, tol=1e-3)
    network = rounded(solution, None, rng)
    starts = (X @ rng.standard_normal((X.shape[1], _UNITS)) for _ in range(_STARTS))
    ends = [local_search(problem, responses.argmax(axis=1)).objective for responses in starts]
    bound = solution.lower_bound
    median = float(np.median(ends))

    claim = "A softmax network ends wherever its start leads. The relaxation bounds every ending."
    figure, (ax,) = slide(claim, [10.5], height=5.2)
    plots.restarts(ends, lower_bound=bound, rounded=network.objective, ax=ax)
    ax.set_xlabel(f"{_STARTS} local searches on the four squares, best first")
    ax.set_ylabel("the network's objective")
    checks = [
        Check(
            f"best of {_STARTS} runs",
            f">= {bound:.4f}, the bound",
            f"{min(ends):.4f}",
            min(ends) >= bound,
        ),
        Check(
            "rounded solution",
            f"from {bound:.4f} to {median:.4f}, the median run",
            f"{network.objective:.4f}",
            bound <= network.objective <= median * (1 + 1e-5),
        ),
    ]
    facts = {
        "rounded network": f"{network.V.shape[1]} units; the bound is {1 - network.gap:.0%} of it",
        "worst run": f"{max(ends):.4f}",
        "certificate": certificate(solution),
    }
    return Demonstration(claim=claim, checks=checks, facts=facts, figure=figure)


def pairs(given: Settings, rng: np.random.Generator) -> Demonstration:
    """Four groups, of which two have one labelled point each. A few pairs settle the rest."""
    corners = np.arange(given.size) % 4  # so point c lies in corner c
    X = _CORNERS[corners] + rng.normal(0, given.noise, (given.size, 2))
    y = np.where(np.arange(given.size) < 2, corners, -1)
    plain = Problem(np.column_stack([X, np.ones(given.size)]), y, alpha=given.alpha, gamma=10.0)
    claim = "A few pairs, marked together or apart, change the hidden units that are found."
    figure, axes = slide(claim, [4.0] * len(_WISHES), height=3.9)
    checks = []
    facts = {}
    for ax, (name, (wishes, expected)) in zip(axes, _WISHES.items(), strict=True):
        affinity = np.zeros((given.size, given.size))
        for i, j, sign in wishes:
            affinity[i, j] = affinity[j, i] = sign * _STRENGTH
            ax.plot(*X[[i, j]].T, "-" if sign > 0 else ":", color="black", zorder=0)
        solution = solve(plain.replace(affinity=affinity))
        units = _units(solution.N)
        ax.scatter(*X.T, c=np.take(plots.COLOURS, units, mode="wrap"), s=30)
        for label in (0, 1):
            offset = {"xytext": (0, 26 * np.sign(X[label, 1])), "textcoords": "offset points"}
            ax.annotate(f"label {label}", X[label], ha="center", va="center", **offset)
        ax.set(title=name, xticks=[], yticks=[], xlim=(-1.5, 1.5), ylim=(-1.1, 1.1), aspect=1)
        ax.set_xlabel(f"{units.max() + 1} units, one colour each")
        wanted = np.take(expected, corners)
        found = " ".join(map(str, units[:4]))
        is_met = np.array_equal(units, wanted)
        checks.append(
            Check(f"{name}: the corners' units", " ".join(map(str, expected)), found, is_met)
        )
        facts[name] = certificate(solution)
    return Demonstration(claim=claim, checks=checks, facts=facts, figure=figure)


def _units(N: Array) -> Array:
    """Points share a unit if a chain of nearly equal codes joins them."""
    return np.asarray(connected_components(N > 0.9)[1])
