"""What demos share: their parameters, their shapes in the plane, and what they return."""

import base64
import io
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from PIL import Image
from tabulate import tabulate

from cvx2 import fast, oracle
from cvx2.core.errors import InputError, SizeError
from cvx2.core.files import PathLike, atomic_write
from cvx2.core.inputs import fit_inputs
from cvx2.core.solution import Solution
from cvx2.core.validation import choice
from cvx2.numerics.arrays import Array
from cvx2.two_layer.problem import Problem

SOLVERS = (*fast.METHODS, "oracle")
_WIDE = (12.8, 7.2)  # inches: 1920 x 1080 at the default resolution
_HEADINGS = ("", "expected", "computed", "")


class Settings(NamedTuple):
    """A demo's name and its parameters, of which it may take only some."""

    name: str
    size: int
    noise: float
    alpha: float
    seed: int
    beta: float = 1.0
    k: int = 1
    solver: str = "auto"

    @property
    def weights(self) -> dict[str, Any]:
        return {"alpha": self.alpha, "beta": self.beta, "k": self.k}

    def solve(self, problem: Problem, tol: float) -> Solution:
        """Solve (20) with one of SOLVERS."""
        if choice("solver", self.solver, SOLVERS) != "oracle":
            return fast.solve(problem, tol=tol, method=self.solver, seed=self.seed)
        try:
            return oracle.solve(problem, tol=tol)
        except SizeError as error:
            raise SizeError(f"{problem.t} points are too many for the oracle; try 30") from error


class Check(NamedTuple):
    """One test of a demo's claim: an expected value beside the computed one."""

    #: The quantity that is tested.
    name: str
    #: The value or the range that the claim predicts, as text.
    expected: str
    #: The value that the demo computed, as text.
    computed: str
    #: Whether the computed value is as expected.
    holds: bool


