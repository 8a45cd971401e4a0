"""Record what the cvx2 that is imported stores: pickled estimators, and a file of each format.

To pin a release, run this file with that release first on the path:

    PYTHONPATH=/path/to/release python tests/released/record.py NAME

NAME is the release's version, or its commit. Then add it to RELEASES.
"""

import contextlib
import functools
import gzip
import io
import json
import pickle
import re
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone

import cvx2
from cvx2 import baselines, experiments, family
from cvx2.cli import COMMANDS, main
from cvx2.core.files import write_json
from cvx2.estimators import WithUnlabelled
from cvx2.experiments.runner import save_data
from cvx2.experiments.table import Measurement, Method, ResultTable, as_json
from cvx2.testing.sampling import MODELS, sibling
from docs.extension import public_names

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures"
RELEASES = [FIXTURES / name for name in ("bf8c3a9", "9fda357", "0.3.0")]
METHODS = ("predict", "decision_function", "predict_proba", "transform", "prototypes", "codes")
RNG = np.random.default_rng(0)
X, NEW = RNG.standard_normal((12, 3)), RNG.standard_normal((5, 3))
CLASSES, REALS, LABELS = np.arange(12) % 2, X @ [1, -1, 2], RNG.integers(2, size=(12, 3))
PARTLY = np.where(np.arange(12) < 9, CLASSES, -1)
FITS = {
    "linear": "",
    "options": "--kernel rbf --loss softmax --smoothness 0.3 --class-weight balanced",
    "rows": "--keep-rows",
    "numbers": "--regress --label b",
}


def estimators():
    rivals, square = family.baselines, {"output_kernel": (0.5, 0.5)}
    return [
        (cvx2.CVX2Classifier(), PARTLY),
        (cvx2.CVX2Classifier(loss="softmax", smoothness=0.3, class_weight="balanced"), PARTLY),
        (cvx2.CVX2ClassifierCV(alphas=[1, 0.1], cv=2), PARTLY),
        (cvx2.LOC2Classifier(n_starts=1), PARTLY),
        (cvx2.CVX2Regressor(), REALS),
        *((cvx2.CVX2AutoEncoder(keep_rows=keep), None) for keep in ("auto", True)),
        *(
            (getattr(baselines, n)(), PARTLY)
            for n in dir(baselines)
            if n[0].isupper() and n != "LOC2Classifier"
        ),
        *((kind(), CLASSES) for kind in (family.InputKernelSVC, family.MulticlassSVC)),
        (family.KernelLogisticRegression(), CLASSES),
        (family.SoftmaxNetworkClassifier(), PARTLY),
        (family.MultipleKernelClassifier(), CLASSES),
        (family.MultipleKernelRegressor(), REALS),
        (family.RobustRegressor(), REALS),
        (rivals.LocalRobustRegressor(), REALS),
        (rivals.LeastTrimmedSquares(), REALS),
        *((kind(), LABELS) for kind in (rivals.M3LClassifier, rivals.PairRankClassifier)),
        (rivals.OneAgainstRestSVM(), LABELS),
        *((family.OutputKernelClassifier(**extra), LABELS) for extra in ({}, square)),
        (family.OutputKernelClassifier(threshold="count"), LABELS),
        *((family.OutputKernelRidge(output_kernel=eta), LABELS) for eta in ("linear", "rbf")),
        (family.PartitionEmbedding(), None),
        *((family.ConvexClustering(loss=loss), None) for loss in ("hinge", "logistic")),
    ]


def fitted(folder):
    """Each estimator, fitted on each kind of input, with rows to predict."""
    wide = sparse.random_array((17, 40), density=0.2, rng=0, format="csr")
    inputs = {
        "dense": ({}, X, NEW),
        "rbf": ({"kernel": "rbf"}, X, NEW),
        "precomputed": ({"kernel": "precomputed"}, X @ X.T, NEW @ X.T),
        "sparse": ({"center": False}, wide[:12], wide[12:]),
    }
    for estimator, y in estimators():
        for form, (settings, rows, new) in inputs.items():
            defaults = estimator.get_params()
            if settings.keys() <= defaults.keys() and (form == "dense" or "degree" in defaults):
                model = clone(estimator).set_params(**settings)
                yield f"{estimator!r} on {form}", model.fit(rows, y), new
    named = cvx2.CVX2Classifier(standardize=True).fit(pd.DataFrame(X, columns=[*"abc"]), PARTLY)
    named.save(folder / "model-python.npz")
    yield "on a DataFrame", named, NEW
    yield "loaded", cvx2.CVX2Classifier.load(folder / "model-python.npz"), NEW
    words = pd.DataFrame({"a": X[:, 0], "year": 1990 + np.arange(12), "colour": [*"rgb"] * 4})
    stored = {
        "words": (cvx2.CVX2Classifier().fit(words, PARTLY), words),
        "auto": (cvx2.CVX2Classifier(kernel="auto", keep_rows=True).fit(X, PARTLY), NEW),
        "shared": (cvx2.CVX2Classifier(keep_rows=False).fit(X, PARTLY), NEW),
        "softmax": (cvx2.CVX2Classifier(loss="softmax").fit(X, PARTLY), NEW),
        "regressor": (cvx2.CVX2Regressor().fit(X, REALS), NEW),
        "auto-encoder": (cvx2.CVX2AutoEncoder().fit(X), NEW),
        "shared-auto-encoder": (cvx2.CVX2AutoEncoder(keep_rows=False).fit(X), NEW),
    }
    for name, (model, new) in stored.items():
        yield name, pickle.loads(pickle.dumps(model)), new  # keep_rows=False drops the rows here
        model.save(folder / f"model-{name}.npz")
        yield f"file model-{name}.npz", type(model).load(folder / f"model-{name}.npz"), new
    yield "rounded", cvx2.CVX2Classifier().fit(X, PARTLY).round(), NEW
    yield "wrapped", WithUnlabelled(cvx2.CVX2Classifier(), NEW).fit(X, CLASSES), NEW


