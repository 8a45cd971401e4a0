"""A test for each exercise. It raises a `Fault`, which names the slip if it is a usual one."""

import math
from collections.abc import Callable

import numpy as np

from cvx2 import checking
from cvx2.core.oracle import import_reference
from cvx2.course.boost import check_boost
from cvx2.course.faults import Answer, Fault, compare, same
from cvx2.numerics.arrays import Array
from cvx2.rounding.network import top_codes
from cvx2.two_layer.problem import Problem


def _codes(rng: np.random.Generator, k: int) -> Array:
    return top_codes(rng.standard_normal((6, 4)), k).astype(float)


def _first_loss(answer: Answer, rng: np.random.Generator) -> None:
    Psi = rng.standard_normal((6, 4))
    Phi = _codes(rng, 1)
    Psi[0] += 5 * Phi[0]  # some slips show only at a point that has no loss
    wanted = (Phi * Psi).sum(axis=1, keepdims=True)
    terms = 1 - Phi + Psi - wanted
    losses = terms.max(axis=1)
    slips = {
        "add up the points' losses": losses,
        "the points' losses are averaged, and should be added": losses.mean(),
        "take the maximum along each row, with axis=1": terms.max(axis=0).sum(),
        "take a maximum for each point, and then add them up": terms.max(),
        "only a point's largest term counts, not all the positive ones": terms.clip(0).sum(),
        "the term -Phi is left out": (terms + Phi).max(axis=1).sum(),
        "the margin, 1 - Phi, is left out": (Psi - wanted).max(axis=1).sum(),
        "the wanted unit's response is not subtracted": (terms + wanted).max(axis=1).sum(),
        "Phi_j . Psi_j is a sum along row j": (1 - Phi + Psi - Phi * Psi).max(axis=1).sum(),
    }
    compare(answer(Psi, Phi), losses.sum(), "on six points and four units", slips)


def _count_codes(answer: Answer, _: np.random.Generator) -> None:
    for t, h, k in ((3, 5, 2), (2, 6, 3), (4, 3, 1)):
        each = math.comb(h, k)
        slips = {
            "that is the count for one point": each,
            "that is the count for k = 1": h**t,
            "the points choose independently, so their counts multiply": each * t,
            "the base and the exponent are swapped": t**each,
            "the order of a point's k units does not matter": math.perm(h, k) ** t,
            "a point's k units are different, and have no order": h ** (k * t),
            "each row must have exactly k ones": 2 ** (h * t),
            "in Python a power is **, and not ^": each ^ t,
        }
        compare(answer(t, h, k), each**t, f"for t = {t}, h = {h} and k = {k}", slips)


def _kernel(answer: Answer, rng: np.random.Generator) -> None:
    Phi = _codes(rng, 2)
    N = Phi @ Phi.T
    slips = {
        "the transpose is on the wrong factor, so it compares units and not points": Phi.T @ Phi,
        "a matrix product is @, and not *": Phi * Phi,
        "count the shared units, and not just whether there is one": N > 0,
        "do not divide by k": N / 2,
    }
    compare(answer(Phi), N, "on six points and four units", slips)


def _weight_cost(answer: Answer, rng: np.random.Generator) -> None:
    Phi = _codes(rng, 2)
    V = rng.standard_normal((2, 6)) @ Phi  # no part of it is wasted on the null space of Phi
    N = Phi @ Phi.T
    B = Phi @ V.T
    right = np.sum(V**2)
    slips = {
        "take the trace of that matrix": V @ V.T,
        "a trace adds up the diagonal only": (V @ V.T).sum(),
        "N stands where its pseudo-inverse should": np.trace(B.T @ N @ B),
        "the pseudo-inverse of N is left out": np.sum(B**2),
        "give the trace alone, with no factor of 1/2": right / 2,
    }
    try:
        found = answer(N, B)
    except np.linalg.LinAlgError:
        raise Fault("this N has no inverse; np.linalg.pinv gives the pseudo-inverse") from None
    compare(found, right, "for an N with no inverse", slips)


def _fractional_kernel(answer: Answer, _: np.random.Generator) -> None:
    N = np.asarray(answer(), dtype=float)
    if N.shape != (3, 3):
        raise Fault(f"N has shape {N.shape}, and should be 3 x 3")
    if not same(N, N.T):
        raise Fault("N is not symmetric")
    if not same(N.diagonal(), np.ones(3)):
        raise Fault("each entry on the diagonal must be k, which is 1")
    if N.min() < 0:
        raise Fault("N has a negative entry")
    if not import_reference("enumeration").in_N2(N, 1):
        least = np.linalg.eigvalsh(N)[0]
        raise Fault(f"N has the eigenvalue {least:.2g}, so it is not positive semidefinite")
    if same(N, N.round()):
        raise Fault("this N is the kernel of some codes; try an entry between 0 and 1")


def _lower_bound(answer: Answer, rng: np.random.Generator) -> None:
    t = 5
    c = 7.0
    S = rng.standard_normal((t, t))
    S = S + S.T
    P = rng.random((t, t))
    P = P + P.T
    y = 3 * rng.standard_normal(t)

    def bound(Q: Array) -> float:
        return c - y.sum() - t * np.linalg.eigvalsh(Q)[-1]

    Q = S + P - np.diag(y)
    values = np.linalg.eigvalsh(Q)
    right = bound(Q)
    slips = {
        "the eigenvalue is not multiplied by t": c - y.sum() - values[-1],
        "that is the least eigenvalue; eigvalsh puts the largest last": c - y.sum() - t * values[0],
        "the eigenvalue's term has the wrong sign": c - y.sum() + t * values[-1],
        "both terms should be subtracted from c": 2 * c - right,
        "the sum of y has the wrong sign": right + 2 * y.sum(),
        "the sum of y is left out": right + y.sum(),
        "c is left out": right - c,
        "P is left out": bound(Q - P),
        "P has the wrong sign": bound(Q - 2 * P),
        "Diag y has the wrong sign": bound(S + P + np.diag(y)),
        "y is taken from every row; np.diag(y) puts it on the diagonal": bound(S + P - y),
    }
    compare(answer(c, S, P, y), right, "on five points", slips)


