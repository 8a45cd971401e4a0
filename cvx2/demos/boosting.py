"""The paper's method at work: N, its rank and both bounds, as columns are added."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from cvx2 import fast, plots
from cvx2.core.errors import collected_warnings
from cvx2.core.solution import Solution
from cvx2.core.status import Progress
from cvx2.demos.base import Check, Demonstration, certificate, checked_size, slide
from cvx2.demos.shapes import SHAPES

_TOL, _STILLS, _FRAMES = 0.02, 5, 16
_CLAIM = "Boosting builds N a column at a time, and two proved bounds close on the optimum."


def run(
    *,
    size: int = 27,
    noise: float = 0.04,
    alpha: float = 0.1,
    beta: float = 1.0,
    k: int = 1,
    seed: int = 0,
) -> Demonstration:
    """Solve the nine boxes with `method="admm"`, from N = k11', and keep every iterate."""
    shape, rng, size = SHAPES["boxes"], np.random.default_rng(seed), checked_size(size, 9, 60)
    problem = shape.problem(size, noise, rng, alpha=alpha, beta=beta, k=k)
    problem = problem.subset(np.lexsort((np.arange(size) % shape.parts, problem.y)))
    with collected_warnings():  # only its shape is wanted
        primal, dual = problem.trivial()
        start = replace(fast.solve(problem, time_limit=0), primal=primal, dual=dual)
    seen: list[Progress] = []
    solution = fast.solve(
        problem, tol=_TOL, method="admm", seed=seed, warm_start=start, callback=seen.append
    )

    figure = slide(_CLAIM, [13.0], height=6.4)[0]
    figure.delaxes(figure.axes[0])
    top, bottom = figure.subfigures(2, 1, squeeze=False, height_ratios=(1, 1.15))[:, 0]
    stills = _spread(seen, _STILLS)
    for ax, row in zip(top.subplots(1, len(stills), squeeze=False)[0], stills, strict=True):
        _draw_kernel(ax, row, problem.k, colorbar=row is stills[-1])
    _draw_course(bottom.subplots(1, 2), solution, seen)

    ranks, falling = [row.rank for row in seen], np.diff([row.objective for row in seen]) <= 0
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


def _spread(seen: list[Progress], count: int) -> list[Progress]:
    """Most of the change is early, so the iterations are spaced geometrically."""
    return [seen[n - 1] for n in np.unique(np.geomspace(1, len(seen), count).round().astype(int))]


def _frame(solution: Solution, seen: list[Progress], now: Progress) -> Figure:
    figure, (left, *others) = slide(_CLAIM, [4.2, 4.2, 3.6])
    _draw_kernel(left, now, solution.problem.k, colorbar=True)
    _draw_course(others, solution, seen)
    for ax in others:
        ax.axvline(now.iteration, color="black", linewidth=1)
    return figure


def _draw_kernel(ax: Any, row: Progress, k: int, *, colorbar: bool) -> None:
    plots.kernel_matrix(row.N, k, ax=ax, colorbar=colorbar)
    ax.set(title=f"N at iteration {row.iteration}", xlabel="points, by class and box")


def _draw_course(axes: Any, solution: Solution, seen: list[Progress]) -> None:
    plots.bounds(solution, ax=axes[0])
    axes[0].set_ylim(0, 3 * solution.objective)
    axes[1].step(range(len(seen)), [row.rank for row in seen], where="post", color=plots.GREEN)
    axes[1].set(xlabel="iteration", ylabel="rank of N", ylim=(0, None))
    axes[1].locator_params(integer=True)
