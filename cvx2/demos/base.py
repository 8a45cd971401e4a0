"""What a demo returns, and what demos share."""

import base64
import io
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from numbers import Integral
from pathlib import Path
from typing import IO, Any, NamedTuple

from matplotlib.figure import Figure
from PIL import Image
from tabulate import tabulate

from cvx2 import fast
from cvx2.core.errors import InputError, SizeError
from cvx2.core.files import atomic_write
from cvx2.core.interchange import PathLike
from cvx2.core.solution import Solution
from cvx2.core.validation import choice, positive_number
from cvx2.two_layer.problem import Problem

SOLVERS = (*fast.METHODS, "oracle")
_WIDE = (12.8, 7.2)  # inches: 1920 x 1080 at the default resolution
_HEADINGS = ("", "expected", "computed", "")


class Check(NamedTuple):
    """An expected value beside the computed one."""

    name: str
    expected: str
    computed: str
    holds: bool


@dataclass(frozen=True, kw_only=True, repr=False)
class Demonstration:
    """One claim, its evidence and its figure. It prints as text, and displays in a notebook."""

    claim: str
    checks: Sequence[Check]
    figure: Figure
    facts: Mapping[str, str] = field(default_factory=dict)  # shown, but not part of the claim
    frames: Sequence[Callable[[], Figure]] = ()  # of an animation, each drawn on demand

    @property
    def holds(self) -> bool:
        """Whether every check came out as expected."""
        return all(check.holds for check in self.checks)

    def save(self, path: PathLike, *, dpi: int = 150, wide: bool = False) -> None:
        """Write the figure, atomically, in the format that the suffix names, or 16:9 if `wide`.

        A `.gif` is the animation, for a demo that has one.
        """
        kind = Path(path).suffix[1:].lower() or "png"
        if kind == "gif" and not self.frames:
            raise InputError("this demo has no animation; save it as .png, .svg or .pdf")
        with atomic_write(path) as stream:
            if kind != "gif":
                return _write(self.figure, stream, kind, dpi, wide)
            pictures = []
            for frame in self.frames:
                _write(frame(), picture := io.BytesIO(), "png", dpi // 2, wide)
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
    """A titled figure with a row of axes, of these widths in inches. pyplot knows nothing of it."""
    figure = Figure(figsize=(sum(widths), height), layout="constrained")
    figure.get_layout_engine().set(w_pad=0.08, h_pad=0.08)  # type: ignore[union-attr, call-arg]
    figure.suptitle(title, fontsize=15, fontweight="bold")
    axes = figure.subplots(1, len(widths), width_ratios=widths, squeeze=False)
    return figure, list(axes[0])


def checked_size(size: Any, least: int, most: int) -> int:
    """`size`, if this demo can show that many points."""
    if not isinstance(size, Integral) or not least <= int(size) <= most:
        kind = SizeError if isinstance(size, Integral) and int(size) > most else InputError
        raise kind(f"size must be a whole number from {least} to {most} here, got {size!r}")
    return int(size)


def checked_noise(noise: Any) -> float:
    """`noise`, if it is a standard deviation."""
    return 0.0 if noise == 0 else positive_number("noise, unless it is 0,", noise)


def solve(problem: Problem, solver: str, *, tol: float, seed: int) -> Solution:
    """Solve (20) with one of SOLVERS."""
    if choice("solver", solver, SOLVERS) == "oracle":
        from cvx2 import oracle

        try:
            solution = oracle.solve(problem, tol=tol)
        except SizeError as error:
            raise SizeError(
                f"{problem.t} points are too many for the oracle here; try a size of 30"
            ) from error
    else:
        solution = fast.solve(problem, tol=tol, method=solver, seed=seed)
    return solution


def certificate(solution: Solution) -> str:
    """The two bounds and their gap, in a line."""
    return (
        f"{solution.lower_bound:.6g} <= optimum <= {solution.objective:.6g}, "
        f"gap {solution.gap:.1e} ({solution.status}, tolerance {solution.tol:g})"
    )
