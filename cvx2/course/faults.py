"""What is wrong with an answer, and how a result is compared with the right one."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

Answer = Callable[..., Any]


class Fault(BaseException):
    """Ends the marking, with words for the student.

    It is no `Exception`, so that it passes through an `except Exception` in the student's code.
    """


def same(found: Any, right: Any) -> bool:
    """Whether two results have one shape and, but for rounding, the same values."""
    return np.shape(found) == np.shape(right) and np.allclose(found, right, rtol=1e-6)


def compare(found: Any, right: Any, where: str, slips: Mapping[str, Any]) -> None:
    """Raise a `Fault` unless `found` is right. `slips` maps each hint to the result it explains."""
    if same(found, right):
        return
    if np.shape(found) != np.shape(right):
        words = f"the result is {_kind(found)}, and should be {_kind(right)}"
    elif np.ndim(right) == 0:
        words = f"the result is {float(found):.6g}, and should be {float(right):.6g}"
    else:
        words = "the result is wrong"
    hints = [hint for hint, result in slips.items() if same(found, result)]
    raise Fault("; ".join([f"{where}, {words}", *hints[:1]]))


def _kind(result: Any) -> str:
    return f"an array of shape {np.shape(result)}" if np.ndim(result) else "one number"
