"""The siblings' oracles. Each builds a statement from `reference`, and reads its witnesses."""

from functools import cached_property
from types import ModuleType
from typing import Any, TypeVar

import numpy as np
from scipy.special import softmax

from cvx2.core.oracle import BackendError, Oracle, import_reference, solve
from cvx2.core.problem import KernelProblem, is_finite
from cvx2.family.clustering.problem import ClusteringDual, ClusteringProblem, Factors
from cvx2.family.least_squares.problem import LeastSquaresProblem
from cvx2.family.manifold.problem import ManifoldProblem
from cvx2.family.multilabel.problem import MultilabelProblem
from cvx2.family.multiple_kernels.problem import Combination, MultipleKernelProblem
from cvx2.family.output_kernels import output_kernel_from
from cvx2.family.robust.problem import RobustDual, RobustProblem
from cvx2.family.softmax_network.problem import NetworkDual, NetworkSlack, SoftmaxNetworkProblem
from cvx2.family.supervised.problem import ClassProblem, SVMProblem
from cvx2.numerics.arrays import Array, row_dots
from cvx2.numerics.factors import Factor, factor, kernel_factor
from cvx2.numerics.spectral import psd_factor
from cvx2.two_layer.losses import Hinge
from cvx2.two_layer.terms import Primal

__all__ = ["BackendError", "solve"]

KernelProblemT = TypeVar("KernelProblemT", bound=KernelProblem[Any, Any])


def reference(name: str) -> ModuleType:
    """`reference.family.<name>`."""
    return import_reference(f"family.{name}")


class FactorOracle(Oracle[KernelProblemT]):
    """A model that is stated on a factor R of its input kernel."""

    @cached_property
    def factor(self) -> Factor:
        return factor(self.problem.data, self.problem.alpha)

    def public(self, W: Array) -> Array:
        """Turn weights on R's columns into weights on the columns of X or K.

        If R has no columns, the statement has a placeholder row of weights, which is dropped.
        """
        return self.factor.to_public(W[: self.factor.R.shape[1]])


class SVMOracle(FactorOracle[SVMProblem]):
    def state(self) -> Any:
        return reference("supervised").svm(self.factor.R, self.problem.y, self.problem.alpha)

    def read(self, solved: Any) -> tuple[Array, Array]:
        return self.public(solved["w"][:, None]), (self.problem.y * solved["b"])[:, None]


class ClassOracle(FactorOracle[ClassProblem]):
    def state(self) -> Any:
        problem = self.problem
        R = self.factor.R
        loss = "hinge" if isinstance(problem.loss, Hinge) else "logistic"
        return reference("supervised").multiclass(R, problem.Y, problem.alpha, loss)

    def read(self, solved: Any) -> tuple[Array, Array]:
        R = self.factor.R
        W = solved["W"]
        hinge = isinstance(self.problem.loss, Hinge)
        P = solved["P"] if hinge else softmax(R @ W[: R.shape[1]], axis=1)
        return self.public(W), self.problem.Y - P


class LeastSquaresOracle(FactorOracle[LeastSquaresProblem]):
    def state(self) -> Any:
        problem = self.problem
        Q = self.problem.outputs_kernel
        self._G = G = np.eye(len(problem.outputs)) if Q is None else kernel_factor(Q.matrix)[0]
        return reference("least_squares").primal(self.factor.R, problem.targets @ G, problem.alpha)

    def read(self, solved: Any) -> tuple[Array, Array]:
        R = self.factor.R
        G = self._G
        W = solved["W"][: R.shape[1], : G.shape[1]] @ np.linalg.pinv(G)
        return self.public(W), self.problem.targets - R @ W


