"""What follows a failed suite: the likely mistake, a shrunk problem to replay, and the logs."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cvx2.checking.diagnosis import Explanation, explain
from cvx2.core.errors import InputError
from cvx2.core.files import atomic_write
from cvx2.core.interchange import PathLike
from cvx2.core.status import Monitor
from cvx2.exchange import write_problem
from cvx2.testing import shrinking
from cvx2.testing.trial import Examiner, Trial
from cvx2.two_layer.problem import Problem

_EXPLAINED = 3  # explanations that are printed
_EXPLAINING_SECONDS = 120
_LAST_LINES = 5  # of a program's output


@dataclass(frozen=True)
class Postmortem:
    trial: Trial  # the worst failure, shrunk
    path: Path | None  # of its problem
    explanations: tuple[Explanation, ...]
    text: str


def postmortem(
    examiner: Examiner,
    failures: list[Trial],
    folder: PathLike,
    *,
    suffix: str = "npz",
    shrink: bool = True,
    diagnose: bool = True,
) -> Postmortem:
    """The problem is saved as .npz, and in the format `suffix`."""
    failures = sorted(failures, key=lambda trial: (-round(trial.severity, 9), trial.problem.t))
    explanations = _explanations(examiner, failures) if diagnose else ()
    lines = [
        f"proved for {each.count} of the {len(failures)} failures: {each.text}"
        for each in explanations[:_EXPLAINED]
    ]
    trial = shrinking.shrink(examiner, failures[0]) if shrink else failures[0]
    code = shrinking.as_code(trial.problem)
    lines.append(f"worst failure, {'shrunk from ' * shrink}{trial.name}:")
    lines += [f"  {code if len(code) <= 2000 else repr(trial.problem)}", f"  {trial.reason}"]
    if trial.verdict is not None and trial.fault == "not optimal":
        lines += [f"  {name}: {trial.verdict.summary()[name]}" for name in trial.verdict.terms]
    if trial.mishap is not None and (output := trial.mishap.output.strip()):
        lines += ["  its last output:", *(f"  | {x}" for x in output.splitlines()[-_LAST_LINES:])]
    # Named by its content, so that no other failure is ever overwritten.
    stem = Path(folder) / f"shrunk-{hashlib.sha256(code.encode()).hexdigest()[:8]}"
    paths = [stem.with_suffix(f".{kind}") for kind in dict.fromkeys(("npz", suffix))]
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
        for path in paths:
            if not path.exists():  # it may be the very file that is being replayed
                write_problem(trial.problem, path)
        lines += _logs(failures, Path(folder))
        lines.append(f"saved for replay in {' and '.join(map(str, paths))}")
    except (OSError, InputError) as error:
        lines, paths = [*lines, f"it could not be saved: {error}"], []
    return Postmortem(trial, paths[0] if paths else None, explanations, "\n".join(lines))


def _explanations(examiner: Examiner, failures: list[Trial]) -> tuple[Explanation, ...]:
    """For the failures that have a wrong N, even one of the wrong order."""
    pairs = [
        (trial.problem.relaxation() if examiner.relaxed else trial.problem, trial.point)
        for trial in sorted(failures, key=lambda trial: trial.problem.t > 20)
        if isinstance(trial.problem, Problem) and isinstance(trial.point, np.ndarray)
        if trial.point.ndim == 2 and trial.fault != "false claim"
    ]
    return tuple(explain(pairs, examiner.standards, Monitor(1.0, _EXPLAINING_SECONDS)))


def _logs(failures: list[Trial], folder: Path) -> list[str]:
    paths = []
    for trial in failures:
        if trial.mishap is not None and trial.mishap.output:
            paths.append(folder / (re.sub(r"[^\w-]+", "-", trial.name) + ".log"))
            with atomic_write(paths[-1]) as stream:
                stream.write(trial.mishap.output.encode())
    more = f", and {len(paths) - 1} more logs beside it" * (len(paths) > 1)
    return [f"the program's output is in {path}{more}" for path in paths[:1]]
