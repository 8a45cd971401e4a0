"""The column that `cvx2 fit` predicts, which holds classes or numbers."""

import argparse
from dataclasses import replace
from functools import cache
from typing import NamedTuple, Self

import numpy as np

from cvx2.cli.table_options import number_range, tally
from cvx2.core import limits
from cvx2.core.errors import InputError, SizeError
from cvx2.core.validation import positive_integer
from cvx2.estimators.folds import sampled_labels
from cvx2.numerics.arrays import Array, dense
from cvx2.tables.design import Choices, design
from cvx2.tables.parsing import numbers_in
from cvx2.tables.table import Table
from cvx2.tables.targets import quartiles, read_targets, require_title


class Target(NamedTuple):
    """The values of the column to predict.

    For classes, `y` holds positions in `classes`, with -1 for an unlabelled row. For numbers,
    `classes` is empty and `y` holds the numbers, with NaN for an unlabelled row.
    """

    y: Array
    classes: list[str]
    marker: str | None  # the text that marks an unlabelled row, besides a blank

    @property
    def known(self) -> Array:
        """The mask of the rows that have a label or a number."""
        return self.y >= 0 if self.classes else ~np.isnan(self.y)

    @property
    def strata(self) -> Array:
        """The groups that a sample or a fold keeps in proportion, with -1 for unlabelled rows."""
        return self.y if self.classes else np.where(self.known, 0, -1)

    @property
    def codes(self) -> Array:
        """The classes, or the quartiles of numbers, against which the other columns are tested."""
        return self.y if self.classes else quartiles(self.y)

    def hiding(self, rows: Array) -> Self:
        """Return a copy in which these rows have no label."""
        y = self.y.copy()
        y[rows] = -1 if self.classes else np.nan
        return self._replace(y=y)

    def describe(self, name: str) -> dict[str, str]:
        """The report's line on this column: the count of each class, or the numbers' range."""
        if self.classes:
            return {"labels": f"{name}: {tally(self.classes, self.y)}"}
        return {"targets": f"{name}: {number_range(self.y[self.known])}"}


def read_target(table: Table, j: int, args: argparse.Namespace, choices: Choices) -> Target:
    """Read column j as the target, following --regress and --unlabelled."""
    if args.regress:
        require_title(table, j)
        y = numbers_in(table, j, [*args.missing, *filter(None, [args.unlabelled])], args.decimal)
        if np.isnan(y).all():
            raise InputError(f"{table.path}, column {table.names[j]!r} has no number to learn from")
        return Target(y, [], args.unlabelled)

    @cache
    def plain_features() -> Array:
        unlabelled = np.full(len(table.row_numbers), -1)
        return dense(design(replace(table, notes=[]), unlabelled, choices, j).X)

    found = read_targets(table, j, args.unlabelled, args.keep, plain_features)
    return Target(found.codes, found.classes, found.marker)


def within_limit(target: Target, limit: int | None, seed: int) -> Target:
    """Keep a random sample of `limit` labels for --max-labelled, and hide the rest."""
    count = int(target.known.sum())
    if limit is None and count > limits.LABELLED_ROWS:
        raise SizeError(
            f"{count} labelled rows are past the limit of {limits.LABELLED_ROWS}, and time grows "
            "faster than their square; pass --max-labelled 1000 to train on a sample of them "
            "(every row still gets a prediction), or a larger number if you can wait"
        )
    if limit is None or count <= positive_integer("--max-labelled", limit):
        return target
    if limit < len(target.classes):
        raise InputError(f"--max-labelled must be at least the {len(target.classes)} classes")
    return target.hiding(sampled_labels(target.strata, limit, seed) < 0)
