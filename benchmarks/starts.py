"""Tiny problems, warm starts and time limits: python -m benchmarks.starts"""

import time
from itertools import islice

import numpy as np

from benchmarks.common import sample, timed
from cvx2 import Problem
from cvx2.testing.sampling import seeded_problems


def tiny_problems() -> None:
    runs = [timed(problem, tol=1e-8) for problem in islice(seeded_problems(2013), 500)]
    median = float(np.median([seconds for seconds, _ in runs]))
    worst = max(solution.gap for _, solution in runs)
    short = sum(solution.gap > 1e-8 for _, solution in runs)
    print(f"500 tiny problems to 1e-8: median {median:.3f} s, {short} short, worst gap {worst:.1e}")


def warm_starts(problem: Problem) -> None:
    for warm in (False, True):
        total, earlier = 0.0, None
        for alpha in np.geomspace(1, 0.01, 5):
            seconds, solution = timed(problem.replace(alpha=alpha), tol=1e-2, warm_start=earlier)
            total, earlier = total + seconds, solution if warm else None
            assert solution.gap <= 1e-2
        print(f"five alphas from 1 to 0.01, {'warm' if warm else 'cold'}: {total:.1f} s")
    t = problem.t * 9 // 10
    _, fewer = timed(Problem(problem.data.matrix[:t], problem.y[:t], alpha=problem.alpha), tol=1e-2)
    cold, warm_time = (timed(problem, tol=1e-2, warm_start=start)[0] for start in (None, fewer))
    print(f"after adding a tenth of the points: cold {cold:.2f} s, warm {warm_time:.2f} s")


def time_limits(problem: Problem) -> None:
    for limit in (0.3, 1.0, 3.0):
        start = time.perf_counter()
        _, solution = timed(problem, tol=1e-12, time_limit=limit)
        took, phase = time.perf_counter() - start, solution.history[-1].phase
        print(f"time_limit {limit:g} s: took {took:.2f} s, in {phase}, gap {solution.gap:.1e}")


if __name__ == "__main__":
    tiny_problems()
    warm_starts(sample(400))
    time_limits(sample(1000))
