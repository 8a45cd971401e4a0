"""The paper's derivation in numbers: three identities, then the relaxation."""

from typing import Any

import numpy as np

from cvx2 import plots
from cvx2.core.backend import import_reference
from cvx2.core.errors import InputError
from cvx2.demos.base import Check, Demonstration, certificate, checked_size, slide, solve
from cvx2.demos.shapes import SHAPES
from cvx2.numerics.arrays import Array
from cvx2.rounding import solve_exact
from cvx2.two_layer.problem import Problem

_UNITS = 3
_EXACT = 1e-5  # the gap to which branch and bound proves the optimum
_AGREEMENT = 1e-6  # relative; each side comes from its own run of a general solver


def run(
    *,
    size: int = 5,
    noise: float = 0.04,
    alpha: float = 0.1,
    beta: float = 1.0,
    k: int = 2,
    seed: int = 0,
    solver: str = "auto",
) -> Demonstration:
    """Check each lemma on a random Phi, then try every Phi against the relaxation."""
    rng = np.random.default_rng(seed)
    problem = SHAPES["xor"].problem(
        checked_size(size, 2, 8), noise, rng, alpha=alpha, beta=beta, k=k
    )
    if problem.k >= _UNITS:
        raise InputError(f"k must be 1 or 2 here, as there are {_UNITS} units; got {k}")
    solution = solve(problem, solver, tol=1e-3, seed=seed)
    Phi = np.eye(_UNITS)[rng.permutation(size) % _UNITS]
    Phi = Phi if k == 1 else 1 - Phi
    sides = _sides(problem, Phi, rng.standard_normal(Phi.shape))
    values = sorted(_value_of_every_code(problem))
    best = solve_exact(problem, n_units=_UNITS, tol=_EXACT, seed=seed)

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
    lemmas = import_reference("lemmas")
    second = (problem.y, problem.n_classes, problem.beta)
    tilde = lemmas.augmented(Phi)
    return {
        "Lemma 1": (lemmas.lemma_1_left(Phi, *second), lemmas.lemma_1_right(Phi @ Phi.T, *second)),
        "Lemma 2": (
            lemmas.lemma_2_left(Phi, problem.X, problem.alpha),
            lemmas.lemma_2_right(tilde @ tilde.T, problem.X, problem.alpha, problem.k),
        ),
        "Lemma 3": (lemmas.lemma_3_left(Psi, Phi), lemmas.lemma_3_right(Psi, Phi)),
    }


def _value_of_every_code(problem: Problem) -> list[float]:
    lemmas = import_reference("lemmas")
    return [
        lemmas.lemma_2_left(Phi, problem.X, problem.alpha)
        + problem.gamma * lemmas.lemma_1_left(Phi, problem.y, problem.n_classes, problem.beta)
        for Phi in import_reference("enumeration").all_codes(problem.t, _UNITS, problem.k)
    ]


def _draw_code(ax: Any, Phi: Array) -> None:
    (t, h), k = Phi.shape, int(Phi[0].sum())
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
