"""Multi-label classification for a general solver."""

from typing import Any

from cvx2.core.oracle import oracle_of
from cvx2.family.adapter import FactorOracle, reference
from cvx2.family.multilabel.problem import MultilabelProblem
from cvx2.family.output_kernels import output_kernel_from
from cvx2.numerics.arrays import Array


@oracle_of(MultilabelProblem)
class MultilabelOracle(FactorOracle[MultilabelProblem]):
    def state(self) -> Any:
        forms, eta = reference("multilabel"), output_kernel_from(self.problem.output_kernel)
        data = self.factor.R, self.problem.Y, self.problem.alpha
        return forms.csrl(*data) if eta.linear else forms.lmk(*data, eta)

    def read(self, solved: Any) -> tuple[Array, Array]:
        Y, atoms = self.problem.Y, self.problem.atoms
        if self.problem.output_kernel == "linear":
            margins = solved["W"] - solved["u"][:, None]  # which is A(I + 11')
            A = margins - margins.sum(axis=1, keepdims=True) / (Y.shape[1] + 1)
            return self.public(A), Y * solved["on"] - (1 - Y) * solved["off"]
        S = reference("multilabel").stacked(Y)
        D = solved["D"] @ (S @ (1 - atoms).T + (1 - S) @ atoms.T == 0)  # equal rows are one atom
        return self.public(self.factor.R.T @ D / self.problem.alpha), D
