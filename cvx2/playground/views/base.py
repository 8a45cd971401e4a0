"""What the page needs from each view."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

from bokeh.document import Document

from cvx2.playground.pictures import CLASS_KEY, Plane
from cvx2.playground.scene import State


class View(ABC):
    """Some pictures of the points and of a result. `say` puts a sentence in the page's report."""

    title: ClassVar[str]
    key: ClassVar[str] = CLASS_KEY  #: explains the marks of the points
    unused: ClassVar[tuple[str, ...]] = ()  #: the sliders that have no effect in this view
    compute: Callable[[State], Any]  #: runs in another thread, so it must not touch the page
    planes: list[Plane]  #: the pictures in which a click places a point
    layout: Any  #: a `stack`, because Bokeh cannot hide a `grid`

    def __init__(self, document: Document, say: Callable[[str], None]) -> None:
        self._say = say

    def lacks(self, state: State) -> str | None:
        """A request for more points, or None if there are enough to train on."""
        if {0, 1} <= set(state.y):
            return None
        return "Place a labelled point of each class."

    def show_points(self, state: State) -> None:
        """Draw the points at once, while their result is still being computed."""
        for plane in self.planes:
            plane.show_points(state.X, state.y)

    @abstractmethod
    def show(self, state: State, result: Any) -> None:
        """Draw a result of `compute`, and say what it proves."""

    @abstractmethod
    def clear(self) -> None:
        """Take the result away, because there is no new one on its way."""
