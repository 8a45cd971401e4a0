"""The protocol of the classification tables, the same for every method."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from sklearn.preprocessing import normalize

from cvx2.core.errors import InputError
from cvx2.core.inputs import fit_inputs
from cvx2.experiments.table import SEED, Data, Measurement, Method
from cvx2.numerics.arrays import Array

REVISION = 2  # raise it when a change to the code makes saved cells stale
PREPROCESSING = ("plain", "unit rows", "standardised")

# (rows, class numbers with -1 for unlabelled, **parameters) -> a class number for each row
Labeller = Callable[..., Array]


class Split(NamedTuple):
    """The row numbers of one split. A method sees every row, but only the labels of `labelled`."""

    labelled: Array
    held_out: Array
    unscored: Array = np.empty(0, int)


def plan_splits(
    X: Array, size: int, n_folds: int, n_splits: int, whole: bool = False
) -> tuple[list[Split], list[Split]]:
    """Return the folds that choose parameters, and the splits whose errors are reported.

    Repeated rows count once. A pool of `n_folds * size` rows is set aside, or half of all rows if
    that is less. Each fold holds out its share of the pool, and labels `size` of the pool's other
    rows. Each split labels `size` rows of the pool, and holds out `size` rows from outside it.

    With `whole`, a split holds out all of the rows outside the pool. Every remaining row then also
    takes part in each fold and split, unlabelled and unscored.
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


@dataclass(frozen=True)
class Learner:
    """A method, and the parameter values that cross-validation chooses from."""

    name: str
    start: Callable[[], Labeller]  # called once for each fold or split, so it may keep warm starts
    usual: Mapping[str, Any]  # the parameters under which preprocessing is chosen
    # Searched one after another, with the other parameters at their best values so far.
    grids: Sequence[Mapping[str, Sequence[Any]]]
    priority: int = 0


@dataclass(frozen=True, kw_only=True)
class Protocol:
    """Cross-validate once on a pool, then measure on splits whose test rows lie outside it."""

    size: int  # the number of labelled rows, and also of unlabelled rows
    whole: bool = False  # whether to use all the remaining rows as unlabelled ones instead
    n_folds: int = 5
    n_splits: int = 10
    preprocessing: Sequence[str] = PREPROCESSING

    def method(self, learner: Learner) -> Method:
        """The learner as a row of a table."""
        settings = asdict(self) | {"seed": SEED, "revision": REVISION}
        return Method(
            name=learner.name,
            measure=lambda data: self.measure(learner, data),
            settings=settings | {"usual": dict(learner.usual), "grids": list(learner.grids)},
            priority=learner.priority,
        )

    def measure(self, learner: Learner, data: Data) -> Measurement:
        """The error % on the unlabelled rows of each split."""
        X = data["X"]
        y = data["y"]
        if y.ndim != 1:
            raise InputError(f"y must hold one class for each row, got shape {y.shape}")
        folds, splits = plan_splits(X, self.size, self.n_folds, self.n_splits, self.whole)
        best, trials = self._search(learner, X, y, folds)
        errors = [_error(learner.start(), X, y, split, **best) for split in splits]
        return Measurement(errors, {"chosen": best, "cross_validation": trials})

    def _search(
        self, learner: Learner, X: Array, y: Array, folds: list[Split]
    ) -> tuple[dict[str, Any], list[dict[str, Any]]]:
        """Return the best settings, and every trial.

        A tie goes to the settings that are the fewest grid steps from the previous best.
        """
        labellers = [learner.start() for _ in folds]
        trials = list[dict[str, Any]]()

        def error(settings: dict[str, Any]) -> float:
            if all(trial["settings"] != settings for trial in trials):
                pairs = zip(labellers, folds, strict=True)
                errors = [_error(label, X, y, fold, **settings) for label, fold in pairs]
                trials.append({"settings": settings, "error": round(float(np.mean(errors)), 9)})
            return next(trial["error"] for trial in trials if trial["settings"] == settings)

        best = {"preprocessing": self.preprocessing[0], **learner.usual}
        for grid in ({"preprocessing": self.preprocessing}, *learner.grids):
            tried = [best | dict(zip(grid, row, strict=True)) for row in product(*grid.values())]
            steps = [
                sum(abs(v.index(s[n]) - v.index(best[n])) for n, v in grid.items()) for s in tried
            ]
            best = tried[np.lexsort((steps, list(map(error, tried))))[0]]
        return best, trials


def preprocess(X: Array, name: str) -> Array:
    """Apply the named preprocessing, then centre the rows and scale to a mean squared norm of 1."""
    X = normalize(X.astype(float)) if name == "unit rows" else X
    return fit_inputs(X, standardize=name == "standardised", center=True, scale=True)[1]


def _error(
    label: Labeller, X: Array, y: Array, split: Split, *, preprocessing: str, **parameters: Any
) -> float:
    """Run the method on one split, and return its error in percent.

    This is the only place that reads held-out labels, and it does so after the method has answered.
    """
    classes, codes = np.unique(y[split.labelled], return_inverse=True)
    if len(classes) < 2:
        raise InputError(f"a sample of {len(codes)} rows has one class only; check y")
    Z = preprocess(X[np.concatenate(split)], preprocessing)
    found = label(Z, np.concatenate([codes, np.full(len(Z) - len(codes), -1)]), **parameters)
    wrong = classes[found[len(codes) :][: len(split.held_out)]] != y[split.held_out]
    return 100 * int(wrong.sum()) / len(wrong)
