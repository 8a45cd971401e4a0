"""svmlight files: `label index:value ...`, parsed by scikit-learn, and their indices."""

import io
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
from scipy import sparse

from cvx2.core import limits
from cvx2.core.errors import InputError
from cvx2.numerics.arrays import Array, Sparse, columns_at
from cvx2.tables.table import TEXT, Table

LABEL = "label"
COST = "cost"
_SPECIAL = re.compile(r"(?<!\S)(?:qid|sid|cost):\S+\s*")  # a query, a slack variable, a weight
_COST = re.compile(r"(?<!\S)cost:(\S+)")
_LINE = re.compile(r'([^\s:;|"]+\s+)?\d+:[^\s:,;|"]+(\s+\d+:\S+)*')
_PAIR = re.compile(r"(\d+):([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)")


def _content(lines: list[str]) -> Iterator[tuple[int, str, str]]:
    """The number, data and comment of each line that has data."""
    for number, line in enumerate(lines, 1):
        data, _, comment = line.partition("#")
        data = data.strip().strip("\x1a")
        if data:
            yield number, data, comment.strip()


def is_svmlight(lines: list[str]) -> bool:
    """Whether most of the first lines look like svmlight, not counting those with only a label."""
    head = [_SPECIAL.sub("", data).strip() for _, data, _ in islice(_content(lines), 20)]
    matches = [bool(_LINE.fullmatch(data)) for data in head if not re.fullmatch(r"[-+\d.]+", data)]
    return bool(matches) and matches[0] + sum(matches) > len(matches) / 2


def read_svmlight(path: Path, lines: list[str]) -> Table:
    """Read a table with the columns label, features and, if any line has one, cost.

    A line may have no label.
    """
    from sklearn.datasets import load_svmlight_file  # slow to import, and seldom needed

    cells = []
    pairs = {}
    header = [LABEL, "features"]
    for number, data, comment in _content(lines):
        words = data.split()
        label = "" if ":" in words[0] else words.pop(0)
        rest = " ".join(words)
        if "," in label:
            raise InputError(f"{path}, row {number}: {label!r} is several labels; give a row one")
        special = "id:" in rest or "cost:" in rest
        pairs[number] = _SPECIAL.sub("", rest) if special else rest
        cost = special and _COST.search(rest)
        if cost:
            header[2:] = [COST]
        cells.append((label, f"{rest} # {comment}" if comment else rest, cost[1] if cost else "1"))
    try:  # zero_based keeps indices as written, so that two files agree whatever they hold
        text = "".join(f"0 {line}\n" for line in pairs.values()).encode()
        X = sparse.csr_array(load_svmlight_file(io.BytesIO(text), zero_based=True)[0])
    except (ValueError, OverflowError):
        X = None
    if cells[0][1].startswith("0:?") or (X is not None and _is_kernel(X)):
        raise InputError(
            f"{path} is one of LIBSVM's precomputed kernels; give the features, or pass the "
            'matrix to CVX2Classifier(kernel="precomputed") in Python'
        )
    if X is None or not (np.abs(X.data) <= limits.LARGEST_ENTRY).all():
        need = "svmlight needs index:value pairs with rising indices and plain, finite numbers"
        raise InputError(f"{path}{next(_faults(pairs), '')}: {need}")
    columns = list(np.array(cells, dtype=TEXT).T[: len(header)])
    return Table(path, header, columns, np.array([*pairs]), "svmlight", features=X)


def _faults(pairs: dict[int, str]) -> Iterator[str]:
    """Yield the places where the format is broken, which scikit-learn's error does not give."""
    for number, line in pairs.items():
        last = -1
        for word in line.split():
            pair = _PAIR.fullmatch(word)
            if not (pair and last < int(pair[1]) < 2**31 and abs(float(pair[2])) < 1e100):
                yield f", row {number}, at {word!r}"
            if pair:
                last = int(pair[1])


def _is_kernel(X: Sparse) -> bool:
    """Whether index 0 numbers the rows, and the columns of those numbers are symmetric."""
    head = X[:50]
    serials = columns_at(head, np.array([0])).toarray().ravel()
    whole = (serials % 1 == 0) & (serials >= 1) & (serials < X.shape[1])
    if len(serials) < 2 or not whole.all() or len(set(serials)) < len(serials):
        return False
    K = columns_at(head[np.argsort(serials)], np.sort(serials).astype(int)).toarray()
    return bool(K.diagonal().any() and np.allclose(K, K.T, rtol=1e-3))


def aligned(table: Table, X: Sparse, indices: Array, shift: int | None) -> Sparse:
    """A new file's features, at the indices that training saw, once `shift` is added to its own."""
    used = X.indices[X.data != 0].astype(np.int64)
    unseen = {step: int((~np.isin(used + step, indices)).sum()) for step in (-1, 0, 1)}
    step = min((-1, 1), key=unseen.__getitem__)
    if shift is None and 2 * unseen[step] < unseen[0] >= X.shape[0] / 4:
        raise InputError(
            f"{table.path} seems to count its indices from {int(step < 0)}, and the training file "
            f"from {int(step > 0)}; pass --shift-indices={step}, or 0 if they count alike"
        )
    count = unseen[shift or 0]
    if count:
        table.notes.append(f"{count} values are ignored, as training never saw their indices")
    return columns_at(X, indices - (shift or 0))
