"""Marking for the exercises of the lessons."""

from collections.abc import Callable, Iterator
from itertools import combinations, product
from typing import Any

import numpy as np

from cvx2 import checking
from cvx2.core.oracle import import_reference
from cvx2.core.validation import choice
from cvx2.numerics.arrays import Array
from cvx2.rounding.network import top_codes
from cvx2.two_layer.problem import Problem
from cvx2.two_layer.slack import Slack

Answer = Callable[..., Any]
Faults = Iterator[str]
_TRIALS = 4


def _differs(found: Any, right: Any, where: str) -> Faults:
    if np.shape(found) != np.shape(right):
        yield f"{where}, the result has shape {np.shape(found)}, and should have {np.shape(right)}"
    elif not np.allclose(found, right, rtol=1e-6):
        values = f": {float(found):.6g}, not {float(right):.6g}" if np.ndim(right) == 0 else ""
        yield f"{where}, the result is wrong{values}"


def _codes(rng: np.random.Generator, k: int) -> Array:
    return top_codes(rng.standard_normal((6, 4)), k).astype(float)


def _first_loss(answer: Answer, rng: np.random.Generator) -> Faults:
    Psi = rng.standard_normal((6, 4))
    Phi = _codes(rng, 1)
    right = import_reference("lemmas").lemma_3_left(Psi, Phi)
    yield from _differs(answer(Psi, Phi), right, "on six points and four units")


def _count_codes(answer: Answer, rng: np.random.Generator) -> Faults:
    t, h, k = (int(n) for n in rng.integers([2, 4, 2], [4, 6, 4]))
    right = sum(1 for _ in product(combinations(range(h), k), repeat=t))
    yield from _differs(answer(t, h, k), right, f"for t = {t}, h = {h} and k = {k}")


def _kernel(answer: Answer, rng: np.random.Generator) -> Faults:
    Phi = _codes(rng, 2)
    right = [[np.sum((a > 0) & (b > 0)) for a in Phi] for b in Phi]
    yield from _differs(answer(Phi), right, "on six points and four units")


def _weight_cost(answer: Answer, rng: np.random.Generator) -> Faults:
    Phi = _codes(rng, 2)
    V = rng.standard_normal((2, 6)) @ Phi  # no part of it is wasted on the null space of Phi
    yield from _differs(answer(Phi @ Phi.T, Phi @ V.T), np.sum(V**2), "for a singular N")


def _fractional_kernel(answer: Answer, _: np.random.Generator) -> Faults:
    N = np.asarray(answer(), dtype=float)
    sets = import_reference("enumeration")
    if N.shape != (3, 3):
        yield f"N has shape {N.shape}, and should be 3 x 3"
    elif not (np.allclose(N, N.T) and sets.in_N2(N, 1)):
        yield "N must be symmetric, positive semidefinite and nonnegative, with a unit diagonal"
    elif np.allclose(N, N.round()):
        yield "this N is the kernel of some codes; try an entry between 0 and 1"


def _lower_bound(answer: Answer, rng: np.random.Generator) -> Faults:
    S = rng.standard_normal((5, 5))
    P = rng.random((5, 5))
    y = 3 * rng.standard_normal(5)
    S = S + S.T
    P = P + P.T
    right = 7.0 - y.sum() - 5 * np.linalg.eigvalsh(S + P - np.diag(y))[-1]
    yield from _differs(answer(7.0, S, P, y), right, "on five points")


def _m_step(answer: Answer, rng: np.random.Generator) -> Faults:
    N, Gamma = (A + A.T for A in rng.standard_normal((2, 5, 5)))
    M = answer(N.copy(), Gamma, 0.4, 2)
    if np.shape(M) != N.shape:
        yield from _differs(M, N, "for a 5 x 5 matrix N")
    elif not (found := checking.check_m_step(N, Gamma, 0.4, M, k=2)):
        yield found.reason


