"""The rules for new points, which the paper lacks. Each gives a new point a code."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.optimize import nnls

from cvx2.numerics.arrays import Array, Matrix, dense, row_blocks, squared_norms
from cvx2.two_layer.losses import HINGE, LOSSES, Loss
from cvx2.two_layer.problem import RANK_CUT, Problem
from cvx2.two_layer.terms import Primal

DECAY = 4.0  # the farthest neighbour's weight is exp(-this)


def prototypes(H: Array, responses: Array) -> Array:
    """For each row psi of `responses`, the training point i with the largest h_i . psi."""
    blocks = row_blocks(len(responses), len(H))
    return np.concatenate([(responses[rows] @ H.T).argmax(axis=1) for rows in blocks])


def hull_weights(H: Array, responses: Array) -> Iterator[Array]:
    """For each psi, the stochastic o for which H'o is the point nearest to it.

    The o >= 0 that minimises |(H - 1 psi')'o|^2 + (1'o - 1)^2 is a multiple of that one.
    """
    system = np.ones((H.shape[1] + 1, len(H)))
    target = np.eye(len(system))[-1]
    for psi in responses:
        system[:-1] = (H - psi).T / max(1.0, np.abs(psi).max())
        o = nnls(system, target, maxiter=30 * len(H))[0]
        yield o / o.sum()


def projections(H: Array, responses: Array) -> Array:
    """For each psi, the nearest point of the convex hull of H's rows.

    A training point has no first-layer loss exactly when that point is its own code.
    """
    return np.array([o @ H for o in hull_weights(H, responses)]).reshape(responses.shape)


def new_scores(primal: Primal, responses: Array, loss: Loss) -> Array:
    """Return new points' scores. Those of a prototype are too sure to be log-probabilities."""
    H, _, V = primal
    if not loss.uses_prototypes:
        return projections(H, responses) @ V.T
    return (H @ V.T)[prototypes(H, responses)]


def class_matches(H: Array, scores: Array, responses: Array) -> Array:
    """For each psi and class, the largest h_i . psi among the codes whose `scores` give that class.

    The best class is the prototype's. Unlike its scores, these grow with the distance from the
    border. A class that no code was given is put 1 below the worst match.
    """
    classes = scores.argmax(axis=1)
    found = np.empty((len(responses), scores.shape[1]))
    for rows in row_blocks(len(responses), len(H)):
        matches = responses[rows] @ H.T
        found[rows] = matches.min(axis=1, keepdims=True) - 1
        for c in np.unique(classes):
            found[rows, c] = matches[:, classes == c].max(axis=1)
    return found


def evidence(H: Array, V: Array, codes: Array, loss: Loss, scores: Array | None = None) -> Array:
    """Class scores that vary continuously, as the hinge's own do not.

    `scores` are those of the rows of H, if they are not HV'.
    """
    if not loss.uses_prototypes:
        return codes @ V.T
    return class_matches(H, H @ V.T if scores is None else scores, codes)


class Calibration(NamedTuple):
    """The probabilities are the softmax of `sharpness` times the evidence, plus `offsets`.

    For real targets, that sum is the prediction.
    """

    sharpness: float
    offsets: Array


class Sharing(NamedTuple):
    """The extra data of a model in which each code stands for many training points."""

    axes: Array  # from its codes to the latent features of the model that it stands for
    scores: Array | None  # for the hinge, each code's class scores


class Neighbours(NamedTuple):
    """The data needed to find a new point's nearest training points."""

    size: int
    squares: Array  # the kernel's diagonal
    points: Matrix | None  # the features, unless new points come as kernel values

    @classmethod
    def of(cls, problem: Problem, size: int) -> Self:
        X = problem.X
        squares = problem.data.matrix.diagonal() if X is None else squared_norms(X)
        return cls(min(size, problem.t), squares.copy(), X)

    def mean_codes(self, Z: Matrix, H: Array, f: Array) -> Array:
        """Average the neighbours' codes. Only differences of distance count, so k(x, x) cancels."""
        far = self.squares - 2 * dense(Z if self.points is None else Z @ self.points.T)
        near = np.argsort(far, axis=1, kind="stable")[:, : self.size]
        far = np.take_along_axis(far, near, axis=1) - far.min(axis=1, keepdims=True)
        weights = f[near] * np.exp(-DECAY * np.divide(far, far[:, -1:], 0 * far, where=far > 0))
        return np.einsum("nk,nkp->np", weights / weights.sum(axis=1, keepdims=True), H[near])


@dataclass(frozen=True, eq=False)
class Predictor:
    """The parts of a trained model that prediction needs."""

    inputs: Any  # `Inputs`, or what stands in for it under kernel="auto"
    primal: Primal
    loss: str = HINGE
    sample_weight: Array | None = None
    neighbours: Neighbours | None = None  # if a prior joined near points in training
    calibration: Calibration | None = None  # for probabilities, and for class weights
    sharing: Sharing | None = None  # if the rows of H are shared codes, and no training points

    @property
    def second_loss(self) -> Loss:
        return LOSSES[self.loss]

    @property
    def code_scores(self) -> Array:
        """The scores of the rows of H, before any calibration."""
        if self.sharing is not None and self.sharing.scores is not None:
            return self.sharing.scores
        return self.primal.H @ self.primal.V.T

    @property
    def _f(self) -> Array:
        return np.ones(len(self.primal.H)) if self.sample_weight is None else self.sample_weight

    def prototypes(self, X: Matrix) -> Array:
        """For each row of X, the training point that matches it best."""
        return prototypes(self.primal.H, self.inputs.responses(X, self.primal.W))

    def scores(self, X: Matrix) -> Array:
        """The class scores of the rows of X."""
        if self.neighbours is not None:
            return self.scores_of(self._codes(X))
        return self.scores_from(self.inputs.responses(X, self.primal.W))

    def scores_from(self, responses: Array) -> Array:
        """The class scores of responses W'x, in a model with no `neighbours`."""
        if not self.second_loss.uses_prototypes:
            return self.scores_of(projections(self.primal.H, responses))
        if self.calibration is not None:
            return self.scores_of(responses)
        return self.code_scores[prototypes(self.primal.H, responses)]

    def scores_of(self, codes: Array) -> Array:
        """The class scores of codes such as the rows of H."""
        H, _, V = self.primal
        if self.calibration is None:
            return codes @ V.T
        sharpness, offsets = self.calibration
        return sharpness * evidence(H, V, codes, self.second_loss, self.code_scores) + offsets

    def features(self, X: Matrix) -> Array:
        """The codes of the rows of X, on `axes`."""
        return self._codes(X) @ self.axes

    def _codes(self, X: Matrix) -> Array:
        """The projection or, under a prior, the point halfway from it to the neighbours' mean."""
        H, W, _ = self.primal
        codes = projections(H, self.inputs.responses(X, W))
        if self.neighbours is not None:
            for rows in row_blocks(len(codes), max(len(H), X.shape[1]), entries=1 << 22):
                near = self.neighbours.mean_codes(self.inputs.transform(X[rows]), H, self._f)
                codes[rows] = (codes[rows] + near) / 2
        return codes

    @cached_property
    def axes(self) -> Array:
        """The codes' principal axes, largest first, each with a positive third moment. So the
        features depend on N, and not on which factor of it the solver left."""
        if self.sharing is not None:
            return self.sharing.axes
        H = self.primal.H
        f = self._f
        values, vectors = np.linalg.eigh(H.T * f @ H)
        axes = vectors[:, values > RANK_CUT * values[-1]][:, ::-1]
        return axes * np.where(f @ (H @ axes) ** 3 < 0, -1.0, 1.0)


def neighbour_weights(distances: Array) -> Array:
    """exp(-4 d^2/D^2) for each row of rising distances, of which D is the last."""
    ratios = np.divide(distances, distances[:, -1:], out=0 * distances, where=distances > 0)
    return np.exp(-DECAY * ratios**2)
