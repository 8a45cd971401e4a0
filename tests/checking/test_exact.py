"""Proofs in rational arithmetic."""

import json
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from cvx2 import InputError, Problem, SizeError, Solution, fast
from cvx2.checking import Outcome, prove
from cvx2.checking.rational import ExactProblem, exact, is_clearly_psd, psd_shift
from cvx2.cli import main
from cvx2.core import limits
from cvx2.testing import instances, problems
from cvx2.two_layer.terms import Dual, Primal
from tests.numerics.support import is_psd
from tests.two_layer.support import blobs, objective_by_loops

SOLUTION = instances.load("binding-8").solution
H, W, V = SOLUTION.primal
OMEGA, LAMBDA, P, Y = SOLUTION.dual


@pytest.mark.parametrize("name", instances.names(max_points=40))
def test_the_stored_certificates_are_proved_to_1e_6(name):
    instance = instances.load(name)
    proof = prove(instance.solution, tol=1e-6)
    assert proof and 0 <= proof.gap <= Fraction(1, 10**6)
    assert isinstance(proof.lower_bound, Fraction) and isinstance(proof.objective, Fraction)
    assert float(proof.objective) == pytest.approx(instance.optimum.upper, rel=1e-9)


@given(problems())
def test_an_honest_solution_is_proved(problem):
    assert prove(fast.solve(problem, tol=1e-5), tol=1e-4)


@given(st.integers(0, 2**32 - 1), st.sampled_from([0, 1e-16, 1e-3, 3.0]), st.booleans())
def test_the_bounds_hold_exactly_for_any_witnesses(seed, noise, kernel):
    # Two points with no features: the optimum is exactly 10, at N = I.
    settings = {"y": [0, 1], "gamma": 16}
    problem = (
        Problem.from_kernel(np.zeros((2, 2)), **settings)
        if kernel
        else Problem(np.zeros((2, 2)), **settings)
    )
    generator = np.random.default_rng(seed)

    def noisy(*parts):
        return (np.add(part, noise * generator.standard_normal(np.shape(part))) for part in parts)

    half = np.array([[0.5, -0.5], [-0.5, 0.5]])
    primal = Primal(*noisy(np.eye(2), np.zeros((2, 2)), half))
    dual = Dual(*noisy(1 - np.eye(2), [[0.5, 0.5], [0.5, 0.5]], 3 * (1 - np.eye(2)), [4.0, 4.0]))
    data = ExactProblem(problem)
    lower, upper = data.lower_bound(dual, relaxed=False), data.upper_bound(primal, relaxed=False)
    assert lower <= 10 <= upper
    assert noise > 1e-16 or upper - lower < 1e-12


@given(st.integers(0, 2**32 - 1), st.integers(1, 6), st.integers(1, 6), st.sampled_from([0, 1.0]))
def test_the_shift_just_makes_a_matrix_exactly_psd(seed, t, rank, shift):
    L = np.random.default_rng(seed).standard_normal((t, rank))
    Z = exact(L @ L.T - shift * np.eye(t))
    shift, identity = psd_shift(Z), exact(np.eye(t))
    assert is_psd(Z + shift * identity)
    assert not is_psd(Z + (shift - Fraction(1, 10**12)) * identity)
    assert is_psd(Z) or not is_clearly_psd(Z)


def test_a_kernel_is_shifted_only_as_far_as_rounding_needs():
    X = np.random.default_rng(0).standard_normal((8, 2))
    singular = Problem.from_kernel(X @ X.T, np.arange(8) % 2)
    assert not is_psd(exact(singular.K))
    assert is_psd(ExactProblem(singular).K)
    proof = prove(fast.solve(singular, tol=1e-7), tol=1e-6)
    assert proof and 0 < proof.kernel_shift < 1e-13 and "kernel shift" in proof.summary()
    assert ExactProblem(Problem.from_kernel(X @ X.T + np.eye(8), singular.y)).shift == 0


def test_sparse_X_and_the_additional_relaxation_are_proved():
    problem = SOLUTION.problem
    wide = sparse.hstack([sparse.csr_array((8, 1000)), problem.X])
    assert prove(fast.solve(Problem(wide, problem.y), tol=1e-7), tol=1e-6)
    proof = prove(fast.solve_relaxed(problem, tol=1e-3), tol=2e-3)
    assert proof and "without N >= 0" in proof.reason
    assert proof.objective < SOLUTION.lower_bound


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({"lower_bound": SOLUTION.lower_bound * (1 + 1e-7)}, "its lower bound is"),
        ({"objective": SOLUTION.objective * (1 - 1e-7)}, "its objective is"),
        ({"objective": np.nan}, "its objective is nan"),
        ({"tol": 1e-15}, "its status is optimal"),
        ({"primal": Primal(H, 0.9 * W, V)}, "its objective is"),
        ({"primal": Primal(0.999 * H, W, V)}, "not unit vectors"),
        ({"primal": Primal(np.vstack([-H[0], H[1:]]), W, V)}, "negative entry"),
        ({"primal": Primal(np.vstack([0.999 * H[0], H[1:]]), W, V)}, "not unit vectors"),
        ({"dual": Dual(OMEGA, LAMBDA, sparse.triu(P, format="csr"), Y)}, "P is not symmetric"),
        ({"dual": Dual(OMEGA, LAMBDA, P, Y - 1e-6)}, "implied by y"),
        ({"dual": Dual(OMEGA.T.tocsr(), LAMBDA, P, Y)}, "Omega is not stochastic"),
        ({"dual": Dual(OMEGA, LAMBDA[:, ::-1].copy(), P, Y)}, "its lower bound is"),
        ({"dual": Dual(OMEGA, 2 * LAMBDA, P, Y)}, "Lambda is not stochastic"),
        ({"dual": Dual(OMEGA, LAMBDA, -P, Y)}, "P has a negative"),
        ({"problem": SOLUTION.problem.replace(alpha=0.09)}, "its lower bound is"),
    ],
)
def test_a_tampered_certificate_is_rejected(changes, fault):
    proof = prove(replace(SOLUTION, **changes), tol=1e-6)
    assert proof.outcome is Outcome.WRONG and not proof
    assert fault in proof.reason


