"""The softmax network's solver and classifier: python -m benchmarks.softmax_network TABLE"""

import argparse
import warnings
from pathlib import Path

import numpy as np

from benchmarks.common import print_header, print_row, sample, timed
from benchmarks.datasets import split
from cvx2 import CVX2Classifier, NotCertifiedWarning, oracle
from cvx2.core.oracle import CLARABEL_UNSCALED
from cvx2.experiments.paper import PAPER_SETS
from cvx2.family import SoftmaxNetworkClassifier, SoftmaxNetworkProblem

SETS = ("letter", "usps", "coil", "mnist")
# For each general solver, its settings and the names of its tolerances. With its own scaling,
# Clarabel stalls on this problem.
PEERS = {
    "CLARABEL": (CLARABEL_UNSCALED, ("tol_gap_abs", "tol_gap_rel", "tol_feas")),
    "SCS": ({}, ("eps",)),
}
SEEDS = range(100, 105)  # the solver and the classifier were tuned on other draws


def drawn(folder: Path, name: str, t: int, seed: int) -> SoftmaxNetworkProblem:
    """t random rows of a set, half of them labelled."""
    problem = sample(t, folder / f"{name}.npz", seed)
    return SoftmaxNetworkProblem(problem.X, problem.y)


def speed(folder: Path) -> None:
    """Medians over the draws, beside (20) with a softmax output on the same rows and weights."""
    print_header("Set", "Points", "tol", "Seconds", "(20), seconds", "Ratio", "Certified")
    timed(drawn(folder, SETS[0], 20, 0))  # the first call pays for imports
    for t, tol in ((100, 1e-2), (40, 1e-3)):
        for name in SETS:
            ours = []
            theirs = []
            certified = 0
            for seed in SEEDS:
                problem = drawn(folder, name, t, seed)
                seconds, solution = timed(problem, tol=tol)
                ours.append(seconds)
                theirs.append(timed(problem.terms, tol=tol)[0])
                certified += solution.gap <= tol
            medians = np.median([ours, theirs, np.divide(ours, theirs)], axis=1)
            print_row(name, t, tol, *(f"{x:.2f}" for x in medians), f"{certified}/{len(SEEDS)}")


def large(folder: Path) -> None:
    """500 points, to a gap of 1e-3 or for two minutes."""
    print_header("Set", "Seconds", "Gap")
    for name in SETS:
        seconds, solution = timed(drawn(folder, name, 500, SEEDS[0]), tol=1e-3, time_limit=120)
        print_row(name, f"{seconds:.0f}", f"{solution.gap:.1e}")


def peers(folder: Path) -> None:
    """40 points, to a certified gap of 1e-3. Letter has few features, which suits the peers best.

    A peer is timed at the loosest of its own tolerances whose answer the certificate accepts.
    """
    print_header("Solver", "Its tolerance", "Seconds", "Gap")
    problem = drawn(folder, "letter", 40, SEEDS[0])
    timed(drawn(folder, "letter", 20, 0))  # the first call pays for imports
    seconds, solution = timed(problem, tol=1e-3)
    print_row("cvx2", "", f"{seconds:.2f}", f"{solution.gap:.0e}")
    for solver, (settings, names) in PEERS.items():
        for tolerance in (1e-3, 1e-4, 1e-5, 1e-6, 1e-7):
            options = settings | dict.fromkeys(names, tolerance)
            solution = oracle.solve(problem, tol=1e-3, solver=solver, solver_options=options)
            if solution.gap <= 1e-3:
                break
        print_row(solver, tolerance, f"{solution.seconds:.1f}", f"{solution.gap:.0e}")


def accuracy(folder: Path) -> None:
    """The error on new rows in percent, and the bound as a share of the network's objective."""

    def figures(name: str, seed: int) -> list[float]:
        X, y, new, truth = split(folder, name, seed)
        baseline = CVX2Classifier(loss="softmax").fit(X, y)
        networks = [SoftmaxNetworkClassifier(n_units=n).fit(X, y) for n in ("auto", "best")]
        errors = [100 - 100 * model.score(new, truth) for model in (baseline, *networks)]
        return errors + [model.lower_bound_ / model.objective_ for model in networks]

    rows = ("error of (20)", "error, auto", "error, best", "share, auto", "share, best")
    means = np.mean([[figures(name, seed) for seed in SEEDS] for name in PAPER_SETS], axis=1)
    print_header("", *PAPER_SETS, "Mean")
    for title, row in zip(rows, means.T, strict=True):
        print_row(title, *(f"{x:.2f}" for x in (*row, row.mean())))


if __name__ == "__main__":
    tables = {table.__name__: table for table in (speed, large, peers, accuracy)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("--data", type=Path, default=Path("data"))
    args = parser.parse_args()
    warnings.simplefilter("ignore", NotCertifiedWarning)  # the tables give the gaps
    tables[args.table](args.data)
