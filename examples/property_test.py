"""For a property-based suite: on any problem, the answer is proved optimal."""

import numpy as np
from hypothesis import given, settings
from numpy.typing import NDArray

import cvx2
from cvx2.testing import problems


def my_solver(problem: cvx2.Problem) -> NDArray[np.float64]:
    """Put your solver here. It returns the t x t latent kernel N."""
    return cvx2.solve(problem, tol=1e-5).N


@settings(max_examples=20, deadline=None, derandomize=True, database=None)
@given(problems(max_points=8))
def test_every_answer_is_optimal(problem: cvx2.Problem) -> None:
    verdict = cvx2.check(problem, my_solver(problem), tol=1e-3)
    assert verdict.optimal, verdict.reason


if __name__ == "__main__":  # pytest finds the test by itself
    test_every_answer_is_optimal()
    print("every answer was proved optimal")
