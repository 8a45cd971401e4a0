"""Choose library instances by their power: python -m benchmarks.traps NAME ... --out DIR

A trap is a kind of problem, with the wrong solvers that it is meant to catch. Of many random
problems of that kind, this keeps the one whose least power against those solvers is largest.
No guess may solve it. It must also be fair: CSDP, a plain CVXPY statement and a solver that works
from K = XX' all pass it.
"""

import argparse
import warnings
from collections.abc import Callable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from benchmarks.guesses import is_guessed
from benchmarks.power import TOLERANCES, power
from benchmarks.wrong_solvers import WRONG_SOLVERS, on_K
from cvx2 import Problem
from cvx2.checking.judging import TIGHTEST, solve_quietly
from cvx2.numerics.arrays import Array
from cvx2.testing import instances
from cvx2.testing.cases import Case
from cvx2.testing.program import Program
from cvx2.testing.running import Runner
from tests.testing import home_made


class Trap(NamedTuple):
    draw: Callable[[Generator], Problem]
    catches: list[str]  # patterns for the names of wrong solvers


def between(rng: Generator, least: float, most: float) -> float:
    """Uniform in the logarithm, to two digits."""
    return float(f"{np.exp(rng.uniform(np.log(least), np.log(most))):.2g}")


def points(rng: Generator, t: int, n: int) -> Array:
    return np.round(16 * rng.standard_normal((t, n))) / 16 + 0.0


def labels(rng: Generator, t: int, m: int = 2, unlabelled: int = 1) -> Array:
    return rng.permutation(np.append(np.arange(t - unlabelled) % m, [-1] * unlabelled))


def problem(rng: Generator, X: Array, y: Array, size: float = 1.0, **given: Any) -> Problem:
    """With informative weights for points of that squared size, unless they are given."""
    weights: dict[str, Any] = {
        "alpha": between(rng, 0.03 * size, 2 * size),
        "beta": between(rng, 0.1, 3),
        "gamma": between(rng, 1, 10),
    }
    return Problem(X, y, **weights | given)


def duplicates(rng: Generator) -> Problem:
    rows = rng.permutation([0, 0, 0, 0, 1, 1, 2, 3, 4])
    return problem(rng, points(rng, 5, 2)[rows], labels(rng, 5)[rows])


def origin(rng: Generator) -> Problem:
    X = points(rng, 7, 2)[:, [0, 1, 1, 1]]
    X[rng.integers(7)] = 0
    return problem(rng, X, labels(rng, 7))


def mixed_scales(rng: Generator) -> Problem:
    X = points(rng, 9, 3)
    X[:, 0] = 2.0**21 * rng.integers(1, 3, 9)
    return problem(rng, X, labels(rng, 9))


def offset(rng: Generator) -> Problem:
    X = rng.standard_normal((7, 3)).round(2) + between(rng, 1e5, 1e6)
    return problem(rng, X, labels(rng, 7))


def large_X(rng: Generator) -> Problem:
    X = points(rng, 7, 2) * [2.0**21, 1]
    return problem(rng, X, labels(rng, 7))


def long_row(rng: Generator) -> Problem:
    X = points(rng, 6, 2) / 64
    X[rng.integers(6)] *= 1024
    return problem(rng, X, labels(rng, 6), between(rng, 1, 1000))


def small_X(rng: Generator) -> Problem:
    scale = between(rng, 5e-4, 4e-3)
    X = points(rng, 7, 3) * scale
    return problem(rng, X, labels(rng, 7), between(rng, 1e-9, 1e-6), beta=between(rng, 1e-5, 0.1))


