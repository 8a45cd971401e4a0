"""Each lesson runs, and its exercises tell a right answer from a blank or a wrong one."""

import jupytext
import numpy as np
import pytest

from cvx2 import course
from tests.docs.pages import LESSONS, ROOT, run

SOLUTIONS = run(ROOT / "docs" / "lessons" / "solutions.md", {})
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
}


@pytest.mark.parametrize("lesson", LESSONS, ids=lambda path: path.stem)
def test_a_lesson_runs_with_its_solutions_and_its_blanks_fail(lesson, monkeypatch):
    marks, mark = [], course.mark

    def solved(blank):
        marks.append((mark(blank), mark(SOLUTIONS[blank.__name__])))
        names[blank.__name__] = SOLUTIONS[blank.__name__]
        return True

    monkeypatch.setattr(course, "mark", lambda f: f in SOLUTIONS.values() or solved(f))
    run(lesson, names := {})
    assert len(marks) >= 2 and set(marks) == {(False, True)}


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
