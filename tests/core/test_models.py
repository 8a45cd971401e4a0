"""What every model gets from the shared shape: both solvers, files and the command."""

import json
import pickle
import re
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import cvx2
from cvx2 import InputError, Problem, family
from cvx2.cli import COMMANDS, main
from cvx2.core import models
from cvx2.core.models import USERS_PROBLEMS
from cvx2.rounding import round_solution
from cvx2.testing import instances
from tests.family.test_interface import LABELS, TARGETS, X, make

ROOT = Path(__file__).parents[2]
PROBLEMS = {kind.model: make(kind) for kind in TARGETS} | {
    "two-layer": Problem(X, [0, 1, -1, 1] * 2),
    "from a kernel": family.SVMProblem.from_kernel(X @ X.T, [1, -1] * 4, alpha=0.3),
    "with weights": family.MultilabelProblem(X, LABELS, output_kernel=(0.5, 0.5)),
    "one kernel, hinge": family.MultipleKernelProblem([X @ X.T], [1, -1] * 4, loss="hinge"),
}
every_problem = pytest.mark.parametrize("problem", PROBLEMS.values(), ids=PROBLEMS)


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assert_same(one, other):
    assert type(one) is type(other)
    for name, value in one.arguments().items():
        np.testing.assert_array_equal(other.arguments()[name], value)


@every_problem
def test_both_solvers_take_it_and_its_solution_comes_back(problem):
    fast, slow = cvx2.solve(problem, tol=1e-4), cvx2.oracle.solve(problem, tol=1e-4)
    assert isinstance(fast, cvx2.Solution) and isinstance(slow, cvx2.Solution)
    assert max(fast.lower_bound, slow.lower_bound) <= min(fast.objective, slow.objective)
    fast.save("solution.npz")
    loaded = cvx2.load("solution.npz")
    assert_same(problem, loaded.problem)
    assert (loaded.bracket, loaded.history) == (fast.bracket, fast.history)
    assert loaded.recheck().gap <= 1e-4


