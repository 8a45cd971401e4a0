"""A solver that is a program, in any language, behind the interface `solve(problem) -> N`."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import IO

from cvx2.core.errors import InputError
from cvx2.exchange import read_kernel, write_problem
from cvx2.numerics.arrays import Array
from cvx2.testing.trial import BAD_ANSWER, CRASHED, NO_ANSWER, TIMED_OUT, Mishap
from cvx2.two_layer.problem import Problem

ANSWER_FORMATS = {"npz": "npy", "mat": "mat", "json": "json", "dat-s": "sol"}  # by default
_PLACES = re.compile(r"\{(problem|out)\}")
_SHELL_WORDS = {"|", "||", "&&", ";", "<", ">", ">>", "2>", "2>&1"}


class Program:
    """A command with {problem} and {out} in it. It is split into words, and no shell is run."""

    def __init__(self, command: str, *, gives: str, takes: str, timeout: float) -> None:
        try:
            self.words = shlex.split(command)
        except ValueError as error:
            raise InputError(f"cannot split the solver's command into words: {error}") from error
        if set(_PLACES.findall(command)) != {"problem", "out"}:
            raise InputError(
                "the solver's command needs both {problem} and {out}, as in "
                "'python solver.py {problem} {out}'"
            )
        if shutil.which(self.words[0]) is None:
            raise InputError(
                f"cannot run {self.words[0]!r}: there is no such program, or it is not executable; "
                "give its path, or put its interpreter first"
            )
        self.gives, self.takes, self.timeout = gives, takes, timeout

    def __call__(self, problem: Problem) -> Array:
        with tempfile.TemporaryDirectory(prefix="cvx2-") as folder, tempfile.TemporaryFile() as log:
            files = {
                "problem": Path(folder, f"problem.{self.takes}"),
                "out": Path(folder, f"N.{self.gives}"),
            }
            write_problem(problem, files["problem"])
            words = [_PLACES.sub(lambda found: str(files[found[1]]), word) for word in self.words]
            status = self._run(words, log)
            if status:
                how = f"exit status {status}" if status > 0 else signal.strsignal(-status)
                raise Mishap(CRASHED, f"{how}{_last_words(log)}")
            if not files["out"].is_file():
                raise Mishap(NO_ANSWER, f"it wrote nothing to {{out}}{self._hint(files)}")
            try:
                return read_kernel(files["out"], problem)
            except InputError as error:
                raise Mishap(BAD_ANSWER, str(error).replace(folder + os.sep, "")) from error

    def _run(self, words: list[str], log: IO[bytes]) -> int:
        """Output goes to a file: a pipe would stay open as long as any grandchild lived."""
        try:
            child = subprocess.Popen(
                words, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
            )
        except OSError as error:
            raise Mishap(CRASHED, f"it could not be started: {error.strerror}") from error
        try:
            return child.wait(self.timeout)
        except subprocess.TimeoutExpired:
            raise Mishap(TIMED_OUT, f"it was stopped after {self.timeout:g} s") from None
        finally:
            if hasattr(os, "killpg"):  # its own process group: whatever it started goes too
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(child.pid, signal.SIGKILL)
            child.kill()
            child.wait()

    def _hint(self, files: dict[str, Path]) -> str:
        if shell := _SHELL_WORDS.intersection(self.words):
            return f"; no shell is run, so {min(shell)!r} was passed as an argument"
        if others := set(files["out"].parent.iterdir()) - set(files.values()):
            return f" ({files['out'].name}), but left {min(others).name}; see --out-format"
        return ""


def _last_words(log: IO[bytes]) -> str:
    """The last line that the program printed, which is where most put the cause."""
    log.seek(max(0, log.seek(0, os.SEEK_END) - 2000))
    lines = log.read().decode(errors="replace").strip().splitlines()
    return f": {''.join(filter(str.isprintable, lines[-1].strip()))[:300]}" if lines else ""
