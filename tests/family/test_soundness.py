"""The siblings' bounds on badly scaled data, against the same formulas in rational arithmetic.

A kernel form is compared with the exact XX', which lies within the stored kernel's radius.
"""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cvx2 import NotCertifiedWarning, family
from cvx2.checking.rational import exact
from cvx2.numerics import margins
from cvx2.numerics.definite import top_eigenvalue_above
from tests.numerics import support
from tests.numerics.support import entropy, is_psd, log, log_sum_exp, shaken
from tests.soak import regimes, trials

any_gap = pytest.mark.filterwarnings("ignore::cvx2.NotCertifiedWarning")  # any witness serves
few = settings(max_examples=max(3, settings().max_examples // 8))


class Case:
    """A problem, witnesses near or far from its optimum, and the bounds that they were given."""

    def __init__(self, name, rng, regime, noise, form):
        model, self.t = regimes.SIBLINGS[name], int(rng.integers(3, 6))
        X, alpha = regimes.points(rng, regime, self.t), regimes.weight(rng, regime)
        y = model.targets(rng, self.t) if model.targets else None
        self.problem = problem = model.problem(X, y, alpha, form)
        found = family.solve(problem, tol=1e-12, callback=lambda row: row.iteration >= 25)

        def shake(witness):
            if isinstance(witness, tuple):
                return type(witness)(*map(shake, witness))
            return shaken(witness, noise, rng)

        self.upper, self.primal = problem.upper_bound(shake(found.primal))
        self.dual = shake(found.dual)
        self.lower = problem.lower_bound(self.dual)[0]
        self.X, self.alpha, self.form = exact(X), Fraction(alpha), form
        self.K, self.I = self.X @ self.X.T, exact(np.eye(self.t))

    def weights(self, W):
        return self.X.T @ exact(W) if self.form == "kernel" else exact(W)

    def outputs(self, m):
        Q = self.problem.outputs_kernel
        return exact(np.eye(m) if Q is None else Q.matrix)

    def is_below(self, value):
        return self.lower <= max(value, self.problem.least)


def cases(*names):
    forms = st.sampled_from(["dense", "kernel"])
    parts = support.generators, support.scalings, support.noise_levels, forms
    return st.builds(Case, st.sampled_from(names), *parts)


def stochastic(moved, own):
    P = exact(moved) + exact(own) * (1 - exact(moved).sum(axis=1, keepdims=True))
    assert P.min() >= 0
    return P


@any_gap
@given(cases("SVM", "CSRL", "LM-K"))
def test_the_signed_models(case):
    C, W = case.problem.signs, case.weights(case.primal)
    Q = case.outputs(C.shape[1])
    shortfalls = 1 - exact(C) * (case.X @ W @ Q)
    losses = sum((shortfalls * (sign == C)).clip(0).max(axis=1).sum() for sign in (1, -1))
    assert case.upper >= losses + case.alpha / 2 * (W @ Q * W).sum()
    up, down = (
        exact(margins.within_unit_mass((s * case.dual).clip(0) * (s == C))) for s in (1, -1)
    )
    assert max(up.sum(axis=1).max(), down.sum(axis=1).max()) <= 1
    D = up - down
    assert case.is_below((up + down).sum() - (case.K @ D @ Q * D).sum() / (2 * case.alpha))


@any_gap
@given(cases("multi-class SVM", "logistic regression"))
def test_the_models_with_classes(case):
    problem, W = case.problem, case.weights(case.primal)
    Y, Z, hinge = exact(problem.Y), case.X @ W, isinstance(problem, family.MulticlassProblem)
    Z -= (Z * Y).sum(axis=1, keepdims=True)
    losses = (1 - Y + Z).max(axis=1) if hinge else log_sum_exp(Z)
    assert case.upper >= losses.sum() + case.alpha / 2 * (W * W).sum()
    P = stochastic(margins.within_unit_mass((-case.dual).clip(0) * (1 - problem.Y)), problem.Y)
    gain = case.t - (P * Y).sum() if hinge else entropy(P)
    assert case.is_below(gain - (case.K @ (Y - P) * (Y - P)).sum() / (2 * case.alpha))


@any_gap
@given(cases("least squares", "LS-K"))
def test_least_squares(case):
    T, W, E = exact(case.problem.targets), case.weights(case.primal), exact(case.dual)
    Q, residuals = case.outputs(T.shape[1]), case.X @ W - T
    assert case.upper >= ((residuals @ Q * residuals).sum() + case.alpha * (W @ Q * W).sum()) / 2
    assert case.is_below((E @ Q * (T - E / 2 - case.K @ E / (2 * case.alpha))).sum())


@any_gap
@given(cases("kernels, squared", "kernels, hinge"))
def test_multiple_kernels(case):
    problem, (mu, c) = case.problem, map(exact, case.primal)
    y, gamma, hinge = exact(problem.y), Fraction(problem.gamma), problem.loss == "hinge"
    f = case.X @ (mu * (c @ case.X))
    loss = (1 - y * f).clip(0).sum() if hinge else ((f - y) ** 2).sum() / 2
    assert case.upper >= loss + case.alpha * (c @ f) / 2 + gamma * mu.sum()
    c = y * (y * exact(case.dual)).clip(0, 1) if hinge else exact(case.dual)
    excess = (c @ case.X) ** 2 / (2 * case.alpha) - gamma
    assert case.is_below(c @ y - (0 if hinge else c @ c / 2) - excess.clip(0).sum())


@any_gap
@given(cases("robust regression"))
def test_robust_regression(case):
    M, y, (v, w) = exact(case.primal), exact(case.problem.y), map(exact, case.dual)
    p = M.sum(axis=1)
    assert is_psd(M) and M.trace() <= 1 and 0 <= p.min() <= p.max() <= 1
    # By Schur's complement, this says that the bound is at least t - 1'p + b'B^+ b.
    B, b = np.diag(p) + 2 / case.alpha * case.K * M, (p * y)[:, None]
    assert is_psd(np.block([[B, b], [b.T, np.array([[Fraction(case.upper) - case.t + p.sum()]])]]))
    rho = case.t - (1 + w + v * y + v * v / 4).clip(0).sum() - Fraction(case.lower)
    S = rho * case.I + np.add.outer(w, w) / 2 - np.outer(v, v) * case.K / (2 * case.alpha)
    assert case.lower == 0 or (rho >= 0 and is_psd(S))


@any_gap
@given(cases("manifold"))
def test_the_manifold(case):
    problem, (i, j) = case.problem, case.problem.edges.T
    d = ((case.X[i] - case.X[j]) ** 2).sum(axis=1) / Fraction(problem.unit)
    J = case.I - Fraction(1, case.t)
    shift = Fraction(max(0.0, top_eigenvalue_above(-case.primal, 0.0, 0.0)))
    G = J @ (exact(case.primal) + shift * case.I) @ J
    residuals = G[i, i] + G[j, j] - 2 * G[i, j] - d
    value = residuals @ residuals / 2 - case.alpha * G.trace()
    assert is_psd(G) and case.upper >= value >= case.lower
    z = np.abs(case.dual) + problem.alpha  # on a complete graph, these weights need no raising
    assert problem.lower_bound(z)[0] <= -exact(z) @ (exact(z) / 2 + d)


@any_gap
@given(cases("clustering, hinge", "clustering, logistic"))
def test_clustering(case):
    problem, t, hinge = case.problem, case.t, case.problem.loss == "hinge"
    lo, hi = Fraction(problem.lo), Fraction(problem.hi)
    V, W = exact(case.primal.V), case.weights(case.primal.W)
    top = max(1, (V * V).sum(axis=1).max())
    N = V @ V.T / top * (1 - case.I) + case.I
    over, under = max(0, N.sum(axis=1).max() - hi), max(0, lo - N.sum(axis=1).min())
    x = max(-N.min(), (under * (hi - 1) + over * (lo - 1)) / ((t - 1) * (hi - lo)))
    y = (over + x * (t - hi)) / (hi - 1)
    N, Z = (N + x + y * case.I) / (1 + x + y), case.X @ W @ V.T
    sums = N.sum(axis=1)
    assert N.min() >= 0 and lo <= sums.min() <= sums.max() <= hi
    losses = 1 + (Z - N).max(axis=1) if hinge else log_sum_exp(Z - log(sums))
    size = (W * W).sum() * top * (1 + x + y)
    assert case.upper >= losses.sum() - Z.trace() + case.alpha / 2 * size

    O = stochastic(margins.elsewhere(case.dual.O, np.eye(t)), np.eye(t))
    E, w, y = exact(case.dual.E.clip(0)), exact(case.dual.w), exact(case.dual.y)
    J = w[:, None] - E - hinge * O - (case.I - O).T @ case.K @ (case.I - O) / (2 * case.alpha)
    c = O.sum(axis=0)
    n = np.array(
        [min(max(-cj / wj, lo), hi) if wj < 0 else hi for cj, wj in zip(c, w, strict=True)]
    )
    rest = t - np.maximum(lo * w, hi * w).sum() if hinge else entropy(O) - c @ log(n) - w @ n
    if case.lower > problem.least:
        least = (Fraction(case.lower) - rest - y.sum()) / t
        assert is_psd((J + J.T) / 2 - np.diag(y + least))


@pytest.mark.slow
@pytest.mark.parametrize("name", regimes.SIBLINGS)
@few
@given(support.seeds, support.scalings)
def test_forms_orders_and_further_columns_never_contradict_each_other(name, seed, regime):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(trials, "_MOST_ITERATIONS", 30)
        for result in trials.sibling(seed, regime, name):
            assert not result.false_bounds and not result.false_verdicts


@pytest.mark.parametrize("name", [name for name in regimes.SIBLINGS if name != "manifold"])
@pytest.mark.parametrize("form", ["dense", "kernel"])
def test_a_huge_cell_in_a_column_of_its_own_acts_as_a_large_one(name, form):
    rng, model = np.random.default_rng(4), regimes.SIBLINGS[name]
    X, y = rng.standard_normal((9, 3)), model.targets(rng, 9) if model.targets else None
    # A squared residual feels all of a kernel's rounding, eps d_i d_j, and no margin can clear it.
    most = 1e10 if form == "kernel" and model.kind is family.LeastSquaresProblem else 1e18
    large, huge = (np.column_stack([size * np.eye(9)[0], X]) for size in (1e4, most))
    expected = family.solve(model.problem(large, y, 1.0), tol=1e-4).objective
    found = family.solve(model.problem(huge, y, 1.0, form), tol=1e-4)
    assert found.objective == pytest.approx(expected, rel=1e-3, abs=1e-3 * found.problem.floor)


def test_the_order_of_kernels_of_very_different_sizes_does_not_matter():
    rng = np.random.default_rng(0)
    kernels = [
        size * np.outer(x, x)
        for size, x in zip([1e-12, 1e16, 1e13], rng.random((3, 8)), strict=True)
    ]
    y = rng.standard_normal(8)
    with pytest.warns(NotCertifiedWarning, match=r"in kernels\[1\]"):
        first, second = (
            family.solve(family.MultipleKernelProblem(K, y)) for K in (kernels, kernels[::-1])
        )
    assert first.status == second.status == "ill_scaled"
    assert first.objective == pytest.approx(second.objective, rel=1e-6)
    assert first.lower_bound == pytest.approx(second.lower_bound, rel=1e-6)
