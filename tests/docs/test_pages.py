"""Every Python block of the README and the manual runs, and its own assertions hold."""

import re

import pytest

from cvx2.cli import main
from cvx2.core.models import USERS_PROBLEMS
from cvx2.testing import instances
from docs.pages import ROOT, blocks, run

PAGES = [
    page
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
    if not {"lessons", "_build"} & set(page.parts) and "python" in dict(blocks(page))
]
WITH_OUTPUT = "testing-a-solver"  # whose text blocks are what its code prints
ENDINGS = dict.fromkeys(("README", "solver", "beyond"), lambda n: n["solution"].gap <= 1e-6) | {
    "demos": lambda n: n["ax"].images,
    WITH_OUTPUT: lambda n: n["failure"].problem.t == 2,
}
NUMBER = re.compile(r"\d+\.\d+(?:e-\d+)?")  # whose last digits depend on the machine


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_page_runs_as_shown(page, tmp_path, monkeypatch, capsys):
    def compare(language, shown):
        if language == "text" and page.stem == WITH_OUTPUT:
            printed = capsys.readouterr().out
            assert NUMBER.sub("#", printed) == NUMBER.sub("#", shown)
            numbers = [list(map(float, NUMBER.findall(text))) for text in (printed, shown)]
            assert numbers[0] == pytest.approx(numbers[1], rel=1e-2, abs=1e-4)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(USERS_PROBLEMS, "shrinkage", None)  # a page adds this model
    names = run(page, {}, compare)
    assert page.stem not in ENDINGS or ENDINGS[page.stem](names)
    for name, value in names.items():
        if name.startswith("test_") and callable(value) and hasattr(value, "hypothesis"):
            value()


def test_every_instance_is_listed_with_its_note(capsys):
    assert main(["instances"]) == 0
    printed = capsys.readouterr().out
    assert all(instances.load(name).note in printed for name in instances.names())
