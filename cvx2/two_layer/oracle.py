"""Problem (20) for a general solver: the lifted form of `reference`, in several scalings."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from cvx2.core import oracle
from cvx2.core.oracle import Oracle, SolverOptions
from cvx2.core.problem import is_finite
from cvx2.numerics.arrays import Array, row_dots
from cvx2.numerics.factors import Factor, factor
from cvx2.two_layer.bounds import best_upper_bound
from cvx2.two_layer.problem import Problem
from cvx2.two_layer.slack import Slack
from cvx2.two_layer.terms import Dual, Primal

_Units = tuple[Array | float, float, float]  # of W's rows, of V and of the cost


def lifted_form(problem: Problem, R: Array, **more: Any) -> Any:
    """`reference`'s statement of the problem, on the factor R of its kernel."""
    settings = problem.settings | {"loss": problem.second_loss.statement} | more
    m = settings.pop("n_classes")
    return oracle.import_reference("lifted").problem_20(R, problem.y, m, **settings)


class TwoLayerOracle(Oracle[Problem]):
    @cached_property
    def _factor(self) -> Factor:
        return factor(self.problem.data, self.problem.a)

    def size(self, limit: float) -> int:
        """Return the SDP's order. X is factored for its rank only if t + m is within the limit."""
        order = self.problem.t + self.problem.n_classes
        return order + (self._factor.R.shape[1] if order <= limit else 0)

    def state(self, units: _Units = (1.0, 1.0, 1.0)) -> Any:
        return lifted_form(self.problem, self._factor.R, units=units)

    def read(self, solved: Any) -> tuple[Primal | None, Dual | None]:
        """Offer the solver's y, and return the y that makes N stationary, as it is often better."""
        if not is_finite(solved.G.value):
            return None, None
        problem = self.problem
        H, W, V = solved.factors()
        point = best_upper_bound(problem, Primal(H, self._factor.to_public(W), V))[1]
        given = Dual(*solved.multipliers())
        if not is_finite(given):
            return point, None
        self.best.offer(None, given)
        M = Slack(problem, *given[:3]).matrix
        return point, given._replace(y=problem.level.mid + row_dots(M @ point.H, point.H))

    def runs(self, solver: str) -> Iterator[tuple[Any, SolverOptions]]:
        """Yield several choices of units and settings, since none is best on every problem."""
        problem = self.problem
        w = 1 / np.sqrt(self._factor.squares / problem.t + problem.a)
        v = 1 / np.sqrt(problem.gamma * problem.b)

        def by_cost() -> Any:
            """State it in units that make the best objective 1, and W and V at most about 1."""
            cost = self.best.upper
            return self.state((w * np.sqrt(cost), v * np.sqrt(cost), cost))

        if solver == "SCS":
            for share in (1e-2, 1e-4):
                yield self.state((w, min(1.0, v), 1.0)), {"eps": max(share * self.best.tol, 1e-12)}
            return
        settings = oracle.CLARABEL_SETTINGS if solver == "CLARABEL" else {}
        yield self.state((w, 1.0, 1.0)), settings
        yield by_cost(), settings
        yield self.state(), settings
        if solver == "CLARABEL":
            yield by_cost(), settings | {"dynamic_regularization_enable": True}
            yield by_cost(), oracle.CLARABEL_UNSCALED
