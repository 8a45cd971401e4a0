"""The label column: which rows are unlabelled, and which spellings are one class."""

import warnings
from collections import Counter
from dataclasses import dataclass

import numpy as np

from cvx2.core.cells import MISSING, is_number, key, tidy
from cvx2.core.errors import InputError
from cvx2.numerics.arrays import Array
from cvx2.tables.categories import merges, spellings
from cvx2.tables.table import Table, listed

_DOUBTFUL = MISSING - {"", "none", "nil", "missing"}  # those three are common as classes
_FEW_CLASSES = 20


@dataclass(frozen=True, eq=False)
class Targets:
    """The labels of a table."""

    classes: list[str]  # each in its commonest spelling
    codes: Array  # positions in `classes`, and -1 for an unlabelled row
    notes: list[str]
    marker: str | None


def read_targets(table: Table, j: int, marker: str | None, keep: str | None = None) -> Targets:
    """Blank cells are unlabelled, and so are those that equal `marker`."""
    if f"{table.names[j]} (2)" in table.names:
        raise InputError(f"{table.path} has two columns {table.names[j]!r}; rename one")
    cells = table.cells[:, j].tolist()
    counts = Counter(cells)
    _require_header(table, j, counts)
    keys = {cell: key(cell, keep) for cell in counts}
    found, notes = set(keys.values()), []
    if marker is None and table.features is not None and found - {""} == {"-1", "0", "1"}:
        marker = "0"
        notes.append("label 0 means unlabelled, as in SVMlight (--unlabelled '' makes it a class)")
    elif marker is None and table.absent in counts and "" not in found:
        marker = table.absent
        notes.append(f"label {marker} means unlabelled, as in R (--unlabelled '' makes it a class)")
    elif marker is None:
        _question_markers(table, j, keys)
    elif marker and key(marker, keep) not in found:
        warnings.warn(f"no label is {marker!r}, which --unlabelled names", stacklevel=2)
    ordered = sorted(found - {"", key(marker or "", keep)})
    spelt = spellings(counts, keep)
    classes = [spelt[name][0] for name in ordered]
    notes += merges("label", [spelt[name] for name in ordered])
    position = {name: n for n, name in enumerate(ordered)}
    codes = np.array([position.get(keys[cell], -1) for cell in cells])
    _require_classes(table, j, classes, codes)
    return Targets(classes, codes, notes, marker)


def _require_header(table: Table, j: int, counts: Counter[str]) -> None:
    title = table.header[j]
    if table.doubtful_header and (is_number(title) or key(title) in map(key, counts)):
        raise InputError(
            f"{table.path}, row {table.header_row} looks like data ({listed(table.header, 5)}); "
            f"pass --no-header and the label's position, or --header-row {table.header_row} if "
            "these are the columns' names"
        )


def _question_markers(table: Table, j: int, keys: dict[str, str]) -> None:
    """Speak up about a label that looks like a marker, since no flag says what it is."""
    found = set(keys.values())
    for cell, name in keys.items():
        doubtful = name.casefold() in _DOUBTFUL and not (name == "-" and "+" in found)
        if doubtful or (name == "-1" and "" not in found and len(found) > 2):
            place = table.at(int((table.cells[:, j] == cell).argmax()), j)
            advice = f"pass --unlabelled={tidy(cell)!r} if it marks unlabelled rows"
            if doubtful and "" not in found:
                raise InputError(
                    f"{place} may be a class or a missing label; {advice}, "
                    "or --unlabelled='' if it is a class"
                )
            warnings.warn(f"{place} is taken as a class; {advice}", stacklevel=3)


def _require_classes(table: Table, j: int, classes: list[str], codes: Array) -> None:
    column, labelled = f"{table.path}, column {table.names[j]!r}", int((codes >= 0).sum())
    if len(classes) < 2:
        state = f"every label is {classes[0]!r}" if classes else "no row is labelled"
        raise InputError(f"{column}: {state}; label some rows of at least two classes")
    if len(classes) > max(_FEW_CLASSES, labelled / 2):
        raise InputError(
            f"{column}: {len(classes)} different labels in {labelled} rows look like measurements "
            "or names; cvx2 predicts classes, so name another column or group the values"
        )
    sizes = np.bincount(codes[codes >= 0])
    if sizes.min() == 1 and sizes.max() >= 10:
        i = int((codes == sizes.argmin()).argmax())
        warnings.warn(f"{table.at(i, j)} is the only row of its class; a typo?", stacklevel=3)
