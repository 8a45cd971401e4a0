"""Each lesson runs as a student would run it, as a script and as a notebook."""

import re
import sys

import jupytext
import pytest
from markdown_it import MarkdownIt
from matplotlib import pyplot
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_notebook

from cvx2 import course
from docs.pages import BLANK, LESSONS, ROOT, run, solutions, solved

each_lesson = pytest.mark.parametrize("lesson", LESSONS, ids=lambda path: path.stem)


def exercises(lesson):
    return BLANK.findall(lesson.read_text("utf-8"))


def marked_right(printed):
    return set(re.findall(r"^(\w+): right$", printed, re.MULTILINE))


def links(markdown):
    return re.findall(r'href="([^"#]*)', MarkdownIt().render(markdown))


@pytest.fixture
def in_a_kernel(tmp_path, monkeypatch):
    """Run a notebook in an empty folder, and give the outputs of all its cells."""
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    monkeypatch.delenv("MPLBACKEND", raising=False)

    def outputs(notebook):
        NotebookClient(notebook, kernel_name="python3", timeout=300).execute(cwd=tmp_path)
        return [output for cell in notebook.cells for output in cell.get("outputs", [])]

    return outputs


def test_each_exercise_has_one_blank_one_solution_and_one_marker():
    blanks = [name for lesson in LESSONS for name in exercises(lesson)]
    assert blanks == list(solutions()) == list(course.EXERCISES)


@each_lesson
@pytest.mark.filterwarnings("error")
def test_the_pasted_solutions_are_marked_right_and_each_figure_is_described(lesson, capsys):
    def check_figures(language, text):
        is_described = bool(re.match(r"# Figure: \S.*\.\n", text))
        assert len(pyplot.get_fignums()) == is_described, text
        pyplot.close("all")

    run(lesson, {}, check_figures, solved)
    printed = capsys.readouterr().out
    assert marked_right(printed) == set(exercises(lesson))
    assert "not yet" not in printed


@each_lesson
def test_a_lesson_runs_with_its_blanks_and_none_passes(lesson, capsys):
    run(lesson, {})
    printed = capsys.readouterr().out
    assert not marked_right(printed)
    assert all(f"{name}: not yet; it returns nothing" in printed for name in exercises(lesson))


def test_the_students_solver_closes_its_bracket_on_the_optimum():
    names = run(LESSONS[3], {}, edit=solved)
    brackets = names["brackets"]
    optimum = names["solution"]
    assert brackets[0].gap > 0.5
    assert brackets[-1].gap <= 0.01
    assert all(b.lower <= optimum.objective and optimum.lower_bound <= b.upper for b in brackets)


@each_lesson
def test_a_solved_notebook_runs_in_jupyter_with_no_warning(lesson, in_a_kernel):
    notebook = jupytext.read(lesson.with_suffix(".ipynb"))
    for cell in notebook.cells:
        cell.source = solved(cell.source)
    outputs = in_a_kernel(notebook)
    assert not [output.text for output in outputs if output.get("name") == "stderr"]
    printed = "".join(output.get("text", "") for output in outputs)
    assert marked_right(printed) == set(exercises(lesson))
    pictures = [output for output in outputs if "image/png" in output.get("data", {})]
    assert len(pictures) == lesson.read_text("utf-8").count("# Figure: ")
    echoed = {out.data["text/plain"] for out in outputs if out.output_type == "execute_result"}
    assert echoed == {"True"}  # what `mark` returns, and no stray object of matplotlib's


def test_a_jupyter_kernel_outlives_an_endless_loop(in_a_kernel):
    cells = [
        "import sys\nfrom cvx2.course import mark\nprint(sys.prefix)",
        "def two_hinges(d):\n    while True:\n        pass\nmark(two_hinges)",
        solutions()["two_hinges"] + "mark(two_hinges)",
    ]
    outputs = in_a_kernel(new_notebook(cells=[new_code_cell(cell) for cell in cells]))
    prefix, first, second = "".join(output.get("text", "") for output in outputs).splitlines()
    assert prefix == sys.prefix
    assert "endless loop" in first
    assert second == "two_hinges: right"


@each_lesson
def test_the_notebook_is_the_text(lesson):
    """`make notebooks` writes them again."""
    text, notebook = (jupytext.read(path).cells for path in (lesson, lesson.with_suffix(".ipynb")))
    assert [(c.cell_type, c.source) for c in notebook] == [(c.cell_type, c.source) for c in text]


@each_lesson
def test_a_page_links_to_its_notebook_and_the_solutions(lesson):
    targets = links(lesson.read_text("utf-8"))
    assert {f"{lesson.stem}.ipynb", "solutions.md"} <= set(targets)
    assert all((lesson.parent / target).exists() for target in targets)


@each_lesson
def test_a_notebook_links_to_no_file(lesson):
    """A downloaded notebook has no files beside it, so such a link would be dead.

    A lesson therefore defines its links in its last lines. A page is rendered whole and finds
    them. A notebook is rendered cell by cell, and shows only the files' names.
    """
    cells = jupytext.read(lesson.with_suffix(".ipynb")).cells
    assert not [link for c in cells if c.cell_type == "markdown" for link in links(c.source)]
