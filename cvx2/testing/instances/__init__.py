"""Named instances, each with a stored certificate, and a seeded ladder of any size.

The stored problems are data, and never change. `python -m cvx2.testing.instances` certifies them
again. Some are samples of UCI sets: iris (R. A. Fisher), wine (M. Forina and others), breast cancer
(W. Wolberg, W. N. Street and O. Mangasarian) and digits (E. Alpaydin and C. Kaynak).
The labels are theirs.
"""

import json
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cvx2.checking.judging import solve_quietly
from cvx2.core import limits, models
from cvx2.core.errors import InputError
from cvx2.core.files import PathLike
from cvx2.core.solution import Solution
from cvx2.core.solving import AnySolution
from cvx2.core.validation import positive_integer
from cvx2.exchange import read_problem
from cvx2.numerics.ball import Bracket
from cvx2.two_layer.problem import Problem

FOLDER = Path(__file__).parent
INDEX = json.loads((FOLDER / "index.json").read_bytes())  # each name's model and note
TOL = 1e-7  # a tenth of the tightest accuracy tier
_LADDER = re.compile(r"ladder-(\d+)-(\d+)")  # the seed, then the size


class Instance(NamedTuple):
    """A test problem with a certified solution, as `load` returns it."""

    #: The instance's name, which ends in its number of points.
    name: str
    #: A few words on what makes it hard.
    note: str
    #: The problem, which is a `Problem` or a sibling's problem.
    problem: Any
    #: A solution with its certificate.
    solution: AnySolution
    #: The `lower` and `upper` bounds on the optimum, recomputed from the solution's witnesses.
    optimum: Bracket


def names(*, max_points: int | None = None, model: str | None = models.FIRST) -> list[str]:
    """List the names of the stored instances, with each model's smallest first.

    Each name ends in the instance's number of points.

    Parameters
    ----------
    max_points : int, optional
        Instances with more points than this are left out.
    model : str or None, default "two-layer"
        The model whose instances are listed, or None for those of every model.

    Returns
    -------
    list of str
        Names that `load` takes.
    """
    return [
        name
        for name, entry in INDEX.items()
        if model in (None, entry["model"]) and (max_points is None or size(name) <= max_points)
    ]


def load(name: str) -> Instance:
    """Load one instance, and check its certificate again.

    Parameters
    ----------
    name : str
        One of `names`, or "ladder-SEED-T" for the problem `ladder(T, seed=SEED)`. A ladder problem
        is not stored, so this call generates and solves it.

    Returns
    -------
    Instance
        The problem, its solution and the bounds on its optimum.
    """
    rung = _LADDER.fullmatch(name)
    if rung:
        note = "generated"
        solution = certified(ladder(int(rung[2]), seed=int(rung[1])))
    elif name in INDEX:
        note = INDEX[name]["note"]
        solution = Solution.load(FOLDER / f"{name}.npz")
    else:
        raise InputError(f"there is no instance {name!r}; choose from {', '.join(INDEX)}")
    return Instance(name, note, solution.problem, solution, solution.recheck())


def ladder(t: int, *, seed: int = 0) -> Problem:
    """Generate a problem of any size, for timing solvers on a series of growing sizes.

    Its points have eight features, of which the last is constant. They fall into three overlapping
    classes, and about half of them are labelled. The entries of X are multiples of 1/256, so a text
    file can hold them exactly.

    Parameters
    ----------
    t : int
        The number of points, from 3 to 3000.
    seed : int, default 0
        The random seed. The same seed and size always give the same problem.

    Returns
    -------
    Problem
        The problem, with the default alpha, beta, gamma and k.
    """
    limits.require(positive_integer("t", t), "points", limits.LADDER_POINTS, "use fewer")
    if t < 3:
        raise InputError(f"a rung of the ladder has at least 3 points, got {t}")
    rng = np.random.default_rng(seed)
    y = np.arange(t) % 3
    X = rng.standard_normal((3, 7))[y] + 0.7 * rng.standard_normal((t, 7))
    X = X - X.mean(axis=0)
    rng = np.random.default_rng(seed)
    X = np.round(256 * X / np.sqrt((X**2).sum(axis=1).mean())) / 256 + 0.0
    for members in (rng.permutation(np.arange(c, t, 3)) for c in range(3)):
        y[members[(len(members) + 1) // 2 :]] = -1
    order = rng.permutation(t)
    return Problem(np.column_stack([X, np.ones(t)])[order], y[order])


def certified(problem: Any) -> AnySolution:
    """Solve the problem as tightly as the stored instances are solved, if that is possible."""
    return solve_quietly(problem, TOL / 10)


def open_problem(word: PathLike) -> Any:
    """The problem in that file or, if there is no such file, the instance of that name."""
    if not Path(word).exists():
        rung = _LADDER.fullmatch(str(word))
        if rung:
            return ladder(int(rung[2]), seed=int(rung[1]))
        if str(word) in INDEX:
            return load(str(word)).problem
        if not Path(word).suffix:
            raise InputError(f"there is no file or instance {word}; `cvx2 instances` lists those")
    return read_problem(word)


def select(
    patterns: Sequence[str], sizes: Sequence[int], seed: int, most: int | None, model: str | None
) -> list[str]:
    """Name the instances that match the patterns, and the ladder's problems of these sizes.

    With no patterns and no sizes, name the whole library. Any of over `most` points are left out.
    """
    chosen = [] if patterns or sizes else names(model=model)
    for pattern in patterns:
        found = [name for name in names(model=model) if fnmatchcase(name, pattern)]
        if not found and not _LADDER.fullmatch(pattern):
            raise InputError(
                f"no file or instance matches {pattern!r}; `cvx2 instances` lists those"
            )
        chosen += found or [pattern]
    if min(seed, *sizes, 0) < 0:
        raise InputError("a ladder's seed and sizes must not be negative")
    chosen += [f"ladder-{seed}-{t}" for t in sizes]
    chosen = [name for name in chosen if most is None or size(name) <= most]
    if not chosen:
        raise InputError(f"no instance has at most {most} points")
    return list(dict.fromkeys(chosen))


def size(name: str) -> int:
    """The number of points, with which each name ends."""
    return int(name.split("-")[-1])
