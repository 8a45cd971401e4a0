"""The playground's controls and points, and the training that follows them."""

from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from html import escape
from typing import Any, NamedTuple

import numpy as np
from bokeh.document import Document
from bokeh.models import (
    Button,
    Column,
    CustomJSTickFormatter,
    Div,
    RadioButtonGroup,
    RadioGroup,
    Row,
    Select,
    Slider,
)

from cvx2.core.errors import collected_warnings
from cvx2.demos.base import SHAPES
from cvx2.demos.squared import cigar_points
from cvx2.numerics.arrays import Array
from cvx2.numerics.threads import one_thread
from cvx2.playground.scene import EDGE, State
from cvx2.playground.views import VIEWS, Steps, View, text, wrapping

_OWN = "your own points"
_POINTS = 60
_MOST = 150
_REACH = 0.12  # from a click to the point that it removes
_PENS = ("class 0", "class 1", "no label", "remove")
_BRACKET = (
    "Training looks for the least cost, the <b>optimum</b>. The two numbers at the top are a "
    "<b>bracket</b> around it: the cost of the answer found, and a cost that no answer can get "
    "below. The <b>gap</b> is their distance, as a share of the larger."
)
_WEIGHTS = (
    "<b>alpha</b> and <b>beta</b> penalise the weights of the two layers. Each point turns on "
    "<b>k</b> units. <b>Smoothness</b> pulls near points together."
)
# alpha and beta are powers of 10.
_USUAL: dict[str, Any] = {
    "shape": "boxes",
    "view": 0,
    "hidden": 0,
    "alpha": -1,
    "beta": 0,
    "k": 1,
    "smoothness": 0,
}
# Each suggestion's name, what it changes, and what it shows.
EXPERIMENTS: dict[str, tuple[dict[str, Any], str]] = {
    "Local search sticks": ({}, "Convex training finds all nine boxes. Local search does not."),
    "A stiff first layer": (
        {"alpha": 1},
        "With so large an alpha the first layer can hardly turn, and the shading misses boxes.",
    ),
    "Few labels": (
        {"shape": "xor", "hidden": 90},
        "With six labels, the border cuts through a group. Now try the next experiment.",
    ),
    "Few labels, smoothed": (
        {"shape": "xor", "hidden": 90, "smoothness": 1},
        "The unlabelled points pull the border towards the space between the groups.",
    ),
    "What k does": (
        {"k": 3, "alpha": -0.5, "beta": 0.5},
        "k only divides alpha and beta, so the convex model is nearly as in the first experiment.",
    ),
    "Watch ADMM": ({"shape": "xor", "view": 1}, "Press Play. N forms a block for each square."),
    "Two cigars": (
        {"shape": "cigars", "view": 2},
        "k-means cuts across the two cigars, and the auto-encoder's codes part them.",
    ),
}


class Points(NamedTuple):
    """`placed` marks those that came from a click, whose labels are never hidden."""

    shape: str
    X: Array
    y: Array
    placed: Array

    @classmethod
    def of(cls, shape: str) -> "Points":
        X = np.empty((0, 2))
        y = np.empty(0, int)
        rng = np.random.default_rng(0)
        if shape in SHAPES:
            X, y = SHAPES[shape].sample(_POINTS, 0.04, rng)
        elif shape == "cigars":
            X, y = cigar_points(2 * _POINTS, 0.25, rng)
            X = X / np.abs(X).max()
        return cls(shape, X, y, np.zeros(len(y), bool))

    def labels(self, hidden: float) -> Array:
        """Labels are hidden from the last point back, and each shape's parts come in turn."""
        shown = 100 * np.arange(len(self.y)) < (~self.placed).sum() * (100 - hidden)
        return np.where(shown | self.placed, self.y, -1)


