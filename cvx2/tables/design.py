"""A training table's labels, and the columns of it that a model uses."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from cvx2.core.errors import InputError
from cvx2.numerics.arrays import Array, Matrix, Sparse, columns_at
from cvx2.tables import roles
from cvx2.tables.cells import MISSING, is_number, key, tidy
from cvx2.tables.roles import BOTH, CATEGORY, NUMBER, merges, values_of
from cvx2.tables.schema import Column, Schema, parse_column, settled
from cvx2.tables.svmlight import COST
from cvx2.tables.table import CONFIDENCE, PREDICTION, TEXT, Table, as_cells, listed

MAX_CATEGORIES = 200  # of one column; the rarer ones count as missing

_FEW_CLASSES = 20


class Choices(NamedTuple):
    """What a user says of a table's columns, as the flags of `cvx2 fit` do."""

    ignore: Sequence[str] = ()
    use: Sequence[str] = ()
    categorical: Sequence[str] = ()
    missing: Sequence[str] = ()
    decimal: str | None = None
    keep: str | None = None


class Design(NamedTuple):
    """A training table's features, and the reason for each column that is left out."""

    schema: Schema
    X: Matrix
    left_out: dict[str, str]

    @property
    def numeric(self) -> Array | None:
        """The mask of the features that are numbers, if the columns have names."""
        return self.schema.numeric if self.schema.columns else None


def design(table: Table, labels: Array, choices: Choices, label: int | None = None) -> Design:
    """Choose a role for each column but `label`. `labels` are class numbers, or -1 for none."""
    if table.features is not None:
        return _sparse_design(table, table.features, choices)
    forced = {table.column(name, "to be used") for name in choices.use}
    given = _given_roles(table, choices, forced)
    found, parsed = {j: given.get(j, NUMBER) for j in range(len(table.names)) if j != label}, {}
    for j in found.keys() - given.keys():
        column = parse_column(table.columns[j], choices.missing)
        if column.missing.all():
            found[j] = "empty"
        elif j in table.nominal:
            found[j] = CATEGORY
        elif column.text.any():
            found[j] = roles.of_words(table.columns[j], column, j in forced)
        if found[j] == NUMBER:
            parsed[j] = column
    numbers = settled(table, dict(sorted(parsed.items())), choices.decimal)

    @cache
    def evidence() -> Array:
        classes = np.where(labels < 0, np.nan, labels == np.unique(labels[labels >= 0])[:, None])
        return np.column_stack([*classes, *numbers.values()])

    columns = []
    for j, name in ((j, table.names[j]) for j in found if found[j] in (NUMBER, CATEGORY)):
        values = numbers.get(j, table.columns[j])
        if j not in forced | given.keys():
            found[j] = _role(table, j, values, labels) or found[j]
        if found[j] in (CATEGORY, BOTH):
            cells = as_cells(values)
            made = _category(table, j, cells, choices, j in given, evidence)
            if len(made.features) > 1 or len(set(map(key, set(cells.tolist())))) > 1:
                columns.append(made)
            else:
                found[j] = "constant"
        if found[j] in (NUMBER, BOTH):
            columns.append(Column(name, fill=float(np.nanmean(values))))
    left_out = {
        table.names[j]: why for j, why in found.items() if why not in (NUMBER, CATEGORY, BOTH)
    }
    if not columns:
        reasons = listed([f"{name} ({why})" for name, why in left_out.items()]) or "nothing"
        raise InputError(f"{table.path} has no column to learn from; left out: {reasons}")
    # In order of name, so that moving a column in the file changes no digit of the result.
    schema = Schema(sorted(columns, key=lambda c: (key(c.name), c.name)), list(choices.missing))
    return Design(schema, schema.features(table, numbers, training=True), left_out)


def _given_roles(table: Table, choices: Choices, forced: set[int]) -> dict[int, str]:
    """The roles that do not depend on a column's cells."""
    ours = [PREDICTION, *[CONFIDENCE] * (PREDICTION in table.names)]
    earlier = re.compile(rf"({'|'.join(ours)})(_\d+)?")
    given = {
        j: "an earlier prediction" for j, n in enumerate(table.names) if earlier.fullmatch(key(n))
    }
    given |= {0: "row names"} if table.row_names else {}
    given = {j: reason for j, reason in given.items() if j not in forced}
    given |= {table.column(name, "--categorical"): CATEGORY for name in choices.categorical}
    return given | {table.column(name, "--ignore"): "--ignore" for name in choices.ignore}


