"""The one way in which a page's code is run."""

import re
from pathlib import Path

from matplotlib import pyplot

ROOT = Path(__file__).parents[2]
LESSONS = sorted((ROOT / "docs" / "lessons").glob("[0-9]*.md"))


def blocks(page):
    """The language and the text of each fenced block."""
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def run(page, names, after=lambda language, text: None):
    """Run the Python blocks in order, as one script."""
    names.setdefault("__name__", page.stem)
    for language, text in blocks(page):
        if language == "python":
            exec(compile(text, f"<{page.name}>", "exec"), names)
        after(language, text)
    pyplot.close("all")
    return names
