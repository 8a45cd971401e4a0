"""The conic form, and full answers to it from CSDP, DSDP and SDPA."""

import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest

from cvx2 import InputError, check
from cvx2.cli import main
from cvx2.exchange import conic_form, lmi_form, read_answer, write_problem
from cvx2.testing import instances
from cvx2.testing.program import ADAPTERS, Program
from cvx2.testing.worker import prepared
from cvx2.two_layer.sdp import FORMS

INSTANCE = instances.load("three-classes-k2-12")
PROBLEM = INSTANCE.problem
pytestmark = pytest.mark.skipif(
    not all(map(shutil.which, ("csdp", "dsdp5", "sdpa"))), reason="needs CSDP, DSDP and SDPA"
)


@pytest.fixture(autouse=True)
def _exported(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_problem(PROBLEM, "p.dat-s")


def run(*words):
    return subprocess.run(words, capture_output=True, text=True).stdout


def test_the_conic_form_has_the_certified_optimum():
    form = conic_form(PROBLEM)
    G, rest = cp.Variable((form.order,) * 2, PSD=True), cp.Variable(form.nonnegative, nonneg=True)
    x = cp.hstack([cp.vec(G, order="C"), rest])
    value = cp.Problem(cp.Minimize(form.c @ x), [form.A @ x == form.b]).solve("CLARABEL")
    assert value == pytest.approx(INSTANCE.optimum.upper, rel=1e-6)


@pytest.mark.parametrize("name", ADAPTERS)
def test_each_adapters_answer_passes_with_its_claims_and_leaves_no_litter(name):
    verdict = check(PROBLEM, Program.of(name, "npz", None, 60)(PROBLEM), tol=1e-4, feas_tol="tier")
    assert verdict and {"objective", "dual"} <= verdict.claims.keys()
    assert max(map(abs, verdict.dimacs)) < 1e-5
    assert [path.name for path in Path().iterdir()] == ["p.dat-s"]


def test_the_dimacs_errors_are_those_that_csdp_prints_at_an_early_stop():
    settings = "axtol=1e-2\natytol=1e-2\nobjtol=1e-2\n"
    Path("param.csdp").write_text(settings)
    printed = re.search("DIMACS error measures:(.*)", run("csdp", "p.dat-s", "p.sol"))[1].split()
    errors = read_answer("p.sol", PROBLEM).dimacs
    assert errors == pytest.approx(list(map(float, printed)), rel=0.01, abs=1e-12)
    assert errors[5] > 1e-4


def test_absurd_multipliers_fail_unless_claims_are_waived(capsys):
    run("csdp", "p.dat-s", "p.sol")
    first, rest = Path("p.sol").read_text().split("\n", 1)
    Path("p.sol").write_text(" ".join(["1e9"] * len(first.split())) + "\n" + rest)
    assert main(["check", INSTANCE.name, "p.sol"]) == 1
    assert "false claim: the dual" in (out := capsys.readouterr().out) and "DIMACS" in out
    assert main(["check", INSTANCE.name, "p.sol", "--no-claims"]) == 0


def test_sdpas_four_digits_are_named_as_the_cause():
    run("sdpa", "-ds", "p.dat-s", "-o", "p.out")
    assert "SDPA printed only 4 digits" in check(PROBLEM, read_answer("p.out", PROBLEM)).reason
    Path("cut.out").write_text(Path("p.out").read_text().partition("yMat")[0])
    with pytest.raises(InputError, match="its yMat has 0 numbers"):
        read_answer("cut.out", PROBLEM)


def test_an_export_is_not_taken_for_a_problem(capsys):
    assert main(["solve", "p.dat-s"]) == 2
    assert "is an SDPA export" in capsys.readouterr().err


@pytest.mark.parametrize(
    "path",
    [r"C:\Users\me\solver.py", r"..\.tools\s.py", r"\\server\share\s.py", r"C:\My Files\s.py"],
)
def test_a_windows_path_survives_in_a_solvers_command(path):
    word = f'"{path}"' if " " in path else path
    program = Program.of(f'"{sys.executable}" {word} {{problem}} {{out}}', "npz", None, 1)
    assert program.words[1:] == [path, "{problem}", "{out}"]


@pytest.mark.parametrize(("phase", "wrong"), [("noINFO", False), ("pFEAS", False), ("pdINF", True)])
def test_only_some_of_sdpas_phases_claim_that_there_is_no_optimum(phase, wrong):
    Path("param.sdpa").write_text(ADAPTERS["sdpa"][1]["param.sdpa"])
    run("sdpa", "-ds", "p.dat-s", "-o", "p.out", "-p", "param.sdpa")
    text = re.sub(r"(phase\.value\s*=\s*)\S+", rf"\g<1>{phase}", Path("p.out").read_text())
    Path("p.out").write_text(text)
    assert check(PROBLEM, read_answer("p.out", PROBLEM), feas_tol="tier").wrong == wrong


def test_an_answer_that_is_cut_among_its_losses_is_refused():
    run("csdp", "p.dat-s", "p.sol")
    Path("p.sol").write_text(Path("p.sol").read_text().partition("\n2 2 5 5 ")[0])
    with pytest.raises(InputError, match="ends before"):
        read_answer("p.sol", PROBLEM)


def test_dsdp_works_under_a_long_temporary_path(tmp_path, monkeypatch):
    (long := tmp_path / ("x" * 60)).mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(long))
    assert Program.of("dsdp", "npz", None, 60)(PROBLEM).point.shape == (12, 12)


