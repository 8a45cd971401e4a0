"""What follows a failed suite: the likely mistake, a shrunk problem to replay, and the logs."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cvx2.checking.diagnosis import Exhibit, Explanation, advice, explain
from cvx2.checking.verdict import Outcome
from cvx2.core.errors import InputError
from cvx2.core.files import write_bytes
from cvx2.core.problem import BaseProblem
from cvx2.core.status import Monitor
from cvx2.exchange import write_problem
from cvx2.numerics.arrays import dense
from cvx2.numerics.factors import factor
from cvx2.testing.cases import DISGUISED, Case, Suite
from cvx2.testing.running import TIMED_OUT, Runner, Trial
from cvx2.testing.traits import shared_traits
from cvx2.two_layer.problem import Problem

_EXPLAINED = 3  # explanations that are printed
_IN_TIME = 0.9  # no solve starts after this fraction of the time allowed for the diagnosis
_LAST_LINES = 5  # the number of lines of a program's output that are shown

MAX_RUNS = 150
_KEPT = 0.1  # a simpler problem must still show this fraction of the original error
_TIMEOUTS = 3  # shrinking stops after this many time-outs, since each takes the whole time limit


class Investigation(NamedTuple):
    failures: list[Trial]
    trial: Trial  # the worst failure, shrunk
    path: Path | None  # the file that holds that trial's problem
    shared: list[str]  # what the failing cases have and the passing ones mostly lack
    explanations: tuple[Explanation, ...]
    text: str


def investigate(
    runner: Runner, trials: Sequence[Trial], suite: Suite, seconds: float, suffix: str = "npz"
) -> Investigation | None:
    """Diagnose, shrink and save the failures. Return None if no case failed unexpectedly.

    `seconds` is how long the trials took. The worst failure's problem is saved as .npz, and also in
    the format `suffix`.
    """
    failures = [t for t in trials if t.fault and not t.known]
    folder = Path(suite.save_to)
    if not failures:
        return None
    failures = sorted(failures, key=lambda trial: (-round(trial.severity, 9), trial.problem.t))
    passes = [trial for trial in trials if trial.outcome is Outcome.OPTIMAL]
    shared = shared_traits([x.problem for x in failures], [x.problem for x in passes])
    lines = list(shared)
    explanations: tuple[Explanation, ...] = ()
    if suite.diagnose:
        explanations, words = _diagnosis(runner, trials, suite.diagnose_seconds or seconds)
        lines += words
    trial = shrunk(runner, failures[0]) if suite.shrink else failures[0]
    code = as_code(trial.problem)
    origin = f"shrunk from {trial.name}" if suite.shrink else trial.name
    lines.append(f"worst failure, {origin}:")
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
        lines = [*lines, f"it could not be saved: {error}"]
        paths = []
    return Investigation(
        failures, trial, paths[0] if paths else None, shared, explanations, "\n".join(lines)
    )


def _diagnosis(
    runner: Runner, trials: Sequence[Trial], seconds: float
) -> tuple[tuple[Explanation, ...], list[str]]:
    """The mistakes that are found in that time, and the lines that report them."""
    monitor = Monitor(1.0, _IN_TIME * seconds)
    counted = [trial for trial in trials if not trial.known]
    exhibits = [each for trial in counted if (each := _exhibit(runner, trial)) is not None]
    explanations = tuple(explain(exhibits, runner.tolerances, monitor))
    failed = sum(trial.fault is not None for trial in counted)
    lines = [
        f"proved for {each.count} of the {failed} failures: {each.text}"
        for each in explanations[:_EXPLAINED]
    ]
    wrong_points = [x for x in counted if x.fault in ("infeasible", "not optimal")]
    if wrong_points and not explanations:
        wrong = [each for trial in wrong_points if (each := _exhibit(runner, trial)) is not None]
        lines.append(advice(wrong, len(counted), runner.tolerances))
    if wrong_points and monitor.remaining <= 0:
        lines.append(
            f"the search for mistakes stopped after {seconds:.3g} s; diagnose_seconds, or "
            "--diagnose-seconds, gives it longer"
        )
    return explanations, lines


def _exhibit(runner: Runner, trial: Trial) -> Exhibit | None:
    """Turn a trial's answer into evidence for the diagnosis, if it gave one.

    Any answer counts, right or wrong, even an N of the wrong size.
    """
    problem = trial.problem.relaxation() if runner.relaxed else trial.problem
    disguised = (
        trial.name.startswith(("invariance/", "units/")) or trial.name == f"library/{DISGUISED}"
    )
    if trial.verdict is not None:
        return Exhibit.of(problem, trial.point, trial.verdict, DISGUISED if disguised else None)
    if isinstance(problem, Problem) and getattr(trial.point, "ndim", 0) == 2:
        return Exhibit(problem, trial.point)
    return None


def _logs(failures: list[Trial], folder: Path) -> list[str]:
    paths = []
    for trial in failures:
        if trial.error is not None and trial.error.output:
            paths.append(folder / (re.sub(r"[^\w-]+", "-", trial.name) + ".log"))
            write_bytes(paths[-1], trial.error.output.encode())
    more = f", and {len(paths) - 1} more logs beside it" if len(paths) > 1 else ""
    return [f"the program's output is in {path}{more}" for path in paths[:1]]


def shrunk(runner: Runner, failure: Trial) -> Trial:
    """Simplify the failing problem for as long as it keeps its fault, within a budget of runs.

    Hypothesis cannot do this, since it shrinks only what it drew itself, and most failures come
    from fixed cases.
    """
    seen = {as_code(failure.problem)}
    least = _KEPT * failure.severity
    runs = timeouts = 0
    while True:
        for candidate in _simpler(failure.problem):
            code = as_code(candidate)
            if code in seen:
                continue
            if runs == MAX_RUNS or timeouts == _TIMEOUTS:
                return failure
            seen.add(code)
            trial = runner.run(Case(failure.name, candidate))
            runs = runs + 1
            timeouts = timeouts + (trial.fault == TIMED_OUT)
            if _kind(trial) == _kind(failure) and trial.severity >= least:
                failure = trial
                break
        else:
            return failure


def _kind(trial: Trial) -> str | None:
    """The trial's fault, but "not optimal" if its objective's error outweighs its violation."""
    verdict = trial.verdict
    if verdict is not None and verdict.excess > max(verdict.tol, verdict.violation):
        return "not optimal"
    return trial.fault


def as_code(problem: BaseProblem[Any, Any]) -> str:
    """A Python expression that makes this problem, to the last bit."""
    fields = {n: dense(v) for n, v in problem.arguments().items() if v is not None}
    parts = []
    for name, value in fields.items():
        if isinstance(value, np.ndarray):
            text = str(value.tolist()).replace("nan", "None")
            parts.append(f"{name}={text}" if name in problem.OPTIONS else text)
        else:
            parts.append(f"{name}={value!r}")
    maker = type(problem).__name__
    if "K" in fields:
        maker += ".from_kernel"
    return f"{maker}({', '.join(parts)})"


def _simpler(problem: Any) -> Iterator[Any]:
    """Yield problems that are simpler in one respect, with the largest simplifications first."""
    makers = [partial(problem.subset, kept) for kept in _subsets(problem.t)]
    for make in makers + [partial(problem.replace, **change) for change in _changes(problem)]:
        with suppress(InputError):  # such as a subset with no labelled point
            yield make()


def _changes(problem: Any) -> Iterator[dict[str, Any]]:
    given = problem.arguments()
    if given.get("K") is not None:
        R = factor(problem.data, problem.alpha).R
        yield {"K": None, "X": R if R.size else np.zeros((problem.t, 1))}
    X = dense(given.get("X"))
    if X is not None:
        yield from ({"X": X[:, kept]} for kept in _subsets(X.shape[1]))
    if isinstance(problem, Problem):
        y = problem.y
        m = problem.n_classes
        yield from ({name: getattr(Problem, name)} for name in problem.options)
        if m > 2 and problem.second_loss.takes_classes:
            for absent in sorted(set(range(m)) - set(y), reverse=True):
                yield {"y": y - (y > absent), "n_classes": m - 1}
        yield from ({"k": k} for k in range(1, min(3, problem.k)))
    for name in ("alpha", "beta", "gamma"):
        yield from ({name: weight} for weight in _rounder(given.get(name) or 1.0))
    if X is None:
        return
    for plainer in (0 * X, np.sign(X), *(np.round(X, n) for n in range(4))):
        if np.array_equal(plainer, X):
            break
        yield {"X": plainer + 0.0}  # adding 0 clears negative zeros
    # Last, move one point to the origin. That can break a symmetry which would hide the fault if
    # the point were removed.
    for row in np.flatnonzero(X.any(axis=1)):
        yield {"X": np.where(np.arange(len(X))[:, None] == row, 0.0, X)}


def _subsets(size: int) -> Iterator[Any]:
    """Yield index sets that each leave out one block: halves, then quarters, down to one index."""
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