class MultilabelOracle(FactorOracle[MultilabelProblem]):
    def state(self) -> Any:
        forms = reference("multilabel")
        eta = output_kernel_from(self.problem.output_kernel)
        data = self.factor.R, self.problem.Y, self.problem.alpha
        return forms.csrl(*data) if eta.linear else forms.lmk(*data, eta)

    def read(self, solved: Any) -> tuple[Array, Array]:
        Y = self.problem.Y
        atoms = self.problem.atoms
        if self.problem.output_kernel == "linear":
            margins = solved["W"] - solved["u"][:, None]  # which is A(I + 11')
            A = margins - margins.sum(axis=1, keepdims=True) / (Y.shape[1] + 1)
            return self.public(A), Y * solved["on"] - (1 - Y) * solved["off"]
        S = reference("multilabel").stacked(Y)
        D = solved["D"] @ (S @ (1 - atoms).T + (1 - S) @ atoms.T == 0)  # equal rows are one atom
        return self.public(self.factor.R.T @ D / self.problem.alpha), D


class MultipleKernelOracle(Oracle[MultipleKernelProblem]):
    def state(self) -> Any:
        problem = self.problem
        settings = problem.loss, problem.beta, problem.gamma
        return reference("multiple_kernels").primal(problem.kernels, problem.y, *settings)

    def read(self, solved: Any) -> tuple[Combination | None, Array]:
        """Read the witnesses, and also offer coefficients that reproduce the solver's own f.

        Among such coefficients, those nearest to the solver's multiplier are tried.
        """
        mu = solved["mu"].clip(0, 1)
        f = solved["f"]
        c = solved["c"] / self.problem.beta
        K = np.tensordot(mu, self.problem.kernels, 1)
        if np.isfinite(f).all():
            for cut in (1e-6, 1e-12):
                self.best.offer(Combination(mu, c + np.linalg.lstsq(K, f - K @ c, cut)[0]), None)
        return Combination(mu, c), solved["c"]


class RobustOracle(Oracle[RobustProblem]):
    def state(self) -> Any:
        problem = self.problem
        return reference("robust").relaxation(problem.kernel.mid, problem.y, problem.alpha)

    def read(self, solved: Any) -> tuple[Array, RobustDual]:
        return solved["M"], RobustDual(2 * solved["schur"][-1, :-1], solved["sums"])


class ManifoldOracle(Oracle[ManifoldProblem]):
    def state(self) -> Any:
        problem = self.problem
        return reference("manifold").relaxation(problem.t, problem.edges, problem.d, problem.alpha)

    def read(self, solved: Any) -> tuple[Array, Array]:
        return solved["G"], solved["z"]


class ClusteringOracle(FactorOracle[ClusteringProblem]):
    def state(self) -> Any:
        problem = self.problem
        settings = problem.alpha, problem.lo, problem.hi, problem.loss
        return reference("clustering").relaxation(self.factor.R, *settings)

    def read(self, solved: Any) -> tuple[Factors | None, ClusteringDual | None]:
        t = self.problem.t
        G = solved["G"]
        if not np.isfinite(G).all():
            return None, None
        root = psd_factor(G)
        E = np.zeros((t, t))
        E[np.triu_indices(t, 1)] = solved["E"] / 2
        dual = ClusteringDual(solved["O"], E + E.T, solved["w"], -solved["y"])
        return Factors(root[:t], self.public(root[t:])), dual


class SoftmaxNetworkOracle(FactorOracle[SoftmaxNetworkProblem]):
    def state(self) -> Any:
        problem = self.problem
        weights = problem.alpha, problem.beta, problem.gamma
        statement = reference("softmax_network").relaxation
        return statement(self.factor.R, problem.y, problem.n_classes, *weights)

    def read(self, solved: Any) -> tuple[Primal | None, NetworkDual | None]:
        """The solver's own z is offered here. The z that makes N stationary is often better."""
        problem = self.problem
        t = problem.t
        m = problem.n_classes
        if not np.isfinite(solved["G"]).all():
            return None, None
        root = psd_factor(solved["G"])
        point = problem.feasible(Primal(root[:t], self.public(root[t:-m]), root[-m:]))
        Omega, Q, Lambda, P, z = reference("softmax_network").multipliers(solved, problem.gamma)
        p = np.divide(Q, Omega, out=np.zeros((t, t)), where=Omega > 0)
        dual = NetworkDual(Omega, p, Lambda + problem.terms.Y, P, z)
        if not is_finite(dual):
            return point, None
        self.best.offer(None, dual)
        S = NetworkSlack(problem, dual).formed()[0]
        return point, dual._replace(z=row_dots(S @ point.H, point.H))
