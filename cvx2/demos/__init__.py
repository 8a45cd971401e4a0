"""Short, seeded demonstrations. Each makes one claim, checks it and draws a figure."""

from numbers import Integral
from pkgutil import resolve_name
from typing import Any

import numpy as np

from cvx2.core.errors import InputError, SizeError
from cvx2.core.validation import choice, positive_number
from cvx2.demos.base import Check, Demonstration, Settings
from cvx2.numerics.threads import one_thread

#: The name of each demo, with a line that says what it shows.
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
    "cigars": "the auto-encoder finds two parallel groups that k-means cuts across",
    "direction": "the regressor learns a hidden direction in ten dimensions",
    "cut": "the label cut proves a network best among all widths",
    "softmax": "50 local searches of a softmax network against the certified bound",
    "pairs": "a few pairs, marked together or apart, change the hidden units",
    "robust": "regression that ignores outliers",
    "multilabel": "multi-label classification",
    "manifold": "manifold learning",
    "clustering": "clustering",
}
_TWO_LAYERS = {"noise": 0.04, "alpha": 0.1, "beta": 1.0, "k": 1}
_SOLVED = _TWO_LAYERS | {"solver": "auto"}
# For each demo: its function, its least, default and greatest size, and the defaults of its other
# parameters.
_PARTS: dict[str, tuple[str, tuple[int, int, int], dict[str, Any]]] = {
    **dict.fromkeys(
        ("xor", "boxes", "interval", "rings"), ("regions:run", (8, 144, 2000), _SOLVED)
    ),
    "lemmas": ("networks:lemmas", (2, 5, 8), _SOLVED | {"k": 2}),
    "local-minima": ("networks:local_minima", (4, 40, 500), _SOLVED),
    "convergence": ("methods:convergence", (2, 12, 60), _SOLVED | {"solver": "both"}),
    "boosting": ("methods:boosting", (9, 27, 60), _TWO_LAYERS),
    "digits": ("digits:run", (20, 200, 600), _SOLVED | {"noise": 0.0}),
    "cigars": ("squared:cigars", (20, 120, 1000), {"noise": 0.25, "alpha": 0.1}),
    "direction": ("squared:direction", (20, 100, 1000), {"noise": 0.1, "alpha": 1.0}),
    "cut": ("networks:cut", (6, 24, 178), {"noise": 0.0, "alpha": 0.5, "beta": 0.3}),
    "softmax": (
        "latent:softmax_network",
        (8, 40, 200),
        {"noise": 0.04, "alpha": 0.01, "beta": 1.0},
    ),
    "pairs": ("latent:pairs", (4, 32, 200), {"noise": 0.08, "alpha": 0.1}),
    "robust": ("siblings:robust", (20, 60, 300), {"noise": 0.2, "alpha": 0.02}),
    "multilabel": ("siblings:multilabel", (10, 200, 2000), {"noise": 0.02, "alpha": 0.1}),
    "manifold": ("siblings:manifold", (20, 200, 600), {"noise": 0.0, "alpha": 1e-4}),
    "clustering": ("siblings:clustering", (4, 60, 300), {"noise": 0.06, "alpha": 0.1}),
}


def parameters(name: str) -> dict[str, Any]:
    """Return the parameters that a demo takes, with their defaults.

    Parameters
    ----------
    name : str
        The demo's name, which is a key of `DEMOS`.

    Returns
    -------
    dict
        The default of each keyword that `run` takes for this demo.
    """
    _, sizes, others = _PARTS[choice("the demo", name, tuple(DEMOS))]
    return {"size": sizes[1], **others, "seed": 0}


def run(name: str, **changes: Any) -> Demonstration:
    """Run one demo.

    Parameters
    ----------
    name : str
        The demo's name, which is a key of `DEMOS`.
    changes : keyword arguments
        New values for any of the demo's parameters, which `parameters` lists. Every demo takes
        `size` (the number of points), `noise` (its standard deviation), `alpha` and `seed`. Some
        also take `beta`, `k` and `solver`.

    Returns
    -------
    Demonstration
        The demo's claim, its checks and its figure.
    """
    known = parameters(name)
    unknown = sorted(changes.keys() - known.keys())
    if unknown:
        raise InputError(f"the demo {name} takes {', '.join(known)}; got {', '.join(unknown)}")
    given = Settings(name, **known | changes)
    function, (least, _, most), _ = _PARTS[name]
    if not isinstance(given.seed, Integral) or not 0 <= given.seed < 2**32:
        raise InputError(f"seed must be a whole number from 0 to 2^32 - 1, got {given.seed!r}")
    size = given.size
    if not isinstance(size, Integral) or not least <= size <= most:
        kind = SizeError if isinstance(size, Integral) and size > most else InputError
        raise kind(f"size must be a whole number from {least} to {most} here, got {size!r}")
    if given.noise != 0:
        positive_number("noise, unless it is 0,", given.noise)
    with one_thread():
        return resolve_name(f"cvx2.demos.{function}")(given, np.random.default_rng(given.seed))
