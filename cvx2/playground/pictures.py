"""The kinds of picture that the views are made of."""

from typing import Any, NamedTuple

import numpy as np
from bokeh.models import ColumnDataSource
from bokeh.plotting import figure
from matplotlib import colormaps
from matplotlib.colors import to_hex, to_rgb

from cvx2 import plots
from cvx2.core.solution import Solution
from cvx2.numerics.arrays import Array
from cvx2.playground.scene import EDGE
from cvx2.playground.wording import coloured


class Marks(NamedTuple):
    """The markers and the colours of points with the labels 0, 1 and -1, in that order."""

    markers: tuple[str, str, str]
    colours: tuple[str, str, str]


_GREY = "#444"
_PURPLE = "#8e44ad"
CLASSES = Marks(("circle", "square", "dot"), (plots.BLUE, plots.ORANGE, _GREY))
CLUSTERS = Marks(("triangle", "diamond", "dot"), (plots.GREEN, _PURPLE, _GREY))
CLASS_KEY = f"{coloured('● class 0', plots.BLUE)} {coloured('■ class 1', plots.ORANGE)} • no label"
CLUSTER_KEY = f"{coloured('▲ one cluster', plots.GREEN)} {coloured('◆ the other', _PURPLE)}"
KERNEL_CAPTION = (
    "The latent kernel N has a row and a column for each point. It is bright where two points "
    "share a code. The strip on top gives each column's label."
)

# Bokeh draws some markers smaller than others of the same size.
_SIZES = {"circle": 8, "square": 8, "triangle": 9, "diamond": 11, "dot": 20}
_TINTS = [to_hex(tuple(0.75 + 0.25 * np.array(to_rgb(colour)))) for colour in CLASSES.colours[:2]]
_SHADES = [to_hex(colour) for colour in colormaps[plots.KERNEL_COLOURS](np.linspace(0, 1, 256))]


def picture(name: str, **options: Any) -> Any:
    """A square figure with no tools, which is as wide as its parent."""
    drawn: Any = figure(name=name, tools="", toolbar_location=None, **options)
    drawn.update(sizing_mode="scale_width", width=300, height=300, min_border=1)
    drawn.grid.visible = False
    drawn.axis.visible = "x_axis_label" in options
    return drawn


def _image(on: Any, name: str, palette: list[str], corner: float, side: float) -> Any:
    """Add a square image of numbers from 0 to 1, and return its source."""
    source = ColumnDataSource({"image": []}, name=name)
    box = {"x": corner, "y": corner, "dw": side, "dh": side}
    drawn = on.image("image", source=source, palette=palette, level="image", **box)
    drawn.glyph.color_mapper.update(low=0, high=1)
    return source


def empty(source: Any) -> None:
    source.data = {column: [] for column in source.data}


class Plane:
    """Points in the plane, on a background that can be shaded by class."""

    def __init__(self, name: str) -> None:
        self.figure = picture(f"{name} plane", x_range=(-EDGE, EDGE), y_range=(-EDGE, EDGE))
        self._shading = _image(self.figure, name, _TINTS, -EDGE, 2 * EDGE)
        columns = ("x", "y", "marker", "colour", "size")
        self._points = ColumnDataSource({column: [] for column in columns}, name=f"{name} points")
        self.figure.scatter(
            "x", "y", marker="marker", color="colour", size="size", source=self._points
        )

    def show_points(self, X: Array, y: Array, marks: Marks = CLASSES) -> None:
        markers = [marks.markers[label] for label in y]
        self._points.data = {
            "x": X[:, 0],
            "y": X[:, 1],
            "marker": markers,
            "colour": [marks.colours[label] for label in y],
            "size": [_SIZES[marker] for marker in markers],
        }

    def clear_points(self) -> None:
        empty(self._points)

    def shade(self, classes: Array) -> None:
        self._shading.data = {"image": [classes]}

    def clear_shading(self) -> None:
        empty(self._shading)


class Kernel:
    """A latent kernel, under a strip that has the colour of each point's label."""

    def __init__(self, name: str) -> None:
        self.figure = picture(f"{name} kernel", x_range=(0, 1), y_range=(0, 1.04))
        self._entries = _image(self.figure, name, _SHADES, 0, 1)
        self._strip = ColumnDataSource(
            {"left": [], "right": [], "colour": []}, name=f"{name} strip"
        )
        self.figure.quad("left", "right", 1.04, 1.01, color="colour", source=self._strip)

    def show(self, H: Array, y: Array, solution: Solution) -> None:
        """Draw HH', with the points in the order that brings out the solution's blocks."""
        order = plots.kernel_order(solution.primal.H, solution.labels)
        # Bokeh draws the first row of an image at the bottom.
        self._entries.data = {"image": [(H[order[::-1]] @ H[order].T).astype(np.float32)]}
        edges = np.linspace(0, 1, len(y) + 1)
        colours = [CLASSES.colours[label] for label in y[order]]
        self._strip.data = {"left": edges[:-1], "right": edges[1:], "colour": colours}

    def clear(self) -> None:
        empty(self._entries)
        empty(self._strip)
