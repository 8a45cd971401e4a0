"""Each sibling model's time to build and certify a problem, in process time on one thread."""

import argparse
import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn import datasets

from cvx2 import NotCertifiedWarning, family
from cvx2.core.inputs import fit_inputs
from cvx2.numerics.threads import one_thread

TOL = 1e-3
Maker = Callable[..., Any]


def kernel(X: Any, name: str = "rbf", **settings: Any) -> Any:
    plain: dict[str, Any] = {"center": True, "scale": True, "constant": True, "explicit": False}
    return fit_inputs(X, kernel=name, **plain, **settings)[1]


def clusterings(t: int) -> dict[str, Maker]:
    X, y = datasets.load_digits(return_X_y=True)
    digits = kernel(X[np.isin(y, (1, 4, 8))][:t])
    moons = kernel(datasets.make_moons(t, noise=0.08, random_state=0)[0])
    make = family.ClusteringProblem.from_kernel
    return {
        "clustering, hinge, moons": partial(make, moons),
        "clustering, hinge, digits": partial(make, digits, n_clusters=3),
        "clustering, logistic, digits": partial(make, digits, n_clusters=3, loss="logistic"),
    }


def problems(t: int) -> dict[str, Maker]:
    rng = np.random.default_rng(0)
    images, digit = (part[:t] for part in datasets.load_digits(return_X_y=True))
    K, sign = kernel(images), np.where(digit % 2, 1, -1)
    stack = [kernel(images, kernel_gamma=width) for width in (1e-4, 3e-4, 1e-3, 3e-3, 1e-2)]
    words, Y = datasets.make_multilabel_classification(t, n_classes=6, random_state=0)
    labelled, mu = (kernel(words), Y), (0.5, 0.5)
    X = rng.normal(size=(t, 8))
    y = X @ rng.normal(size=8) / 3 + 0.3 * rng.normal(size=t)
    X[: t // 20] *= 10
    y[: t // 20] = 30 * rng.normal(size=t // 20)
    return {
        "robust regression": partial(family.RobustProblem, X / 2, y / 2),
        "CSRL": partial(family.MultilabelProblem.from_kernel, *labelled),
        "LM-K": partial(family.MultilabelProblem.from_kernel, *labelled, output_kernel=mu),
        "LS-K": partial(family.LeastSquaresProblem.from_kernel, *labelled, output_kernel=mu),
        "SVM": partial(family.SVMProblem.from_kernel, K, sign),
        "multi-class SVM": partial(family.MulticlassProblem.from_kernel, K, digit),
        "logistic regression": partial(family.LogisticProblem.from_kernel, K, digit),
        "multiple kernels, squared": partial(family.MultipleKernelProblem, stack, sign),
        "multiple kernels, hinge": partial(family.MultipleKernelProblem, stack, sign, loss="hinge"),
        "manifold": partial(family.ManifoldProblem, datasets.make_s_curve(t, random_state=1)[0]),
        **clusterings(t),
    }


def timed(solve: Callable[..., Any], make: Maker, **options: Any) -> tuple[float, float]:
    """Process seconds and the certified gap. A short run is repeated, and the least time kept."""
    times: list[float] = []
    while sum(times) < 0.5 and len(times) < 5:
        start = time.process_time()
        gap = solve(make(), **options).gap
        times.append(time.process_time() - start)
    return min(times), gap


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", default=[""], help="parts of the problems' names")
    args = parser.parse_args()
    warnings.simplefilter("ignore", NotCertifiedWarning)
    family.solve(family.SVMProblem([[1.0]], [1]))  # so that no import is timed

    def chosen(makers: dict[str, Maker]) -> list[tuple[str, Maker]]:
        return [item for item in makers.items() if any(part in item[0] for part in args.only)]

    with one_thread():
        print("| t = 100 | Fast, s | Gap |\n|---|---|---|")
        for name, make in chosen(problems(100)):
            seconds, gap = timed(family.solve, make, tol=TOL)
            print(f"| {name} | {seconds:.3g} | {gap:.1e} |", flush=True)
        print("\n| t = 200, tol = 0.01 | Fast, s | Gap |\n|---|---|---|")
        for name, make in chosen(clusterings(200)):
            for alpha in (0.1, 1.0, 10.0):
                seconds, gap = timed(family.solve, partial(make, alpha=alpha), tol=1e-2)
                print(f"| {name}, alpha = {alpha:g} | {seconds:.3g} | {gap:.1e} |", flush=True)


if __name__ == "__main__":
    main()
