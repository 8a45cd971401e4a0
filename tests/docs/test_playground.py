"""The playground, in headless Chromium."""

import re
import subprocess
import sys

import numpy as np
import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.ui import Select, WebDriverWait

from cvx2.demos.base import SHAPES
from cvx2.playground import scene
from cvx2.playground.page import EXPERIMENTS, Points

MODEL = "const model = Bokeh.documents[0].get_model_by_name(arguments[0]);"
LOADED = "if (!window.Bokeh?.documents.length) return '';"


@pytest.fixture(scope="module")
def address():
    words = [sys.executable, "-m", "cvx2", "playground", "--no-browser"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as server:
        yield re.search(r"http://127\.0\.0\.1:\d+/", server.stdout.readline())[0]
        server.terminate()


class Visitor:
    def __init__(self, browser):
        self.browser = browser

    def read(self, name, code):
        return self.browser.execute_script(f"{LOADED} {MODEL} return {code}", name)

    def until(self, condition):
        return WebDriverWait(self.browser, 90, 0.05).until(lambda _: condition())

    def text_with(self, words, name="report"):
        return self.until(lambda: words in (text := self.read(name, "model.text")) and text)

    def element(self, name, selector=None):
        host = self.until(lambda: self.read(name, "Bokeh.index.find_one(model)?.el"))
        return host.shadow_root.find_element("css selector", selector) if selector else host

    def press(self, name):
        self.element(name, "button").click()

    def slide(self, name, steps):
        self.element(name, ".noUi-handle").send_keys(*[Keys.RIGHT] * steps)

    def pen(self, n):
        self.element("pen", f"label:nth-of-type({n + 1}) input").click()

    def click(self, *places, pause=0.4):
        """At these offsets from the centre of the first plane."""
        plane, chain = self.element("convex plane"), ActionChains(self.browser, duration=0)
        for across, up in places:
            chain.move_to_element_with_offset(plane, across, -up).click().pause(pause)
        chain.perform()

    def marks(self):
        return self.read("convex points", "Array.from(model.data.marker)")

    def image(self, name):
        return np.array(self.read(name, "Array.from(model.data.image[0])"))

    def window(self, width, height):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)


@pytest.fixture
def page(browser, address):
    visitor = Visitor(browser)
    visitor.window(1280, 800)
    browser.get(address)
    assert "Local search ended" in visitor.text_with("60 points, 60 labelled, at alpha 0.1,")
    return visitor


def test_your_own_points_are_learnt_with_no_network(page, address):
    page.press("Clear")
    page.text_with("Place a labelled point")
    for pen, across in [(0, -100), (1, 100)]:
        page.pen(pen)
        page.click((across, 0))
    page.text_with("2 points")
    assert page.image("convex")[[0, -1]].tolist() == [0, 1]
    page.slide("smoothness", 1)
    page.text_with("no smoothness")
    loaded = page.read("report", "performance.getEntriesByType('resource').map(e => e.name)")
    assert loaded and all(name.startswith(address) for name in loaded)


def test_a_placed_label_stays_when_labels_are_hidden(page):
    page.slide("hidden", 8)
    page.text_with("12 labelled")
    page.pen(1)
    page.click((50, 50), (-50, 50))
    page.text_with("62 points, 14 labelled")
    assert page.marks()[-2:] == ["square", "square"]


def test_mistakes_can_be_taken_back(page):
    page.click((57, 57))
    page.text_with("61 points")
    page.pen(3)
    page.click((-57, 57))  # between the boxes
    page.text_with("no point there", "note")
    page.click((57, 57))
    page.text_with("60 points")
    Select(page.element("shape", "select")).select_by_value("cigars")
    page.text_with("120 points")
    for count in (60, 61, 60):
        page.press("Undo")
        page.text_with(f"{count} points")
    assert page.read("shape", "model.value") == "boxes"
    page.press("Clear")
    page.until(lambda: not page.marks())
    page.slide("alpha", 2)
    page.press("Reset")
    page.text_with("60 points, 60 labelled, at alpha 0.1,")


