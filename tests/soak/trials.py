"""One seeded trial of the certificate: solve a problem in several forms, and look for a lie."""

import warnings
from contextlib import ExitStack
from dataclasses import replace
from fractions import Fraction
from itertools import permutations
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np

from cvx2 import NotCertifiedWarning, Problem, Solution, check, family, fast
from cvx2.checking import prove
from cvx2.family.softmax_network.network import local_search
from cvx2.fast.settings import Routes
from cvx2.numerics.ball import Bracket
from cvx2.testing.sampling import SIGNED, Sampler, picker, with_options
from cvx2.two_layer.slack import Slack
from tests.fast.routes import ROUTES
from tests.soak import exact, regimes

TOL = 1e-6
_MOST_ITERATIONS = 300  # and no time limit, so that a seed fixes the result
_AS_IF_LARGE = (
    *(f"two_layer.{module}.DENSE_ORDER" for module in ("bounds", "slack")),
    "fast.workspace.DENSE_ORDER",
    "two_layer.slack._TALL",
)
_LARGE = Routes(
    few_rows=0, single_from=0, sparse_from=0, eigenvalue_up_to=0, largest_active_set=1.0
)
_SHIFTS = np.concatenate([-np.logspace(-2, -16, 8), np.logspace(-16, -1, 16)])  # ascending


class Result(NamedTuple):
    """What became of one problem."""

    model: str
    regime: str
    form: str
    gap: float
    false_bounds: list[str]
    false_verdicts: list[str]


def _solved(solve: Any, problem: Any, tol: float = TOL) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", NotCertifiedWarning)  # the gap is counted
        return solve(problem, tol=tol, callback=lambda row: row.iteration >= _MOST_ITERATIONS)


def _failed(claims: dict[str, Any]) -> list[str]:
    return [claim for claim, holds in claims.items() if not holds]


def _contradictions(name: str, same: dict[str, Any]) -> list[str]:
    """Valid brackets of one optimum have a point in common."""
    return [
        f"its lower bound is above the objective of the {other} form"
        for other, solution in same.items()
        if name in same and not same[name].lower_bound <= solution.objective
    ]


def _exactly_rechecked(solution: Solution) -> Fraction:
    """The exact bound of the multipliers that `recheck` ends with.

    On a large problem it lowers y at the points that no other multiplier involves, so it can prove
    more than the stored multipliers do.
    """
    repaired = solution.problem.lower_bound(solution.dual)[1]
    return prove(replace(solution, dual=repaired)).lower_bound


def _with_targets(problem: Problem, seed: int) -> Problem:
    """The squared loss, with targets from 1e-6 to 1e6 in size, at times far from centred."""
    rng = np.random.default_rng([seed, 2])
    Y = rng.standard_normal((problem.t, rng.integers(1, 4))) + rng.choice([0, 0, 1, 100])
    Y *= 10 ** rng.uniform(-6, 6) if rng.random() < 0.3 else 1
    Y[problem.y < 0] = np.nan
    return problem.replace(y=Y, loss="squared", n_classes=None)


def _with_options(problem: Problem, seed: int, signed: bool) -> Problem:
    rng = np.random.default_rng([seed, 1])
    options = (*problem.OPTIONS, SIGNED) if signed else problem.OPTIONS
    return with_options(picker(rng), problem, options, extreme=rng.random() < 0.5)


