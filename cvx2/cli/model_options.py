"""The flags of `cvx2 fit` that describe the model, and the estimator that they ask for."""

import argparse
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from sklearn.base import clone

from cvx2.core import limits
from cvx2.core.errors import InputError
from cvx2.estimators import CVX2Classifier, CVX2ClassifierCV, CVX2Regressor
from cvx2.estimators.latent import TOL
from cvx2.estimators.two_layer import ALPHA
from cvx2.numerics.arrays import Array
from cvx2.tables.cells import key
from cvx2.tables.table import listed
from cvx2.two_layer.losses import class_losses

Model: TypeAlias = CVX2Classifier | CVX2ClassifierCV | CVX2Regressor

_KERNELS = ("auto", "linear", "rbf", "laplacian", "poly")
_SMOOTHNESS = (0.0, 0.3, 3.0)  # what --cv chooses from, if some rows have no label
# The time for the last solve after a signal. A supervisor that sends SIGTERM commonly waits ten
# seconds before it kills the process.
_LAST_SECONDS = 2.0
_STANDARDIZE = {"auto": "auto", "each": True, "together": False}  # for each --scale


def _kernel(args: argparse.Namespace) -> str:
    if args.kernel is not None:
        return str(args.kernel)
    weights = (args.alpha, args.beta, args.gamma, args.smoothness)
    return "auto" if weights.count(None) == len(weights) and not args.regress else "linear"


def _may_hold_rows(args: argparse.Namespace) -> bool:
    """Whether the model may hold training rows.

    It may if it is not saved, or if the user has asked for one that needs them.
    """
    needed = _kernel(args) not in ("auto", "linear") or bool(args.smoothness)
    return args.model is None or bool(args.keep_rows) or needed


def _searches(args: argparse.Namespace) -> bool:
    """Whether --cv also chooses alpha and the smoothness, as well as measuring the error."""
    return args.cv is not None and _kernel(args) != "auto" and not args.regress


def _may_smooth(args: argparse.Namespace) -> bool:
    if args.smoothness is None:
        return _searches(args) and _may_hold_rows(args)
    return bool(args.smoothness)


class Need(NamedTuple):
    """A condition without which a flag has no effect, and the error's text if it fails."""

    holds: Callable[[argparse.Namespace], bool]
    otherwise: str


_CLASSES = Need(lambda args: not args.regress, "is for classes, and cannot go with --regress")
_NAMED_KERNEL = Need(
    lambda args: not (args.regress and args.kernel == "auto"), f"auto {_CLASSES.otherwise}"
)
_WIDTH = Need(
    lambda args: args.kernel in ("rbf", "laplacian", "poly"),
    "needs --kernel rbf, laplacian or poly",
)
_POLY = Need(lambda args: args.kernel == "poly", "needs --kernel poly")
_MODEL = Need(lambda args: args.model is not None, "needs --model")
_FOLDS = Need(lambda args: args.cv is not None, "needs --cv")
_GRAPH = Need(_may_smooth, "needs a --smoothness above 0")


class Flag(NamedTuple):
    """One flag. Its value is None unless it is given, so that the estimator's default applies."""

    name: str
    help: str
    parsing: dict[str, Any]  # for argparse
    needs: Sequence[Need] = ()
    is_parameter: bool = True  # its value goes to the estimator's parameter of the same name

    @property
    def attribute(self) -> str:
        return self.name.removeprefix("--").replace("-", "_")


_REAL = {"type": float}
_COUNT = {"type": int, "metavar": "N"}
_SWITCH = {"action": "store_true", "default": None}

