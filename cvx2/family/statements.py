"""For each problem: its statement in `reference.family`, and where the witnesses are in it."""

from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

from cvx2.backend import import_reference
from cvx2.family.robust import RobustDual, RobustProblem


class Oracle(NamedTuple):
    state: Callable[[Any], Any]  # from a problem to a Statement
    read: Callable[[Any, Any], tuple[Any, Any]]  # from both, once solved, to (primal, dual)
    max_points: int
    max_points_scs: int


def _reference(name: str) -> ModuleType:
    return import_reference(f"family.{name}")


def _state_robust(problem: RobustProblem) -> Any:
    K = problem.K if problem.X is None else problem.X @ problem.X.T
    return _reference("robust").relaxation(K, problem.y, problem.alpha)


def _read_robust(problem: RobustProblem, solved: Any) -> tuple[Any, Any]:
    return solved["M"], RobustDual(2 * solved["schur"][-1, :-1], solved["sums"])


ORACLES: dict[type, Oracle] = {
    RobustProblem: Oracle(_state_robust, _read_robust, 60, 150),
}
