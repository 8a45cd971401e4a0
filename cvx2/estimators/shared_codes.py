"""A few shared codes in place of a code for each training row.

A row's own code gives away its class and, on a narrow table, its columns. It also makes a model
grow with the rows. The means of clusters of codes predict worse, so they are only the start. The
shared codes are then fitted to the full model's predictions on synthetic responses.
"""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from sklearn.cluster import kmeans_plusplus

from cvx2.core.errors import InputError
from cvx2.core.inputs import Inputs
from cvx2.estimators.kernel_choice import Blend
from cvx2.numerics.arrays import Array, squared_norms, unit_rows
from cvx2.numerics.threads import one_thread
from cvx2.tables.schema import rounded_outwards
from cvx2.two_layer.prediction import Predictor, Sharing, hull_weights, projections
from cvx2.two_layer.terms import Primal

# All of these were tuned, on other splits of the tables that benchmarks.shared_codes measures.
ROWS_PER_CODE = 3  # the fewest rows that share a code
CODES_PER_CLASS = 8  # the most codes for one class
CLASS_CODES = 96  # the most codes for all classes together, though each class gets one
VERTICES = 32  # the most codes for real targets
SPARE_AXES = 8  # latent axes that are kept, beyond one for each class
LEAST_ROWS = 12  # for real targets: fewer leave too few codes to predict with

_SPREAD = 0.35  # a synthetic response is a + _SPREAD (b - c), for three training responses
_MADE_UP = 6000  # the number of synthetic responses
_SHARPNESS = 30.0  # of the soft maximum that stands in for the choice of the best code
_PULL = 1e-4  # the penalty on the squared distance of the codes from their start
_STEPS = 80  # of L-BFGS

_MADE_UP_FOR_HULL = 1000  # fewer synthetic responses, as each is projected in every step
_HULL_STEPS = 30
_POINT_WEIGHT = 0.03  # keeps the latent features near the full model's
_FLAT_FACE = 1e-9  # added to the squared lengths of a face's edges, which may be 0


def with_shared_codes(full: Predictor, responses: Array, seed: int) -> Predictor:
    """A model that predicts nearly as `full` does, and in which nothing is one row's own.

    `full` has the linear kernel and no neighbours, and `responses` are its training rows' W'x.
    """
    _, W, V = full.primal
    loss = full.second_loss
    if not loss.takes_classes and len(responses) < LEAST_ROWS:
        raise InputError(
            f"{len(responses)} rows are too few to share codes, so the model would give them away; "
            f"train on at least {LEAST_ROWS}, or allow that with keep_rows=True or --keep-rows"
        )
    rng = np.random.default_rng(seed)
    # The rank of a solution grows with its rows, and the last axes say little.
    outputs = len(V) if loss.takes_classes else min(len(V), VERTICES)
    basis = full.axes[:, : outputs + SPARE_AXES]
    scores = None
    with one_thread():
        if not loss.takes_classes:
            codes = _fitted_vertices(full, None, responses, basis, rng)
        elif not loss.uses_prototypes:
            codes = _fitted_vertices(full, _class_centres(full, rng)[0], responses, basis, rng)
        else:
            start, scores = _class_centres(full, rng)
            codes = _fitted_prototypes(full, start, scores, responses, basis, rng)
    inputs, W = row_free_inputs(full.inputs, W)
    return replace(
        full,
        inputs=inputs,
        primal=Primal(codes, W @ basis, V @ basis),
        sample_weight=None,
        sharing=Sharing(np.eye(basis.shape[1], full.axes.shape[1]), scores),
    )


