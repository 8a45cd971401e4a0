"""Small large-margin clustering problems, to high accuracy, by a barrier on the primal.

The variables are x = (N above its diagonal, B, xi), with Z = RB and xi_i >= Z_ij - N_ij, and the
regulariser is alpha tr(B N^-1 B')/2. There are about 1.5 t^2 of them, so a step costs t^6.
"""

import math

import numpy as np
from scipy import sparse
from scipy.linalg import solve_triangular

from cvx2.core.solving import Candidates
from cvx2.family.clustering.problem import ClusteringDual, ClusteringProblem, Factors
from cvx2.numerics.arrays import Array, scaled_rows
from cvx2.numerics.barrier import Centre, central_path, definite_inverse, log_det
from cvx2.numerics.factors import LONGEST, Factor, factor
from cvx2.numerics.margins import thinned


class _Barrier:
    """The primal problem with a log barrier on its constraints.

    The linear inequalities read `offset + G @ x > 0`: first the margins, then the pairs, then the
    row sums. A row of large norm has its margins divided by its `Factor.shrink`, and its loss
    weighted to make up for that.
    """

    def __init__(self, problem: ClusteringProblem, made: Factor) -> None:
        self.problem = problem
        self.factor = made
        t = problem.t
        R = made.R
        self.i, self.j = i, j = np.triu_indices(t, 1)
        self.pairs = pairs = len(i)
        entries = np.concatenate([i * t + j, j * t + i]), np.tile(np.arange(pairs), 2)
        spread = sparse.csr_array((np.ones(2 * pairs), entries), (t * t, pairs))  # x to vec N
        rows = sparse.csr_array(np.eye(t).repeat(t, axis=0))
        sums = rows.T @ spread
        codes = scaled_rows(spread, 1 / made.shrink.repeat(t))
        blocks = [
            [codes, sparse.csr_array(-np.kron(R, np.eye(t))), rows],
            [sparse.eye_array(pairs), None, None],
            [-sums, None, None],
            [sums, None, None],
        ]
        self.G = sparse.block_array(blocks, format="csr")
        self.Gt = self.G.T.tocsr()
        limits = np.repeat([problem.hi - 1, 1 - problem.lo], t)
        self.offset = np.concatenate([np.diag(1 / made.shrink).ravel(), np.zeros(pairs), limits])
        weights = made.loss_weights
        self.cost = np.concatenate([np.zeros(pairs), -(R.T * weights).ravel(), weights])

    def split(self, x: Array, diagonal: float = 1.0) -> tuple[Array, Array]:
        t = self.problem.t
        N = diagonal * np.eye(t)
        N[self.i, self.j] = N[self.j, self.i] = x[: self.pairs]
        return N, x[self.pairs : -t].reshape(-1, t)

    def factors(self, x: Array) -> tuple[Array, Array]:
        N, B = self.split(x)
        V = np.linalg.cholesky(N)
        return V, solve_triangular(V, B.T, lower=True, check_finite=False).T

    def value(self, x: Array, mu: float) -> float:
        slacks = self.offset + self.G @ x
        volume = log_det(self.split(x)[0])
        if slacks.min() <= 0 or volume == -math.inf:
            return math.inf
        size = np.sum(self.factors(x)[1] ** 2)
        barrier = np.log(slacks).sum() + volume
        return float(self.cost @ x + self.problem.alpha * size / 2 - mu * barrier)

    def derivatives(self, x: Array, mu: float) -> tuple[Array, Array, Array]:
        a = self.problem.alpha
        i = self.i
        j = self.j
        N, B = self.split(x)
        P = definite_inverse(N)
        inverse = 1 / (self.offset + self.G @ x)
        A = B @ P
        C = a * A.T @ A
        iN = slice(self.pairs)
        iB = slice(self.pairs, -len(N))
        drift = -(self.Gt @ inverse)
        drift[iN] -= 2 * P[i, j]
        gradient = self.cost + mu * drift
        gradient[iN] -= C[i, j]
        gradient[iB] += a * A.ravel()

        H = (self.Gt @ (self.G * (mu * inverse**2)[:, None])).toarray()
        C += mu * P
        Ci = C[i]
        Cj = C[j]
        Pi = P[i]
        Pj = P[j]
        H[iN, iN] += Ci[:, i] * Pj[:, j] + Cj[:, j] * Pi[:, i]
        H[iN, iN] += Ci[:, j] * Pj[:, i] + Cj[:, i] * Pi[:, j]
        mixed = (A[:, None, i] * Pj.T + A[:, None, j] * Pi.T).reshape(-1, self.pairs)
        H[iB, iN] -= a * mixed
        H[iN, iB] -= a * mixed.T
        H[iB, iB] += np.kron(np.eye(len(A)), a * P)
        return gradient, H, drift

    def multipliers(self, centre: Centre) -> ClusteringDual:
        """Estimate the multipliers as mu over each slack, to first order in the Newton step."""
        x, step, mu = centre
        t = self.problem.t
        slacks = self.offset + self.G @ x
        found = np.maximum(mu / slacks * (1 - self.G @ step / slacks), 0)
        O, pairs, above, below = np.split(found, np.cumsum([t * t, self.pairs, t]))
        O = O.reshape(t, t)
        E = np.zeros((t, t))
        w = above - below
        weights = self.factor.loss_weights
        O *= (weights / O.sum(axis=1))[:, None]
        E[self.i, self.j] = E[self.j, self.i] = pairs / 2
        N, B = self.split(x)
        R = self.factor.R
        a = self.problem.alpha
        P = definite_inverse(N)
        S = mu * (P - P @ self.split(step, 0.0)[0] @ P)
        # The step makes J - D(y) = S only with J's quadratic term linearised about B N^-1.
        remainder = np.sum(((R.T * weights - R.T @ O) / a - B @ P) ** 2, axis=0) * a / 2
        O = thinned(O, self.factor.shrink)
        return ClusteringDual(O, E, w, (self.problem.slope(O, E, w)[0] - S).diagonal() + remainder)


def candidates(problem: ClusteringProblem) -> Candidates:
    """Follow the central path from the matrix whose entries off the diagonal are all equal."""
    made = factor(problem.data, problem.alpha, LONGEST)
    barrier = _Barrier(problem, made)
    t = problem.t
    x = np.zeros(len(barrier.cost))
    x[: barrier.pairs] = ((problem.lo + problem.hi) / 2 - 1) / (t - 1)
    x[-t:] = 1 / made.loss_weights
    for centre in central_path(barrier, x, 1 / t):
        if centre is None:
            yield None
        else:
            V, W = barrier.factors(centre.x)
            yield problem.separated(Factors(V, made.to_public(W))), barrier.multipliers(centre)
    return None
