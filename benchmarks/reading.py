"""How reading grows with a table's size: python -m benchmarks.reading [ROWS]

For each format, the time and the peak memory from the file to its features, at ROWS and at ten
times as many. Then the same for whole commands and estimators, at 3,000 and 30,000 columns.
"""

import gzip
import sys
import tempfile
import time
import timeit
import tracemalloc
from collections.abc import Callable
from contextlib import chdir, redirect_stdout
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from openpyxl import Workbook

from benchmarks.common import print_header, print_row
from cvx2 import CVX2Classifier
from cvx2.cli import main
from cvx2.tables.design import Choices, design
from cvx2.tables.reading import read_table
from cvx2.tables.targets import read_targets

NAMES = [*"abcdefgh", "cask", "kind"]


def write_tables(folder: Path, count: int) -> list[Path]:
    """Eight numbers, a category and a label, in each format."""
    numbers = np.random.default_rng(0).normal(size=(count, 8)).round(4).tolist()
    rows = [[*x, ["oak", "steel"][n % 2], "xyz"[n % 3]] for n, x in enumerate(numbers)]
    body = "".join(",".join(map(str, row)) + "\n" for row in rows)
    kinds = ["real"] * 8 + ["{oak,steel}", "{x,y,z}"]
    declared = "".join(f"@attribute {n} {kind}\n" for n, kind in zip(NAMES, kinds, strict=True))
    named = (f'"{n}" ' + " ".join(map(str, row)) for n, row in enumerate(rows))
    pairs = (" ".join(f"{j}:{value}" for j, value in enumerate(x, 1)) for x in numbers)
    texts = {
        "t.csv": ",".join(NAMES) + "\n" + body,
        "t.arff": f"@relation t\n{declared}@data\n{body}",
        "t.txt": "\n".join([" ".join(NAMES), *named]),
        "t.svm": "".join(f"{1 + n % 3} {line}\n" for n, line in enumerate(pairs)),
    }
    for name, text in texts.items():
        (folder / name).write_text(text)
    (folder / "t.csv.gz").write_bytes(gzip.compress(texts["t.csv"].encode()))
    book = Workbook(write_only=True)
    sheet = book.create_sheet()
    for row in [NAMES, *rows]:
        sheet.append(row)
    book.save(folder / "t.xlsx")
    pd.DataFrame(rows, columns=NAMES).to_parquet(folder / "t.parquet")
    return sorted(folder.iterdir())


def read(path: Path) -> None:
    table = read_table(path, ["kind"])
    label = table.column("kind" if table.features is None else "label", "")
    targets = read_targets(table, label, None, None, lambda: np.empty((0, 0)))
    design(table, targets.codes, Choices(), label)


def wide_work(folder: Path, width: int) -> dict[str, Callable[[], object]]:
    """Sixty rows of that many genes, of which half are labelled."""
    cells = np.random.default_rng(0).normal(size=(60, width)).round(2)
    X, y = pd.DataFrame(cells).add_prefix("gene"), ["x", "y"] * 15 + [None] * 30
    X.assign(kind=y).to_csv(folder / "wide.csv", index=False)
    X.assign(kind=y).to_parquet(folder / "wide.parquet")
    fitted, other = CVX2Classifier(kernel="auto").fit(X, y), pl.from_pandas(X)

    def command(words: str) -> Callable[[], object]:
        def quietly() -> None:
            with chdir(folder), redirect_stdout(None):
                assert main(words.split()) == 0

        return quietly

    return {
        "fit, CSV": command("fit wide.csv --label kind --out o.csv --model m.npz"),
        "predict, CSV": command("predict m.npz wide.csv --out o.csv"),
        "predict, Parquet": command("predict m.npz wide.parquet --out o.parquet"),
        "fit, pandas": lambda: CVX2Classifier(kernel="auto").fit(X, y),
        "predict, pandas": lambda: fitted.predict(X),
        "fit, polars": lambda: CVX2Classifier(kernel="auto").fit(other, y),
    }


def cost(work: Callable[[], object]) -> tuple[float, float]:
    """Seconds, the better of two runs, and megabytes."""
    seconds = min(timeit.repeat(work, timer=time.process_time, repeat=2, number=1))
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak / 1e6


def compare(name: str, small: Callable[[], object], large: Callable[[], object]) -> None:
    few, many = np.array([cost(small), cost(large)])
    print_row(name, *(f"{value:.1f}" for value in (*many, *many / few)))


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 20_000
    with tempfile.TemporaryDirectory() as short, tempfile.TemporaryDirectory() as long:
        print_header("File", f"s at {10 * count} rows", "MB", "Time ratio", "Memory ratio")
        files = write_tables(Path(short), count), write_tables(Path(long), 10 * count)
        for one, other in zip(*files, strict=True):
            compare(one.name, partial(read, one), partial(read, other))
        print_header("Work", "s at 30,000 columns", "MB", "Time ratio", "Memory ratio")
        narrow, wide = wide_work(Path(short), 3000), wide_work(Path(long), 30_000)
        for name in narrow:
            compare(name, narrow[name], wide[name])
