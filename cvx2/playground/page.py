"""The playground's controls and pictures, as a Bokeh document."""

from typing import Any

import numpy as np
from bokeh.document import Document
from bokeh.events import Tap
from bokeh.layouts import column, row
from bokeh.models import (
    ColorBar,
    ColumnDataSource,
    CustomJSTickFormatter,
    Div,
    LinearColorMapper,
    RadioButtonGroup,
    Select,
    Slider,
)
from bokeh.plotting import figure
from matplotlib import colormaps
from matplotlib.colors import to_hex, to_rgb

from cvx2 import plots
from cvx2.demos.base import SHAPES, certificate
from cvx2.playground.scene import EDGE, Controls, Scene, trained

_OWN, _POINTS, _MOST, _SIZE = "your own points", 60, 150, 360
_PENS = ("add class 0", "add class 1", "add unlabelled", "remove")
_MARKS = {-1: ("unlabelled", "circle", "#666666", 6)} | {
    code: (f"class {code}", marker, plots.COLOURS[code], 9)
    for code, marker in enumerate(("circle", "square"))
}
_HELP = (
    "<h1>cvx2 playground</h1><p>Pick a shape, or click in either plane to place points. "
    "<b>alpha</b> and <b>beta</b> penalise the weights of the two layers, <b>k</b> units are "
    "active at each point, and <b>smoothness</b> pulls near points to the same code.</p>"
)


class Page:
    """One visitor's points and controls. Every change trains both models again."""

    def __init__(self, document: Document) -> None:
        self.shape = Select(title="Shape", value="boxes", options=[*SHAPES, _OWN], name="shape")
        self.pen = RadioButtonGroup(labels=list(_PENS), active=0, name="pen")
        self.sliders = {
            "hidden": Slider(title="labels hidden, %", start=0, end=90, step=10, value=0),
            "alpha": _power_slider("alpha", -1),
            "beta": _power_slider("beta", 0),
            "k": Slider(title="k", start=1, end=3, step=1, value=1),
            "smoothness": Slider(title="smoothness", start=0, end=3, step=0.1, value=0),
        }
        self.report = Div(name="report", width=3 * _SIZE)
        self.points = {code: ColumnDataSource({"x": [], "y": []}) for code in _MARKS}
        self.images = {
            name: ColumnDataSource({"image": []}, name=name) for name in ("convex", "local", "N")
        }
        self.shape.on_change("value", lambda attr, old, new: self.reset())
        for name, slider in self.sliders.items():
            slider.update(name=name, width=200)
            slider.on_change("value_throttled", lambda attr, old, new: self.update())
        pictures = row(
            self._plane("convex", "Two layers, convex"),
            self._plane("local", "Two layers, one local search"),
            self._kernel(),
        )
        controls = row(self.shape, column(Div(text="A click will"), self.pen, spacing=0))
        sliders = row(*self.sliders.values())
        document.title = "cvx2 playground"
        document.add_root(
            column(Div(text=_HELP), controls, sliders, pictures, self.report, margin=12)
        )
        self.reset()

    def _plane(self, name: str, title: str) -> Any:
        plane = _picture(title, -EDGE, EDGE, f"{name} plane")
        tints = [to_hex(tuple(0.75 + 0.25 * np.array(to_rgb(c)))) for c in plots.COLOURS[:2]]
        mapper = LinearColorMapper(palette=tints, low=0, high=1)
        box = {"x": -EDGE, "y": -EDGE, "dw": 2 * EDGE, "dh": 2 * EDGE}
        plane.image("image", source=self.images[name], color_mapper=mapper, **box)
        for code, (label, marker, colour, size) in _MARKS.items():
            style = {"marker": marker, "color": colour, "size": size, "legend_label": label}
            plane.scatter("x", "y", source=self.points[code], **style)
        plane.legend.update(orientation="horizontal", border_line_color=None, margin=0)
        plane.add_layout(plane.legend[0], "below")
        plane.on_event(Tap, lambda event: self.click(event.x, event.y))
        return plane

    def _kernel(self) -> Any:
        picture = _picture("The latent kernel N over k, by class", 0, 1, "kernel")
        palette = [to_hex(c) for c in colormaps[plots.KERNEL_COLOURS](np.linspace(0, 1, 256))]
        mapper = LinearColorMapper(palette=palette, low=0, high=1)
        picture.image("image", x=0, y=0, dw=1, dh=1, source=self.images["N"], color_mapper=mapper)
        picture.add_layout(ColorBar(color_mapper=mapper, height=10), "below")
        return picture

    def reset(self) -> None:
        """Take the chosen shape's points, or none."""
        self.X, self.y = np.empty((0, 2)), np.empty(0, int)
        if self.shape.value != _OWN:
            self.X, self.y = SHAPES[self.shape.value].sample(
                _POINTS, 0.04, np.random.default_rng(0)
            )
        self.update()

    def click(self, across: float, up: float) -> None:
        """Add a point there, or remove the nearest."""
        if self.pen.active == _PENS.index("remove"):
            kept = np.argsort(np.hypot(*(self.X - [across, up]).T))[1:]
            self.X, self.y = self.X[np.sort(kept)], self.y[np.sort(kept)]
        elif len(self.y) < _MOST:
            self.X = np.vstack([self.X, [across, up]])
            self.y = np.append(self.y, (0, 1, -1)[self.pen.active])
        self.update()

    def update(self) -> None:
        """Train, and redraw."""
        value = {name: slider.value for name, slider in self.sliders.items()}
        # Labels are hidden from the last point back, and each shape's parts come in turn.
        shown = np.arange(len(self.y)) < len(self.y) * (1 - value["hidden"] / 100)
        y = np.where(shown, self.y, -1)
        for code, source in self.points.items():
            source.data = dict(zip("xy", self.X[y == code].T, strict=True))
        if not {0, 1} <= set(y):
            for source in self.images.values():
                source.data = {"image": []}
            self.report.text = "<p>Place a labelled point of each class.</p>"
            return
        weights = 10 ** value["alpha"], 10 ** value["beta"], int(value["k"]), value["smoothness"]
        scene = trained(self.X, y, Controls(*weights))
        order = plots.kernel_order(scene.solution.primal.H, scene.solution.labels)
        N = scene.solution.N[np.ix_(order[::-1], order)] / scene.solution.problem.k
        for name, image in {"convex": scene.convex, "local": scene.local, "N": N}.items():
            self.images[name].data = {"image": [image.astype(np.float32)]}
        self.report.text = _account(scene)


