"""Which of a column's spellings are one value, judged by the labels and the other columns."""

from collections import Counter
from collections.abc import Callable

import numpy as np
from scipy.special import stdtr

from cvx2.numerics.arrays import Array
from cvx2.tables.cells import key, tidy
from cvx2.tables.chance import CHANCE
from cvx2.tables.table import listed

_COMMON = 3  # rows that a spelling needs before it can be told from another


def values_of(cells: Array, keep: str | None, others: Callable[[], Array]) -> dict[str, list[str]]:
    """Group a column's spellings into values, and list each value's commonest spelling first.

    Spellings with the same `key` are merged under that key, unless their rows differ significantly
    in some column of the matrix `others()`. NaN in that matrix is an unknown value. 1,000 is never
    merged with 1.
    """
    groups: dict[str, Counter[str]] = {}
    raw: dict[str, list[str]] = {}
    for cell, count in Counter(cells.tolist()).items():
        groups.setdefault(key(cell, keep), Counter())[tidy(cell)] += count
        raw.setdefault(tidy(cell), []).append(cell)
    found: dict[str, list[str]] = {}
    for name, counts in groups.items():
        spelt = [text for text, _ in counts.most_common()]
        usual = [text for text in spelt if len(spelt) > 1 and counts[text] >= _COMMON]
        common = [np.isin(cells, raw[text]) for text in usual]
        apart = any(_differ(others()[common[0]], others()[rows]) for rows in common[1:])
        if apart or (len(spelt) > 1 and any(text.endswith(",000") for text in spelt)):
            found |= {text: [text] for text in spelt}
        else:
            found[name] = spelt
    return found


def merges(what: str, values: dict[str, list[str]]) -> list[str]:
    """A note on the values that have several spellings, if there are any."""
    merged = [spelt for spelt in values.values() if len(spelt) > 1]
    if not merged:
        return []
    by_case = all(len({text.casefold() for text in spelt}) == 1 for spelt in merged)
    shown = [f"{listed([*map(repr, rest)], 3)} read as {first!r}" for first, *rest in merged[:4]]
    more = f" and {len(merged) - 4} more" if len(merged) > 4 else ""
    flag = "--keep-case" if by_case else "--exact-spelling"
    return [f"{what} {', '.join(shown)}{more} ({flag} keeps them apart)"]


def _differ(A: Array, B: Array) -> bool:
    """Whether some column has another mean in A than in B, by Student's test."""
    with np.errstate(all="ignore"):
        m, n = (np.isfinite(M).sum(axis=0) for M in (A, B))
        a = np.nansum(A, axis=0) / m
        b = np.nansum(B, axis=0) / n
        squares = np.nansum((A - a) ** 2, axis=0) + np.nansum((B - b) ** 2, axis=0)
        # The term (a - b)^2 / 2 acts as half a row from the other group. Without it, a few rows
        # that happen to agree would have no variance, and would count as certain.
        error = np.sqrt((squares + (a - b) ** 2 / 2) / (m + n - 2) * (1 / m + 1 / n))
        return bool((2 * stdtr(m + n - 2, -np.abs(a - b) / error) * A.shape[1] < CHANCE).any())
