"""svmlight files: `label index:value ...`, parsed by scikit-learn, and their indices."""

import io
import re
import warnings
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
from scipy import sparse

from cvx2.core import limits
from cvx2.core.errors import InputError
from cvx2.numerics.arrays import Array, Sparse
from cvx2.numerics.rows import columns_at
from cvx2.tables.table import TEXT, Table

LABEL, COST = "label", "cost"
_SPECIAL = re.compile(r"(?<!\S)(?:qid|sid|cost):\S+\s*")  # a query, a slack variable, a weight
_COST = re.compile(r"(?<!\S)cost:(\S+)")
_LINE = re.compile(r'([^\s:;|"]+\s+)?\d+:[^\s:,;|"]+(\s+\d+:\S+)*')
_PRECOMPUTED = (
    "is one of LIBSVM's precomputed kernels, with each row's serial number at index 0; give the "
    'features, or pass the matrix to CVX2Classifier(kernel="precomputed") in Python'
)


def _content(lines: Iterator[str]) -> Iterator[tuple[int, str, str]]:
    """The number, data and comment of each line that has data."""
    for number, line in enumerate(lines, 1):
        data, _, comment = line.partition("#")
        if data := data.strip().strip("\x1a"):
            yield number, data, comment.strip()


def is_svmlight(lines: Iterator[str]) -> bool:
    """Whether most of the first lines that hold more than a label have that form."""
    head = [_SPECIAL.sub("", data).strip() for _, data, _ in islice(_content(lines), 20)]
    matches = [bool(_LINE.fullmatch(data)) for data in head if not re.fullmatch(r"[-+\d.]+", data)]
    return bool(matches) and matches[0] + sum(matches) > len(matches) / 2


def read_svmlight(path: Path, lines: Iterator[str]) -> Table:
    """The columns label, features and, if any line has one, cost. A label may be left out."""
    numbers, cells, pairs, header = [], [], [], [LABEL, "features"]
    for number, data, comment in _content(lines):
        words = data.split()
        label = "" if ":" in words[0] else words.pop(0)
        if "," in label:
            raise InputError(f"{path}, row {number}: {label!r} is several labels; give a row one")
        numbers.append(number)
        rest = " ".join(words)
        if rest.startswith("0:?"):
            raise InputError(f"{path} {_PRECOMPUTED}")
        special = "id:" in rest or "cost:" in rest
        pairs.append(_SPECIAL.sub("", rest) if special else rest)
        if cost := special and _COST.search(rest):
            header[2:] = [COST]
        cells.append((label, f"{rest} # {comment}" if comment else rest, cost[1] if cost else "1"))
    try:
        features = _parse(pairs)
    except ValueError:
        raise _first_fault(path, numbers, pairs) from None
    if _is_kernel(features):
        raise InputError(f"{path} {_PRECOMPUTED}")
    return Table(
        path=path,
        header=header,
        names=header,
        cells=np.array(cells, dtype=TEXT)[:, : len(header)],
        row_numbers=np.array(numbers),
        form="svmlight",
        features=features,
    )


def _is_kernel(X: Sparse) -> bool:
    """Whether index 0 numbers the rows, and the columns of those numbers are symmetric."""
    head = X[:50]
    serials = columns_at(head, np.array([0])).toarray().ravel()
    whole = (serials % 1 == 0) & (serials >= 1) & (serials < X.shape[1])
    if len(serials) < 2 or not whole.all() or len(set(serials)) < len(serials):
        return False
    K = columns_at(head[np.argsort(serials)], np.sort(serials).astype(int)).toarray()
    return bool(K.diagonal().any() and np.allclose(K, K.T, rtol=1e-3))


def aligned(table: Table, indices: Array, shift: int | None) -> Sparse:
    """A new file's features, at the indices that training saw, once `shift` is added to its own."""
    X = table.features
    assert X is not None
    used = X.indices[X.data != 0].astype(np.int64)
    unseen = {step: int((~np.isin(used + step, indices)).sum()) for step in (-1, 0, 1)}
    step = min((-1, 1), key=unseen.__getitem__)
    if shift is None and 2 * unseen[step] < unseen[0] >= X.shape[0] / 4:
        message = (
            f"{table.path} seems to count its indices from {int(step < 0)}, and the training file "
            f"from {int(step > 0)}; pass --shift-indices={step}, or 0 if they count alike"
        )
        if (0 in used) != (0 in indices):
            raise InputError(message)
        warnings.warn(message, stacklevel=2)
    elif count := unseen[shift or 0]:
        table.notes.append(f"{count} values are ignored, as training never saw their indices")
    return columns_at(X, indices - (shift or 0))


def _parse(pairs: list[str]) -> Sparse:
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