def test_every_quick_click_in_the_plane_counts_and_no_other(page):
    page.click((0, page.element("convex plane").size["height"] // 2 + 12))  # its title
    page.click(*((12 * n - 50, 57) for n in range(8)), pause=0.2)
    page.click((0, -57), (0, -57), pause=0.1)
    assert "70 labelled" in page.text_with("70 points") and len(page.marks()) == 70


def test_the_limit_on_points_is_stated(page):
    Select(page.element("shape", "select")).select_by_value("cigars")
    page.text_with("120 points")
    page.click(*((8 * n - 120, -120) for n in range(32)), pause=0.05)
    page.text_with("limited to 150 points", "note")
    assert len(page.marks()) == 150


def test_only_the_latest_state_is_shown(page):
    page.read("report", "model.properties.text.change.connect(() => seen.push(model.text))")
    page.browser.execute_script("window.seen = []")
    page.read("alpha", "[...Array(10).keys()].forEach(n => model.value = -2 + n / 4)")
    page.text_with("alpha 1.8")
    seen = page.browser.execute_script("return seen")
    assert "Training" in seen[0] and sum("optimum" in text for text in seen) <= 2


@pytest.mark.parametrize("size", [(640, 800), (1280, 590), (640, 590)])
def test_the_page_fits_a_small_window(page, size):
    page.window(*size)
    box = "Bokeh.index.find_one(model).el.getBoundingClientRect()"
    page.until(lambda: page.read("report", "document.documentElement.scrollWidth") <= size[0])
    assert page.read("convex plane", box)["bottom"] <= size[1]
    page.browser.execute_script("scrollTo(0, 200)")
    status = page.read("report", box)
    assert status["top"] >= 0 and status["bottom"] <= size[1] and status["right"] <= size[0]


def test_the_claim_about_k_holds(page):
    before = page.image("convex")
    page.press("What k does")
    page.text_with("alpha 0.32")
    assert (page.image("convex") == before).mean() > 0.95


def test_the_key_and_the_words_match_the_picture(page):
    assert set(page.marks()) == {"circle", "square"}
    assert re.search("● class 0.*■ class 1", page.read("key", "model.text"))
    assert "rank" not in page.read("report", "model.text")


def test_an_experiment_sets_every_control(page):
    for name in ("alpha", "beta", "k", "hidden"):
        page.slide(name, 1)
    page.text_with("54 labelled")
    page.press("Few labels, smoothed")
    page.text_with("60 points, 6 labelled, at alpha 0.1,")
    values = [page.read(name, "model.value") for name in ("shape", "beta", "k", "smoothness")]
    assert values == ["xor", 0, 1, 1]


def test_admm_steps_and_plays_to_a_closed_bracket(page):
    page.press("Watch ADMM")
    count = re.search(r"of (\d+)", page.text_with("After iteration 1 of"))[1]
    first = page.image("iterate")
    page.press("step")
    page.text_with("After iteration 2 of")
    page.press("play")
    assert re.search("gap of [01]%", page.text_with(f"After iteration {count} of"))
    primal = page.read("course", "Array.from(model.data.primal).filter(x => x > 0)")
    _, X, y, _ = Points.of("xor")
    rows = scene.iterates(scene.State(X, y, 0.1, 1.0, 1, 0, stale=lambda: False))[1]
    assert primal == pytest.approx([row.primal_residual for row in rows if row.primal_residual])
    assert primal[-1] < max(primal) / 10 and np.abs(page.image("iterate") - first).max() > 0.3


def test_the_auto_encoder_parts_the_cigars(page):
    page.press("Two cigars")
    page.text_with("auto-encoder on 120 points")
    for name, parted in (("plain", False), ("coded", True)):
        found = np.array(page.read(f"{name} points", "Array.from(model.data.marker)")) == "circle"
        assert (abs((found == Points.of("cigars").y).mean() - 0.5) > 0.45) == parted


def error(name, model):
    """The share of the shape's new points that fall in the wrong shade."""
    given = {"shape": "boxes", "hidden": 0, "alpha": -1, "smoothness": 0} | EXPERIMENTS[name][0]
    points, shape = Points.of(given["shape"]), SHAPES[given["shape"]]
    weights = 10 ** given["alpha"], 1, 1, given["smoothness"]
    shown = scene.compared(scene.State(points.X, points.labels(given["hidden"]), *weights, bool))
    X, y = shape.sample(900, 0.02, np.random.default_rng(1))
    across, up = ((X / scene.EDGE + 1) / 2 * scene.SIDE).astype(int).T
    return (getattr(shown, model)[up, across] != y).mean()


def test_the_experiments_show_what_they_say(monkeypatch):
    monkeypatch.setattr(scene, "_SECONDS", None)
    assert error("Local search sticks", "convex") < 0.03 < error("Local search sticks", "local") / 3
    assert error("A stiff first layer", "convex") > 0.1
    assert error("Few labels, smoothed", "convex") < error("Few labels", "convex") / 2
