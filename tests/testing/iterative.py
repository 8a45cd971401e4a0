"""Two iterative solvers written from the manual, and the bugs that can be planted in them."""

import numpy as np

from cvx2.exchange import conic_form
from cvx2.numerics.arrays import project_rows


def nearest_psd(G):
    values, vectors = np.linalg.eigh((G + G.T) / 2)
    return (vectors * values.clip(0)) @ vectors.T


def primal_dual(p, iterations, bug=None, watch=lambda N: None):
    """Chambolle and Pock's method on the Gram matrix and the certificate's multipliers."""
    X, t, m, Y, rows = p.X, p.t, p.n_classes, p.Y, p.labelled
    a, b = (p.alpha, p.beta) if bug == "k ignored" else (p.a, p.b)
    a, b = (b, a) if bug == "swapped" else (a, b)
    a = 2 * a if bug == "half left off" else a
    on_V = b if bug == "gamma left off" else p.gamma * b
    if bug == "unlabelled taken as a class":
        Y, rows = np.eye(m)[p.y], np.arange(t)
    if bug == "labels first":
        rows = np.arange(len(rows))
    n = X.shape[1]
    H, W, V = slice(t), slice(t, t + n), slice(t + n, None)
    step = 0.95 / np.sqrt(np.linalg.norm(X, 2) ** 2 + 3 + p.gamma**2)
    cost = np.diag(np.repeat([0, a / 2, on_V / 2], [t, n, m]))
    G, Omega, Lambda = np.diag(np.repeat([1.0, 0], [t, n + m])), np.eye(t), Y
    P, y, turned = np.zeros((t, t)), np.zeros(t), bug == "wrong axis"
    for _ in range(iterations):
        slope = cost.copy()
        slope[H, H] = np.diag(y) - Omega - P
        slope[H, W] = ((Omega if turned else Omega.T) - np.eye(t)) @ X
        slope[rows, V] = p.gamma * (Lambda - Y)
        old, G = G, nearest_psd(G - step * slope)
        ahead = 2 * G - old
        M, Z = ahead[H, H], X @ ahead[W, H]
        Omega = project_rows(Omega + step * ((Z.T if turned else Z) - M))
        Lambda = project_rows(Lambda + step * p.gamma * (ahead[rows, V] - Y))
        P = P if bug == "signs free" else np.maximum(P - step * M, 0)
        y = y + step * (M.diagonal() - 1)
        watch(p.k * G[H, H])
    return p.k * G[H, H]


def splitting(p, iterations):
    """Douglas and Rachford's method on the exported conic form: an affine step, then the cone."""
    form = conic_form(p)
    A, n = form.A.toarray(), form.order
    inverse, w = np.linalg.pinv(A), np.zeros(len(form.c))
    for _ in range(iterations):
        G, rest = form.blocks(w)
        x = np.append(nearest_psd(G), rest.clip(0))
        target = 2 * x - w - form.c
        w += target - inverse @ (A @ target - form.b) - x
    return p.k * x[: n * n].reshape(n, n)[: p.t, : p.t]


BUGS = {
    "wrong axis": "over the wrong axis",
    "half left off": "twice the alpha",
    "gamma left off": "but not its regulariser",
    "k ignored": "k is ignored",
    "swapped": "swapped",
    "signs free": "N >= 0 dropped",
    "unlabelled taken as a class": "belong to the last class",
    "labels first": "belong to the first rows",
}