def two_layer(
    seed: int,
    regime: str,
    t: int | None = None,
    options: bool = False,
    squared: bool = False,
    tol: float = TOL,
    signed: bool = False,
) -> list[Result]:
    """Each form's bounds against rational arithmetic, and `check` on its N and on a blend."""
    rng = np.random.default_rng(seed)
    t = t or int(rng.integers(17, 23) if rng.random() < 0.02 else rng.integers(2, 11))
    problems = regimes.two_layer(rng, regime, t)
    if squared:
        problems = {form: _with_targets(problem, seed) for form, problem in problems.items()}
    if options or signed:
        problems = {
            form: _with_options(problem, seed, signed) for form, problem in problems.items()
        }
    solutions: dict[str, Solution] = {f: _solved(fast.solve, p, tol) for f, p in problems.items()}
    same = {f: s for f, s in solutions.items() if (f, regime) != ("kernel", "float32")}
    share = 10 ** rng.uniform(-4, 0)
    blend = (1 - share) * solutions["dense"].N + share * problems["dense"].k * np.eye(t)
    on_blend = {f: check(s.problem, blend, solution=s) for f, s in solutions.items()}
    opposed = any(on_blend[f].optimal and on_blend[g].wrong for f, g in permutations(same, 2))

    results = []
    for form, solution in solutions.items():
        proof, own = prove(solution), check(solution.problem, solution.N, solution=solution)
        again = solution.recheck()
        bounds = {
            "lower bound <= its exact value": solution.lower_bound <= proof.lower_bound,
            "rechecked bound <= its exact value": again.lower <= proof.lower_bound
            or again.lower <= _exactly_rechecked(solution),
            "objective >= its exact value": min(solution.objective, again.upper) >= proof.objective,
            "F(N) >= the exact lower bound": min(own.objective, on_blend[form].objective)
            >= proof.lower_bound,
            "F(N) >= its own lower bound": all(
                v.objective_lower <= v.objective for v in (own, on_blend[form])
            ),
        }
        verdicts = {
            "prove accepts the solution": not proof.faults,
            "an optimal status is exactly so": solution.status != "optimal" or proof.gap <= tol,
            "a proved N is not called wrong": not (proof.gap <= own.tol and own.wrong),
            "the forms agree on one N": not opposed,
        }
        false_bounds = _failed(bounds) + _contradictions(form, same)
        results.append(
            Result("two-layer", regime, form, solution.gap, false_bounds, _failed(verdicts))
        )
    return results


def by_route(seed: int, regime: str, turn: int, signed: bool = False) -> list[Result]:
    """`two_layer`, with one route of the solver forced on."""
    routes, tol = list(ROUTES.values())[turn % len(ROUTES)]
    with patch("cvx2.fast.settings.ROUTES", routes):
        options = turn % 4 > 1
        return two_layer(seed, regime, None, options, turn % 3 == 2, tol, signed)


def sparsely_confirmed(seed: int, regime: str) -> list[Result]:
    """`two_layer` with every bound proved as for a large problem, then that proof at its edge.

    The last result's gap is the least that the sparse confirmation proves by itself.
    """
    with ExitStack() as stack:
        for name in _AS_IF_LARGE:
            stack.enter_context(patch(f"cvx2.{name}", 0))
        turn = seed // len(regimes.REGIMES)
        routes = replace(_LARGE, all_from=0) if turn % 2 else _LARGE
        stack.enter_context(patch("cvx2.fast.settings.ROUTES", routes))
        results = two_layer(seed, regime, options=turn % 4 > 1, squared=turn % 3 == 2)
        rng = np.random.default_rng(seed)
        problem = regimes.two_layer(rng, regime, int(rng.integers(2, 13)))["dense"]
        solution, lower, false = _solved(fast.solve, problem), 0.0, []
        slack, y = Slack(problem, *solution.dual[:3]), solution.dual.y
        for shift in solution.objective / problem.t * _SHIFTS:
            with np.errstate(all="ignore"):
                value = slack.confirm(y + shift)
            if value is not None and value > 0:
                lower = value
                if value > prove(replace(solution, dual=slack.dual(y + shift))).lower_bound:
                    false.append(f"a bound confirmed at the shift {shift:g} <= its exact value")
                break
    edge = Result("two-layer", regime, "edge", Bracket(lower, solution.objective).gap, false, [])
    return [*results, edge]


def two_layer_relatives(seed: int, regime: str, t: int) -> list[str]:
    """The false claims among a problem, a reordering of it, and it with a further column."""
    rng = np.random.default_rng(seed)
    problem = regimes.two_layer(rng, regime, t)["dense"]
    settings = {name: getattr(problem, name) for name in ("alpha", "beta", "gamma", "k")}
    found = {
        name: _solved(fast.solve, Problem(X, y, n_classes=problem.n_classes, **settings))
        for name, (X, y) in _relatives(rng, problem.X, problem.y).items()
    }
    return [fault for name in found for fault in _against_relatives(name, found)]


