"""A suite's results for other programs: JSON, and JUnit's XML."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any
from xml.etree import ElementTree

from cvx2.checking.verdict import Outcome, Verdict
from cvx2.testing.cases import LeftOut
from cvx2.testing.failures import Investigation
from cvx2.testing.running import Trial, printable

VERSION = 1


def verdict_fields(verdict: Verdict) -> dict[str, Any]:
    """A verdict's fields and properties, for JSON. An infinite value becomes null."""
    names = ("outcome", "reason", "optimal", "feasible", "gap", "excess")
    fields = {name: getattr(verdict, name) for name in names} | asdict(verdict)
    return {
        n: None if isinstance(v, float) and not math.isfinite(v) else v for n, v in fields.items()
    }


def as_json(
    trials: Sequence[Trial],
    tiers: Sequence[float],
    tol: float,
    found: Investigation | None,
    left_out: Sequence[LeftOut],
) -> dict[str, Any]:
    """Every case, and what was found out about the failures."""
    cases = [
        {name: getattr(trial, name) for name in ("name", "outcome", "fault", "reason", "seconds")}
        | {"t": trial.problem.t, "known": trial.known}
        | {"tiers": {f"{tier:g}": trial.at(tier).outcome for tier in tiers}}
        | {"verdict": None if trial.verdict is None else verdict_fields(trial.verdict)}
        for trial in trials
    ]
    return {
        "format": "cvx2.verify",
        "version": VERSION,
        "tol": tol,
        "cases": cases,
        "not_run": [{"what": group.what, "flag": group.flag} for group in left_out],
        "shared": [] if found is None else list(found.shared),
        "explanations": [] if found is None else list(map(asdict, found.explanations)),
        "replay": None if found is None or found.path is None else str(found.path),
    }


def as_junit(trials: Sequence[Trial], found: Investigation | None) -> bytes:
    """Format the trials as JUnit XML.

    A wrong answer is a failure, and a missing answer is an error. An undecided case or a known
    failure is skipped.
    """
    suite = ElementTree.Element("testsuite", name="cvx2 verify", tests=str(len(trials)))
    counts = {"failure": 0, "error": 0, "skipped": 0}
    for trial in trials:
        group, _, name = trial.name.partition("/")
        names = {"classname": f"cvx2.{group}", "name": printable(name)}
        case = ElementTree.SubElement(suite, "testcase", names, time=f"{trial.seconds:.3f}")
        if trial.outcome is not Outcome.OPTIMAL:
            tag = "failure" if trial.error is None else "error"
            tag = tag if trial.fault and not trial.known else "skipped"
            message = printable(trial.reason)
            if trial.known:
                message = f"a known failure: {message}"
            ElementTree.SubElement(case, tag, message=message)
            counts[tag] += 1
    totals = zip(("failures", "errors", "skipped"), map(str, counts.values()), strict=True)
    suite.attrib |= dict(totals, time=f"{sum(trial.seconds for trial in trials):.3f}")
    if found is not None:
        ElementTree.SubElement(suite, "system-out").text = printable(found.text)
    root = ElementTree.Element("testsuites")
    root.append(suite)
    ElementTree.indent(root)
    return ElementTree.tostring(root, "utf-8", xml_declaration=True) + b"\n"