def _power_slider(title: str, power: int) -> Slider:
    shown = CustomJSTickFormatter(code="return Number((10 ** tick).toPrecision(2)).toString()")
    return Slider(title=title, start=-2, end=1, step=0.25, value=power, format=shown)


def _picture(title: str, low: float, high: float, name: str) -> Any:
    ranges: dict[str, Any] = {"x_range": (low, high), "y_range": (low, high)}
    picture: Any = figure(frame_width=_SIZE, frame_height=_SIZE, tools="", name=name, **ranges)
    picture.title.text, picture.toolbar_location = title, None
    picture.axis.visible = picture.grid.visible = False
    return picture


def _account(scene: Scene) -> str:
    solution, problem = scene.solution, scene.solution.problem
    ratio = (
        f"{scene.local_objective / solution.lower_bound:.2f}" if solution.lower_bound else "many"
    )
    comparison = f", which is {ratio} times the bound that holds for every network"
    if problem.affinity is not None:
        comparison = ". It has no smoothness, so the bound is not for it"
    bounds = certificate(solution).replace("<=", "&le;")
    return (
        f"<p><b>Certificate</b> for {problem.t} points, {len(problem.labelled)} labelled, alpha "
        f"{problem.alpha:.2g}: {bounds}. N has rank {solution.rank}.</p>"
        f"<p><b>Local search</b> ended at {scene.local_objective:.4g}{comparison}.</p>"
    )
