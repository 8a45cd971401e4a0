"""A solver that is a program, in any language, behind the interface `solve(problem) -> N`."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any, Self

from cvx2.checking.answer import Answer, point_name
from cvx2.core.errors import InputError
from cvx2.core.problem import BaseProblem
from cvx2.exchange import read_answer, write_problem
from cvx2.testing.running import BAD_ANSWER, CRASHED, NO_ANSWER, TIMED_OUT, SolverError, printable

# The default format of the answer, for each format of the problem.
ANSWER_FORMATS = {"npz": "npy", "mat": "mat", "json": "json", "dat-s": "sol"}
_HAS_PROCESS_GROUPS = os.name == "posix"
_LOG_BYTES = 1_000_000  # only this much of the end of a program's output is kept
# SDPA 7's default parameters, in its order, with three changes. It prints every digit instead of
# four. It starts ten times further inside the cone, and has no limit on the objective, since large
# weights would otherwise stop it at once.
_SDPA = "100 1e-7 1e3 2 -1e30 1e30 0.1 0.2 0.9 1e-7 %+.16e %+.16e %+.16e %+.16e"
ADAPTERS: dict[str, tuple[str, dict[str, str]]] = {
    "csdp": ("csdp {problem} {out}", {}),
    "dsdp": ("dsdp5 {problem} -save {out}", {}),
    "sdpa": (
        "sdpa -ds {problem} -o {out} -p param.sdpa",
        {"param.sdpa": "".join(f"{word} ;\n" for word in _SDPA.split())},
    ),
}
_PLACES = re.compile(r"\{(problem|out)\}")
# Matches the backslashes that separate the parts of a path. On Windows that is all of them.
# Elsewhere it includes one before a letter, where an escape would do nothing.
_SEPARATOR = re.compile(r"\\+" if os.name == "nt" else r"(?<!\\)\\(?=[\w.])|(?<!\S)\\\\(?=\w)")
_SHELL_WORDS = {"|", "||", "&&", ";", "<", ">", ">>", "2>", "2>&1"}


@dataclass(frozen=True)
class Program:
    """A command with {problem} and {out} among its words. No shell is run."""

    words: Sequence[str]
    takes: str  # the format of {problem}
    gives: str  # the format of {out}
    timeout: float
    # For one of ADAPTERS, the names and contents of the extra files that it needs. It runs beside
    # them in the temporary folder. Its exit status, which an SDP solver uses to grade its own
    # answer, counts only if there is no answer.
    adapter: Mapping[str, str] | None = None
    form: str = "standard"  # of the SDP, if it takes dat-s

    @classmethod
    def of(cls, command: str, takes: str, gives: str | None, timeout: float) -> Self:
        """Make a program from a user's command, or from the name of one of ADAPTERS."""
        adapter = None
        if command.lower() in ADAPTERS:
            command, adapter = ADAPTERS[command.lower()]
            takes = "dat-s"
            gives = "sol"
        try:
            words = _words(command)
        except ValueError as error:
            raise InputError(f"cannot split the solver's command into words: {error}") from error
        if set(_PLACES.findall(command)) != {"problem", "out"}:
            raise InputError(
                "the solver's command needs both {problem} and {out}, as in "
                "'python solver.py {problem} {out}'"
            )
        if shutil.which(words[0]) is None:
            raise InputError(
                f"cannot run {words[0]!r}: there is no such program, or it is not executable; "
                + (
                    "give its path, or put its interpreter first"
                    if adapter is None
                    else "install it"
                )
            )
        return cls(words, takes, gives or ANSWER_FORMATS[takes], timeout, adapter)

    @property
    def files(self) -> list[Path]:
        """The executable, and any of its arguments that are files, such as a script."""
        words = [shutil.which(self.words[0]) or "", *self.words[1:]]
        return [Path(word) for word in words if os.path.isfile(word)]

    def __call__(self, problem: BaseProblem[Any, Any]) -> Answer:
        with tempfile.TemporaryDirectory(prefix="cvx2-") as folder, tempfile.TemporaryFile() as log:
            try:
                return self._answer(problem, folder, log)
            except SolverError as error:
                error.output = _output(log)
                raise

    def _answer(self, problem: BaseProblem[Any, Any], folder: str, log: IO[bytes]) -> Answer:
        files = {
            "problem": Path(folder, f"problem.{self.takes}"),
            "out": Path(folder, f"{point_name(problem)}.{self.gives}"),
        }
        write_problem(problem, files["problem"], form=self.form)
        for name, text in (self.adapter or {}).items():
            files[name] = Path(folder, name)
            files[name].write_text(text)
        # An adapter runs in the folder, and gets bare names: DSDP keeps 40 characters of a path.
        paths = {key: str(p) if self.adapter is None else p.name for key, p in files.items()}
        words = [_PLACES.sub(lambda found: paths[found[1]], word) for word in self.words]
        words[0] = shutil.which(words[0]) or words[0]  # Windows starts a .bat only by its full name
        before = _children_seconds()
        status, seconds = self._run(words, None if self.adapter is None else folder, log)
        cpu = _children_seconds() - before
        if status and (self.adapter is None or not files["out"].is_file()):
            how = f"exit status {status}" if status > 0 else signal.strsignal(-status)
            last = _output(log).strip().splitlines()[-1:]  # where most programs put the cause
            raise SolverError(
                CRASHED, ": ".join([str(how), *(line.strip()[:300] for line in last)])
            )
        if not files["out"].is_file():
            raise SolverError(NO_ANSWER, f"it wrote nothing to {{out}}{self._hint(files)}")
        try:
            answer = read_answer(files["out"], problem)
        except InputError as error:
            raise SolverError(BAD_ANSWER, str(error).replace(folder + os.sep, "")) from error
        return (
            replace(answer, seconds=seconds, cpu_seconds=cpu) if answer.seconds is None else answer
        )

    def _run(self, words: list[str], folder: str | None, log: IO[bytes]) -> tuple[int, float]:
        """Run the command, and return its exit status and its seconds.

        Its output goes to a file, because a pipe would stay open as long as any grandchild lived.
        """
        with _process_group() as group:
            start = time.perf_counter()
            empty = subprocess.DEVNULL
            try:
                child = subprocess.Popen(
                    words, cwd=folder, stdin=empty, stdout=log, stderr=log, process_group=group
                )
            except OSError as error:
                raise SolverError(CRASHED, f"it could not be started: {error.strerror}") from error
            # `wait` with a time-out polls, which would add up to 50 ms to the time.
            timer = threading.Timer(min(self.timeout, threading.TIMEOUT_MAX), _stop, [child])
            try:
                timer.start()
                status = child.wait()
                seconds = time.perf_counter() - start
            finally:
                timer.cancel()
                _stop(child)
                child.wait()
        if seconds >= self.timeout:
            raise SolverError(TIMED_OUT, f"it was stopped after {self.timeout:g} s")
        return status, seconds

    def _hint(self, files: dict[str, Path]) -> str:
        shell = _SHELL_WORDS.intersection(self.words)
        if shell:
            return f"; no shell is run, so {min(shell)!r} was passed as an argument"
        others = set(files["out"].parent.iterdir()) - set(files.values())
        if others:
            return f" ({files['out'].name}), but left {min(others).name}; see --out-format"
        return ""


