"""How sigma follows the bounds.

The Lagrangian's value at an iterate lies between the two bounds, and cuts the gap in two. The upper
part comes from violated margins, which a larger sigma shrinks. The lower part comes from noise in
the multipliers, which a smaller sigma shrinks. So sigma moves to help the larger part.
"""

from typing import NamedTuple

from cvx2.fast import settings


class GapParts(NamedTuple):
    """The width of a bracket, on either side of the Lagrangian's value."""

    lower: float  # that value less the lower bound
    upper: float  # the upper bound less that value

    @property
    def is_upper_behind(self) -> bool:
        """Whether the upper part is the larger, so that a new lower bound would be wasted work."""
        return 0 < self.lower < self.upper


def sigma_factor(best: GapParts, own: GapParts, last_lower: float, allowed: float) -> float:
    """The factor for sigma, after a round in which a lower bound was computed.

    `best` refers to the best bounds so far, and `own` to this round's. `last_lower` is what
    `best.lower` was the time before, and `allowed` is the width at which the solve would end.
    """
    lower_is_slow = best.lower >= settings.FALLING * last_lower
    if lower_is_slow and best.upper < min(allowed, best.lower):  # the upper bound is good enough
        return 1 / settings.MIDDLE_CHANGE
    if lower_is_slow and best.upper < settings.FAR_AHEAD * best.lower:
        return 1 / settings.SMALL_CHANGE
    if own.upper <= own.lower:
        return 1.0
    if own.upper > settings.FAR_BEHIND * own.lower:
        return settings.LARGE_CHANGE
    return settings.SMALL_CHANGE
