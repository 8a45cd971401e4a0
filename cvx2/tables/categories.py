"""Columns of words: which spellings are one value, and each cell's number among the values."""

import warnings
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from cvx2.core.cells import MISSING, key, tidy
from cvx2.estimators.model_file import Column
from cvx2.numerics.arrays import Array
from cvx2.tables.table import Table, listed


def spellings(cells: Counter[str], keep: str | None) -> dict[str, list[str]]:
    """The ways in which each value is written, the commonest first."""
    found: dict[str, Counter[str]] = {}
    for cell, count in cells.items():
        found.setdefault(key(cell, keep), Counter())[tidy(cell)] += count
    return {name: [text for text, _ in spelt.most_common()] for name, spelt in found.items()}


def merges(what: str, values: Iterable[list[str]]) -> list[str]:
    """A note on the values that have several spellings, if there are any."""
    merged = [spelt for spelt in values if len(spelt) > 1]
    if not merged:
        return []
    by_case = all(len({text.casefold() for text in spelt}) == 1 for spelt in merged)
    shown = [f"{listed(list(map(repr, rest)), 3)} read as {first!r}" for first, *rest in merged[:4]]
    more = f" and {len(merged) - 4} more" * (len(merged) > 4)
    flag = "--keep-case" if by_case else "--exact-spelling"
    return [f"{what} {', '.join(shown)}{more} ({flag} keeps them apart)"]


def category_codes(table: Table, j: int, column: Column, missing: Sequence[str]) -> Array:
    """Each cell's position among the column's categories, or a negative number if it has none."""
    position = {name: n for n, name in enumerate(column.categories or ())}
    absent, cells = MISSING | set(map(key, missing)), table.cells[:, j].tolist()
    lookup = {
        cell: position.get(key(cell, column.keep), -1 if key(cell) in absent else -2)
        for cell in set(cells)
    }
    codes = np.array([lookup[cell] for cell in cells])
    if (new := codes == -2).any():
        warnings.warn(
            f"{table.at(int(new.argmax()), j)} was not seen in training; it counts as "
            f"missing, as do all {new.sum()} such cells of the column",
            stacklevel=2,
        )
    return codes