def row_free_inputs(inputs: Inputs | Blend, W: Array) -> tuple[Inputs | Blend, Array]:
    """Return a linear kernel's map and weights, with no training row or single row's value.

    A `Blend` takes its limits and units from the rows at the ends of each column. So the limits are
    rounded, and the units are folded into the weights.
    """
    inputs, W = inputs.without_rows(W)
    if isinstance(inputs, Inputs) or inputs.units is None:
        return inputs, W
    part = inputs.parts[0]
    units = inputs.units if part.columns is None else inputs.units[part.columns]
    if part.shift is not None:
        part = replace(part, shift=part.shift * units)
    limits = inputs.limits
    if limits is not None:
        limits = np.transpose([rounded_outwards(low, high) for low, high in limits.T.tolist()])
    # the constant has unit 1
    return Blend(limits, None, (part,)), W / np.append(units, 1.0)[:, None]


def _made_up(responses: Array, count: int, rng: np.random.Generator) -> Array:
    a, b, c = responses[rng.integers(len(responses), size=(3, count))]
    return a + _SPREAD * (b - c)


def _centres(
    codes: Array, others: Array, count: int, rng: np.random.Generator, least: int = ROWS_PER_CODE
) -> Array:
    """Return the centres that k-means finds among the codes.

    A centre with fewer than `least` members is replaced by the mean of the `least` nearest rows of
    `others`.
    """
    count = max(1, min(count, len(np.unique(codes.round(6), axis=0))))
    centres = kmeans_plusplus(codes, count, random_state=int(rng.integers(2**31)))[0]
    for _ in range(20):
        nearest = (squared_norms(centres) - 2 * codes @ centres.T).argmin(axis=1)
        for u, centre in enumerate(centres):
            members = codes[nearest == u]
            if len(members) < least:
                members = others[np.argsort(squared_norms(others - centre))[:least]]
            centres[u] = members.mean(axis=0)
    return np.asarray(centres)


