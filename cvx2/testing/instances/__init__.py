"""Named instances of (20), from 4 to 200 points, each with a stored certificate.

`python -m cvx2.testing.instances` makes them again.
"""

from pathlib import Path
from typing import NamedTuple

from cvx2.core.errors import InputError
from cvx2.core.solution import Solution
from cvx2.numerics.bracket import Bracket
from cvx2.testing.instances.recipes import RECIPES
from cvx2.two_layer.problem import Problem

__all__ = ["Instance", "load", "names"]

FOLDER = Path(__file__).parent


class Instance(NamedTuple):
    name: str
    note: str  # what makes it hard
    problem: Problem
    solution: Solution
    optimum: Bracket  # recomputed from the solution's witnesses


def names(*, max_points: int | None = None) -> list[str]:
    """The instances' names, smallest first. Each ends in its number of points."""
    return [
        name for name in RECIPES if max_points is None or int(name.split("-")[-1]) <= max_points
    ]


def load(name: str) -> Instance:
    """One instance, with its certificate rechecked."""
    if name not in RECIPES:
        raise InputError(f"there is no instance {name!r}; choose from {', '.join(RECIPES)}")
    solution = Solution.load(FOLDER / f"{name}.npz")
    return Instance(name, RECIPES[name].note, solution.problem, solution, solution.recheck())
