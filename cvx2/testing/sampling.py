"""Random small problems, built from a sequence of integer choices.

Hypothesis makes the choices for the strategies, and a seeded generator for the conformance suite.
The choice nearest to 0 is always the simplest, so a failure shrinks to a few points and round
numbers. That simplest problem is still informative, which keeps a bug visible while it shrinks.

A problem is informative if its optimum depends on its data, so that no guess solves it. That takes
two labelled classes, and weights that are drawn relative to the data. A degenerate problem is an
informative one with one or two flaws put in.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

import numpy as np

from cvx2 import family
from cvx2.core import models
from cvx2.core.errors import InputError
from cvx2.core.validation import choice, positive_integer
from cvx2.numerics.arrays import Array
from cvx2.two_layer.losses import SOFTMAX, SQUARED
from cvx2.two_layer.problem import Problem

Pick: TypeAlias = Callable[[int, int], int]  # an integer between the two, inclusive
Flaws: TypeAlias = Collection[str]
Option = TypeVar("Option")

MODELS = tuple(models.BUILT_IN)  # the first is problem (20)

# A flaw that is repeated here is drawn more often. Those that are listed only once are kept rare,
# because a guess solves most problems that have them.
_FLAWS_OF_ANY_MODEL = (
    *["repeated points", "collinear points", "a point at the origin"] * 3,
    "X = 0",
    "very few points",
    "unrelated weights",
)
_FLAWS_OF_20 = (*["mixed units", "an absent class"] * 3, "one class", "one label")
_INPUTS = ("features", "features", "features", "linear kernel", "rbf kernel")
_UNITS = (1.0, 1.0, 1.0, 10.0, 0.1, 100.0, 0.01)
# Values of beta/k. From about 2 upwards, the optimum leaves some margins unmet.
_BETAS = (0.5, 1.0, 2.0, 0.3, 3.0, 0.2, 5.0, 0.1)
_FEWEST_INFORMATIVE = 4  # with fewer points, an N with one block for each label is often optimal
SIGNED = "signed_affinity"  # an option that only its name asks for, as few solvers expect it
_LARGEST_SEED = 2**32 - 1


@dataclass(frozen=True, kw_only=True)
class Sampler:
    """What may be drawn. `cvx2.testing.problems` describes each field."""

    min_points: int = 1
    max_points: int = 12
    max_features: int = 5
    max_classes: int = 4
    max_k: int = 3
    kernels: bool = True
    model: str = models.FIRST
    options: bool | Collection[str] = False
    squared: bool = False
    degenerate: bool | None = None

    def __post_init__(self) -> None:
        least = {
            "max_points": positive_integer("min_points", self.min_points),
            "max_features": 1,
            "max_classes": 2,
            "max_k": 1,
        }
        for name, bound in least.items():
            if positive_integer(name, getattr(self, name)) < bound:
                raise InputError(f"{name} must be at least {bound}, got {getattr(self, name)}")
        for name in self._option_names:
            choice("each of options", name, (*Problem.OPTIONS, SIGNED))
        is_sibling = choice("model", self.model, MODELS) != models.FIRST
        if is_sibling and (self._option_names or self.squared):
            raise InputError(f"options are for the model {models.FIRST!r}, not for {self.model!r}")
        if self.degenerate not in (None, True, False):
            raise InputError(f"degenerate must be True, False or None, got {self.degenerate!r}")
        if self.degenerate is False and self.max_points < 2:
            raise InputError("one point is always degenerate; raise max_points to 2 or more")

    @property
    def _option_names(self) -> Collection[str]:
        if self.options is True:
            return Problem.OPTIONS
        return self.options or ()

    def flaws(self, pick: Pick) -> list[str]:
        """Draw the flaws of the next problem. An informative problem has none."""
        degenerate = self.degenerate
        if degenerate is None:
            degenerate = pick(0, 4) == 3  # not 4, since Hypothesis favours the ends of a range
        if self.max_points == 1:
            return ["very few points"]
        if not degenerate:
            return []
        possible = list(_FLAWS_OF_ANY_MODEL)
        if self.model == models.FIRST:
            possible += _FLAWS_OF_20
        if self.min_points >= _FEWEST_INFORMATIVE:
            possible.remove("very few points")
        count = _choose(pick, (1, 1, 2, 1))
        return sorted({_choose(pick, possible) for _ in range(count)})

    def problem(self, pick: Pick, flaws: Flaws) -> Any:
        """A problem with just those flaws."""
        if self.model != models.FIRST:
            return self._sibling(pick, flaws)
        problem = self._two_layer(pick, flaws)
        if self.squared:
            problem = with_real_targets(pick, problem, flaws)
        return with_options(pick, problem, self._option_names, extreme=bool(flaws))

    def _sizes(self, pick: Pick, flaws: Flaws) -> tuple[int, int, int]:
        """The numbers of points, features and classes."""
        if "very few points" in flaws:
            t = pick(self.min_points, min(self.max_points, _FEWEST_INFORMATIVE - 1))
        else:
            fewest = max(self.min_points, min(self.max_points, _FEWEST_INFORMATIVE))
            t = pick(fewest, self.max_points)
        n = pick(1 if flaws else min(2, self.max_features), self.max_features)
        return t, n, pick(2, self.max_classes)

    def _two_layer(self, pick: Pick, flaws: Flaws) -> Problem:
        t, n, m = self._sizes(pick, flaws)
        k = pick(1, self.max_k)
        form = _choose(pick, _INPUTS) if self.kernels else "features"
        X = _points(pick, t, n)
        if form == "rbf kernel":
            size = 1.0
        else:
            X = _choose(pick, _UNITS) * X
            size = _mean_square(X)
        X = _flawed(pick, X, flaws)
        if "an absent class" in flaws:
            m = self.max_classes
        y = _labels(pick, t, m, flaws)
        settings: dict[str, Any] = {"k": k, "n_classes": m}
        if "unrelated weights" in flaws:
            settings |= {name: _unrelated_weight(pick) for name in ("alpha", "beta", "gamma")}
        else:
            settings |= informative_weights(pick, size, k)
        if form == "features":
            return Problem(X, y, **settings)
        return Problem.from_kernel(X @ X.T if form == "linear kernel" else _rbf(X), y, **settings)

    def _sibling(self, pick: Pick, flaws: Flaws) -> Any:
        t, n, m = self._sizes(pick, flaws)
        t = max(2, t)
        X = _points(pick, t, n)
        if "unrelated weights" in flaws:
            weight = 10.0 ** (pick(-6, 4) / 4)
        else:
            weight = _one_digit(_mean_square(X) * 10.0 ** (-pick(2, 8) / 4))
            if self.model == "robust":  # every inlier pays for the weights
                weight /= 20
        y = np.array([0, 1] + [(j + pick(0, m - 1)) % m for j in range(t - 2)])
        X = _flawed(pick, X, flaws)
        problem = sibling(self.model, X, y, weight)
        if self.model == "softmax-network":  # it also has a second layer, and unlabelled points
            weights = informative_weights(pick, 1.0, 1) | {"alpha": weight / 10}
            is_hidden = [j > 1 and pick(0, 3) == 3 for j in range(t)]
            problem = problem.replace(y=np.where(is_hidden, -1, y), **weights)
        if self.kernels and hasattr(problem, "X") and _choose(pick, _INPUTS) != "features":
            return problem.replace(K=X @ X.T)
        return problem


def seeded_problems(seed: int, **limits: Any) -> Iterator[Any]:
    """Yield problems without end, the same for the same seed. `limits` go to `Sampler`."""
    sampler = Sampler(**limits)
    pick = picker(np.random.default_rng(seed))
    while True:
        yield sampler.problem(pick, sampler.flaws(pick))


def picker(rng: np.random.Generator) -> Pick:
    """Uniform choices from that generator."""
    return lambda least, most: int(rng.integers(least, most + 1))


def informative_weights(pick: Pick, size: float, k: int) -> dict[str, float]:
    """Draw alpha, beta and gamma for points whose mean squared length is `size`.

    N = k 11' is optimal if alpha is large beside that size, or if gamma beta is small. An N with
    one block for each label is optimal if gamma beta is large. These ranges lie between the two.
    """
    return {
        "alpha": _one_digit(k * size * 10.0 ** (-pick(1, 6) / 4)),
        "beta": _one_digit(k * _choose(pick, _BETAS)),
        "gamma": _one_digit(10.0 ** (pick(1, 4) / 4)),
    }


def with_real_targets(pick: Pick, problem: Problem, flaws: Flaws = ()) -> Problem:
    """The problem under the squared loss, with up to as many columns of targets as classes."""
    Y = _points(pick, problem.t, pick(1, problem.n_classes))
    if flaws:
        Y = _flawed(pick, Y, set(flaws) - {"mixed units"}) * 10 ** (pick(-2, 2) / 2)
    else:  # targets about as far apart as those of two classes
        Y = Y / 2
        Y[:, 0] = np.where(problem.y % 2, 1, -1) * (0.5 + np.abs(Y[:, 0]) / 2)
    Y[problem.y < 0] = np.nan
    return problem.replace(y=Y, loss=SQUARED, n_classes=None)


def with_options(
    pick: Pick, problem: Problem, options: Collection[str], *, extreme: bool = False
) -> Problem:
    """Set each of these options on the problem, about three times in four.

    With `extreme`, weights span four orders of magnitude or are 0, and the prior can outweigh the
    data.
    """
    wanted = [name for name in Problem.OPTIONS if name in options and pick(0, 3)]
    if not problem.second_loss.takes_classes:
        wanted = [name for name in wanted if name not in ("loss", "class_weight")]
    t = problem.t
    anchor = problem.labelled[0]
    changes: dict[str, Any] = {}
    if "loss" in wanted:
        changes["loss"] = SOFTMAX
    if "sample_weight" in wanted:
        changes["sample_weight"] = _row_weights(pick, t, anchor, extreme)
    if "class_weight" in wanted:
        changes["class_weight"] = _row_weights(pick, problem.n_classes, problem.y[anchor], extreme)
    if "affinity" in wanted or SIGNED in options:
        rng = np.random.default_rng(pick(0, _LARGEST_SEED))
        edges = rng.random((t, t)) < pick(1, 4) / 4
        strength = 10.0 ** pick(-2, 1) if extreme else pick(1, 3) / 10
        A = rng.random((t, t)) * edges * strength / t
        if SIGNED in options:  # a pair that is pushed apart has to outweigh its points' losses
            A = np.triu(A * np.where(rng.random((t, t)) < pick(1, 4) / 4, -t, 1), 1)
        changes["affinity"] = A + A.T
    return problem.replace(**changes)


def sibling(model: str, X: Array, y: Array, weight: float) -> Any:
    """That model's problem on X, with targets of its own kind made from the classes y."""
    values = y - 0.5 + X[:, 0] / 4
    label_sets = np.column_stack([y % 2, y == 0, y > 1]).astype(int)
    if choice("model", model, MODELS[1:]) == "multiple-kernels":
        return family.MultipleKernelProblem([X @ X.T, _rbf(X)], values, beta=weight, gamma=0.1)
    if model == "manifold":  # a complete graph is connected, and too much reward stretches it
        return family.ManifoldProblem(X, n_neighbors=len(X), alpha=weight / 10)
    kind, *targets = {
        "robust": (family.RobustProblem, values),
        "multilabel": (family.MultilabelProblem, label_sets),
        "least-squares": (family.LeastSquaresProblem, label_sets),
        "svm": (family.SVMProblem, 2 * (y % 2) - 1),
        "multiclass": (family.MulticlassProblem, y),
        "logistic": (family.LogisticProblem, y),
        "clustering": (family.ClusteringProblem,),
        "softmax-network": (family.SoftmaxNetworkProblem, y),
    }[model]
    return kind(X, *targets, alpha=weight)  # type: ignore[operator]


