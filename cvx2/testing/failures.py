"""What follows a failed suite: the likely mistake, a shrunk problem to replay, and the logs."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cvx2.checking.diagnosis import ITERATE_LONGER, Exhibit, Explanation, explain
from cvx2.core.errors import InputError
from cvx2.core.files import write_bytes
from cvx2.core.problem import BaseProblem
from cvx2.core.status import Monitor
from cvx2.exchange import write_problem
from cvx2.numerics.arrays import dense
from cvx2.numerics.factors import factor
from cvx2.testing.cases import DISGUISED, Case, Suite
from cvx2.testing.running import TIMED_OUT, Runner, Trial
from cvx2.two_layer.problem import Problem

_EXPLAINED = 3  # explanations that are printed
_EXPLAINING_SECONDS = 120
_LAST_LINES = 5  # of a program's output

MAX_RUNS = 150
_KEPT = 0.1  # share of the first error that a simpler problem must still show
_TIMEOUTS = 3  # each costs the whole time-out


class Investigation(NamedTuple):
    failures: list[Trial]
    trial: Trial  # the worst failure, shrunk
    path: Path | None  # of its problem
    explanations: tuple[Explanation, ...]
    text: str


def investigate(
    runner: Runner, trials: Sequence[Trial], suite: Suite, suffix: str = "npz"
) -> Investigation | None:
    """None if no case failed that should pass. The problem is saved as .npz, and as `suffix`."""
    failures, folder = [t for t in trials if t.fault and not t.known], Path(suite.save_to)
    if not failures:
        return None
    failures = sorted(failures, key=lambda trial: (-round(trial.severity, 9), trial.problem.t))
    explanations = _explanations(runner, trials) if suite.diagnose else ()
    lines = [
        f"proved for {each.count} of the {len(failures)} failures: {each.text}"
        for each in explanations[:_EXPLAINED]
    ]
    if suite.diagnose and not lines and {t.fault for t in failures} & {"infeasible", "not optimal"}:
        lines.append(ITERATE_LONGER)
    trial = shrunk(runner, failures[0]) if suite.shrink else failures[0]
    code = as_code(trial.problem)
    lines.append(f"worst failure, {'shrunk from ' * suite.shrink}{trial.name}:")
    lines += [f"  {code if len(code) <= 2000 else repr(trial.problem)}", f"  {trial.reason}"]
    if trial.verdict is not None and _kind(trial) == "not optimal":
        lines += [f"  {name}: {trial.verdict.summary()[name]}" for name in trial.verdict.terms]
    if trial.error is not None and (output := trial.error.output.strip()):
        lines += ["  its last output:", *(f"  | {x}" for x in output.splitlines()[-_LAST_LINES:])]
    # Named by its content, so that no other failure is ever overwritten.
    stem = folder / f"shrunk-{hashlib.sha256(code.encode()).hexdigest()[:8]}"
    paths = [stem.with_suffix(f".{kind}") for kind in dict.fromkeys(("npz", suffix))]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for path in paths:
            if not path.exists():  # it may be the very file that is being replayed
                write_problem(trial.problem, path)
        lines += _logs(failures, folder)
        lines.append(f"saved for replay in {' and '.join(map(str, paths))}")
    except (OSError, InputError) as error:
        lines, paths = [*lines, f"it could not be saved: {error}"], []
    return Investigation(
        failures, trial, paths[0] if paths else None, explanations, "\n".join(lines)
    )


def _explanations(runner: Runner, trials: Sequence[Trial]) -> tuple[Explanation, ...]:
    """From every answer, right or wrong, even an N of the wrong order."""
    exhibits = []
    for trial in (trial for trial in trials if not trial.known):
        problem = trial.problem.relaxation() if runner.relaxed else trial.problem
        kind = trial.name.startswith("invariance/") or trial.name == f"library/{DISGUISED}"
        if trial.verdict is not None:
            exhibits.append(Exhibit.of(problem, trial.point, trial.verdict, kind and DISGUISED))
        elif isinstance(problem, Problem) and getattr(trial.point, "ndim", 0) == 2:
            exhibits.append(Exhibit(problem, trial.point))
    return tuple(explain(exhibits, runner.tolerances, Monitor(1.0, _EXPLAINING_SECONDS)))


def _logs(failures: list[Trial], folder: Path) -> list[str]:
    paths = []
    for trial in failures:
        if trial.error is not None and trial.error.output:
            paths.append(folder / (re.sub(r"[^\w-]+", "-", trial.name) + ".log"))
            write_bytes(paths[-1], trial.error.output.encode())
    more = f", and {len(paths) - 1} more logs beside it" * (len(paths) > 1)
    return [f"the program's output is in {path}{more}" for path in paths[:1]]


def shrunk(runner: Runner, failure: Trial) -> Trial:
    """Take any simplification that keeps the fault, until none does or the runs are spent.

    Hypothesis shrinks only what it drew itself, and most failures come from fixed cases.
    """
    seen, least = {as_code(failure.problem)}, _KEPT * failure.severity
    runs = timeouts = 0
    while True:
        for candidate in _simpler(failure.problem):
            if (code := as_code(candidate)) in seen:
                continue
            if runs == MAX_RUNS or timeouts == _TIMEOUTS:
                return failure
            seen.add(code)
            trial = runner.run(Case(failure.name, candidate))
            runs, timeouts = runs + 1, timeouts + (trial.fault == TIMED_OUT)
            if _kind(trial) == _kind(failure) and trial.severity >= least:
                failure = trial
                break
        else:
            return failure


def _kind(trial: Trial) -> str | None:
    """Its fault, unless that is a violation which is small beside the error of its objective."""
    verdict = trial.verdict
    if verdict is not None and verdict.excess > max(verdict.tol, verdict.violation):
        return "not optimal"
    return trial.fault


def as_code(problem: BaseProblem[Any, Any]) -> str:
    """A Python expression that makes this problem, to the last bit."""
    fields = {n: dense(v) for n, v in problem.arguments().items() if v is not None}
    parts = [
        f"{name}=" * (name in problem.OPTIONS) + str(value.tolist()).replace("nan", "None")
        if isinstance(value, np.ndarray)
        else f"{name}={value!r}"
        for name, value in fields.items()
    ]
    return f"{type(problem).__name__}{'.from_kernel' * ('K' in fields)}({', '.join(parts)})"


def _simpler(problem: Any) -> Iterator[Any]:
    """Neighbours that are simpler in one respect, the boldest first."""
    makers = [partial(problem.subset, kept) for kept in _subsets(problem.t)]
    for make in makers + [partial(problem.replace, **change) for change in _changes(problem)]:
        with suppress(InputError):  # such as a subset with no labelled point
            yield make()


def _changes(problem: Any) -> Iterator[dict[str, Any]]:
    given = problem.arguments()
    if given.get("K") is not None:
        R = factor(problem.data, problem.alpha).R
        yield {"K": None, "X": R if R.size else np.zeros((problem.t, 1))}
    if (X := dense(given.get("X"))) is not None:
        yield from ({"X": X[:, kept]} for kept in _subsets(X.shape[1]))
    if isinstance(problem, Problem):
        y, m = problem.y, problem.n_classes
        yield from ({name: getattr(Problem, name)} for name in problem.options)
        for absent in sorted(set(range(m)) - set(y), reverse=True) if m > 2 and y.ndim == 1 else ():
            yield {"y": y - (y > absent), "n_classes": m - 1}
        yield from ({"k": k} for k in range(1, min(3, problem.k)))
    for name in ("alpha", "beta", "gamma"):
        yield from ({name: weight} for weight in _rounder(given.get(name) or 1.0))
    for plainer in () if X is None else (0 * X, np.sign(X), *(np.round(X, n) for n in range(4))):
        if np.array_equal(plainer, X):
            break
        yield {"X": plainer + 0.0}  # adding 0 clears negative zeros


def _subsets(size: int) -> Iterator[Any]:
    """Indices with a run left out: halves, then quarters, down to single ones."""
    run = size // 2
    while run:
        for start in range(0, size, run):
            yield np.delete(np.arange(size), slice(start, start + run))
        run //= 2


def _rounder(weight: float) -> Iterator[float]:
    for rounded in (1.0, 10.0 ** round(np.log10(weight)), float(f"{weight:.0e}")):
        if rounded == weight:
            return
        yield rounded
