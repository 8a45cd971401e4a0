"""The conformance suite's cases: closed forms, stored instances, invariances, random problems."""

import math
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cvx2.checking.verdict import FEAS_TOL, FeasTol
from cvx2.core import models
from cvx2.core.errors import InputError
from cvx2.core.files import PathLike
from cvx2.core.problem import KernelProblem
from cvx2.core.validation import choice, positive_integer, positive_number
from cvx2.numerics.ball import Bracket
from cvx2.testing import instances
from cvx2.testing.sampling import MODELS, seeded_problems
from cvx2.two_layer.losses import SOFTMAX, SQUARED
from cvx2.two_layer.problem import Problem

DISGUISED = "three-classes-k2-12"  # the instance that the invariance cases transform
OPTIONS = (SOFTMAX, "weights", "prior", "signed", SQUARED, "units")
_WITH_OPTIONS = ("alpha-low-6", "gamma-high-6", "unlabelled-first-8", DISGUISED)
_RANDOM_POINTS = 10
# The relative rounding error of a closed form, or of the optimum when X is rotated.
_ROUNDING = 1e-12


class Case(NamedTuple):
    name: str  # group/case
    problem: Any
    optimum: Bracket | None = None  # None if it has to be solved for
    point: Any = None  # an optimal point, if one is stored
    known: bool = False  # whether it is expected to fail


class LeftOut(NamedTuple):
    """A group of cases that a run leaves out, and the option that would add them."""

    what: str
    argument: str  # of `check_solver`
    flag: str  # of `cvx2 verify`


@dataclass(frozen=True, kw_only=True)
class Suite:
    """The options of a run of the suite, which `check_solver` describes."""

    tol: float = 1e-3
    feas_tol: FeasTol = FEAS_TOL
    max_points: int = 20
    random_cases: int = 20
    seed: int = 0
    kernels: bool = False
    timeout: float | None = 60.0
    save_to: PathLike = "cvx2-failures"
    model: str = models.FIRST
    relaxed: bool = False
    options: str | Iterable[str] = ()
    cases: str | Iterable[str] = ()
    known: str | Iterable[str] = ()
    replay: PathLike | Iterable[PathLike] = ()
    shrink: bool = True
    diagnose: bool = True
    diagnose_seconds: float | None = None

    def chosen(self) -> list[Case]:
        """The cases to run."""
        for name, value in (("random_cases", self.random_cases), ("seed", self.seed)):
            if not isinstance(value, Integral) or value < 0:
                raise InputError(f"{name} must be a whole number, 0 or more, got {value!r}")
        if self.diagnose_seconds is not None:
            positive_number("diagnose_seconds", self.diagnose_seconds)
        most = positive_integer("max_points", self.max_points)
        saved = _several(self.replay)
        chosen = [Case(f"replay/{Path(x).stem}", instances.open_problem(x)) for x in saved] or [
            case
            for case in self._every(choice("model", self.model, MODELS), most)
            if case.problem.t <= most and (self.kernels or getattr(case.problem, "K", None) is None)
        ]
        wanted = _several(self.cases) or ["*"]
        expected = _several(self.known)
        for pattern in wanted:
            if not any(_matches(case, [pattern]) for case in chosen):
                raise InputError(
                    f"no case of at most {most} points matches {pattern!r}; names look like "
                    "library/xor-4 and random/3"
                )
        return [c._replace(known=_matches(c, expected)) for c in chosen if _matches(c, wanted)]

    def left_out(self) -> list[LeftOut]:
        """The groups of cases that these options leave out, unless the user named the cases."""
        if _several(self.replay) or _several(self.cases):
            return []
        groups = []
        if not self.kernels and issubclass(models.problem_class(self.model), KernelProblem):
            groups.append(LeftOut("problems with a kernel and no X", "kernels=True", "--kernels"))
        options = [name for name in OPTIONS if name not in _several(self.options)]
        if options and self.model == models.FIRST:
            what = "problems with options or in extreme units"
            groups.append(LeftOut(what, f"options={options}", f"--options {' '.join(options)}"))
        sizes = [instances.size(name) for name in instances.names(model=self.model)]
        if max(sizes) > self.max_points:
            what = f"instances of more than {self.max_points} points"
            groups.append(LeftOut(what, f"max_points={max(sizes)}", f"--max-points {max(sizes)}"))
        return groups

    def _every(self, model: str, most: int) -> Iterator[Case]:
        if model == models.FIRST:
            yield from closed_forms()
        for item in map(instances.load, instances.names(max_points=most, model=model)):
            yield Case(f"library/{item.name}", item.problem, item.optimum, item.solution.primal)
        if model == models.FIRST:
            yield from invariances()
        for option in dict.fromkeys(_several(self.options)):
            if model != models.FIRST:
                raise InputError(f"only problem (20) has options; leave them out for {model}")
            is_units = choice("options", option, OPTIONS) == "units"
            yield from extreme_units() if is_units else with_option(option)
        size = min(most, _RANDOM_POINTS)
        stream = seeded_problems(self.seed, max_points=size, kernels=self.kernels, model=model)
        yield from (Case(f"random/{i}", next(stream)) for i in range(self.random_cases))


