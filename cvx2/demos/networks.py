"""Actual networks beside the relaxation: the paper's derivation in numbers, and local search."""

from typing import Any

import numpy as np
from matplotlib.ticker import LogLocator
from sklearn.datasets import load_wine

from cvx2 import plots
from cvx2.core.errors import InputError, collected_warnings
from cvx2.core.inputs import fit_inputs
from cvx2.core.oracle import import_reference
from cvx2.demos.base import SHAPES, Check, Demonstration, Settings, certificate, slide
from cvx2.numerics.arrays import Array
from cvx2.rounding import best_network, round_solution, solve_exact, train_local
from cvx2.two_layer.problem import Problem

_UNITS = 3
_EXACT = 1e-5  # the gap to which branch and bound proves the optimum
_AGREEMENT = 1e-6  # relative; each side comes from its own run of a general solver

_STARTS = 50
_SEARCHED_UNITS = 4
_NODES = 20_000

_WIDTHS = range(2, 9)
_PROVED = 0.01


def lemmas(given: Settings, rng: np.random.Generator) -> Demonstration:
    """Check each lemma on a random Phi, then try every Phi against the relaxation."""
    problem = SHAPES["xor"].problem(given, rng)
    if problem.k >= _UNITS:
        raise InputError(f"k must be 1 or 2 here, as there are {_UNITS} units; got {given.k}")
    solution = given.solve(problem, 1e-3)
    Phi = np.eye(_UNITS)[rng.permutation(given.size) % _UNITS]
    Phi = Phi if given.k == 1 else 1 - Phi
    sides = _sides(problem, Phi, rng.standard_normal(Phi.shape))
    values = sorted(_value_of_every_code(problem))
    best = solve_exact(problem, n_units=_UNITS, tol=_EXACT, seed=given.seed)

    claim = (
        "The lemmas rewrite training exactly in terms of N. Relaxing N then gives a lower bound."
    )
    figure, (left, middle, right) = slide(claim, [3.6, 4.2, 5.0])
    _draw_code(left, Phi)
    places = np.arange(len(sides))
    for side, (label, colour) in enumerate(
        [("with Φ", plots.ORANGE), ("in kernel form", plots.BLUE)]
    ):
        heights = [pair[side] for pair in sides.values()]
        bars = middle.bar(places + 0.42 * side - 0.21, heights, 0.4, color=colour, label=label)
        middle.bar_label(bars, fmt="%.3f", fontsize=9)
    middle.set(xticks=places, xticklabels=list(sides), title="Both sides of each lemma")
    middle.margins(y=0.12)
    middle.legend(frameon=False)
    plots.restarts(values, lower_bound=solution.lower_bound, optimum=best.objective, ax=right)
    right.set(
        title="No network is below the relaxation", xlabel=f"all {len(values)} codes Φ, best first"
    )
    right.legend(
        right.lines,
        ["the best weights for this Φ", "the best network, proved", "the relaxation, certified"],
        frameon=False,
    )

    checks = [
        Check(
            name, f"{a:.6f}, with Phi", f"{b:.6f}, kernel form", abs(a - b) <= _AGREEMENT * (1 + a)
        )
        for name, (a, b) in sides.items()
    ]
    bound = solution.lower_bound
    checks.append(
        Check(
            "relaxation",
            f"<= {values[0]:.6f}, the least (2)",
            f"{bound:.6f}",
            bound <= values[0] * (1 + _AGREEMENT),
        )
    )
    found = f"{best.objective:.6f}, from {len(best.tree.parents)} nodes"
    agrees = best.check() <= values[0] * (1 + _AGREEMENT) and best.gap <= _EXACT
    checks.append(Check("true optimum", f"{values[0]:.6f}, by trying all", found, agrees))
    facts = {
        "Phi's rows": " ".join("".join(f"{bit:.0f}" for bit in row) for row in Phi),
        "certificate": certificate(solution),
    }
    return Demonstration(claim=claim, checks=checks, facts=facts, figure=figure)


def _sides(problem: Problem, Phi: Array, Psi: Array) -> dict[str, tuple[float, float]]:
    sides = import_reference("lemmas")
    second = (problem.y, problem.n_classes, problem.beta)
    tilde = sides.augmented(Phi)
    return {
        "Lemma 1": (sides.lemma_1_left(Phi, *second), sides.lemma_1_right(Phi @ Phi.T, *second)),
        "Lemma 2": (
            sides.lemma_2_left(Phi, problem.X, problem.alpha),
            sides.lemma_2_right(tilde @ tilde.T, problem.X, problem.alpha, problem.k),
        ),
        "Lemma 3": (sides.lemma_3_left(Psi, Phi), sides.lemma_3_right(Psi, Phi)),
    }


def _value_of_every_code(problem: Problem) -> list[float]:
    sides = import_reference("lemmas")
    return [
        sides.lemma_2_left(Phi, problem.X, problem.alpha)
        + problem.gamma * sides.lemma_1_left(Phi, problem.y, problem.n_classes, problem.beta)
        for Phi in import_reference("enumeration").all_codes(problem.t, _UNITS, problem.k)
    ]


