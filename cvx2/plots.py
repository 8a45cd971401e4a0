"""Pictures of models and certificates.

Each function draws on `ax` and returns it. Without one, it opens a new pyplot figure.
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise, product
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from scipy.cluster.hierarchy import leaves_list, linkage

from cvx2.core import limits
from cvx2.core.errors import InputError
from cvx2.core.solution import Solution
from cvx2.core.status import Progress
from cvx2.core.validation import real_array
from cvx2.fast.iterates import AdmmIterate
from cvx2.numerics.arrays import Array

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
BLUE = "#0072b2"
ORANGE = "#e69f00"
GREEN = "#009e73"
RED = "#d55e00"
COLOURS = (BLUE, ORANGE, GREEN, "#cc79a7", "#56b4e9", RED, "#f0e442", "#000000")
KERNEL_COLOURS = "magma"  # for every N, from 0 to k
_MARKERS = "os^DvP*X"
_LEAST_GAP = 1e-16  # stands in for 0 on a logarithmic axis


def decision_regions(
    model: Any, X: Any, y: Any = None, *, ax: Axes | None = None, resolution: int = 300
) -> Axes:
    """Colour the plane by the class that a fitted classifier predicts, and draw the rows of X.

    Parameters
    ----------
    model : classifier or function
        A fitted classifier, or a function from a matrix of rows to their classes.
    X : array or DataFrame
        The rows to draw, with two columns. They decide how much of the plane is shown.
    y : array, optional
        The label of each row, as for `CVX2Classifier.fit`. Unlabelled rows are drawn small and
        grey, as all rows are if y is not given.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is opened.
    resolution : int
        The number of grid points along each axis at which the model predicts.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    from cvx2.estimators.labels import resolve_labels  # the other plots need no scikit-learn

    points = real_array("X", X)
    if points.ndim != 2 or points.shape[1] != 2 or not len(points):
        raise InputError(f"decision regions need rows of two features, got shape {points.shape}")
    if y is not None and len(y) != len(points):
        raise InputError(f"X has {len(points)} rows, and y has {len(y)}")
    spans = np.ptp(points, axis=0)
    margin = 0.06 * np.where(spans > 0, spans, 1.0)
    low = points.min(axis=0) - margin
    high = points.max(axis=0) + margin
    grid = np.stack(np.meshgrid(*np.linspace(low, high, resolution).T), axis=-1).reshape(-1, 2)
    rows = type(X)(grid, columns=X.columns) if hasattr(X, "iloc") else grid
    predicted = np.asarray(getattr(model, "predict", model)(rows))
    labels = None if y is None else resolve_labels(y, getattr(model, "unlabelled_", "auto"))
    classes = np.unique(predicted) if labels is None else np.union1d(predicted, labels.classes)
    colours = _class_colours(len(classes))

    ax = _axes(ax)
    tints = 0.75 + 0.25 * colours[np.searchsorted(classes, predicted)]
    box = (low[0], high[0], low[1], high[1])
    ax.imshow(tints.reshape(resolution, resolution, 4), extent=box, origin="lower", aspect="auto")
    unknown = np.full(len(points), True) if labels is None else labels.codes < 0
    if unknown.any():
        across, up = points[unknown].T
        ax.scatter(across, up, s=9, color="0.4", linewidths=0, label="unlabelled")
    for code, name in enumerate(() if labels is None else labels.classes):
        assert labels is not None
        n = int(np.searchsorted(classes, name))
        style: dict[str, Any] = {"marker": _MARKERS[n % len(_MARKERS)], "color": colours[n]}
        style |= {"s": 34, "edgecolors": "white", "linewidths": 0.6, "label": literal(name)}
        ax.scatter(*points[labels.codes == code].T, **style)
    return ax


