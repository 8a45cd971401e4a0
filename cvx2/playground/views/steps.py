"""The view that replays the iterations of ADMM."""

from collections.abc import Callable
from typing import Any

import numpy as np
from bokeh.document import Document
from bokeh.models import Button, ColumnDataSource, Slider, Toggle

from cvx2 import fast, plots
from cvx2.core.solution import Solution
from cvx2.numerics.ball import Bracket
from cvx2.playground import scene
from cvx2.playground.layout import grid, panel, stack, text, wrapping
from cvx2.playground.pictures import KERNEL_CAPTION, Kernel, Plane, empty, picture
from cvx2.playground.views.base import View
from cvx2.playground.wording import bracket, coloured

_FRAME = 400  # Play shows each iteration for this many milliseconds.
_NOISE = 1e-12  # A residual below this is rounding error, and counts as zero.
_COLOURS = {"primal": plots.RED, "dual": plots.GREEN, "upper": "#222", "lower": "#888"}
_ABOUT = (
    "<b>ADMM</b>, the alternating direction method of multipliers, is the paper's solver. It keeps "
    "two copies of the latent kernel N, and improves them in turn until they agree."
)
_POINTS = "ADMM is training on these points. Each group of them should become a block of N."
_RESIDUALS = (
    f"{coloured('Red', plots.RED)} is the distance between the two copies of N. "
    f"{coloured('Green', plots.GREEN)} is how fast the second copy still moves. "
    "A zero is not drawn."
)
_BOUNDS = (
    "The upper line is the cost of the best answer so far. The lower line is a cost that no "
    "answer can get below. The optimum lies between them."
)


class Steps(View):
    title = "ADMM, step by step"
    compute = staticmethod(scene.iterates)

    def __init__(self, document: Document, say: Callable[[str], None]) -> None:
        super().__init__(document, say)
        self._rows: list[fast.AdmmIterate] = []
        self._at = Slider(title="iteration", start=1, end=2, value=1, width=180, name="iteration")
        self._at.on_change("value", lambda attr, old, new: self._draw())
        self._step = Button(label="Step", name="step", margin=0)
        self._step.on_click(lambda _: self._advance())
        self._play = Toggle(label="Play", name="play", margin=0, width=64)
        self._play.on_click(self._play_or_pause)
        document.add_periodic_callback(self._tick, _FRAME)

        self.planes = [Plane("ADMM")]
        self._kernel = Kernel("iterate")
        self._course = ColumnDataSource({name: [] for name in ("n", *_COLOURS)}, name="course")
        self._residuals = self._chart("residuals", ("primal", "dual"), "log")
        self._bounds = self._chart("bounds", ("upper", "lower"), "linear")
        self._bounds.varea("n", "lower", "upper", source=self._course, color="#eee", level="image")
        panels = grid(
            panel(self.planes[0].figure, "The points", _POINTS),
            panel(self._kernel.figure, "N at this iteration", KERNEL_CAPTION),
            panel(self._residuals, "The residuals", _RESIDUALS),
            panel(self._bounds, "The bracket", _BOUNDS),
        )
        self.layout = stack(text(_ABOUT), wrapping(self._play, self._step, self._at), panels)

    def _chart(self, name: str, lines: tuple[str, str], scale: str) -> Any:
        chart = picture(
            name, x_axis_label="iteration", x_range=(0, 2), y_range=(0.1, 1), y_axis_type=scale
        )
        chart.xaxis.ticker.min_interval = 1
        chart.axis.minor_tick_line_color = None
        chart.update(min_border_top=10, min_border_right=10)
        for line in lines:
            chart.line("n", line, source=self._course, color=_COLOURS[line], line_width=2)
            chart.scatter("n", line, source=self._course, color=_COLOURS[line])
        return chart

    def show_points(self, state: scene.State) -> None:
        super().show_points(state)
        self._forget()
        self._play.disabled = False

    def show(self, state: scene.State, result: tuple[Solution, list[fast.AdmmIterate]]) -> None:
        self._labels = state.y
        self._solution, self._rows = result
        self._fit_axes()
        self._step.disabled = False
        self._at.update(value=1, end=max(2, len(self._rows)), disabled=len(self._rows) == 1)
        self._draw()

    def clear(self) -> None:
        self._forget()
        self._play.update(active=False, disabled=True)

    def _forget(self) -> None:
        """Drop the iterations. If Play is on, it stays on and waits for the next ones."""
        self._rows = []
        self._kernel.clear()
        empty(self._course)
        self._step.disabled = True
        self._at.update(value=1, disabled=True)

    def _fit_axes(self) -> None:
        """Make room for the whole run, so that the axes keep still while it plays."""
        course = _course(self._rows)
        residuals = [value for value in course["primal"] + course["dual"] if value > 0]
        self._residuals.y_range.update(
            start=min(residuals, default=1) / 2, end=2 * max(residuals, default=1)
        )
        self._bounds.y_range.update(start=0, end=1.05 * max(course["upper"]))
        for chart in (self._residuals, self._bounds):
            chart.x_range.end = 1.05 * len(self._rows) + 1

    def _play_or_pause(self, playing: bool) -> None:
        if not playing:
            self._play.label = "Play"
            return
        self._play.label = "Pause"
        if self._at.value >= len(self._rows):
            self._at.value = 1

    def _tick(self) -> None:
        if self._play.active and self._rows:
            self._advance()

    def _advance(self) -> None:
        if self._at.value < len(self._rows):
            self._at.value += 1
        else:
            self._play.active = False

    def _draw(self) -> None:
        rows = self._rows[: int(self._at.value)]
        if not rows:
            return
        last = rows[-1]
        self._kernel.show(last.H, self._labels, self._solution)
        self._course.data = _course(rows)
        proved = bracket(last.lower_bound, last.objective)
        report = f"After iteration {last.iteration} of {len(self._rows)}, {proved}."
        if last is self._rows[-1]:
            report += f" {_ending(last)}"
        self._say(report)


def _course(rows: list[fast.AdmmIterate]) -> dict[str, list[float]]:
    """The columns that the two charts draw."""
    return {
        "n": [row.iteration for row in rows],
        "primal": [_on_log_axis(row.primal_residual) for row in rows],
        "dual": [_on_log_axis(row.dual_residual) for row in rows],
        "upper": [row.objective for row in rows],
        "lower": [row.lower_bound for row in rows],
    }


def _on_log_axis(residual: float) -> float:
    """Zero has no logarithm, so it becomes NaN, which Bokeh leaves out."""
    if residual < _NOISE:
        return np.nan
    return residual


def _ending(last: fast.AdmmIterate) -> str:
    if Bracket(last.lower_bound, last.objective).gap <= scene.ADMM_GAP:
        return f"ADMM stops here, because the gap has reached {scene.ADMM_GAP:.1%}."
    return "The playground stops here, although ADMM could go on."
