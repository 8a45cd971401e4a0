"""The columns of a training table that a model uses, and their features."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from cvx2.core.errors import InputError
from cvx2.numerics.arrays import Array, Matrix, Sparse, columns_at
from cvx2.tables import roles
from cvx2.tables.cells import MISSING, key, tidy
from cvx2.tables.chance import predicts
from cvx2.tables.parsing import Settled, parse_column, settled
from cvx2.tables.quantities import DATE, Notation
from cvx2.tables.roles import BOTH, CATEGORY, QUANTITY, USED
from cvx2.tables.row_order import Verdict, judge
from cvx2.tables.schema import Column, Schema, rounded_outwards
from cvx2.tables.spellings import merges, values_of
from cvx2.tables.svmlight import COST
from cvx2.tables.table import CONFIDENCE, PREDICTION, TEXT, Table, as_cells, listed

MAX_CATEGORIES = 200  # the most that one column may have. Rarer values count as missing


class Choices(NamedTuple):
    """The user's choices about a table's columns, which mirror the flags of `cvx2 fit`."""

    ignore: Sequence[str] = ()
    use: Sequence[str] = ()
    categorical: Sequence[str] = ()
    missing: Sequence[str] = ()
    decimal: str | None = None
    keep: str | None = None
    date_order: str | None = None
    saving: bool = False  # whether the model will be saved, and so used on rows of other tables


class Design(NamedTuple):
    """A training table's features, and the reason for each column that is left out."""

    schema: Schema
    X: Matrix
    left_out: dict[str, str]
    # Columns that are used, but may only record the order of the rows and so mislead on another
    # table.
    doubtful: Sequence[str] = ()

    @property
    def numeric(self) -> Array | None:
        """The mask of the features that are numbers, if the columns have names."""
        return self.schema.numeric if self.schema.columns else None


def design(table: Table, labels: Array, choices: Choices, label: int | None = None) -> Design:
    """Choose a role for each column but `label`, and build the features.

    `labels` are class numbers, with -1 for an unlabelled row.
    """
    if table.features is not None:
        return _sparse_design(table, table.features, choices)
    forced = {table.column(name, "to be used") for name in choices.use}
    given = _given_roles(table, choices, forced, label)
    found, quantities = _read_columns(table, choices, given, forced, label)
    numbers = {j: column.values for j, column in quantities.items()}
    judged = [j for j in found if found[j] in USED and j not in given and j not in forced]
    unknown = _only_where_labelled(table, judged, numbers, labels, choices.saving)
    for j in judged:
        found[j] = (
            roles.ONLY_LABELLED if j in unknown else _role(table, j, quantities.get(j), labels)
        )
    ordered = {j: quantities[j] for j in judged if found[j] == QUANTITY}
    doubtful = _judge_order(table, found, ordered, labels, choices.saving)

    @cache
    def evidence() -> Array:
        classes = np.where(labels < 0, np.nan, labels == np.unique(labels[labels >= 0])[:, None])
        return np.column_stack([*classes, *numbers.values()])

    columns = []
    for j, role in found.items():
        if role in (QUANTITY, BOTH):
            columns.append(_quantity(table.names[j], quantities[j]))
        if role in (CATEGORY, BOTH):
            cells = as_cells(numbers.get(j, table.columns[j]))
            made = _category(table, j, cells, choices, j in given, evidence)
            if isinstance(made, Column):
                columns.append(made)
            elif role == CATEGORY:
                found[j] = made
    left_out = {table.names[j]: role for j, role in found.items() if role not in USED}
    if not columns:
        reasons = listed([f"{name} ({why})" for name, why in left_out.items()], length=99)
        raise InputError(f"{table.path} has no column to learn from; left out: {reasons or 'none'}")
    # In order of name, so that moving a column in the file changes no digit of the result.
    columns.sort(key=lambda column: (key(column.name), column.name))
    schema = Schema(columns, list(choices.missing), delimiter=table.delimiter)
    return Design(schema, schema.features(table, numbers), left_out, doubtful)


