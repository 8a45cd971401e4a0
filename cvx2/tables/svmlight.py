"""svmlight files: `label index:value ...`, parsed by scikit-learn."""

import io
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
from scipy import sparse

from cvx2.core import limits
from cvx2.core.errors import InputError
from cvx2.numerics.arrays import Matrix
from cvx2.tables.table import TEXT, Table

LABEL = "label"
_LINE = re.compile(r"([^\s:;]+\s+)?(qid:\d+\s+)?\d+:[^\s:,;]+(\s+\d+:\S+)*")


def _content(lines: Iterator[str]) -> Iterator[tuple[int, str, str]]:
    """The number, data and comment of each line that has data."""
    for number, line in enumerate(lines, 1):
        data, _, comment = line.partition("#")
        if data := data.strip().strip("\x1a"):
            yield number, data, comment.strip()


def is_svmlight(lines: Iterator[str]) -> bool:
    """Whether most of the first lines that hold more than a label have that form."""
    head = [data for _, data, _ in islice(_content(lines), 20)]
    matches = [bool(_LINE.fullmatch(data)) for data in head if not re.fullmatch(r"[-+\d.]+", data)]
    return bool(matches) and matches[0] + sum(matches) > len(matches) / 2


def read_svmlight(path: Path, lines: Iterator[str], encoding: str) -> Table:
    """A table with the columns label and features. A line with no label is unlabelled."""
    numbers, cells, pairs = [], [], []
    for number, data, comment in _content(lines):
        words = data.split()
        label = "" if ":" in words[0] else words.pop(0)
        if "," in label:
            raise InputError(f"{path}, row {number}: {label!r} is several labels; give a row one")
        numbers.append(number)
        pairs.append(" ".join(words))
        cells.append((label, f"{pairs[-1]} # {comment}" if comment else pairs[-1]))
    try:
        features = _parse(pairs)
    except ValueError:
        raise _first_fault(path, numbers, pairs) from None
    return Table(
        path=path,
        header=[LABEL, "features"],
        names=[LABEL, "features"],
        cells=np.array(cells, dtype=TEXT),
        row_numbers=np.array(numbers),
        encoding=encoding,
        features=features,
    )


def _parse(pairs: list[str]) -> Matrix:
    from sklearn.datasets import load_svmlight_file  # slow to import, and seldom needed

    text = "".join(f"0 {line}\n" for line in pairs)
    try:  # zero_based keeps indices as written, so that two files agree whatever they hold
        X = load_svmlight_file(io.BytesIO(text.encode()), zero_based=True)[0]
    except OverflowError as error:
        raise ValueError("an index is too large") from error
    if not (np.abs(X.data) <= limits.LARGEST_ENTRY).all():
        raise ValueError("a value is not finite")
    return sparse.csr_array(X)


def _first_fault(path: Path, numbers: list[int], pairs: list[str]) -> InputError:
    """Bisect for the line that the parser refused, as its own message names none."""
    low, high = 0, len(pairs)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if _fault(pairs[low:middle]) is None else (low, middle)
    words = pairs[low].split()
    word = next(
        (w for before, w in zip(["", *words], words, strict=False) if _fault([f"{before} {w}"])), ""
    )
    return InputError(
        f"{path}, row {numbers[low]}, at {word!r}: {_fault([pairs[low]])}; svmlight needs "
        "index:value pairs with rising indices and plain, finite numbers"
    )


def _fault(pairs: list[str]) -> str | None:
    try:
        _parse(pairs)
    except ValueError as error:
        return str(error).rstrip(".")
    return None
