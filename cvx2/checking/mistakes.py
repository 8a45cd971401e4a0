"""The common mistakes in a solver of (20), each with the problem that it solves instead."""

from collections.abc import Callable, Iterable, Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from cvx2.checking.wrong_axis import Axis
from cvx2.core.errors import InputError
from cvx2.numerics.arrays import Array, dense
from cvx2.two_layer.problem import Problem
from cvx2.two_layer.terms import has_target

WEIGHTS = ("alpha", "beta", "gamma")
_FACTORS: dict[str, Callable[[Problem], float]] = {
    "twice": lambda _: 2,
    "half": lambda _: 0.5,
    "k times": lambda p: p.k,
    "1/k of": lambda p: 1 / p.k,
}


class Mistake(NamedTuple):
    """A mistake, described by the changes that make a solver's answer N optimal.

    The claim is that `kernel(problem, N)` is optimal for `problem(problem)`. If `axis` is given,
    that problem also has one layer's max taken over the wrong axis.
    """

    name: str
    text: str  # that claim, in words
    problem: Callable[[Problem], Problem] = lambda problem: problem
    kernel: Callable[[Problem, Array], Array] = lambda _, N: N
    axis: Axis | None = None
    weight: str | None = None  # the weight that the mistake changes, if it changes only one


def scaled(weight: str, words: str, factor: Callable[[Problem], float]) -> Mistake:
    """The mistake in which one weight is multiplied by a factor, which `words` describes."""
    return Mistake(
        f"{weight} off by a factor",
        f"N is optimal for {words} the {weight} given",
        lambda p: p.replace(**{weight: factor(p) * getattr(p, weight)}),
        weight=weight,
    )


def _weights() -> Iterator[Mistake]:
    for weight in WEIGHTS:
        yield from (scaled(weight, words, factor) for words, factor in _FACTORS.items())
    for words in ("twice", "half", "1/k of"):
        yield Mistake(
            "alpha and beta off by a factor",
            f"N is optimal for {words} the alpha and {words} the beta given",
            lambda p, f=_FACTORS[words]: p.replace(alpha=f(p) * p.alpha, beta=f(p) * p.beta),  # type: ignore[misc]
        )
    changes: dict[str, tuple[str, Callable[[Problem], dict[str, Any]]]] = {
        "k ignored": (
            "N/k is optimal for k = 1: k is ignored, except in the diagonal",
            lambda p: {"alpha": p.k * p.alpha, "beta": p.k * p.beta},
        ),
        "k left out of the loss": (
            "N is optimal for k alpha and gamma/k, as if the loss had N in place of N/k",
            lambda p: {"alpha": p.k * p.alpha, "gamma": p.gamma / p.k},
        ),
        "gamma ignored": ("N is optimal for gamma = 1, whatever is given", lambda _: {"gamma": 1}),
        "gamma left off the regulariser": (
            "N is optimal if gamma multiplies the second layer's loss but not its regulariser",
            lambda p: {"beta": p.beta / p.gamma},
        ),
        "gamma left off the loss": (
            "N is optimal if gamma multiplies the second layer's regulariser but not its loss",
            lambda p: {"beta": p.beta * p.gamma, "gamma": 1},
        ),
        "alpha and beta swapped": (
            "N is optimal with alpha and beta swapped",
            lambda p: {"alpha": p.beta, "beta": p.alpha},
        ),
        "losses averaged": (
            "N is optimal if each layer's loss is a mean over its points, and not a sum",
            lambda p: {
                "alpha": p.t * p.alpha,
                "beta": len(p.labelled) * p.beta,
                "gamma": p.t / len(p.labelled) * p.gamma,
            },
        ),
    }
    for name, (text, change) in changes.items():
        yield Mistake(name, text, lambda p, change=change: p.replace(**change(p)))  # type: ignore[misc]


def _labelled_first(problem: Problem) -> Array:
    return np.argsort(~has_target(problem.y), kind="stable")


def _present_classes(problem: Problem) -> Problem:
    present = np.unique(problem.labels[problem.labelled])
    y = np.where(problem.y < 0, -1, np.searchsorted(present, problem.y))
    return problem.replace(y=y, n_classes=max(2, len(present)))


def _without_half(problem: Problem) -> Problem:
    if problem.second_loss.takes_classes:
        raise InputError("the loss is not squared")
    return problem.replace(gamma=2 * problem.gamma, beta=problem.beta / 2)


def _centred(problem: Problem) -> Problem:
    X = problem.X
    return problem if X is None else problem.replace(X=dense(X) - dense(X).mean(axis=0))


def _untransposed(_: Problem, N: Array) -> Array:
    """LL', for the lower triangular L with N = L'L."""
    upper = np.linalg.cholesky(N[::-1, ::-1])[::-1, ::-1]
    return upper.T @ upper


def _off_diagonal(factor: float) -> Callable[[Problem, Array], Array]:
    return lambda p, N: np.where(np.eye(p.t), N, factor * N)


def _of_option(option: str, name: str, text: str, change: Callable[[Any, Problem], Any]) -> Mistake:
    def changed(problem: Problem) -> Problem:
        if option not in problem.options:
            raise InputError(f"the problem has no {option}")
        return problem.replace(**{option: change(problem.options[option], problem)})

    return Mistake(name, f"N is optimal {text}", changed)


