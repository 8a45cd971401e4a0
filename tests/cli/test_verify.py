"""`cvx2 verify`, on small programs that stand in for a solver in another language."""

import json
import os
import shlex
import sys
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest

from cvx2.cli import main
from cvx2.exchange import read_problem
from tests.exchange.test_formats import needs_csdp

TWO_POINTS = ["--max-points", "2", "--random-cases", "0"]  # one-point and both two-points cases
# Solves those three by their closed form, from JSON to CSV, with s off by a given factor.
CLOSED_FORM = """
import json, os, subprocess, sys, time
problem, out = json.load(open(sys.argv[1])), sys.argv[2]
k, t = problem["k"], len(problem["y"])
s = FACTOR * min(2, (problem["gamma"] * problem["beta"] / k) ** 0.5)
text = f"{k}" if t == 1 else f"{k},{k * (1 - s / 2)}\\n{k * (1 - s / 2)},{k}"
if t == 1:
    TROUBLE
open(out, "w").write(text)
"""


@pytest.fixture
def verify(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(*options, factor=1, trouble="pass"):
        Path("my solver.py").write_text(
            CLOSED_FORM.replace("FACTOR", str(factor)).replace("TROUBLE", trouble)
        )
        command = shlex.join([sys.executable, "-S", "my solver.py", "{problem}", "{out}"])
        formats = ["--format", "json", "--out-format", "csv"]
        status = main(["verify", "--solver", command, *formats, *TWO_POINTS, *options])
        return status, [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]

    return run


def test_a_right_solver_passes_both_tiers(verify):
    status, lines = verify()
    assert status == 0
    assert (lines[0], lines[4]) == ("case t 1e-3 1e-6 gap", "passed 3/3 3/3")
    assert lines[5] == "not run: problems with a kernel and no X; add --kernels"
    assert not Path("cvx2-failures").exists()


@pytest.mark.slow
def test_a_rough_solver_passes_one_tier_and_tol_says_which_counts(verify):
    status, lines = verify(factor=0.9995)
    assert status == 0
    assert lines[3].startswith("closed-form/two-points-binding 2 pass FAIL")
    status, lines = verify("--tol", "1e-6", factor=0.9995)
    assert status == 1
    (saved,) = Path("cvx2-failures").glob("*.json")
    assert read_problem(saved).t == 2 and str(saved) in lines[-1]


@pytest.mark.parametrize(
    ("trouble", "message"),
    [
        ("raise MemoryError('no room')", "crashed: exit status 1: MemoryError: no room"),
        pytest.param("os.kill(os.getpid(), 9)", "crashed: Killed", marks=pytest.mark.unix),
        ("sys.exit()", "no answer: it wrote nothing to {out}"),
        ("out += '.txt'", "no answer: it wrote nothing to {out} (N.csv), but left N.csv.txt"),
        ("text = ''", "bad answer: cannot read N from N.csv: the file is empty"),
        ("text = 'nan'", "bad answer: cannot read N from N.csv: N holds NaN"),
        ("text = '1,1'", "bad answer: cannot read N from N.csv: N must have shape (1, 1)"),
    ],
)
def test_trouble_in_one_case_is_named_and_the_others_still_run(verify, trouble, message):
    status, lines = verify(trouble=trouble)
    assert status == 1
    assert lines[1].startswith(f"closed-form/one-point 1 FAIL FAIL {message}")
    assert lines[4] == "passed 2/3 2/3"


@pytest.mark.unix
def test_a_hang_is_stopped_with_all_that_it_started(verify):
    os.mkfifo("held")
    reader = os.open("held", os.O_RDONLY | os.O_NONBLOCK)
    hang = "problem['beta'] == 0.5 and problem['gamma'] == 2 and problem['alpha'] == 0.1 and "
    hang += "problem['X'] == [[1, 0]] and subprocess.run(['sleep', '60'], stdout=open('held', 'w'))"
    status, lines = verify("--timeout", "2", trouble=hang)
    assert status == 1
    assert lines[1].endswith("FAIL FAIL timed out: it was stopped after 2 s")
    assert lines[4] == "passed 2/3 2/3"
    time.sleep(0.1)
    assert os.read(reader, 1) == b""  # the end of the pipe: its one writer, `sleep`, is gone
    os.close(reader)


@pytest.mark.parametrize("kind", ["npz", "mat"])
def test_the_problem_is_handed_over_as_npz_or_mat(kind, tmp_path):
    read, write = {
        "npz": ("import numpy as n, sys; p = n.load(sys.argv[1])", "n.save(sys.argv[2], N)"),
        "mat": (
            "import scipy.io as s, sys; p = s.loadmat(sys.argv[1])",
            "s.savemat(sys.argv[2], dict(N=N))",
        ),
    }[kind]
    script = f"{read}; N = p['k'] + 0 * p['X'] @ p['X'].T; {write}"
    command = shlex.join([sys.executable, "-c", script, "{problem}", "{out}"])
    options = ["--max-points", "1", "--random-cases", "0", "--save-to", str(tmp_path)]
    assert main(["verify", "--solver", command, "--format", kind, *options]) == 0


def test_a_crash_keeps_its_log_and_shows_its_last_lines(verify):
    status, lines = verify(trouble="print('pivot 3\\npivot 4 is zero', flush=True); os.abort()")
    assert status == 1 and {"| pivot 3", "| pivot 4 is zero"} <= set(lines)
    assert Path("cvx2-failures/closed-form-one-point.log").read_text().startswith("pivot 3")


def test_json_and_junit_tell_the_same_story(verify):
    Path("known.txt").write_text("\ufeff# a crash\r\none-point\r\n")
    options = "--json", "--junit", "r.xml", "--known-failures", "known.txt", "--no-shrink"
    status, (line,) = verify(*options, factor=0.5, trouble="sys.exit('<\\x1b>')")
    report, suite = json.loads(line), ElementTree.parse("r.xml").find("testsuite")
    assert status == 1 and (report["format"], report["version"]) == ("cvx2.verify", 1)
    assert [case["fault"] for case in report["cases"]] == ["crashed", "not optimal", "not optimal"]
    assert all(case["seconds"] > 0 for case in report["cases"])
    assert [suite.get(n) for n in ("tests", "failures", "errors", "skipped")] == list("3201")
    assert read_problem(report["replay"]).gamma in (4, 16)  # as in the suite, so not shrunk


@pytest.mark.slow
def test_a_known_failure_does_not_fail_and_a_saved_one_replays(verify):
    Path("known.txt").write_text("closed-form/two-*\n")
    status, lines = verify("--known-failures", "known.txt", "--times", factor=0.5)
    assert status == 0 and lines[2].startswith("closed-form/two-points 2 known known 0.")
    assert verify("--cases", "*binding", factor=0.5)[1][2] == "passed 0/1 0/1"
    (saved,) = Path("cvx2-failures").glob("*.npz")
    assert verify("--replay", str(saved), factor=0.5)[0] == 1
    assert verify("--replay", str(saved))[1][1].startswith(f"replay/{saved.stem} 2 pass pass")
    assert verify("--cases", "no-such-case")[0] == 2


@pytest.mark.slow
@needs_csdp
def test_csdp_passes_the_default_suite_with_its_claims(tmp_path):
    assert main(["verify", "--solver", "csdp", "--save-to", str(tmp_path)]) == 0


@needs_csdp
def test_an_sdp_solver_needs_no_wrapper(tmp_path, capsys):
    options = ["--format", "dat-s", "--save-to", str(tmp_path), *TWO_POINTS]
    assert main(["verify", "--solver", "csdp {problem} {out}", *options]) == 0
    assert capsys.readouterr().out.splitlines()[4].split() == ["passed", "3/3", "3/3"]


def test_no_shell_is_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    command = shlex.join([sys.executable, "-S", "-c", "pass"]) + " {problem} {out} > shell-ran"
    assert main(["verify", "--solver", command, "--max-points", "1", "--random-cases", "0"]) == 1
    assert "no shell is run, so '>' was passed as an argument" in capsys.readouterr().out
    assert not Path("shell-ran").exists()


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("no-such-solver {problem} {out}", "cannot run 'no-such-solver'"),
        ("solver {problem}", "needs both"),
        ("", "needs both"),
        ("solver '{problem} {out}", "cannot split"),
    ],
)
def test_a_command_that_cannot_work_is_refused_at_once(command, cause, capsys):
    assert main(["verify", "--solver", command]) == 2
    printed = capsys.readouterr()
    assert cause in printed.err and not printed.out
