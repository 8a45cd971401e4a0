"""The marker accepts right answers, names the usual slips, and stops endless loops."""

import sys

import numpy as np
import pytest

from cvx2 import InputError, course
from cvx2.course import marker
from docs.pages import solutions

SOLUTIONS = solutions()
STOP = "        if h @ G @ h > -0.01:\n            return H\n"
GROW = "H = local_search(np.column_stack([H, 0.1 * h]))"
HALVES = "(np.eye(3) + 1) / 2"
# The exercise, a piece of its solution, what a student writes instead, and words of the hint.
SLIPS = [
    ("first_loss", "1 - Phi + Psi", "1 + Psi", "-Phi is left out"),
    ("first_loss", "max(axis=1)", "max(axis=0)", "along each row"),
    ("first_loss", ".sum()", ".mean()", "averaged"),
    ("first_loss", ".sum()", "", "add up"),
    ("first_loss", ", keepdims=True", "", "keepdims"),
    ("first_loss", ".sum(axis=1, keepdims=True)", "", "a sum along row j"),
    ("count_codes", "math.comb(h, k)", "h", "for k = 1"),
    ("count_codes", "**", "*", "multiply"),
    ("count_codes", "**", "^", "a power is **"),
    ("count_codes", "comb", "perm", "order"),
    ("kernel", "Phi @ Phi.T", "Phi.T @ Phi", "wrong factor"),
    ("kernel", "Phi @ Phi.T", "Phi @ Phi", "missing transpose"),
    ("kernel", "Phi @ Phi.T", "Phi * Phi", "is @"),
    ("weight_cost", "np.linalg.pinv(N, rtol=1e-10)", "N", "where its pseudo-inverse should"),
    ("weight_cost", "pinv(N, rtol=1e-10)", "inv(N)", "np.linalg.pinv"),
    ("weight_cost", "np.trace", "np.sum", "diagonal only"),
    ("weight_cost", "np.trace", "", "take the trace"),
    ("fractional_kernel", HALVES, "np.eye(3)", "kernel of some codes"),
    ("fractional_kernel", HALVES, "np.eye(3) / 2", "diagonal"),
    ("fractional_kernel", HALVES, "1.1 * np.eye(3) - 0.1", "negative entry"),
    ("fractional_kernel", HALVES, "2 - np.eye(3)", "eigenvalue -1"),
    ("fractional_kernel", HALVES, f"np.triu({HALVES})", "not symmetric"),
    ("lower_bound", "len(y) * ", "", "multiplied by t"),
    ("lower_bound", "[-1]", "[0]", "least eigenvalue"),
    ("lower_bound", "np.diag(y)", "y", "np.diag(y)"),
    ("lower_bound", "- y.sum()", "+ y.sum()", "sum of y has the wrong sign"),
    ("m_step", "N - mu", "N + mu", "Gamma has the wrong sign"),
    ("m_step", "np.fill_diagonal(M, k)", "", "diagonal is not set"),
    ("m_step", "Gamma, 0)", "Gamma, 0, out=N)", "work on a copy"),
    ("gradient", "Omega).T @", "Omega) @", "transpose in A"),
    ("gradient", "np.eye(len(Omega))", "1", "identity matrix"),
    ("gradient", "(Omega + Omega.T) / 2", "Omega", "averaged with its transpose"),
    ("gradient", "problem.gamma * ", "", "gamma is left out"),
    ("gradient", "A @ A.T", "A.T @ A", "missing transpose"),
    ("gradient", "-S / k", "-S", "that is -S"),
    ("gradient", "-S / k", "S / k", "that is S/k"),
    ("new_column", "[:, 0]", "[:, -1]", "the largest"),
    ("new_column", "[:, 0]", "[0]", "a row"),
    ("new_column", "[:, 0]", "[:, 0] * 2", "length should be 1"),
    ("new_column", "[1][:, 0]", "[0]", "eigenvalues"),
    ("boost", "> -0.01", "> 0.01", "its sign"),
    ("boost", "> -0.01", "> 0", "its sign"),
    ("boost", "> -0.01", "< -0.01", "repeat the steps"),
    ("boost", "> -0.01", "> -0.1", "repeat the steps"),
    ("boost", STOP, "", "should stop"),
    ("boost", GROW, GROW.replace("H =", "return"), "repeat the steps"),
    ("boost", GROW, GROW.replace("H = ", ""), "keep the new H"),
    ("boost", GROW, GROW.replace("local_search", ""), "never calls local_search"),
    ("boost", "H @ H.T", "H", "square matrix"),
    ("boost", "0.1 * h", "h", "0.1 * h"),
    ("boost", "[H, 0.1 * h]", "[0.1 * h, H]", "on the right"),
    ("boost", "0.1 * h", "0.1 * h[::-1]", "best new column"),
    ("boost", "return H", "return H @ H.T", "not N"),
    ("boost", "return H", "return np.column_stack([H, h])", "no column added"),
    ("best_mix", "min(1, ", "(", "above 1"),
    ("best_mix", "np.sqrt", "", "square root"),
    ("best_mix", "(2 * J)", "J", "the 2"),
    ("two_hinges", "max(0, ", "(", "never negative"),
    ("two_hinges", "1 + d", "1 - d", "the lead is -d"),
]
OTHER_RIGHT_ANSWERS = [
    ("weight_cost", ", rtol=1e-10", ""),
    ("new_column", "return ", "return -"),
    ("boost", "while True:", "for _ in range(50):"),
    ("boost", "    while True:", "    H = local_search(H)\n    while True:"),
    ("boost", "h @ G @ h", "h @ gradient_at(H @ H.T) @ h"),
]
ENDLESS = [
    "while True: pass",
    "while d < 9:\n        np.linalg.eigh(np.eye(3))",
    "while True:\n        try:\n            np.ones(3).sum()\n        except Exception: pass",
    "sum(1 for _ in iter(int, 1))",
]