def _options() -> Iterator[Mistake]:
    nouns = {"loss": "the softmax is", "affinity": "the prior is"}
    for option in Problem.OPTIONS:
        default = getattr(Problem, option)
        noun = nouns.get(option, "these weights are")
        text = f"with {option} left at {default!r}: {noun} ignored"
        yield _of_option(option, f"{option} ignored", text, lambda *_, d=default: d)  # type: ignore[misc]
    weights: dict[str, Callable[[Array, Problem], Array]] = {
        "squared": lambda w, _: w**2,
        "replaced by their square roots": lambda w, _: w**0.5,
        "scaled to a mean of 1": lambda w, _: w / w.mean(),
        "scaled to a sum of 1": lambda w, _: w / w.sum(),
    }
    for option, (words, change) in product(("sample_weight", "class_weight"), weights.items()):
        yield _of_option(
            option, f"{option} changed", f"with the weights in {option} {words}", change
        )
    priors: dict[str, Callable[[Array, Problem], Array]] = {
        "halved": lambda A, _: A / 2,
        "doubled": lambda A, _: 2 * A,
        "multiplied by k": lambda A, p: p.k * A,
        "multiplied by gamma": lambda A, p: p.gamma * A,
    }
    for words, change in priors.items():
        yield _of_option("affinity", "prior off by a factor", f"with the prior {words}", change)
    signs: dict[str, Callable[[Array, Problem], Array]] = {
        "left out": lambda A, _: dense(A).clip(0),
        "made positive": lambda A, _: abs(A),
    }
    for words, change in signs.items():
        text = f"with the affinity's negative entries {words}"
        yield _of_option("affinity", "signs of the prior lost", text, change)


def of_sibling(weights: Iterable[str]) -> list[Mistake]:
    """The mistakes to try for a sibling: each weight doubled, and each weight halved."""
    return [scaled(w, words, _FACTORS[words]) for w in weights for words in ("twice", "half")]


CATALOGUE = (
    *_weights(),
    *_options(),
    Mistake("N >= 0 dropped", "N is optimal with N >= 0 dropped", lambda p: p.relaxation()),
    Mistake("k ignored", "N is optimal for k = 1: k is ignored", lambda p: p.replace(k=1)),
    Mistake(
        "unlabelled rows dropped",
        "the labelled rows' part of N is optimal with the unlabelled rows dropped",
        lambda p: p.subset(p.labelled),
        lambda p, N: N[np.ix_(p.labelled, p.labelled)] if len(N) == p.t else N,
    ),
    Mistake(
        "unlabelled rows taken to come last",
        "N is optimal if the labels belong to the first rows, and the unlabelled rows come last",
        lambda p: p.replace(y=p.y[_labelled_first(p)]),
    ),
    Mistake(
        "rows left reordered",
        "N is optimal for the points reordered so that the unlabelled rows come last",
        lambda p: p.subset(_labelled_first(p)),
    ),
    Mistake(
        "-1 taken as the last class",
        "N is optimal if the unlabelled rows, marked -1, belong to the last class",
        lambda p: p.replace(y=p.labels % p.n_classes),
    ),
    Mistake(
        "-1 taken as class 0",
        "N is optimal if the unlabelled rows, marked -1, belong to class 0",
        lambda p: p.replace(y=p.labels.clip(0)),
    ),
    Mistake(
        "absent classes forgotten",
        "N is optimal for n_classes = max(y) + 1: absent classes above that are forgotten",
        lambda p: p.replace(n_classes=max(2, p.labels.max() + 1)),
    ),
    Mistake(
        "absent classes forgotten",
        "N is optimal for the classes that occur in y: absent classes are forgotten",
        _present_classes,
    ),
    Mistake(
        "half left off the squared loss",
        "N is optimal if the squared loss lacks its factor of 1/2",
        _without_half,
    ),
    Mistake("X centred", "N is optimal for X with its columns centred", _centred),
    Mistake("N rescaled", "k N is optimal: N is rescaled by 1/k", kernel=lambda p, N: p.k * N),
    Mistake(
        "N rescaled",
        "N is optimal once it is rescaled, by one factor, to have k on its diagonal",
        kernel=lambda p, N: p.k * N / N.diagonal().mean(),
    ),
    *(
        Mistake(
            "N rescaled",
            f"N is optimal once its entries off the diagonal are rescaled by {words}",
            kernel=_off_diagonal(factor),
        )
        for words, factor in (("2", 2), ("1/2", 0.5), ("sqrt(2)", 2**0.5), ("1/sqrt(2)", 0.5**0.5))
    ),
    Mistake(
        "N transposed",
        "N + N' less the diagonal is optimal: only one triangle is filled in",
        kernel=lambda _, N: N + N.T - np.diag(N.diagonal()),
    ),
    Mistake(
        "N transposed",
        "N is L'L where LL' is optimal: a Cholesky factor is transposed",
        kernel=_untransposed,
    ),
    Mistake("N transposed", "NN' is optimal: N is a factor", kernel=lambda _, N: N @ N.T),
    Mistake(
        "N transposed", "N'N is optimal: N is a transposed factor", kernel=lambda _, N: N.T @ N
    ),
    *(
        Mistake(
            "max over the wrong axis",
            f"N is optimal if the {layer} layer's max is over the wrong axis: the points, and not "
            f"the {others}",
            axis=Axis(layer, own_inside),
        )
        for layer, others in (("first", "codes"), ("second", "classes"))
        for own_inside in (False, True)
    ),
)
