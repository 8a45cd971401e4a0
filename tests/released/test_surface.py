"""Every name, parameter, attribute and flag of each release, as `record.py` measured them."""

import json
from pathlib import Path
from pkgutil import resolve_name

import pytest

from tests.released import record

RELEASES = sorted(record.FIXTURES.glob("surface-*.json"))
POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")
# This default gave wrong results: see "Upgrading" in docs/reference/api.md.
CORRECTED = "RobustRegressor (): sigma has another default"


def losses(then, now, place=""):
    """What a program written for `then` would miss in `now`."""
    if isinstance(then, dict):
        for key, value in then.items():
            if key not in now:
                yield f"{place} {key} is gone"
            else:
                yield from losses(value, now[key], f"{place} {key}")
    elif isinstance(then, list):
        yield from (f"{place}: {change}" for change in changed_parameters(then, now))
    elif then != now:
        yield f"{place} was {then}, and is {now}"


def changed_parameters(then, now):
    current = {
        name: (position, kind, default) for position, (name, kind, default) in enumerate(now)
    }
    open_ended = any(kind == "VAR_KEYWORD" for _, kind, _ in now)
    for position, (name, kind, default) in enumerate(then):
        if name not in current:
            if not (open_ended and kind == "KEYWORD_ONLY"):
                yield f"{name} is gone"
        elif kind in POSITIONAL and current[name][:2] != (position, kind):
            yield f"{name} has moved"
        elif default is not None and current[name][2] != default:
            yield f"{name} has another default"
    known = {name for name, _, _ in then}
    for name, kind, default in now:
        if name not in known and default is None and not kind.startswith("VAR"):
            yield f"{name} is now required"


@pytest.mark.parametrize("path", RELEASES, ids=lambda path: path.stem)
def test_the_released_surface_holds(path):
    then = json.loads(path.read_text())
    now = record.surface(then["names"], [model for _, model, _ in record.fitted()])
    assert len(then["names"]) > 90
    assert not [loss for loss in losses(then, now) if not loss.endswith(CORRECTED)]


@pytest.mark.parametrize(
    "now",
    [
        {},
        {"f": [["b", "KEYWORD_ONLY", "1"]]},
        {"f": [["a", "KEYWORD_ONLY", None], ["b", "KEYWORD_ONLY", "1"]]},
        {"f": [["a", POSITIONAL[1], None], ["b", "KEYWORD_ONLY", "2"]]},
        {
            "f": [
                ["a", POSITIONAL[1], None],
                ["b", "KEYWORD_ONLY", "1"],
                ["c", "KEYWORD_ONLY", None],
            ]
        },
    ],
)
def test_each_kind_of_break_is_noticed(now):
    then = {"f": [["a", POSITIONAL[1], None], ["b", "KEYWORD_ONLY", "1"]]}
    assert list(losses(then, now)) and not list(losses(then, then))


def test_every_name_that_the_docs_promise_today_exists():
    page = (Path(__file__).parents[2] / "docs" / "reference" / "api.md").read_text()
    assert all(resolve_name(name) is not None for name in record.documented(page))
