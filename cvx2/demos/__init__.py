"""Short, seeded demonstrations. Each makes one claim, checks it and draws a figure.

A demo is a module of this package, named as in DEMOS with "_" for "-", with a function
`run(*, seed=0, ...) -> Demonstration` that takes any of PARAMETERS.
"""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from inspect import signature
from numbers import Integral
from typing import Any

from cvx2.core.errors import InputError
from cvx2.core.validation import choice
from cvx2.demos.base import Check, Demonstration
from cvx2.numerics.threads import one_thread

__all__ = ["DEMOS", "Check", "Demonstration", "parameters", "run"]

DEMOS = {
    "boxes": "a chequerboard of nine boxes, on which local search fails",
    "xor": "four squares in two classes (exclusive or), which no line separates",
    "interval": "one class between two parts of the other",
    "rings": "one class around the other",
    "lemmas": "both sides of each lemma, then (2) >= (20)",
    "local-minima": "50 local searches against the certified bound",
    "convergence": "the bounds of both methods closing on the oracle's value",
    "boosting": "N, its rank and both bounds as columns are added, also as a GIF",
    "digits": "handwritten digits, their latent kernel and their prototypes",
    "robust": "regression that ignores outliers",
    "multilabel": "multi-label classification",
    "manifold": "manifold learning",
    "clustering": "clustering",
}
PARAMETERS = ("size", "noise", "alpha", "beta", "k", "seed", "solver")
_SHAPES = ("xor", "boxes", "interval", "rings")


def _function(name: str) -> Callable[..., Demonstration]:
    if choice("the demo", name, tuple(DEMOS)) in _SHAPES:
        return partial(import_module("cvx2.demos.regions").run, name)
    return import_module(f"cvx2.demos.{name.replace('-', '_')}").run


def parameters(name: str) -> dict[str, Any]:
    """What a demo takes, with the defaults."""
    return {key: item.default for key, item in signature(_function(name)).parameters.items()}


def run(name: str, **settings: Any) -> Demonstration:
    """Run one demo, with any of its `parameters` changed."""
    known = parameters(name)
    if unknown := sorted(settings.keys() - known.keys()):
        raise InputError(f"the demo {name} takes {', '.join(known)}; got {', '.join(unknown)}")
    seed = settings.get("seed", 0)
    if not isinstance(seed, Integral) or not 0 <= int(seed) < 2**32:
        raise InputError(f"seed must be a whole number from 0 to 2^32 - 1, got {seed!r}")
    with one_thread():
        return _function(name)(**settings)
