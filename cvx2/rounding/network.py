"""A two-layer network with boolean latent units, and its objective (2)."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from cvx2.core.errors import InputError
from cvx2.core.solution import Solution, require_same_problem
from cvx2.core.validation import positive_integer
from cvx2.numerics.arrays import Array
from cvx2.numerics.ball import Ball, total_above
from cvx2.numerics.bracket import Bracket
from cvx2.two_layer.problem import Problem


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Network:
    """A feasible point of (2) with h units, k of them active for each point."""

    problem: Problem
    Phi: Array  # t x h, boolean: the training points' codes
    W: Array  # n x h on X's columns, or t x h on K's
    V: Array  # m x h
    lower_bound: float = 0.0  # on (2) for every h; 0 until a relaxation has been solved
    rounds: int = 0  # of alternation
    converged: bool = True  # False if the codes were still changing when the rounds ran out

    @cached_property
    def objective(self) -> float:
        """The objective of (2), computed from the problem, Phi, W and V, and rounded up."""
        problem, Phi = self.problem, self.Phi.astype(float)
        responses = problem.data.responses(self.W)
        leads = responses * problem.k + (1 - Phi) - (responses * Phi).sum(axis=1)[:, None]
        first = problem.data.weight_norm(self.W, responses) * (problem.alpha / 2)
        hinges = problem.second_loss.above(Ball(Phi[problem.labelled]) @ self.V.T, problem.Y)
        second = (Ball(self.V) * self.V).sum() * (problem.beta / 2) + total_above(hinges)
        return float((first + total_above(leads.upper.max(axis=1)) + second * problem.gamma).upper)

    @property
    def gap(self) -> float:
        """(objective - lower_bound) / objective: no network that it bounds is better by more."""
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
        """This network with the lower bound of a solution of (20) for the same problem,
        recomputed from its witnesses."""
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
    """h. By default there is room for two disjoint codes a class, and for at least eight."""
    if not isinstance(problem, Problem):
        raise InputError(f"a network belongs to a cvx2.Problem, got {type(problem).__name__}")
    problem.require_plain("a network of boolean units")
    if n_units is None:
        return problem.k * max(8, 2 * problem.n_classes)
    h = positive_integer("n_units", n_units)
    if h < max(2, problem.k):
        raise InputError(f"n_units must be at least 2 and at least k = {problem.k}, got {h}")
    return h
