"""Each of the manual's errata: the printed claim fails, and the corrected one holds."""

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given

from cvx2 import Problem, checking
from cvx2.testing import codes
from reference import enumeration, lemmas, literal, losses
from tests.reference.helpers import arrays_of, close, generators, settings_of, solved

PHI = np.array([[1.0, 1, 0], [0, 1, 1], [1, 0, 1], [1, 1, 0]])
X = np.array([[1.0, 0], [0, 1], [-1, 1], [2, -1]])


@given(codes(), generators)
def test_the_first_expression_in_4_is_k_times_the_second(Phi, generator):
    Psi, k = generator.standard_normal(Phi.shape), Phi[0].sum()
    first, second = losses.L1(Psi, Phi).value, losses.L1_averaged(Psi, Phi).value
    assert first == pytest.approx(k * second, abs=1e-12)


def test_8_needs_the_augmented_kernel():
    N = lemmas.augmented(PHI) @ lemmas.augmented(PHI).T
    D = cp.Variable(N.shape)
    with pytest.raises(ValueError, match="dimensions"):
        D @ (X @ X.T)
    # (8) with D itself as the variable, and the pseudo-inverse as printed.
    X_tilde, inverse = np.pad(X, ((0, 3), (0, 0))), np.linalg.pinv(N, hermitian=True)
    root = np.linalg.pinv(lemmas.augmented(PHI))  # root'root = N^+
    cost = losses.L1_tilde(D @ (X_tilde @ X_tilde.T), N, 2, 4)
    cost += 0.3 / 2 * cp.sum_squares(root @ D @ X_tilde)
    value = cp.Problem(cp.Minimize(cost), [N @ inverse @ D == D]).solve(solver="CLARABEL")
    assert value == close(lemmas.lemma_2_left(PHI, X, 0.3))


def test_the_first_layer_is_weighted_by_alpha_in_10_23_25_and_26():
    alpha, beta, Phi = 0.3, 2.0, lemmas.augmented(PHI)
    X_tilde = np.pad(X, ((0, 3), (0, 0)))

    def by_26(weight):  # E = CX turns each of the other three into this
        E = cp.Variable(X_tilde.shape)
        loss = losses.L1_tilde(Phi @ Phi.T @ E @ X_tilde.T, Phi @ Phi.T, 2, 4)
        cost = cp.Minimize(loss + weight / 2 * cp.sum_squares(Phi.T @ E))
        return cp.Problem(cost).solve(solver="CLARABEL")

    assert by_26(alpha) == close(lemmas.lemma_2_left(PHI, X, alpha))
    assert by_26(beta) > by_26(alpha) + 0.1


def test_lemma_3_fails_for_one_unit():
    Psi, Phi = np.array([[0.5]]), np.ones((1, 1))
    assert lemmas.lemma_3_left(Psi, Phi) == 0
    assert lemmas.lemma_3_right(Psi, Phi) == -1


@given(codes(), generators)
def test_lemma_3_without_the_augmentation_is_a_lower_bound(Phi, generator):
    Psi = generator.standard_normal(Phi.shape)
    assert lemmas.lemma_3_right(Psi, Phi, augment=False) <= lemmas.lemma_3_left(Psi, Phi) + 1e-12


@given(codes(k=1), generators)
def test_that_bound_is_tight_for_k_1_when_every_unit_is_used(Phi, generator):
    Phi = Phi[:, Phi.any(axis=0)]
    Psi = generator.standard_normal(Phi.shape)
    bound = lemmas.lemma_3_right(Psi, Phi, augment=False)
    assert bound == pytest.approx(lemmas.lemma_3_left(Psi, Phi), abs=1e-12)


@pytest.mark.parametrize(
    ("Phi", "bound", "loss"),
    [(np.array([[1.0, 0]]), 0, 1), (PHI, 2, 4)],
    ids=["an unused unit", "k = 2"],
)
def test_that_bound_is_strict_otherwise(Phi, bound, loss):
    assert lemmas.lemma_3_right(0 * Phi, Phi, augment=False) == bound
    assert lemmas.lemma_3_left(0 * Phi, Phi) == loss


