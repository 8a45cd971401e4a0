"""A training table's label column."""

from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np

from cvx2.core.errors import InputError
from cvx2.numerics.arrays import Array
from cvx2.tables.cells import MISSING, is_number, key, tidy
from cvx2.tables.spellings import merges, values_of
from cvx2.tables.table import Table, listed

_FEW_CLASSES = 20


class Targets(NamedTuple):
    classes: list[str]  # each in its commonest spelling
    codes: Array  # positions in `classes`, and -1 for an unlabelled row
    marker: str | None


def possible_marker(labels: Collection[str], blanks: bool) -> str | None:
    """Find a label, such as "?", that might mark unlabelled rows rather than be a class.

    "-" is a class beside "+", and so is a plain "none" where blanks mark the unlabelled rows.
    """
    keys = set(map(key, labels))
    words = set(MISSING) - {""}
    if "+" in keys:
        words.discard("-")
    if len(keys) > 2:
        words.add("-1")
    return next((x for x in labels if key(x) in words and not (blanks and x == "none")), None)


def read_targets(
    table: Table, j: int, marker: str | None, keep: str | None, features: Callable[[], Array]
) -> Targets:
    """Read column j as classes. Blank cells are unlabelled, and so are those equal to `marker`."""
    cells = table.text(j)
    values = values_of(cells, keep, features)
    require_title(table, j, key(table.header[j], keep) in values)
    blanks = values.pop("", None) is not None
    first = [spelt[0] for spelt in values.values()]
    if marker is None and table.features is not None and values.keys() == {"-1", "0", "1"}:
        marker = "0"
        table.notes.append("label 0 means unlabelled, as in SVMlight (--unlabelled '' keeps it)")
    elif marker is None and table.absent in first and not blanks:
        marker = table.absent
        table.notes.append(f"label {marker} means unlabelled, as in R (--unlabelled '' keeps it)")
    elif marker is None and (word := possible_marker(first, blanks)):
        raise InputError(
            f"{table.at(list(map(tidy, cells.tolist())).index(word), j)} may be a class or a "
            f"missing label; pass --unlabelled={word!r} if it marks unlabelled rows, or "
            "--unlabelled='' if it is a class"
        )
    kept = sorted(name for name in values if key(name, keep) != key(marker or "", keep))
    if marker and len(kept) == len(values):
        table.notes.append(f"no label is {marker!r}, which --unlabelled names")
    table.notes += merges("label", {name: values[name] for name in kept})
    position = {text: code for code, name in enumerate(kept) for text in values[name]}
    lookup = {cell: position.get(tidy(cell), -1) for cell in set(cells.tolist())}
    codes = np.array([lookup[cell] for cell in cells.tolist()])
    _require_classes(table, j, codes)
    classes = [values[name][0] for name in kept]
    if table.assumed:  # tidying could change a byte that is part of a letter in the real encoding
        written = {tidy(cell): cell.strip(" \t") for cell in reversed(cells.tolist())}
        classes = [name if name.isascii() else written[name] for name in classes]
    return Targets(classes, codes, marker)


def require_title(table: Table, j: int, among_cells: bool = False) -> None:
    """Refuse a label column whose name is repeated, or looks like one of its own cells."""
    if table.find(f"{table.names[j]} (2)") is not None:
        raise InputError(f"{table.path} has two columns {table.names[j]!r}; rename one")
    if table.doubtful_header and (among_cells or is_number(table.header[j])):
        raise InputError(
            f"{table.path}, row {table.header_row} looks like data ({listed(table.header, 5)}); "
            f"pass --no-header and the label's position, or --header-row {table.header_row} if "
            "these are the columns' names"
        )


def _require_classes(table: Table, j: int, codes: Array) -> None:
    column = f"{table.path}, column {table.names[j]!r}"
    sizes = np.bincount(codes[codes >= 0])
    if len(sizes) < 2:
        state = "every label is the same" if len(sizes) else "no row is labelled"
        raise InputError(f"{column}: {state}; label some rows of at least two classes")
    if len(sizes) > max(_FEW_CLASSES, sizes.sum() / 2):
        raise InputError(
            f"{column}: {len(sizes)} different labels in {sizes.sum()} rows look like measurements "
            "or names; cvx2 predicts classes, so name another column or group the values"
        )
    if sizes.min() == 1 and sizes.max() >= 10:
        i = int((codes == sizes.argmin()).argmax())
        table.notes.append(f"{table.at(i, j)} is the only row of its class; a typo?")


def rough_classes(y: Array) -> Array:
    """Turn any kind of target into class numbers, against which columns can be tested.

    If there are several targets, the first is used.
    """
    first = y.reshape(len(y), -1)[:, 0]
    numbers: dict[object, int] = {}
    codes = np.array([numbers.setdefault(value, len(numbers)) for value in first.tolist()])
    if first.dtype.kind in "iuf" and len(numbers) > _FEW_CLASSES and np.isfinite(first).all():
        return quartiles(first)
    return codes


def quartiles(y: Array) -> Array:
    """Bin real targets into up to four classes, against which columns can be tested.

    A NaN gets the class -1.
    """
    known = ~np.isnan(y)
    cuts = np.quantile(y[known], [0.25, 0.5, 0.75])
    # If most targets equal the largest, then so does every cut. Those targets must then go above
    # the cuts, or there would be only one class.
    places = np.searchsorted(cuts, y, "right" if cuts[0] == y[known].max() else "left")
    return np.where(known, places, -1)
