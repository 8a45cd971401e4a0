"""docs/testing-a-solver.md: its code runs, and prints what the page shows."""

import re
from pathlib import Path

import pytest

from cvx2.testing import instances

DOCS = Path(__file__).parents[2] / "docs"
NUMBER = re.compile(r"\d+\.\d+(?:e-\d+)?")  # whose last digits depend on the machine


def test_the_page_for_solver_developers_runs_as_shown(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    page, names = (DOCS / "testing-a-solver.md").read_text(), {"__name__": "tutorial"}
    for language, block in re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL):
        if language == "python":
            exec(block, names)
        elif language == "text":
            printed = capsys.readouterr().out
            assert NUMBER.sub("#", printed) == NUMBER.sub("#", block)
            numbers = [list(map(float, NUMBER.findall(text))) for text in (printed, block)]
            assert numbers[0] == pytest.approx(numbers[1], rel=1e-2, abs=1e-4)
    assert names["failure"].problem.t == 2
    names["test_N_has_k_on_its_diagonal"]()


def test_the_docs_list_every_instance_with_its_note():
    page = (DOCS / "benchmark.md").read_text()
    for name in instances.names():
        assert f"| `{name}` | {instances.RECIPES[name].note} |" in page