def near_duplicates(rng: Generator) -> Problem:
    X = points(rng, 8, 2)[np.arange(8) // 2] / 8
    X = np.column_stack([X, rng.choice([-1, 1], 8) * between(rng, 2e-5, 4e-4)])
    return problem(rng, X, labels(rng, 8), between(rng, 1e-9, 1e-5), beta=between(rng, 1e-5, 0.1))


def small_alpha(rng: Generator) -> Problem:
    X = rng.standard_normal((8, 1)) * [1, 2, -4]
    return problem(rng, X, labels(rng, 8), alpha=between(rng, 1e-11, 3e-11))


def square(rng: Generator) -> Problem:
    return problem(rng, points(rng, 5, 5), labels(rng, 5), 3)


def symmetric(rng: Generator) -> Problem:
    A = points(rng, 5, 5)
    return problem(rng, A @ A.T, labels(rng, 5), 30)


def wide(rng: Generator) -> Problem:
    X = points(rng, 6, 66)
    X[:, :-2] /= 16
    return problem(rng, X, labels(rng, 6))


def many_classes(rng: Generator) -> Problem:
    return problem(rng, points(rng, 19, 12), labels(rng, 19, 18), 3)


def last_row(rng: Generator) -> Problem:
    return problem(rng, points(rng, 17, 3), labels(rng, 17, 3, 3))


def mostly_unlabelled(rng: Generator) -> Problem:
    return problem(rng, points(rng, 14, 2), labels(rng, 14, 2, 11))


def soft_margin(rng: Generator) -> Problem:
    return problem(rng, points(rng, 8, 2), labels(rng, 8, 4), beta=between(rng, 2, 20))


def large_k(rng: Generator) -> Problem:
    X = 1024 * points(rng, 6, 2)
    return problem(rng, X, labels(rng, 6), 1e9, k=1000, beta=between(rng, 300, 3000))


def large_gamma(rng: Generator) -> Problem:
    weights = {"beta": between(rng, 3e-5, 3e-4), "gamma": between(rng, 3e3, 2e4)}
    return problem(rng, points(rng, 6, 2), labels(rng, 6), 1, **weights)


def small_gamma(rng: Generator) -> Problem:
    return problem(rng, points(rng, 6, 4), labels(rng, 6), 3e-3, gamma=between(rng, 5e-4, 3e-3))


TRAPS = {
    "duplicates-9": Trap(duplicates, ["equal rows merged"]),
    "origin-7": Trap(origin, ["rows of zeros*", "equal columns*"]),
    "mixed-scales-9": Trap(mixed_scales, ["singular*largest*", "*jitter*diagonal", "rows within*"]),
    "offset-7": Trap(offset, ["* precision"]),
    "large-X-7": Trap(large_X, ["X clipped*"]),
    "long-row-6": Trap(long_row, ["rows cut*"]),
    "small-X-7": Trap(small_X, ["singular values under 0.01 dropped", "alpha at least 1e-06"]),
    "near-duplicates-8": Trap(near_duplicates, ["unequal rows within 0.001*"]),
    "small-alpha-8": Trap(small_alpha, ["a jitter*", "X rounded*"]),
    "square-5": Trap(square, ["a square X*"]),
    "symmetric-5": Trap(symmetric, ["a symmetric X*"]),
    "wide-6": Trap(wide, ["only 64 features*"]),
    "many-classes-19": Trap(many_classes, ["at most * classes", "N cut to*"]),
    "last-row-17": Trap(last_row, ["*block of 16*", "*block of 8*"]),
    "mostly-unlabelled-14": Trap(mostly_unlabelled, ["no more unlabelled*"]),
    "soft-margin-8": Trap(soft_margin, ["the hinge summed*"]),
    "large-k-6": Trap(large_k, ["at most * units", "alpha at most*", "beta at most*"]),
    "large-gamma-6": Trap(large_gamma, ["gamma at most*", "beta at least*"]),
    "small-gamma-6": Trap(small_gamma, ["gamma at least*"]),
}


def is_fair(case: Case) -> bool:
    solvers = Program.of("csdp", "dat-s", None, 60), home_made.solve, on_K(lambda K: K)
    return all(Runner(solver, TOLERANCES).run(case).verdict for solver in solvers)


def search(trap: Trap, draws: int) -> tuple[float, Problem | None]:
    """The fair problem whose least power is largest, and that power."""
    solvers = [s for n, s in WRONG_SOLVERS.items() if any(fnmatchcase(n, x) for x in trap.catches)]
    best_power = 0.0
    best = None
    for seed in range(draws):
        solution = solve_quietly(trap.draw(np.random.default_rng(seed)), TIGHTEST)
        case = Case("", solution.problem, solution.bracket, solution.primal)
        least = 1.0 if solution.gap <= instances.TOL / 3 else 0.0
        for solver in solvers:
            if least > best_power:
                least = min(least, power(case, solver))
        if least > best_power and not is_guessed(case.problem) and is_fair(case):
            best_power = least
            best = solution.problem
    return best_power, best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(TRAPS), help="default: every trap")
    parser.add_argument("--draws", type=int, default=60)
    parser.add_argument("--out", type=Path, required=True, help="the folder for the problems")
    args = parser.parse_args()
    args.out.mkdir(exist_ok=True)
    warnings.simplefilter("ignore")  # CVXPY's doubts: the certificate judges
    for name in args.names:
        least, found = search(TRAPS[name], args.draws)
        print(f"{name:<22}{least:.1e}  {found}", flush=True)
        if found is not None:
            found.save(args.out / f"{name}.npz")


if __name__ == "__main__":
    main()
