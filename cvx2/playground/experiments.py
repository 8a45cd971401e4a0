"""The experiments that the playground offers, each of which sets every control."""

from typing import NamedTuple


class Experiment(NamedTuple):
    """A note on what to look for, and the value of each control."""

    note: str
    shape: str = "boxes"
    view: int = 0  # an index into VIEWS
    hidden: int = 0  # in percent
    alpha: float = -1  # as a power of 10
    beta: float = 0  # as a power of 10
    k: int = 1
    smoothness: float = 0


FIRST = "Local search sticks"
EXPERIMENTS = {
    FIRST: Experiment("Convex training finds all nine boxes. Local search does not."),
    "A stiff first layer": Experiment(
        "A large alpha keeps the first layer's weights small, so the shading misses boxes.",
        alpha=1,
    ),
    "Few labels": Experiment(
        "With six labels, the border cuts through a group. Now try the next experiment.",
        shape="xor",
        hidden=90,
    ),
    "Few labels, smoothed": Experiment(
        "The unlabelled points pull the border towards the space between the groups.",
        shape="xor",
        hidden=90,
        smoothness=1,
    ),
    "What k does": Experiment(
        "k, alpha and beta are all about three times as large. The convex model hardly changes.",
        k=3,
        alpha=-0.5,
        beta=0.5,
    ),
    "Watch ADMM": Experiment(
        "Press Play. N forms a bright block for each of the four groups of points.",
        shape="xor",
        view=1,
    ),
    "Two cigars": Experiment(
        "On the points, k-means cuts across both cigars. On their codes, it tells them apart.",
        shape="cigars",
        view=2,
    ),
}