@functools.cache
def stored_estimators():
    """The pickle of each estimator that was recorded, under the name "release: estimator"."""
    return {
        f"{path.name.removeprefix('estimators-').removesuffix('.pkl.gz')}: {name}": entry
        for path in sorted(FIXTURES.glob("estimators-*.pkl.gz"))
        for name, entry in pickle.loads(gzip.decompress(path.read_bytes())).items()
    }


def outputs(model, new):
    found = {}
    for name in METHODS:
        if hasattr(model, name):
            with contextlib.suppress(cvx2.InputError):  # shared codes have no prototypes
                found[name] = getattr(model, name)(new)
    return found | {n: v for n, v in vars(model).items() if n.endswith("_") and np.ndim(v)}


def assert_same_outputs(found, expected):
    for key, value in expected.items():
        if np.asarray(value).dtype.kind in "OU":
            np.testing.assert_array_equal(found[key], value)
        else:
            np.testing.assert_allclose(found[key], value, rtol=1e-9, atol=1e-12)


def toy_table():
    method = Method(name="ours", measure=two_values, settings={})
    return ResultTable(name="toy", title="A toy", datasets=["letter"], methods=[method])


def two_values(data):
    return Measurement([1.0, 2.0])


def command(words):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        assert main(words.split()) == 0
    return printed.getvalue()


def flags(name):
    with contextlib.redirect_stdout(io.StringIO()) as printed, contextlib.suppress(SystemExit):
        main([name, "--help"])
    return sorted(set(re.findall(r"(?<=\[)--[\w-]+|(?<=  )--[\w-]+", printed.getvalue())))


def write_files(scratch):
    """Into the working folder."""
    manual = {"names": sorted(public_names()), "flags": {name: flags(name) for name in COMMANDS}}
    Path("manual.json").write_text(json.dumps(manual) + "\n")
    plain = cvx2.Problem(X[:6], PARTLY[5:11], k=2)
    options = plain.replace(loss="softmax", sample_weight=np.arange(1, 7), affinity=1 - np.eye(6))
    problems = {"plain": plain, "options": options.replace(class_weight=[1, 2])}
    problems["signed"] = plain.replace(affinity=np.eye(6)[::-1] * [1, -1, 1, 1, -1, 1])
    problems["squared"] = cvx2.Problem(X[:6], REALS[:6], loss="squared")
    for name, problem in problems.items():
        for suffix in ("npz", "mat", "json"):
            problem.save(f"problem-{name}.{suffix}")
    problems |= {model: sibling(model, X[:6], np.arange(6) % 3, 1.0) for model in MODELS[1:]}
    for name, problem in problems.items():
        cvx2.solve(problem, tol=1e-4).save(f"solution-{name}.npz")
    command("export xor-4 xor-4.dat-s")
    command("export xor-4 xor-4-lmi.dat-s --form lmi")
    Path("instances.json").write_text(command("instances xor-4 --json"))
    Path("verify.json").write_text(command("verify --solver csdp --cases library/xor-4 --json"))
    command(f"bench xor-4 --solver cvx2 --out {scratch}")
    shutil.copy(scratch / "report.json", "bench.json")
    shutil.copy(next((scratch / "runs").iterdir()), "run.json")

    table = pd.DataFrame({"a": X[:, 0].round(2), "b": (40 * X[:, 1] + 300).round(1)})
    table["colour"] = np.array(["red", "Red", "blue", "", "None", "green"] * 2)
    table["label"] = np.array(["no", "yes", ""])[PARTLY]
    table.loc[3, "a"] = np.nan
    table.to_csv("table.csv", index=False)
    for name, more in FITS.items():
        command(f"fit table.csv --label label --out {scratch}/o --model model-{name}.npz {more}")
        command(f"predict model-{name}.npz table.csv --out predicted-{name}.csv")

    save_data(".", "letter", X, CLASSES)
    cells = experiments.run_tables([toy_table()], ".", "cells")
    write_json("results.json", as_json([toy_table()], cells))


if __name__ == "__main__":
    (folder := FIXTURES / sys.argv[1]).mkdir(exist_ok=True)
    with contextlib.chdir(folder), tempfile.TemporaryDirectory() as scratch:
        write_files(Path(scratch))
    pickles = {
        name: pickle.dumps((model, new, outputs(model, new))) for name, model, new in fitted(folder)
    }
    (FIXTURES / f"estimators-{sys.argv[1]}.pkl.gz").write_bytes(
        gzip.compress(pickle.dumps(pickles))
    )