def _m_step(answer: Answer, rng: np.random.Generator) -> None:
    N, Gamma = (A + A.T for A in rng.standard_normal((2, 5, 5)))
    for mu, k in ((0.4, 2), (3.0, 1)):
        M = answer(N, Gamma, mu, k)
        if np.shape(M) != N.shape:
            raise Fault(f"M has shape {np.shape(M)}, and should have N's shape, {N.shape}")
        finding = checking.check_m_step(N, Gamma, mu, M, k=k)
        if not finding:
            raise Fault(finding.reason)


def _gradient(answer: Answer, rng: np.random.Generator) -> None:
    k = 3  # not 2, so that a lost k can be told from a lost half
    X = rng.standard_normal((5, 3))
    problem = Problem(X, np.arange(5) % 2, alpha=0.3, beta=1.4, gamma=0.8, k=k)
    Omega = rng.dirichlet(np.ones(5), 5)
    Lambda = rng.dirichlet(np.ones(2), 5)

    def first_layer(A: Array) -> Array:
        return k * A @ A.T / (2 * problem.alpha)

    C = problem.Y - Lambda
    mean = (Omega + Omega.T) / 2
    first = first_layer((np.eye(5) - Omega).T @ X)
    second = problem.gamma * k * C @ C.T / (2 * problem.beta)
    S = mean + first + second
    wrong_S = {
        "the transpose in A = (I - Omega)'X is missing": (
            mean + first_layer((np.eye(5) - Omega) @ X) + second
        ),
        "the I in A is the identity matrix, np.eye(t), and not the number 1": (
            mean + first_layer((1 - Omega).T @ X) + second
        ),
        "Omega is not averaged with its transpose": Omega + first + second,
        "Omega + Omega' is not halved": S + mean,
        "the term in Omega + Omega' is left out": first + second,
        "the term in AA' is left out": mean + second,
        "the term in CC' is left out": mean + first,
        "gamma is left out": mean + first + second / problem.gamma,
        "the factor k before AA' and CC' is left out": mean + (first + second) / k,
        "the terms in AA' and CC' are not halved": mean + 2 * (first + second),
        "divide by (2 * alpha) and (2 * beta), with the brackets": (
            mean + first * problem.alpha**2 + second * problem.beta**2
        ),
    }
    slips = {hint: -each / k for hint, each in wrong_S.items()}
    for name, result in {"S": S, "-S": -S, "S/k": S / k}.items():
        slips[f"that is {name}, so look again at the factor before <N, S> in F"] = result
    compare(answer(problem, Omega, Lambda), -S / k, f"on five points with k = {k}", slips)


def _new_column(answer: Answer, rng: np.random.Generator) -> None:
    A = rng.standard_normal((5, 5))
    G = A + A.T
    h = answer(G)
    if np.shape(h) != (5,):
        raise Fault(f"for a 5 x 5 gradient, h has shape {np.shape(h)}, and should have (5,)")
    values, vectors = np.linalg.eigh(G)
    if same(h, values):
        raise Fault("those are the eigenvalues, and h should be an eigenvector")
    if any(same(h, row) for row in vectors):
        raise Fault("that is a row of eigh's matrix, whose eigenvectors are its columns")
    finding = checking.check_boosting_direction(G, h)
    if not finding:
        raise Fault(finding.reason)
    if not same(np.linalg.norm(h), 1.0):
        raise Fault("h has the right direction, but its length should be 1")


def _best_mix(answer: Answer, _: np.random.Generator) -> None:
    for J, gamma, beta in ((40.0, 1.5, 0.7), (3.0, 0.6, 1.9), (0.05, 1.2, 0.8)):
        e = math.sqrt(gamma * beta / (2 * J))
        slips = {
            "e may not be above 1": e,
            "the square root is missing": e**2,
            "the 2 in the second layer's cost is left out": e * math.sqrt(2),
            "the fraction is upside down": 1 / e,
            "that is the least cost, and not the e that gives it": 2 * e * J,
        }
        where = f"for J = {J:g}, gamma = {gamma:g} and beta = {beta:g}"
        compare(answer(J, gamma, beta), min(1.0, e), where, slips)


def _two_hinges(answer: Answer, _: np.random.Generator) -> None:
    for d in (0.4, 3.0, -2.0, 0.0):
        one = max(0.0, 1 - d)
        other = max(0.0, 1 + d)
        slips = {
            "a hinge loss is never negative, so each needs its max with 0": 2.0,
            "the loss of the point of class 0 is left out": one,
            "the loss of the point of class 1 is left out": other,
            "for the point of class 0, the lead is -d": 2 * one,
            "each class must lead by 1, and not just by 0": abs(d),
            "add the two losses": (one, other),
        }
        compare(answer(d), one + other, f"for d = {d:g}", slips)


EXERCISES: dict[str, Callable[[Answer, np.random.Generator], None]] = {
    "first_loss": _first_loss,
    "count_codes": _count_codes,
    "kernel": _kernel,
    "weight_cost": _weight_cost,
    "fractional_kernel": _fractional_kernel,
    "lower_bound": _lower_bound,
    "m_step": _m_step,
    "gradient": _gradient,
    "new_column": _new_column,
    "boost": check_boost,
    "best_mix": _best_mix,
    "two_hinges": _two_hinges,
}