def latent_kernel(
    solution: Solution, groups: Any = None, *, ax: Axes | None = None, colorbar: bool = True
) -> Axes:
    """Show a solution's N, with its points sorted by group and then so that similar ones adjoin.

    Parameters
    ----------
    solution : Solution
        A solution of problem (20).
    groups : array, optional
        A name or a number for each point. By default it is the predicted class.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is opened.
    colorbar : bool
        Whether to draw the colour scale beside the matrix.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    H = solution.primal.H
    advice = "draw H @ H.T for a sample of the rows of H = solution.primal.H"
    limits.require(len(H), "points in a picture of N", limits.PLOTTED_POINTS, advice)
    groups = solution.labels if groups is None else np.asarray(groups)
    if groups.shape != (len(H),):
        raise InputError(f"groups needs one entry for each of {len(H)} points, got {groups.shape}")
    names, codes, counts = np.unique(groups, return_inverse=True, return_counts=True)
    order = kernel_order(H, codes)

    ax = kernel_matrix(
        solution.N[np.ix_(order, order)], solution.problem.k, ax=ax, colorbar=colorbar
    )
    ends = np.cumsum(counts) - 0.5
    for end in ends[:-1]:
        ax.axhline(end, color="white", linewidth=0.8)
        ax.axvline(end, color="white", linewidth=0.8)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_ticks(ends - counts / 2, [literal(name) for name in names])
    ax.tick_params(length=0)
    return ax


def kernel_matrix(N: Any, k: int = 1, *, ax: Axes | None = None, colorbar: bool = True) -> Axes:
    """Show a matrix in its given order, on the colour scale of every latent kernel.

    Parameters
    ----------
    N : (t, t) array
        The matrix to show.
    k : int
        The top of the colour scale, which starts at 0.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is opened.
    colorbar : bool
        Whether to draw the colour scale beside the matrix.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    ax = _axes(ax)
    N = real_array("N", N)
    image = ax.imshow(N, cmap=KERNEL_COLOURS, vmin=0, vmax=k, interpolation="nearest")
    ax.set(xticks=[], yticks=[])
    if colorbar:
        ax.figure.colorbar(image, cax=ax.inset_axes((1.03, 0, 0.045, 1)))
    return ax


def kernel_order(H: Array, groups: Array) -> Array:
    """Order the points by group, and within a group so that similar codes are adjacent."""
    return np.concatenate([_by_likeness(H, np.flatnonzero(groups == g)) for g in np.unique(groups)])


def network(code: Sequence[int] = (0, 1, 0, 0), *, ax: Axes | None = None) -> Axes:
    """Draw a diagram of the model, with three features and two classes.

    Parameters
    ----------
    code : sequence of 0 and 1
        An entry for each hidden unit. The units with a 1 are drawn as on.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is opened.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    ax = _axes(ax)
    layers = [(0, 0, 0), tuple(code), (0, 0)]
    heights = [(np.arange(len(layer)) - (len(layer) - 1) / 2)[::-1] for layer in layers]
    top = max(map(len, layers)) / 2
    for x, (left, right) in enumerate(pairwise(heights)):
        for (i, a), b in product(enumerate(left), right):
            colour = "0.85" if x and not code[i] else "0.45"
            ax.plot([x, x + 1], [a, b], color=colour, linewidth=1, zorder=1)
        ax.text(x + 0.5, top, f"weights ${'WV'[x]}$", ha="center", fontsize=12)
    names = ("a point $x$", "its code $\\phi$: the $k$ largest\nresponses are on", "class scores")
    for x, (layer, ys, name) in enumerate(zip(layers, heights, names, strict=True)):
        colours = [ORANGE if on else "white" for on in layer]
        ax.scatter([x] * len(ys), ys, s=700, c=colours, edgecolors="0.2", zorder=2)
        ax.text(x, -top - 0.15, name, ha="center", va="top", fontsize=12)
    for bit, y in zip(code, heights[1], strict=True):
        ax.text(1, y, str(bit), ha="center", va="center", fontsize=12)
    ax.set(xlim=(-0.35, 2.35), ylim=(-top - 1, top + 0.5))
    ax.set_axis_off()
    return ax


def bounds(solution: Solution, *, optimum: float | None = None, ax: Axes | None = None) -> Axes:
    """Plot the proved upper and lower bounds at each iteration.

    Parameters
    ----------
    solution : Solution
        A solution that a solver returned, with its `history`.
    optimum : float, optional
        A known optimal value, which is drawn as a dashed line.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is opened.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    history = _history(solution)
    steps = [row.iteration for row in history]
    upper = [row.objective for row in history]
    lower = [row.lower_bound for row in history]
    ax = _axes(ax)
    ax.fill_between(steps, lower, upper, color="0.92", linewidth=0)
    ax.plot(steps, upper, ".-", color=ORANGE, label="upper bound")
    ax.plot(steps, lower, ".-", color=BLUE, label="lower bound")
    if optimum is not None:
        ax.axhline(optimum, color="black", linestyle="--", linewidth=1, label="optimum")
    ax.set(xlabel="iteration", ylabel="objective", ylim=(0, 2 * solution.objective))
    ax.locator_params(axis="x", integer=True)
    ax.legend(frameon=False)
    return ax


