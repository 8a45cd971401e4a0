"""All that it takes to open what earlier releases pickled.

cvx2 itself never loads a pickle, but that is how scikit-learn's users keep an estimator.
"""

import sys
from functools import partial
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

# Of what a problem or an estimator pickles. Releases up to bf8c3a9 wrote none, and 9fda357 wrote 1.
STATE_VERSION = 2

# The classes that released pickles name in a place that they have left. Each row has the module
# that a pickle names, the module that has the classes now, and their names.
_MOVED = [
    ("family.clustering", "family.clustering.problem", "ClusteringProblem ClusteringDual Factors"),
    ("family.least_squares", "family.least_squares.problem", "LeastSquaresProblem"),
    ("family.manifold", "family.manifold.problem", "ManifoldProblem"),
    ("family.multilabel", "family.multilabel.problem", "MultilabelProblem"),
    ("family.multiple_kernels", "family.multiple_kernels.problem", "MultipleKernelProblem"),
    ("family.multiple_kernels", "family.multiple_kernels.problem", "Combination"),
    ("family.robust", "family.robust.problem", "RobustProblem RobustDual"),
    ("family.supervised", "family.supervised.problem", "SVMProblem MulticlassProblem"),
    ("family.supervised", "family.supervised.problem", "LogisticProblem"),
    ("family.estimators.clustering", "family", "ConvexClustering"),
    ("family.estimators.least_squares", "family", "OutputKernelRidge"),
    ("family.estimators.manifold", "family", "PartitionEmbedding"),
    ("family.estimators.multilabel", "family", "OutputKernelClassifier"),
    ("family.estimators.multiple_kernels", "family", "MultipleKernelClassifier"),
    ("family.estimators.multiple_kernels", "family", "MultipleKernelRegressor"),
    ("family.estimators.robust", "family", "RobustRegressor"),
    ("family.estimators.supervised", "family", "InputKernelSVC MulticlassSVC"),
    ("family.estimators.supervised", "family", "KernelLogisticRegression"),
    ("family.multilabel.baselines", "family.baselines", "M3LClassifier PairRankClassifier"),
    ("family.multilabel.baselines", "family.baselines", "OneAgainstRestSVM"),
    ("family.solution", "core.solution", "Solution"),
    ("kernels", "core.inputs", "Inputs"),
    ("numerics.bracket", "numerics.ball", "Bracket"),
    ("problem", "two_layer.problem", "Problem"),
    ("solution", "core.solution", "Solution"),
    ("status", "core.status", "Bracket Progress Status"),
    ("two_layer.witness", "two_layer.terms", "Primal Dual"),
    ("witness", "two_layer.terms", "Primal Dual"),
]
_HOMES = {
    (f"cvx2.{old}", name): f"cvx2.{new}:{name}"
    for old, new, names in _MOVED
    for name in names.split()
}
# These were caches, which a problem no longer holds.
_HOMES["cvx2.family.robust", "_Scaled"] = "cvx2.released:Dropped"
for _kind in ("Dense", "Given", "Kernel", "Sparse"):
    _HOMES["cvx2.features", f"{_kind}Features"] = "cvx2.released:Dropped"

# Of those modules, these still exist as packages. The others are made when a pickle asks for one.
_SIBLINGS = "clustering least_squares manifold multilabel multiple_kernels robust supervised"
_PACKAGES = {f"cvx2.family.{name}" for name in _SIBLINGS.split()}
_GONE = {module for module, _ in _HOMES} - _PACKAGES | {"cvx2.family.estimators"}

_DROPPED = ("_features", "_shared", "_scaled", "_simplices", "_connectivity", "_G", "_C", "_T")
# What estimators have come to hold since, with the values under which they predict as they did.
_ADDED = {"_shift": 0.0, "_unit": 1.0, "_smoothness": 0.0, "_means": None, "_label": None}


class Dropped:
    """Stands in for a cache that a problem no longer holds."""

    def __init__(self, *_: object) -> None:
        pass


def _moved(module: str, name: str) -> Any:
    if (module, name) not in _HOMES:
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    return resolve_name(_HOMES[module, name])


class _GoneModules(MetaPathFinder, Loader):
    def find_spec(self, name: str, *_: object, **__: object) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=True) if name in _GONE else None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = partial(_moved, module.__name__)


def install() -> None:
    """Let `pickle` find each class under the name that it was stored with."""
    sys.meta_path.append(_GoneModules())
    for name in _PACKAGES:
        vars(import_module(name))["__getattr__"] = partial(_moved, name)


def estimator_state(state: dict[str, Any]) -> dict[str, Any]:
    """A pickled estimator's attributes, as they are today."""
    version = state.pop("_state_version", 0)
    if version < 1 and any(name.endswith("_") for name in state):
        state = _with_added_attributes(state)
    if version < 2:
        state = _with_automatic_defaults(state)
    return state


def _with_automatic_defaults(state: dict[str, Any]) -> dict[str, Any]:
    """Up to version 1, a default could not be told from the same value given by the user."""
    new = dict(state)
    chooses_kernel = isinstance(state.get("kernel"), str) and state["kernel"] == "auto"
    if chooses_kernel and state.get("alpha") == 0.1:
        new["alpha"] = "auto"
    if chooses_kernel and state.get("gamma") == 1 and "alphas" not in state:
        new["gamma"] = "auto"
    # True was the classifiers' default, and False the auto-encoder's. A classifier heeded False
    # only in its choice of a kernel.
    if "max_rows" in state:
        asked = state.get("keep_rows")
    else:
        asked = chooses_kernel and not state.get("keep_rows")
    if "keep_rows" in state and not asked:
        new["keep_rows"] = "auto"
    return new


def _with_added_attributes(state: dict[str, Any]) -> dict[str, Any]:
    new = _ADDED | {"_fitted": "transduction_" in state or "coef_" in state} | state
    if "_predictor" not in state and {"solution_", "transduction_"} <= state.keys():
        predictor = resolve_name("cvx2.two_layer.prediction:Predictor")
        new["_predictor"] = predictor(state["_inputs"], state["solution_"].primal)
    return new


def problem_state(model: str, state: dict[str, Any]) -> dict[str, Any]:
    """A pickled problem's attributes, as they are today. Only release 5e842e2's have no `data`."""
    if state.pop("_state_version", None) or "data" in state or not {"X", "K"} <= state.keys():
        return state
    data = import_module("cvx2.numerics.data")
    new = {name: value for name, value in state.items() if name not in _DROPPED}
    if new["K"] is not None:
        validated = resolve_name("cvx2.core.validation:validated_kernel")
        new["K"] = validated("the kernel K", new["K"], lenient=True)
    new["data"] = data.Features(new["X"]) if new["K"] is None else data.Kernel(new["K"])
    new["t"] = new["data"].t
    if "_G" in state:
        new["outputs_kernel"] = data.Kernel(state["_G"] @ state["_G"].T)
    if model == "svm":
        new["signs"] = state["_C"]
    elif model == "multilabel":
        new |= {"signs": state["_C"], "output_kernel": new.pop("_eta").name}
    elif model == "least-squares":  # it kept the output kernel's matrix, but not its name
        linear = state["_T"] is state["Y"]
        new |= {"targets": state["_T"], "output_kernel": "linear" if linear else Dropped}
    elif model in ("multiclass", "logistic"):
        new["y"] = state["Y"] @ state["classes"]
    elif model == "manifold":
        new["join"] = True
    elif model == "clustering":
        new["balance"] = state["hi"] * state["n_clusters"] / state["t"] - 1
    return new
