"""The test of a student's boosting loop, which watches each call that the loop makes."""

from typing import Any

import numpy as np

from cvx2.course.faults import Answer, Fault, same
from cvx2.numerics.arrays import Array

_POINTS = 8
_MOST_CALLS = 100  # of the two functions together; a right loop makes about ten


def check_boost(answer: Answer, rng: np.random.Generator) -> None:
    """The number of columns to add varies, and may be none, so only a stopping rule can pass."""
    for rank in (3, 1, 6):
        task = _Task(rank, rng)
        task.judge(answer(task.best(1), task.gradient_at, task.local_search))


class _Task:
    """Minimise |N - A|^2/2 over PSD N, whose best p columns are A's top p eigenvectors, scaled.

    At those p columns, the least slope is minus the next eigenvalue of A. The first `rank`
    eigenvalues are above the lesson's threshold of 0.01, and the others are just below it.
    """

    def __init__(self, rank: int, rng: np.random.Generator) -> None:
        self.rank = rank
        self.axes = np.linalg.qr(rng.standard_normal((_POINTS, _POINTS)))[0]
        self.values = np.r_[np.geomspace(3, 0.02, rank), np.linspace(0.005, 0.001, _POINTS - rank)]
        self.calls = 0
        self.has_searched = False

    def best(self, columns: int) -> Array:
        return (self.axes * np.sqrt(self.values))[:, :columns]

    def gradient_at(self, N: Array) -> Array:
        self._count_call()
        if np.shape(N) != (_POINTS, _POINTS):
            raise Fault("gradient_at takes the square matrix N = H @ H.T")
        return N - self.axes * self.values @ self.axes.T

    def local_search(self, H: Array) -> Array:
        self._count_call()
        self.has_searched = True
        columns = self._columns(H, "local_search takes")
        if not same(H, self.best(columns)):  # searching twice from one H does no harm
            self._judge_new_column(H)
        return self.best(columns)

    def judge(self, H: Any) -> None:
        """Raise a `Fault` unless H is what the loop should return."""
        columns = self._columns(H, "return")
        best = self.best(self.rank)
        if same(H, best @ best.T):
            raise Fault("return H, and not N = H @ H.T")
        if columns < self.rank:
            raise Fault(
                f"it returns while the best column's slope is {-self.values[columns]:.2g}; "
                "repeat the steps until the slope is above -0.01"
            )
        if columns > 1 and not self.has_searched:
            raise Fault("it adds columns, but never calls local_search")
        if not same(H, best):
            raise Fault("return the last H that local_search gave, with no column added to it")

    def _judge_new_column(self, H: Array) -> None:
        old = H.shape[1] - 1
        if not same(H[:, :old], self.best(old)):
            raise Fault("add one column, on the right of the last H that local_search gave")
        if old >= self.rank:
            raise Fault(
                f"it adds a column when the best slope is {-self.values[old]:.2g}; "
                "it should stop once the slope is above -0.01, so check that rule and its sign"
            )
        length = np.linalg.norm(H[:, -1])
        if not abs(H[:, -1] @ self.axes[:, old]) > 0.99 * length:
            raise Fault("h should be the best new column for the gradient at the latest H @ H.T")
        if not same(length, 0.1):
            raise Fault(f"the new column has length {length:.2g}, and should be 0.1 * h")

    def _columns(self, H: Any, verb: str) -> int:
        if np.ndim(H) != 2 or len(H) != _POINTS:
            raise Fault(f"{verb} H, which has a row for each point; np.column_stack adds a column")
        return np.shape(H)[1]

    def _count_call(self) -> None:
        self.calls += 1
        if self.calls <= _MOST_CALLS:
            return
        if self.has_searched:
            raise Fault("the loop does not end; add a column in each round, and keep the new H")
        raise Fault("the loop does not end, and it never calls local_search")
