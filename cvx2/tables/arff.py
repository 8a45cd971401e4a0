"""Weka's ARFF files, dense or sparse."""

import re
from collections.abc import Iterator
from pathlib import Path

from cvx2.core.errors import InputError
from cvx2.tables.table import Row, Table, cell_array

# A quoted word, a brace, a bare word, or a comment. Commas and white space only separate them.
_TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[{}]|[^\s,{}%]+|%.*""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}


def _statements(lines: list[str]) -> Iterator[Row]:
    for number, line in enumerate(lines, 1):
        tokens = [token for token in _TOKEN.findall(line) if token[0] != "%"]
        if tokens:
            yield number, tokens


def _word(token: str) -> str:
    if token[0] not in "'\"":
        return "" if token == "?" else token
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), token[1:-1])


def is_arff(lines: list[str]) -> bool:
    """Whether the first line that is not a comment names a relation."""
    return next(_statements(lines), (0, [""]))[1][0].lower() == "@relation"


def read_arff(path: Path, lines: list[str]) -> Table:
    """Read an ARFF file. A missing value becomes a blank, and a nominal attribute a category."""
    statements = _statements(lines)
    header = list[str]()
    nominal = dict[int, list[str]]()

    def fault(number: int, cause: str) -> InputError:
        return InputError(f"{path}, row {number} is not valid ARFF: {cause}")

    for number, (keyword, *words) in statements:
        if keyword.lower() == "@data" and header:
            break
        if keyword.lower() == "@attribute" and words[1:] and words[1].lower() != "relational":
            if words[1] == "{":
                nominal[len(header)] = [_word(token) for token in words[2:-1]]
            header.append(_word(words[0]))
        elif keyword.lower() != "@relation":
            raise fault(number, "cvx2 takes attributes of no relational type, and then @data")
    zeros = {str(j): [*nominal.get(j, ()), "0"][0] for j in range(len(header))}
    allowed = {j: {"", *values} for j, values in nominal.items()}

    def rows() -> Iterator[Row]:
        for number, tokens in statements:
            if "{" in tokens[1:]:
                raise fault(number, "cvx2 takes no instance weights; make them a column")
            row = [_word(token) for token in tokens]
            if tokens[0] == "{":  # sparse: an index and its value, in turn
                row = [*(zeros | dict(zip(row[1:-1:2], row[2::2], strict=False))).values()]
            unclosed = tokens[0] == "{" and (tokens[-1] != "}" or len(tokens) % 2)
            if len(row) != len(header) or unclosed:
                raise fault(number, f"it needs one value for each of the {len(header)} attributes")
            for j, values in allowed.items():
                if row[j] not in values:
                    raise fault(number, f"the value {row[j]!r} is not declared for {header[j]!r}")
            yield number, row

    numbers, cells = cell_array(path, rows(), max(1, len(header)))
    table = Table(path, header, list(cells.T), numbers, "ARFF", nominal=frozenset(nominal))
    table.typed = frozenset(range(len(header)))  # the format's decimal mark is the point
    return table
