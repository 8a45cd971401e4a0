"""The steps of `cvx2 fit` between a table and its features."""

import numpy as np

from cvx2.numerics.arrays import dense
from cvx2.tables.design import Choices
from cvx2.tables.design import design as with_labels
from cvx2.tables.targets import read_targets as labels_of


def design(table, label, codes=None, **choices):
    codes = np.full(len(table.row_numbers), -1) if codes is None else codes
    return with_labels(table, codes, Choices(**choices), label)


def read_targets(table, label, marker, keep=None):
    return labels_of(table, label, marker, keep, lambda: dense(design(table, label).X))


def categories(made):
    return {c.name: c.categories for c in made.schema.columns if c.categories is not None}
