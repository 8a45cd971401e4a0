"""The code in the tutorial and on the page about plots runs, and its own assertions hold."""

import re
from pathlib import Path

import pytest
from matplotlib import pyplot

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize("page", ["tutorial.md", "plots.md"])
def test_the_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.S)
    names = {}
    exec(compile("\n".join(blocks), page, "exec"), names)
    assert names["ax"].images
    pyplot.close("all")
