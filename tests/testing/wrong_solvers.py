"""Plausible mistakes, each made by handing a correct solver the wrong problem."""

import numpy as np

from cvx2 import Problem, fast

TOL = 1e-3


def solved(problem, tol=TOL / 10):
    return fast.solve(problem, tol=tol).N


def with_data(problem, X, y):
    names = ("alpha", "beta", "gamma", "k", "n_classes")
    return Problem(X, y, **{name: getattr(problem, name) for name in names})


def no_nonnegativity(problem):
    return fast.solve_relaxed(problem, tol=TOL / 10).N


def k_ignored(problem):
    return solved(problem.replace(k=1))


def k_only_scales_N(problem):
    return problem.k * solved(problem.replace(k=1))


def unlabelled_rows_dropped(problem):
    """Each unlabelled point then takes the code of its nearest labelled one, so N is feasible."""
    X, kept = problem.X, problem.labelled
    N = solved(with_data(problem, X[kept], problem.y[kept]))
    nearest = np.linalg.norm(X[:, None] - X[kept], axis=2).argmin(axis=1)
    nearest[kept] = np.arange(len(kept))
    return N[np.ix_(nearest, nearest)]


def gamma_left_off_the_regulariser(problem):
    return solved(problem.replace(beta=problem.beta / problem.gamma))


def unlabelled_rows_assumed_last(problem):
    return solved(problem.replace(y=np.r_[problem.y[problem.y >= 0], problem.y[problem.y < 0]]))


def stops_at_ten_times_the_tolerance(problem):
    return solved(problem, tol=10 * TOL)


def half_left_off_alpha(problem):
    return solved(problem.replace(alpha=2 * problem.alpha))


def minus_one_indexes_the_last_class(problem):
    return solved(problem.replace(y=problem.y % problem.n_classes))


def absent_classes_dropped(problem):
    present = np.unique(problem.y[problem.labelled])
    y = np.where(problem.y < 0, -1, np.searchsorted(present, problem.y))
    return solved(problem.replace(y=y, n_classes=max(2, len(present))))


def X_centred(problem):
    return solved(with_data(problem, problem.X - problem.X.mean(axis=0), problem.y))


# Each with the fault that it shows, and the number of points that it should shrink to.
WRONG_SOLVERS = [
    (no_nonnegativity, "infeasible", 2),
    (k_ignored, "infeasible", 1),
    (k_only_scales_N, "not optimal", 2),
    (unlabelled_rows_dropped, "not optimal", 3),
    (gamma_left_off_the_regulariser, "not optimal", 2),
    (unlabelled_rows_assumed_last, "not optimal", 3),
    (stops_at_ten_times_the_tolerance, "not optimal", 2),
    (half_left_off_alpha, "not optimal", 2),
    (minus_one_indexes_the_last_class, "not optimal", 2),
    (absent_classes_dropped, "not optimal", 2),
    (X_centred, "not optimal", 3),
]
