"""The supervised classifiers for a general solver."""

from typing import Any

from scipy.special import softmax

from cvx2.core.oracle import oracle_of
from cvx2.family.adapter import FactorOracle, reference
from cvx2.family.supervised.problem import ClassProblem, SVMProblem
from cvx2.numerics.arrays import Array
from cvx2.two_layer.losses import Hinge


@oracle_of(SVMProblem)
class SVMOracle(FactorOracle[SVMProblem]):
    def state(self) -> Any:
        return reference("supervised").svm(self.factor.R, self.problem.y, self.problem.alpha)

    def read(self, solved: Any) -> tuple[Array, Array]:
        return self.public(solved["w"][:, None]), (self.problem.y * solved["b"])[:, None]


@oracle_of(ClassProblem)
class ClassOracle(FactorOracle[ClassProblem]):
    def state(self) -> Any:
        problem, R = self.problem, self.factor.R
        return reference("supervised").multiclass(R, problem.Y, problem.alpha, problem.loss.name)

    def read(self, solved: Any) -> tuple[Array, Array]:
        R, W = self.factor.R, solved["W"]
        hinge = isinstance(self.problem.loss, Hinge)
        P = solved["P"] if hinge else softmax(R @ W[: R.shape[1]], axis=1)
        return self.public(W), self.problem.Y - P
