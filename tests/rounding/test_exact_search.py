"""Branch and bound on the codes, and the checker of its tree."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array

from cvx2 import NotCertifiedWarning, Problem, SizeError, fast
from cvx2.numerics.factors import factor
from cvx2.rounding import Tree, TreeError, check_tree, exact, solve_exact, train_local
from cvx2.rounding.tree import _leaf_codes, leaf_bounds
from cvx2.testing import problems
from reference import enumeration
from tests.two_layer.support import blobs

PROBLEM = blobs(12, n=2)


@pytest.fixture(scope="module")
def best():
    return solve_exact(PROBLEM, n_units=3)


@settings(max_examples=settings().max_examples // 2)
@given(problems(max_points=4, max_k=2), st.integers(2, 3))
def test_it_matches_trying_every_code(problem, h):
    network, given = solve_exact(problem, n_units=h), problem.settings
    R = np.column_stack([factor(problem.data, problem.a).R, np.zeros(problem.t)])
    value = enumeration.problem_2(R, problem.y, given.pop("n_classes"), h=h, **given)[0]
    assert network.status == "optimal" and network.Phi.shape == (problem.t, h)
    assert network.check() <= value * (1 + 1e-5) + 1e-7
    assert value * (1 - 1e-5) - 1e-7 <= network.objective <= network.check() / (1 - 1e-3)


def test_it_proves_more_than_the_relaxation(best):
    assert best.gap <= 1e-3 and best.lower_bound == best.check() == best.tree.lower_bound
    assert best.lower_bound > 1.05 * fast.solve(PROBLEM).objective


def test_it_finds_the_optimum_from_a_poor_start(best, monkeypatch):
    poor = train_local(PROBLEM, n_units=3, n_starts=1, max_rounds=1)
    assert poor.objective > 1.05 * best.objective
    monkeypatch.setattr(exact, "round_solution", lambda *_, **__: poor)
    assert solve_exact(PROBLEM, n_units=3).objective == pytest.approx(best.objective, rel=1e-3)


@pytest.mark.parametrize(
    ("limit", "status"), [({"max_nodes": 10}, "iteration_limit"), ({"time_limit": 0}, "time_limit")]
)
def test_a_limit_gives_the_true_gap(best, limit, status):
    with pytest.warns(NotCertifiedWarning, match=status):
        network = solve_exact(PROBLEM, n_units=3, **limit)
    assert network.status == status and len(network.tree.parents) <= 10
    assert network.check() <= network.lower_bound <= best.objective
    assert network.objective >= best.lower_bound


def changed(array, place, value):
    array = array.copy()
    array[place] = value
    return array


def without_last_leaf(tree):
    parts = ("parents", "points", "codes", "o", "Lambda")
    return {name: getattr(tree, name)[:-1] for name in parts}


TAMPERINGS = {
    "a higher claim": lambda tree: {"lower_bound": 1.01 * tree.lower_bound},
    "a branch cut off": without_last_leaf,
    "a code twice": lambda tree: {"codes": changed(tree.codes, -1, tree.codes[-2])},
    "a code with no unit": lambda tree: {"codes": changed(tree.codes, -1, False)},
    "another point": lambda tree: {"points": changed(tree.points, -1, tree.points[1])},
    "a point out of range": lambda tree: {"points": changed(tree.points, 1, -1)},
    "a cycle": lambda tree: {"parents": changed(tree.parents, 1, 1)},
    "a leaf's multipliers": lambda tree: {"o": changed(tree.o, 0, 1.0)},
    "inflated multipliers": lambda tree: {"Lambda": 1e6 * (1 - tree.Lambda)},
    "NaN": lambda tree: {"o": changed(tree.o, 0, np.nan)},
    "too few multipliers": lambda tree: {"o": tree.o[1:]},
}


@pytest.mark.parametrize("name", TAMPERINGS)
def test_a_tampered_tree_is_rejected(best, name):
    with pytest.raises(TreeError):
        check_tree(PROBLEM, replace(best.tree, **TAMPERINGS[name](best.tree)))


@pytest.mark.parametrize(
    ("part", "place", "value", "words"),
    [
        ("o", (0, 0, 0), np.nan, "NaN or infinity"),
        ("Lambda", (0, 0, 0), np.inf, "NaN or infinity"),
        ("parents", 1, 1, "impossible parent"),
        ("points", 1, -1, "impossible parent, point"),
        ("codes", -1, False, "point or code"),
    ],
)
def test_one_impossible_entry_is_named(best, part, place, value, words):
    tree = replace(best.tree, **{part: changed(getattr(best.tree, part), place, value)})
    with pytest.raises(TreeError, match=words):
        check_tree(PROBLEM, tree)


@pytest.mark.parametrize("part", ["points", "codes"])
def test_every_node_needs_all_of_its_parts(best, part):
    with pytest.raises(TreeError, match="a parent, a point and a code for each node"):
        check_tree(PROBLEM, replace(best.tree, **{part: getattr(best.tree, part)[:-1]}))


def test_a_tree_proves_nothing_false_of_another_problem(best):
    with pytest.raises(TreeError, match="claims"):
        check_tree(PROBLEM.replace(alpha=PROBLEM.alpha / 2), best.tree)


@given(st.integers(0, 2**32 - 1), st.sampled_from([1e-6, 1e-2, 10.0]))
def test_no_multipliers_prove_too_much(best, seed, size):
    rng, tree = np.random.default_rng(seed), best.tree
    o, Lambda = (M + size * rng.standard_normal(M.shape) for M in (tree.o, tree.Lambda))
    assert check_tree(PROBLEM, replace(tree, o=o, Lambda=Lambda, lower_bound=0)) <= best.objective


def test_a_search_that_could_never_end_is_refused():
    with pytest.raises(SizeError, match="codes"):
        solve_exact(PROBLEM.replace(k=5), n_units=20)
    with pytest.raises(SizeError, match="round_solution"):
        solve_exact(Problem(np.zeros((501, 1)), np.arange(501) % 2))


def test_a_sparse_X_gives_the_network_of_the_dense_one():
    X, y = np.array([[1, 1, 0], [-1, -1, 0], [1, -1, 0], [-1, 1.0, 0]]), [0, 0, 1, 1]
    one, other = (solve_exact(Problem(form(X), y), n_units=2) for form in (np.array, csr_array))
    assert other.status == "optimal" and other.objective == pytest.approx(one.objective, rel=2e-3)


@pytest.mark.parametrize("k", [1000, 10**6, 10**50])
def test_a_huge_k_is_refused_before_its_codes_are_counted(k):
    with pytest.raises(SizeError, match="codes of a point"):
        solve_exact(Problem([[0], [1]], [0, 1], k=k))


def tree_of(nodes, t=2):
    """From (parent, point, code) for each node but the root, with multipliers that prove 0."""
    parents, points, codes = zip((0, 0, nodes[0][2]), *nodes, strict=True)
    leaves = len(parents) - len(set(parents[1:]))
    return Tree(
        parents=np.array(parents),
        points=np.array(points),
        codes=np.array(codes, dtype=bool),
        o=np.zeros((leaves, t, len(codes[0]))),
        Lambda=np.zeros((leaves, t, 2)),
        lower_bound=0.0,
    )


def test_only_a_code_that_reorders_equal_units_may_be_left_out():
    """After (1, 0, 0) the last two units are equal, so (0, 0, 1) repeats (0, 1, 0)."""
    problem = Problem(np.eye(2), [0, 1])
    first, same, other = (0, 0, (1, 0, 0)), (1, 1, (1, 0, 0)), (1, 1, (0, 1, 0))
    assert check_tree(problem, tree_of([first, same, other])) == 0
    for nodes, lacking in [([first, same], "0, 1, 0"), ([first, other], "1, 0, 0")]:
        with pytest.raises(TreeError, match=rf"lacks the code \[{lacking}\]"):
            check_tree(problem, tree_of(nodes))


@pytest.mark.parametrize("points", [(0, 0), (1, 2)], ids=["a point twice", "two points"])
def test_the_children_of_a_node_code_one_new_point(points):
    nodes = [(0, 0, (1, 0)), (1, points[0], (1, 0)), (1, points[1], (0, 1))]
    with pytest.raises(TreeError, match="one new point"):
        check_tree(Problem(np.eye(3), [0, 1, 0]), tree_of(nodes, t=3))


@pytest.mark.parametrize("k", [1, 2])
def test_each_leaf_proves_the_value_of_its_formula_rounded_down(k):
    problem = blobs(4, n=2, alpha=3.0, beta=4.0, gamma=2.0, k=k)
    tree = solve_exact(problem, n_units=3).tree
    o, Lambda = (np.abs(M, dtype=float) + 1e-3 for M in (tree.o, tree.Lambda))
    o, Lambda = (M / M.sum(axis=2, keepdims=True) for M in (o, Lambda))
    tree = replace(tree, o=o, Lambda=Lambda)
    K = problem.X @ problem.X.T
    leaves = zip(_leaf_codes(problem, tree), tree.o, tree.Lambda, strict=True)
    for (Phi, o, Lambda), bound in zip(leaves, leaf_bounds(problem, tree), strict=True):
        coded = Phi.any(axis=1, keepdims=True)
        Y = coded * (problem.y[:, None] == np.arange(2)).astype(float)
        o = o * coded
        Lambda = Lambda * Y.sum(axis=1, keepdims=True)
        D = Phi - k * o
        first = np.vdot(o, 1.0 - Phi) - np.vdot(D, K @ D) / 6
        second = np.vdot(Lambda, 1 - Y) - (((Y - Lambda).T @ Phi) ** 2).sum() / 8
        value = first + 2 * second
        assert bound == pytest.approx(max(value, 0), abs=1e-9) and (bound < value or bound == 0)
