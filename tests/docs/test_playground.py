"""The playground, in headless Chromium."""

import os
import re
import shutil
import subprocess
import sys

import pytest
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.ui import Select, WebDriverWait

DRIVER = shutil.which("chromedriver")
MODEL = "const model = Bokeh.documents[0].get_model_by_name(arguments[0]);"


@pytest.fixture
def address():
    words = [sys.executable, "-m", "cvx2", "playground", "--no-browser"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as server:
        yield re.search(r"http://127\.0\.0\.1:\d+/", server.stdout.readline())[0]
        server.terminate()


@pytest.fixture
def browser():
    if DRIVER is None:
        pytest.skip("chromedriver is not installed")
    options = webdriver.ChromeOptions()
    for word in ("headless", "disable-background-networking", "window-size=1300,950"):
        options.add_argument(f"--{word}")
    if hasattr(os, "geteuid") and os.geteuid() == 0:  # Chromium's sandbox refuses root
        options.add_argument("--no-sandbox")
    with webdriver.Chrome(options, webdriver.ChromeService(DRIVER)) as driver:
        yield driver


def report_with(browser, words):
    script = f"if (!window.Bokeh?.documents.length) return ''; {MODEL} return model.text"
    return WebDriverWait(browser, 60, 0.05).until(
        lambda _: words in (text := browser.execute_script(script, "report")) and text
    )


def element(browser, name, selector):
    script = f"{MODEL} return Bokeh.index.find_one(model).el"
    host = browser.execute_script(script, name)
    return host.shadow_root.find_element("css selector", selector) if selector else host


def test_the_page_answers_its_controls_and_needs_no_network(browser, address):
    browser.get(address)
    assert "Local search" in report_with(browser, "60 points, 60 labelled, alpha 0.1:")
    element(browser, "hidden", ".noUi-handle").send_keys(Keys.RIGHT)
    report_with(browser, "54 labelled")
    element(browser, "alpha", ".noUi-handle").send_keys(Keys.RIGHT)
    report_with(browser, "alpha 0.18")
    element(browser, "smoothness", ".noUi-handle").send_keys(Keys.RIGHT)
    report_with(browser, "no smoothness")

    Select(element(browser, "shape", "select")).select_by_value("your own points")
    report_with(browser, "Place a labelled point")
    for pen, across in [(1, -100), (2, 100)]:
        element(browser, "pen", f"button:nth-of-type({pen})").click()
        plane = element(browser, "convex plane", None)
        ActionChains(browser).move_to_element_with_offset(plane, across, 0).click().pause(
            0.5
        ).perform()
    report_with(browser, "2 points")
    cells = browser.execute_script(f"{MODEL} return Array.from(model.data.image[0])", "convex")
    assert (cells[0], cells[-1]) == (0, 1)

    loaded = browser.execute_script(
        "return performance.getEntriesByType('resource').map(e => e.name)"
    )
    assert loaded and all(name.startswith(address) for name in loaded)
