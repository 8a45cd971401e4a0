"""Marking for the exercises of the lessons."""

from collections.abc import Callable, Iterator
from itertools import combinations, product
from typing import Any

import numpy as np

from cvx2 import checking
from cvx2.core.oracle import import_reference
from cvx2.core.validation import choice
from cvx2.numerics.arrays import Array, dense
from cvx2.rounding.network import top_codes
from cvx2.two_layer.evaluation import evaluate_as_given
from cvx2.two_layer.problem import Problem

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
    Psi, Phi = rng.standard_normal((6, 4)), _codes(rng, 1)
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
    N, sets = np.asarray(answer(), dtype=float), import_reference("enumeration")
    if N.shape != (3, 3):
        yield f"N has shape {N.shape}, and should be 3 x 3"
    elif not (np.allclose(N, N.T) and sets.in_N2(N, 1)):
        yield "N must be symmetric, positive semidefinite and nonnegative, with a unit diagonal"
    elif np.allclose(N, N.round()):
        yield "this N is the kernel of some codes; try an entry between 0 and 1"


def _lower_bound(answer: Answer, rng: np.random.Generator) -> Faults:
    S, P, y = rng.standard_normal((5, 5)), rng.random((5, 5)), 3 * rng.standard_normal(5)
    S, P = S + S.T, P + P.T
    right = 7.0 - y.sum() - 5 * np.linalg.eigvalsh(S + P - np.diag(y))[-1]
    yield from _differs(answer(7.0, S, P, y), right, "on five points")


def _m_step(answer: Answer, rng: np.random.Generator) -> Faults:
    N, Gamma = (A + A.T for A in rng.standard_normal((2, 5, 5)))
    if not (found := checking.check_m_step(N, Gamma, 0.4, answer(N.copy(), Gamma, 0.4, 2), k=2)):
        yield found.reason


def _gradient(answer: Answer, rng: np.random.Generator) -> Faults:
    X, H = rng.standard_normal((5, 2)), rng.random((5, 5))
    problem, N = Problem(X, np.arange(5) % 2, alpha=0.6, beta=1.4, gamma=0.8, k=2), H @ H.T
    N *= 2 / np.sqrt(np.outer(N.diagonal(), N.diagonal()))
    Omega, Lambda, *_ = evaluate_as_given(problem, N, 1e-8, 1e-13).slack.dual(np.zeros(5))
    G = answer(problem, dense(Omega), Lambda)
    if not (found := checking.check_subgradient(problem, N, G, tol=1e-5)):
        yield found.reason


def _new_column(answer: Answer, rng: np.random.Generator) -> Faults:
    G = rng.standard_normal((5, 5))
    if not (found := checking.check_boosting_direction(G + G.T, answer(G + G.T))):
        yield found.reason


EXERCISES: dict[str, Callable[[Answer, np.random.Generator], Faults]] = {
    marker.__name__[1:]: marker
    for marker in (
        *(_first_loss, _count_codes, _kernel, _weight_cost, _fractional_kernel),
        *(_lower_bound, _m_step, _gradient, _new_column),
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
        if (result := answer(*arguments)) is None or result is Ellipsis:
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
