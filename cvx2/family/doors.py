"""`family.solve` and `family.oracle.solve` are the general functions, for siblings only."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from cvx2.core import solving
from cvx2.core.errors import InputError
from cvx2.core.solution import Solution
from cvx2.two_layer.problem import Problem

__all__ = ["Solution", "for_siblings", "solve"]

Function = TypeVar("Function", bound=Callable[..., Any])


def for_siblings(function: Function, module: str) -> Function:
    """`function` for that module, refusing problem (20)."""

    @wraps(function)
    def door(problem: Any, **options: Any) -> Any:
        if isinstance(problem, Problem):
            raise InputError(
                "expected one of cvx2.family's problems; the two-layer Problem goes to "
                "cvx2.solve, cvx2.fast or cvx2.oracle"
            )
        return function(problem, **options)

    door.__module__ = module
    return cast(Function, door)


solve = for_siblings(solving.solve, __name__)
