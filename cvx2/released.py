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

# Modules that pickles name and that are gone, with the module that has their classes now.
_GONE = {
    "family.estimators": "family",
    "family.multilabel.baselines": "family.baselines",
    "family.solution": "core.solution",
    "features": None,
    "kernels": "core.inputs",
    "numerics.bracket": "numerics.ball",
    "problem": "two_layer.problem",
    "solution": "core.solution",
    "status": "core.status",
    "two_layer.witness": "two_layer.terms",
    "witness": "two_layer.terms",
}
# In release 5e842e2, these were modules that held the problems, and their estimators lay apart.
_SIBLINGS = "clustering least_squares manifold multilabel multiple_kernels robust supervised"
_GONE |= {f"family.estimators.{name}": "family" for name in _SIBLINGS.split()}
_CACHES = {"DenseFeatures", "GivenFeatures", "KernelFeatures", "SparseFeatures", "_Scaled"}
_DROPPED = ("_features", "_shared", "_scaled", "_simplices", "_connectivity", "_G", "_C", "_T")
# What estimators have come to hold since, with the values under which they predict as they did.
_ADDED = {"_shift": 0.0, "_unit": 1.0, "_smoothness": 0.0, "_means": None, "_label": None}


class Dropped:
    """Stands in for a cache that a problem no longer holds."""

    def __init__(self, *_: object) -> None:
        pass


def _moved(home: str | None, name: str) -> Any:
    if name in _CACHES:
        return Dropped
    if home is None or not name[0].isupper():
        raise AttributeError(name)
    return resolve_name(f"cvx2.{home}:{name}")


class _GoneModules(MetaPathFinder, Loader):
    def find_spec(self, name: str, *_: object, **__: object) -> ModuleSpec | None:
        gone = name.startswith("cvx2.") and name.removeprefix("cvx2.") in _GONE
        return ModuleSpec(name, self, is_package=True) if gone else None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = partial(_moved, _GONE[module.__name__.removeprefix("cvx2.")])


def install() -> None:
    """Let `pickle` find each class under the name that it was stored with."""
    sys.meta_path.append(_GoneModules())
    for name in _SIBLINGS.split():
        package = import_module(f"cvx2.family.{name}")
        vars(package)["__getattr__"] = partial(_moved, f"family.{name}.problem")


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