def _choose(pick: Pick, options: Sequence[Option]) -> Option:
    return options[pick(0, len(options) - 1)]


def _one_digit(weight: float) -> float:
    return float(f"{weight:.0e}")


def _unrelated_weight(pick: Pick) -> float:
    return 10.0 ** (pick(-8, 8) / 4)


def _mean_square(X: Array) -> float:
    return float((X**2).sum(axis=1).mean())


def _rbf(X: Array) -> Array:
    return np.exp(-((X[:, None] - X) ** 2).sum(axis=2) / 2)


def _points(pick: Pick, t: int, n: int) -> Array:
    """Draw a t x n matrix of standard normal entries, sometimes rounded away from 0 to halves.

    Each column has its own random stream, so that shrinking t or n leaves the other entries as they
    were.
    """
    is_round = pick(0, 2) == 0
    seed = pick(0, _LARGEST_SEED)
    X = np.column_stack([np.random.default_rng([seed, i]).standard_normal(t) for i in range(n)])
    if is_round:
        return np.copysign(np.ceil(2 * np.abs(X)) / 2, X)
    return X


def _flawed(pick: Pick, X: Array, flaws: Flaws) -> Array:
    t, n = X.shape
    if "repeated points" in flaws:
        X = X[[(j + pick(0, 1)) % ((t + 1) // 2) for j in range(t)]]
    if "collinear points" in flaws:
        X = np.outer(X[:, 0], np.sign(X[0]))
    if "a point at the origin" in flaws:
        X = X * (np.arange(t) != pick(0, t - 1))[:, None] + 0.0  # adding 0 clears negative zeros
    if "mixed units" in flaws:
        X = X * [10.0 ** pick(-3, 3) for _ in range(n)]
    if "X = 0" in flaws:
        X = np.zeros((t, n))
    return X


def _labels(pick: Pick, t: int, m: int, flaws: Flaws) -> Array:
    """Draw labels, leaving about 30% of the rows unlabelled.

    At least two classes occur, unless a flaw says otherwise. The third row is usually unlabelled,
    because a small problem with every label is often solved by an N with one block for each label.
    """
    present = max(2, m - 1) if "an absent class" in flaws else m
    y = np.arange(t) % present
    for j in range(2, t):
        unlabelled = pick(0, 4) != 3 if j == 2 else pick(0, 3) == 2
        y[j] = -1 if unlabelled else (j + pick(0, present - 1)) % present
    if "one class" in flaws:
        y[y > 0] = 0
    if "one label" in flaws:
        y[1:] = -1
    y = np.where(y < 0, -1, (y + pick(0, m - 1)) % m)
    return np.roll(y, pick(0, t - 1))


def _row_weights(pick: Pick, count: int, kept: int, extreme: bool) -> Array:
    """Draw `count` weights, which are whole numbers half of the time.

    The weight at `kept` is never 0, so that some label counts.
    """
    whole = pick(0, 1) == 0
    if whole:
        weights = np.array([pick(0 if extreme else 1, 3) for _ in range(count)])
    elif extreme:
        weights = np.array([10 ** (pick(-4, 4) / 2) for _ in range(count)])
    else:
        weights = np.array([2 ** (pick(-2, 3) / 2) for _ in range(count)])
    weights[kept] = weights[kept] or 1
    return weights
