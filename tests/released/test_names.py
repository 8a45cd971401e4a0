"""Every name and flag that a release's manual shows, or today's, still exists."""

import json
import re
from pathlib import Path
from pkgutil import resolve_name

import pytest

from cvx2 import __version__, released
from cvx2.cli import COMMANDS, main
from docs.extension import public_names
from tests.released.record import RELEASES

MANUALS = {folder.name: json.loads((folder / "manual.json").read_text()) for folder in RELEASES}


@pytest.mark.parametrize("release", [*MANUALS, "today"])
def test_each_documented_name_resolves(release):
    names = MANUALS[release]["names"] if release in MANUALS else public_names()
    assert len(names) > 100 and all(resolve_name(name) is not None for name in names)


@pytest.mark.parametrize(
    ("release", "command"), [(r, c) for r in MANUALS for c in MANUALS[r]["flags"]]
)
def test_each_released_flag_is_still_taken(release, command, capsys):
    assert command in COMMANDS
    with pytest.raises(SystemExit):
        main([command, "--help"])
    assert set(MANUALS[release]["flags"][command]) <= set(
        re.findall(r"--[\w-]+", capsys.readouterr().out)
    )


def test_an_old_module_gives_only_the_classes_that_pickles_name():
    assert resolve_name("cvx2.status:Status") is resolve_name("cvx2:Status")
    with pytest.raises(AttributeError):
        resolve_name("cvx2.status:Monitor")


def test_every_moved_class_has_a_home():
    assert all(isinstance(resolve_name(":".join(old)), type) for old in released._HOMES)


def test_the_version_is_the_newest_in_the_changelog():
    changelog = (Path(__file__).parents[2] / "CHANGELOG.md").read_text(encoding="utf-8")
    assert re.search(r"^## (\S+)", changelog, re.MULTILINE)[1] == __version__
