"""For each problem: its statement in `reference.family`, and where the witnesses are in it."""

from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from cvx2.arrays import Array
from cvx2.backend import import_reference
from cvx2.family.base import KernelProblem
from cvx2.family.clustering import ClusteringDual, ClusteringProblem, Factors
from cvx2.family.least_squares import LeastSquaresProblem
from cvx2.family.manifold import ManifoldProblem
from cvx2.family.multilabel import MultilabelProblem
from cvx2.family.multiple_kernels import Combination, MultipleKernelProblem
from cvx2.family.robust import RobustDual, RobustProblem
from cvx2.family.supervised import LogisticProblem, MulticlassProblem, SVMProblem
from cvx2.numerics.factors import Factor, factor, kernel_factor
from cvx2.numerics.spectral import psd_factor


class Oracle(NamedTuple):
    state: Callable[[Any], Any]  # from a problem to a Statement
    read: Callable[[Any, Any], tuple[Any, Any]]  # from both, once solved, to (primal, dual)
    max_points: int
    max_points_scs: int


def _reference(name: str) -> ModuleType:
    return import_reference(f"family.{name}")


def _factor(problem: KernelProblem) -> Factor:
    return factor(problem.data, problem.alpha)


def _output_factor(problem: LeastSquaresProblem) -> Array:
    Q = problem.outputs_kernel
    return np.eye(len(problem.outputs)) if Q is None else kernel_factor(Q.matrix)[0]


def _state_robust(problem: RobustProblem) -> Any:
    K = problem.K if problem.X is None else problem.X @ problem.X.T
    return _reference("robust").relaxation(K, problem.y, problem.alpha)


def _read_robust(problem: RobustProblem, solved: Any) -> tuple[Any, Any]:
    return solved["M"], RobustDual(2 * solved["schur"][-1, :-1], solved["sums"])


def _public(problem: KernelProblem, W: Array) -> Array:
    """Weights on the factor's columns, less the row that stands in if it has none, as public."""
    return _factor(problem).to_public(W[: _factor(problem).R.shape[1]])


def _state_multilabel(problem: MultilabelProblem) -> Any:
    reference, data = _reference("multilabel"), (_factor(problem).R, problem.Y, problem.alpha)
    return reference.csrl(*data) if problem._eta.linear else reference.lmk(*data, problem._eta)


def _read_multilabel(problem: MultilabelProblem, solved: Any) -> tuple[Any, Any]:
    Y = problem.Y
    if problem._eta.linear:
        margins = solved["W"] - solved["u"][:, None]  # which is A(I + 11')
        A = margins - margins.sum(axis=1, keepdims=True) / (Y.shape[1] + 1)
        return _public(problem, A), Y * solved["on"] - (1 - Y) * solved["off"]
    S, atoms = _reference("multilabel").stacked(Y), problem.atoms
    D = solved["D"] @ (S @ (1 - atoms).T + (1 - S) @ atoms.T == 0)  # equal rows are one atom
    return _public(problem, _factor(problem).R.T @ D / problem.alpha), D


def _state_least_squares(problem: LeastSquaresProblem) -> Any:
    Y = problem.targets @ _output_factor(problem)
    return _reference("least_squares").primal(_factor(problem).R, Y, problem.alpha)


def _read_least_squares(problem: LeastSquaresProblem, solved: Any) -> tuple[Any, Any]:
    R, G = _factor(problem).R, _output_factor(problem)
    W = solved["W"][: R.shape[1], : G.shape[1]] @ np.linalg.pinv(G)
    return _public(problem, W), problem.targets - R @ W


def _state_svm(problem: SVMProblem) -> Any:
    return _reference("supervised").svm(_factor(problem).R, problem.y, problem.alpha)


def _read_svm(problem: SVMProblem, solved: Any) -> tuple[Any, Any]:
    return _public(problem, solved["w"][:, None]), (problem.y * solved["b"])[:, None]


def _state_classes(problem: MulticlassProblem | LogisticProblem) -> Any:
    loss = "logistic" if isinstance(problem, LogisticProblem) else "hinge"
    return _reference("supervised").multiclass(_factor(problem).R, problem.Y, problem.alpha, loss)


def _read_multiclass(problem: MulticlassProblem, solved: Any) -> tuple[Any, Any]:
    return _public(problem, solved["W"]), problem.Y - solved["P"]


def _read_logistic(problem: LogisticProblem, solved: Any) -> tuple[Any, Any]:
    R = _factor(problem).R
    return _public(problem, solved["W"]), problem.Y - softmax(R @ solved["W"][: R.shape[1]], axis=1)


def _state_kernels(problem: MultipleKernelProblem) -> Any:
    settings = problem.loss, problem.beta, problem.gamma
    return _reference("multiple_kernels").primal(problem.kernels, problem.y, *settings)


def _read_kernels(problem: MultipleKernelProblem, solved: Any) -> tuple[Any, Any]:
    """Of the coefficients that give the solver's own f, take those nearest to its multiplier."""
    mu, f, dual = solved["mu"].clip(0, 1), solved["f"], solved["c"]
    if not np.isfinite(f).all():
        return None, None
    K, c = np.tensordot(mu, problem.kernels, 1), dual / problem.beta
    options = [Combination(mu, c + np.linalg.lstsq(K, f - K @ c, cut)[0]) for cut in (1e-6, 1e-12)]
    return min(Combination(mu, c), *options, key=problem._objective), dual


def _state_manifold(problem: ManifoldProblem) -> Any:
    return _reference("manifold").relaxation(problem.t, problem.edges, problem.d, problem.alpha)


def _read_manifold(problem: ManifoldProblem, solved: Any) -> tuple[Any, Any]:
    return solved["G"], solved["z"]


def _state_clustering(problem: ClusteringProblem) -> Any:
    settings = problem.alpha, problem.lo, problem.hi, problem.loss
    return _reference("clustering").relaxation(_factor(problem).R, *settings)


def _read_clustering(problem: ClusteringProblem, solved: Any) -> tuple[Any, Any]:
    t, G = problem.t, solved["G"]
    if not np.isfinite(G).all():
        return None, None
    root, E = psd_factor(G), np.zeros((t, t))
    E[np.triu_indices(t, 1)] = solved["E"] / 2
    dual = ClusteringDual(solved["O"], E + E.T, solved["w"], -solved["y"])
    return Factors(root[:t], _public(problem, root[t:])), dual


ORACLES: dict[type, Oracle] = {
    RobustProblem: Oracle(_state_robust, _read_robust, 60, 150),
    MultilabelProblem: Oracle(_state_multilabel, _read_multilabel, 100, 200),
    LeastSquaresProblem: Oracle(_state_least_squares, _read_least_squares, 500, 500),
    SVMProblem: Oracle(_state_svm, _read_svm, 2000, 2000),
    MulticlassProblem: Oracle(_state_classes, _read_multiclass, 500, 500),
    LogisticProblem: Oracle(_state_classes, _read_logistic, 500, 500),
    MultipleKernelProblem: Oracle(_state_kernels, _read_kernels, 500, 500),
    ManifoldProblem: Oracle(_state_manifold, _read_manifold, 70, 200),
    ClusteringProblem: Oracle(_state_clustering, _read_clustering, 40, 100),
}