def sibling(seed: int, regime: str, name: str) -> list[Result]:
    """A sibling's problem in each form, reordered, and with a further column."""
    rng, model = np.random.default_rng(seed), regimes.SIBLINGS[name]
    t = int(rng.integers(3, 9))
    X, alpha = regimes.points(rng, regime, t), regimes.weight(rng, regime)
    if regime == "plain":
        sampler = Sampler(min_points=t, max_points=t, kernels=False, model="svm")
        drawn = sampler.problem(picker(rng), sampler.flaws(picker(rng)))
        X = drawn.X
        alpha = drawn.alpha
    y = model.targets(rng, t) if model.targets else None
    problems = {f: model.problem(*data, alpha) for f, data in _relatives(rng, X, y).items()}
    if model.kind is not family.MultipleKernelProblem:
        problems |= {form: model.problem(X, y, alpha, form) for form in ("sparse", "kernel")}
    if model.kind is family.ManifoldProblem:
        del problems["wider"]  # a column changes the distances to be kept
        if not np.isclose(problems["kernel"].unit, problems["dense"].unit, rtol=1e-14, atol=0):
            del problems["kernel"]  # its distances are in other units
    found = {form: _solved(family.solve, problem) for form, problem in problems.items()}
    results = []
    for form, solution in found.items():
        again = solution.recheck()
        bounds = {"lower bound <= objective": again.lower <= again.upper}
        verdicts = {"optimal is rechecked": solution.status != "optimal" or again.gap <= 2 * TOL}
        false_bounds = _failed(bounds) + _against_relatives(form, found)
        results.append(Result(name, regime, form, solution.gap, false_bounds, _failed(verdicts)))
    return results


def softmax_network(seed: int, regime: str) -> list[Result]:
    """Both bounds against rational arithmetic, and the lower one against actual networks."""
    rng = np.random.default_rng(seed)
    t = int(rng.integers(2, 9))
    plain = regimes.two_layer(rng, regime, t)["dense"]
    settings = {"alpha": plain.a / 10, "beta": plain.b, "gamma": plain.gamma}
    problem = family.SoftmaxNetworkProblem(plain.X, plain.y, n_classes=plain.n_classes, **settings)
    # On a grid, the kernel is exactly that of its points, so rational arithmetic can take it.
    unit = 2.0 ** np.ceil(np.log2(np.abs(plain.X).max(axis=1, keepdims=True) + 1e-30))
    X = np.round(plain.X / unit * 2**20) / 2**20 * unit
    results = []
    for form, each in {"dense": problem, "kernel": problem.replace(K=X @ X.T)}.items():
        solution = _solved(family.solve, each)
        truth = exact.SoftmaxNetwork(each)
        lower, upper = truth.optimum(solution)
        with np.errstate(all="ignore"):
            network = local_search(each, solution.labels)
        codes = np.eye(network.V.shape[1])[network.units]
        bounds = {
            "lower bound <= its exact value": solution.lower_bound <= max(lower, 0),
            "objective >= its exact value": solution.objective >= upper,
            "lower bound <= a network": lower <= truth.upper((codes, network.W, network.V)),
        }
        verdicts = {
            "optimal is exactly so": solution.status != "optimal" or upper - lower <= TOL * upper
        }
        name = "softmax network"
        results.append(Result(name, regime, form, solution.gap, _failed(bounds), _failed(verdicts)))
    return results


def _relatives(rng: np.random.Generator, X: Any, y: Any) -> dict[str, tuple[Any, Any]]:
    rows, columns = (rng.permutation(size) for size in X.shape)
    extra = rng.standard_normal(len(X)) * (rng.random(len(X)) < 0.3)
    return {
        "dense": (X, y),
        "reordered": (X[rows][:, columns], None if y is None else y[rows]),
        "wider": (np.column_stack([extra * 10 ** rng.uniform(0, regimes.ORDERS), X]), y),
    }


def _against_relatives(name: str, found: dict[str, Any]) -> list[str]:
    """A further column never raises the optimum, and nothing else changes it."""
    same = {form: solution for form, solution in found.items() if form != "wider"}
    return _contradictions(name, found if name == "wider" else same)
