"""Clicks and taps on the planes.

Bokeh's Tap event leaves out a press that is slow or that moves, so this listens to the pointer.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from bokeh.document import Document
from bokeh.events import DocumentReady
from bokeh.models import ColumnDataSource, CustomJS

from cvx2.numerics.arrays import Array

# A finger that scrolls the page ends with "pointercancel", so it places no point.
_LISTEN = """
const DOUBLE_CLICK_MILLISECONDS = 500
const DOUBLE_CLICK_PIXELS = 8
let press = null
let previous = null

function placeOf(event) {
  const views = planes.map((plane) => Bokeh.index.find_one(plane))
  const view = views.find((each) => event.composedPath().includes(each.el))
  if (view === undefined || event.button != 0) return null
  const box = view.el.getBoundingClientRect()
  return {
    x: view.frame.x_scale.invert(event.clientX - box.left),
    y: view.frame.y_scale.invert(event.clientY - box.top),
    event,
  }
}

function isDoubleClick(first, second) {
  const distance = Math.hypot(second.clientX - first.clientX, second.clientY - first.clientY)
  const delay = second.timeStamp - first.timeStamp
  return distance < DOUBLE_CLICK_PIXELS && delay < DOUBLE_CLICK_MILLISECONDS
}

document.addEventListener("pointerdown", (event) => { press = placeOf(event) })
document.addEventListener("pointercancel", () => { press = null })
document.addEventListener("pointerup", () => {
  if (press === null) return
  if (previous === null || !isDoubleClick(previous.event, press.event)) {
    // The time makes a later click at the same place count as a change.
    latest.data = {x: [press.x], y: [press.y], time: [press.event.timeStamp]}
    previous = press
  }
  press = null
})
"""


def on_click(document: Document, planes: list[Any], action: Callable[[Array], None]) -> None:
    """Call `action` once for each click on a plane, with the place where the press began."""
    latest = ColumnDataSource({"x": [], "y": [], "time": []}, name="clicks")
    latest.on_change("data", lambda attr, old, new: action(np.array([*new["x"], *new["y"]])))
    document.add_root(latest)  # Only a model that is in the document is sent back to the server.
    listen = CustomJS(args={"planes": planes, "latest": latest}, code=_LISTEN)
    document.js_on_event(DocumentReady, listen)