FLAGS = (
    Flag(
        "--kernel",
        "the input kernel. auto chooses one by its error on held-out rows (default: auto, or "
        "linear if any of --regress, --alpha, --beta, --gamma and --smoothness is given)",
        {"choices": _KERNELS},
        [_NAMED_KERNEL],
    ),
    Flag(
        "--keep-rows",
        "allow the saved model to hold training rows, which every kernel but the linear one "
        "needs (default: it holds none, unless you name such a kernel or a smoothness)",
        _SWITCH,
        [_MODEL],
        is_parameter=False,
    ),
    Flag(
        "--kernel-gamma",
        "the factor g of the rbf, laplacian or poly kernel, as in exp(-g |x - z|^2). A larger g "
        "makes rbf and laplacian narrower (default: set from the variance of the data)",
        _REAL,
        [_WIDTH],
    ),
    Flag("--degree", "the degree of the poly kernel (default: 3)", _COUNT, [_POLY]),
    Flag(
        "--alpha",
        "the penalty on the first layer's weights (default: chosen along with an automatic "
        f"kernel, or by --cv, and otherwise {ALPHA:g}; with --regress, 1)",
        _REAL,
    ),
    Flag(
        "--beta",
        "the penalty on the second layer's weights (default: 1; with --regress, 0.1)",
        _REAL,
    ),
    Flag(
        "--gamma",
        "the weight of the second layer against the first (default: the largest of 1, 3 alpha "
        "and the smoothness; with --regress, 10)",
        _REAL,
    ),
    Flag(
        "--loss",
        "the second layer's loss. softmax also adds a column to the output, with the probability "
        "of the predicted class (default: hinge)",
        {"choices": class_losses()},
        [_CLASSES],
    ),
    Flag(
        "--sample-weight",
        "the column that says how much each row counts in training. It is not used as a feature "
        "(default: every row counts the same)",
        {"metavar": "COLUMN"},
        is_parameter=False,
    ),
    Flag(
        "--class-weight",
        "how much one class counts in training, as LABEL=WEIGHT. May be repeated. The word "
        "'balanced' makes rare classes count as much as common ones (default: 1 for each class)",
        {"action": "append", "metavar": "WEIGHT"},
        [_CLASSES],
        is_parameter=False,
    ),
    Flag(
        "--smoothness",
        "how strongly neighbouring rows are pulled towards the same label; try 0.3 (default: 0, "
        "but --cv may choose another value if some rows have no label)",
        _REAL,
        [_CLASSES],
    ),
    Flag(
        "--n-neighbors",
        "the number of neighbours that each row has for --smoothness (default: 7)",
        _COUNT,
        [_CLASSES, _GRAPH],
    ),
    Flag(
        "--tol",
        f"stop training when the certified relative gap is at most this (default: {TOL:g})",
        _REAL,
    ),
    Flag(
        "--time-limit",
        "stop each solve after this time, and use its best result. A run with --cv makes many "
        "solves (default: no limit)",
        _REAL | {"metavar": "SECONDS"},
    ),
    Flag(
        "--max-labelled",
        "train on a random sample of at most N labelled rows (default: use them all, and refuse "
        f"a table that has more than {limits.LABELLED_ROWS})",
        _COUNT,
        is_parameter=False,
    ),
    Flag(
        "--max-unlabelled",
        "train on a random sample of at most N unlabelled rows. Every row still gets a "
        f"prediction (default: {limits.UNLABELLED_ROWS}, or {limits.GRAPH_ROWS} with the "
        "automatic kernel)",
        _COUNT,
        [_CLASSES],
    ),
    Flag(
        "--jobs",
        "the number of folds of --cv to run at once, or -1 for one on each core (default: 1)",
        _COUNT,
        [_FOLDS],
        is_parameter=False,
    ),
    Flag(
        "--seed",
        "the random seed for sampling rows, making folds and training (default: %(default)s)",
        _COUNT | {"default": 0},
        is_parameter=False,
    ),
    Flag(
        "--verbose",
        "print the lower and upper bounds after each iteration",
        _SWITCH,
        is_parameter=False,
    ),
)


def add_model_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("training")
    for flag in FLAGS:
        group.add_argument(flag.name, help=flag.help, **flag.parsing)


def require_effect(args: argparse.Namespace) -> None:
    """Refuse a flag that would change nothing, or whose value cannot be used."""
    for flag in FLAGS:
        for need in flag.needs:
            if getattr(args, flag.attribute) is not None and not need.holds(args):
                raise InputError(f"{flag.name} {need.otherwise}; leave it out, or change that")
    if not 0 <= args.seed < 2**32 or args.jobs == 0:
        raise InputError("--seed must be from 0 to 2^32 - 1, and --jobs must not be 0")


def estimator_for(
    args: argparse.Namespace, classes: list[str], y: Array, tests: list[Array]
) -> Model:
    """Build the estimator that the flags ask for.

    `y` holds real targets, or positions in `classes`. `tests` has the held-out rows of each fold.
    """
    given = {flag.attribute: getattr(args, flag.attribute) for flag in FLAGS if flag.is_parameter}
    options = {name: value for name, value in given.items() if value is not None}
    options |= {
        "kernel": _kernel(args),
        "keep_rows": _may_hold_rows(args),
        "standardize": _STANDARDIZE[args.scale],
        "max_labelled": None,
        "random_state": args.seed,
    }
    if args.regress:
        return CVX2Regressor(**options)
    options |= {
        "class_weight": _class_weight(args.class_weight, classes, args.keep),
        "unlabelled": -1,
        "verbose": bool(args.verbose),
    }
    if not _searches(args):
        return CVX2Classifier(**options)
    if args.alpha is not None:
        options["alphas"] = [options.pop("alpha")]
    partly = (y < 0).any() and args.max_unlabelled != 0
    if args.smoothness is None and _may_smooth(args) and (partly or args.n_neighbors is not None):
        options["smoothness"] = _SMOOTHNESS
    folds = [(np.setdiff1d(np.flatnonzero(y >= 0), test), test) for test in tests]
    return CVX2ClassifierCV(cv=folds, n_jobs=args.jobs, **options)


def without_search(estimator: Model) -> CVX2Classifier | CVX2Regressor:
    """Make an unfitted copy of the estimator that does not search for its weights.

    If the estimator searches, the copy has the weights that its finished folds chose. If none has
    finished, it has the usual alpha and the least smoothness among the candidates.
    """
    if not isinstance(estimator, CVX2ClassifierCV):
        return clone(estimator)  # type: ignore[no-any-return]
    given = estimator.get_params()
    model = CVX2Classifier(**{n: given[n] for n in CVX2Classifier().get_params() if n in given})
    usual = min(estimator.alphas, key=lambda alpha: abs(math.log(alpha / ALPHA)))
    model.alpha = getattr(estimator, "alpha_", usual)
    model.smoothness = getattr(estimator, "smoothness_", float(np.min(estimator.smoothness)))
    return model


def stand_in(estimator: Model) -> CVX2Classifier | CVX2Regressor:
    """Make a substitute for an estimator whose fit was stopped before it had any model.

    The substitute makes one short solve, with the best weights that are known so far.
    """
    model = without_search(estimator)
    model.time_limit = min(_LAST_SECONDS, estimator.time_limit or _LAST_SECONDS)
    return model


def _class_weight(given: list[str] | None, classes: list[str], keep: str | None) -> Any:
    if given is None:
        return None
    if given == ["balanced"]:
        return "balanced"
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
