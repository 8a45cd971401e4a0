"""Problem (20) as the paper writes it, its additional relaxation, and the label cut.

R is any t x r factor of the input kernel, K = RR'; X itself will do. y holds classes 0..m-1,
and -1 for a point that enters the first layer only. E stands for the paper's DR, so that
DK = ER' and tr(D'N^+ DK) = matrix_frac(E, N). B is the paper's B transposed.

The arguments `loss`, `sample_weight`, `class_weight` and `affinity` go beyond the paper.
"""

from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from reference.losses import SECOND_LOSSES, L1_tilde, across, class_margins, prior, targets, weights


class Literal(NamedTuple):
    """A CVXPY problem and its variables."""

    problem: cp.Problem  #: The problem, which `solve` solves.
    N: cp.Variable  #: The t x t latent kernel.
    E: cp.Variable  #: The t x r matrix that stands for the paper's DR.
    B: cp.Variable  #: The t x m class scores.

    def solve(self, solver: str = "CLARABEL", **options: Any) -> float:
        """Solve, and return the solver's optimal value. The variables then hold its point.

        `Problem.solve` is avoided: it evaluates the objective again with a plain inverse of N,
        which is singular at the optimum.

        Parameters
        ----------
        solver : str
            The name of a solver in CVXPY.
        **options : dict
            The solver's own settings.
        """
        data, chain, inverse = self.problem.get_problem_data(solver, solver_opts=options)
        raw = chain.solve_via_data(self.problem, data, solver_opts=options)
        answer = chain.invert(raw, inverse)
        if answer.status not in cp.settings.SOLUTION_PRESENT:
            raise cp.SolverError(f"{solver} ended with the status {answer.status!r}")
        for variable in (self.N, self.E, self.B):
            variable.save_value(answer.primal_vars[variable.id])
        return float(answer.opt_val)


def problem_20(
    R: np.ndarray,
    y: Any,
    m: int,
    *,
    alpha: float,
    beta: float,
    gamma: float,
    k: int = 1,
    loss: str = "hinge",
    sample_weight: Any = None,
    class_weight: Any = None,
    affinity: Any = None,
) -> Literal:
    """State problem (20), over N in the set (19): PSD, nonnegative entrywise, and diag N = k.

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
    loss : "hinge", "softmax" or "squared"
        The loss of the second layer. The paper's is the hinge.
    sample_weight : (t,) array or None
        The weight of each point's two losses. None means all ones.
    class_weight : (m,) array or None
        The weight of each class in the second layer's loss. None means all ones.
    affinity : (t, t) array or None
        A symmetric A. A positive entry costs A_ij (1 - N_ij/k), and a negative one |A_ij| N_ij/k.
    """
    objective, N, E, B = _objective(
        R, y, m, alpha, beta, gamma, k, loss, sample_weight, class_weight, affinity
    )
    return Literal(cp.Problem(objective, [N >> 0, N >= 0, cp.diag(N) == k]), N, E, B)


def label_cut(
    R: np.ndarray,
    y: Any,
    m: int,
    *,
    alpha: float,
    beta: float,
    gamma: float,
    k: int = 1,
    T: np.ndarray | None = None,
    triangles: bool = False,
) -> Literal:
    """State (20) with the label cut, eta_i + eta_j >= 2 (N_ij - k + 1).

    The cut applies to labelled points i and j of different classes. Every network meets it, with
    eta as its hinge losses.

    Parameters
    ----------
    R : (t, r) array
        A factor of the input kernel, with K = RR'.
    y : (t,) array of int
        The class of each point, from 0 to m - 1, or -1 if it is unlabelled.
    m : int
        The number of classes.
    alpha : float
        The penalty on the first layer's weights.
    beta : float
        The penalty on the second layer's weights.
    gamma : float
        The weight of the second layer against the first.
    k : int
        The number of hidden units that are on for each point.
    T : (t, t) array, optional
        A price for each pair's constraint. If it is given, the cut is added to the objective at
        these prices, and is not imposed.
    triangles : bool
        Whether to add N_iu + N_ju - N_ij <= k, for each such pair and each unlabelled point u.
    """
    labelled, Y = targets(y, m)
    share = np.ones(len(labelled)) if T is None else 1 - T.sum(axis=1)[labelled] / gamma
    plain, N, E, B = _objective(R, y, m, alpha, beta, gamma, k, class_weight=np.zeros(m))
    eta = cp.Variable(len(labelled))
    i, j = np.nonzero(np.triu(Y @ Y.T == 0))
    rules = [N >> 0, N >= 0, cp.diag(N) == k, across(eta, m) >= class_margins(B[labelled], Y)]
    cost = plain.expr + gamma * share @ eta
    if T is not None:
        cost += cp.sum(cp.multiply(T, N - (k - 1)))
    elif len(i):
        rules.append(eta[i] + eta[j] >= 2 * (N[labelled[i], labelled[j]] - (k - 1)))
    i = labelled[i]
    j = labelled[j]
    if triangles and len(i):
        rules += [N[i, u] + N[j, u] - N[i, j] <= k for u in np.flatnonzero(np.asarray(y) < 0)]
    return Literal(cp.Problem(cp.Minimize(cost), rules), N, E, B)


def additional_relaxation(
    R: np.ndarray,
    y: Any,
    m: int,
    *,
    alpha: float,
    beta: float,
    gamma: float,
    k: int = 1,
    loss: str = "hinge",
    sample_weight: Any = None,
    class_weight: Any = None,
    affinity: Any = None,
) -> Literal:
    """State (20) without N >= 0, and with diag N <= k, as at the end of section 5.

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
    loss : "hinge", "softmax" or "squared"
        The loss of the second layer. The paper's is the hinge.
    sample_weight : (t,) array or None
        The weight of each point's two losses. None means all ones.
    class_weight : (m,) array or None
        The weight of each class in the second layer's loss. None means all ones.
    affinity : (t, t) array or None
        A symmetric A. A positive entry costs A_ij (1 - N_ij/k), and a negative one |A_ij| N_ij/k.
    """
    objective, N, E, B = _objective(
        R, y, m, alpha, beta, gamma, k, loss, sample_weight, class_weight, affinity
    )
    return Literal(cp.Problem(objective, [N >> 0, cp.diag(N) <= k]), N, E, B)


def _objective(
    R: np.ndarray,
    y: Any,
    m: int,
    alpha: float,
    beta: float,
    gamma: float,
    k: int,
    loss: str = "hinge",
    sample_weight: Any = None,
    class_weight: Any = None,
    affinity: Any = None,
) -> tuple[cp.Minimize, cp.Variable, cp.Variable, cp.Variable]:
    t = len(R)
    if R.shape[1] == 0:  # CVXPY has no empty variables
        R = np.zeros((t, 1))
    labelled, Y = targets(y, m)
    f, w = weights(y, sample_weight, class_weight)
    N = cp.Variable((t, t), symmetric=True, name="N")
    E = cp.Variable(R.shape, name="E")
    B = cp.Variable((t, m), name="B")
    # matrix_frac is infinite outside Im(N), so it keeps the range constraints of (16). The paper
    # drops them, but a bare pseudo-inverse would leave the part outside Im(N) free of charge.
    first = L1_tilde(E @ R.T, N, k, f.sum(), f) + alpha / 2 * cp.matrix_frac(E, N)
    second = SECOND_LOSSES[loss](B[labelled], Y, w) + beta / 2 * cp.matrix_frac(B, N)
    return cp.Minimize(first + gamma * second + prior(N, k, affinity)), N, E, B