def _several(given: Any) -> list[Any]:
    return [given] if isinstance(given, str | os.PathLike) else list(given)


def _matches(case: Case, patterns: list[str]) -> bool:
    """Whether a pattern matches the case's whole name, its group, or its name within the group."""
    names = case.name, *case.name.split("/", 1)
    return any(fnmatchcase(name, pattern) for name in names for pattern in patterns)


def closed_forms() -> Iterator[Case]:
    """Problems whose optimum is a formula."""
    X = np.array([[1.0, 0], [0.5, -1], [-1, 2], [0, 0.5]])
    for name, problem in {
        "one-point": Problem(X[:1], [0], beta=0.5, gamma=2),
        "one-class": Problem(X, [0, -1, 0, 0], beta=3, gamma=0.5, k=2, n_classes=3),
        "one-class-large-beta": Problem(X, [-1, 1, 1, -1], beta=10, n_classes=2),
    }.items():
        # N = k 11' costs the first layer nothing, and leaves one margin to trade against |V|^2.
        l = len(problem.labelled)
        c = 1 - 1 / problem.n_classes
        b = problem.b
        value = b * c / 2 if b <= l / c else l - l**2 / (2 * b * c)
        yield _known(f"closed-form/{name}", problem, problem.gamma * value)

    # Two classes of one point each, and X = 0. With s = |h_1 - h_2|^2 and both margins met, the
    # cost is s + gamma b/s. N >= 0 keeps s at most 2, and the margins are met while b <= s.
    for name, beta, gamma, k in (("two-points", 0.5, 4.0, 2), ("two-points-binding", 1.0, 16.0, 1)):
        problem = Problem(np.zeros((2, 1)), [0, 1], beta=beta, gamma=gamma, k=k)
        s = min(2.0, math.sqrt(gamma * problem.b))
        yield _known(f"closed-form/{name}", problem, s + gamma * problem.b / s)


def invariances() -> Iterator[Case]:
    """One instance under changes that must leave its optimum as it was."""
    instance = instances.load(DISGUISED)
    base = instance.problem
    X = instance.problem.data.matrix
    y = instance.problem.y
    order = np.argsort(y, kind="stable")
    rotation = np.linalg.qr(np.random.default_rng(0).standard_normal((X.shape[1],) * 2))[0]
    changed = {
        "points-reordered": Problem(X[order], y[order], **base.settings),
        "classes-renamed": base.replace(y=np.where(y < 0, -1, (y + 1) % base.n_classes)),
        "X-rotated": Problem(X @ rotation, y, **base.settings),
        "X-and-alpha-scaled": Problem(8 * X, y, **base.settings).replace(alpha=64 * base.alpha),
        "zero-feature-added": Problem(np.pad(X, ((0, 0), (1, 0))), y, **base.settings),
        "k-and-weights-doubled": base.replace(alpha=2 * base.alpha, beta=2 * base.beta, k=4),
        "kernel-for-X": Problem.from_kernel(X @ X.T, y, **base.settings),
    }
    for name, problem in changed.items():
        yield _known(f"invariance/{name}", problem, instance.optimum.lower, instance.optimum.upper)


def extreme_units() -> Iterator[Case]:
    """One instance, rescaled so as to expose any absolute threshold on X, K or alpha.

    A general solver fails these unless it is given rescaled data, so they are not run by default.
    """
    instance = instances.load(DISGUISED)
    base = instance.problem
    for name, power in (("tiny", -40), ("small", -17), ("large", 17), ("huge", 40)):
        problem = base.replace(X=2.0**power * base.X, alpha=4.0**power * base.alpha)
        yield _known(f"units/{name}", problem, instance.optimum.lower, instance.optimum.upper)


def with_option(option: str) -> Iterator[Case]:
    """Library problems with that option set strongly enough to change the optimal N."""
    rng = np.random.default_rng(0)
    for name in _WITH_OPTIONS:
        problem = instances.load(name).problem
        t = problem.t
        edges = np.triu(rng.random((problem.t,) * 2) < 0.4, 1)
        Y = np.where(problem.y < 0, np.nan, problem.y + np.linspace(-1, 0, t))
        signs = (-1) ** np.add.outer(np.arange(t), np.arange(t))
        changes: dict[str, dict[str, Any]] = {
            "squared/": {"loss": SQUARED, "y": np.c_[Y, Y**2 - 1], "n_classes": 2},
            "softmax/": {"loss": SOFTMAX},
            "weights/sample-": {"sample_weight": rng.permutation(np.geomspace(0.2, 8, t))},
            "weights/class-": {"class_weight": np.geomspace(0.15, 3, problem.n_classes)},
            "prior/": {"affinity": (edges + edges.T) * problem.gamma / (2 * t)},
            "signed/": {"affinity": (edges + edges.T) * signs * problem.gamma / t},
        }
        for start, change in changes.items():
            if start.startswith(option):
                yield Case(start + name, problem.replace(**change))


def _known(name: str, problem: Problem, lower: float, upper: float | None = None) -> Case:
    upper = lower if upper is None else upper
    return Case(name, problem, Bracket(lower * (1 - _ROUNDING), upper * (1 + _ROUNDING)))