def _role(table: Table, j: int, values: Array, labels: Array) -> str | None:
    """A column's role among the labels, or None for words that may stay a category."""
    if roles.only_where_labelled(values, labels):
        return "constant on the unlabelled rows"
    if values.dtype == TEXT or j in table.nominal:
        return None
    if np.nanmin(values) == np.nanmax(values):
        return "constant"
    cells = table.columns[j]
    padded = cells.dtype == TEXT and (np.strings.startswith(cells, "0") & (values >= 1)).any()
    return roles.of_numbers(table.names[j], bool(padded), values, labels)


def _category(
    table: Table, j: int, cells: Array, choices: Choices, named: bool, evidence: Callable[[], Array]
) -> Column:
    """A word such as NA means no value only if it is the column's one way to say so."""
    name, values = table.names[j], values_of(cells, choices.keep, evidence)
    absent = {value for value in values if key(value) in MISSING}
    words = named and not all(map(str.isdigit, values.keys() - absent))
    if len(absent) > 1 or j in table.nominal or words:
        absent = {""}
    absent |= {key(word, choices.keep) for word in choices.missing}
    table.notes += merges(f"in {name},", {v: values[v] for v in values if v not in absent})
    sizes = Counter(map(tidy, cells.tolist()))
    counts = {value: sum(sizes[text] for text in values[value]) for value in values.keys() - absent}
    ranked = sorted(counts, key=lambda value: (-counts[value], value))
    if not named and len(ranked) > 10 and 2 * len(ranked) > len(cells) and j not in table.nominal:
        raise InputError(
            f"{table.path}, column {name!r} has {len(ranked)} different values in {len(cells)} "
            "rows. Each would be a category that says nothing of any other row; turn text or "
            "dates into numbers first (word counts, say), or insist that they are categories"
        )
    kept = ranked if named else ranked[:MAX_CATEGORIES]
    return Column(name, categories=sorted(kept), keep=choices.keep)


def _sparse_design(table: Table, X: Sparse, choices: Choices) -> Design:
    if set(choices.ignore) - {COST} or choices.use or choices.categorical or choices.missing:
        raise InputError("an svmlight file has no named columns or missing values to choose")
    if COST in table.names and not choices.ignore:
        table.notes.append(f"the costs are not used unless you pass --sample-weight {COST}")
    if not len(indices := np.unique(X.indices[X.data != 0]).astype(np.int64)):
        raise InputError(f"{table.path} has no column to learn from: every value is 0")
    return Design(Schema([], [], indices), columns_at(X, indices), {})


class Targets(NamedTuple):
    classes: list[str]  # each in its commonest spelling
    codes: Array  # positions in `classes`, and -1 for an unlabelled row
    marker: str | None


def possible_marker(labels: Collection[str], blanks: bool) -> str | None:
    """A label that could as well mark an unlabelled row.

    "-" is a class beside "+", and so is a plain "none" where blanks mark the unlabelled rows.
    """
    keys = set(map(key, labels))
    words = MISSING - {"", "-" * ("+" in keys)} | ({"-1"} if len(keys) > 2 else set())
    return next((x for x in labels if key(x) in words and not (blanks and x == "none")), None)


def read_targets(
    table: Table, j: int, marker: str | None, keep: str | None, features: Callable[[], Array]
) -> Targets:
    """Blank cells are unlabelled, and so are those that equal `marker`."""
    cells = table.text(j)
    values = values_of(cells, keep, features)
    require_title(table, j, key(table.header[j], keep) in values)
    blanks, first = values.pop("", None) is not None, [spelt[0] for spelt in values.values()]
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
    return Targets([values[name][0] for name in kept], codes, marker)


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
    column, sizes = f"{table.path}, column {table.names[j]!r}", np.bincount(codes[codes >= 0])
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
