"""docs/testing-a-solver.md: its code runs, and prints what the page shows."""

import re
from pathlib import Path

from cvx2.testing import instances

DOCS = Path(__file__).parents[2] / "docs"


def test_the_page_for_solver_developers_runs_as_shown(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    page, names = (DOCS / "testing-a-solver.md").read_text(), {"__name__": "tutorial"}
    for language, block in re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL):
        if language == "python":
            exec(block, names)
        elif language == "text":
            assert capsys.readouterr().out == block
    assert names["problem"].t == 2
    names["test_N_has_k_on_its_diagonal"]()


def test_the_docs_list_every_instance_with_its_note():
    page = (DOCS / "benchmark.md").read_text()
    for name in instances.names():
        assert f"| `{name}` | {instances.RECIPES[name].note} |" in page