def test_no_answer_keeps_its_file_mapped():
    np.save("N.npy", np.full((12, 12), np.nan))
    with pytest.raises(InputError) as caught:
        read_answer("N.npy", PROBLEM)
    held = [value for entry in caught.traceback for value in entry.locals.values()]
    assert not any(isinstance(value, np.memmap) for value in held)


@pytest.mark.parametrize("name", ADAPTERS)
@pytest.mark.parametrize("options", [{}, {"affinity": np.full((12, 12), 0.02)}], ids=str)
def test_an_answer_to_the_lmi_passes_with_its_claims(name, options):
    problem, program = PROBLEM.replace(**options), Program.of(name, "npz", None, 60)
    verdict = check(problem, replace(program, form="lmi")(problem), tol=1e-4, feas_tol="tier")
    assert verdict and not verdict.weak_claims and {"objective", "dual"} <= verdict.claims.keys()
    assert max(map(abs, verdict.dimacs)) < verdict.tol


def test_the_lmi_is_the_smaller_system_and_only_the_sdp_has_it():
    problem = instances.ladder(40)
    assert (len(lmi_form(problem).c), len(conic_form(problem).b)) == (1347, 2422)
    assert main(["export", "xor-4", "p.json", "--form", "lmi"]) == 2
    assert main(["instances", "xor-4", "--out", ".", "--format", "dat-s", "--form", "lmi"]) == 0
    kept = Path(__file__).parents[1] / "fixtures" / "lmi-v1.dat-s"
    now, then = (path.read_text().splitlines() for path in (Path("xor-4.dat-s"), kept))
    assert now[0] == then[0] and now[3:7] == then[2:6]  # the second comment now takes two lines
    assert main(["check", "xor-4", str(kept.with_suffix(".sol")), "--tol", "1e-6"]) == 0
    assert main(["verify", "--solver", "csdp", "--form", "lmi", "--cases", "xor-4"]) == 0


@pytest.mark.slow
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("solver", [*ADAPTERS, "qics"])
def test_general_solvers_agree_with_the_library_wherever_they_converge(
    solver, form, tmp_path, monkeypatch
):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")  # the other core has its own tests to run
    names, converged, agreed = instances.names(max_points=30), 0, 0
    for _, _, problem, solution, _ in map(instances.load, names):
        if solver == "qics":
            answer = (
                problem.k
                * prepared(problem, solver, form, 900, tmp_path)()[: problem.t, : problem.t]
            )
        else:
            answer = replace(Program.of(solver, "npz", None, 900), form=form)(problem)
        verdict = check(problem, answer, solution=solution, tol=1e-3, feas_tol="tier")
        # A DIMACS error is absolute where the optimum is below 1, and the verdict's gap never is.
        if max(map(abs, verdict.dimacs or [0])) < 1e-4 * min(1, solution.objective):
            assert verdict, problem
            converged += 1
        agreed += replace(verdict, claims={}).optimal
    assert agreed >= 0.9 * len(names)
    if solver != "dsdp":  # whose residuals often stay large although its N is optimal
        assert converged >= 0.7 * len(names)
