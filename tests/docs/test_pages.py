"""Every Python block and shell transcript of the README and the manual runs as it is shown."""

import re
import shlex
import shutil

import numpy as np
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
# `cvx2 fit` stops at a gap of 10%, and the point at which it does depends on the processor.
OF_THE_POINT = re.compile(r"^(objective|lower bound|gap|rank|matter most) +(.*)\n", re.MULTILINE)
ONE_ROW = 100 / 60  # in points of error, for the example's 60 labelled rows


def assert_same(printed, shown):
    printed, shown = (TIME.sub("", text) for text in (printed, shown))
    assert NUMBER.sub("#", printed) == NUMBER.sub("#", shown)
    numbers = [list(map(float, NUMBER.findall(text))) for text in (printed, shown)]
    assert numbers[0] == pytest.approx(numbers[1], rel=1e-2, abs=1e-4)


def assert_same_fit(printed, shown):
    """Two reports agree, but for where each solve stopped. Both brackets hold the same optimum."""
    assert_same(OF_THE_POINT.sub(r"\1\n", printed), OF_THE_POINT.sub(r"\1\n", shown))
    reports = [dict(OF_THE_POINT.findall(text)) for text in (printed, shown)]
    lower, upper, gap = (
        np.array([float(report[line]) for report in reports])
        for line in ("lower bound", "objective", "gap")
    )
    assert lower.max() <= upper.min()
    assert gap == pytest.approx(1 - lower / upper, rel=1e-2) and gap.max() <= 0.1
    rises = [
        {name: float(rise) for name, rise in re.findall(r"(\w+) \+([\d.]+)", report["matter most"])}
        for report in reports
    ]
    assert rises[0] and rises[0] == pytest.approx(rises[1], abs=ONE_ROW)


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
            agree = assert_same_fit if arguments[0] == "fit" else assert_same
            agree(capsys.readouterr().out, output)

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
