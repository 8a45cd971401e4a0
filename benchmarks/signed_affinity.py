"""The time with an affinity of both signs, beside the time with the same entries made positive."""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.common import print_header, print_row, sample, timed
from cvx2 import Problem
from cvx2.estimators.two_layer import neighbour_graph
from cvx2.numerics.arrays import Array

SIZES = {20: 1e-7, 40: 1e-7, 100: 1e-6, 200: 1e-3, 400: 0.1}  # points, and the gap that is asked
SEEDS = range(100, 103)
TIME_LIMIT = 20


def affinities(problem: Problem, truth: Array, rng: np.random.Generator) -> dict[str, Array]:
    t = problem.t
    i, j = rng.choice(t, (2, t // 5), replace=False)
    pairs = np.zeros((t, t))
    pairs[i, j] = np.where(truth[i] == truth[j], 1, -1)
    signs = np.triu(rng.choice([-1, 1], (t, t), p=[0.3, 0.7]), 1)
    return {
        "a pair for every five points": pairs + pairs.T,
        "7 neighbours, 30% apart": 0.3 * neighbour_graph(problem, 7).toarray() * (signs + signs.T),
        "every pair apart, at 0.05/t": (np.eye(t) - 1) * 0.05 / t,
        "every pair apart, at 0.5/t": (np.eye(t) - 1) * 0.5 / t,
    }


def main(data: Path | None) -> None:
    print_header("Points", "tol", "Affinity", "Positive, seconds", "Signed", "Ratio", "Worst gap")
    timed(sample(20))  # the first call pays for imports
    for t, tol in SIZES.items():
        runs: dict[str, list[tuple[float, ...]]] = {}
        for seed in SEEDS:
            problem = sample(t, data, seed)
            truth = sample(t, data, seed, labelled=t).y
            for name, A in affinities(problem, truth, np.random.default_rng(seed)).items():
                positive, _ = timed(problem.replace(affinity=abs(A)), tol=tol)
                signed, found = timed(problem.replace(affinity=A), tol=tol, time_limit=TIME_LIMIT)
                runs.setdefault(name, []).append((positive, signed, signed / positive, found.gap))
        for name, figures in runs.items():
            *medians, _ = np.median(figures, axis=0)
            worst = max(gap for *_, gap in figures)
            print_row(t, tol, name, *(f"{x:.2f}" for x in medians), f"{worst:.0e}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a file with X and y; the digits by default")
    main(parser.parse_args().data)
