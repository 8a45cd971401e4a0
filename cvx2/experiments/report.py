"""Finished cells as Markdown and JSON, with the published figures beside them."""

from collections.abc import Mapping, Sequence
from typing import Any

from tabulate import tabulate

from cvx2 import __version__
from cvx2.experiments.runner import Cell, Key
from cvx2.experiments.table import Measurement, Table

REPORT_VERSION = 1


def mean_and_error(measurement: Measurement, digits: int) -> str:
    error = measurement.standard_error
    return f"{measurement.mean:.{digits}f}" + ("" if error is None else f" ± {error:.{digits}f}")


def markdown(tables: Sequence[Table], cells: Mapping[Key, Cell]) -> str:
    """Aligned, so that it also reads well in a terminal."""
    return "\n".join(_section(table, cells) for table in tables)


def _section(table: Table, cells: Mapping[Key, Cell]) -> str:
    names = [method.name for method in table.methods]
    quoted = [name for name in table.published if name not in names]
    rows = []
    for name in names + quoted:
        entries = [_entry(table, name, dataset, cells) for dataset in table.datasets]
        rows.append([f"{name}, not run" if name in quoted else name, *entries])
    lines = tabulate(rows, ["", *table.datasets], tablefmt="github", disable_numparse=True)
    legend = "Mean ± standard error" + (" (published figure)." if table.published else ".")
    return "\n".join([f"### {table.title}", "", lines, "", f"{legend} {table.note}".strip(), ""])


def _entry(table: Table, method: str, dataset: str, cells: Mapping[Key, Cell]) -> str:
    parts = []
    if cell := cells.get((table.name, method, dataset)):
        parts.append(mean_and_error(cell.measurement, table.digits))
    if (figure := table.published.get(method, {}).get(dataset)) is not None:
        parts.append(f"({figure:.{table.digits}f})")
    return " ".join(parts)


def as_json(tables: Sequence[Table], cells: Mapping[Key, Cell]) -> dict[str, Any]:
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
