"""Data files for `cvx2 reproduce`, made from the public sources' own files, or else by `fetching`.

python -m cvx2.experiments.sources DOWNLOADS DIR
"""

import argparse
import gzip
import sys
import tarfile
import zlib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from cvx2.core.errors import Exit, InputError
from cvx2.core.validation import real_array
from cvx2.experiments import fetching
from cvx2.experiments.fetching import Pair
from cvx2.experiments.runner import data_path, save_data
from cvx2.numerics.arrays import Array, dense

_CIFAR_RECORD = 2 + 3 * 32 * 32  # the coarse label, the fine label, then red, green and blue
_DAMAGE = (ValueError, LookupError, EOFError, OSError, MatReadError, tarfile.TarError, zlib.error)


def _book(path: Path) -> Pair:
    content = loadmat(path, spmatrix=False)
    return content["X"], np.where(content["y"].ravel() > 0, 1, -1)


def _idx(path: Path, dimensions: int) -> Array:
    """Read an IDX file of unsigned bytes.

    It has two zero bytes, the type code 8, the number of dimensions, their sizes, and the data.
    """
    raw = path.read_bytes()
    raw = gzip.decompress(raw) if raw[:2] == b"\x1f\x8b" else raw  # a browser may have unpacked it
    if raw[:4] != bytes([0, 0, 8, dimensions]):
        raise ValueError(f"{path.name} is not an IDX file of {dimensions}-dimensional bytes")
    shape = np.frombuffer(raw, ">u4", dimensions, offset=4)
    return np.frombuffer(raw, np.uint8, offset=4 + 4 * dimensions).reshape(shape)


def _mnist(images: Path, labels: Path) -> Pair:
    pixels = _idx(images, 3)
    digits = _idx(labels, 1)
    if len(pixels) != len(digits):
        raise ValueError(f"there are {len(pixels)} images and {len(digits)} labels")
    return fetching.mnist(pixels.reshape(len(pixels), -1), digits)


def _cifar(path: Path) -> Pair:
    with tarfile.open(path) as archive:

        def member(name: str) -> bytes:
            stream = archive.extractfile(f"cifar-100-binary/{name}")
            return b"" if stream is None else stream.read()

        names = member("fine_label_names.txt").decode().split()
        records = np.frombuffer(member("train.bin") + member("test.bin"), np.uint8)
    records = records.reshape(-1, _CIFAR_RECORD)
    return fetching.cifar(records[:, 2:1026], np.array(names)[records[:, 1]])


def _text(path: Path, columns: int, delimiter: str | None) -> Array:
    rows = [line.split(delimiter) for line in path.read_text("ascii").splitlines() if line.strip()]
    if {len(row) for row in rows} != {columns}:
        raise ValueError(f"every line should have {columns} fields")
    return np.array(rows)


def _letter(path: Path) -> Pair:
    cells = _text(path, 17, ",")
    return fetching.letter(cells[:, 1:].astype(float), cells[:, 0])


def _liver(path: Path) -> Pair:
    numbers = _text(path, 7, ",").astype(float)
    return fetching.liver(numbers[:, :6], numbers[:, 6])


def _vowel(path: Path) -> Pair:
    cells = _text(path, 14, None)  # train or test, speaker, sex, ten features, class
    return cells[:, 3:13].astype(float), cells[:, 13].astype(int)


def _bank(path: Path) -> Pair:
    numbers = _text(path, 9, None).astype(float)
    return numbers[:, :8], numbers[:, 8]


def _mirflickr(path: Path) -> Pair:
    content = loadmat(path, spmatrix=False)
    X = content["data"]
    Y = (dense(content["target"]) > 0).astype(np.uint8)
    return dense(X), Y if len(Y) == X.shape[0] else Y.T


SOURCES: dict[str, tuple[Callable[..., Pair], list[str]]] = {
    "mnist": (_mnist, ["train-images-idx3-ubyte.gz", "train-labels-idx1-ubyte.gz"]),
    "usps": (_book, ["SSL,set=2,data.mat"]),
    "letter": (_letter, ["letter-recognition.data"]),
    "coil": (_book, ["SSL,set=3,data.mat"]),
    "cifar": (_cifar, ["cifar-100-binary.tar.gz"]),
    "g241n": (_book, ["SSL,set=7,data.mat"]),
    "liver": (_liver, ["bupa.data"]),
    "vowel": (_vowel, ["vowel-context.data"]),
    "bank_8fh": (_bank, ["bank-8fh.data"]),
    "mirflickr7": (_mirflickr, ["mirflickr.mat"]),
}
# Where to download the sets that OpenML lacks.
PLACES = dict.fromkeys(
    ("usps", "coil", "g241n"), "http://olivier.chapelle.cc/ssl-book/benchmarks.html"
) | {
    "bank_8fh": "https://www.cs.toronto.edu/~delve/data/datasets.html (its Dataset.data, unpacked)",
    "mirflickr7": "the folder data of https://github.com/zhenzhenSun-FZU/PMFS-FLC",
}


def lacking(name: str, downloads: Path) -> list[str]:
    """The files of this set that the folder does not have."""
    return [file for file in SOURCES[name][1] if not (downloads / file).exists()]


def convert(name: str, downloads: Path) -> Pair:
    """X and y of one data set, from its source's files in the folder `downloads`."""
    read, files = SOURCES[name]
    try:
        X, y = read(*(downloads / file for file in files))
        real_array("X", X)
        if len(X) != len(y) or len(np.unique(y)) < 2:
            raise ValueError(f"it has {len(X)} rows, {len(y)} labels, {len(np.unique(y))} classes")
    except _DAMAGE as error:
        raise InputError(
            f"cannot use {' and '.join(files)} ({error}); download it again"
        ) from error
    return X, y


def prepare(names: Iterable[str], downloads: Path, folder: Path, *, fetch: bool) -> Exit:
    """Write each set's file to `folder`, from its files in `downloads` or else from OpenML.

    With `fetch`, a set that is already in `folder` is skipped.
    """
    status = Exit.SUCCESS
    for name in names:
        try:
            if fetch and data_path(folder, name).exists():
                print(f"{name}: already there")
                continue
            absent = lacking(name, downloads) if name in SOURCES else ["its files"]
            if absent and name not in fetching.OPENML:
                files = " and ".join(map(repr, absent))
                raise InputError(f"put {files} into {downloads}, from {PLACES[name]}")
            X, y = fetching.fetched(name) if absent else convert(name, downloads)
            save_data(folder, name, X, y)
            print(f"{name}: {X.shape[0]} x {X.shape[1]}", flush=True)
        except (InputError, OSError) as error:
            print(f"{name}: {error}", file=sys.stderr)
            status = Exit.BAD_INPUT
    return status


def main(argv: Sequence[str] | None = None) -> int:
    """Convert every set whose files are there."""
    parser = argparse.ArgumentParser("python -m cvx2.experiments.sources", description=main.__doc__)
    parser.add_argument(
        "downloads", metavar="DOWNLOADS", type=Path, help="the folder of downloaded source files"
    )
    parser.add_argument(
        "folder",
        metavar="DIR",
        type=Path,
        help="the folder in which to write NAME.npz for each set",
    )
    args = parser.parse_args(argv)
    names = [name for name in SOURCES if not lacking(name, args.downloads)]
    for name in sorted(SOURCES.keys() - set(names)):
        print(f"{name}: skipped, for lack of {' and '.join(lacking(name, args.downloads))}")
    return prepare(names, args.downloads, args.folder, fetch=False) if names else Exit.BAD_INPUT


if __name__ == "__main__":
    sys.exit(main())