def _given_roles(
    table: Table, choices: Choices, forced: set[int], label: int | None
) -> dict[int, str]:
    """The roles that the user or the file has given."""
    ours = [PREDICTION, CONFIDENCE] if PREDICTION in table.names else [PREDICTION]
    earlier = re.compile(rf"({'|'.join(ours)})(_\d+)?")
    given = {}
    for j, name in enumerate(table.names):
        if j not in forced and earlier.fullmatch(key(name)):
            given[j] = "an earlier prediction"
        elif j not in forced and roles.is_index(table, j):
            given[j] = roles.INDEX
    categorical = {table.column(name, "--categorical") for name in choices.categorical}
    ignored = {table.column(name, "--ignore") for name in choices.ignore}
    if label in forced | categorical | ignored:
        raise InputError(
            f"{table.names[label]!r} is the label, so --use, --ignore, --categorical and "
            "--sample-weight cannot name it; name another column"
        )
    both = ignored & (forced | categorical)
    if both:
        raise InputError(
            f"column {table.names[min(both)]!r} is both to be used and to be left out; choose one"
        )
    return given | dict.fromkeys(categorical, CATEGORY) | dict.fromkeys(ignored, "--ignore")


def _read_columns(
    table: Table, choices: Choices, given: dict[int, str], forced: set[int], label: int | None
) -> tuple[dict[int, str], dict[int, Settled]]:
    """The role that each column's cells show, and the numbers of those that hold a quantity."""
    found = {}
    parsed = {}
    limited = []
    for j, cells in enumerate(table.columns):
        if j == label:
            continue
        if j in given:
            found[j] = given[j]
            continue
        column = parse_column(cells, choices.missing)
        found[j] = roles.of_cells(cells, column, nominal=j in table.nominal, forced=j in forced)
        if found[j] == QUANTITY:
            parsed[j] = column
            if column.has_limits:
                limited.append(table.names[j])
    if limited:
        table.notes.append(f"a limit such as <0.5 is read as 0.5: {listed(limited)}")
    return found, settled(table, parsed, [choices.decimal, choices.date_order])


def _only_where_labelled(
    table: Table, judged: list[int], numbers: dict[int, Array], labels: Array, saving: bool
) -> set[int]:
    """The `judged` columns that vary on the labelled rows but are constant on the others."""
    values = {j: numbers.get(j, table.columns[j]) for j in judged}
    found = [j for j in judged if roles.only_where_labelled(values[j], labels)]
    # Then the unlabelled rows are nearly empty, and the columns are not at fault.
    if len(found) > max(2, len(judged) / 2):
        return set()
    if saving and (asked := [table.names[j] for j in found if _goes_with(values[j], labels)]):
        raise InputError(
            f"{table.path} has columns that predict the label but are constant on the unlabelled "
            f"rows, as a copy of the label would be: {listed([*map(repr, asked)])}; pass each to "
            "--use if new rows will have it, or else to --ignore"
        )
    return set(found)


def _role(table: Table, j: int, quantity: Settled | None, labels: Array) -> str:
    """Decide a column's role with the labels' help.

    `quantity` is None for a column of categories.
    """
    if quantity is None:
        return CATEGORY
    cells = table.columns[j]
    values = quantity.values
    present = values[~np.isnan(values)]
    if present.min() == present.max():
        # With one value and blanks, the blank is a second value, unless only one row is filled.
        return QUANTITY if 1 < len(present) < len(values) else roles.CONSTANT
    if quantity.notation != Notation():
        return QUANTITY
    padded = cells.dtype == TEXT and (np.strings.startswith(cells, "0") & (values >= 1)).any()
    return roles.of_numbers(table.names[j], bool(padded), values, labels)


def _goes_with(values: Array, labels: Array) -> bool:
    if values.dtype == TEXT:
        values = np.unique(values, return_inverse=True)[1].astype(float)
    return predicts(values, labels)


def _judge_order(
    table: Table, found: dict[int, str], quantities: dict[int, Settled], labels: Array, saving: bool
) -> list[str]:
    """Deal with the columns that may only record the order of the rows.

    Those that are left out get the reason as their role in `found`. Return the names of those that
    are used although they are doubtful.
    """
    verdicts = {}
    for j, (values, notation, _) in quantities.items():
        dated = notation.kind == DATE
        measured = roles.is_year_or_age(table.names[j])
        verdicts[j] = judge(values, labels, dated=dated, measured=measured, saving=saving)
    if (
        sum(role in USED for role in found.values()) == 1
        and Verdict.OUTSIDE not in verdicts.values()
    ):
        return []  # with one column to learn from, there is nothing to choose
    asked = [table.names[j] for j in verdicts if verdicts[j] is Verdict.ASK]
    if asked:
        raise InputError(f"{table.path}: {doubt_about(asked, table.is_file)}")
    for j, verdict in verdicts.items():
        if verdict in (Verdict.ORDER, Verdict.OUTSIDE):
            found[j] = verdict.value
    return [table.names[j] for j in verdicts if verdicts[j] is Verdict.USE_HERE]


