"""TJB2: a latent-class model, started from a convex relaxation and finished by EM.

This is our reading of Joulin, Bach and Ponce (2010) and Joulin and Bach (2012): see
docs/reference/baselines.md.
"""

import numpy as np
from scipy.cluster.vq import kmeans, vq
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from sklearn.cluster import kmeans_plusplus

from cvx2.baselines.library import Baseline
from cvx2.core import limits
from cvx2.core.validation import positive_integer, positive_number, weight
from cvx2.estimators.base import parameters
from cvx2.numerics.arrays import EPS, Array
from cvx2.numerics.ball import Bracket
from cvx2.numerics.simplex_qp import Anderson
from cvx2.numerics.spectral import psd_factor, top_eigenpairs

_STEPS = 300
_CHECK_EVERY = 10
_RHO = 4.0  # ADMM's penalty, times t
_RELAXATION = 1.6  # ADMM's over-relaxation
_ROUNDS = 30
_SOFTENING = 0.1


def relaxed_cost(X: Array, codes: Array, a: float, h: int) -> Array:
    """Return the matrix Q of the relaxation.

    Near uniform posteriors xi, EM's objective is a constant plus h <xi xi', Q>/2.
    """
    t = len(X)
    Z = X - X.mean(axis=0)
    labelled = np.flatnonzero(codes >= 0)
    Q = 1 / t - h * a * np.linalg.inv(Z @ Z.T + h * a * np.eye(t))
    y = codes[labelled]
    Q[np.ix_(labelled, labelled)] += (y[:, None] == y) / np.bincount(y)[y] - 1 / len(y)
    return Q


def best_kernel(Q: Array, tol: float, steps: int = _STEPS) -> tuple[Array, Bracket]:
    """Minimise -<N, Q> over PSD N >= 0 with a unit diagonal, by ADMM. The N returned is feasible.

    The bracket's floor is 1, as N = 11' gives 0. It is in plain floating point.
    """
    t = len(Q)
    rho = _RHO / t
    point = np.eye(t)
    anderson = Anderson(t * t)
    for step in range(1, steps + 1):
        M = np.where(np.eye(t), 1.0, point.clip(0))
        U = point - M  # rho U is Diag y - P, with P >= 0
        F = psd_factor(M - U + Q / rho)
        N = F @ F.T
        point = anderson.following(point, _RELAXATION * (N - M))
        if step % _CHECK_EVERY and step < steps:
            continue
        N += max(0.0, -N.min()) + EPS * np.eye(t)
        N /= np.sqrt(np.outer(N.diagonal(), N.diagonal()))
        bound = rho * U.trace() + t * top_eigenpairs(Q - rho * U, 1)[0][0]
        bracket = Bracket(-float(bound), -float(np.vdot(N, Q)), 1.0)
        if bracket.gap <= tol:
            break
    return N, bracket


@parameters
class LatentClassClassifier(Baseline):
    """TJB2: a latent-class model, started from a convex relaxation and finished by EM.

    p(unit | x) is a softmax of linear responses, and p(class | unit) is a table of free
    probabilities. The other parameters are as for `CVX2Classifier`.

    Parameters
    ----------
    alpha : float
        The penalty on the weights, which multiplies |W|^2/2.
    n_units : int or None
        The number of latent classes. None means twice the number of classes.
    tol : float
        The relative gap at which the relaxation stops. It also stops after 300 steps.
    random_state : int
        The seed of k-means, which turns the relaxation into a start for EM.

    Attributes
    ----------
    bracket_ : Bracket
        The bounds on the relaxation's optimum, with no allowance for rounding error.
    classes_ : (m,) array
        The class labels, in sorted order.
    transduction_ : array
        The model's label for each row given to `fit`, labelled or not.
    left_out_ : dict
        The columns of a DataFrame that are not used, each with the reason.
    n_features_in_ : int
        The number of columns of X in `fit`.
    feature_names_in_ : array of str
        The names of those columns. It is set only if X had names.
    """

    alpha: float = 0.1
    n_units: int | None = None
    tol: float = 1e-2
    random_state: int = 0

    def _train(self, X: Array, codes: Array) -> Array:
        limits.require(len(X), "rows of a relaxation", limits.CHECKED_POINTS, "use a sample")
        a = weight("alpha", self.alpha)
        m = codes.max() + 1
        h = 2 * m if self.n_units is None else positive_integer("n_units", self.n_units)
        Q = relaxed_cost(X, codes, a, h)
        N, self.bracket_ = best_kernel(Q, positive_number("tol", self.tol))
        values, vectors = top_eigenpairs(N, h)
        points = vectors * np.sqrt(values.clip(0))
        seeds = kmeans_plusplus(points, min(h, len(X)), random_state=self.random_state)[0]
        xi = (1 - _SOFTENING) * np.eye(h)[vq(points, kmeans(points, seeds)[0])[0]] + _SOFTENING / h

        Z = np.column_stack([X, np.ones(len(X))])
        labelled = codes >= 0
        Y = np.eye(m)[codes[labelled]]
        self._W = np.zeros((Z.shape[1], h))
        for _ in range(_ROUNDS):
            counts = xi[labelled].T @ Y + 1e-12
            self._table = counts / counts.sum(axis=1, keepdims=True)
            self._W = _softmax_fit(Z, xi, a, self._W)
            responses = Z @ self._W
            responses[labelled] += Y @ np.log(self._table).T
            xi = softmax(responses, axis=1)
        return self._classify(X)

    def _classify(self, X: Array) -> Array:
        return (softmax(X @ self._W[:-1] + self._W[-1], axis=1) @ self._table).argmax(axis=1)


def _softmax_fit(Z: Array, targets: Array, a: float, start: Array) -> Array:
    """Weights for soft targets. The last row is the offset, which is not penalised."""
    penalty = np.append(np.full(Z.shape[1] - 1, a), 0)[:, None]

    def cost(flat: Array) -> tuple[float, Array]:
        W = flat.reshape(start.shape)
        logs = log_softmax(Z @ W, axis=1)
        gradient = Z.T @ (np.exp(logs) - targets) + penalty * W
        return np.vdot(penalty * W, W) / 2 - np.vdot(targets, logs), gradient.ravel()

    found = minimize(cost, start.ravel(), jac=True, method="L-BFGS-B", options={"maxiter": 30})
    return found.x.reshape(start.shape)