def test_the_command_proves_rejects_or_leaves_undecided(tmp_path, capsys):
    problem, good, bad = (str(tmp_path / name) for name in ("p.npz", "good.npz", "bad.npz"))
    SOLUTION.problem.save(problem)
    SOLUTION.save(good)
    replace(SOLUTION, lower_bound=SOLUTION.objective + 1).save(bad)
    assert main(["check", "--exact", good, "--tol", "1e-6", "--json"]) == 0
    printed, proof = json.loads(capsys.readouterr().out), prove(Solution.load(good))
    assert printed["lower_bound"] <= proof.lower_bound and printed["objective"] >= proof.objective
    assert main(["check", problem, good, "--exact"]) == 0
    assert main(["check", problem, "--solution", good, "--exact"]) == 0
    assert main(["check", "--exact", bad]) == 1
    assert main(["check", "--exact", good, "--tol", "1e-15"]) == 3
    assert main(["check", "--exact", problem, "N.npy"]) == 2
    assert "not of a bare N" in capsys.readouterr().err
    SOLUTION.problem.replace(k=2).save(problem)
    assert main(["check", "--exact", problem, good]) == 2
    assert "k differs" in capsys.readouterr().err


def test_what_cannot_be_proved_is_refused():
    with pytest.raises(SizeError, match="limited to 200 points"):
        prove(replace(SOLUTION, problem=Problem(np.ones((201, 1)), np.arange(201) % 2)))
    with pytest.raises(SizeError, match="entries of a matrix"):
        prove(replace(SOLUTION, primal=Primal(np.ones((8, limits.PROVED_ENTRIES)), W[:, :1], V)))
    with pytest.raises(InputError, match="entries beyond"):
        prove(replace(SOLUTION, dual=Dual(OMEGA, LAMBDA, P, np.append(Y[1:], 1e200))))
    with pytest.raises(InputError, match=r"needs a cvx2\.Solution"):
        prove(SOLUTION.N)


def test_a_gap_of_exactly_tol_is_proved():
    proof = replace(prove(SOLUTION), lower_bound=Fraction(3), objective=Fraction(4), tol=0.25)
    assert proof and "within tol" in proof.reason
    assert not replace(proof, lower_bound=3 - Fraction(1, 10**30))


@pytest.mark.parametrize("unit", [Fraction(1), Fraction(1, 2**300), Fraction(2**300)])
def test_a_matrix_that_is_indefinite_by_a_hair_is_never_proved_psd(unit):
    for bits in (90, 119, 121, 200):
        Z = unit * exact(np.array([[1.0, 1, 0], [1, 1, 0], [0, 0, 1]]))
        Z[1, 1] *= 1 - Fraction(1, 2**bits)
        assert not is_clearly_psd(Z) and is_psd(Z + psd_shift(Z) * exact(np.eye(3)))
    Z[1, 1] = unit * (1 + Fraction(1, 2**90))
    assert is_clearly_psd(Z) and psd_shift(Z) == 0


def test_the_exact_objective_is_that_of_the_repaired_point_prior_included():
    problem = blobs(5, n=2, m=3, k=2, affinity=(1 - np.eye(5)) / 7)
    rng = np.random.default_rng(0)
    H, W, V = (rng.standard_normal((rows, 3)) for rows in (5, 2, 3))
    depth = -(H @ H.T).min()
    c = depth + (H * H).sum(axis=1).max()
    # One more column lifts every product by the depth, and one for each point fills the diagonal.
    rest = np.sqrt((c - depth - (H * H).sum(axis=1)).clip(0))
    full = np.hstack([H, np.full((5, 1), np.sqrt(depth)), np.diag(rest)]) / np.sqrt(c)
    more = ((0, 0), (0, 6))
    value = objective_by_loops(
        problem, full, np.pad(W, more) / np.sqrt(c), np.pad(V, more) * c**0.5
    )
    value += (problem.affinity.toarray() * (1 - full @ full.T)).sum()
    found = ExactProblem(problem).upper_bound(Primal(H, W, V), relaxed=False)
    assert depth > 0 and float(found) == pytest.approx(value, rel=1e-12)
    assert prove(fast.solve(problem, tol=1e-7), tol=1e-6)
