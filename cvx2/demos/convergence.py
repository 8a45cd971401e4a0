"""Both methods' bounds, closing on the value that a general solver finds."""

import numpy as np

from cvx2 import plots
from cvx2.core.errors import InputError
from cvx2.demos.base import Check, Demonstration, certificate, checked_size, slide, solve
from cvx2.demos.shapes import SHAPES

_TOLS = {"admm": 1e-2, "auto": 1e-6}
_TITLES = {"admm": "The paper's method", "auto": "The default"}
_COLOURS = {"admm": plots.RED, "auto": plots.GREEN}
_ROUNDING = 1e-9  # relative


def run(
    *,
    size: int = 12,
    noise: float = 0.04,
    alpha: float = 0.1,
    beta: float = 1.0,
    k: int = 1,
    seed: int = 0,
    solver: str = "both",
) -> Demonstration:
    """Solve one XOR problem with the oracle, and with `admm`, `auto` or both."""
    if solver not in (*_TOLS, "both"):
        raise InputError(f"solver must be admm, auto or both (the oracle judges); got {solver!r}")
    rng = np.random.default_rng(seed)
    problem = SHAPES["xor"].problem(
        checked_size(size, 2, 60), noise, rng, alpha=alpha, beta=beta, k=k
    )
    judge = solve(problem, "oracle", tol=1e-6, seed=seed)
    names = list(_TOLS) if solver == "both" else [solver]

    claim = "At every iteration, the optimum lies between two proved bounds."
    figure, axes = slide(claim, [4.3] * (len(names) + 1))
    checks, facts = [], {"oracle": certificate(judge)}
    for name, ax in zip(names, axes, strict=False):
        solution = solve(problem, name, tol=_TOLS[name], seed=seed)
        plots.bounds(solution, optimum=judge.objective, ax=ax)
        ax.set_title(f'{_TITLES[name]} (method="{name}")')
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
