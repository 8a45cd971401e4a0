"""What the siblings' oracle adapters share."""

from functools import cached_property
from types import ModuleType
from typing import Any, TypeVar

from cvx2.core.backend import import_reference
from cvx2.core.oracle import Oracle
from cvx2.core.problem import KernelProblem
from cvx2.numerics.arrays import Array
from cvx2.numerics.factors import Factor, factor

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
        """Weights on R's columns, less the row that stands in if it has none, as public."""
        return self.factor.to_public(W[: self.factor.R.shape[1]])
