"""What every model of the family does alike: statuses, refusals, and the estimators' manners."""

import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils.validation import check_is_fitted

import cvx2
from cvx2 import InputError, Interrupted, NotCertifiedWarning, SizeError, family
from cvx2.testing import problems
from cvx2.testing.sampling import MODELS
from tests.family import support

RNG = np.random.default_rng(0)
X, REAL = RNG.normal(size=(8, 2)), RNG.normal(size=8)
SIGNS, LABELS = np.tile([1, -1], 4), RNG.integers(2, size=(8, 3))
TARGETS = {
    family.RobustProblem: (REAL,),
    family.MultilabelProblem: (LABELS,),
    family.LeastSquaresProblem: (LABELS,),
    family.SVMProblem: (SIGNS,),
    family.MulticlassProblem: (SIGNS,),
    family.LogisticProblem: (SIGNS,),
    family.MultipleKernelProblem: (REAL,),
    family.ManifoldProblem: (),
    family.ClusteringProblem: (),
    family.SoftmaxNetworkProblem: (np.arange(8) % 3 - 1,),
}
ESTIMATORS = [kind for name in family.__all__ if hasattr(kind := getattr(family, name), "fit")]
every_kind = pytest.mark.parametrize("kind", TARGETS)


def make(kind, X=X):
    return kind([X @ X.T] if kind is family.MultipleKernelProblem else X, *TARGETS[kind])


def stop(progress):
    raise KeyboardInterrupt


@every_kind
@pytest.mark.parametrize(
    ("options", "status"),
    [
        ({"time_limit": 0}, "time_limit"),
        ({"callback": lambda progress: True}, "interrupted"),
    ],
)
def test_a_solve_cut_short_says_why_and_keeps_true_bounds(kind, options, status):
    problem = make(kind)
    with pytest.warns(NotCertifiedWarning, match=status):
        early = family.solve(problem, **options)
    assert early.status == status
    assert early.lower_bound <= family.solve(problem).lower_bound <= early.objective
    assert early.recheck().gap == pytest.approx(early.gap)


@every_kind
def test_ctrl_c_is_raised_with_the_best_point(kind):
    with pytest.raises(Interrupted) as press:
        family.solve(make(kind), callback=stop)
    early = press.value.solution
    assert early.status == "interrupted" and early.recheck().gap == pytest.approx(early.gap)


def test_a_tolerance_below_rounding_error_stalls():
    with pytest.warns(NotCertifiedWarning):
        solution = family.solve(make(family.RobustProblem), tol=1e-300)
    assert solution.status == "stalled"
    assert solution.gap < 1e-6


@every_kind
def test_data_that_are_all_zero_are_solved_by_both(kind):
    problem = make(kind, 0 * X)
    expected = family.oracle.solve(problem, tol=1e-4).objective
    assert family.solve(problem, tol=1e-4).objective == pytest.approx(
        expected, 2e-4, 2e-4 * problem.floor
    )


@every_kind
def test_a_solution_is_repeatable_read_only_and_survives_pickling(kind):
    solution = family.solve(make(kind))
    assert family.solve(make(kind)).objective == solution.objective
    assert pickle.loads(pickle.dumps(solution)).recheck() == solution.recheck()
    assert kind.__name__ in repr(solution)
    assert "t=8" in repr(solution.problem)
    with pytest.raises(AttributeError, match="immutable"):
        solution.problem.t = 1


@every_kind
def test_nan_is_refused(kind):
    with pytest.raises(InputError, match="NaN"):
        make(kind, np.where(X > 1, np.nan, X))


@every_kind
def test_too_many_points_are_refused_before_memory_is_taken(kind):
    huge = np.broadcast_to(0.0, (kind.MAX_POINTS + 1,) * 2)
    tracemalloc.start()
    with pytest.raises(SizeError, match=f"limit of {kind.MAX_POINTS}"):
        kind([huge] if kind is family.MultipleKernelProblem else huge, *TARGETS[kind])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1e6


@every_kind
def test_the_oracle_has_limits_and_other_solvers(kind):
    problem = make(kind)
    with pytest.raises(SizeError, match="max_size"):
        family.oracle.solve(problem, max_size=7)
    with pytest.warns(NotCertifiedWarning):
        assert family.oracle.solve(problem, time_limit=0).status == "time_limit"
    found = family.oracle.solve(problem, solver="scs", tol=1e-3)
    assert found.lower_bound <= family.solve(problem).objective + 1e-9


def test_a_general_solvers_loose_answer_is_not_called_optimal():
    with pytest.warns(NotCertifiedWarning):
        found = family.oracle.solve(
            make(family.ClusteringProblem), solver="SCS", solver_options={"eps": 0.1}
        )
    assert found.status == "inaccurate"


def test_the_familys_functions_are_the_general_ones():
    assert (family.solve, family.oracle.solve) == (cvx2.solve, cvx2.oracle.solve)


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_an_estimator_warns_when_cut_short_and_is_unfitted_after_a_failure(kind):
    with pytest.warns(ConvergenceWarning, match="time_limit"):
        model = kind(time_limit=0).fit(X, SIGNS)
    with pytest.raises(InputError, match="tol"):
        model.set_params(tol=-1).fit(X, SIGNS)
    with pytest.raises(NotFittedError):
        check_is_fitted(model)


@pytest.mark.parametrize("kind", [kind for kind in ESTIMATORS if "kernel" in kind().get_params()])
def test_a_precomputed_kernel_gives_the_linear_kernels_value(kind):
    settings = {"tol": 1e-5, "standardize": False}
    expected = kind(kernel="linear", **settings).fit(X, SIGNS).solution_.objective
    model = kind(kernel="precomputed", **settings).fit(X @ X.T, SIGNS)
    assert model.solution_.objective == pytest.approx(expected, 2e-5)


def test_the_fast_solvers_load_neither_cvxpy_nor_scikit_learn():
    code = "import sys, cvx2.family; sys.exit('cvxpy' in sys.modules or 'sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("model", MODELS[1:])
@given(data=st.data())
def test_both_solvers_agree_on_the_problems_that_users_draw(model, data):
    support.assert_agrees_with_oracle(data.draw(problems(model=model, max_points=8)))
