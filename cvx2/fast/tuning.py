"""The thresholds that choose a solve's route. Tests vary them, to reach each route at small t."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tuning:
    """The defaults are the quickest on the benchmarks' problems.

    A size is a number of points, unless it is said to be of rows.
    """

    few_rows: int = 800  # of the lifted SDP: with no more, the interior point runs at once
    all_rows: int = 120  # up to so many, it carries them all, as choosing would take longer
    single_rows: int = 350  # from so many at its start, its Schur matrix begins in single precision
    large_direction: float = 12.0  # times all smaller ones, squared; and in step with t past 360
    merged_from: int = 17  # fewer points are solved sooner than they are merged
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