def doubt_about(names: Sequence[str], in_shell: bool) -> str:
    """The message for columns that predict the label, and may only record the order of the rows."""
    if in_shell:
        advice = f"pass --use {names[0]!r} if it is a measurement, or else --ignore {names[0]!r}"
    else:
        advice = f"fit with use_columns={[*names]} if it is a measurement, or else drop it"
    if in_shell and len(names) > 1:
        advice += f", and likewise for {listed([*map(repr, names[1:])])}"
    return (
        f"column {names[0]!r} predicts the label, but may only record the order of the rows, and "
        f"would then mislead on new ones; {advice}"
    )


def _quantity(name: str, quantity: Settled) -> Column:
    values, (kind, symbol), style = quantity
    present = values[~np.isnan(values)]
    low = float(present.min())
    high = float(present.max())
    fill = float(present.mean())
    gaps: float | None = 1 - len(present) / len(values)
    if low == high and gaps:  # one value and blanks, as in a column of tick marks
        fill = 0.0 if low else -1.0
        low, high = sorted([low, fill])
        gaps = None
    span = rounded_outwards(low, high)
    return Column(name, fill=fill, kind=kind, symbol=symbol, style=style, span=span, gaps=gaps)


def _category(
    table: Table, j: int, cells: Array, choices: Choices, named: bool, evidence: Callable[[], Array]
) -> Column | str:
    """Build a categorical column, or return the reason to leave it out.

    `named` says that the user called it categorical. A word such as NA counts as missing only if
    the column has no other spelling of a missing value, such as a blank.
    """
    name = table.names[j]
    values = values_of(cells, choices.keep, evidence)
    absent = {value for value in values if key(value) in MISSING}
    words = named and not all(map(str.isdigit, values.keys() - absent))
    if len(absent) > 1 or j in table.nominal or words:
        absent = {""}
    absent |= {key(word, choices.keep) for word in choices.missing}
    table.notes += merges(f"in {name},", {v: values[v] for v in values if v not in absent})
    sizes = Counter[str]()
    for cell, count in Counter(cells.tolist()).items():
        sizes[tidy(cell)] += count
    counts = {value: sum(sizes[text] for text in values[value]) for value in values.keys() - absent}
    kept = sorted(counts, key=lambda value: (-counts[value], value))
    if not named and len(kept) > 10 and 2 * len(kept) > len(cells):
        raise InputError(
            f"{table.path}, column {name!r} has {len(kept)} different values in {len(cells)} "
            "rows. Each would be a category that says nothing of any other row; turn text into "
            "numbers first (word counts, say), or insist that they are categories"
        )
    if len(values) == 1 or not kept:
        return roles.CONSTANT
    # A value that occurs once says nothing about other rows, and would reveal its row in the model
    # file.
    if not named:
        kept = [value for value in kept[:MAX_CATEGORIES] if counts[value] > 1]
    if not kept:
        return roles.FREE_TEXT
    gaps = 1 - sum(counts[value] for value in kept) / len(cells)
    return Column(name, categories=sorted(kept), keep=choices.keep, gaps=gaps)


def _sparse_design(table: Table, X: Sparse, choices: Choices) -> Design:
    if set(choices.ignore) - {COST} or choices.use or choices.categorical or choices.missing:
        raise InputError("an svmlight file has no named columns or missing values to choose")
    if choices.decimal or choices.date_order:
        raise InputError("an svmlight file has plain numbers; leave out --decimal and --date-order")
    if COST in table.names and not choices.ignore:
        table.notes.append(f"the costs are not used unless you pass --sample-weight {COST}")
    indices = np.unique(X.indices[X.data != 0]).astype(np.int64)
    if not len(indices):
        raise InputError(f"{table.path} has no column to learn from: every value is 0")
    return Design(Schema([], [], indices), columns_at(X, indices), {})
