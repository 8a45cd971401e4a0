"""All that is needed to open what release 5e842e2 pickled: where its modules went, and what its
problems held. cvx2 itself never loads a pickle, but that was the way to keep an estimator."""

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from cvx2.core.repair import validated_kernel
from cvx2.numerics.data import Features, Kernel

_SIBLINGS = ("robust", "multilabel", "least_squares", "supervised", "multiple_kernels")
MOVED = {
    "cvx2.errors": "cvx2.core.errors",
    "cvx2.features": __name__,
    "cvx2.kernels": "cvx2.core.inputs",
    "cvx2.problem": "cvx2.two_layer.problem",
    "cvx2.solution": "cvx2.core.solution",
    "cvx2.status": "cvx2.core.status",
    "cvx2.witness": "cvx2.two_layer.witness",
    "cvx2.family.solution": "cvx2.core.solution",
    "cvx2.family.estimators": "cvx2.family",
} | {
    f"cvx2.family.estimators.{name}": f"cvx2.family.{name}.estimator"
    for name in (*_SIBLINGS, "manifold", "clustering")
}
_DROPPED = ("_features", "_shared", "_scaled", "_simplices", "_connectivity", "_G", "_C", "_T")


class Dropped:
    """Stands in for a cache that a problem no longer holds."""

    def __init__(self, *_: object) -> None:
        pass


DenseFeatures = KernelFeatures = SparseFeatures = GivenFeatures = Dropped


class _OldModules(MetaPathFinder, Loader):
    def find_spec(self, name: str, *_: object, **__: object) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=True) if name in MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        home = vars(import_module(MOVED[module.__name__]))
        vars(module).update({name: home[name] for name in home if not name.startswith("_")})


sys.meta_path.append(_OldModules())


def migrated(model: str, state: dict[str, Any]) -> dict[str, Any]:
    """A pickled problem's attributes, as they are today."""
    if "data" in state or not {"X", "K"} <= state.keys():
        return state
    new = {name: value for name, value in state.items() if name not in _DROPPED}
    if new["K"] is not None:
        new["K"] = validated_kernel("the kernel K", new["K"], lenient=True)
    new["data"] = Features(new["X"]) if new["K"] is None else Kernel(new["K"])
    new["t"] = new["data"].t
    if "_G" in state:
        new["outputs_kernel"] = Kernel(state["_G"] @ state["_G"].T)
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
