"""Every model's constraints, objective and dual bound in rational arithmetic.

The formulas are those of the problems' docstrings, written apart from the certificates. Only a
logarithm is inexact, by 1e-80.
"""

from decimal import Decimal, localcontext
from fractions import Fraction

import numpy as np

from cvx2.checking.measuring import repaired
from cvx2.checking.rational import ExactProblem, exact, psd_shift
from cvx2.numerics import margins
from cvx2.numerics.arrays import dense
from cvx2.numerics.spectral import psd_factor
from cvx2.two_layer.evaluation import evaluate

ZERO = Fraction(0)


def decimal(method, x):
    with localcontext(prec=90):
        return Fraction(getattr(Decimal(x.numerator) / x.denominator, method)())


def log(x):
    return decimal("ln", Fraction(x))


def log_sum_exp(Z):
    """Summed over the rows. A term below exp(-250) is past the digits kept."""
    return sum(max(z) + log(sum(decimal("exp", x) for x in z - max(z) if x > -250)) for z in Z)


def entropy(P):
    return -sum(p * log(p) for p in P.flat if p)


def positive(A):
    return (A + abs(A)) / 2


def within_unit_mass(A):
    return np.array([row / max(1, row.sum()) for row in positive(A)])


def stochastic(A, own):
    moved = within_unit_mass(A * (1 - own))
    return moved + own * (1 - moved.sum(axis=1))[:, None]


def inverse_form(S, b=None):
    """b'S^+ b by elimination, or None unless S is symmetric and PSD, with b in its range."""
    S, b, total = S.copy(), 0 * S[0] if b is None else b.copy(), ZERO
    if (S != S.T).any():
        return None
    for j in range(len(S)):
        pivot, row = S[j, j], S[j].copy()
        if pivot < 0 or (pivot == 0 and (row.any() or b[j])):
            return None
        if pivot:
            total, b, S = (
                total + b[j] ** 2 / pivot,
                b - row * b[j] / pivot,
                S - np.outer(row, row) / pivot,
            )
    return total


def is_psd(S):
    return inverse_form(S) is not None


class Model:
    """`value` is a pair of bounds on the objective, or None if the point is not feasible."""

    def __init__(self, problem):
        self.problem, self.t = problem, problem.t
        if hasattr(problem, "data"):
            self.M, self.alpha = exact(problem.data.matrix), Fraction(problem.alpha)
            self.K = self.M if problem.X is None else self.M @ self.M.T

    def gram(self, W):
        """W'W, in the kernel's space."""
        return W.T @ (W if self.problem.K is None else self.K @ W)

    def value(self, point, accuracy):
        found = self.objective(*map(exact, point if isinstance(point, tuple) else [point]))
        return None if found is None else (found, found)

    def optimum(self, solution):
        return self.lower(solution.dual), self.value(solution.primal, 0)[1]


class TwoLayer(Model):
    def __init__(self, problem):
        super().__init__(problem)
        self.exactly = ExactProblem(problem)

    def lower(self, dual):
        return self.exactly.lower_bound(dual, relaxed=False)

    def optimum(self, solution):
        return self.lower(solution.dual), self.exactly.upper_bound(solution.primal, relaxed=False)

    def value(self, N, accuracy):
        """A search proposes the witnesses, at N's factor and at that of its repair."""
        problem, U = self.problem, exact(N) / self.problem.k
        if set(U.diagonal()) != {1} or U.min() < 0 or not is_psd(U):
            return None
        H, lowers, uppers = psd_factor(N / problem.k), [ZERO], []
        for codes in (H, repaired(problem, N, 1e-3), repaired(problem, N, 1e-1)):
            point, slack = evaluate(problem, codes, accuracy)
            if all(np.isfinite(part).all() for part in point):
                constant, S = self.exactly.lagrangian(*slack.dual(np.zeros(self.t))[:2])
                lowers.append(constant - (S * U).sum())
                uppers.append(self.at(U, point))
        return max(lowers), min(uppers)

    def at(self, U, point):
        """(20) at E = UA and B = UC, for which `matrix_frac` is tr A'UA."""
        given, T = self.exactly, np.linalg.pinv(point.H, rtol=1e-10)
        A, C = (exact(weights) @ exact(T) for weights in (point.W, point.V))
        Z, B, Y = self.M @ A @ U, (C @ U).T[given.labelled], given.Y
        total = given.f @ ((Z - U).max(axis=1) + 1 - Z.diagonal())
        total += given.a / 2 * (self.gram(A) * U).sum()
        losses = (1 - Y + B).max(axis=1)
        if self.problem.loss == "softmax":
            losses = np.array([log_sum_exp([row]) for row in B])
        total += given.gamma * (given.w @ (losses - (Y * B).sum(axis=1)))
        total += given.gamma * given.b / 2 * (C.T @ C * U).sum()
        return total + (0 if given.A is None else (positive(given.A) - given.A * U).sum())


