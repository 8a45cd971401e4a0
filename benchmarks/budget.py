"""Fit the three rates of `cvx2.fast.budget` to this machine: python -m benchmarks.budget

Work is linear in the rates, so they come from least squares on the relative errors of timed steps.
"""

import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy.optimize import nnls

from benchmarks.common import print_header, print_row, sample
from cvx2.core.solving import Incumbent
from cvx2.core.status import Monitor
from cvx2.fast import budget
from cvx2.fast.admm import Admm, first_iterate
from cvx2.fast.interior.method import SecondPhase
from cvx2.fast.search import Search
from cvx2.numerics.threads import one_thread
from cvx2.two_layer.space import Space

Step = tuple[str, float, Callable[[budget.Rates], float]]  # a name, seconds, and work by rates


def seconds(step: Callable[[], object]) -> float:
    start = time.perf_counter()
    for _ in range(3):
        step()
    return (time.perf_counter() - start) / 3


def steps(t: int) -> Iterator[Step]:
    problem, rng = sample(t), np.random.default_rng(0)
    search = Search(Space(problem), Incumbent(problem, Monitor(1e-12)))
    search.best.start()
    first = Admm(search, first_iterate(search, None, rng), rng)
    for _ in range(15):
        first.round()
    work = partial(budget.round_work, search.space, first.Z.shape[1])
    yield f"round, t = {t}", seconds(first.round), work
    if t <= 400:
        second = SecondPhase(search, first.iterate, search.best.upper - search.best.lower)
        second.step()
        work = partial(budget.interior_work, *second.size)
        yield f"interior step, t = {t}", seconds(second.step), work


def main() -> None:
    with one_thread(), np.errstate(all="ignore"):
        timed = [step for t in (25, 50, 100, 200, 400, 800, 1600) for step in steps(t)]
    units = [budget.Rates(*row) for row in np.diag(budget.RATES)]
    shares = np.array([[work(unit) / took for unit in units] for _, took, work in timed])
    fitted = budget.Rates(*map(float, nnls(shares, np.ones(len(timed)))[0] * budget.RATES))
    print_header("Step", "Seconds", "Work at today's rates", "At the fitted rates")
    for name, took, work in timed:
        print_row(name, *(f"{value:.3g}" for value in (took, work(budget.RATES), work(fitted))))
    print(f"\n{fitted}")


if __name__ == "__main__":
    main()
