"""Problem (20) as a linear SDP in one matrix.

Write N = k HH' with unit rows of H, E = HW' and B = HV'. Every term of (20) is then linear in
the Gram matrix G of the rows of [H; W; V], whose order is t + r + m. R and y are as in
`reference.literal`.
"""

from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

from reference.losses import across, class_margins, one_hot


@dataclass(frozen=True)
class Lifted:
    """A CVXPY problem, its one PSD variable, and the constraints whose duals certify it."""

    problem: cp.Problem
    G: cp.Variable
    first: cp.Constraint  # xi_j >= M_ji, t x t
    second: cp.Constraint  # eta_j >= M2_jc, l x m
    diagonal: cp.Constraint  # G_jj = 1
    pairs: cp.Constraint | None  # G_ij >= 0 for i < j; None if t = 1
    row_scales: np.ndarray  # [H; W; V] is a factor of G with its rows multiplied by these
    cost_scale: float  # the value of (20) is the problem's value times this
    gamma: float

    def factors(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """H (t x p), W (r x p) and V (m x p) from the solved G, less its negative eigenvalues."""
        values, vectors = np.linalg.eigh(np.asarray(self.G.value))
        keep = np.flatnonzero(values > 0)[::-1]
        rows = self.row_scales[:, None] * vectors[:, keep] * np.sqrt(values[keep])
        t, m = self.first.shape[0], self.second.shape[1]
        return rows[:t], rows[t:-m], rows[-m:]

    def multipliers(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Omega (t x t), Lambda (l x m), P (t x t) and y (t) from the solved duals."""
        t = self.first.shape[0]

        def dual(constraint: cp.Constraint) -> np.ndarray:
            return self.cost_scale * np.reshape(constraint.dual_value, constraint.shape)

        P = np.zeros((t, t))
        if self.pairs is not None:
            P[np.triu_indices(t, 1)] = dual(self.pairs) / 2
        # M_ji holds the term +G_jj, which the certificate counts as the constant 1.
        return dual(self.first), dual(self.second) / self.gamma, P + P.T, dual(self.diagonal) + 1


def problem_20(
    R: np.ndarray,
    y: Any,
    m: int,
    *,
    alpha: float,
    beta: float,
    gamma: float,
    k: int = 1,
    units: tuple[Any, float, float] = (1.0, 1.0, 1.0),
) -> Lifted:
    """The lifted form. `units` are those in which W's rows, V and the cost are measured.

    They change no answer, but a general solver's accuracy depends on them.
    """
    t, r = R.shape
    labelled, Y = one_hot(y, m)
    w, v, cost_scale = np.ones(r) * units[0], units[1], units[2]
    H, W, V = slice(0, t), slice(t, t + r), slice(t + r, t + r + m)

    G = cp.Variable((t + r + m, t + r + m), PSD=True, name="G")
    xi = cp.Variable(t, name="xi")
    eta = cp.Variable(len(labelled), name="eta")

    UH = (R * w) @ G[W, H] - G[H, H] if r else -G[H, H]  # u_j . h_i, for U = RW - H
    points = np.arange(t)
    first = across(xi, t) >= UH - across(UH[points, points], t)
    second = across(eta, m) >= class_margins(v * G[labelled, V], Y)
    diagonal = G[points, points] == 1
    pairs = G[np.triu_indices(t, 1)] >= 0 if t > 1 else None

    weights = np.concatenate([np.zeros(t), alpha / k * w**2, np.full(m, gamma * beta / k * v**2)])
    cost = cp.sum(xi) + gamma * cp.sum(eta) + weights @ cp.diag(G) / 2
    constraints = [first, second, diagonal] + ([] if pairs is None else [pairs])
    problem = cp.Problem(cp.Minimize(cost / cost_scale), constraints)
    row_scales = np.concatenate([np.ones(t), w, np.full(m, v)])
    return Lifted(problem, G, first, second, diagonal, pairs, row_scales, cost_scale, gamma)
