"""The dual slack S + P - Diag y, held as sparse plus low rank."""

import warnings

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lobpcg

from cvx2.arrays import EPS, Array, Matrix, row_blocks
from cvx2.numerics.spectral import is_positive_definite
from cvx2.problem import Problem

DENSE_ORDER = 700  # up to this many points the slack is formed, and its eigenvalues are exact


class Slack:
    """S + P for given multipliers, where S = sym(Omega) + AA'/(2a) + gamma CC'/(2b).

    A = (I - Omega)'R, and C is Y - Lambda on labelled rows and 0 elsewhere. -S is the gradient
    in HH' of the Lagrangian `constant - <HH', S>`. Omega and P are both dense or both sparse.
    With `rough`, products may use single precision; `matrix` and `confirm` never do.
    """

    def __init__(
        self, problem: Problem, Omega: Matrix, Lambda: Array, P: Matrix, *, rough: bool = False
    ) -> None:
        self.problem, self._rough = problem, rough
        self.R = problem._features.root
        self.Omega = Omega
        self.linear = (Omega + Omega.T) / 2 + P
        self.C = np.zeros((problem.t, problem.n_classes))
        self.C[problem.labelled] = problem.Y - Lambda
        # t + gamma (l - <Lambda, Y>), summed over the wrong classes so that nothing cancels
        self.constant = problem.t + problem.gamma * float(np.vdot(Lambda, 1 - problem.Y))

    def __matmul__(self, Z: Array) -> Array:
        """(S + P) Z, with no t x t product."""
        problem = self.problem
        features, moved = problem._features, (Z - self.Omega @ Z) / (2 * problem.a)
        if self._rough:
            RAZ = features.times(features.transposed_times(moved))
        else:
            RAZ = self.R @ (self.R.T @ moved)
        second = self.C @ (self.C.T @ Z) * (problem.gamma / (2 * problem.b))
        return self.linear @ Z + RAZ - self.Omega.T @ RAZ + second

    def diagonal(self) -> Array:
        """The diagonal of S + P."""
        A, problem = self.R - self.Omega.T @ self.R, self.problem
        second = (self.C * self.C).sum(axis=1) * (problem.gamma / (2 * problem.b))
        return self.linear.diagonal() + (A * A).sum(axis=1) / (2 * problem.a) + second

    def matrix(self) -> Array:
        """S + P as the one t x t array that a certificate needs."""
        problem, t = self.problem, self.problem.t
        Omega = sparse.csr_array(self.Omega) if sparse.issparse(self.R) else self.Omega
        A = (self.R - Omega.T @ self.R) / np.sqrt(2 * problem.a)
        C = self.C * np.sqrt(problem.gamma / (2 * problem.b))
        if sparse.issparse(A):
            S = C @ C.T
            for rows in row_blocks(t, t):
                S[rows] += (A[rows] @ A.T).toarray()
        else:
            both = np.hstack([A, C])
            S = both @ both.T
        if sparse.issparse(self.linear):
            entries = self.linear.tocoo()
            S[entries.row, entries.col] += entries.data
        else:
            S += self.linear
        return S

    def ritz_pairs(self, y: Array, start: Array, steps: int) -> tuple[Array, Array]:
        """Estimates of the top eigenpairs of S + P - Diag y, by LOBPCG from the block `start`.

        The values lie below the true ones, so they prove nothing until `confirm` agrees.
        """
        scale = 1 / np.maximum(y - self.linear.diagonal(), 1e-3 * np.abs(y).mean() + EPS)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # stopping short of convergence is the intention
            values, vectors = lobpcg(
                lambda Z: y[:, None] * Z - self @ Z,
                np.linalg.qr(start)[0],
                M=lambda Z: scale[:, None] * Z,
                largest=False,
                maxiter=steps,
                tol=1e-12,
            )
        order = np.argsort(values)
        return -values[order], vectors[:, order]

    def confirm(self, y: Array) -> float | None:
        """The lower bound if Cholesky shows that Diag y - S - P is positive definite."""
        S = self.matrix()
        allowance = self.rounding(S, y)
        np.negative(S, out=S)
        S.flat[:: len(S) + 1] += y
        return self.constant - y.sum() - allowance if is_positive_definite(S) else None

    def rounding(self, S: Array, y: Array) -> float:
        """What a bound gives up to floating point: t eps times the size of what was summed."""
        return len(S) * EPS * float(np.linalg.norm(S) + np.abs(y).max()) + EPS * self.constant