class Signed(Model):
    def __init__(self, problem):
        super().__init__(problem)
        Q, self.C = problem.outputs_kernel, exact(problem.signs)
        self.Q = exact(np.eye(self.C.shape[1]) if Q is None else Q.matrix)

    def objective(self, A):
        short = positive(1 - self.M @ A @ self.Q * self.C)
        losses = sum((short * (sign == self.C)).max(axis=1).sum() for sign in (1, -1))
        return losses + self.alpha / 2 * (self.gram(A) * self.Q).sum()

    def lower(self, D):
        signs = self.problem.signs  # any D will do, so take the one that the certificate uses
        parts = (margins.within_unit_mass((D * s).clip(0) * (s == signs)) for s in (1, -1))
        up, down = (within_unit_mass(exact(part)) for part in parts)
        D = up - down
        return (up + down).sum() - (D.T @ self.K @ D * self.Q).sum() / (2 * self.alpha)


class Classes(Model):
    def objective(self, W):
        Z, Y = self.M @ W, exact(self.problem.Y)
        logistic = self.problem.model == "logistic"
        top = log_sum_exp(Z) if logistic else (1 - Y + Z).max(axis=1).sum()
        return top - (Z * Y).sum() + self.alpha / 2 * self.gram(W).trace()

    def lower(self, D):
        Y = exact(self.problem.Y)
        P = stochastic(exact(margins.within_unit_mass((-D).clip(0) * (1 - self.problem.Y))), Y)
        gain = entropy(P) if self.problem.model == "logistic" else self.t - (P * Y).sum()
        return gain - ((Y - P).T @ self.K @ (Y - P)).trace() / (2 * self.alpha)


class LeastSquares(Model):
    def __init__(self, problem):
        super().__init__(problem)
        Q, self.T = problem.outputs_kernel, exact(problem.targets)
        self.Q = exact(np.eye(self.T.shape[1]) if Q is None else Q.matrix)

    def objective(self, A):
        E = self.M @ A - self.T
        return ((E.T @ E + self.alpha * self.gram(A)) * self.Q).sum() / 2

    def lower(self, E):
        E = exact(E)
        return (E.T @ (self.T - E / 2 - self.K @ E / (2 * self.alpha)) * self.Q).sum()


class Kernels(Model):
    def __init__(self, problem):
        super().__init__(problem)
        self.each, self.y = exact(problem.kernels), exact(problem.y)
        self.beta, self.gamma = Fraction(problem.beta), Fraction(problem.gamma)

    def objective(self, mu, c):
        if mu.min() < 0 or mu.max() > 1:
            return None
        f, y = mu @ (self.each @ c), self.y
        loss = positive(1 - f * y).sum() if self.problem.loss == "hinge" else (f - y) @ (f - y) / 2
        return loss + self.beta / 2 * (f @ c) + self.gamma * mu.sum()

    def lower(self, c):
        hinge, y = self.problem.loss == "hinge", self.problem.y
        c = exact(y * np.clip(y * c, 0, 1) if hinge else c)
        excess = positive(self.each @ c @ c / (2 * self.beta) - self.gamma)
        return c @ self.y - (0 if hinge else c @ c / 2) - excess.sum()


