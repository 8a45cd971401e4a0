"""Where local search on (2) ends, against what the relaxation proves and what it rounds to."""

import numpy as np
from matplotlib.ticker import LogLocator

from cvx2 import plots
from cvx2.core.errors import collected_warnings
from cvx2.demos.base import Check, Demonstration, certificate, checked_size, slide, solve
from cvx2.demos.shapes import SHAPES
from cvx2.rounding import round_solution, solve_exact, train_local

_STARTS, _UNITS, _NODES = 50, 4, 20_000


def run(
    *,
    size: int = 40,
    noise: float = 0.04,
    alpha: float = 0.1,
    beta: float = 1.0,
    k: int = 1,
    seed: int = 0,
    solver: str = "auto",
) -> Demonstration:
    """Train a network of four units on XOR from 50 random starts, and once from the relaxation."""
    rng = np.random.default_rng(seed)
    problem = SHAPES["xor"].problem(
        checked_size(size, 4, 500), noise, rng, alpha=alpha, beta=beta, k=k
    )
    solution = solve(problem, solver, tol=1e-2, seed=seed)
    rounded = round_solution(solution, n_units=_UNITS, seed=seed)
    ends = [
        train_local(problem, n_units=_UNITS, n_starts=1, seed=start).objective
        for start in rng.integers(2**31, size=_STARTS)
    ]
    best, median, bound = min(ends), float(np.median(ends)), solution.lower_bound
    with collected_warnings():  # its bracket is shown
        exact = solve_exact(problem, n_units=_UNITS, max_nodes=_NODES, seed=seed)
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
            f"{_UNITS} units ({exact.status}, {len(exact.tree.parents)} nodes)",
            "worst run": f"{max(ends):.4f}",
            "runs that match it": f"{sum(end <= 1.01 * rounded.objective for end in ends)} of "
            f"{_STARTS} end within 1% of the rounded solution, or below",
            "certificate": certificate(solution),
        },
        figure=figure,
    )
