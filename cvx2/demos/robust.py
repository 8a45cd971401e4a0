"""A line fitted through outliers, and what one point does to each fit as it moves away."""

import numpy as np

from cvx2 import plots
from cvx2.demos.base import Check, Demonstration, checked_noise, checked_size, slide
from cvx2.family.baselines import regressors
from cvx2.family.robust.estimator import RobustRegressor

_SLOPE, _NEAR = 1.0, 0.2
_DISTANCES = 10.0 ** np.arange(1, 8)


def run(*, size: int = 60, noise: float = 0.2, alpha: float = 0.02, seed: int = 0) -> Demonstration:
    """Fit y = x with a tenth of the points far off the line, then with one point at (d, -d^1.5)."""
    rng, count = np.random.default_rng(seed), checked_size(size, 20, 300) // 10
    X = rng.uniform(-2, 2, (size, 1))
    y = _SLOPE * X[:, 0] + checked_noise(noise) * rng.standard_normal(size)
    others, ours = regressors(), RobustRegressor(alpha=alpha)
    models = {
        "ridge": (others["L2"], plots.RED, "-"),
        "Huber": (others["Huber"], plots.ORANGE, "--"),
        "talk's rounding": (RobustRegressor(alpha=alpha, rounding="refit"), plots.GREEN, "-"),
        "RobustRegressor": (ours, plots.BLUE, "--"),
    }
    claim = "One far point can drag a convex loss anywhere. A bounded loss stays on the line."
    figure, (left, right) = slide(claim, [6.2, 5.2])

    X_bad, y_bad = X.copy(), y.copy()
    X_bad[:count, 0], y_bad[:count] = rng.normal(9, 0.6, count), rng.normal(-8, 0.6, count)
    ends = np.array([[-2.5], [10.5]])
    for name, (model, colour, style) in models.items():
        left.plot(ends, model.fit(X_bad, y_bad).predict(ends), style, color=colour, label=name)
    dots = left.scatter(
        X_bad, y_bad, c=ours.inlier_weights_, cmap="Greys", vmin=0, vmax=1, edgecolors="k", zorder=3
    )
    figure.colorbar(dots, ax=left, label="inlier weight")
    left.set(title=f"{count} outliers among {size} points", xlabel="x", ylabel="y")
    left.legend(loc="upper left")
    slope, rejected = ours.coef_[0], int((~ours.inlier_mask_[:count]).sum())
    facts = {"bounded loss": f"{ours.solution_.lower_bound:.4g} <= optimum <= {ours.loss_:.4g}"}

    worst = {}
    for name, (model, colour, style) in models.items():
        fits = (model.fit(np.vstack([X, [d]]), np.append(y, -(d**1.5))) for d in _DISTANCES)
        errors = [abs(fit.coef_[0] - _SLOPE) for fit in fits]
        right.loglog(_DISTANCES, errors, style, marker="o", color=colour)
        worst[name] = max(errors)
    right.set(title="One point at $(d, -d^{1.5})$", xlabel="d", ylabel="error in the slope")

    drift = worst.pop("RobustRegressor")
    facts |= {f"worst error, {name}": f"{error:.3g}" for name, error in worst.items()}
    checks = [
        Check("slope", f"{_SLOPE:g} within {_NEAR}", f"{slope:.3f}", abs(slope - _SLOPE) < _NEAR),
        Check("outliers rejected", str(count), str(rejected), rejected == count),
        Check("worst error, one far point", f"below {_NEAR}", f"{drift:.3f}", drift < _NEAR),
    ]
    return Demonstration(claim=claim, checks=checks, facts=facts, figure=figure)