class Page:
    """One visitor's page. A change shows at once, and only the latest state is trained."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._worker = ThreadPoolExecutor(1)
        self._history = [Points.of(_OWN)]
        self._version = 0
        self._setting = False
        self.report = text(name="report")
        self.note = text(name="note")
        self.key = text(name="key")
        self.views = [kind(document, self.click, self._say) for kind in VIEWS]
        self.view = RadioButtonGroup(labels=[v.title for v in self.views], active=0, name="view")
        self.shape = Select(title="Shape", options=[*SHAPES, "cigars", _OWN], name="shape")
        self.pen = RadioGroup(labels=list(_PENS), active=0, name="pen")
        self.sliders = {
            "hidden": Slider(title="labels hidden, %", start=0, end=90, step=10, value=0),
            "alpha": _power_slider("alpha"),
            "beta": _power_slider("beta"),
            "k": Slider(title="k", start=1, end=3, step=1, value=1),
            "smoothness": Slider(title="smoothness", start=0, end=3, step=0.1, value=0),
        }
        for name, slider in self.sliders.items():
            slider.update(name=name, width=175, margin=(0, 5))
            slider.on_change("value", lambda attr, old, new: self.update())
        self.view.on_change("active", lambda attr, old, new: self.update())
        self.shape.on_change("value", lambda attr, old, new: self._choose(new))
        self._stage = Column(styles={"width": "100%"})
        document.title = "cvx2 playground"
        document.add_root(self._layout())
        self.suggest(next(iter(EXPERIMENTS)))
        del self._history[0]

    def _layout(self) -> Any:
        edits = {"Undo": self.undo, "Clear": partial(self._choose, _OWN)}
        edits["Reset"] = partial(self.suggest, next(iter(EXPERIMENTS)))
        pen = [Div(text=f"A click places a point, up to {_MOST} in all:", width=180), self.pen]
        side = [self.shape, *pen, Row(children=_buttons(edits)), *self.sliders.values()]
        tries = _buttons({name: partial(self.suggest, name) for name in EXPERIMENTS})
        # Its height is fixed, or the plane would jump under the pointer as the text changes.
        top = {"position": "sticky", "top": "0", "height": "max(7vw, 200px - 9vw)", "z-index": "9"}
        top |= {"background": "white", "width": "100%", "overflow": "auto"}
        main = [
            Column(children=[self.report, self.note], styles=top),
            wrapping(self.view, self.key),
            self._stage,
            wrapping(text("<b>Try</b>"), *tries),
            text(_BRACKET),
            text(_WEIGHTS),
        ]
        parts = [
            Column(children=side, width=190, styles={"flex": "none"}),
            Column(children=main, styles={"flex": "1", "min-width": "0"}),
        ]
        return Row(children=parts, styles={"width": "100%", "gap": "12px", "padding": "0 8px"})

    def suggest(self, name: str) -> None:
        """Set every control for that experiment."""
        changes, lesson = EXPERIMENTS[name]
        values = _USUAL | changes
        self._setting = True
        self.view.active = values["view"]
        self.pen.active = 0
        for key, slider in self.sliders.items():
            slider.value = values[key]
        self._history.append(Points.of(values["shape"]))
        self._setting = False
        self.update(f"<b>{name}.</b> {lesson}")

    def _choose(self, shape: str) -> None:
        if not self._setting:
            self._history.append(Points.of(shape))
            self.update()

    def undo(self) -> None:
        """Go back to the points as they were before their last change."""
        if len(self._history) > 1:
            self._history.pop()
            self.update()

    def click(self, across: float, up: float) -> None:
        """Add a point there, or remove one that is near."""
        shape, X, y, placed = self._history[-1]
        distances = np.hypot(*(X - [across, up]).T)
        if max(abs(across), abs(up)) > EDGE:
            return
        if _PENS[self.pen.active] == "remove":
            if distances.min(initial=np.inf) > _REACH:
                self.note.text = "There is no point there to remove."
                return
            X, y, placed = (np.delete(each, distances.argmin(), 0) for each in (X, y, placed))
        elif len(y) >= _MOST:
            self.note.text = f"The playground is limited to {_MOST} points. Remove one, or clear."
            return
        else:
            X = np.vstack([X, [across, up]])
            y = np.append(y, (0, 1, -1)[self.pen.active])
            placed = np.append(placed, True)
        self._history.append(Points(shape, X, y, placed))
        self.update()

    def update(self, note: str = "") -> None:
        """Show the points, and have them trained."""
        if self._setting:
            return
        points = self._history[-1]
        view = self.views[self.view.active]
        self._setting = True
        self.note.text = note
        self.shape.value = points.shape
        self._stage.children = [view.layout]
        self.key.text = view.key
        self._setting = False
        version = self._version + 1
        self._version = version
        value = {name: slider.value for name, slider in self.sliders.items()}
        weights = 10 ** value["alpha"], 10 ** value["beta"], int(value["k"]), value["smoothness"]
        y = points.labels(value["hidden"])
        state = State(points.X, y, *weights, stale=lambda: version != self._version)
        view.show_points(points.X, y)
        for each in self.views:
            if each is not view or isinstance(view, Steps) or view.lacks(state):
                each.clear()
        self._say(view.lacks(state) or "<b>Training…</b>")
        if not view.lacks(state):
            self._worker.submit(_computed, view, state).add_done_callback(
                lambda done: self._document.add_next_tick_callback(
                    partial(self._finish, view, state, done)
                )
            )

    def _finish(self, view: View, state: State, done: Future[Any]) -> None:
        if state.stale():
            return
        if done.exception() is None:
            view.show(state, done.result())
        else:
            view.clear()
            self._say(f"These points could not be trained: {escape(str(done.exception()))}")

    def _say(self, text: str) -> None:
        self.report.text = text


def _computed(view: View, state: State) -> Any:
    with one_thread(), collected_warnings():  # the page shows the status
        return None if state.stale() else view.compute(state)


def _buttons(actions: dict[str, Any]) -> list[Any]:
    buttons = [Button(label=label, name=label, margin=3) for label in actions]
    for button, action in zip(buttons, actions.values(), strict=True):
        button.on_click(lambda _, action=action: action())
    return buttons


def _power_slider(title: str) -> Any:
    shown = CustomJSTickFormatter(code="return Number((10 ** tick).toPrecision(2)).toString()")
    return Slider(title=title, start=-2, end=1, step=0.25, value=0, format=shown)
