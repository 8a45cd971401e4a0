"""The playground's controls and views, in headless Chromium."""

import re
import time

import numpy as np
import pytest
from selenium.webdriver.support.ui import Select

from cvx2.playground import scene
from cvx2.playground.experiments import EXPERIMENTS
from cvx2.playground.points import Points
from tests.docs.visitor import PHONE, Visitor, serving


@pytest.fixture(scope="module")
def address():
    with serving() as address:
        yield address


@pytest.fixture
def page(browser, address):
    return Visitor(browser, address)


@pytest.fixture
def phone(browser, address):
    return Visitor(browser, address, PHONE, phone=True)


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
    page.mouse().context_click().perform()
    page.click(*((12 * n - 50, 57) for n in range(8)), pause=0.2)
    page.click((0, -57), (0, -57), pause=0.6)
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
    page.until(lambda: page.read("report", "document.documentElement.scrollWidth") <= size[0])
    assert page.box("convex plane")["bottom"] <= size[1]
    page.browser.execute_script("scrollTo(0, 200)")
    status = page.box("report")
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
    gap = re.search(r"gap of ([\d.]+)%", page.text_with(f"After iteration {count} of"))[1]
    primal = page.read("course", "Array.from(model.data.primal).filter(x => x > 0)")
    _, X, y, _ = Points.of("xor")
    rows = scene.iterates(scene.State(X, y, 0.1, 1.0, 1, 0, stale=lambda: False))[1]
    assert float(gap) == pytest.approx(100 - 100 * rows[-1].lower_bound / rows[-1].objective, 0.05)
    assert 0 < float(gap) < 1
    assert primal == pytest.approx([row.primal_residual for row in rows if row.primal_residual])
    assert primal[-1] < max(primal) / 10 and np.abs(page.image("iterate") - first).max() > 0.3


def test_the_auto_encoder_parts_the_cigars(page):
    page.press("Two cigars")
    page.text_with("auto-encoder on 120 points")
    for name, parted in (("plain", False), ("coded", True)):
        found = np.array(page.marks(name)) == "triangle"
        assert (abs((found == Points.of("cigars").y).mean() - 0.5) > 0.45) == parted


def test_the_clusters_do_not_wear_the_marks_of_the_classes(page):
    colours = "Array.from(model.data.colour)"
    classes = {*page.marks(), *page.read("convex points", colours)}
    page.press("Two cigars")
    page.text_with("auto-encoder on 120 points")
    for plane in ("plain", "coded", "code"):
        clusters = {*page.marks(plane), *page.read(f"{plane} points", colours)}
        assert len(clusters) == 4 and not clusters & classes
    assert "cluster" in page.read("key", "model.text")


def test_a_newcomer_is_told_what_the_words_mean(page):
    header = page.browser.find_element("tag name", "header").text
    assert header.startswith("The cvx2 playground") and "a code, the set of hidden units" in header
    page.view(1)
    page.text_with("After iteration")
    assert any("alternating direction" in part["text"] for part in page.shown())


def test_a_control_that_would_do_nothing_is_off(page):
    def off():
        names = ("Undo", "Clear", "hidden", "alpha", "beta", "k", "smoothness")
        return {name for name in names if page.read(name, "model.disabled")}

    assert off() == {"Undo"}
    page.press("Clear")
    page.text_with("Place a labelled point")
    assert off() == {"Clear", "hidden"}
    page.click((0, 0))
    page.until(lambda: off() == {"hidden"})
    page.press("Two cigars")
    page.text_with("auto-encoder on 120 points")
    assert off() == {"hidden", "smoothness"}
    page.view(0)
    page.text_with("120 labelled")
    assert not off()


def test_a_slow_click_a_slipping_click_and_a_double_click_each_place_one_point(page):
    page.press("Clear")
    page.text_with("Place a labelled point")
    page.mouse(-120).click_and_hold().pause(0.4).release().perform()
    page.mouse(-60).click_and_hold().move_by_offset(6, 0).release().perform()
    page.mouse(0).double_click().perform()
    page.mouse(60).click_and_hold().pause(1).move_by_offset(6, 6).release().perform()
    page.pen(1)
    page.click((120, 0))
    page.text_with("5 points")
    unit = 2 * scene.EDGE / page.box("convex plane")["width"]
    expected = unit * np.array([[-120, 0], [-60, 0], [0, 0], [60, 0], [120, 0]])
    assert page.places() == pytest.approx(expected, abs=2 * unit)


def test_a_double_click_removes_one_point(page):
    page.pen(3)
    page.mouse().double_click().perform()
    page.pen(0)
    page.click((57, 57), (57, -57))
    page.text_with("61 points")
    assert len(page.marks()) == 61


