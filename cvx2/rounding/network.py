"""A two-layer network with boolean latent units, and the alternation that trains it on (2)."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from cvx2.core import limits
from cvx2.core.errors import InputError
from cvx2.core.solution import Solution, require_same_problem
from cvx2.core.validation import positive_integer
from cvx2.numerics import simplex_qp
from cvx2.numerics.arrays import Array, is_sparse, row_blocks
from cvx2.numerics.ball import Ball, Bracket, total_above
from cvx2.numerics.factors import dense_factor, dense_root, factor
from cvx2.two_layer.problem import Problem

SEARCH_TOL = 3e-2  # relative gap of the weight problems while codes are still moving
MAX_ENUMERATED_CODES = 256  # with more codes than this, a point's code moves by single swaps
_INNER_ITERATIONS = 3000
# a code changes only if its loss falls by more than this, so that ties cannot cycle
_LEAST_GAIN = 1e-9


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Network:
    """A feasible point of (2) with h units, k of them active for each point."""

    problem: Problem  #: The data and the penalties that the network was trained for.
    Phi: Array  #: The codes of the training points, as a t x h boolean matrix.
    W: Array  #: The first layer's weights, n x h on X's columns or t x h on K's.
    V: Array  #: The second layer's weights, m x h.
    #: A lower bound on (2), or 0 until a relaxation has been solved. It holds for every h, except
    #: in an `ExactNetwork`.
    lower_bound: float = 0.0
    rounds: int = 0  #: The number of rounds of alternation that were run.
    converged: bool = True  #: False if the codes were still changing when the rounds ran out.

    @cached_property
    def objective(self) -> float:
        """The objective of (2), computed from the problem, Phi, W and V, and rounded up."""
        problem = self.problem
        Phi = self.Phi.astype(float)
        responses = problem.data.responses(self.W)
        leads = responses * problem.k + (1 - Phi) - (responses * Phi).sum(axis=1)[:, None]
        first = problem.data.weight_norm(self.W, responses) * (problem.alpha / 2)
        hinges = problem.second_loss.above(Ball(Phi[problem.labelled]) @ self.V.T, problem.Y)
        second = (Ball(self.V) * self.V).sum() * (problem.beta / 2) + total_above(hinges)
        return float((first + total_above(leads.upper.max(axis=1)) + second * problem.gamma).upper)

    @property
    def gap(self) -> float:
        """The relative gap, (objective - lower_bound) / objective.

        No network for which the bound holds is better by more than this share.
        """
        return Bracket(self.lower_bound, self.objective).gap

    @property
    def scores(self) -> Array:
        """The t x m class scores of the training points."""
        return self.Phi @ self.V.T

    @property
    def labels(self) -> Array:
        """The class with the highest score, for each training point."""
        return self.scores.argmax(axis=1)

    def bounded_by(self, solution: Solution) -> "Network":
        """Return this network with a solution's lower bound, if that is above its own.

        The bound is recomputed from the solution's multipliers.

        Parameters
        ----------
        solution : Solution
            A solution of (20) for the same problem.
        """
        require_same_problem(self.problem, solution)
        return replace(self, lower_bound=max(self.lower_bound, solution.recheck().lower))

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}(units={self.Phi.shape[1]}, k={self.problem.k}, "
            f"objective={self.objective:.8g}, lower_bound={self.lower_bound:.8g}, "
            f"gap={self.gap:.2e})"
        )


def code_losses(Phi: Array, responses: Array, k: int) -> Array:
    """Loss (4), first form: max(1 - phi + k psi) - phi . psi along the last axis."""
    return (k * responses + (1 - Phi)).max(axis=-1) - (Phi * responses).sum(axis=-1)


def objective(problem: Problem, Phi: Array, responses: Array, squares: float, V: Array) -> float:
    """The objective of (2), where `squares` is |W|^2, in plain floating point."""
    first = code_losses(Phi, responses, problem.k).sum() + problem.alpha / 2 * squares
    second = problem.second_loss.values(Phi[problem.labelled] @ V.T, problem.Y).sum()
    return float(first + problem.gamma * (second + problem.beta / 2 * np.vdot(V, V)))


def top_codes(responses: Array, k: int) -> Array:
    """Activate the k largest responses of each row. Zero is no threshold: (4) ignores a shift."""
    Phi = np.zeros(responses.shape)
    np.put_along_axis(Phi, np.argsort(-responses, axis=1, kind="stable")[:, :k], 1.0, axis=1)
    return Phi


def validated_units(problem: Problem, n_units: Any) -> int:
    """Check that the problem can have a network, and return its number of units, h.

    By default there is room for two disjoint codes for each class, and for at least eight in all.
    """
    if not isinstance(problem, Problem):
        raise InputError(f"a network belongs to a cvx2.Problem, got {type(problem).__name__}")
    problem.require_plain("a network of boolean units")
    if n_units is None:
        return problem.k * max(8, 2 * problem.n_classes)
    h = positive_integer("n_units", n_units)
    if h < max(2, problem.k):
        raise InputError(f"n_units must be at least 2 and at least k = {problem.k}, got {h}")
    return h


@dataclass(frozen=True, eq=False)
class State:
    """Codes with the weights fitted to them."""

    Phi: Array
    first: simplex_qp.Result
    second: simplex_qp.Result
    responses: Array
    V: Array
    value: float
    rounds: int
    converged: bool = False


class Alternation:
    """Local search on one problem: fit the weights to the codes, and the codes to the weights."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.factor = factor(problem.data, problem.a)
        if is_sparse(self.factor.R):
            limits.require(problem.t, "wide sparse rows", limits.KERNEL_POINTS, "use fewer rows")
        self.F = dense_root(self.factor)

    def fit_weights(self, Phi: Array, tol: float, previous: State | None = None) -> State:
        """Fit both layers to the codes Phi, as two multi-class SVMs.

        With D = Phi/k less a stochastic matrix, the loss (4) is max_D <D, Phi - k psi>.
        """
        problem = self.problem
        k = self.problem.k
        warm = (None, None) if previous is None else (previous.first, previous.second)
        first = multiclass_svm(
            Phi, self.F, problem.alpha / k**2, Phi / k, tol=tol, warm_start=warm[0]
        )
        codes = dense_factor(Phi[problem.labelled])
        second = multiclass_svm(
            problem.Y, codes.R, problem.beta, problem.Y, tol=tol, warm_start=warm[1]
        )
        W = first.W / k
        V = codes.to_public(second.W).T
        responses = self.F @ W
        value = objective(problem, Phi, responses, float(np.vdot(W, W)), V)
        rounds = 1 if previous is None else previous.rounds + 1
        return State(Phi, first, second, responses, V, value, rounds)

    def fit_codes(self, state: State) -> Array:
        """Each point's best code. For an unlabelled point that is the k largest responses."""
        problem = self.problem
        k = self.problem.k
        top = top_codes(state.responses, k)
        gain = code_losses(state.Phi, state.responses, k) - code_losses(top, state.responses, k)
        Phi = np.where(gain[:, None] > _LEAST_GAIN, top, state.Phi)
        rows = problem.labelled
        Phi[rows] = _labelled_codes(problem, state.Phi[rows], state.responses[rows], state.V)
        return Phi

    def descend(self, start: Array | State, tol: float, max_rounds: int) -> State:
        """Alternate until no code changes. The best state seen is returned."""
        if isinstance(start, State):
            state = self.fit_weights(start.Phi, tol, start)
            best = min(state, start, key=lambda s: s.value)
        else:
            state = best = self.fit_weights(start, tol)
        while True:
            Phi = self.fit_codes(state)
            # The weights are only accurate to tol, so small changes of code could go on for ever.
            settled = np.array_equal(Phi, state.Phi) or state.rounds > best.rounds + 2
            if settled or state.rounds >= max_rounds:
                return replace(best, rounds=state.rounds, converged=settled)
            state = self.fit_weights(Phi, tol, state)
            best = min(best, state, key=lambda s: s.value)

    def network(self, state: State) -> Network:
        """Return the state as a `Network`, with W on the columns of X or K."""
        problem = self.problem
        features = self.factor
        W = features.R.T @ state.first.coefficients * (problem.k / problem.alpha)
        if features.R is self.F:
            W = state.first.W / problem.k
        return Network(
            problem=problem,
            Phi=state.Phi.astype(bool),
            W=features.to_public(W),
            V=state.V,
            rounds=state.rounds,
            converged=state.converged,
        )


