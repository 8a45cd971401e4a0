"""The playground's three views: their pictures, and the words that explain them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from bokeh.document import Document
from bokeh.events import DoubleTap, Tap
from bokeh.models import Button, Column, ColumnDataSource, Div, Row, Slider, Toggle
from bokeh.plotting import figure
from matplotlib import colormaps
from matplotlib.colors import to_hex, to_rgb

from cvx2 import fast, plots
from cvx2.core.solution import Solution
from cvx2.core.status import Status
from cvx2.numerics.arrays import Array
from cvx2.numerics.ball import Bracket
from cvx2.playground import scene
from cvx2.playground.scene import EDGE, Comparison, Encoding, State

Click = Callable[[float, float], None]
# For the labels 0, 1 and -1.
_MARKERS = np.array(["circle", "square", "dot"])
_COLOURS = np.array([*plots.COLOURS[:2], "#444"])
_TINTS = [to_hex(tuple(0.75 + 0.25 * np.array(to_rgb(colour)))) for colour in plots.COLOURS[:2]]
_SHADES = [to_hex(colour) for colour in colormaps[plots.KERNEL_COLOURS](np.linspace(0, 1, 256))]
_KERNEL = (
    "It has a row and a column for each point. Bright means that two points turn on the same "
    "hidden units, and black that they share none. A bright block is a group of such points."
)
_FRAME = 400  # milliseconds, in play


def _coloured(words: str, colour: str) -> str:
    return f'<span style="color: {colour}; font-weight: bold">{words}</span>'


def text(words: str = "", **options: Any) -> Any:
    """It grows with the window, so that a projector shows it large."""
    return Div(text=words, styles={"font-size": "clamp(13px, 1.1vw, 21px)"}, **options)


def wrapping(*children: Any) -> Any:
    """A row that breaks where the window ends."""
    styles = {"flex-wrap": "wrap", "gap": "0 10px", "align-items": "start", "width": "100%"}
    return Row(children=list(children), styles=styles)


def _panel(picture: Any, title: str, caption: str) -> Any:
    above, below = (text(words, margin=(2, 0)) for words in (f"<b>{title}</b>", caption))
    styles = {"flex": "1 1 180px", "min-width": "0", "max-width": "58vh"}
    return Column(children=[above, picture, below], styles=styles)


def _picture(name: str, **options: Any) -> Any:
    picture: Any = figure(name=name, tools="", toolbar_location=None, **options)
    picture.update(sizing_mode="scale_width", width=300, height=300, min_border=4)
    picture.grid.visible = False
    picture.axis.visible = "x_axis_label" in options
    return picture


def _square(name: str) -> Any:
    return _picture(name, x_range=(-EDGE, EDGE), y_range=(-EDGE, EDGE))


def _image(picture: Any, name: str, palette: list[str]) -> Any:
    """Fill a square with numbers from 0 to 1, and return their source."""
    source = ColumnDataSource({"image": []}, name=name)
    box = {"x": -EDGE, "y": -EDGE, "dw": 2 * EDGE, "dh": 2 * EDGE, "level": "image"}
    drawn = picture.image("image", source=source, palette=palette, **box)
    drawn.glyph.color_mapper.update(low=0, high=1)
    return source


def _scatter(picture: Any, name: str) -> Any:
    source = ColumnDataSource(marks(np.empty((0, 2)), np.empty(0, int)), name=name)
    picture.scatter("x", "y", marker="marker", color="colour", size="size", source=source)
    return source


def marks(X: Array, y: Array) -> dict[str, Any]:
    """The data of a scatter plot."""
    style = {"marker": _MARKERS[y].tolist(), "colour": _COLOURS[y].tolist()}
    return {"x": X[:, 0], "y": X[:, 1], "size": np.where(y < 0, 20, 8)} | style


def _kernel(H: Array, solution: Solution) -> dict[str, Any]:
    """HH', with the points in the order that shows the solution's blocks."""
    order = plots.kernel_order(solution.primal.H, solution.labels)
    return {"image": [(H[order[::-1]] @ H[order].T).astype(np.float32)]}


def _bracket(lower: float, upper: float) -> str:
    gap = Bracket(lower, upper).gap
    return f"the optimum is proved to lie between {lower:.4g} and {upper:.4g}, a gap of {gap:.0%}"


def _certificate(solution: Solution) -> str:
    problem = solution.problem
    cut = "" if solution.status is Status.OPTIMAL else " The solve was cut short to keep you going."
    return (
        f"For {problem.t} points, {len(problem.labelled)} labelled, at alpha {problem.alpha:.2g}, "
        f"{_bracket(solution.lower_bound, solution.objective)}.{cut}"
    )


class View(ABC):
    """`compute` runs in a thread, and so touches nothing of the page."""

    title: ClassVar[str]
    key: ClassVar[str] = ""  # to its marks
    compute: Callable[[State], Any]
    layout: Any

    def __init__(self, document: Document, click: Click, say: Callable[[str], None]) -> None:
        self._document = document
        self._click = click
        self._say = say
        self._points: list[Any] = []  # the sources that show a click at once
        self._results: list[Any] = []  # and those that wait for training

    def _plane(self, name: str) -> Any:
        plane = _square(f"{name} plane")
        self._points.append(_scatter(plane, f"{name} points"))
        for kind in (Tap, DoubleTap):  # a quick second click comes as the latter
            plane.on_event(kind, lambda event: self._click(event.x, event.y))
        return plane

    def lacks(self, state: State) -> str | None:
        """What to ask for, if there is too little to train on."""
        return None if {0, 1} <= set(state.y) else "Place a labelled point of each class."

    def show_points(self, X: Array, y: Array) -> None:
        for source in self._points:
            source.data = marks(X, y)

    def clear(self) -> None:
        for source in self._results:
            source.data = {name: [] for name in source.data}

    @abstractmethod
    def show(self, state: State, result: Any) -> None:
        """Draw a result of `compute`, and say what it proves."""


class Models(View):
    title = "Two ways to train"
    compute = staticmethod(scene.compared)
    key = f"{_coloured('● class 0', plots.BLUE)} {_coloured('■ class 1', plots.ORANGE)} • no label"

    def __init__(self, *shared: Any) -> None:
        super().__init__(*shared)
        pictures = self._plane("convex"), self._plane("local"), _square("kernel")
        palettes = {"convex": _TINTS, "local": _TINTS, "N": _SHADES}
        self._results = [
            _image(p, *pair) for p, pair in zip(pictures, palettes.items(), strict=True)
        ]
        convex = (
            "The shading is the class that a new point would get. Training stops once the gap is "
            "10%, because by then the shading hardly changes."
        )
        local = (
            "The same network, improved step by step from random weights. It can get stuck, and "
            "it cannot tell you when it has."
        )
        self.layout = wrapping(
            _panel(pictures[0], "Convex training", convex),
            _panel(pictures[1], "One local search", local),
            _panel(pictures[2], "The convex model's N", _KERNEL),
        )

    def show(self, state: State, result: Comparison) -> None:
        solution = result.solution
        ended = result.local_objective
        self._results[0].data, self._results[1].data = ({"image": [x]} for x in result[:2])
        self._results[2].data = _kernel(solution.primal.H, solution)
        versus = f", and no network can get below {solution.lower_bound:.4g}"
        if state.smoothness:
            versus = ". It has no smoothness, so that bound is not for it"
        self._say(f"{_certificate(solution)} Local search ended at {ended:.4g}{versus}.")


class Steps(View):
    title = "ADMM, step by step"
    compute = staticmethod(scene.iterates)

    def __init__(self, *shared: Any) -> None:
        super().__init__(*shared)
        self._rows: list[fast.AdmmIterate] = []
        self._at = Slider(title="iteration", start=1, end=2, value=1, width=170, name="iteration")
        self._at.on_change("value", lambda attr, old, new: self._draw())
        step = Button(label="Step", name="step")
        self._play = Toggle(label="Play", name="play")
        step.on_click(lambda _: self._step())
        self._play.on_click(self._start)
        self._document.add_periodic_callback(self._tick, _FRAME)

        kernel = _square("ADMM kernel")
        axes = {"x_axis_label": "iteration"}
        residuals = _picture("residuals", y_axis_type="log", **axes)
        bounds = self._bounds = _picture("bounds", y_range=(0, 1), **axes)
        colours = {"primal": plots.RED, "dual": plots.GREEN, "upper": plots.ORANGE}
        colours["lower"] = plots.BLUE
        course = ColumnDataSource({name: [] for name in ("n", *colours)}, name="course")
        bounds.varea("n", "lower", "upper", source=course, color="#eee")
        for picture, name in zip([residuals, residuals, bounds, bounds], colours, strict=True):
            picture.line("n", name, source=course, color=colours[name], line_width=2)
            picture.scatter("n", name, source=course, color=colours[name])
        self._results = [_image(kernel, "iterate", _SHADES), course]
        red = _coloured("Red", plots.RED)
        green = _coloured("green", plots.GREEN)
        orange = _coloured("Orange", plots.ORANGE)
        blue = _coloured("blue", plots.BLUE)
        apart = (
            f"ADMM keeps two copies of N, which must come to agree. {red} is their distance, and "
            f"{green} is how fast the second still moves. A zero is not drawn."
        )
        closing = f"{orange} is the best answer so far, and {blue} is proved to be below every one."
        panels = wrapping(
            _panel(kernel, "N at this iteration", _KERNEL),
            _panel(residuals, "The residuals", apart),
            _panel(bounds, "The bracket", closing),
        )
        children = [wrapping(self._at, step, self._play), panels]
        self.layout = Column(children=children, styles={"width": "100%"})

    def clear(self) -> None:
        self._rows = []
        super().clear()

    def show(self, state: State, result: tuple[Solution, list[fast.AdmmIterate]]) -> None:
        self._solution, self._rows = result
        self._bounds.y_range.end = 3 * self._solution.objective
        self._at.update(value=1, end=max(2, len(self._rows)))
        self._draw()

    def _start(self, playing: bool) -> None:
        if playing and self._at.value >= len(self._rows):
            self._at.value = 1

    def _tick(self) -> None:
        if self._play.active:
            self._step()

    def _step(self) -> None:
        if self._at.value < len(self._rows):
            self._at.value += 1
        else:
            self._play.active = False

    def _draw(self) -> None:
        rows = self._rows[: int(self._at.value)]
        if not rows:
            return
        last = rows[-1]
        self._results[0].data = _kernel(last.H, self._solution)
        self._results[1].data = {
            "n": [row.iteration for row in rows],
            "primal": [row.primal_residual or np.nan for row in rows],
            "dual": [row.dual_residual or np.nan for row in rows],
            "upper": [row.objective for row in rows],
            "lower": [row.lower_bound for row in rows],
        }
        bracket = _bracket(last.lower_bound, last.objective)
        self._say(f"After iteration {last.iteration} of {len(self._rows)}, {bracket}.")


class Codes(View):
    title = "The auto-encoder"
    compute = staticmethod(scene.encoded)
    key = "Colours are the groups that k-means finds."

    def __init__(self, *shared: Any) -> None:
        super().__init__(*shared)
        plain = self._plane("plain")
        coded = self._plane("coded")
        codes = _square("codes")
        self._results = [_scatter(codes, "code points")]
        means = "It sees no label, and splits the points into two groups that are compact."
        ours = "The network is trained to give each point back, and k-means then splits its codes."
        apart = "Each mark is a point's code. Codes spread apart wherever the points have a gap."
        self.layout = wrapping(
            _panel(plain, "k-means on the points", means),
            _panel(coded, "k-means on the codes", ours),
            _panel(codes, "The codes", apart),
        )

    def lacks(self, state: State) -> str | None:
        return None if len(np.unique(state.X, axis=0)) > 2 else "Place at least three points."

    def show_points(self, X: Array, y: Array) -> None:
        super().show_points(X, np.full(len(y), -1))

    def show(self, state: State, result: Encoding) -> None:
        self._points[0].data = marks(state.X, result.plain)
        self._points[1].data = marks(state.X, result.coded)
        self._results[0].data = marks(result.codes, result.coded)
        solution = result.solution
        bracket = _bracket(solution.lower_bound, solution.objective)
        self._say(f"For the auto-encoder on {len(state.X)} points, {bracket}.")


VIEWS = (Models, Steps, Codes)
