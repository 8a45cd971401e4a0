"""Convex two-layer modeling: globally optimal training, with a certificate."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cvx2.errors import InputError, NotCertifiedWarning, SizeError
from cvx2.problem import Problem
from cvx2.solution import Solution
from cvx2.status import Progress, Status

if TYPE_CHECKING:
    from cvx2 import fast, oracle
    from cvx2.checking import check
    from cvx2.estimators import CVX2Classifier, CVX2ClassifierCV, LOC2Classifier

__version__ = "0.1.0"
__all__ = [
    "CVX2Classifier",
    "CVX2ClassifierCV",
    "InputError",
    "LOC2Classifier",
    "NotCertifiedWarning",
    "Problem",
    "Progress",
    "SizeError",
    "Solution",
    "Status",
    "check",
    "fast",
    "oracle",
]

# Loaded on first use, so that the fast path never pays for CVXPY or scikit-learn.
_SUBMODULES = {
    "baselines",
    "certificate",
    "checking",
    "estimators",
    "exchange",
    "family",
    "fast",
    "oracle",
    "plots",
    "rounding",
    "testing",
}
_HOMES = {
    "check": "checking",
    "CVX2Classifier": "estimators",
    "CVX2ClassifierCV": "estimators",
    "LOC2Classifier": "estimators",
}


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"cvx2.{name}")
    if name in _HOMES:
        return getattr(import_module(f"cvx2.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'cvx2' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
