"""The lessons' figures in the built site."""

import pytest
from bs4 import BeautifulSoup
from matplotlib.figure import Figure

from docs.extension.lessons import image
from docs.pages import LESSONS
from tests.docs.built import needs_site, parsed


@needs_site
@pytest.mark.parametrize("lesson", LESSONS, ids=lambda path: path.stem)
def test_each_figure_is_described_by_the_first_line_of_its_code(lesson):
    figures = parsed(f"lessons/{lesson.stem}").select("article img[src^='data:']")
    assert len(figures) >= 2
    for figure in figures:
        code = figure.find_previous("div", class_="highlight-python").text
        assert code.splitlines()[0] == f"# Figure: {figure['alt']}"
        assert figure["alt"].endswith(".")


def test_an_alt_text_may_hold_any_character():
    sentence = 'The "best" line has a < b & c.'
    markup = image(Figure(), f"# Figure: {sentence}\nplot()\n")
    assert BeautifulSoup(markup, "html.parser").img["alt"] == sentence
