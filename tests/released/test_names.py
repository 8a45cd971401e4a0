"""Every name and flag that a release's manual shows, or today's, still exists."""

import json
import re
from pkgutil import resolve_name

import pytest

from cvx2.cli import COMMANDS, main
from docs.extension import public_names
from tests.released.record import FIXTURES

RELEASED = json.loads((FIXTURES / "bf8c3a9" / "manual.json").read_text())


@pytest.mark.parametrize("names", [RELEASED["names"], public_names()], ids=["then", "now"])
def test_each_documented_name_resolves(names):
    assert len(names) > 100 and all(resolve_name(name) is not None for name in names)


@pytest.mark.parametrize("command", RELEASED["flags"])
def test_each_released_flag_is_still_taken(command, capsys):
    assert command in COMMANDS
    with pytest.raises(SystemExit):
        main([command, "--help"])
    assert set(RELEASED["flags"][command]) <= set(re.findall(r"--[\w-]+", capsys.readouterr().out))
