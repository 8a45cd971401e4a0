"""A benchmark's report: success by tier, errors, mean times, a performance profile and a ladder."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from tabulate import tabulate

from cvx2 import plots
from cvx2.core.files import atomic_write, write_bytes, write_each, write_json
from cvx2.numerics.arrays import Array
from cvx2.testing.benchmark import VERSION, Result
from cvx2.testing.running import TIERS

FILES = ("report.md", "report.json", "profile.png", "ladder.png")
SHIFT = 1.0  # seconds; it keeps the quickest runs from deciding the mean


def write(results: Sequence[Result], limit: float, folder: Path) -> None:
    """Write the FILES."""
    text, data, profile, ladder = (folder / name for name in FILES)
    pictures = f"![Performance profiles]({profile.name})\n\n![Time against t]({ladder.name})"
    content = {"format": "cvx2.bench", "version": VERSION, "time_limit": limit}

    def draw(path: Path, panel: Callable[[Axes, dict[str, list[Result]], float], None]) -> None:
        figure = Figure(figsize=(9, 3.6), layout="constrained")
        for tier, ax in zip(TIERS, figure.subplots(1, len(TIERS), sharey=True), strict=True):
            ax.set_prop_cycle(color=plots.COLOURS)
            panel(ax, _by_solver(results), tier)
            ax.set_title(f"To an error of {tier:g}")
            ax.label_outer()
        figure.legend(*ax.get_legend_handles_labels(), loc="outside right center", frameon=False)
        with atomic_write(path) as stream:
            figure.savefig(stream, format="png", dpi=110)

    write_each(
        lambda: write_json(data, content | {"runs": list(map(asdict, results))}),
        lambda: write_bytes(text, f"{markdown(results, limit)}\n\n{pictures}\n".encode()),
        lambda: draw(profile, _profiles),
        lambda: draw(ladder, _ladder),
    )


def _by_solver(results: Sequence[Result]) -> dict[str, list[Result]]:
    solvers: dict[str, list[Result]] = {}
    for result in results:
        solvers.setdefault(result.solver, []).append(result)
    return solvers


def times(runs: Sequence[Result], tier: float, failure: float) -> Array:
    """Each run's seconds, or `failure` if it misses the tier."""
    return np.array([run.seconds if run.passes(tier) else failure for run in runs])


def shifted_geometric_mean(seconds: Array) -> float:
    return float(np.exp(np.log(seconds + SHIFT).mean()) - SHIFT)


def markdown(results: Sequence[Result], limit: float) -> str:
    """A summary of each solver, and then every run."""
    solvers = {_literal(name): runs for name, runs in _by_solver(results).items()}
    names = [re.sub(r"e-0", "e-", f"{tier:.0e}") for tier in TIERS]
    headings = ["Solver", *(f"Solved to {name}" for name in names), "Median error", "Worst error"]
    headings += [f"Mean seconds to {name}" for name in names]
    headings += ["Better form"]
    summary = []
    for name, runs in solvers.items():
        errors = [run.error for run in runs if run.error is not None]
        row = [name, *(f"{sum(run.passes(x) for run in runs)} of {len(runs)}" for x in TIERS)]
        row += [f"{pick(errors):.0e}" if errors else "" for pick in (np.median, np.max)]
        row += [f"{shifted_geometric_mean(times(runs, x, limit)):.2f}" for x in TIERS]
        forms = Counter(run.form for run in runs if run.form and not run.mishap).most_common()
        summary.append([*row, ", ".join(f"{form} on {count}" for form, count in forms)])
    each = [
        [_literal(runs[0].problem), runs[0].t, *map(_cell, runs)]
        for runs in zip(*solvers.values(), strict=True)
    ]
    legend = (
        "An error is the larger of N's certified gap and its worst violation over k, among the "
        f"runs that gave an N. Means are geometric, shifted by {SHIFT:g} s, with a miss counted as "
        f"the time limit of {limit:g} s. Each cell below has a run's seconds, its CPU seconds "
        "in brackets, its error, and the form of the SDP on which the solver did better."
    )
    tables = (summary, headings), (each, ["Problem", "t", *solvers])
    first, second = (tabulate(rows, top, "github", disable_numparse=True) for rows, top in tables)
    return f"{first}\n\n{legend}\n\n{second}"


def _literal(name: str) -> str:
    """Markdown that shows the name as it is. A backslash makes any ASCII punctuation plain."""
    return re.sub(r"([][\\`*_<>|$&~!#@:])", r"\\\1", " ".join(name.split()))


def _cell(run: Result) -> str:
    if run.mishap:
        return run.mishap.partition(":")[0]
    cpu = "" if run.cpu_seconds is None else f" ({run.cpu_seconds:.2f})"
    return ", ".join(filter(None, [f"{run.seconds:.2f}{cpu}", f"{run.error:.0e}", run.form]))


def _profiles(ax: Axes, solvers: dict[str, list[Result]], tier: float) -> None:
    """Draw Dolan and More's performance profiles.

    Each shows the fraction of problems solved within a given factor of the quickest solver's time.
    """
    seconds = np.array([times(runs, tier, np.inf) for runs in solvers.values()]).clip(1e-4)
    ratios = seconds / seconds.min(axis=0).clip(max=1e9)
    end = 2 * ratios.max(where=np.isfinite(ratios), initial=1.0)
    for name, row in zip(solvers, ratios, strict=True):
        steps = np.unique([1.0, *row[np.isfinite(row)], end])
        ax.step(
            steps, (row <= steps[:, None]).mean(axis=1), where="post", label=plots.literal(name)
        )
    ax.set(xscale="log", xlim=(1, end), ylim=(0, 1.03), ylabel="share of the problems solved")
    ax.set_xlabel("time, as a multiple of the quickest solver's")


def _ladder(ax: Axes, solvers: dict[str, list[Result]], tier: float) -> None:
    """Plot the median time at each size, except where half of a solver's runs miss the tier."""
    for name, runs in solvers.items():
        sizes = sorted({run.t for run in runs})
        seconds = [np.median(times([r for r in runs if r.t == t], tier, np.inf)) for t in sizes]
        ax.plot(sizes, np.ma.masked_invalid(seconds), "o-", label=plots.literal(name))
    ax.set(xlabel="points, t", ylabel="seconds", xscale="log")
    ax.set_xticks(sizes, list(map(str, sizes)))
    ax.tick_params(axis="x", which="minor", labelbottom=False)
    if any(run.passes(tier) for runs in solvers.values() for run in runs):
        ax.set_yscale("log")
