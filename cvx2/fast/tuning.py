"""The thresholds that choose a solve's route. Tests vary them, to reach each route at small t."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tuning:
    """Sizes are numbers of points. The defaults are the quickest on the benchmarks' problems."""

    few_points: int = 16  # up to it, the interior point takes every constraint from the start
    last_resort: int = 40  # up to it, it does so if all else stalls
    rounds: int = 1000  # the limit of the first phase
    admm_rounds: int = 2000  # and of method="admm"
    single_from: int = 100  # from it, the search is in single precision while the gap is wide
    sparse_from: int = 250  # below it, SciPy's overheads cost more than the zeros
    eigenvalue_up_to: int = 1500  # past it, a bound's shift is guessed and then confirmed
    many_from: int = 300  # from it, a rough lower bound is sought on the points with the most mass
    all_from: int = 3600  # and from it, any lower bound
    sampled_from: int = 2500  # from it, a third of the points give the start
    involved: float = 0.004  # of the mean mass: a point with less is left out of the core
    largest_core: float = 0.7  # of the points: a larger core takes the rest too
    same: float = 1e-13  # times alpha: a squared distance that rounding in a kernel can explain
    worth_merging: float = 0.9  # of the points: more different ones are left as they are


TUNING = Tuning()