def defined(name, code):
    names = {"np": np}
    exec(SOLUTIONS["new_column"] + code, names)
    return names[name]


def edited(name, old, new):
    assert old in SOLUTIONS[name]
    return defined(name, SOLUTIONS[name].replace(old, new))


def test_every_exercise_has_slips_that_are_tried():
    assert {name for name, *_ in SLIPS} == set(course.EXERCISES)


@pytest.mark.parametrize(("name", "old", "new", "hint"), SLIPS)
def test_a_usual_slip_is_named(name, old, new, hint, capsys):
    assert not course.mark(edited(name, old, new))
    assert hint in capsys.readouterr().out


@pytest.mark.parametrize(("name", "old", "new"), OTHER_RIGHT_ANSWERS)
def test_a_right_answer_need_not_be_the_published_one(name, old, new):
    assert course.mark(edited(name, old, new))


@pytest.mark.parametrize("rounds", range(8))
def test_no_fixed_number_of_rounds_passes_for_a_stopping_rule(rounds):
    code = SOLUTIONS["boost"].replace(STOP, "").replace("while True", f"for _ in range({rounds})")
    assert not course.mark(defined("boost", code + "    return H"))


@pytest.mark.parametrize("name", course.EXERCISES)
@pytest.mark.parametrize("result", ["1 / 0", "np.zeros(7)", "np.nan", "'words'", "[[1], [1, 2]]"])
def test_nonsense_fails_with_a_reason(name, result, capsys):
    assert not course.mark(defined(name, f"def {name}(*_): return {result}"))
    assert capsys.readouterr().out.startswith(f"{name}: not yet; ")


@pytest.mark.parametrize("loop", ENDLESS)
def test_an_endless_loop_is_stopped_and_tracing_is_put_back(loop, monkeypatch, capsys):
    monkeypatch.setattr(marker, "SECONDS", 0.05)
    tracer = sys.gettrace()
    assert not course.mark(defined("two_hinges", f"def two_hinges(d):\n    {loop}"))
    assert "endless loop" in capsys.readouterr().out
    assert sys.gettrace() is tracer


def test_a_function_that_is_no_exercise_is_refused():
    with pytest.raises(InputError, match="first_loss"):
        course.mark(len)
