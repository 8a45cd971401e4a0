"""The published experiments, as `cvx2 reproduce` runs them.

An experiment is a module of this package with a function `tables(quick) -> list[ResultTable]`.
"""

from importlib import import_module

from cvx2.core.errors import InputError
from cvx2.core.validation import choice
from cvx2.experiments.runner import run_tables
from cvx2.experiments.table import Measurement, Method, ResultTable, markdown

__all__ = ["EXPERIMENTS", "markdown", "run_tables", "tables"]

EXPERIMENTS = {
    "paper": "the paper's Tables 1 and 2, and the talk's liver and vowel",
    "robust": "the talk's regression with outliers",
    "multilabel": "the talk's multi-label classification",
}


def tables(name: str = "paper", *, quick: bool = False) -> list[ResultTable]:
    """Describe the tables of one experiment, without running anything.

    Parameters
    ----------
    name : "paper", "robust" or "multilabel", default "paper"
        The experiment: the paper's classification tables, the talk's regression with outliers, or
        the talk's multi-label classification.
    quick : bool, default False
        Whether to use small splits and few settings, for a trial run.

    Returns
    -------
    list of ResultTable
        Each table's methods, data sets and published figures, to pass to `run_tables`.
    """
    choice("the experiment", name, tuple(EXPERIMENTS))
    return import_module(f"cvx2.experiments.{name}").tables(quick)
