"""Settings that force each route of the default method on small problems."""

from cvx2.fast.settings import Routes

# Each has the smallest tol at which that route is taken.
ROUTES = {
    "interior point on every row": (Routes(all_rows=1000), 1e-6),
    "working set": (Routes(all_rows=0), 1e-6),
    "single-precision Schur matrix": (Routes(all_rows=0, single_rows=0), 1e-6),
    "ADMM first": (Routes(few_rows=0), 1e-6),
    "single-precision ADMM": (Routes(few_rows=0, single_from=0), 1e-6),
    "sparse multipliers": (Routes(few_rows=0, sparse_from=0), 1e-6),
    "guessed shift": (Routes(few_rows=0, sparse_from=0, eigenvalue_up_to=0), 1e-6),
    "many points": (Routes(few_rows=0, all_from=0, largest_active_set=1.0), 1e-6),
    "sampled start": (Routes(few_rows=0, sampled_from=6), 1e-6),
    "small active set": (Routes(few_rows=0, active_mass=0.5, largest_active_set=1.0), 1e-6),
    "merged": (Routes(merged_from=0, worth_merging=1.0), 1e-6),
    "large directions": (Routes(few_rows=0, large_direction=0.0, largest_active_set=1.0), 1e-2),
}
