"""Each lesson runs, and its exercises tell a right answer from a blank or a wrong one."""

import jupytext
import numpy as np
import pytest

from cvx2 import course
from docs.pages import LESSONS, run, run_solved, solutions

SOLUTIONS = solutions()
WRONG = {
    "first_loss": lambda Psi, Phi: (1 + Psi - (Phi * Psi).sum(axis=1)[:, None]).max(axis=1).sum(),
    "count_codes": lambda t, h, k: h**t,
    "kernel": lambda Phi: Phi.T @ Phi,
    "weight_cost": lambda N, B: np.trace(B.T @ N @ B),
    "fractional_kernel": lambda: np.eye(3),
    "lower_bound": lambda c, S, P, y: c - y.sum() - np.linalg.eigvalsh(S + P - np.diag(y))[-1],
    "m_step": lambda N, Gamma, mu, k: SOLUTIONS["m_step"](N, -Gamma, mu, k),
    "gradient": lambda p, *rest: SOLUTIONS["gradient"](p.replace(beta=2 * p.beta), *rest),
    "new_column": lambda G: np.linalg.eigh(G)[1][:, -1],
    "boost": lambda H, gradient_at, local_search: local_search(H),
    "best_mix": lambda J, gamma, beta: (gamma * beta / (2 * J)) ** 0.5,
    "two_hinges": lambda d: 2.0,
}


@pytest.mark.parametrize("lesson", LESSONS, ids=lambda path: path.stem)
def test_a_lesson_runs_with_its_solutions_and_its_blanks_fail(lesson):
    blanks = run_solved(lesson)
    assert len(blanks) >= 2
    assert all(course.mark(SOLUTIONS[f.__name__]) and not course.mark(f) for f in blanks)


@pytest.mark.parametrize("lesson", LESSONS, ids=lambda path: path.stem)
def test_a_lesson_runs_with_its_blanks_too(lesson, capsys):
    run(lesson, {})
    assert "not yet" in capsys.readouterr().out


@pytest.mark.parametrize("name", course.EXERCISES)
def test_a_wrong_answer_fails_with_a_reason(name, capsys):
    for answer in (WRONG[name], lambda *_: 1 / 0, lambda *_: np.zeros(7)):
        answer.__name__ = name
        assert not course.mark(answer) and f"{name}: not yet; " in capsys.readouterr().out


@pytest.mark.parametrize("lesson", LESSONS, ids=lambda path: path.stem)
def test_the_notebook_is_the_text(lesson):
    """`make notebooks` writes them again."""
    text, notebook = (jupytext.read(path).cells for path in (lesson, lesson.with_suffix(".ipynb")))
    assert [(c.cell_type, c.source) for c in notebook] == [(c.cell_type, c.source) for c in text]
