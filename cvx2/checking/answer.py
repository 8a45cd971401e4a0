"""A solver's answer: its point, and whatever it claims about that point."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from numbers import Real
from typing import Any

import numpy as np

from cvx2.core.errors import InputError
from cvx2.core.problem import BaseProblem, named_parts, shaped_like, with_parts
from cvx2.core.solution import Solution
from cvx2.two_layer.evaluation import require_checkable, validated_kernel_of
from cvx2.two_layer.problem import Problem


@dataclass(frozen=True)
class Answer:
    """A solver's point, with its claims and its timings. A field that was not given is None."""

    point: Any  # N, or a sibling's primal
    objective: float | None = None
    lower_bound: float | None = None
    dual: Any = None
    status: str | None = None
    # The DIMACS errors, for a full solution of the exported SDP.
    dimacs: tuple[float, ...] | None = None
    digits: int | None = None  # the number of digits to which SDPA printed the point
    seconds: float | None = None  # by the solver's own clock
    cpu_seconds: float | None = None  # by the solver's own clock, summed over its threads

    def without_claims(self) -> "Answer":
        """Return a copy without the objective, the lower bound, the dual and the status."""
        return replace(self, objective=None, lower_bound=None, dual=None, status=None)


def point_name(problem: BaseProblem[Any, Any]) -> str:
    """The key of the point in a mapping or a file."""
    return "N" if isinstance(problem, Problem) else "primal"


def as_answer(problem: BaseProblem[Any, Any], given: Any, **claims: Any) -> Answer:
    """Validate a point, an `Answer`, or a mapping that has the point and any claims."""
    if isinstance(problem, Problem) or not isinstance(problem, BaseProblem):
        require_checkable(problem)
    if isinstance(given, Mapping):
        given = _from_mapping(problem, given)
    answer = given if isinstance(given, Answer) else Answer(given)
    answer = replace(answer, **{name: value for name, value in claims.items() if value is not None})
    primal, dual = problem.trivial()
    if isinstance(problem, Problem):
        point = validated_kernel_of(problem, answer.point)
    else:
        point = _witness("primal", answer.point, primal, factors=problem.factored)
    return replace(
        answer,
        point=point,
        dual=None if answer.dual is None else _witness("dual", answer.dual, dual),
        status=None if answer.status is None else str(np.squeeze(answer.status)),
        objective=_number("objective", answer.objective),
        lower_bound=_number("lower_bound", answer.lower_bound),
        seconds=_number("seconds", answer.seconds),
        cpu_seconds=_number("cpu_seconds", answer.cpu_seconds),
    )


def of_solution(solution: Solution[Any, Any, Any]) -> dict[str, Any]:
    """Turn a solution into an answer, which has its point and its lower bound.

    Its objective and its multipliers are not made claims, since they are only as accurate as the
    solution's own gap.
    """
    name = point_name(solution.problem)
    return {name: getattr(solution, name), "lower_bound": solution.as_stated().lower_bound}


def _from_mapping(problem: BaseProblem[Any, Any], given: Mapping[str, Any]) -> Answer:
    """Read an answer from a mapping.

    A witness may come whole, or in parts that are named like `dual.Omega` or `dual_Omega`.
    """
    known = {field.name: given.get(field.name) for field in fields(Answer)}
    names = point_name(problem), "dual"
    for key, name, like in zip(("point", "dual"), names, problem.trivial(), strict=True):
        spellings = {f"{name}{mark}{f}": f for f in getattr(like, "_fields", ()) for mark in "._"}
        parts = {spellings[n]: value for n, value in given.items() if n in spellings}
        known[key] = given.get(name, parts or None)
    if known["point"] is None:
        status = "" if known["status"] is None else f", and its status is {known['status']!r}"
        found = ", ".join(map(str, given)) or "nothing"
        raise InputError(f"it has no variable {point_name(problem)} (found: {found}){status}")
    return Answer(**known)


def _witness(name: str, given: Any, like: Any, *, factors: bool = False) -> Any:
    shapes = [np.shape(part) for part in named_parts(name, like).values()]
    if isinstance(given, Solution):
        raise InputError(f"{name} is a Solution; pass solution.{name}")
    if not isinstance(like, tuple):
        given = [given]
    elif isinstance(given, Mapping):
        given = [given[field] for field in like._fields if field in given]  # type: ignore[attr-defined]
    if not isinstance(given, list | tuple) or len(given) != len(shapes):
        raise InputError(f"{name} must have the parts {', '.join(named_parts(name, like))}")
    # MATLAB has no vectors, and few solvers keep a single column as a matrix.
    parts = [
        np.reshape(part, shape) if _is_reshaped(np.shape(part), shape) else part
        for part, shape in zip(given, shapes, strict=True)
    ]
    return shaped_like(name, with_parts(like, parts), like, factors=factors)


def _is_reshaped(given: tuple[int, ...], shape: tuple[int, ...]) -> bool:
    return given != shape and [n for n in given if n != 1] == [n for n in shape if n != 1]


def _number(name: str, value: Any) -> float | None:
    number = None if value is None else np.squeeze(value)[()]
    if number is not None and not isinstance(number, Real):
        raise InputError(f"{name} must be a number, got {value!r:.60}")
    return None if number is None else float(number)
