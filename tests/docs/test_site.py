"""The built site, in Chromium and Firefox with no network."""

import io
import re

import numpy as np
import pytest
from PIL import Image
from selenium.webdriver.support.ui import WebDriverWait

from docs.extension.mathml import BARS
from tests.docs.built import DOCS, PAGES, WRITTEN_PAGES, file_of, needs_site

pytestmark = needs_site

PHONE = 390
DESKTOP = 1300
HEIGHT = 850
# Whatever reaches past the window's edge, and is not inside a box that shows that it scrolls.
CUT_OFF = """
const shows = e => e && (getComputedStyle(e).backgroundAttachment.includes('local')
    && getComputedStyle(e).overflowX == 'auto' || shows(e.parentElement));
return [...document.querySelectorAll('article *')].filter(e => {
    const box = e.getBoundingClientRect();
    const outside = box.width && (box.left < -1 || box.right > arguments[0] + 1);
    const clips = getComputedStyle(e).overflowX != 'visible' && e.scrollWidth > e.clientWidth + 1;
    return outside && !shows(e.parentElement) || clips && !shows(e);
}).map(e => e.outerHTML.slice(0, 120));
"""


def opened(browser, page, width=DESKTOP, query=""):
    """Open a page. Returns a function that evaluates JavaScript in it."""
    size = {"width": width, "height": HEIGHT}
    if browser.name == "firefox":  # which has no mobile mode for a driver
        browser.browsing_context.set_viewport(context=browser.current_window_handle, viewport=size)
    else:
        device = {"deviceScaleFactor": 1, "mobile": width == PHONE}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size | device)
    browser.get(file_of(page).as_uri() + query)
    return lambda script: browser.execute_script(f"return {script}")


def each(selector, field):
    return f"[...document.querySelectorAll('{selector}')].map(e => {field})"


def darkness(element):
    """A picture of the element, in which white is 0 and black is 1."""
    element.parent.execute_script("arguments[0].scrollIntoView({behavior: 'instant'})", element)
    element.parent.execute_script("scrollBy({top: -100, behavior: 'instant'})")  # from the header
    picture = Image.open(io.BytesIO(element.screenshot_as_png))
    return 1 - np.asarray(picture.convert("L")) / 255


def pages_with(latex):
    return [page for page in WRITTEN_PAGES if latex in (DOCS / f"{page}.md").read_text("utf-8")]


WITH_FORMULAS = pages_with("$$")


@pytest.mark.parametrize("page", PAGES)
def test_a_page_is_whole_and_fits_a_phone(each_browser, page):
    read = opened(each_browser, page, PHONE)
    loaded = read(each("script[src], link[rel=stylesheet], img", "e.src || e.href"))
    assert loaded and all(source.startswith(("file:", "data:")) for source in loaded)
    assert all(read(each("article img", "e.naturalWidth")))
    formulas = read(each("math", "[e.textContent, e.getBoundingClientRect().width]"))
    assert all(width and not re.search(r"[\\&]", text) for text, width in formulas)
    assert formulas or page not in WITH_FORMULAS
    home = read("document.querySelector('.sidebar-brand').href")
    assert home.rstrip("#") == file_of("index").as_uri()

    assert read("innerWidth") == PHONE
    assert read("document.documentElement.scrollWidth - document.documentElement.clientWidth") == 0
    assert each_browser.execute_script(CUT_OFF, PHONE) == []


@pytest.mark.parametrize(
    ("page", "selector"),
    [
        ("data/family-models", ".formula"),
        ("reference/api", ".table-wrapper"),
        ("solvers/testing-a-solver", "article pre"),
    ],
)
def test_a_shadow_marks_each_edge_that_hides_something(each_browser, page, selector):
    read = opened(each_browser, page, PHONE)
    hidden = read(each(selector, "e.scrollWidth - e.clientWidth"))
    box = each_browser.find_elements("css selector", selector)[np.argmax(hidden)]

    def shaded_edges():
        columns = np.quantile(darkness(box), 0.25, axis=0)  # the background, without the text
        return [bool(columns[edge] > 0.2) for edge in (2, -3)]

    assert shaded_edges() == [False, True]
    each_browser.execute_script("arguments[0].scrollLeft = arguments[0].scrollWidth", box)
    assert shaded_edges() == [True, False]


@pytest.mark.parametrize("page", sorted({*pages_with(r"\lVert"), *pages_with(r"\lvert")}))
def test_the_two_bars_of_a_norm_are_equal(each_browser, page):
    read = opened(each_browser, page)
    operators = read(each("math mo", "[e.textContent, e.getBoundingClientRect().toJSON()]"))
    assert any(text in BARS for text, _ in operators)
    for bar in BARS:
        boxes = [(box["top"], box["height"]) for text, box in operators if text == bar]
        np.testing.assert_allclose(boxes[0::2], boxes[1::2], atol=1)


@pytest.mark.parametrize("page", ["glossary", "data/family-models", "learn/certificate"])
def test_the_vector_of_ones_is_bold(each_browser, page):
    source = (DOCS / f"{page}.md").read_text("utf-8")
    opened(each_browser, page)
    ones = each_browser.find_elements("xpath", "//*[local-name()='mn'][contains(., '\U0001d7cf')]")
    assert len(ones) == len(re.findall(r"\\mathbf[ {]1", source)) > 0

    one = max(ones, key=lambda element: len(element.text))
    each_browser.execute_script("arguments[0].style.fontSize = '60px'", one)
    bold = darkness(one).sum()
    each_browser.execute_script("arguments[0].textContent = arguments[1]", one, "1" * len(one.text))
    assert bold > 1.2 * darkness(one).sum()


@pytest.mark.parametrize("page", ["reference/paper", "reference/talk"])
def test_a_mean_and_its_error_stay_on_one_line(each_browser, page):
    cells = opened(each_browser, page, PHONE)(each("td", "e.textContent"))
    measured = [text for text in cells if "±" in text]
    assert measured and all("\N{NO-BREAK SPACE}±\N{NO-BREAK SPACE}" in text for text in measured)


@pytest.mark.parametrize("command", ["fit", "check", "data"])
def test_the_search_puts_a_command_first(each_browser, command):
    read = opened(each_browser, "search", query=f"?q=cvx2+{command}")
    found = WebDriverWait(each_browser, 60).until(lambda _: read(each("ul.search a", "e.pathname")))
    assert found[0].endswith(f"/reference/commands/{command}.html")
