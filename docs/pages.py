"""The one way in which a page's code is run, for the site and for the tests."""

import re
from pathlib import Path
from unittest.mock import patch

from matplotlib import pyplot

from cvx2 import course

ROOT = Path(__file__).parents[1]
LESSONS = sorted((ROOT / "docs" / "lessons").glob("[0-9]*.md"))
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def blocks(page):
    """The language and the text of each fenced block."""
    return BLOCK.findall(page.read_text("utf-8"))


def run(page, names, after=lambda language, text: None):
    """Run the Python blocks in order, as one script."""
    names.setdefault("__name__", page.stem)
    for language, text in blocks(page):
        if language == "python":
            exec(compile(text, f"<{page.name}>", "exec"), names)
        after(language, text)
    pyplot.close("all")
    return names


def solutions():
    """What the page of solutions defines."""
    return run(ROOT / "docs" / "lessons" / "solutions.md", {})


def run_solved(lesson, after=lambda language, text: None):
    """Run a lesson with each blank filled in once it is marked. Returns those blanks."""
    names, blanks, right = {}, [], solutions()

    def fill_in(answer):
        if answer is not right[answer.__name__]:
            blanks.append(answer)
            names[answer.__name__] = right[answer.__name__]
        return True

    with patch.object(course, "mark", fill_in):
        run(lesson, names, after)
    return blanks
