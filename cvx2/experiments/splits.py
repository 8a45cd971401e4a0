"""Which rows a method may see. Nothing here looks at a label."""

from typing import NamedTuple

import numpy as np

from cvx2.core.errors import InputError
from cvx2.numerics.arrays import Array

SEED = 2013


class Split(NamedTuple):
    """Row numbers. A method gets the features of all parts and the labels of the first."""

    labelled: Array
    held_out: Array
    unscored: Array = np.empty(0, int)


def plan_splits(
    X: Array, size: int, n_folds: int, n_splits: int, whole: bool = False
) -> tuple[list[Split], list[Split]]:
    """The folds that choose parameters, and the splits that are reported.

    Repeated rows count once. The pool is `n_folds * size` rows, or half of all if that is less.
    A fold holds out its share of the pool and labels `size` of the pool's other rows. A split
    labels `size` rows of the pool and holds out `size` rows from outside it. With `whole`, it
    holds out all of those, and every other row is there too, unlabelled and unscored.
    """
    first_seen: dict[bytes, int] = {}
    for number, row in enumerate(X):
        first_seen.setdefault((row + 0).tobytes(), number)  # adding 0 turns -0.0 into 0.0
    least = 2 * -(-size * n_folds // (n_folds - 1))
    if len(first_seen) < least:
        raise InputError(
            f"{size}/{size} splits need at least {least} distinct rows, and the data set has "
            f"{len(first_seen)}"
        )
    rng = np.random.default_rng([SEED, size])
    rows = rng.permutation(list(first_seen.values()))
    pool, outside = np.split(rows, [min(n_folds * size, len(rows) // 2)])

    def draw(among: Array) -> Array:
        return rng.permutation(among)[:size]

    folds = [Split(draw(np.setdiff1d(pool, part)), part) for part in np.array_split(pool, n_folds)]
    splits = [Split(draw(pool), outside if whole else draw(outside)) for _ in range(n_splits)]

    def completed(split: Split) -> Split:
        return (
            split._replace(unscored=np.setdiff1d(rows, np.concatenate(split))) if whole else split
        )

    return list(map(completed, folds)), list(map(completed, splits))
