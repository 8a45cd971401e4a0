"""Every Python block and shell transcript of the README and the manual runs as it is shown."""

import re
import shlex
import shutil

import pytest

from cvx2.cli import main
from cvx2.core.models import USERS_PROBLEMS
from cvx2.testing import instances
from docs.pages import ROOT, blocks, run

PAGES = [
    page
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
    if not {"lessons", "_build"} & set(page.parts)
    and {"python", "console"} & dict(blocks(page)).keys()
]
WITH_OUTPUT = "testing-a-solver"  # whose text blocks are what its code prints
ENDINGS = dict.fromkeys(("README", "solver", "beyond"), lambda n: n["solution"].gap <= 1e-6) | {
    "demos": lambda n: n["ax"].images,
    WITH_OUTPUT: lambda n: n["failure"].problem.t == 2,
}
NUMBER = re.compile(r"\d+\.\d+(?:e-\d+)?")  # whose last digits depend on the machine
TIME = re.compile(r"^time .*\n", re.MULTILINE)


def assert_same(printed, shown):
    printed, shown = (TIME.sub("", text) for text in (printed, shown))
    assert NUMBER.sub("#", printed) == NUMBER.sub("#", shown)
    numbers = [list(map(float, NUMBER.findall(text))) for text in (printed, shown)]
    assert numbers[0] == pytest.approx(numbers[1], rel=1e-2, abs=1e-4)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_page_runs_as_shown(page, tmp_path, monkeypatch, capsys):
    def compare(language, shown):
        if language == "text" and page.stem == WITH_OUTPUT:
            assert_same(capsys.readouterr().out, shown)
        if language == "console":
            command, output = shown.split("\n", 1)
            prompt, program, *arguments = shlex.split(command)
            assert (prompt, program) == ("$", "cvx2")
            if "csdp" in arguments and not shutil.which("csdp"):
                pytest.skip("csdp is not installed")
            capsys.readouterr()
            assert main(arguments) == 0
            assert_same(capsys.readouterr().out, output)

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
