"""Each script in examples/ runs as it is, and prints what it promises."""

import re
import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"
PRINTED = {
    "check_a_solver": r"(?s)^wrong.*the solver failed.*twice the alpha",
    "label_a_table": r"rightly: (9\d|100)%\nright on new rows: (9\d|100)%",
    "property_test": r"every answer was proved optimal",
    "watch_admm": r"(?s)lower bound.*drew residuals.png",
}


@pytest.mark.parametrize("name", sorted(path.stem for path in EXAMPLES.glob("*.py")))
def test_an_example_prints_what_it_promises(name, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
    assert re.search(PRINTED[name], capsys.readouterr().out)