def multiclass_svm(
    C: Array, F: Array, a: float, offset: Array, **options: Any
) -> simplex_qp.Result:
    """The weights of one layer, for the target codes C."""
    feasible = simplex_qp.Simplices((simplex_qp.Block(sign=-1.0),), offset=offset)
    return simplex_qp.solve(C, F, None, a, feasible, max_iterations=_INNER_ITERATIONS, **options)


def _labelled_codes(problem: Problem, Phi: Array, responses: Array, V: Array) -> Array:
    """The best of all codes if they are few; otherwise the best within one swap."""
    l, h = Phi.shape
    k = problem.k
    table = None
    if k == 1 or math.comb(h, k) <= MAX_ENUMERATED_CODES:
        table = np.eye(h)[np.array(list(combinations(range(h), k)))].sum(axis=1)
    count = k * (h - k) if table is None else len(table)
    best = Phi.copy()
    for rows in row_blocks(l, (count + 1) * max(h, len(V))):
        own = Phi[rows, None]
        Y = problem.Y[rows, None]
        others = _swaps(Phi[rows], k) if table is None else np.tile(table, (len(own), 1, 1))
        options = np.concatenate([own, others], axis=1)  # points x options x units
        hinge = problem.second_loss.values(options @ V.T, Y)
        costs = code_losses(options, responses[rows, None], k) + problem.gamma * hinge
        costs[:, 0] -= _LEAST_GAIN
        best[rows] = options[np.arange(len(own)), costs.argmin(axis=1)]
    return best


def _swaps(Phi: Array, k: int) -> Array:
    """For each row, the k (h - k) codes that trade one active unit for an idle one."""
    n, h = Phi.shape
    units = np.eye(h)[np.argsort(-Phi, axis=1, kind="stable")]  # the active ones come first
    changes = units[:, None, k:] - units[:, :k, None]
    return Phi[:, None] + changes.reshape(n, -1, h)
