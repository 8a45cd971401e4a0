"""The sentences in which the playground reports a result."""

from decimal import ROUND_CEILING, ROUND_FLOOR, Context

import numpy as np

from cvx2.core.solution import Solution
from cvx2.core.status import Status
from cvx2.numerics.ball import Bracket

_DIGITS = 4


def coloured(words: str, colour: str) -> str:
    return f'<b style="color: {colour}">{words}</b>'


def rounded_down(value: float) -> str:
    """A lower bound is rounded down, so that the number shown is still a bound."""
    return f"{Context(_DIGITS, ROUND_FLOOR).create_decimal(value):f}"


def rounded_up(value: float) -> str:
    return f"{Context(_DIGITS, ROUND_CEILING).create_decimal(value):f}"


def bracket(lower: float, upper: float) -> str:
    """A clause that gives both bounds, and the gap to two significant digits."""
    gap = 100 * Bracket(lower, upper).gap
    percent = np.format_float_positional(gap, precision=2, fractional=False, trim="-")
    return (
        f"the optimum is proved to lie between {rounded_down(lower)} and {rounded_up(upper)}, "
        f"a gap of {percent}%"
    )


def certificate(subject: str, solution: Solution) -> str:
    """Say what was proved for the subject, and say so if the solver stopped early."""
    proved = f"For {subject}, {bracket(solution.lower_bound, solution.objective)}."
    if solution.status is Status.OPTIMAL:
        return proved
    if solution.status is Status.TIME_LIMIT:
        return f"{proved} <b>The solver ran out of time.</b>"
    return f"{proved} <b>The solver could not narrow the gap further.</b>"
