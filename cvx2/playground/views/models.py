"""The view that compares convex training with a local search."""

from collections.abc import Callable

from bokeh.document import Document

from cvx2.playground import scene, wording
from cvx2.playground.layout import grid, panel, stack
from cvx2.playground.pictures import KERNEL_CAPTION, Kernel, Plane
from cvx2.playground.views.base import View

_CONVEX = (
    "The shading is the class that a new point would get. Training stops once the gap is 10% or "
    "less, because by then the shading hardly changes."
)
_LOCAL = (
    "A network is improved step by step from random weights. It can get stuck, and it cannot tell "
    "you when it has."
)


class Models(View):
    title = "Two ways to train"
    compute = staticmethod(scene.compared)

    def __init__(self, document: Document, say: Callable[[str], None]) -> None:
        super().__init__(document, say)
        self._convex = Plane("convex")
        self._local = Plane("local")
        self._kernel = Kernel("N")
        self.planes = [self._convex, self._local]
        panels = grid(
            panel(self._convex.figure, "Convex training", _CONVEX),
            panel(self._local.figure, "One local search", _LOCAL),
            panel(self._kernel.figure, "The convex model's N", KERNEL_CAPTION),
        )
        self.layout = stack(panels)

    def show(self, state: scene.State, result: scene.Comparison) -> None:
        solution = result.solution
        problem = solution.problem
        self._convex.shade(result.convex)
        self._local.shade(result.local)
        self._kernel.show(solution.primal.H, state.y, solution)
        subject = (
            f"{problem.t} points, {len(problem.labelled)} labelled, at alpha {problem.alpha:.2g}"
        )
        local = f"Local search ended at {wording.rounded_up(result.local_objective)}"
        if state.smoothness:
            local += ", but it has no smoothness, so the costs do not compare."
        else:
            local += f", and no network can get below {wording.rounded_down(solution.lower_bound)}."
        self._say(f"{wording.certificate(subject, solution)} {local}")

    def clear(self) -> None:
        self._convex.clear_shading()
        self._local.clear_shading()
        self._kernel.clear()
