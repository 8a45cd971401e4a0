"""Running a student's answer, and saying how it did."""

from functools import partial
from typing import Any

import numpy as np

from cvx2.core.validation import choice
from cvx2.course.deadline import deadline
from cvx2.course.exercises import EXERCISES
from cvx2.course.faults import Answer, Fault

SECONDS = 3.0  # for one call of an answer; a right one takes about a thousandth of that
_TRIALS = 4  # sets of random inputs, so that a wrong answer cannot pass by luck


def mark(answer: Answer) -> bool:
    """Try an answer to one of the lessons' exercises, and print how it did.

    The function's name says which exercise it answers, and the result says whether it is right.
    An error in the answer is printed and not raised, so that a notebook runs on. An answer that
    runs for over three seconds is stopped.

    Parameters
    ----------
    answer : function
        Your answer, under the name that the lesson gives it.
    """
    name = choice("the function's name", getattr(answer, "__name__", None), tuple(EXERCISES))
    rng = np.random.default_rng(0)
    try:
        for _ in range(_TRIALS):
            EXERCISES[name](partial(_call, answer), rng)
    except (Fault, Exception) as error:  # whatever a student's code raises is a finding
        print(f"{name}: not yet; {_described(error)}")
        return False
    print(f"{name}: right")
    return True


def _call(answer: Answer, *arguments: Any) -> Any:
    """The answer's result. It must leave its arrays alone, since the lessons use them again."""
    given = [each.copy() if isinstance(each, np.ndarray) else each for each in arguments]
    with deadline(SECONDS):
        result = answer(*given)
    if result is None or result is Ellipsis:
        raise Fault("it returns nothing yet")
    for before, after in zip(arguments, given, strict=True):
        if isinstance(before, np.ndarray) and not np.array_equal(before, after):
            raise Fault("it changes an array that it was given; work on a copy")
    return result


def _described(error: BaseException) -> str:
    if isinstance(error, Fault):
        return str(error)
    words = f"{type(error).__name__}: {str(error).strip()}"
    if isinstance(error, ValueError) and ("matmul" in words or "broadcast" in words):
        words += "; two shapes do not fit, so look for a missing transpose or a missing keepdims"
    return words
