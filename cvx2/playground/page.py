"""One visitor's page, which joins the controls to the views and trains after each change."""

from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from html import escape
from typing import Any

import numpy as np
from bokeh.document import Document
from bokeh.events import ConnectionLost
from bokeh.models import CustomJS, RadioButtonGroup

from cvx2.core.errors import collected_warnings
from cvx2.numerics.arrays import Array
from cvx2.numerics.threads import one_thread
from cvx2.playground.clicks import on_click
from cvx2.playground.controls import Controls, button
from cvx2.playground.experiments import EXPERIMENTS, FIRST
from cvx2.playground.layout import SHOW_DISCONNECTED, TEMPLATE, stack, text, wrapping
from cvx2.playground.points import MOST, OWN, Points
from cvx2.playground.scene import State
from cvx2.playground.views import VIEWS, View

# In a narrow window, each view's title may take two lines.
_TAB_STYLE = ":host { max-width: 100%; } .bk-btn-group > .bk-btn { white-space: normal; }"


class Page:
    """A change shows at once. If changes come quickly, only the latest one is trained."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._worker = ThreadPoolExecutor(1)
        self._history: list[Points] = []
        self._version = 0  # counts the changes, so that a result can tell that it is out of date
        self._setting = False  # true while the page itself moves the controls
        self._report = text(name="report")
        self._note = text(name="note")
        self._key = text(name="key")
        self._views = [kind(document, self._say) for kind in VIEWS]
        titles = [view.title for view in self._views]
        self._tabs = RadioButtonGroup(
            labels=titles, active=0, name="view", margin=0, stylesheets=[_TAB_STYLE]
        )
        self._undo = button("Undo", self.undo)
        self._clear = button("Clear", partial(self.choose, OWN))
        reset = button("Reset", partial(self.run_experiment, FIRST))
        self._controls = Controls(self._undo, self._clear, reset)
        self._lay_out()
        self._listen()
        self.run_experiment(FIRST)

    def _lay_out(self) -> None:
        """Add the four parts that the template places by name."""
        tries = [button(name, partial(self.run_experiment, name)) for name in EXPERIMENTS]
        # Every view stays in the page, and the others are only hidden. The browser discards a
        # model 30 seconds after it leaves the page, and its charts would then stop updating.
        views = [view.layout for view in self._views]
        self._document.title = "cvx2 playground"
        self._document.template = TEMPLATE
        self._document.add_root(wrapping(*tries, name="experiments"))
        self._document.add_root(stack(self._note, self._report, name="status"))
        self._document.add_root(self._controls.layout)
        self._document.add_root(stack(wrapping(self._tabs, self._key), *views, name="stage"))

    def _listen(self) -> None:
        for slider in self._controls.sliders.values():
            slider.on_change("value", lambda attr, old, new: self.update())
        self._tabs.on_change("active", lambda attr, old, new: self.update())
        self._controls.shape.on_change("value", lambda attr, old, new: self.choose(new))
        planes = [plane.figure for view in self._views for plane in view.planes]
        on_click(self._document, planes, self.click)
        self._document.js_on_event(ConnectionLost, CustomJS(code=SHOW_DISCONNECTED))

    def run_experiment(self, name: str) -> None:
        """Set the points and every control as that experiment has them."""
        experiment = EXPERIMENTS[name]
        self._setting = True
        self._tabs.active = experiment.view
        self._controls.pen.active = 0
        for key, slider in self._controls.sliders.items():
            slider.value = getattr(experiment, key)
        self._setting = False
        self._history.append(Points.of(experiment.shape))
        self.update(f"<b>{name}.</b> {experiment.note}")

    def choose(self, shape: str) -> None:
        """Replace the points by those of a shape."""
        if not self._setting:
            self._history.append(Points.of(shape))
            self.update()

    def undo(self) -> None:
        """Go back to the points as they were before their last change."""
        if len(self._history) > 1:
            self._history.pop()
            self.update()

    def click(self, place: Array) -> None:
        """Add a point at that place, or remove the nearest one if the pen says so."""
        points = self._history[-1]
        label = self._controls.label
        if label is None:
            index = points.near(place)
            if index is None:
                self._note.text = "There is no point there to remove."
                return
            self._history.append(points.without_point(index))
        elif len(points.y) >= MOST:
            self._note.text = f"The playground is limited to {MOST} points. Remove one first."
            return
        else:
            self._history.append(points.with_point(place, label))
        self.update()

    def update(self, note: str = "") -> None:
        """Show the current points in the chosen view, and start to train on them."""
        if self._setting:
            return
        self._version += 1
        self._note.text = note
        points = self._history[-1]
        view = self._views[self._tabs.active]
        self._show_view(view)
        self._match_controls(points, view)
        state = self._state(points)
        view.show_points(state)
        request = view.lacks(state)
        if request is None:
            self._train(view, state)
        else:
            view.clear()
            self._say(request)

    def _show_view(self, chosen: View) -> None:
        self._key.text = chosen.key
        for view in self._views:
            view.layout.visible = view is chosen
            if view is not chosen:
                view.clear()

    def _match_controls(self, points: Points, view: View) -> None:
        """Name the current shape, and switch off each control that would do nothing."""
        self._setting = True
        self._controls.shape.value = points.shape
        self._setting = False
        self._undo.disabled = len(self._history) == 1
        self._clear.disabled = len(points.y) == 0
        unused = set(view.unused)
        if np.all(points.placed):  # Only a shape's own labels can be hidden.
            unused.add("hidden")
        self._controls.switch_off(unused)

    def _state(self, points: Points) -> State:
        value = self._controls.value
        version = self._version
        return State(
            points.X,
            points.labels(value("hidden")),
            alpha=10 ** value("alpha"),
            beta=10 ** value("beta"),
            k=int(value("k")),
            smoothness=value("smoothness"),
            stale=lambda: version != self._version,
        )

    def _train(self, view: View, state: State) -> None:
        """Compute in the worker's thread, and then show the result from the server's thread."""

        def hand_over(done: Future[Any]) -> None:
            self._document.add_next_tick_callback(partial(self._finish, view, state, done))

        self._say("<b>Training…</b>")
        self._worker.submit(_computed, view, state).add_done_callback(hand_over)

    def _finish(self, view: View, state: State, done: Future[Any]) -> None:
        if state.stale():
            return
        if done.exception() is None:
            view.show(state, done.result())
        else:
            view.clear()
            self._say(f"Training failed on these points: {escape(str(done.exception()))}")

    def _say(self, words: str) -> None:
        self._report.text = words


def _computed(view: View, state: State) -> Any:
    if state.stale():
        return None
    # The page itself says when a solve stops early, so the terminal needs no warning.
    with one_thread(), collected_warnings():
        return view.compute(state)
