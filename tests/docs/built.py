"""The built site, for the tests that read it. `make docs` builds it first."""

from functools import cache

import pytest
from bs4 import BeautifulSoup

from cvx2.cli import COMMANDS
from docs.extension.names import names_by_module
from docs.pages import ROOT

DOCS = ROOT / "docs"
SITE = DOCS / "_build"
WRITTEN_PAGES = [
    page.relative_to(DOCS).as_posix().removesuffix(".md")
    for page in sorted(DOCS.rglob("*.md"))
    if SITE not in page.parents
]
MODULE_PAGES = {module: f"reference/api/{module}" for module in names_by_module()}
COMMAND_PAGES = {command: f"reference/commands/{command}" for command in COMMANDS}
GENERATED_PAGES = [*MODULE_PAGES.values(), *COMMAND_PAGES.values()]
PAGES = [*WRITTEN_PAGES, *GENERATED_PAGES, "genindex", "py-modindex"]

needs_site = pytest.mark.skipif(not (SITE / "index.html").exists(), reason="run make docs")


def file_of(page):
    return SITE / f"{page}.html"


@cache
def parsed(page):
    return BeautifulSoup(file_of(page).read_text("utf-8"), "html.parser")


def text_of(element):
    return " ".join(element.get_text().split())
