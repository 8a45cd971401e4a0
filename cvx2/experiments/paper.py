"""Tables 1 and 2 of "Convex Two-Layer Modeling", and the talk's liver and vowel."""

from collections.abc import Mapping, Sequence

from cvx2.experiments.learners import learners
from cvx2.experiments.protocol import Protocol
from cvx2.experiments.table import Table

PAPER_SETS = ("mnist", "usps", "letter", "coil", "cifar", "g241n")
TALK_SETS = ("liver", "vowel")
_QUICK_SHRINK = 4

_TABLE_1 = {
    "TJB2": (19.3, 53.2, 20.4, 30.6, 29.2, 26.3),
    "LOC2": (19.3, 13.9, 10.4, 18.0, 31.8, 41.6),
    "SVM1": (16.2, 11.6, 6.2, 16.9, 27.6, 27.1),
    "TSS1": (13.7, 11.1, 5.9, 17.5, 26.7, 25.1),
    "TSJ1": (14.6, 12.1, 5.6, 17.2, 26.6, 24.4),
    "CVX2": (9.2, 9.2, 5.1, 13.8, 26.5, 25.2),
}
_TABLE_2 = {
    "TJB2": (13.7, 46.6, 14.0, 45.0, 30.4, 22.4),
    "LOC2": (16.3, 9.7, 8.5, 12.8, 28.2, 40.4),
    "SVM1": (11.2, 10.7, 5.0, 15.6, 25.5, 22.9),
    "TSS1": (11.4, 11.3, 4.4, 14.9, 24.0, 23.7),
    "TSJ1": (12.3, 11.8, 4.8, 13.5, 23.9, 22.2),
    "CVX2": (8.8, 6.6, 3.8, 8.2, 22.8, 20.3),
}
_TALK = {"SVM1": (32.9, 19.0), "TSJ1": (30.0, 19.2), "TSS1": (29.4, 20.7), "CVX2": (25.8, 2.5)}

_OURS = "TSS1 and TSJ1 are our own implementations, and TJB2 is our reading of that method."
_WHOLE = "The error is on the rows outside the pool."
_WHOLE_SETS = ("usps", "coil", "g241n")
_WHOLE_ROWS = ("CVX2", "Spreading", "SVM-RBF", "CVX2+prior")
_UNLIKE = (
    "Not comparable with the talk's figures: it does not give its targets or its split sizes, and "
    "vowel has all 11 classes here."
)
_TRIAL = "A trial run on small splits, not comparable with any published figure."


def tables(quick: bool) -> list[Table]:
    """Table 1, Table 2, the talk's table, and the semi-supervised benchmark's own setting."""
    return [
        _table("table1", "Table 1", 100, PAPER_SETS, _TABLE_1, _OURS, quick),
        _table("table2", "Table 2", 200, PAPER_SETS, _TABLE_2, _OURS, quick),
        _table("talk", "Liver and vowel", 100, TALK_SETS, _TALK, _UNLIKE, quick),
        _table("whole", "Whole sets", 100, _WHOLE_SETS, {}, _WHOLE, quick),
    ]


def _table(
    name: str,
    title: str,
    size: int,
    datasets: Sequence[str],
    figures: Mapping[str, Sequence[float]],
    note: str,
    quick: bool,
) -> Table:
    whole = name == "whole" and not quick
    protocol = Protocol(size=size, whole=whole)
    rows = [row for row in learners(quick) if name != "whole" or row.name in _WHOLE_ROWS]
    if quick:
        protocol = Protocol(
            size=size // _QUICK_SHRINK, n_folds=2, n_splits=2, preprocessing=["plain"]
        )
        figures, note = {}, _TRIAL
    others = "all others" if whole else protocol.size
    return Table(
        name=name,
        title=f"{title}: test error %, {protocol.size} labelled and {others} unlabelled",
        datasets=datasets,
        methods=[protocol.method(learner) for learner in rows],
        published={key: dict(zip(datasets, row, strict=True)) for key, row in figures.items()},
        note=note,
    )
