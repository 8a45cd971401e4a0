"""What a release promises, measured from the cvx2 that is imported.

To pin a release, run this file with that release first on the path:

    PYTHONPATH=/path/to/release python tests/released/record.py NAME
"""

import argparse
import gzip
import inspect
import json
import pickle
import re
import sys
from enum import Enum
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
from scipy import sparse

import cvx2
from cvx2 import baselines, checking, cli, family, fast, rounding, testing

FIXTURES = Path(__file__).parents[1] / "fixtures"
METHODS = ("predict", "decision_function", "predict_proba", "prototypes", "codes")
RNG = np.random.default_rng(0)
X, NEW = RNG.standard_normal((12, 3)), RNG.standard_normal((5, 3))
CLASSES, REALS, LABELS = np.arange(12) % 2, X @ [1, -1, 2], RNG.integers(2, size=(12, 3))
PARTLY = np.where(np.arange(12) < 9, CLASSES, -1)


def documented(page):
    """The dotted names in the page's table of Python names, and the family's and reference's."""
    names, module = [f"cvx2.family.{name}" for name in family.__all__], None
    for line in page.split("## Python")[1].split("## Commands")[0].splitlines():
        if len(cells := line.split("|")) > 3 and "`" in cells[2]:
            module = cells[1].strip(" `") or module
            names += [f"{module}.{name}" for name in re.findall(r"`([\w.]+)`", cells[2])]
    return sorted(set(names) - {"cvx2.ValueError"})


def public(thing):
    """Its attributes, less those that come from another library's base class."""
    kind = thing if inspect.isclass(thing) else type(thing)
    foreign = [base for base in kind.__mro__ if not base.__module__.startswith(("cvx2", "refer"))]
    inherited = {name for base in foreign for name in dir(base)}
    return sorted(n for n in dir(thing) if not n.startswith("_") and n not in inherited)


def parameters(function):
    return [
        [name, item.kind.name, None if item.default is item.empty else repr(item.default)]
        for name, item in inspect.signature(function).parameters.items()
    ]


def describe(thing):
    if inspect.ismodule(thing):
        own = {n: v for n, v in vars(thing).items() if not n.startswith("_") and callable(v)}
        return {n: describe(v) for n, v in own.items() if v.__module__ == thing.__name__}
    if inspect.isclass(thing) and issubclass(thing, Enum):
        return {member.name: member.value for member in thing}
    if inspect.isclass(thing):
        members = {name: getattr(thing, name) for name in public(thing)}
        found = {n: parameters(v) if callable(v) else {} for n, v in members.items()}
        if issubclass(thing, BaseException):
            return found | {base.__name__: {} for base in thing.__mro__}
        return found | {"()": parameters(thing)}
    if callable(thing):
        return parameters(thing)
    return {str(key): {} for key in thing} if isinstance(thing, dict | tuple) else repr(thing)


def flags(command):
    parser = argparse.ArgumentParser()
    import_module(f"cvx2.cli.{command}").configure(parser)
    return {
        name: {"nargs": action.nargs, "default": str(action.default)}
        | {f"choice {choice}": {} for choice in action.choices or ()}
        for action in parser._actions
        for name in action.option_strings or [action.dest]
    }


def fitted():
    """Each estimator, fitted on each kind of input, with rows to predict."""
    wide = sparse.random_array((17, 40), density=0.2, rng=0, format="csr")
    inputs = {
        "dense": ({}, X, NEW),
        "rbf": ({"kernel": "rbf"}, X, NEW),
        "precomputed": ({"kernel": "precomputed"}, X @ X.T, NEW @ X.T),
        "sparse": ({"center": False}, wide[:12], wide[12:]),
    }
    square = {"output_kernel": (0.5, 0.5)}
    estimators = [
        (cvx2.CVX2Classifier(), PARTLY),
        (cvx2.CVX2ClassifierCV(alphas=[1, 0.1], cv=2), PARTLY),
        (cvx2.LOC2Classifier(n_starts=1), PARTLY),
        *((getattr(baselines, n)(), PARTLY) for n in baselines.__all__ if n != "LOC2Classifier"),
        *((kind(), CLASSES) for kind in (family.InputKernelSVC, family.MulticlassSVC)),
        (family.KernelLogisticRegression(), CLASSES),
        (family.MultipleKernelClassifier(), CLASSES),
        (family.MultipleKernelRegressor(), REALS),
        (family.RobustRegressor(), REALS),
        (family.baselines.LocalRobustRegressor(), REALS),
        (family.baselines.LeastTrimmedSquares(), REALS),
        *((family.OutputKernelClassifier(**extra), LABELS) for extra in ({}, square)),
        *((family.OutputKernelRidge(output_kernel=eta), LABELS) for eta in ("linear", "rbf")),
        (family.PartitionEmbedding(), None),
        *((family.ConvexClustering(loss=loss), None) for loss in ("hinge", "logistic")),
    ]
    for estimator, y in estimators:
        for form, (settings, rows, new) in inputs.items():
            defaults = estimator.get_params()
            if settings.keys() <= defaults.keys() and (form == "dense" or "degree" in defaults):
                model = type(estimator)(**defaults | settings)
                yield f"{estimator!r} on {form}", model.fit(rows, y), new


def outputs(model, new):
    found = {name: getattr(model, name)(new) for name in METHODS if hasattr(model, name)}
    return found | {n: v for n, v in vars(model).items() if n.endswith("_") and np.ndim(v)}


def examples(models):
    """An instance of each class whose attributes are set only when it is made."""
    problem = cvx2.Problem(X, PARTLY)
    solution = fast.solve(problem)
    found = [problem, solution, solution.recheck(), solution.history[0], *models]
    found += [checking.check(problem, solution.N), checking.prove(solution)]
    found += [rounding.round_solution(solution), testing.instances.load("xor-4")]
    named = {type(each).__name__: each for each in found}
    for model in models:
        if (solution := getattr(model, "solution_", None)) and hasattr(solution.problem, "floor"):
            kind = type(solution.problem).__name__
            named |= {kind: solution.problem, f"{kind}'s solution": solution}
    return named


def surface(names, models):
    return {
        "names": {name: describe(resolve_name(name)) for name in names},
        "attributes": {
            kind: {name: {} for name in public(each)} for kind, each in examples(models).items()
        },
        "commands": {command: flags(command) for command in cli.COMMANDS},
    }


if __name__ == "__main__":
    page = next((Path(cvx2.__file__).parents[1] / "docs").rglob("api.md")).read_text()
    saved = {name: (model, new, outputs(model, new)) for name, model, new in fitted()}
    found = surface(documented(page), [model for model, _, _ in saved.values()])
    (FIXTURES / f"surface-{sys.argv[1]}.json").write_text(json.dumps(found) + "\n")
    pickles = {name: pickle.dumps(entry) for name, entry in saved.items()}
    (FIXTURES / f"estimators-{sys.argv[1]}.pkl.gz").write_bytes(
        gzip.compress(pickle.dumps(pickles))
    )
