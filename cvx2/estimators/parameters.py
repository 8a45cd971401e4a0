"""Groups of parameters that estimators share. `CVX2Classifier` documents them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeVar, dataclass_transform

from cvx2.core.inputs import KernelName

Kind = TypeVar("Kind", bound=type)


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(field,))
def parameters(kind: Kind) -> Kind:
    """Give an estimator scikit-learn's kind of `__init__`, from its fields and its bases'."""
    dataclass(kind, kw_only=True, eq=False, repr=False, match_args=False)
    return kind


@parameters
class KernelChoice:
    kernel: KernelName = "linear"
    kernel_gamma: float | str = "scale"
    degree: int = 3
    coef0: float = 1.0
    standardize: bool | str = "auto"
    use_columns: Sequence[str] = ()


@parameters
class FeatureSpace:
    center: bool = True
    scale: bool = True
    constant: bool = True
