"""The widgets that choose the points and the weights."""

from collections.abc import Callable
from typing import Any

from bokeh.models import Button, CustomJSTickFormatter, RadioGroup, Select, Slider

from cvx2.playground.layout import grid, stack, text, wrapping
from cvx2.playground.points import MOST, SHAPE_NAMES

# Each pen gives a new point this label. The last pen removes a point instead.
_PENS = {"class 0": 0, "class 1": 1, "no label": -1, "remove": None}
_PEN_STYLE = """
.bk-input-group { display: grid; grid-template-columns: repeat(auto-fit, minmax(80px, 1fr)); }
label { padding: 4px 0; }
"""
_POWER_OF_TEN = "return Number((10 ** tick).toPrecision(2)).toString()"


def button(label: str, action: Callable[[], None]) -> Any:
    made = Button(label=label, name=label, margin=0)
    made.on_click(lambda _: action())
    return made


def _power_slider(title: str) -> Any:
    """Its value is an exponent, and it displays 10 to that power."""
    shown = CustomJSTickFormatter(code=_POWER_OF_TEN)
    return Slider(title=title, start=-2, end=1, step=0.25, value=0, format=shown)


class Controls:
    """The page puts its own `buttons` under the menu of shapes."""

    def __init__(self, *buttons: Any) -> None:
        wide = {"sizing_mode": "stretch_width", "margin": 0}
        self.shape = Select(title="Shape", options=list(SHAPE_NAMES), name="shape", **wide)
        self.pen = RadioGroup(
            labels=list(_PENS), active=0, name="pen", stylesheets=[_PEN_STYLE], **wide
        )
        self.sliders = {
            "hidden": Slider(title="labels hidden, %", start=0, end=90, step=10, value=0),
            "alpha": _power_slider("alpha"),
            "beta": _power_slider("beta"),
            "k": Slider(title="k", start=1, end=3, step=1, value=1),
            "smoothness": Slider(title="smoothness", start=0, end=3, step=0.1, value=0),
        }
        self._titles = {name: slider.title for name, slider in self.sliders.items()}
        for name, slider in self.sliders.items():
            slider.update(name=name, sizing_mode="stretch_width", margin=(0, 7))
        self.layout = stack(
            self.shape,
            wrapping(*buttons),
            grid(*self.sliders.values(), least="150px"),
            text(f"Click the plane to place up to {MOST} points."),
            self.pen,
            name="controls",
        )

    @property
    def label(self) -> int | None:
        """The label that a click gives its point, or None if a click removes a point."""
        return list(_PENS.values())[self.pen.active]

    def switch_off(self, unused: set[str]) -> None:
        """Disable these sliders, and enable the others."""
        for name, slider in self.sliders.items():
            slider.disabled = name in unused
            if slider.disabled:
                slider.update(title=f"{self._titles[name]} (off)", styles={"opacity": "0.45"})
            else:
                slider.update(title=self._titles[name], styles={"opacity": "1"})

    def value(self, name: str) -> float:
        """A slider's value. One that is switched off counts as 0."""
        if self.sliders[name].disabled:
            return 0
        return self.sliders[name].value
