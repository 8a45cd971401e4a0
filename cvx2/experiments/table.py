"""Tables of results: their cells, which run separately, and their Markdown and JSON."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

import numpy as np
from tabulate import tabulate

from cvx2 import __version__
from cvx2.numerics.arrays import Array

Data = Mapping[str, Array]  # the arrays of one data file

SEED = 2013
CellKey = tuple[str, str, str]  # table, method, data set

REPORT_VERSION = 1


@dataclass(frozen=True)
class Measurement:
    """The result of one cell: the metric on each split, and any details that JSON can hold."""

    values: Sequence[float]
    details: Mapping[str, Any] = field(default_factory=dict)

    @property
    def mean(self) -> float:
        return float(np.mean(self.values))

    @property
    def standard_error(self) -> float | None:
        """The standard error of the mean over the splits, or None if there is only one split."""
        count = len(self.values)
        return float(np.std(self.values, ddof=1) / np.sqrt(count)) if count > 1 else None


@dataclass(frozen=True, kw_only=True)
class Method:
    """A row of a table."""

    name: str
    measure: Callable[[Data], Measurement]  # seeded; it may be sent to another process
    # Everything that decides the result, in a form that JSON can hold. A saved cell is run again if
    # its settings differ.
    settings: Any
    priority: int = 0  # methods with a lower number run first, across all tables

    @classmethod
    def of(cls, name: str, model: Any, protocol: Any, revision: int, *args: Any) -> "Method":
        """The row of an estimator, measured by `protocol.measure(model, *args, data)`."""
        settings = asdict(protocol) | {"seed": SEED, "revision": revision}
        settings["parameters"] = model.get_params()
        return cls(name=name, measure=partial(protocol.measure, model, *args), settings=settings)


@dataclass(frozen=True, kw_only=True)
class ResultTable:
    """The description of a table that has a row for each method and a column for each data set."""

    #: One word, which file names and --tables use.
    name: str
    #: The heading, which names the metric.
    title: str
    #: The names of the data sets. Each is read from NAME.npz in the data folder.
    datasets: Sequence[str]
    #: The methods to run.
    methods: Sequence[Method]
    #: The arrays of a data file that each method's `measure` is given.
    fields: Sequence[str] = ("X", "y")
    #: The published figures, by method and then by data set. A method that is here but not in
    #: `methods` is quoted and not run.
    published: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    #: The number of digits to show after the decimal point.
    digits: int = 1
    #: A remark to print under the table.
    note: str = ""


@dataclass(frozen=True)
class Cell:
    """The result of running one method on one data set."""

    #: The names of the table, the method and the data set.
    key: CellKey
    #: The metric on each split.
    measurement: Measurement
    #: The CPU time that it took.
    seconds: float
    #: The warnings that it gave, which would otherwise be lost in a worker or an earlier run.
    warnings: Sequence[str] = ()
    #: Whether it was read from the cache.
    resumed: bool = False


def mean_and_error(measurement: Measurement, digits: int) -> str:
    error = measurement.standard_error
    return f"{measurement.mean:.{digits}f}" + ("" if error is None else f" ± {error:.{digits}f}")


def markdown(tables: Sequence[ResultTable], cells: Mapping[CellKey, Cell]) -> str:
    """Format the results as Markdown tables, aligned so that they also read well in a terminal.

    Parameters
    ----------
    tables : sequence of ResultTable
        The tables to show, as `tables` returns them.
    cells : mapping
        The results, as `run_tables` returns them. A cell that is missing shows only its published
        figure, if it has one.

    Returns
    -------
    str
        A section for each table. Each entry is a mean with its standard error, followed by any
        published figure in brackets.
    """
    return "\n".join(_section(table, cells) for table in tables)


def _section(table: ResultTable, cells: Mapping[CellKey, Cell]) -> str:
    names = [method.name for method in table.methods]
    quoted = [name for name in table.published if name not in names]
    rows = []
    for name in names + quoted:
        entries = [_entry(table, name, dataset, cells) for dataset in table.datasets]
        rows.append([f"{name}, not run" if name in quoted else name, *entries])
    lines = tabulate(rows, ["", *table.datasets], tablefmt="github", disable_numparse=True)
    legend = "Mean ± standard error" + (" (published figure)." if table.published else ".")
    return "\n".join([f"### {table.title}", "", lines, "", f"{legend} {table.note}".strip(), ""])


def _entry(table: ResultTable, method: str, dataset: str, cells: Mapping[CellKey, Cell]) -> str:
    parts = []
    cell = cells.get((table.name, method, dataset))
    if cell:
        parts.append(mean_and_error(cell.measurement, table.digits))
    figure = table.published.get(method, {}).get(dataset)
    if figure is not None:
        parts.append(f"({figure:.{table.digits}f})")
    return " ".join(parts)


def as_json(tables: Sequence[ResultTable], cells: Mapping[CellKey, Cell]) -> dict[str, Any]:
    """Everything that was measured, split by split, with the settings behind it."""
    return {
        "format": "cvx2.results",
        "version": REPORT_VERSION,
        "cvx2": __version__,
        "tables": [
            {
                "name": table.name,
                "title": table.title,
                "note": table.note,
                "published": {name: dict(row) for name, row in table.published.items()},
                "settings": {method.name: method.settings for method in table.methods},
                "cells": [
                    _cell_json(cells[table.name, method.name, dataset])
                    for method in table.methods
                    for dataset in table.datasets
                ],
            }
            for table in tables
        ],
    }


def _cell_json(cell: Cell) -> dict[str, Any]:
    return {
        "method": cell.key[1],
        "dataset": cell.key[2],
        "mean": cell.measurement.mean,
        "standard_error": cell.measurement.standard_error,
        "values": [float(value) for value in cell.measurement.values],
        "details": dict(cell.measurement.details),
        "seconds": cell.seconds,
        "warnings": list(cell.warnings),
    }
