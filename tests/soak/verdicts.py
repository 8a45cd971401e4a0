"""Submit exactly feasible answers to `check`, and confirm each verdict in rational arithmetic.

    python -m tests.soak.verdicts TRIALS [--first SEED] [--jobs N]

A trial's number is its seed, and gives one problem with about eight answers. A verdict that the
exact bounds do not bear out is a finding, and the exit status is then 1.
"""

import argparse
import warnings
from collections import Counter
from fractions import Fraction

import numpy as np
from joblib import Parallel, delayed
from scipy import sparse

import cvx2
from benchmarks.common import print_header, print_row
from cvx2.testing.sampling import Sampler, picker, with_options
from tests.soak import exact
from tests.soak.answers import answers
from tests.soak.regimes import SIBLINGS

KINDS = ("two-layer",) * 5 + tuple(SIBLINGS) + ("robust regression",)
SCALINGS = ("unit", "all", "all", "point", "column", "target", "drawn", "drawn", "drawn")
REALS = (float, np.float16, np.float32, np.float64, np.longdouble)
INTEGERS = (int, np.int8, np.uint8, np.int32, np.uint64)
XOR = np.array([[1.0, 1], [-1, -1], [1, -1], [-1, 1]])


def drawn(rng, kind, scaling):
    """A problem whose weights are NumPy scalars. A kernel is exactly that of its points."""

    def real(value):
        return REALS[rng.integers(len(REALS))](value)

    if scaling == "drawn":  # as `cvx2.testing.problems` draws them
        is_sibling = kind != "two-layer"
        model = SIBLINGS[kind].kind.model if is_sibling else kind
        options = not is_sibling and rng.random() < 0.25
        sampler = Sampler(min_points=2, max_points=8, kernels=False, model=model, options=options)
        return sampler.problem(picker(rng), sampler.flaws(picker(rng)))
    t, n = 2 * int(rng.integers(2, 5)), int(rng.integers(1, 4))
    form = rng.choice(["dense", "dense", "sparse", "kernel"])
    X, scale = rng.standard_normal((t, n)), 10 ** rng.uniform(-12, 14)
    if rng.random() < 0.3:
        X = np.tile(XOR, (2, 1))[:t] if rng.random() < 0.5 else np.round(X)
    if form == "kernel" or kind.startswith("kernels"):
        X, scale = np.round(64 * X) / 64, 2.0 ** round(np.log2(scale))
        form = "dense" if scaling == "column" and form == "kernel" else form
    if scaling in ("all", "point", "column"):
        X[{"all": ..., "point": 0, "column": (..., 0)}[scaling]] *= scale
    if kind != "two-layer":
        model = SIBLINGS[kind]
        y = model.targets and model.targets(rng, t)
        if scaling == "target" and y is not None and y.dtype.kind == "f":
            y = X @ rng.standard_normal(X.shape[1]) / 4 + 0.01 * y
            y[0] = scale
        if kind.startswith("clustering"):
            model = model._replace(settings=model.settings | {"balance": real(0.1)})
        return model.problem(X, y, real(10 ** rng.uniform(-2, 1)), form)
    y = np.arange(t) // 2 % 2 if rng.random() < 0.6 else np.append(0, rng.integers(-1, 3, t - 1))
    settings = {name: real(10 ** rng.uniform(-1.5, 1)) for name in ("alpha", "beta", "gamma")}
    settings["k"] = INTEGERS[rng.integers(len(INTEGERS))](rng.choice([1, 1, 2, 3]))
    if form == "kernel":
        problem = cvx2.Problem.from_kernel(X @ X.T, y, **settings)
    else:
        problem = cvx2.Problem(sparse.csr_array(X) if form == "sparse" else X, y, **settings)
    options = problem.OPTIONS if rng.random() < 0.25 else ()
    return with_options(picker(rng), problem, options, extreme=True)


def unproved(verdict, claims, value, optimum, dual, floor):
    """What the verdict says that the exact bounds on the value and the optimum do not show."""

    def above(high, low):
        return (Fraction(high) - Fraction(low)) / (max(abs(Fraction(high)), Fraction(floor)) or 1)

    tol, false = Fraction(float(verdict.tol)), verdict.false_claims
    stated, best = claims.get("objective", 0), min(optimum[1], value[1])
    holds = {
        "feasible": verdict.feasible,
        "optimal": not verdict.optimal or above(value[1], optimum[0]) <= tol,
        "not optimal": verdict.fault != "not optimal" or above(value[0], optimum[1]) > tol,
        "bounds": verdict.objective_lower <= value[1] and value[0] <= verdict.objective,
        "false objective": "objective" not in false
        or stated == np.inf  # a float32 claim can overflow
        or max(above(stated, value[1]), above(value[0], stated)) > tol,
        "false lower bound": "lower_bound" not in false or claims["lower_bound"] > best,
        "false dual": "dual" not in false or above(optimum[0], dual) > tol,
    }
    return [name for name, held in holds.items() if not held]


def trial(seed):
    """For each answer: the model, the scaling, the outcome, and any findings."""
    rng, kind = np.random.default_rng(seed), KINDS[seed % len(KINDS)]
    scaling, rows = SCALINGS[seed // len(KINDS) % len(SCALINGS)], []
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        problem = drawn(rng, kind, scaling)
        solution = cvx2.solve(problem, tol=1e-8, callback=lambda row: row.iteration >= 60)
        truth = exact.MODELS[problem.model](problem)
        optimum = truth.optimum(solution)
        optimum = max(optimum[0], problem.least), optimum[1]
        if not solution.lower_bound <= optimum[0] <= optimum[1]:
            rows.append((kind, scaling, "solved", [f"seed {seed}: the solution's bounds"]))
        for number, answer in enumerate(answers(solution, rng)):
            tol = REALS[rng.integers(len(REALS))](rng.choice([1e-1, 1e-3, 1e-3, 1e-5]))
            if (value := truth.value(answer, max(float(tol) / 1e3, 1e-10))) is None:
                continue
            claims = [
                {},
                {"objective": np.float32(value[0]) if tol > 1e-4 else float(value[0])},
                {"objective": float(value[1]) * rng.choice([0.5, 1, 2])},
                {"lower_bound": float(optimum[0]) * rng.choice([1, 1.1]), "dual": solution.dual},
            ][rng.integers(4)]
            verdict = cvx2.check(problem, answer, tol=tol, solution=solution, **claims)
            claims = {name: x if name == "dual" else float(x) for name, x in claims.items()}
            found = unproved(verdict, claims, value, optimum, optimum[0], problem.floor)
            findings = [f"seed {seed}, answer {number}: {name} ({verdict})" for name in found]
            rows.append((kind, scaling, str(verdict.outcome), findings))
    return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trials", type=int)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=1)
    args, counts = parser.parse_args(), Counter()
    seeds = range(args.first, args.first + args.trials)
    for rows in Parallel(args.jobs, return_as="generator")(map(delayed(trial), seeds)):
        for kind, scaling, outcome, findings in rows:
            for group in (kind, f"scaling: {scaling}", "total"):
                counts.update([(group, outcome)] + [(group, "findings")] * bool(findings))
            for finding in findings:
                print(f"FALSE in {kind}, {scaling}, {finding}", flush=True)
    columns = "optimal", "wrong", "undecided", "findings"
    print_header("Answers", *columns)
    for group in sorted({group for group, _ in counts}):
        print_row(group, *(counts[group, column] for column in columns))
    return int(counts["total", "findings"] > 0)


if __name__ == "__main__":
    raise SystemExit(main())
