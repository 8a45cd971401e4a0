"""The view that clusters the points, and then the codes that the auto-encoder gives them."""

from collections.abc import Callable

import numpy as np
from bokeh.document import Document

from cvx2.playground import scene, wording
from cvx2.playground.layout import grid, panel, stack, text
from cvx2.playground.pictures import CLUSTER_KEY, CLUSTERS, Plane
from cvx2.playground.views.base import View

_ABOUT = (
    "An <b>auto-encoder</b> is a network that is trained to give each point back from its code. "
    "It uses no labels."
)
_PLAIN = "k-means splits the points into the two most compact clusters that it can find."
_CODED = "These are the same points, but k-means was given their codes in place of their positions."
_CODES = (
    "Each mark is one point's code, drawn in the two directions in which the codes vary most. "
    "Codes move apart where there is empty space between the points."
)


class Codes(View):
    title = "The auto-encoder"
    key = CLUSTER_KEY
    unused = ("hidden", "smoothness")
    compute = staticmethod(scene.encoded)

    def __init__(self, document: Document, say: Callable[[str], None]) -> None:
        super().__init__(document, say)
        self._plain = Plane("plain")
        self._coded = Plane("coded")
        self._codes = Plane("code")
        self.planes = [self._plain, self._coded]
        panels = grid(
            panel(self._plain.figure, "k-means on the points", _PLAIN),
            panel(self._coded.figure, "k-means on the codes", _CODED),
            panel(self._codes.figure, "The codes", _CODES),
        )
        self.layout = stack(text(_ABOUT), panels)

    def lacks(self, state: scene.State) -> str | None:
        if len(np.unique(state.X, axis=0)) >= 3:
            return None
        return "Place at least three points."

    def show_points(self, state: scene.State) -> None:
        super().show_points(state._replace(y=np.full(len(state.y), -1)))

    def show(self, state: scene.State, result: scene.Encoding) -> None:
        self._plain.show_points(state.X, result.plain, CLUSTERS)
        self._coded.show_points(state.X, result.coded, CLUSTERS)
        self._codes.show_points(result.codes, result.coded, CLUSTERS)
        subject = f"the auto-encoder on {len(state.X)} points"
        self._say(wording.certificate(subject, result.solution))

    def clear(self) -> None:
        self._codes.clear_points()
