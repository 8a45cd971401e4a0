"""The solvers of (20) at work: their bounds closing, and N as it is built."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from cvx2 import fast, plots
from cvx2.core.errors import InputError, collected_warnings
from cvx2.core.solution import Solution
from cvx2.core.status import LiveProgress
from cvx2.demos.base import SHAPES, Check, Demonstration, Settings, certificate, slide

_TOLS = {"admm": 1e-2, "auto": 1e-6}
_TITLES = {"admm": "The paper's method", "auto": "The default"}
_STEPS = {"admm": "iteration", "auto": "iteration; to save time, few get new bounds"}
_COLOURS = {"admm": plots.RED, "auto": plots.GREEN}
_ROUNDING = 1e-9  # relative

_TOL = 0.02
_STILLS = 5
_FRAMES = 16
_CLAIM = "Boosting builds N a column at a time, and two proved bounds close on the optimum."


def convergence(given: Settings, rng: np.random.Generator) -> Demonstration:
    """Solve one XOR problem with the oracle, and with `admm`, `auto` or both."""
    if given.solver not in (*_TOLS, "both"):
        raise InputError(
            f"solver must be admm, auto or both (the oracle judges); got {given.solver!r}"
        )
    problem = SHAPES["xor"].problem(given, rng)
    judge = given._replace(solver="oracle").solve(problem, 1e-6)
    names = list(_TOLS) if given.solver == "both" else [given.solver]

    claim = "At every iteration, the optimum lies between two proved bounds."
    figure, axes = slide(claim, [4.3] * (len(names) + 1))
    checks = []
    facts = {"oracle": certificate(judge)}
    for name, ax in zip(names, axes, strict=False):
        solution = given._replace(solver=name).solve(problem, _TOLS[name])
        plots.bounds(solution, optimum=judge.objective, ax=ax)
        ax.set(title=f'{_TITLES[name]} (method="{name}")', xlabel=_STEPS[name])
        plots.gap(solution, ax=axes[-1], color=_COLOURS[name], marker=".")
        lower = max(row.lower_bound for row in solution.history)
        upper = min(row.objective for row in solution.history)
        overlap = min(upper, judge.objective) >= max(lower, judge.lower_bound) * (1 - _ROUNDING)
        checks.append(
            Check(
                f"{name}'s bounds",
                f"around {judge.objective:.7f}, with a gap <= {_TOLS[name]:g}",
                f"[{lower:.7f}, {upper:.7f}]",
                overlap and solution.gap <= _TOLS[name],
            )
        )
        facts[name] = f"{len(solution.history)} iterations, gap {solution.gap:.1e}"
    axes[-1].set_title("The gap between them")
    return Demonstration(claim=claim, checks=checks, facts=facts, figure=figure)


def boosting(given: Settings, rng: np.random.Generator) -> Demonstration:
    """Solve the nine boxes with `method="admm"`, from N = k11', and keep every iterate."""
    shape = SHAPES["boxes"]
    problem = shape.problem(given, rng)
    problem = problem.subset(np.lexsort((np.arange(given.size) % shape.parts, problem.y)))
    with collected_warnings():  # this solve only supplies a Solution to hold the starting point
        primal, dual = problem.trivial()
        start = replace(fast.solve(problem, time_limit=0), primal=primal, dual=dual)
    seen: list[LiveProgress] = []
    solution = fast.solve(
        problem, tol=_TOL, method="admm", seed=given.seed, warm_start=start, callback=seen.append
    )

    figure = slide(_CLAIM, [13.0], height=6.4)[0]
    figure.delaxes(figure.axes[0])
    top, bottom = figure.subfigures(2, 1, squeeze=False, height_ratios=(1, 1.15))[:, 0]
    stills = _spread(seen, _STILLS)
    for ax, row in zip(top.subplots(1, len(stills), squeeze=False)[0], stills, strict=True):
        _draw_kernel(ax, row, problem.k, colorbar=row is stills[-1])
    _draw_course(bottom.subplots(1, 2), solution, seen)

    ranks = [row.rank for row in seen]
    falling = np.diff([row.objective for row in seen]) <= 0
    checks = [
        Check("rank of N", "rises from 1", f"{ranks[0]} to {ranks[-1]}", ranks[-1] > ranks[0] == 1),
        Check(
            "bounds",
            f"close to a gap of {_TOL:g}",
            f"{solution.gap:.3f}, in {len(seen) - 1} iterations",
            solution.gap <= _TOL and bool(falling.all()),
        ),
    ]
    return Demonstration(
        claim=_CLAIM,
        checks=checks,
        facts={"certificate": certificate(solution)},
        figure=figure,
        frames=[partial(_frame, solution, seen, row) for row in _spread(seen, _FRAMES)],
    )


def _spread(seen: list[LiveProgress], count: int) -> list[LiveProgress]:
    """Pick up to `count` iterates, spaced geometrically because most of the change is early."""
    return [seen[n - 1] for n in np.unique(np.geomspace(1, len(seen), count).round().astype(int))]


def _frame(solution: Solution, seen: list[LiveProgress], now: LiveProgress) -> Figure:
    figure, (left, *others) = slide(_CLAIM, [4.2, 4.2, 3.6])
    _draw_kernel(left, now, solution.problem.k, colorbar=True)
    _draw_course(others, solution, seen)
    for ax in others:
        ax.axvline(now.iteration, color="black", linewidth=1)
    return figure


def _draw_kernel(ax: Any, row: LiveProgress, k: int, *, colorbar: bool) -> None:
    plots.kernel_matrix(row.N, k, ax=ax, colorbar=colorbar)
    ax.set(title=f"N at iteration {row.iteration}", xlabel="points, by class and box")


def _draw_course(axes: Any, solution: Solution, seen: list[LiveProgress]) -> None:
    plots.bounds(solution, ax=axes[0])
    axes[0].set_ylim(0, 3 * solution.objective)
    axes[1].step(range(len(seen)), [row.rank for row in seen], where="post", color=plots.GREEN)
    axes[1].set(xlabel="iteration", ylabel="rank of N", ylim=(0, None))
    axes[1].locator_params(integer=True)
