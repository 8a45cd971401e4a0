"""The options of `cvx2 fit` that describe the model, and the estimator that they ask for."""

import argparse
import math
from typing import Any, TypeAlias

import numpy as np

from cvx2.core import limits
from cvx2.core.errors import InputError, SizeError
from cvx2.core.validation import positive_integer
from cvx2.estimators import CVX2Classifier, CVX2ClassifierCV
from cvx2.estimators.folds import sampled_labels
from cvx2.estimators.latent import TOL
from cvx2.estimators.two_layer import suitable_gamma
from cvx2.numerics.arrays import Array
from cvx2.tables.cells import key
from cvx2.tables.table import listed
from cvx2.two_layer.losses import CLASS_LOSSES

_KERNELS = ("auto", "linear", "rbf", "laplacian", "poly")
_SMOOTHNESS = (0.0, 0.3, 3.0)  # what --cv chooses from, if some rows have no label
_LAST_SECONDS = 2.0  # a supervisor that sends SIGTERM commonly waits ten
_SHARED = ("degree", "loss", "n_neighbors", "tol", "time_limit", "verbose")
STANDARDIZE = {"auto": "auto", "each": True, "together": False}  # for each --scale
Classifier: TypeAlias = CVX2Classifier | CVX2ClassifierCV


def add_model_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("training").add_argument
    add("--kernel", choices=_KERNELS, help="default: auto, or linear if a weight is named")
    add("--keep-rows", action="store_true", help="let --model hold rows, as most kernels need")
    add("--kernel-gamma", type=float, help="for rbf and poly (default: from the data)")
    add("--degree", type=int, default=3, help="for poly (default: 3)")
    add("--alpha", type=float, help="first-layer regularisation (default: 0.1, or chosen)")
    add("--beta", type=float, help="second-layer regularisation (default: 1)")
    add("--gamma", type=float, help="second layer's weight (default: max(1, 3 alpha, smoothness))")
    add("--loss", choices=CLASS_LOSSES, default="hinge", help="softmax adds a confidence column")
    add("--sample-weight", metavar="COLUMN", help="the column that says how much each row counts")
    classes = "how much a class counts, as LABEL=WEIGHT (may be repeated), or balanced"
    add("--class-weight", action="append", default=[], metavar="WEIGHT", help=classes)
    add("--smoothness", type=float, help="pulls near rows to one label; try 0.3 (default: 0)")
    add("--n-neighbors", type=int, default=7, metavar="N", help="rows that are near (default: 7)")
    add("--tol", type=float, default=TOL, help="certified relative gap (default: %(default)g)")
    add("--time-limit", type=float, metavar="SECONDS", help="for each solve")
    add("--max-labelled", type=int, metavar="N", help="train on at most N labelled rows")
    usual = f"default: {limits.UNLABELLED_ROWS}, or {limits.GRAPH_ROWS} for the automatic kernel"
    add("--max-unlabelled", type=int, metavar="N", help=f"use at most N other rows ({usual})")
    add("--jobs", type=int, metavar="N", help="folds to run at once; -1 is one for each core")
    add("--seed", type=int, default=0)
    add("--verbose", action="store_true", help="print the bounds as they close")


def estimator_for(
    args: argparse.Namespace, classes: list[str], folds: list[Any], partly: bool
) -> Classifier:
    """For labels given as class numbers. `partly` says that some rows have none."""
    named = (args.alpha, args.gamma, args.smoothness, args.kernel_gamma, args.beta)
    kernel = args.kernel or ("auto" if named.count(None) == len(named) else "linear")
    rows_allowed = args.model is None or args.keep_rows or kernel not in ("auto", "linear")
    options: dict[str, Any] = {name: getattr(args, name) for name in _SHARED} | {
        "kernel": kernel,
        "keep_rows": rows_allowed,
        "beta": 1.0 if args.beta is None else args.beta,
        "max_unlabelled": "auto" if args.max_unlabelled is None else args.max_unlabelled,
        "kernel_gamma": "scale" if args.kernel_gamma is None else args.kernel_gamma,
        "class_weight": _class_weight(args.class_weight, classes, args.keep),
        "smoothness": args.smoothness or 0.0,
        "standardize": STANDARDIZE[args.scale],
        "unlabelled": -1,
        "max_labelled": None,
        "random_state": args.seed,
    }
    if not folds or kernel == "auto":
        alpha = CVX2Classifier().alpha if args.alpha is None else args.alpha
        gamma = suitable_gamma(alpha, options["smoothness"]) if args.gamma is None else args.gamma
        return CVX2Classifier(alpha=alpha, gamma=gamma, **options)
    if args.alpha is not None:
        options["alphas"] = [args.alpha]
    if args.smoothness is None and partly and rows_allowed:
        options["smoothness"] = _SMOOTHNESS
    gamma = "auto" if args.gamma is None else args.gamma
    return CVX2ClassifierCV(cv=folds, gamma=gamma, n_jobs=args.jobs, **options)


def within_limit(codes: Array, args: argparse.Namespace) -> Array:
    """The class numbers, with those hidden that --max-labelled has no room for."""
    count, limit = int((codes >= 0).sum()), args.max_labelled
    if limit is None and count > limits.LABELLED_ROWS:
        raise SizeError(
            f"{count} labelled rows are past the limit of {limits.LABELLED_ROWS}, and time grows "
            "faster than their square; pass --max-labelled 1000 to train on a sample of them "
            "(every row still gets a prediction), or a larger number if you can wait"
        )
    if limit is None or count <= positive_integer("--max-labelled", limit):
        return codes
    if limit <= codes.max():
        raise InputError(f"--max-labelled must be at least the {codes.max() + 1} classes")
    return sampled_labels(codes, limit, args.seed)


def stand_in(search: Classifier) -> CVX2Classifier:
    """For a fit that ended with no point: a short solve, at what any finished folds chose."""
    model, given = CVX2Classifier(), search.get_params()
    model.set_params(**{name: given[name] for name in model.get_params().keys() & given.keys()})
    usual = min(given.get("alphas", [model.alpha]), key=lambda a: abs(math.log(a / model.alpha)))
    alpha = getattr(search, "alpha_", usual)
    smoothness = getattr(search, "smoothness_", float(np.min(search.smoothness)))
    gamma = suitable_gamma(alpha, smoothness) if search.gamma == "auto" else search.gamma
    limit = min(_LAST_SECONDS, search.time_limit or _LAST_SECONDS)
    return model.set_params(alpha=alpha, smoothness=smoothness, gamma=gamma, time_limit=limit)


def _class_weight(given: list[str], classes: list[str], keep: str | None) -> Any:
    if given in ([], ["balanced"]):
        return given[0] if given else None
    codes = {key(name, keep): code for code, name in enumerate(classes)}
    weights = {}
    for item in given:
        label, _, number = item.rpartition("=")
        try:
            weights[codes[key(label, keep)]] = float(number)
        except (KeyError, ValueError) as error:
            raise InputError(
                f"--class-weight {item!r} is not LABEL=WEIGHT, as in '{classes[0]}=2.5', or "
                f"'balanced' alone; the labels are {listed(classes)}"
            ) from error
    return weights