def _stop(child: subprocess.Popen[bytes]) -> None:
    """Kill the child. Windows has no process groups, so there `taskkill` also ends its children."""
    if not _HAS_PROCESS_GROUPS and child.poll() is None:
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(child.pid)], capture_output=True)
    child.kill()


@contextmanager
def _process_group() -> Iterator[int | None]:
    """A new process group that is killed after the block, however this process ends.

    Its leader waits for a pipe from this process to close, which even SIGKILL brings about.
    """
    if not _HAS_PROCESS_GROUPS:
        yield None
        return
    guard = ["/bin/sh", "-c", "read line; kill -s KILL 0"]
    with subprocess.Popen(guard, stdin=subprocess.PIPE, process_group=0) as leader:
        try:
            yield leader.pid
        finally:
            os.killpg(leader.pid, signal.SIGKILL)  # at once, before the folder is removed


def _children_seconds() -> float:
    """The CPU time of the programs that have ended."""
    times = os.times()
    return times.children_user + times.children_system


def _words(command: str) -> list[str]:
    """Split a command as a shell would, but keep backslashes that separate the parts of a path."""
    shielded = _SEPARATOR.sub(lambda run: "\0" * len(run[0]), command)
    return [word.replace("\0", "\\") for word in shlex.split(shielded)]


def _output(log: IO[bytes]) -> str:
    log.seek(max(0, log.seek(0, os.SEEK_END) - _LOG_BYTES))
    return printable(log.read().decode(errors="replace"))
