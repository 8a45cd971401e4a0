"""The statements of (20) against each other, a closed form, and changes that must not matter."""

import ast
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import reference
from cvx2 import Problem
from cvx2.testing import instances, problems
from reference import lifted, literal
from tests.reference.helpers import (
    arrays_of,
    assert_at_most,
    assert_same_optimum,
    generators,
    settings_of,
    solved,
    with_points,
)

small = problems(max_points=6)
with_X = problems(min_points=2, max_points=6, kernels=False)
# Each example takes two runs of a general solver.
fewer = settings(max_examples=max(10, settings().max_examples // 3))


def room(value):
    """A literal statement's value is uncertified: Clarabel's stopping rule is all there is."""
    return 1e-4 * (1 + value)


@given(small)
def test_the_literal_and_lifted_forms_agree(problem):
    value = literal.problem_20(*arrays_of(problem), **settings_of(problem)).solve()
    solution = solved(problem)
    assert solution.lower_bound - room(value) <= value <= solution.objective + room(value)


@pytest.mark.parametrize("name", ["binding-8", "three-classes-k2-12", "zero-features-5"])
def test_both_forms_give_the_certified_optimum_from_X_itself(name):
    problem, optimum = instances.load(name).problem, instances.load(name).optimum
    arguments = problem.X, problem.y, problem.n_classes
    statement = literal.problem_20(*arguments, **settings_of(problem))
    assert statement.solve() == pytest.approx(optimum.upper, rel=1e-6)
    assert np.allclose(statement.N.value.diagonal(), problem.k)
    sdp = lifted.problem_20(*arguments, **settings_of(problem))
    assert sdp.problem.solve(solver="CLARABEL") == pytest.approx(optimum.upper, rel=1e-6)


def test_units_do_not_change_the_lifted_form():
    problem = instances.load("binding-8").problem
    plain, scaled = (
        lifted.problem_20(*arrays_of(problem), **settings_of(problem), units=units)
        for units in ((1.0, 1.0, 1.0), (np.array([0.5, 2, 3]), 0.25, 7.0))
    )
    value = plain.problem.solve(solver="CLARABEL")
    assert 7 * scaled.problem.solve(solver="CLARABEL") == pytest.approx(value, rel=1e-6)
    for statement in (plain, scaled):
        Omega, Lambda, _, y = statement.multipliers()
        assert np.allclose(Omega.sum(axis=1), 1)
        assert np.allclose(Lambda.sum(axis=1), 1)
        dual = problem.t + problem.gamma * np.vdot(Lambda, 1 - problem.Y) - y.sum()
        assert dual == pytest.approx(value, rel=1e-6)
    assert [v.shape for v in plain.problem.variables() if v.is_psd()] == [(13, 13)]


@fewer
@given(small)
def test_the_additional_relaxation_never_exceeds_20(problem):
    value = literal.additional_relaxation(*arrays_of(problem), **settings_of(problem)).solve()
    assert value <= solved(problem).objective + room(value)


@given(small)
def test_labels_in_one_class_give_the_closed_form(problem):
    problem = problem.replace(y=np.where(problem.y < 0, -1, problem.y.max()))
    l, c, b = len(problem.labelled), 1 - 1 / problem.n_classes, problem.b
    value = problem.gamma * (b * c / 2 if b <= l / c else l - l**2 / (2 * b * c))
    solution = solved(problem)
    assert solution.lower_bound * (1 - 1e-9) <= value <= solution.objective * (1 + 1e-9)


@fewer
@given(with_X, generators)
def test_the_value_survives_permuting_points_and_classes_and_rotating_X(problem, generator):
    order = generator.permutation(problem.t)
    renamed = np.append(generator.permutation(problem.n_classes), -1)[problem.y]
    rotation = np.linalg.qr(generator.standard_normal((problem.X.shape[1],) * 2))[0]
    assert_same_optimum(problem, with_points(problem, problem.X[order] @ rotation, renamed[order]))


@fewer
@given(with_X, st.sampled_from([0.1, 3.0, 50.0]))
def test_the_value_survives_scaling_X_by_c_and_alpha_by_c_squared(problem, c):
    scaled = with_points(problem, c * problem.X, problem.y, alpha=c**2 * problem.alpha)
    assert_same_optimum(problem, scaled)


@fewer
@given(small, st.integers(2, 5))
def test_k_only_rescales(problem, k):
    assert_same_optimum(problem, problem.replace(alpha=k * problem.a, beta=k * problem.b, k=k))


@fewer
@given(small, st.sampled_from(["alpha", "beta", "gamma"]), st.sampled_from([1.1, 10.0]))
def test_the_value_does_not_fall_when_a_weight_grows(problem, name, factor):
    assert_at_most(problem, problem.replace(**{name: factor * getattr(problem, name)}))


@fewer
@given(problems(min_points=2, max_points=6), generators)
def test_the_value_does_not_fall_when_a_point_gains_a_label(problem, generator):
    fewer_labels, more_labels = problem.y.copy(), problem.y.copy()
    j = generator.choice(np.delete(np.arange(problem.t), problem.labelled[0]))
    fewer_labels[j], more_labels[j] = -1, generator.integers(problem.n_classes)
    assert_at_most(problem.replace(y=fewer_labels), problem.replace(y=more_labels))


def test_an_absent_class_changes_the_value():
    two, three = (solved(Problem([[1.0]], [0], n_classes=m)).objective for m in (2, 3))
    assert (two, three) == pytest.approx((1 / 4, 1 / 3), rel=1e-5)


def test_reference_imports_nothing_from_cvx2():
    imported = set()
    for path in Path(reference.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                imported |= {alias.name.split(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add((node.module or "").split(".")[0])
    assert "cvxpy" in imported
    assert "cvx2" not in imported