def gap(solution: Solution, *, ax: Axes | None = None, **style: Any) -> Axes:
    """Plot the certified gap against time. Several calls can share one `ax`.

    Parameters
    ----------
    solution : Solution
        A solution that a solver returned, with its `history`.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is opened.
    **style : dict
        Matplotlib's properties of the line, such as `color` and `label`.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    history = _history(solution)
    gaps = [max(row.gap, _LEAST_GAP) for row in history]
    ax = _axes(ax)
    ax.loglog([row.seconds for row in history], gaps, **{"label": solution.method} | style)
    ax.set(xlabel="seconds", ylabel="certified gap")
    ax.tick_params(which="minor", labelbottom=False)  # they overlap on a short axis
    ax.legend(frameon=False)
    return ax


def residuals(iterates: Iterable[AdmmIterate], *, ax: Axes | None = None) -> Axes:
    """Plot ADMM's primal residual (the distance of N from M) and dual residual (M's change).

    Parameters
    ----------
    iterates : iterable of AdmmIterate
        The iterates, as `fast.admm_iterates` yields them.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is opened.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    rows = [(row.iteration, row.primal_residual, row.dual_residual) for row in iterates]
    if not rows:
        raise InputError("there are no iterates to draw; keep them in a list to use them twice")
    ax = _axes(ax)
    steps, primal, dual = np.ma.masked_equal(rows, 0).T  # no logarithm of 0
    ax.semilogy(steps, primal, ".-", color=RED, label="primal residual: N from M")
    ax.semilogy(steps, dual, ".-", color=GREEN, label="dual residual: M's change")
    ax.set(xlabel="iteration", ylabel="Frobenius norm")
    ax.locator_params(axis="x", integer=True)
    ax.legend(frameon=False)
    return ax


def restarts(
    objectives: Sequence[float],
    *,
    lower_bound: float | None = None,
    rounded: float | None = None,
    optimum: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot the objectives at which local searches ended, best first.

    Parameters
    ----------
    objectives : sequence of floats
        The final objective of each search.
    lower_bound : float, optional
        A certified lower bound, drawn as a line with the area below it shaded.
    rounded : float, optional
        The objective of the network that was rounded from the relaxation, drawn as a line.
    optimum : float, optional
        The objective of the network that is proved best, drawn as a dashed line.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is opened.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    values = np.sort(real_array("objectives", objectives).ravel())
    ax = _axes(ax)
    ax.plot(np.arange(1, len(values) + 1), values, "o", color=ORANGE, label="local search")
    if rounded is not None:
        ax.axhline(rounded, color=GREEN, label="rounded from the relaxation")
    if optimum is not None:
        ax.axhline(optimum, color="black", linestyle=(0, (4, 4)), label="the best network, proved")
    if lower_bound is not None:
        ax.axhline(lower_bound, color=BLUE, label="certified lower bound")
        ax.axhspan(0, lower_bound, color=BLUE, alpha=0.12, linewidth=0)
    ax.set(xlabel="runs, best first", ylabel="training objective")
    ax.set_ylim(bottom=0)
    ax.locator_params(axis="x", integer=True)
    ax.legend(loc="upper left")  # without its frame, the legend's dot would look like a run
    return ax


def images(rows: Any, shape: tuple[int, int], *, columns: int = 10, ax: Axes | None = None) -> Axes:
    """Show each row as a small grey picture, in a grid.

    The picture in line i and column j is centred at (j, i), so ticks can name them.

    Parameters
    ----------
    rows : array
        The pixels, with a row for each picture.
    shape : (int, int)
        The height and the width of one picture.
    columns : int
        The number of pictures in each line of the grid.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is opened.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    pixels = real_array("rows", rows)
    if pixels.ndim != 2 or pixels.shape[1] != shape[0] * shape[1] or not len(pixels):
        raise InputError(f"rows of shape {pixels.shape} are not pictures of shape {shape}")
    lines = -(-len(pixels) // columns)
    padding = ((0, lines * columns - len(pixels)), (1, 1), (1, 1))
    tiles = np.pad(pixels.reshape(-1, *shape), padding, constant_values=np.nan)
    sheet = np.block([list(line) for line in np.split(tiles, lines)])
    ax = _axes(ax)
    box = (-0.5, columns - 0.5, lines - 0.5, -0.5)
    ax.imshow(sheet, cmap="gray_r", extent=box, aspect=shape[0] / shape[1], interpolation="nearest")
    ax.set(xticks=[], yticks=[], frame_on=False)
    ax.tick_params(length=0)
    return ax


def _axes(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def _class_colours(count: int) -> Array:
    if count <= len(COLOURS):
        return to_rgba_array(COLOURS[:count])
    return colormaps["turbo"](np.linspace(0, 1, count))


def literal(name: Any) -> str:
    """Escape a label, so that Matplotlib shows it as it is.

    Matplotlib reads dollar signs as mathematics, and hides a label that starts with _.
    """
    text = str(name).replace("$", r"\$")
    return "\N{ZERO WIDTH SPACE}" + text if text.startswith("_") else text


def _by_likeness(H: Array, rows: Array) -> Array:
    if len(rows) < 3:
        return rows
    return rows[leaves_list(linkage(H[rows], "average", optimal_ordering=len(rows) <= 500))]


def _history(solution: Solution) -> Sequence[Progress]:
    if not solution.history:
        raise InputError("this solution has no history to draw; use one that a solver returned")
    return solution.history
