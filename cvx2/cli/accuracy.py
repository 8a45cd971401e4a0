"""What `cvx2 fit --cv` and `cvx2 predict` say of how often a model is right."""

import warnings
from collections.abc import Sequence

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.parallel import Parallel, delayed

from cvx2.baselines.library import svm_errors
from cvx2.cli.console import progress
from cvx2.cli.model_options import Classifier
from cvx2.estimators import CVX2ClassifierCV
from cvx2.estimators.model_file import ModelFile
from cvx2.numerics.arrays import Array
from cvx2.numerics.threads import as_finished
from cvx2.tables.cells import MISSING, key, tidy
from cvx2.tables.design import Design
from cvx2.tables.table import Table, listed


def held_out_confusion(
    estimator: Classifier,
    features: Design,
    y: Array,
    weights: Array | None,
    tests: list[Array],
    jobs: int | None,
) -> Array:
    """Counts by true and given class, from a new fit, with all of its choices, for each fold."""
    if isinstance(estimator, CVX2ClassifierCV):  # whose search has counted them
        return estimator.cv_confusion_

    def given(test: Array) -> Array:
        hidden = y.copy()
        hidden[test] = -1
        if len(classes := np.unique(hidden[hidden >= 0])) == 1:
            return np.repeat(classes, len(test))
        quiet = clone(estimator).set_params(verbose=0)
        return quiet.fit(features, hidden, weights).transduction_[test]

    counts = np.zeros((y.max() + 1,) * 2, int)
    results = Parallel(jobs, return_as=as_finished("generator"))(map(delayed(given), tests))
    for test, found in zip(tests, progress(results, len(tests)), strict=True):
        np.add.at(counts, (y[test], found), 1)
    return counts


def cross_validated(
    estimator: Classifier,
    counts: Array,
    features: Design,
    classes: list[str],
    y: Array,
    tests: list[Array],
) -> dict[str, str]:
    """The error beside three simpler models' on the same folds, and each class's recall."""
    labelled = np.flatnonzero(y >= 0)
    tests = [np.searchsorted(labelled, test) for test in tests]
    errors = {"cvx2": 1 - counts.trace() / counts.sum()}
    scaling = {"standardize": estimator.standardize_, "numeric": features.numeric}
    # An SVM that runs out of iterations is judged by its held-out error, like any other.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        errors |= svm_errors(features.X[labelled], y[labelled], tests, **scaling)
    errors["majority class"] = 1 - np.bincount(y[labelled]).max() / len(labelled)
    figures = ", ".join(f"{name} {100 * error:.1f}%" for name, error in errors.items())
    how = (
        "cvx2 chooses anew in each, and each SVM is"
        if estimator.kernel == "auto"
        else "each model is"
    )
    note = f"the same {len(tests)} folds; {how} at its best setting"
    if estimator.solution_.problem.options.keys() & {"sample_weight", "class_weight"}:
        note += "; only cvx2 has the weights"
    recall = _recall(classes, counts.diagonal(), counts.sum(axis=1))
    return {"cross-validated": f"error: {figures} ({note})", "recall": recall}


def against_labels(table: Table, model: ModelFile, predicted: Array) -> dict[str, str]:
    """The accuracy on the rows that have a label, if the table has the model's label column."""
    if model.label is None or (j := table.find(model.label.name)) is None:
        return {}
    keep, cells = model.label.keep, table.text(j).tolist()
    names = [str(name) for name in model.classes]
    position = dict.fromkeys([*MISSING, key(model.label.marker or "", keep)], -1)
    position |= {key(name, keep): code for code, name in enumerate(names)}
    exact, new = {name: code for code, name in enumerate(names)}, len(names)
    lookup = {c: position.get(key(c, keep), position.get(key(c), new)) for c in set(cells)}
    lookup |= {c: exact[tidy(c)] for c in lookup if tidy(c) in exact}
    truth = np.array([lookup[cell] for cell in cells])
    sizes = np.bincount(truth[truth >= 0], minlength=new + 1)
    if not (count := sizes.sum()):
        return {}
    hits = np.bincount(truth[truth == predicted], minlength=new)
    note = f"{hits.sum()} of the {count} labelled rows"
    if sizes[new]:
        note += f", of which {sizes[new]} have a label that the model does not know"
    note += "; too high if it was trained on any of them"
    accuracy = f"{100 * hits.sum() / count:.1f}% ({note})"
    return {"accuracy": accuracy, "recall": _recall(names, hits, sizes[:new])}


def _recall(names: Sequence[str], hits: Array, sizes: Array) -> str:
    shown = [(name, hit, size) for name, hit, size in zip(names, hits, sizes, strict=True) if size]
    return ", ".join(f"{listed([name])} {hit}/{size}" for name, hit, size in shown)
