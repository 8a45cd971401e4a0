"""The built-in models: the name that files know each by, where its parts are, and its sizes."""

import math
from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any, NamedTuple, TypeVar

from cvx2.core.errors import InputError

Part = TypeVar("Part")


class Model(NamedTuple):
    """Where a model's problem, solver and oracle are, and the largest sizes that they accept.

    The parts are imported on first use. Clarabel's limit may be lower than SCS's, since its steps
    cost more.
    """

    problem: str
    solver: str
    oracle: str
    points: float = math.inf  # the most points for the fast solver
    clarabel: int = 500  # the oracle's default `max_size` with Clarabel
    scs: int = 500  # the oracle's default `max_size` with SCS


def _sibling(folder: str, name: str, *sizes: int, solver: str = "", oracle: str = "") -> Model:
    home = f"cvx2.family.{folder}"
    solver = f"cvx2.family.supervised.solver:{solver}" if solver else f"{home}.solver:candidates"
    oracle = f"cvx2.family.oracle:{oracle or name}Oracle"
    return Model(f"{home}.problem:{name}Problem", solver, oracle, *sizes)


FIRST = "two-layer"  # a file that names no model holds this one
BUILT_IN = {
    FIRST: Model(
        "cvx2.two_layer.problem:Problem",
        "cvx2.fast.api:candidates",
        "cvx2.two_layer.oracle:TwoLayerOracle",
        clarabel=100,  # these count t + r + m
        scs=160,
    ),
    "robust": _sibling("robust", "Robust", 1500, 60, 150),
    "multilabel": _sibling("multilabel", "Multilabel", 20_000, 100, 200, solver="signed"),
    "least-squares": _sibling("least_squares", "LeastSquares", 100_000),
    "svm": _sibling("supervised", "SVM", 100_000, 2000, 2000, solver="signed"),
    "multiclass": _sibling("supervised", "Multiclass", 100_000, solver="hinge", oracle="Class"),
    "logistic": _sibling("supervised", "Logistic", 100_000, solver="smooth", oracle="Class"),
    "multiple-kernels": _sibling("multiple_kernels", "MultipleKernel", 4000),
    "manifold": _sibling("manifold", "Manifold", 1500, 70, 200),
    "clustering": _sibling("clustering", "Clustering", 1000, 40, 100),
    "softmax-network": _sibling("softmax_network", "SoftmaxNetwork", 1500, 45, 100),
}
USERS_PROBLEMS: dict[str, Any] = {}  # by name
_users_parts: dict[tuple[str, type], Any] = {}


def sizes(name: str) -> Model:
    """Return the entry that has this model's size limits. A user's model gets the defaults."""
    return BUILT_IN.get(name, Model("", "", ""))


def problem_class(name: str) -> Any:
    """Return the problem class of the model that a file names."""
    if name not in BUILT_IN and name not in USERS_PROBLEMS:
        raise InputError(
            f"its model {name!r} is unknown; import the module that defines it, which "
            "`cvx2 solve`, `check` and `verify` do with --import MODULE"
        )
    return resolve_name(BUILT_IN[name].problem) if name in BUILT_IN else USERS_PROBLEMS[name]


def part(role: str, problem: object) -> Any:
    """The "solver" or the "oracle" of the problem's class, or of the nearest base that has one."""
    for kind in type(problem).__mro__:
        if (role, kind) in _users_parts:
            return _users_parts[role, kind]
        name = vars(kind).get("model")
        if name in BUILT_IN:
            return resolve_name(getattr(BUILT_IN[name], role))
    raise InputError(
        f"expected a problem with its {role}, got {type(problem).__name__}; use "
        "cvx2.Problem(X, y) or one of cvx2.family's"
    )


def _adding(role: str, kinds: tuple[type, ...]) -> Callable[[Part], Part]:
    def add(given: Part) -> Part:
        _users_parts.update({(role, kind): given for kind in kinds})
        return given

    return add


def solver_of(*kinds: type) -> Callable[[Part], Part]:
    """Return a decorator that registers a function as the solver of some problem classes.

    The function is a generator that takes `(problem, best)`, and yields a pair (primal, dual) after
    each iteration. `best` is the `Incumbent`, which holds `tol` and the best bounds so far, for a
    solver that adapts to them.

    Parameters
    ----------
    *kinds : type
        The subclasses of `BaseProblem` that `cvx2.solve` should give to this function.
    """
    return _adding("solver", kinds)


def oracle_of(*kinds: type) -> Callable[[Part], Part]:
    """Return a decorator that registers a subclass of `Oracle` for some problem classes.

    Parameters
    ----------
    *kinds : type
        The subclasses of `BaseProblem` for which `cvx2.oracle.solve` should use it.
    """
    return _adding("oracle", kinds)
