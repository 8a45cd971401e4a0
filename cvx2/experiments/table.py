"""What an experiment is: tables whose cells, one for each method and data set, run separately."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

import numpy as np

from cvx2.experiments.splits import SEED
from cvx2.numerics.arrays import Array

Data = Mapping[str, Array]  # the arrays of one data file


@dataclass(frozen=True)
class Measurement:
    """One cell: the metric on each split, and what was chosen or seen on the way, as JSON."""

    values: Sequence[float]
    details: Mapping[str, Any] = field(default_factory=dict)

    @property
    def mean(self) -> float:
        return float(np.mean(self.values))

    @property
    def standard_error(self) -> float | None:
        """Of the mean over the splits; None if there is only one."""
        count = len(self.values)
        return float(np.std(self.values, ddof=1) / np.sqrt(count)) if count > 1 else None


@dataclass(frozen=True, kw_only=True)
class Method:
    """A row of a table."""

    name: str
    measure: Callable[[Data], Measurement]  # seeded; it may be sent to another process
    settings: Any  # as JSON, all that decides the result: a saved cell with others is run again
    priority: int = 0  # lower runs sooner, in all tables

    @classmethod
    def of(cls, name: str, model: Any, protocol: Any, revision: int, *args: Any) -> "Method":
        """The row of an estimator, measured by `protocol.measure(model, *args, data)`."""
        settings = asdict(protocol) | {"seed": SEED, "revision": revision}
        settings["parameters"] = model.get_params()
        return cls(name=name, measure=partial(protocol.measure, model, *args), settings=settings)


@dataclass(frozen=True, kw_only=True)
class Table:
    """Methods down the side, data sets along the top."""

    name: str  # a word, used in file names and by --tables
    title: str  # names the metric
    datasets: Sequence[str]  # each is DIR/NAME.npz
    methods: Sequence[Method]
    fields: Sequence[str] = ("X", "y")  # the arrays that `measure` gets
    # Method, then data set. A method that is not in `methods` is quoted and not run.
    published: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    digits: int = 1  # after the decimal point
    note: str = ""
