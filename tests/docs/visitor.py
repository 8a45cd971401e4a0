"""A playground server, and a visitor who uses its page in Chromium."""

import re
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.ui import WebDriverWait

# The solves get no time limit, so that no result depends on the speed of the machine.
SERVER = """
from cvx2.cli import main
from cvx2.playground import scene
scene._SECONDS = None
main(["playground", "--no-browser"])
"""
MODEL = "const model = Bokeh.documents[0].get_model_by_name(arguments[0]);"
LOADED = "if (!window.Bokeh?.documents.length) return '';"
PHONE = (390, 844)
# Each widget, text and picture on show. It is "cut" if it passes a side of the window or spills
# out of its own box. It is "covered" if a click on its centre would reach something else.
SHOWN = """
const parts = [...Bokeh.documents[0].all_models]
  .filter((model) => /Div|Button|Toggle|Slider|Select$|Group|Figure/.test(model.type))
  .map((model) => [model, Bokeh.index.find_one(model)?.el])
  .filter(([model, element]) => element?.checkVisibility() && element.offsetHeight > 0)
  .map(([model, element]) => {
    element.scrollIntoView({block: "center"})
    const box = element.getBoundingClientRect()
    const hit = element.getRootNode().elementFromPoint(
      box.left + box.width / 2, box.top + box.height / 2)
    const spill = Math.max(
      element.scrollWidth - element.clientWidth, element.scrollHeight - element.clientHeight)
    return {
      type: model.type,
      name: model.name,
      text: model.text ?? "",
      width: box.width,
      font: parseFloat(getComputedStyle(element).fontSize),
      // A slider's handle is meant to overhang its track.
      cut: box.left < 0 || box.right > innerWidth || (spill > 1 && model.type != "Slider"),
      covered: hit != element,
    }
  })
scrollTo(0, 0)
return parts
"""


@contextmanager
def serving():
    """Run `cvx2 playground`, and yield its address."""
    words = [sys.executable, "-c", SERVER]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield re.search(r"http://127\.0\.0\.1:\d+/", server.stdout.readline())[0]
        finally:
            server.terminate()


class Visitor:
    """Opens the page, and waits for its first result. A name is that of a Bokeh model."""

    def __init__(self, browser, address, size=(1280, 800), phone=False):
        self.browser = browser
        self.window(*size, phone)
        browser.get(address)
        self.text_with("60 points, 60 labelled, at alpha 0.1,")
        self.until(lambda: self.read("report", "model.document.is_idle"))

    def window(self, width, height, phone=False):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": phone}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        self.browser.execute_cdp_cmd("Emulation.setTouchEmulationEnabled", {"enabled": phone})

    def read(self, name, code):
        return self.browser.execute_script(f"{LOADED} {MODEL} return {code}", name)

    def until(self, condition):
        return WebDriverWait(self.browser, 90, 0.05).until(lambda _: condition())

    def text_with(self, words, name="report"):
        return self.until(lambda: words in (text := self.read(name, "model.text")) and text)

    def element(self, name, selector=None):
        host = self.until(lambda: self.read(name, "Bokeh.index.find_one(model)?.el"))
        if selector is None:
            return host
        return host.shadow_root.find_element("css selector", selector)

    def box(self, name):
        return self.read(name, "Bokeh.index.find_one(model).el.getBoundingClientRect()")

    def press(self, name):
        self.element(name, "button").click()

    def slide(self, name, steps):
        self.element(name, ".noUi-handle").send_keys(*[Keys.RIGHT] * steps)

    def pen(self, n):
        self.element("pen", f"label:nth-of-type({n + 1}) input").click()

    def view(self, n):
        self.element("view", f"button:nth-of-type({n + 1})").click()

    def mouse(self, across=0, up=0, plane="convex"):
        """Start a chain of actions at this offset, in pixels, from the centre of a plane."""
        chain = ActionChains(self.browser, duration=0)
        return chain.move_to_element_with_offset(self.element(f"{plane} plane"), across, -up)

    def click(self, *places, pause=0.1, plane="convex"):
        for across, up in places:
            self.mouse(across, up, plane).click().pause(pause).perform()

    def touch(self, path, pause=0.0):
        """Move a finger along these offsets from the centre of the first plane, and lift it."""
        box = self.box("convex plane")
        kind = "touchStart"
        for across, up in path:
            x = box["left"] + box["width"] / 2 + across
            y = box["top"] + box["height"] / 2 - up
            self._touch_event(kind, [{"x": x, "y": y}])
            kind = "touchMove"
            time.sleep(pause)
        self._touch_event("touchEnd", [])

    def _touch_event(self, kind, fingers):
        event = {"type": kind, "touchPoints": fingers}
        self.browser.execute_cdp_cmd("Input.dispatchTouchEvent", event)

    def shown(self):
        return self.browser.execute_script(SHOWN)

    def drawn(self, chart, line):
        """The pixels at which a chart has drawn the points of one line."""
        renderer = f"model.renderers.find((each) => each.glyph.y?.field == '{line}')"
        self.until(lambda: self.read(chart, "Bokeh.index.find_one(model).has_finished()"))
        self.browser.execute_async_script("requestAnimationFrame(arguments[0])")
        glyph = f"Bokeh.index.find_one({renderer}).glyph"
        pixels = self.read(chart, f"[Array.from({glyph}.sx), Array.from({glyph}.sy)]")
        return np.array(pixels, float)

    def places(self):
        columns = "[Array.from(model.data.x), Array.from(model.data.y)]"
        return np.transpose(self.read("convex points", columns))

    def marks(self, plane="convex"):
        return self.read(f"{plane} points", "Array.from(model.data.marker)")

    def image(self, name):
        return np.array(self.read(name, "Array.from(model.data.image[0])"))