@every_problem
@pytest.mark.parametrize("suffix", ["npz", "mat", "json"])
def test_it_survives_each_format_and_the_command_solves_it(problem, suffix, capsys):
    problem.save(f"problem.{suffix}")
    assert_same(problem, cvx2.load(f"problem.{suffix}"))
    assert main(["solve", f"problem.{suffix}", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["objective"] == cvx2.solve(problem).objective


@every_problem
def test_it_is_immutable_even_after_pickling(problem):
    copy = pickle.loads(pickle.dumps(problem))
    arrays = [value for value in vars(copy).values() if isinstance(value, np.ndarray)]
    assert arrays and not any(array.flags.writeable for array in arrays)
    with pytest.raises(AttributeError, match="immutable"):
        del copy.t


@pytest.mark.parametrize("suffix", ["npz", "mat", "json"])
def test_version_2_files_still_open(suffix):
    problem = cvx2.load(ROOT / f"tests/fixtures/problem-v2.{suffix}")
    solution = cvx2.load(ROOT / "tests/fixtures/solution-v2.npz")
    assert_same(problem, solution.problem)
    # Two points at +-1 with margins 1: w = 1 costs alpha/2.
    assert solution.recheck().lower <= 0.25 <= solution.recheck().upper < 0.2501


def test_what_belongs_to_problem_20_refuses_a_sibling(capsys):
    sibling = cvx2.solve(PROBLEMS["robust"])
    sibling.problem.save("robust.npz")
    for call in (
        lambda: round_solution(sibling),
        lambda: cvx2.checking.prove(sibling),
        lambda: cvx2.checking.objective(sibling.problem, np.eye(8)),
        lambda: cvx2.solve(sibling.problem, method="admm"),
        lambda: cvx2.solve(PROBLEMS["two-layer"], warm_start=sibling),
        lambda: Problem.load("robust.npz"),
    ):
        with pytest.raises(InputError, match="RobustProblem"):
            call()
    assert main(["export", "robust.npz", "robust.dat-s"]) == 2
    assert "no SDPA form" in capsys.readouterr().err


def test_a_model_from_outside_follows_the_architecture_page(monkeypatch):
    monkeypatch.setitem(USERS_PROBLEMS, "shrinkage", None)  # so that it is forgotten afterwards
    names = {}
    for block in re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/solvers/own-model.md").read_text(), re.S
    ):
        exec(block, names)
    assert len(names["solution"].history) > 5
    names["problem"].save("toy.json")
    assert_same(names["problem"], cvx2.load("toy.json"))
    monkeypatch.delitem(USERS_PROBLEMS, "shrinkage")
    with pytest.raises(InputError, match="import the module"):
        cvx2.load("toy.json")


@pytest.mark.unix
def test_saving_over_a_file_keeps_its_permissions():
    (path := Path("private.npz")).touch(mode=0o600)
    PROBLEMS["svm"].save(path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600 and path.stat().st_size


@pytest.mark.slow
def test_a_users_own_reference_module_is_named_by_the_commands_that_need_ours():
    Path("reference.py").write_text("raise SystemExit('the wrong reference was imported')\n")
    script = (
        "import sys; from cvx2.cli import main\n"
        "for name in sys.argv[1:]:\n"
        "    try: main([name, '--help'])\n"
        "    except SystemExit as end: assert end.code == 0\n"
        "assert main(['demo', 'lemmas']) == main(['demo', 'convergence']) == 2\n"
    )
    done = subprocess.run([sys.executable, "-c", script, *COMMANDS], capture_output=True, text=True)
    assert done.returncode == 0 and done.stderr.count("reference.py shadows") == 2


def test_any_built_in_solution_opens_in_a_fresh_process_that_imports_little():
    code = """if True:
        import sys
        from pathlib import Path
        from cvx2 import Solution
        for path in Path(sys.argv[1]).glob("*-10.npz"):
            print(Solution.load(path).problem.model)
        from cvx2.cli import main
        main(["solve", "xor-4"]), main(["solve", "svm-10"])
        assert not {"sklearn", "hypothesis", "cvxpy"} & sys.modules.keys()
    """
    said = subprocess.check_output([sys.executable, "-c", code, instances.FOLDER], text=True)
    assert set(said.split()) >= set(models.BUILT_IN)


@pytest.mark.slow
@pytest.mark.parametrize("module", ["my_model", "folder/my_model.py"])
def test_the_commands_take_a_users_model_once_they_are_told_its_module(module):
    page = (ROOT / "docs/solvers/own-model.md").read_text()
    source = Path(module).with_suffix(".py")
    source.parent.mkdir(exist_ok=True)
    # The page's last block saves shrinkage.npz.
    source.write_text("\n".join(re.findall(r"```python\n(.*?)```", page, re.S)))
    Path("toy.json").write_text('{"model": "shrinkage", "b": [3.0, -0.5, 1.5]}')
    np.save("x.npy", [2.0, 0.0, 0.5])
    script = str(Path(sys.executable).with_name("cvx2"))

    def run(*words):
        return subprocess.run([script, *words], capture_output=True, text=True)

    refused = run("solve", "toy.json")
    assert refused.returncode == 2 and "--import MODULE" in refused.stderr
    assert "3.62" in run("solve", "toy.json", "--import", module).stdout
    assert run("check", "toy.json", "x.npy", "--import", module).returncode == 0
    solver = f"{script} solve {{problem}} --out {{out}} --tol 1e-5 --import {module}"
    replay = ["--replay", "toy.json", "--out-format", "npz", "--import", module]
    assert run("verify", "--solver", solver, *replay).returncode == 0


@pytest.mark.parametrize("module", ["no_such_model", "no_such_model.py", "broken.py"])
def test_a_module_that_cannot_be_imported_gets_one_line(module, capsys, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("broken.py").write_text("1 / 0")
    assert main(["solve", "xor-4", "--import", module]) == 2
    assert capsys.readouterr().err.startswith(f"cvx2: error: --import {module}")