def _class_centres(full: Predictor, rng: np.random.Generator) -> tuple[Array, Array]:
    """Cluster the codes of each predicted class. Return the centres and their scores.

    A centre's scores are the mean scores of its class.
    """
    H = full.primal.H
    all_scores = full.code_scores
    classes = all_scores.argmax(axis=1)
    most = min(CODES_PER_CLASS, CLASS_CODES // all_scores.shape[1])
    centres = []
    scores = []
    for c in np.unique(classes):
        own = H[classes == c]
        # A very small class borrows its neighbours, so that its code is no single row's.
        others = own if len(own) >= ROWS_PER_CODE else H
        found = _centres(own, others, min(most, len(own) // ROWS_PER_CODE), rng)
        centres.append(found)
        scores += [all_scores[classes == c].mean(axis=0)] * len(found)
    return np.vstack(centres), np.array(scores)


def _fitted_prototypes(
    full: Predictor,
    start: Array,
    scores: Array,
    responses: Array,
    basis: Array,
    rng: np.random.Generator,
) -> Array:
    """Fit codes on the `basis`, so that a response's best match has the full model's class.

    They minimise the mean of -log s, where s is the share of the softmax over all codes that goes
    to the codes of that class.
    """
    made_up = _made_up(responses, _MADE_UP, rng)
    classes = scores.argmax(axis=1)
    right = classes[:, None] == full.scores_from(made_up).argmax(axis=1)
    offsets = np.zeros((len(start), 1))
    if full.calibration is not None:
        offsets[:, 0] = full.calibration.offsets[classes] / full.calibration.sharpness
    possible = right.any(axis=0)  # a class weight can favour a class that has no code
    if not possible.any():
        return start @ basis
    right = right[:, possible]
    responses = made_up[possible] @ basis
    start = start @ basis

    def cost(x: Array) -> tuple[float, Array]:
        codes = x.reshape(start.shape)
        logits = _SHARPNESS * (codes @ responses.T + offsets)
        logits -= logits.max(axis=0)
        every = np.exp(logits.clip(min=-60))
        own = every * right
        total = every.sum(axis=0)
        own_total = own.sum(axis=0)
        moved = codes - start
        value = np.log(total / own_total).mean() + _PULL * (moved**2).sum()
        gradient = _SHARPNESS * (every / total - own / own_total) @ responses / len(responses)
        return value, (gradient + 2 * _PULL * moved).ravel()

    best = minimize(cost, start.ravel(), jac=True, method="L-BFGS-B", options={"maxiter": _STEPS})
    return np.asarray(best.x.reshape(start.shape))


def _pools(H: Array) -> list[Array]:
    """Split the codes into small groups of neighbours, and return each group's indices.

    Each group is the outermost of the remaining codes, with those that are nearest to it.
    """
    left = np.arange(len(H))
    groups = []
    while len(left) >= 2 * ROWS_PER_CODE:
        codes = H[left]
        outermost = codes[np.argmin(codes @ codes.mean(axis=0))]
        group, left = np.split(left[np.argsort(-codes @ outermost)], [ROWS_PER_CODE])
        groups.append(group)
    return [*groups, left]


def _fitted_vertices(
    full: Predictor, start: Array | None, responses: Array, basis: Array, rng: np.random.Generator
) -> Array:
    """Fit codes on the `basis`, whose convex hull projects responses nearly as the full one does.

    They minimise the mean squared error of the outputs, plus a small multiple of the squared error
    of the projected point. The corners of the full hull are single rows' codes, and vertices that
    were fitted to those would reproduce them. So the target point is the projection onto the hull
    of the means of small groups of codes.
    """
    H, _, V = full.primal
    groups = _pools(H)
    pooled = unit_rows(np.array([H[group].mean(axis=0) for group in groups]))
    if start is None:
        start = _centres(pooled, pooled, VERTICES, rng, least=1)
    made_up = _made_up(responses, _MADE_UP_FOR_HULL, rng)
    points = projections(pooled, made_up) @ basis
    # Several real targets may be the whole row, as an auto-encoder's are.
    describes_rows = not full.second_loss.takes_classes and len(V) > 1
    readout = unit_rows(V @ basis) / len(V) ** 0.5  # each output counts alike, whatever its unit
    outputs = (points if describes_rows else projections(H, made_up) @ basis) @ readout.T
    responses = made_up @ basis
    start = start @ basis

    def cost(x: Array) -> tuple[float, Array]:
        vertices = x.reshape(start.shape)
        weights = np.array([*hull_weights(vertices, responses)])
        found = weights @ vertices
        wrong = found @ readout.T - outputs
        value = (wrong**2).sum() + _POINT_WEIGHT * ((found - points) ** 2).sum()
        slopes = 2 * (wrong @ readout + _POINT_WEIGHT * (found - points))
        gradient = _through_projection(vertices, responses, weights, slopes)
        return value / len(found), gradient.ravel() / len(found)

    options = {"maxfun": _HULL_STEPS, "gtol": 0.0}
    best = minimize(cost, start.ravel(), jac=True, method="L-BFGS-B", options=options)
    return np.asarray(best.x.reshape(start.shape))


def _through_projection(vertices: Array, responses: Array, weights: Array, slopes: Array) -> Array:
    """A function's gradient in the vertices, from its `slopes` at the responses' projections.

    A projection lies on the face whose vertices have some weight. Moving those carries it across
    the face with them. It also tilts the face, which slides the projection along it.
    """
    size = np.count_nonzero(weights, axis=1).max()
    face = np.argsort(-weights, axis=1)[:, :size]
    used = np.take_along_axis(weights, face[:, 1:], axis=1) > 0
    edges = (vertices[face[:, 1:]] - vertices[face[:, :1]]) * used[:, :, None]
    normal = edges @ edges.mT + _FLAT_FACE * np.eye(size - 1)
    along = np.linalg.solve(normal, edges @ slopes[:, :, None])
    across = slopes - (edges * along).sum(axis=1)
    tilts = np.zeros_like(weights)
    np.put_along_axis(tilts, face, np.hstack([-along.sum(axis=1), along[:, :, 0]]), axis=1)
    return np.asarray(weights.T @ across + tilts.T @ (responses - weights @ vertices))
