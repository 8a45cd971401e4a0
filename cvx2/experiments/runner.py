"""Running tables cell by cell through joblib. Each finished cell is saved, so a run can resume."""

import hashlib
import json
import re
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from scipy import sparse

from cvx2.core.archives import read_archive, write_archive
from cvx2.core.errors import InputError, collected_warnings
from cvx2.core.files import PathLike, keep_record, kept_record
from cvx2.core.validation import real_array, real_matrix
from cvx2.experiments.table import Cell, CellKey, Data, Measurement, Method, ResultTable
from cvx2.numerics.arrays import Array
from cvx2.numerics.threads import as_finished, one_thread

DATA_VERSION = 1


@dataclass(frozen=True, eq=False)
class _Job:
    key: CellKey
    method: Method
    data: Data
    fingerprint: str
    path: Path


def data_path(folder: PathLike, name: str) -> Path:
    return Path(folder) / f"{name}.npz"


def save_data(folder: PathLike, name: str, X: Array, y: Array) -> None:
    """Write a data file. A matrix of labels is saved as Y."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    fields = {"version": DATA_VERSION, "X": X, "y" if y.ndim == 1 else "Y": y}
    write_archive(data_path(folder, name), "data", fields)


def load_data(folder: PathLike, name: str, fields: Sequence[str]) -> Data:
    """The named arrays of a data file, which has a finite X and one target for each of its rows."""
    with read_archive(data_path(folder, name), "data", DATA_VERSION, allow_plain=True) as archive:
        data = {field: archive.array(field) for field in fields}
        if any(map(sparse.issparse, data.values())):
            raise InputError("it holds a sparse matrix; save dense arrays")
        rows = len(real_matrix("X", data["X"]))
        for target in data.keys() & {"y", "Y"}:
            real_array(target, data[target])
            if len(data[target]) != rows:
                raise InputError(f"X has {rows} rows, and {target} has {len(data[target])}")
    return data


def run_tables(
    tables: Sequence[ResultTable],
    data: PathLike,
    cache: PathLike,
    *,
    n_jobs: int | None = None,
    on_cell: Callable[[Cell, int, int], object] | None = None,
) -> dict[CellKey, Cell]:
    """Run each method of the tables on each of their data sets.

    One method on one data set is a cell. Each finished cell is saved, and is not run again for the
    same data and settings. Workers are sent their arrays and only this process writes files, so a
    joblib backend needs no shared disk.

    Parameters
    ----------
    tables : sequence of ResultTable
        The tables to fill, as `tables` returns them.
    data : path
        The folder that has NAME.npz for each data set, as `cvx2 data` writes it.
    cache : path
        The folder in which finished cells are saved and looked for. It is made if need be.
    n_jobs : int, optional
        The number of cells to run at once, as in joblib. -1 runs one on each core.
    on_cell : function, optional
        It is called as `on_cell(cell, done, total)` whenever a cell is finished or is found in the
        cache. `done` and `total` are numbers of cells.

    Returns
    -------
    dict
        Each cell's result, under the names (table, method, data set).
    """
    jobs = _jobs(tables, data, Path(cache))
    Path(cache).mkdir(parents=True, exist_ok=True)
    cells: dict[CellKey, Cell] = {}

    def record(cell: Cell) -> None:
        cells[cell.key] = cell
        if on_cell is not None:
            on_cell(cell, len(cells), len(jobs))

    for job in jobs.values():
        saved = kept_record(job.path, "cell", partial(_restored, job))
        if saved is not None:
            record(saved)
    waiting = [job for job in jobs.values() if job.key not in cells]
    parallel = Parallel(n_jobs=n_jobs, return_as=as_finished("generator_unordered"), batch_size=1)
    for cell in parallel(delayed(_measure)(job.key, job.method, job.data) for job in waiting):
        _save(jobs[cell.key], cell)
        record(cell)
    return cells


def _jobs(tables: Sequence[ResultTable], folder: PathLike, cache: Path) -> dict[CellKey, _Job]:
    """Make a job for each cell.

    Every file is read here, so a bad one is refused before any work.
    """
    jobs = []
    for table in tables:
        for name in table.datasets:
            data = load_data(folder, name, table.fields)
            digest = _digest(data)
            for method in table.methods:
                key = (table.name, method.name, name)
                recipe = json.dumps([key, digest, method.settings], sort_keys=True)
                fingerprint = hashlib.sha256(recipe.encode()).hexdigest()
                stem = re.sub(r"\W+", "-", " ".join(key))
                path = cache / f"{stem}-{fingerprint[:8]}.json"
                jobs.append(_Job(key, method, data, fingerprint, path))
    return {job.key: job for job in sorted(jobs, key=lambda job: job.method.priority)}


def _digest(data: Data) -> str:
    digest = hashlib.sha256()
    for name, array in sorted(data.items()):
        digest.update(f"{name} {array.dtype.str} {array.shape}".encode())
        digest.update(np.ascontiguousarray(array).tobytes())
    return digest.hexdigest()


@contextmanager
def _recorded_warnings() -> Iterator[list[str]]:
    """Collect cvx2's own warnings and, in the main thread, all others too.

    Other threads leave Python's warning filters alone, because all threads share them.
    """
    with collected_warnings() as messages:
        if threading.current_thread() is not threading.main_thread():
            yield messages
            return
        with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
            yield messages
        messages += [str(item.message) for item in caught]


def _measure(key: CellKey, method: Method, data: Data) -> Cell:
    start = time.thread_time()
    try:
        with one_thread(), _recorded_warnings() as messages:
            measurement = method.measure(data)
    except InputError as error:
        raise InputError(f"{key[1]} on {key[2]}: {error}") from error
    return Cell(key, measurement, time.thread_time() - start, list(dict.fromkeys(messages)))


def _save(job: _Job, cell: Cell) -> None:
    content = {
        "fingerprint": job.fingerprint,
        "values": [float(value) for value in cell.measurement.values],
        "details": dict(cell.measurement.details),
        "seconds": cell.seconds,
        "warnings": list(cell.warnings),
    }
    keep_record(job.path, "cell", content)


def _restored(
    job: _Job, fingerprint: str, values: Any, details: Any, seconds: Any, warnings: Any = ()
) -> Cell | None:
    if fingerprint != job.fingerprint or not values:
        return None
    measurement = Measurement([*map(float, values)], dict(details))
    return Cell(job.key, measurement, float(seconds), [*map(str, warnings)], resumed=True)
