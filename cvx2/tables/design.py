"""Which columns of a training table a model uses, and on what scale."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cvx2.core.cells import key, tidy
from cvx2.core.errors import InputError
from cvx2.core.units import share_a_unit
from cvx2.estimators.model_file import Column
from cvx2.numerics.arrays import Array, Matrix
from cvx2.numerics.rows import columns_at
from cvx2.tables.categories import merges, spellings
from cvx2.tables.numbers import parse_column, settled
from cvx2.tables.roles import CATEGORY, NUMBER, role
from cvx2.tables.schema import Schema
from cvx2.tables.suspects import question_copy, question_numbers
from cvx2.tables.svmlight import COST
from cvx2.tables.table import CONFIDENCE, PREDICTION, Table, listed

_FEW_VALUES = 10


@dataclass(frozen=True, eq=False)
class Design:
    """A training table's features, with an account of how they were made."""

    schema: Schema
    X: Matrix
    standardize: bool  # left to the estimator, for sparse X
    report: dict[str, str]


def design(
    table: Table,
    label: int,
    *,
    ignore: Sequence[str] = (),
    use: Sequence[str] = (),
    categorical: Sequence[str] = (),
    missing: Sequence[str] = (),
    scale: str = "auto",
    decimal: str | None = None,
    keep: str | None = None,
    codes: Array | None = None,
) -> Design:
    """Choose a role for each column but the label, and put the numbers on one scale.

    `codes` are the labels, if a column that copies them should be pointed out.
    """
    if table.features is not None:
        if set(ignore) - {COST} or use or categorical or missing:
            raise InputError("an svmlight file has no named columns or missing values to choose")
        if COST in table.names and not ignore:
            table.notes.append(f"the costs are not used unless you pass --sample-weight {COST}")
        return _sparse_design(table, scale)
    forced = {table.column(name, "--use") for name in use}
    roles = _given_roles(table, ignore, categorical, forced)
    parsed, columns, words = {}, {}, {}
    for j, name in enumerate(table.names):
        if j == label or roles.get(j, CATEGORY) != CATEGORY:
            continue
        cells, named = table.cells[:, j], j in roles
        column = parse_column(cells, missing)
        roles[j] = roles.get(j) or role(name, cells, column, forced=j in forced)
        absent = column.missing
        if named and column.text.any():  # among words that the user calls categories, NA is one
            absent = parse_column(cells, missing, {""}).missing
        if roles[j] == NUMBER and j not in table.nominal:
            parsed[j] = column
        elif roles[j] in (NUMBER, CATEGORY):
            columns[j] = _category(table, j, cells[~absent], keep, j in forced and not named)
        if (j in parsed or j in columns) and (taken := _words(cells[absent], missing)):
            words[name] = taken
    roles.pop(label, None)
    report = {
        "categories": listed([f"{c.name} ({len(c.categories or ())})" for c in columns.values()])
    }
    unused = [j for j in sorted(roles) if roles[j] not in (NUMBER, CATEGORY)]
    unused.sort(key=lambda j: roles[j] in ("constant", "empty"))  # a long list is cut at its end
    left_out = [f"{table.names[j]} ({roles[j]})" for j in unused]
    if not parsed and not columns:
        raise InputError(
            f"{table.path} has no column to learn from; left out: {listed(left_out) or 'nothing'}"
            " (--use overrules that)"
        )
    if words:
        places = listed([f"{taken} in {name}" for name, taken in words.items()], 6)
        table.notes.append(f"taken as missing: {places} (among words, --categorical keeps them)")
    numbers = settled(table, parsed, decimal)
    for j in sorted((numbers.keys() | columns.keys()) - forced):
        if j in numbers:
            question_numbers(table, j, numbers[j])
        if codes is not None:
            question_copy(table, j, codes)
    if numbers:
        scaled, account = _scaled_columns(table, numbers, scale)
        columns |= scaled
        report = account | report
    # In order of name, so that moving a column in the file changes no digit of the result.
    schema = Schema(sorted(columns.values(), key=lambda c: key(c.name)), list(missing))
    report = {
        name: text for name, text in (report | {"left out": listed(left_out)}).items() if text
    }
    return Design(schema, schema.features(table, numbers), False, report)


