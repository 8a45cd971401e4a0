"""The protocol of the classification tables, the same for every method."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import product
from typing import Any

import numpy as np
from sklearn.preprocessing import normalize

from cvx2.core.errors import InputError
from cvx2.core.inputs import fit_inputs
from cvx2.experiments.splits import SEED, Split, plan_splits
from cvx2.experiments.table import Data, Measurement, Method
from cvx2.numerics.arrays import Array

REVISION = 1  # raise it when a change to the code makes saved cells stale
PREPROCESSING = ("plain", "unit rows", "standardised")

# (rows, class numbers with -1 for unlabelled, **parameters) -> a class number for each row
Labeller = Callable[..., Array]


@dataclass(frozen=True, kw_only=True)
class Learner:
    """A method and its candidates."""

    name: str
    start: Callable[[], Labeller]  # called once for each fold or split, so it may keep warm starts
    usual: Mapping[str, Any]  # the parameters under which preprocessing is chosen
    grid: Mapping[str, Sequence[Any]]  # the values then tried in their place, in all combinations
    priority: int = 0

    def candidates(self) -> list[dict[str, Any]]:
        rows = product(*self.grid.values())
        return [{**self.usual, **dict(zip(self.grid, row, strict=True))} for row in rows]


@dataclass(frozen=True, kw_only=True)
class Protocol:
    """Cross-validate once on a pool, then measure on splits whose test rows lie outside it."""

    size: int  # labelled rows, and as many unlabelled
    n_folds: int = 5
    n_splits: int = 10
    preprocessing: Sequence[str] = PREPROCESSING

    def method(self, learner: Learner) -> Method:
        """The learner as a row of a table."""
        settings = asdict(self) | {"seed": SEED, "revision": REVISION}
        return Method(
            name=learner.name,
            measure=lambda data: self.measure(learner, data),
            settings=settings | {"usual": dict(learner.usual), "grid": dict(learner.grid)},
            priority=learner.priority,
        )

    def measure(self, learner: Learner, data: Data) -> Measurement:
        """The error % on the unlabelled rows of each split."""
        X, y = data["X"], data["y"]
        if y.ndim != 1:
            raise InputError(f"y must hold one class for each row, got shape {y.shape}")
        folds, splits = plan_splits(X, self.size, self.n_folds, self.n_splits)
        search = self._search(learner, X, y, folds)
        best = min(search, key=lambda trial: trial["error"])  # a tie goes to the one tried first
        errors = [_error(learner.start(), X, y, split, **best["settings"]) for split in splits]
        return Measurement(errors, {"chosen": best["settings"], "cross_validation": search})

    def _search(
        self, learner: Learner, X: Array, y: Array, folds: list[Split]
    ) -> list[dict[str, Any]]:
        """First the preprocessing, at the usual parameters; then the grid, under the best."""
        labellers = [learner.start() for _ in folds]

        def trial(settings: dict[str, Any]) -> dict[str, Any]:
            pairs = zip(labellers, folds, strict=True)
            errors = [_error(label, X, y, fold, **settings) for label, fold in pairs]
            return {"settings": settings, "error": round(float(np.mean(errors)), 9)}

        trials = [trial({"preprocessing": name, **learner.usual}) for name in self.preprocessing]
        best = min(trials, key=lambda trial: trial["error"])["settings"]
        others = [best | candidate for candidate in learner.candidates()]
        return trials + [trial(settings) for settings in others if settings != best]


def preprocess(X: Array, name: str) -> Array:
    """Rows with mean 0 and mean squared norm 1, after the named first step."""
    X = normalize(X.astype(float)) if name == "unit rows" else X
    return fit_inputs(X, standardize=name == "standardised", center=True, scale=True)[1]


def _error(
    label: Labeller, X: Array, y: Array, split: Split, *, preprocessing: str, **parameters: Any
) -> float:
    """The one place where held-out labels are read, after the method has answered."""
    classes, codes = np.unique(y[split.labelled], return_inverse=True)
    if len(classes) < 2:
        raise InputError(f"a sample of {len(codes)} rows has one class only; check y")
    Z = preprocess(X[np.concatenate([split.labelled, split.held_out])], preprocessing)
    found = label(Z, np.concatenate([codes, np.full(len(split.held_out), -1)]), **parameters)
    wrong = classes[found[len(codes) :]] != y[split.held_out]
    return 100 * int(wrong.sum()) / len(wrong)
