"""The built site, in a browser with no network. `make docs` builds it first."""

import re

import pytest

from docs.extension import public_names
from docs.pages import LESSONS, ROOT

SITE = ROOT / "docs" / "_build"
PAGES = [page.relative_to(ROOT / "docs") for page in sorted((ROOT / "docs").glob("*/*.md"))]
pytestmark = pytest.mark.skipif(not (SITE / "index.html").exists(), reason="run make docs")


def opened(browser, page):
    browser.get((SITE / page).with_suffix(".html").as_uri())
    return lambda script: browser.execute_script(f"return {script}")


def each(selector, field):
    return f"[...document.querySelectorAll('{selector}')].map(e => {field})"


@pytest.mark.parametrize("page", ["index.md", *PAGES], ids=str)
def test_a_page_is_whole_with_no_network(browser, page):
    read = opened(browser, page)
    loaded = read(each("script[src], link[rel=stylesheet], img", "e.src || e.href"))
    assert loaded and all(source.startswith(("file:", "data:")) for source in loaded)
    assert all(read(each("article img", "e.naturalWidth")))
    formulas = read(each("math", "[e.textContent, e.getBoundingClientRect().width]"))
    assert all(width and not re.search(r"[\\&]", text) for text, width in formulas)
    assert bool(formulas) >= ("$$" in (ROOT / "docs" / page).read_text("utf-8"))
    home = read("document.querySelector('.sidebar-brand').href")
    assert home.rstrip("#") == (SITE / "index.html").as_uri()


@pytest.mark.parametrize("lesson", LESSONS, ids=lambda path: path.stem)
def test_a_lesson_shows_its_figures(browser, lesson):
    assert len(opened(browser, f"lessons/{lesson.name}")(each("article img", "1"))) >= 2


def test_each_public_name_has_an_anchor_and_an_index_entry(browser):
    anchors = opened(browser, "reference/api.md")(each("[id]", "e.id"))
    ends = {anchor.removeprefix("module-").rpartition(".")[2] for anchor in anchors}
    assert {name.rpartition(".")[2] for name in public_names()} <= ends
    links = opened(browser, "genindex.md")(each("a", "e.hash"))
    assert {"#cvx2.check", "#cvx2.CVX2Regressor.predict", "#cvx2.fast.solve"} <= set(links)
    assert "#cvx2.CVX2Classifier" in opened(browser, "data/estimators.md")(each("a", "e.hash"))
