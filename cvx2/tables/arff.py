"""Weka's ARFF files, dense or sparse, read by liac-arff."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import arff

from cvx2.core.delimited import Row
from cvx2.core.errors import InputError
from cvx2.tables.assembly import cell_array, require_room
from cvx2.tables.table import Table, spelt, unique_names

_KEYWORD = re.compile(r"^\s*(@\w+)\s*")
_NAME = r"""(@attribute\s+(?:'[^']*'|"[^"]*"|[^\s{]+))\s*"""
# The library has no dates, and would cut off a fraction that Weka allows in an integer.
_TYPES = {
    re.compile(rf"{_NAME}(?<=\s)date\b.*", re.IGNORECASE): r"\1 string",
    re.compile(rf"{_NAME}(?<=\s)(integer|real|numeric)\b.*", re.IGNORECASE): r"\1 numeric",
    re.compile(rf"{_NAME}(?={{)", re.IGNORECASE): r"\1 ",
}


def _content(lines: Iterator[str]) -> Iterator[str]:
    return (text for line in lines if (text := line.strip()) and not text.startswith("%"))


def is_arff(lines: Iterator[str]) -> bool:
    """Whether the first line that is no comment names a relation."""
    return next(_content(lines), "").lower().startswith("@relation")


def read_arff(path: Path, lines: Callable[[], Iterator[str]]) -> Table:
    """A missing value becomes a blank, and a nominal attribute is a category."""
    number = 0

    def counted() -> Iterator[str]:
        nonlocal number
        for number, line in enumerate(lines(), 1):  # noqa: B007  (read as each row is parsed)
            yield _declaration(line) if line.lstrip().startswith("@") else line

    try:
        content = arff.load(counted(), return_type=arff.DENSE_GEN)
        header, kinds = map(list, zip(*content["attributes"], strict=True))
        count = sum(not line.startswith("@") for line in _content(lines()))
        require_room(path, count * len(header))
        rows: Iterator[Row] = ((number, list(map(spelt, row))) for row in content["data"])
        numbers, cells = cell_array(path, rows, len(header))
    except InputError:
        raise
    except (arff.ArffException, ValueError) as error:
        # The library's own `str` has no line for a data row, and fails if the row holds a %.
        cause = re.sub(r",? (at|in) line %d", "", getattr(error, "message", None) or str(error))
        raise InputError(f"{path}, row {number} is not valid ARFF: {cause:.200}") from error
    if not len(cells):
        raise InputError(f"{path} has no data rows below @data")
    table = Table(
        path=path, header=header, names=unique_names(header), cells=cells, row_numbers=numbers
    )
    nominal = {j for j, kind in enumerate(kinds) if isinstance(kind, list)}
    return replace(table, form="ARFF", nominal=frozenset(nominal), typed=True)


def _declaration(line: str) -> str:
    line = _KEYWORD.sub(r"\1 ", line)
    for pattern, kind in _TYPES.items():
        line = pattern.sub(kind, line)
    return line