def test_the_second_constraint_of_19_is_entrywise():
    opposite = np.array([[1.0, -1], [-1, 1]])  # PSD with unit diagonal, but no code gives it
    assert not enumeration.in_N2(opposite, 1)
    problem = Problem(np.zeros((2, 1)), [0, 1], gamma=16)
    arguments, settings = arrays_of(problem), settings_of(problem)
    assert literal.problem_20(*arguments, **settings).solve() == close(10)
    as_printed = literal.additional_relaxation(*arguments, **settings)
    assert as_printed.solve() == close(8)
    assert np.allclose(as_printed.N.value, opposite, atol=1e-3)


def test_20_keeps_the_range_constraints_and_B_has_a_column_for_each_class():
    problem = Problem(X, [0, 1, 0, 1])
    N, B = np.ones((4, 4)), problem.Y - 0.5  # B is orthogonal to Im(N)
    unranged = losses.L1_tilde(np.zeros((4, 4)), N, 1, 4) + losses.L2(B, problem.Y)
    assert unranged.value + np.trace(B.T @ np.linalg.pinv(N) @ B) / 2 == pytest.approx(0, abs=1e-12)
    assert checking.objective(problem, N) == close(4)
    statement = literal.problem_20(*arrays_of(problem), **settings_of(problem))
    assert statement.solve() > 1
    assert statement.B.shape == (4, 2)
    assert solved(problem).lower_bound > 1


def test_appendix_A_gives_a_wrong_gradient_on_the_null_space_of_N():
    problem = Problem(X, [0, 1, -1, 1], alpha=4.0, beta=5.0)
    angles = np.array([0.1, 0.5, 0.8, 1.4])
    H = np.column_stack([np.cos(angles), np.sin(angles)])
    N, a, b = H @ H.T, problem.alpha, problem.beta

    # Step 1 of the appendix: the best W and V for this H, with their multipliers.
    W, V, xi, eta = cp.Variable((2, 2)), cp.Variable((2, 2)), cp.Variable(4), cp.Variable(3)
    Z = X @ W @ H.T
    first = losses.across(xi, 4) >= Z - N
    second = losses.across(eta, 2) >= losses.class_margins(H[problem.labelled] @ V.T, problem.Y)
    cost = (
        cp.sum(xi) - cp.trace(Z) + cp.sum(eta) + (a * cp.sum_squares(W) + b * cp.sum_squares(V)) / 2
    )
    cp.Problem(cp.Minimize(cost), [first, second]).solve(solver="CLARABEL")
    Omega, C = first.dual_value, np.zeros((4, 2))
    C[problem.labelled] = problem.Y - second.dual_value
    A = (np.eye(4) - Omega).T @ X

    def gradient(E, E2):
        """Step 3: differentiate (26), and its twin for the second layer, in N."""
        assert np.allclose(H.T @ E, W.value.T, atol=1e-5)  # step 2 asks only this of E
        assert np.allclose(H.T @ E2, V.value.T, atol=1e-5)
        G = -Omega - E @ A.T + a / 2 * E @ E.T - E2 @ C.T + b / 2 * E2 @ E2.T
        return (G + G.T) / 2

    ours = checking.subgradient(problem, N)
    assert np.allclose(gradient(A / a, C / b), ours, atol=1e-5)

    least_norm = gradient(np.linalg.pinv(H.T) @ W.value.T, np.linalg.pinv(H.T) @ V.value.T)
    null = np.linalg.eigh(N)[1][:, :2]
    v = null @ np.linalg.eigh(null.T @ ours @ null)[1][:, 0]  # where boosting should go
    step = 1e-5
    F = [checking.objective(problem, N + s * np.outer(v, v), tol=1e-12) for s in (0, step)]
    slope = (F[1] - F[0]) / step
    assert v @ ours @ v == pytest.approx(slope, abs=1e-4)
    assert slope == pytest.approx(-0.716, abs=1e-2)
    assert v @ least_norm @ v == pytest.approx(-0.094, abs=1e-2)


@given(codes(), generators)
def test_zero_is_no_threshold_but_the_k_largest_responses_give_the_code(Phi, generator):
    k, shift = int(Phi[0].sum()), generator.uniform(1, 5)
    for Psi in (Phi / k + shift, Phi / k - 2 * shift):  # every response is on, or every one off
        assert losses.L1(Psi, Phi).value == pytest.approx(0, abs=1e-12)
        assert len(np.unique(Psi > 0)) == 1
        assert np.take_along_axis(Phi, np.argsort(-Psi, axis=1)[:, :k], axis=1).all()