def _gradient(answer: Answer, rng: np.random.Generator) -> Faults:
    problem = Problem(rng.standard_normal((5, 2)), np.arange(5) % 2, beta=1.4, gamma=0.8, k=2)
    Omega = rng.dirichlet(np.ones(5), 5)
    Lambda = rng.dirichlet(np.ones(2), 5)
    S = Slack(problem, Omega, Lambda, np.zeros((5, 5))).matrix + np.eye(5)
    found = answer(problem, Omega, Lambda)
    for words, slip in {"S": S, "-S": -S, "S/k": S / 2}.items():
        if not any(_differs(found, slip, "")):
            yield f"that is {words}; look again at the factor before <N, S> in F"
    yield from _differs(found, -S / 2, "on five points, with k = 2")


def _new_column(answer: Answer, rng: np.random.Generator) -> Faults:
    A = rng.standard_normal((5, 5))
    h = np.squeeze(answer(A + A.T))
    if np.shape(h) != (5,):
        yield f"for a 5 x 5 gradient, h should be a vector of 5 numbers; its shape is {h.shape}"
    elif not (found := checking.check_boosting_direction(A + A.T, h)):
        yield found.reason


def _boost(answer: Answer, rng: np.random.Generator) -> Faults:
    """On |N - A|^2/2, whose minimum over PSD N has one column for each positive eigenvalue."""
    axes = np.linalg.qr(rng.standard_normal((5, 5)))[0]
    searched = []
    values = np.array([3.0, 1.0, -0.5, -1.0, -2.0])

    def local_search(H: Array) -> Array:
        searched.append(H)
        return (axes * np.sqrt(values.clip(0)))[:, : H.shape[1]]

    H = answer(axes[:, :1] * 3**0.5, lambda N: N - axes * values @ axes.T, local_search)
    if not searched or np.shape(searched[0]) != (5, 2):
        yield "H should get one new column h, and then go to local_search"
    elif not abs(searched[0][:, 1] @ axes[:, 1]) > 0.99 * np.linalg.norm(searched[0][:, 1]):
        yield "h should come from the gradient at N = HH'"
    elif np.shape(H) != (5, 2) or not np.allclose(H, local_search(H)):
        yield "return the H at which no column has a negative slope, and add none after that"


def _best_mix(answer: Answer, rng: np.random.Generator) -> Faults:
    gamma, beta = rng.uniform(0.5, 2, 2).round(1)
    for J in (40.0, 0.05):
        right = min(1.0, np.sqrt(gamma * beta / (2 * J)))
        yield from _differs(answer(J, gamma, beta), right, f"for {J=}, gamma={gamma}, beta={beta}")


def _two_hinges(answer: Answer, _: np.random.Generator) -> Faults:
    for d in (0.0, 0.5, 3.0, -2.0):
        yield from _differs(answer(d), max(2.0, 1 + abs(d)), f"for d = {d:g}")


EXERCISES: dict[str, Callable[[Answer, np.random.Generator], Faults]] = {
    marker.__name__[1:]: marker
    for marker in (
        *(_first_loss, _count_codes, _kernel, _weight_cost, _fractional_kernel),
        *(_lower_bound, _m_step, _gradient, _new_column, _boost, _best_mix, _two_hinges),
    )
}


class _BlankError(Exception):
    pass


def mark(answer: Answer) -> bool:
    """Try a lesson's exercise, which is known by its function's name, and print how it did.

    It returns whether the answer is right, and raises nothing, so that a notebook runs on.
    """
    name = choice("the function's name", getattr(answer, "__name__", None), tuple(EXERCISES))

    def filled_in(*arguments: Any) -> Any:
        result = answer(*arguments)
        if result is None or result is Ellipsis:
            raise _BlankError
        return result

    rng = np.random.default_rng(0)
    try:
        fault = next((f for _ in range(_TRIALS) for f in EXERCISES[name](filled_in, rng)), None)
    except _BlankError:
        fault = "it returns nothing yet"
    except Exception as error:  # whatever a student's code raises is a finding
        fault = f"{type(error).__name__}: {error}"
    print(f"{name}: right" if fault is None else f"{name}: not yet; {fault}")
    return fault is None
