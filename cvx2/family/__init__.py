"""The sibling models of the talk "Learning with Output Kernels and Latent Kernels".

Each has a problem class, which `solve` and `oracle.solve` both take and certify, and a
scikit-learn estimator.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cvx2.family.clustering import ClusteringProblem
from cvx2.family.least_squares import LeastSquaresProblem
from cvx2.family.manifold import ManifoldProblem
from cvx2.family.multilabel import MultilabelProblem
from cvx2.family.multiple_kernels import MultipleKernelProblem
from cvx2.family.robust import RobustProblem
from cvx2.family.solution import Solution
from cvx2.family.solver import solve
from cvx2.family.supervised import LogisticProblem, MulticlassProblem, SVMProblem

if TYPE_CHECKING:
    from cvx2.family import baselines, oracle
    from cvx2.family.estimators.clustering import ConvexClustering
    from cvx2.family.estimators.least_squares import OutputKernelRidge
    from cvx2.family.estimators.manifold import PartitionEmbedding
    from cvx2.family.estimators.multilabel import OutputKernelClassifier
    from cvx2.family.estimators.multiple_kernels import (
        MultipleKernelClassifier,
        MultipleKernelRegressor,
    )
    from cvx2.family.estimators.robust import RobustRegressor
    from cvx2.family.estimators.supervised import (
        InputKernelSVC,
        KernelLogisticRegression,
        MulticlassSVC,
    )

__all__ = [
    "ClusteringProblem",
    "ConvexClustering",
    "InputKernelSVC",
    "KernelLogisticRegression",
    "LeastSquaresProblem",
    "LogisticProblem",
    "ManifoldProblem",
    "MulticlassProblem",
    "MulticlassSVC",
    "MultilabelProblem",
    "MultipleKernelClassifier",
    "MultipleKernelProblem",
    "MultipleKernelRegressor",
    "OutputKernelClassifier",
    "OutputKernelRidge",
    "PartitionEmbedding",
    "RobustProblem",
    "RobustRegressor",
    "SVMProblem",
    "Solution",
    "baselines",
    "oracle",
    "solve",
]

# Loaded on first use, so that `solve` never pays for CVXPY or scikit-learn.
_ESTIMATORS = {
    "RobustRegressor": "robust",
    "ConvexClustering": "clustering",
    "PartitionEmbedding": "manifold",
    "MultipleKernelClassifier": "multiple_kernels",
    "MultipleKernelRegressor": "multiple_kernels",
    "KernelLogisticRegression": "supervised",
    "MulticlassSVC": "supervised",
    "InputKernelSVC": "supervised",
    "OutputKernelRidge": "least_squares",
    "OutputKernelClassifier": "multilabel",
}


def __getattr__(name: str) -> Any:
    if name in ("baselines", "oracle"):
        return import_module(f"{__name__}.{name}")
    if name in _ESTIMATORS:
        return getattr(import_module(f"{__name__}.estimators.{_ESTIMATORS[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