@dataclass(frozen=True, kw_only=True, repr=False)
class Demonstration:
    """The result of a demo: one claim, its evidence and its figure.

    It prints as text, and a notebook displays it with its figure.
    """

    #: What the demo shows, in a sentence or two.
    claim: str
    #: The tests of that claim.
    checks: Sequence[Check]
    #: The matplotlib figure.
    figure: Figure
    #: Further results, by name. They are printed, but are not part of the claim.
    facts: Mapping[str, str] = field(default_factory=dict)
    #: A function to draw each frame of the demo's animation. It is empty if there is no animation.
    frames: Sequence[Callable[[], Figure]] = ()

    @property
    def holds(self) -> bool:
        """Whether every check came out as expected."""
        return all(check.holds for check in self.checks)

    def save(self, path: PathLike, *, dpi: int = 150, wide: bool = False) -> None:
        """Save the figure or the animation. The file is written completely or not at all.

        Parameters
        ----------
        path : path
            The file to write. Its suffix sets the format, such as .png, .svg or .pdf. A .gif gets
            the animation, and is refused for a demo that has none.
        dpi : int, default 150
            The resolution in dots per inch. An animation is drawn at half of this.
        wide : bool, default False
            Whether to draw it in the shape 16:9, for slides.
        """
        kind = Path(path).suffix[1:].lower() or "png"
        if kind == "gif" and not self.frames:
            raise InputError("this demo has no animation; save it as .png, .svg or .pdf")
        with atomic_write(path) as stream:
            if kind != "gif":
                return _write(self.figure, stream, kind, dpi, wide)
            pictures = []
            for frame in self.frames:
                picture = io.BytesIO()
                _write(frame(), picture, "png", dpi // 2, wide)
                pictures.append(Image.open(picture))
            times = [500] * (len(pictures) - 1) + [2500]  # in milliseconds
            more = {"save_all": True, "append_images": pictures[1:], "duration": times, "loop": 0}
            return pictures[0].save(stream, "gif", **more)

    def _table(self, style: str) -> str:
        rows = [(*check[:3], "ok" if check.holds else "NOT MET") for check in self.checks]
        tables: list[list[Any]] = [[_HEADINGS, *rows], list(self.facts.items())]
        return "\n\n".join(tabulate(t, tablefmt=style, disable_numparse=True) for t in tables if t)

    def __repr__(self) -> str:
        lines = self._table("plain").splitlines()
        return "\n".join([self.claim, "", *(f"  {line}".rstrip() for line in lines)])

    def _repr_html_(self) -> str:
        picture = io.BytesIO()
        self.figure.savefig(picture, format="png", dpi=100)
        source = "data:image/png;base64," + base64.b64encode(picture.getvalue()).decode()
        claim = escape(self.claim)
        return f'<p><b>{claim}</b></p>{self._table("html")}<img alt="{claim}" src="{source}">'


def _write(figure: Figure, stream: IO[bytes], kind: str, dpi: int, wide: bool) -> None:
    size = figure.get_figwidth(), figure.get_figheight()
    figure.set_size_inches(_WIDE if wide else size)
    try:
        figure.savefig(stream, format=kind, dpi=dpi)
    finally:
        figure.set_size_inches(size)


def slide(title: str, widths: Sequence[float], *, height: float = 4.2) -> tuple[Figure, list[Any]]:
    """Make a titled figure with a row of axes, whose widths are in inches.

    The figure is not registered with pyplot, so it opens no window and needs no closing.
    """
    figure = Figure(figsize=(sum(widths), height), layout="constrained")
    figure.get_layout_engine().set(w_pad=0.08, h_pad=0.08)  # type: ignore[union-attr, call-arg]
    figure.suptitle(title, fontsize=15, fontweight="bold")
    axes = figure.subplots(1, len(widths), width_ratios=widths, squeeze=False)
    return figure, list(axes[0])


def certificate(solution: Solution) -> str:
    """The two bounds and their gap, in a line."""
    return (
        f"{solution.lower_bound:.6g} <= optimum <= {solution.objective:.6g}, "
        f"gap {solution.gap:.1e} ({solution.status}, tolerance {solution.tol:g})"
    )


@dataclass(frozen=True)
class Shape:
    """A data set made of regions of the square [-1, 1]^2, each of one class.

    The shapes are this project's own, and not the paper's.
    """

    title: str
    parts: int
    # Maps part numbers and uniform pairs in [-1, 1]^2 to points in those parts.
    draw: Callable[[Array, Array], Array]
    rule: Callable[[Array], Array]  # the true class of any point

    def sample(self, size: int, noise: float, rng: np.random.Generator) -> tuple[Array, Array]:
        """Points from each part in turn, and the classes they had before the noise was added."""
        clean = self.draw(np.arange(size) % self.parts, rng.uniform(-1, 1, (size, 2)))
        return clean + noise * rng.standard_normal((size, 2)), self.rule(clean)

    def problem(self, given: Settings, rng: np.random.Generator) -> Problem:
        """A fully labelled sample, prepared as the estimators prepare it."""
        X, y = self.sample(given.size, given.noise, rng)
        _, Z = fit_inputs(X, center=True, scale=True, constant=True)
        return Problem(Z, y, **given.weights)


def _chequerboard(title: str, across: int, down: int, fill: tuple[float, float]) -> Shape:
    counts = np.array([across, down])

    def draw(part: Array, uniform: Array) -> Array:
        cell = np.column_stack([part % across, part // across])
        return (2 * cell + 1 + uniform * fill) / counts - 1

    def rule(X: Array) -> Array:
        return np.clip(np.floor((X + 1) / 2 * counts), 0, counts - 1).sum(axis=1).astype(int) % 2

    return Shape(title, across * down, draw, rule)


def _ring_points(part: Array, uniform: Array) -> Array:
    radius = 0.3 + 0.55 * part + 0.08 * uniform[:, 0]
    angle = np.pi * uniform[:, 1]
    return radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])


SHAPES = {
    "xor": _chequerboard("the four squares", 2, 2, (0.65, 0.65)),
    "boxes": _chequerboard("the boxes", 3, 3, (0.45, 0.45)),
    "interval": _chequerboard("the interval", 3, 1, (0.6, 0.9)),
    "rings": Shape("the rings", 2, _ring_points, lambda X: (np.hypot(*X.T) > 0.575).astype(int)),
}