def _given_roles(
    table: Table, ignore: Sequence[str], categorical: Sequence[str], forced: set[int]
) -> dict[int, str]:
    """The roles that do not depend on a column's cells."""
    roles = {0: "row names"} if table.row_names else {}
    if PREDICTION in table.names and CONFIDENCE in table.names[table.names.index(PREDICTION) :]:
        roles[table.names.index(CONFIDENCE)] = "an earlier prediction"
    roles = {j: reason for j, reason in roles.items() if j not in forced}
    roles |= {table.column(name, "--categorical"): CATEGORY for name in categorical}
    return roles | {table.column(name, "--ignore"): "--ignore" for name in ignore}


def _category(table: Table, j: int, cells: Array, keep: str | None, unsure: bool) -> Column:
    name, counts = table.names[j], Counter(cells.tolist())
    spelt = spellings(counts, keep)
    once = sum(count == 1 for count in counts.values())
    if unsure and len(spelt) > _FEW_VALUES and 2 * once > len(cells):
        raise InputError(
            f"{table.path}, column {name!r} has {len(spelt)} different values in {len(cells)} "
            "rows. Each would be a category that says nothing of any other row; turn text or "
            "dates into numbers first (word counts, say), or insist with --categorical"
        )
    table.notes.extend(merges(f"in {name},", spelt.values()))
    return Column(name, categories=sorted(spelt), keep=keep)


def _words(absent: Array, missing: Sequence[str]) -> str:
    """The words among missing cells, less those that the user named."""
    named = {"", *map(key, missing)}
    words = sorted({tidy(cell) for cell in set(absent.tolist()) if key(cell) not in named})
    return " and ".join(map(repr, words))


def row_weights(table: Table, name: str, missing: Sequence[str], decimal: str | None) -> Array:
    """The numbers in the column of that name."""
    j = table.column(name, "--sample-weight")
    weights = settled(table, {j: parse_column(table.cells[:, j], missing)}, decimal)[j]
    if (bad := ~(weights >= 0)).any():
        raise InputError(f"{table.at(int(bad.argmax()), j)} is no weight; give a number, 0 or more")
    return weights


def _scaled_columns(
    table: Table, numbers: dict[int, Array], scale: str
) -> tuple[dict[int, Column], dict[str, str]]:
    means = np.array([np.nanmean(x) for x in numbers.values()])
    units = np.array([np.nanstd(x) for x in numbers.values()])
    stride = 1 + len(table.cells) // 5000
    sample = np.column_stack([x[::stride] for x in numbers.values()])
    together, account = _scaling(np.where(np.isnan(sample), means, sample), scale)
    if together:
        units[:] = np.sqrt(np.mean(np.sort(units) ** 2))
    columns = {
        j: Column(table.names[j], float(mean), float(unit) or 1.0)
        for j, mean, unit in zip(numbers, means, units, strict=True)
    }
    gaps = [f"{table.names[j]} ({n})" for j, x in numbers.items() if (n := np.isnan(x).sum())]
    return columns, {
        "numbers": listed([column.name for column in columns.values()]),
        "scaling": account,
        "missing": f"filled with the column's mean: {listed(gaps)}" if gaps else "",
    }


def _scaling(X: Matrix, scale: str) -> tuple[bool, str]:
    """Whether one factor serves all columns, and the line that says so."""
    together = share_a_unit(X) if scale == "auto" else scale == "together"
    what = "all columns by one factor" if together else "each column to variance 1"
    if scale != "auto":
        return together, f"{what} (--scale {scale})"
    if together:
        return True, f"{what}, as they look like pixels or counts (or pass --scale each)"
    return False, f"{what}, as units may differ (or pass --scale together)"


def _sparse_design(table: Table, scale: str) -> Design:
    assert table.features is not None
    indices = np.unique(table.features.indices[table.features.data != 0]).astype(np.int64)
    if not len(indices):
        raise InputError(f"{table.path} has no column to learn from: every value is 0")
    X = columns_at(table.features, indices)
    together, account = _scaling(X, scale)
    report = {"numbers": f"{len(indices)} svmlight features", "scaling": account}
    return Design(Schema(indices=indices), X, not together, report)
