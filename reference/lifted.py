"""Problem (20) as a linear SDP in one matrix.

Write N = k HH' with unit rows of H, E = HW' and B = HV'. Every term of (20) is then linear in
the Gram matrix G of the rows of [H; W; V], whose order is t + r + m. R, y and the options are as
in `reference.literal`. A softmax or a squared loss is the one term that is not linear.
"""

from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

from reference.losses import SECOND_LOSSES, across, class_margins, prior, targets, weights


@dataclass(frozen=True)
class Lifted:
    """A CVXPY problem, its one PSD variable, and the constraints whose duals certify it."""

    problem: cp.Problem  #: The SDP.
    G: cp.Variable  #: The Gram matrix, of order t + r + m.
    #: The t x t constraints xi_j >= M_ji, which bound the first layer's losses.
    first: cp.Constraint
    #: The l x m constraints eta_j >= M2_jc, which bound the hinge losses. For another loss, they
    #: are the equations that define the scores B.
    second: cp.Constraint
    diagonal: cp.Constraint  #: The constraints G_jj = 1, for the t points.
    pairs: cp.Constraint | None  #: The constraints G_ij >= 0 for points i < j, or None if t = 1.
    row_scales: np.ndarray  #: Multiplying the rows of a factor of G by these gives [H; W; V].
    cost_scale: float  #: The value of (20) is the problem's value times this.
    gamma: float  #: The weight of the second layer against the first.
    f: Any = 1.0  #: The weight of each point's first-layer loss.
    w: Any = 1.0  #: The weight of each labelled point's second-layer loss.
    #: What is added to `second`'s scaled dual to give Lambda. It is 0 for the hinge, and otherwise
    #: Y.
    offset: Any = 0.0

    def factors(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """H (t x p), W (r x p) and V (m x p) from the solved G, less its negative eigenvalues."""
        values, vectors = np.linalg.eigh(np.asarray(self.G.value))
        keep = np.flatnonzero(values > 0)[::-1]
        rows = self.row_scales[:, None] * vectors[:, keep] * np.sqrt(values[keep])
        t = self.first.shape[0]
        m = self.second.shape[1]
        return rows[:t], rows[t:-m], rows[-m:]

    def stochastic(self) -> tuple[np.ndarray, np.ndarray]:
        """Omega (t x t) and Lambda (l x m) from the solved duals. A row of weight 0 is free."""
        Omega = self._dual(self.first) / np.where(self.f > 0, self.f, 1).reshape(-1, 1)
        Lambda = self._dual(self.second) / np.where(self.w > 0, self.w, 1).reshape(-1, 1)
        return Omega, Lambda / self.gamma + self.offset

    def _dual(self, constraint: cp.Constraint) -> np.ndarray:
        return self.cost_scale * np.reshape(constraint.dual_value, constraint.shape)

    def multipliers(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Omega and Lambda as in `stochastic`, then P (t x t) and y (t), from the solved duals."""
        t = self.first.shape[0]
        P = np.zeros((t, t))
        if self.pairs is not None:
            P[np.triu_indices(t, 1)] = self._dual(self.pairs) / 2
        # M_ji holds the term +G_jj, which the certificate counts as the constant 1.
        return *self.stochastic(), P + P.T, self._dual(self.diagonal) + self.f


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
    loss: str = "hinge",
    sample_weight: Any = None,
    class_weight: Any = None,
    affinity: Any = None,
) -> Lifted:
    """State problem (20) in its lifted form, and return it as a `Lifted`.

    Parameters
    ----------
    R : (t, r) array
        A factor of the input kernel, with K = RR'.
    y : array
        The class of each point, or -1 if it is unlabelled. For the squared loss it is a t x m
        matrix of targets, with a row of NaN for an unlabelled point.
    m : int
        The number of classes, or of real targets.
    alpha : float
        The penalty on the first layer's weights.
    beta : float
        The penalty on the second layer's weights.
    gamma : float
        The weight of the second layer against the first.
    k : int
        The number of hidden units that are on for each point.
    units : tuple of three
        The units in which the rows of W, the matrix V and the cost are measured. The first may be
        an array, with a unit for each row. They change no answer, but a general solver's accuracy
        depends on them.
    loss : "hinge", "softmax" or "squared"
        The loss of the second layer. The paper's is the hinge.
    sample_weight : (t,) array or None
        The weight of each point's two losses. None means all ones.
    class_weight : (m,) array or None
        The weight of each class in the second layer's loss. None means all ones.
    affinity : (t, t) array or None
        A symmetric A. A positive entry costs A_ij (1 - N_ij/k), and a negative one |A_ij| N_ij/k.
    """
    t, r = R.shape
    labelled, Y = targets(y, m)
    f, w = weights(y, sample_weight, class_weight)
    u = np.ones(r) * units[0]
    v = units[1]
    cost_scale = units[2]
    H = slice(0, t)
    W = slice(t, t + r)
    V = slice(t + r, t + r + m)

    G = cp.Variable((t + r + m, t + r + m), PSD=True, name="G")
    xi = cp.Variable(t, name="xi")

    UH = (R * u) @ G[W, H] - G[H, H] if r else -G[H, H]  # u_j . h_i, for U = RW - H
    points = np.arange(t)
    first = across(xi, t) >= UH - across(UH[points, points], t)
    second: cp.Constraint
    if loss == "hinge":
        eta = cp.Variable(len(labelled), name="eta")
        second = across(eta, m) >= class_margins(v * G[labelled, V], Y)
        second_loss = w @ eta
    else:
        B = cp.Variable(Y.shape, name="B")
        second = v * G[labelled, V] == B
        second_loss = SECOND_LOSSES[loss](B, Y, w)
    diagonal = G[points, points] == 1
    pairs = G[np.triu_indices(t, 1)] >= 0 if t > 1 else None

    decay = np.concatenate([np.zeros(t), alpha / k * u**2, np.full(m, gamma * beta / k * v**2)])
    cost = f @ xi + gamma * second_loss + decay @ cp.diag(G) / 2 + prior(G[H, H], 1, affinity)
    constraints = [first, second, diagonal] + ([] if pairs is None else [pairs])
    problem = cp.Problem(cp.Minimize(cost / cost_scale), constraints)
    row_scales = np.concatenate([np.ones(t), u, np.full(m, v)])
    scales = row_scales, cost_scale, gamma, f, w, Y * (loss != "hinge")
    return Lifted(problem, G, first, second, diagonal, pairs, *scales)