class Robust(Model):
    def objective(self, M):
        p = M.sum(axis=1)
        if M.trace() > 1 or p.min() < 0 or p.max() > 1 or not is_psd(M):
            return None
        B = np.diag(p) + 2 / self.alpha * self.K * M + ZERO
        return self.t - p.sum() + inverse_form(B, p * exact(self.problem.y))

    def lower(self, dual):
        v, w = map(exact, dual)
        S = np.add.outer(w, w) / 2 - np.outer(v, v) * self.K / (2 * self.alpha)
        q = 1 + w + v * exact(self.problem.y) + v * v / 4
        return self.t - max(0, psd_shift(S)) - positive(q).sum()


class Manifold(Model):
    def stretch(self, G):
        i, j = self.problem.edges.T
        return G[i, i] + G[j, j] - 2 * G[i, j]

    @property
    def d(self):
        return self.stretch(self.K) / Fraction(self.problem.unit)

    def objective(self, G):
        if G.sum(axis=1).any() or not is_psd(G):
            return None
        return ((self.stretch(G) - self.d) ** 2).sum() / 2 - self.alpha * G.trace()

    def lower(self, z):
        """Any z is raised until Lap(z) - alpha I is PSD on the complement of 1."""
        edges, z = self.problem.edges, exact(z)
        B = exact(np.eye(self.t)[edges[:, 0]] - np.eye(self.t)[edges[:, 1]])
        level = self.alpha * (2 * exact(np.ones((self.t,) * 2)) / self.t - exact(np.eye(self.t)))
        while not is_psd(slack := B.T * z @ B + level):
            z = z + Fraction(float(psd_shift(slack)) / self.problem.connectivity)
        return -z @ z / 2 - z @ self.d

    def optimum(self, solution):
        G, identity = exact(solution.primal), exact(np.eye(self.t))
        J = identity - Fraction(1, self.t)
        G = J @ (G + max(0, psd_shift(G)) * identity) @ J
        return self.lower(solution.dual), self.objective(G)


class Clustering(Model):
    def __init__(self, problem):
        super().__init__(problem)
        size, balance = self.t / problem.n_clusters, problem.balance
        self.lo, self.hi = Fraction(max(1.0, (1 - balance) * size)), Fraction((1 + balance) * size)

    def allows(self, N):
        sums = N.sum(axis=1)
        within = self.lo <= sums.min() and sums.max() <= self.hi
        return within and set(N.diagonal()) == {1} and N.min() >= 0

    def at(self, N, Z, squares):
        if self.problem.loss == "hinge":
            top = self.t + (Z - N).max(axis=1).sum()
        else:
            top = log_sum_exp(Z - np.array([log(n) for n in N.sum(axis=1)]))
        return top - Z.trace() + self.alpha / 2 * squares

    def objective(self, V, W):
        N = V @ V.T
        return self.at(N, self.M @ W @ V.T, self.gram(W).trace()) if self.allows(N) else None

    def lower(self, dual):
        (O, E, w, y), identity = map(exact, dual), exact(np.eye(self.t))
        O, hinge = stochastic(O, identity), self.problem.loss == "hinge"
        J, L = w[:, None] - positive(E) - O * hinge, identity - O
        J = (J + J.T) / 2 - L.T @ self.K @ L / (2 * self.alpha)
        total = y.sum() - self.t * psd_shift(J - np.diag(y)) + (self.t if hinge else entropy(O))
        for price, c in zip(w, O.sum(axis=0) * (not hinge), strict=True):
            n = min(max(-c / price, self.lo), self.hi) if price < 0 else self.hi
            total -= c * log(n) + price * n
        return total

    def optimum(self, solution):
        """VV' with a level diagonal, mixed with a strictly feasible matrix until it is feasible."""
        V, W = (exact(dense(part)) for part in solution.primal)
        N, identity = V @ V.T, exact(np.eye(self.t))
        longest, mean = N.diagonal().max(), ((self.lo + self.hi) / 2 - 1) / (self.t - 1)
        N, centre = N / longest * (1 - identity) + identity, mean * (1 - identity) + identity
        share = Fraction(1, 2**70)
        while not self.allows(mixed := (1 - share) * N + share * centre):
            share *= 2
        squares = self.gram(W).trace() * longest / (1 - share)
        return self.lower(solution.dual), self.at(mixed, self.M @ W @ V.T, squares)


