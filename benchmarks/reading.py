"""How reading grows with a table's length: python -m benchmarks.reading [ROWS]

For each format, the time and the peak memory from the file to its features, at ROWS and at ten
times as many.
"""

import gzip
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np
from openpyxl import Workbook

from benchmarks.common import print_header, print_row
from cvx2.tables.design import design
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
    return sorted(folder.iterdir())


def read(path: Path) -> float:
    start = time.process_time()
    table = read_table(path, ["kind"])
    label = table.column("kind" if table.features is None else "label", "")
    design(table, label, codes=read_targets(table, label, None).codes)
    return time.process_time() - start


def cost(path: Path) -> tuple[float, float]:
    """Seconds, the better of two runs, and megabytes."""
    seconds = min(read(path), read(path))
    tracemalloc.start()
    read(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak / 1e6


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 20_000
    print_header("File", f"s at {10 * count}", "MB", "Time ratio", "Memory ratio")
    with tempfile.TemporaryDirectory() as short, tempfile.TemporaryDirectory() as long:
        files = write_tables(Path(short), count), write_tables(Path(long), 10 * count)
        for pair in zip(*files, strict=True):
            few, many = np.array([cost(path) for path in pair])
            print_row(pair[0].name, *(f"{value:.1f}" for value in (*many, *many / few)))
