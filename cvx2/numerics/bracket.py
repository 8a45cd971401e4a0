"""A pair of bounds, and their gap."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Bracket:
    """Proved bounds on an optimal value. `floor` guards the gap where that value can be 0."""

    lower: float
    upper: float
    floor: float = 0.0

    @property
    def gap(self) -> float:
        """(upper - lower) / max(|upper|, floor)."""
        width, scale = self.upper - self.lower, max(abs(self.upper), self.floor)
        if width <= 0:
            return 0.0
        return width / scale if 0 < scale < math.inf else math.inf