class SoftmaxNetwork(Model):
    def __init__(self, problem):
        super().__init__(problem)
        self.beta = Fraction(problem.beta)
        self.gamma = Fraction(problem.gamma)
        self.labelled = np.flatnonzero(problem.y >= 0)
        self.Y = exact(np.eye(problem.n_classes)[problem.y[self.labelled]])

    def at(self, N, Z, B, W_squares, V_squares):
        """Z_ji is point j's response times code i."""

        def margin(d, n):
            return n * log_sum_exp([np.array([ZERO, d / n])]) if n else max(d, ZERO)

        pairs = zip(Z - Z.diagonal()[:, None], 1 - N, strict=True)
        first = sum(max(map(margin, d, n)) for d, n in pairs)
        second = log_sum_exp(B) - (B * self.Y).sum() + self.beta / 2 * V_squares
        return first + self.alpha / 2 * W_squares + self.gamma * second

    def objective(self, H, W, V):
        N = H @ H.T
        if set(N.diagonal()) != {1} or N.min() < 0:
            return None
        B = H[self.labelled] @ V.T
        return self.at(N, self.M @ W @ H.T, B, self.gram(W).trace(), (V * V).sum())

    def upper(self, primal):
        """HH' is mixed with 11', divided, and has its diagonal raised to 1."""
        H, W, V = map(exact, primal)
        gram = H @ H.T
        depth = max(ZERO, -gram.min())
        c = depth + gram.diagonal().max()
        N = (gram + depth) / c
        N[np.diag_indices(self.t)] = Fraction(1)
        B = H[self.labelled] @ V.T
        return self.at(N, self.M @ W @ H.T / c, B, self.gram(W).trace() / c, (V * V).sum() * c)

    def lower(self, dual):
        identity = np.eye(self.t)
        moved = exact(margins.elsewhere(dual.Omega, identity))
        assert moved.min() >= 0 and moved.sum(axis=1).max() <= 1
        p = exact(dual.p.clip(0, 1))
        Q = moved * p
        L = np.diag(Q.sum(axis=1)) - Q
        E = moved * np.frompyfunc(lambda x: entropy(np.array([x, 1 - x])), 1, 1)(p * (moved > 0))
        E = (E + E.T) / 2
        Lambda = stochastic(exact(margins.elsewhere(dual.Lambda, self.Y.astype(float))), self.Y)
        C = exact(np.zeros((self.t, self.Y.shape[1])))
        C[self.labelled] = self.Y - Lambda
        P = exact(dual.P)
        S = L.T @ self.K @ L / (2 * self.alpha) + C @ C.T * self.gamma / (2 * self.beta)
        S += E - np.diag(E.sum(axis=1)) + positive(P + P.T) / 2
        z = exact(dual.z)
        return self.gamma * entropy(Lambda) - z.sum() - self.t * psd_shift(np.diag(z) - S)

    def optimum(self, solution):
        return self.lower(solution.dual), self.upper(solution.primal)


MODELS = {
    "two-layer": TwoLayer,
    "svm": Signed,
    "multilabel": Signed,
    "multiclass": Classes,
    "logistic": Classes,
    "least-squares": LeastSquares,
    "multiple-kernels": Kernels,
    "robust": Robust,
    "manifold": Manifold,
    "clustering": Clustering,
    "softmax-network": SoftmaxNetwork,
}