def test_a_tap_places_a_point_and_a_swipe_only_scrolls(phone):
    phone.read("convex plane", "Bokeh.index.find_one(model).el.scrollIntoView({block: 'center'})")
    before = phone.box("convex plane")["top"]
    phone.touch([(0, up) for up in range(0, 100, 10)], pause=0.1)
    phone.until(lambda: phone.box("convex plane")["top"] < before)
    phone.touch([(-60, -60)], pause=0.8)
    phone.touch([(60, -60), (66, -60)])
    phone.text_with("62 points")
    unit = 2 * scene.EDGE / phone.box("convex plane")["width"]
    expected = unit * np.array([[-60, -60], [60, -60]])
    assert phone.places()[60:] == pytest.approx(expected, abs=2 * unit)


@pytest.mark.parametrize(
    ("size", "is_phone"), [(PHONE, True), ((560, 700), False), ((1280, 800), False)]
)
def test_every_view_fits_the_window(browser, address, size, is_phone):
    page = Visitor(browser, address, size, is_phone)
    for experiment, report, pictures in [
        ("Few labels, smoothed", "no smoothness", 3),
        ("Watch ADMM", "After iteration", 4),
        ("Two cigars", "auto-encoder on", 3),
    ]:
        page.press(experiment)
        page.text_with(report)
        page.until(lambda n=pictures: sum(part["type"] == "Figure" for part in page.shown()) == n)
        widths = "return [innerWidth, document.documentElement.scrollWidth]"
        assert max(browser.execute_script(widths)) == size[0]
        parts = page.shown()
        assert [part for part in parts if part["cut"] or part["covered"]] == []
        assert min(part["font"] for part in parts) >= 12
        assert min(part["width"] for part in parts if part["type"] == "Figure") >= 240
        names = {part["name"] for part in parts}
        assert names >= {*EXPERIMENTS, "note", "report", "view", "shape", "pen", "Reset", "k"}


@pytest.mark.parametrize("size", [PHONE, (640, 800), (800, 800), (1280, 800)])
def test_the_plane_keeps_still_while_the_report_changes(browser, address, size):
    page = Visitor(browser, address, size)
    page.press("Few labels, smoothed")
    page.text_with("no smoothness")
    page.read("report", "model.text += ' <b>The solver ran out of time.</b>'")
    before = page.box("convex plane")["top"]
    page.press("Clear")
    page.text_with("Place a labelled point")
    assert page.box("convex plane")["top"] == before


def assert_drawn(page, chart, lines, count):
    """Each of the chart's lines has that many iterations, all of which lie within its axes."""
    for line in lines:
        across, up = page.drawn(chart, line)
        frame = page.read(chart, "Bokeh.index.find_one(model).frame.bbox.box")
        assert len(across) == count and np.isfinite(up[-1])
        assert frame["x"] <= across.min() and across.max() <= frame["x"] + frame["width"]
        assert frame["y"] <= np.nanmin(up) and np.nanmax(up) <= frame["y"] + frame["height"]


def test_the_admm_charts_still_work_after_a_long_stay_in_another_view(page):
    page.press("Watch ADMM")
    page.text_with("After iteration 1 of 40")
    assert_drawn(page, "bounds", ("upper", "lower"), 1)
    page.press("Two cigars")
    page.text_with("auto-encoder on 120 points")
    time.sleep(35)  # Bokeh discards a model 30 seconds after it leaves the page.
    page.press("Watch ADMM")
    page.text_with("After iteration 1 of 40")
    page.press("play")
    page.text_with("After iteration 40 of 40")
    assert_drawn(page, "bounds", ("upper", "lower"), 40)
    assert_drawn(page, "residuals", ("primal", "dual"), 40)


def test_play_goes_on_through_training_and_stops_in_another_view(page):
    page.press("Watch ADMM")
    page.until(lambda: not page.read("play", "model.disabled"))
    page.press("play")
    page.text_with("After iteration 2 of")
    page.click((0, 0), plane="ADMM")
    page.until(lambda: page.read("iterate strip", "model.data.colour.length") == 61)
    page.text_with("After iteration 3 of")
    assert page.read("play", "model.label") == "Pause"
    page.view(0)
    page.text_with("61 points")
    assert page.read("play", "[model.active, model.label]") == [False, "Play"]


def test_points_can_be_placed_in_the_admm_view(page):
    page.press("Watch ADMM")
    page.until(lambda: len(page.marks("ADMM")) == 60)
    page.press("Clear")
    page.text_with("Place a labelled point")
    for pen, across in [(0, -80), (1, 80)]:
        page.pen(pen)
        page.click((across, 0), plane="ADMM")
    page.text_with("After iteration 1 of")
    colours = "Array.from(model.data.colour)"
    assert page.marks("ADMM") == ["circle", "square"]
    assert page.read("iterate strip", colours) == page.read("ADMM points", colours)


def test_the_page_says_when_it_has_lost_its_server(browser):
    with serving() as address:
        page = Visitor(browser, address)
        status = browser.find_element("id", "status")
        assert "disconnected" not in status.text
    page.until(lambda: "This page is disconnected" in status.text)
    names = {part["name"] for part in page.shown() if not part["covered"]}
    assert not names & {"report", "alpha", "convex plane", "Watch ADMM"}