def _draw_code(ax: Any, Phi: Array) -> None:
    t, h = Phi.shape
    k = int(Phi[0].sum())
    plots.kernel_matrix(Phi @ Phi.T, k, ax=ax, colorbar=False)
    ax.imshow(Phi, cmap="Greys", vmin=-0.3, vmax=3, extent=(-h - 1.5, -1.5, t - 0.5, -0.5))
    for (i, j), bit in np.ndenumerate(Phi):
        ax.text(j - h - 1, i, f"{bit:.0f}", ha="center", va="center")
    for (i, j), shared in np.ndenumerate(Phi @ Phi.T):
        colour = "black" if shared > 0.6 * k else "white"
        ax.text(j, i, f"{shared:.0f}", ha="center", va="center", color=colour)
    ax.set_xticks([-(h + 3) / 2, (t - 1) / 2], ["Φ", "N = ΦΦ'"], fontsize=12)
    ax.set(
        title="Codes and their kernel", ylabel="points", frame_on=False, xlim=(-h - 1.5, t - 0.5)
    )
    ax.tick_params(length=0)


def local_minima(given: Settings, rng: np.random.Generator) -> Demonstration:
    """Train a network of four units on XOR from 50 random starts, and once from the relaxation."""
    problem = SHAPES["xor"].problem(given, rng)
    solution = given.solve(problem, 1e-2)
    rounded = round_solution(solution, n_units=_SEARCHED_UNITS, seed=given.seed)
    ends = [
        train_local(problem, n_units=_SEARCHED_UNITS, n_starts=1, seed=start).objective
        for start in rng.integers(2**31, size=_STARTS)
    ]
    best = min(ends)
    median = float(np.median(ends))
    bound = solution.lower_bound
    with collected_warnings():  # the demo prints the bounds, so a warning would add nothing
        exact = solve_exact(problem, n_units=_SEARCHED_UNITS, max_nodes=_NODES, seed=given.seed)
    optimum = exact.objective if exact.status == "optimal" else None

    claim = "Local search ends wherever its start leads. The relaxation bounds every ending."
    figure, (ax,) = slide(claim, [10.0], height=5.2)
    plots.restarts(ends, lower_bound=bound, rounded=rounded.objective, optimum=optimum, ax=ax)
    ax.set_xlabel(f"{_STARTS} local searches on the four squares, best first")
    ax.set(ylim=(bound / 1.6, 1.6 * max(ends)), yscale="log")
    ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    ax.yaxis.set_major_formatter("{x:g}")
    ax.yaxis.set_minor_formatter("")
    note = "proved: no network of any width gets below this line"
    ax.text(_STARTS / 2, bound / 1.26, note, ha="center", va="center", fontsize=12)
    return Demonstration(
        claim=claim,
        checks=[
            Check(
                f"best of {_STARTS} runs",
                f">= {bound:.4f}, the bound",
                f"{best:.4f}",
                best >= bound,
            ),
            Check(
                "rounded solution",
                f"from {bound:.4f} to {median:.4f}, the median run",
                f"{rounded.objective:.4f}",
                bound <= rounded.objective <= median,
            ),
        ],
        facts={
            "true optimum": f"from {exact.lower_bound:.4f} to {exact.objective:.4f}, for "
            f"{_SEARCHED_UNITS} units ({exact.status}, {len(exact.tree.parents)} nodes)",
            "worst run": f"{max(ends):.4f}",
            "runs that match it": f"{sum(end <= 1.01 * rounded.objective for end in ends)} of "
            f"{_STARTS} end within 1% of the rounded solution, or below",
            "certificate": certificate(solution),
        },
        figure=figure,
    )


def cut(given: Settings, rng: np.random.Generator) -> Demonstration:
    """Compare the bounds of (20) and of the label cut with networks of several widths.

    The task is one kind of wine against two, from scikit-learn's copy of the UCI table.
    """
    X, kinds = load_wine(return_X_y=True)
    rows = rng.permutation(len(X))[: given.size]
    X = X[rows] + given.noise * X.std(axis=0) * rng.standard_normal(X[rows].shape)
    Z = fit_inputs(X, standardize=True, center=True, scale=True, constant=True)[1]
    problem = Problem(Z, 1 * (kinds[rows] == 0), n_classes=2, **given.weights)
    solution = given.solve(problem, 1e-3)
    best = best_network(problem, seed=given.seed)
    widths = {h: round_solution(solution, n_units=h, seed=given.seed).objective for h in _WIDTHS}

    claim = "The bound of (20) leaves room. The label cut proves one network best of every width."
    figure, (ax,) = slide(claim, [10.4])
    ax.plot([*widths], [*widths.values()], "o", color=plots.ORANGE, label="the best network found")
    ax.axhline(best.lower_bound, color=plots.GREEN, label="the cut's bound, for every width")
    ax.axhline(solution.lower_bound, color=plots.BLUE, label="the bound of (20)")
    ax.set(xlabel="hidden units", ylabel="training objective")
    figure.legend(frameon=False, loc="outside lower center", ncols=3)
    plain = 1 - solution.lower_bound / best.objective
    checks = [
        Check("gap left by (20)", f"above {_PROVED:.0%}", f"{plain:.2%}", plain > _PROVED),
        Check("gap left by the cut", f"below {_PROVED:.0%}", f"{best.gap:.2%}", best.gap < _PROVED),
    ]
    facts = {"the best network": f"{best.Phi.shape[1]} units, objective {best.objective:.6g}"}
    return Demonstration(claim=claim, checks=checks, facts=facts, figure=figure)
