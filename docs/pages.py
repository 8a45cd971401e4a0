"""The one way in which a page's code is run, for the site and for the tests."""

import re
from pathlib import Path
from unittest.mock import patch

from matplotlib import pyplot

from cvx2 import course

ROOT = Path(__file__).parents[1]
LESSONS = sorted((ROOT / "docs" / "lessons").glob("[0-9]*.md"))
SOLUTIONS = ROOT / "docs" / "lessons" / "solutions.md"
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
BLANK = re.compile(r"^def (\w+)\(.*\):\n    pass\n", re.MULTILINE)


def blocks(page):
    """The language and the text of each fenced block."""
    return BLOCK.findall(page.read_text("utf-8"))


def run(page, names, after=lambda language, text: None, edit=lambda text: text):
    """Run the Python blocks in order, as one script, each as `edit` rewrites it."""
    names.setdefault("__name__", page.stem)
    for language, text in blocks(page):
        if language == "python":
            exec(compile(edit(text), f"<{page.name}>", "exec"), names)
        after(language, text)
    pyplot.close("all")
    return names


def solutions():
    """The text of each published solution, by the name of its exercise."""
    return {re.findall(r"def (\w+)", text)[0]: text for _, text in blocks(SOLUTIONS)}


def solved(code):
    """The code, with the published solution pasted in place of each blank."""
    return BLANK.sub(lambda blank: solutions()[blank[1]], code)


def run_solved(lesson, after=lambda language, text: None):
    """Run a solved lesson for the site. It shows the blanks, so the marker must not say "right"."""
    with patch.object(course, "mark", lambda answer: True):
        return run(lesson, {}, after, solved)
