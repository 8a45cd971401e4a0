"""The solver of any commit, in a process of its own that solves saved problems on request."""

import io
import json
import os
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parents[1]
# It uses only what every release has, and Linux's count of the peak memory.
_WORKER = """
import json, sys, time, warnings
from pathlib import Path
from cvx2 import Problem, fast
warnings.simplefilter("ignore")
for line in sys.stdin:
    path, options = json.loads(line)
    Path("/proc/self/clear_refs").write_text("5")
    problem = Problem.load(path)
    start = time.perf_counter()
    gap = fast.solve(problem, **options).gap
    seconds = time.perf_counter() - start
    peak = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
    print(json.dumps([seconds, gap, int(peak) * 1024 / 1e6]), flush=True)
"""


class Run(NamedTuple):
    """One solve."""

    seconds: float
    gap: float  # certified
    megabytes: float  # the process's peak


class Solver(NamedTuple):
    """A process that is waiting for problems."""

    process: subprocess.Popen[str]

    def solve(self, path: Path, **options: Any) -> Run:
        """`fast.solve`, on the problem in that file."""
        assert self.process.stdin is not None and self.process.stdout is not None
        print(json.dumps([str(path.resolve()), options]), file=self.process.stdin, flush=True)
        return Run(*json.loads(self.process.stdout.readline()))


@contextmanager
def solver_at(commit: str | None) -> Iterator[Solver]:
    """None stands for the working tree."""
    with tempfile.TemporaryDirectory() as folder:
        code = ROOT if commit is None else Path(folder)
        if commit is not None:
            archive = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
            with tarfile.open(fileobj=io.BytesIO(archive)) as files:
                files.extractall(folder, filter="data")
        with subprocess.Popen(
            [sys.executable, "-c", _WORKER],
            cwd=code,
            env=os.environ | {"PYTHONPATH": str(code)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as process:
            yield Solver(process)
