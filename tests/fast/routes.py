"""Settings that force each route of the default method on small problems."""

from cvx2.fast.tuning import Tuning

# Each has the smallest tol at which that route is taken.
ROUTES = {
    "interior point on every row": (Tuning(all_rows=1000), 1e-6),
    "working set": (Tuning(all_rows=0), 1e-6),
    "single-precision Schur matrix": (Tuning(all_rows=0, single_rows=0), 1e-6),
    "ADMM first": (Tuning(few_rows=0), 1e-6),
    "single-precision ADMM": (Tuning(few_rows=0, single_from=0), 1e-6),
    "sparse multipliers": (Tuning(few_rows=0, sparse_from=0), 1e-6),
    "guessed shift": (Tuning(few_rows=0, sparse_from=0, eigenvalue_up_to=0), 1e-6),
    "many points": (Tuning(few_rows=0, all_from=0, largest_core=1.0), 1e-6),
    "sampled start": (Tuning(few_rows=0, sampled_from=6), 1e-6),
    "small core": (Tuning(few_rows=0, involved=0.5, largest_core=1.0), 1e-6),
    "merged": (Tuning(merged_from=0, worth_merging=1.0), 1e-6),
    "large directions": (Tuning(few_rows=0, large_direction=0.0, largest_core=1.0), 1e-2),
}
