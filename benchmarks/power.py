"""How sharply the default suite's cases tell wrong solvers from right: python -m benchmarks.power

A wrong solver here is a right one that is given the wrong problem. A case's power against it is
the proved error of its N. `--search NAME` climbs towards a small problem of high power against one
wrong solver, which is how the library's seven instances from alpha-high-6 on were chosen.
"""

import argparse
from collections.abc import Callable

import numpy as np

from benchmarks.common import print_header, print_row
from cvx2 import InputError, Problem, check
from cvx2.checking.judging import solve_quietly
from cvx2.checking.mistakes import CATALOGUE, WEIGHTS, Mistake, scaled
from cvx2.testing.cases import Suite
from cvx2.testing.failures import as_code

Change = Callable[[Problem], Problem]


def wrong_solvers() -> dict[str, Change]:
    """Each weight off by a tenth, and the catalogue's mistakes that change only the problem."""
    found = {
        f"{weight}-{word}": scaled(weight, word, lambda _, c=factor: c).problem  # type: ignore[misc]
        for weight in WEIGHTS
        for word, factor in (("high", 1.1), ("low", 0.9))
    }
    plain = Mistake("", "")
    changes = (each for each in CATALOGUE if each.kernel is plain.kernel and each.axis is None)
    return found | {each.text: each.problem for each in changes}


def power(problem: Problem, change: Change) -> float:
    try:
        other = change(problem)
    except InputError:  # the mistake does not apply, as when it ignores an option that is not set
        return 0.0
    N = solve_quietly(other, 1e-7).N
    verdict = check(problem, N, tol=1e-5)
    return max(verdict.excess, verdict.violation)


def neighbour(problem: Problem, rng: np.random.Generator) -> Problem:
    """One weight moved by some tens of per cent, to two digits, or one entry or label changed."""
    X, y, j = np.array(problem.X), problem.y.copy(), rng.integers(problem.t)
    if (move := rng.integers(6)) < 3:
        value = getattr(problem, WEIGHTS[move]) * np.exp(rng.normal() * rng.choice([0.1, 0.7]))
        return problem.replace(**{WEIGHTS[move]: float(f"{np.clip(value, 0.01, 100):.2g}")})
    if move == 3:
        y[j] = rng.integers(-1, 2)
    else:
        X[j, rng.integers(X.shape[1])] = rng.integers(-4, 5) / 2
    return problem.replace(X=X, y=y)


def search(changes: list[Change], classes: int, seed: int, steps: int) -> tuple[float, Problem]:
    """The least power against these, raised by a random walk that never goes down."""
    rng = np.random.default_rng(seed)
    weights = dict(zip(WEIGHTS, rng.choice([0.3, 1.0, 3.0], 3).tolist(), strict=True))
    X = rng.integers(-4, 5, (6, 2)) / 2
    best = -1.0, Problem(X, [0, 1, 0, 1, 1, -1], n_classes=classes, **weights)
    for _ in range(steps):
        try:
            other = neighbour(best[1], rng)
        except InputError:
            continue
        if (value := min(power(other, change) for change in changes)) >= best[0]:
            best = value, other
    return best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--search", metavar="NAME", help="the wrong solvers whose names hold this")
    parser.add_argument("--classes", type=int, default=2)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--steps", type=int, default=150)
    args, solvers = parser.parse_args(), wrong_solvers()
    if args.search:
        changes = [change for name, change in solvers.items() if args.search in name]
        for seed in range(args.seeds):
            value, problem = search(changes, args.classes, seed, args.steps)
            print(f"{value:.1e} {as_code(problem)}", flush=True)
        return
    cases = Suite().chosen()
    print_header("Wrong solver", "Cases failed at 1e-3", "Largest error", "In")
    for name, change in solvers.items():
        powers = {case.name: power(case.problem, change) for case in cases}
        failed, top = sum(p > 1e-3 for p in powers.values()), max(powers, key=powers.__getitem__)
        print_row(name, f"{failed} of {len(cases)}", f"{powers[top]:.1e}", top)


if __name__ == "__main__":
    main()
