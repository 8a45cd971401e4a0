"""How often a model is right, as `cvx2 predict` reports it if the new table has labels."""

from collections.abc import Sequence

import numpy as np

from cvx2.core.errors import InputError, warn
from cvx2.estimators.model_file import ModelFile
from cvx2.numerics.arrays import Array
from cvx2.tables.cells import MISSING, key, other_boolean, tidy
from cvx2.tables.parsing import numbers_in
from cvx2.tables.table import Table, listed


def against_numbers(
    table: Table, model: ModelFile, predicted: Array, decimal: str | None
) -> dict[str, str]:
    """The error on the rows that have a target, if the table has the model's target column."""
    if model.label is None or (j := table.find(model.label.name)) is None:
        return {}
    missing = [*model.missing, *filter(None, [model.label.marker])]
    try:
        errors = numbers_in(table, j, missing, decimal, model.schema.marks(table)) - predicted
    except InputError as error:  # the predictions do not depend on that column
        warn(f"the error is not measured: {error}")
        return {}
    count = np.isfinite(errors).sum()
    if not count:
        return {}
    note = f"on {count} rows; too low if it was trained on any of them"
    return {"root mean square error": f"{np.sqrt(np.nanmean(errors**2)):.4g} ({note})"}


def against_labels(table: Table, model: ModelFile, predicted: Array) -> dict[str, str]:
    """The accuracy on the rows that have a label, if the table has the model's label column."""
    if model.label is None or (j := table.find(model.label.name)) is None:
        return {}
    keep = model.label.keep
    cells = table.text(j).tolist()
    names = [str(name) for name in model.classes]
    position = {other_boolean(key(name)): code for code, name in enumerate(names)}
    position |= dict.fromkeys([*MISSING, key(model.label.marker or "", keep)], -1)
    position |= {key(name, keep): code for code, name in enumerate(names)}
    exact = {name: code for code, name in enumerate(names)}
    new = len(names)
    lookup = {c: position.get(key(c, keep), position.get(key(c), new)) for c in set(cells)}
    lookup |= {c: exact[tidy(c)] for c in lookup if tidy(c) in exact}
    truth = np.array([lookup[cell] for cell in cells])
    sizes = np.bincount(truth[truth >= 0], minlength=new + 1)
    count = sizes.sum()
    if not count:
        return {}
    hits = np.bincount(truth[truth == predicted], minlength=new)
    note = f"{hits.sum()} of the {count} labelled rows"
    if sizes[new]:
        note += f", of which {sizes[new]} have a label that the model does not know"
    note += "; too high if it was trained on any of them"
    accuracy = f"{100 * hits.sum() / count:.1f}% ({note})"
    return {"accuracy": accuracy, "recall": recall(names, hits, sizes[:new])}


def recall(names: Sequence[str], hits: Array, sizes: Array) -> str:
    """For each class, the number of its rows that were predicted correctly, and its size."""
    shown = [(name, hit, size) for name, hit, size in zip(names, hits, sizes, strict=True) if size]
    return ", ".join(f"{listed([name])} {hit}/{size}" for name, hit, size in shown)
