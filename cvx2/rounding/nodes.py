"""The nodes of the search over codes, many at a time: their bounds, and where to branch.

A node's bound is that of `tree`, in plain floating point, and coordinate ascent raises it.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from cvx2.numerics.arrays import Array
from cvx2.numerics.rows import row_dots
from cvx2.numerics.simplex import project_rows
from cvx2.two_layer.problem import Problem


class Nodes(NamedTuple):
    """Phi and D are n x t x h, and C is n x t x m. A point with no code has zeros in all three."""

    numbers: Array
    bounds: Array
    Phi: Array
    D: Array
    C: Array

    def select(self, which: Array | slice) -> "Nodes":
        return Nodes(*(part[which] for part in self))

    def joined(self, other: "Nodes") -> "Nodes":
        return Nodes(*map(np.concatenate, zip(self, other, strict=True)))


def _projected(Z: Array) -> Array:
    return project_rows(Z.reshape(-1, Z.shape[-1])).reshape(Z.shape)


class Bounder:
    """For one problem, with h units."""

    def __init__(self, problem: Problem, h: int) -> None:
        self.problem, self.h = problem, h
        self.codes = np.eye(h)[np.array(list(combinations(range(h), problem.k)))].sum(axis=1)
        self.Y = (problem.y[:, None] == np.arange(problem.n_classes)).astype(float)
        self._G = problem.data.kernel().mid / problem.alpha  # the responses are GD
        self._own = np.maximum(self._G.diagonal(), 1e-6)

    def root(self) -> Nodes:
        shape = 1, self.problem.t, self.h
        Phi, D, C = np.zeros(shape), np.zeros(shape), np.zeros((1, *self.Y.shape))
        return Nodes(np.zeros(1, dtype=int), np.zeros(1), Phi, D, C)

    def _first_step(self, phi: Array, D: Array, psi: Array, own: Array) -> Array:
        """The best D_j, for the others as they are."""
        k = self.problem.k
        return phi - k * _projected((phi - D) / k + (k * psi - phi) / (k * k * own))

    def _second_step(self, Y: Array, C: Array, B: Array) -> Array:
        """The best C_j, likewise."""
        return Y - _projected(Y - C + (B - Y) * (self.problem.beta / self.problem.k))

    def valued(self, nodes: Nodes) -> Nodes:
        """With their bounds computed anew."""
        problem, (_, _, Phi, D, C) = self.problem, nodes
        first = (D * (Phi / problem.k - self._G @ D / 2)).sum(axis=(1, 2))
        second = (C * self.Y).sum(axis=(1, 2))
        second -= ((C.mT @ Phi) ** 2).sum(axis=(1, 2)) / (2 * problem.beta)
        return nodes._replace(bounds=first + problem.gamma * second)

    def swept(self, nodes: Nodes, sweeps: int, rng: np.random.Generator) -> Nodes:
        """After that many passes over the coded points. D and C change in place."""
        (_, _, Phi, D, C), beta = nodes, self.problem.beta
        coded, V = Phi.max(axis=2, keepdims=True), C.mT @ Phi / beta
        points = np.flatnonzero(coded.any(axis=0))
        for j in np.concatenate([rng.permutation(points) for _ in range(sweeps)]):
            phi = Phi[:, j]
            D[:, j] = coded[:, j] * self._first_step(phi, D[:, j], self._G[j] @ D, self._own[j])
            if self.problem.y[j] >= 0:
                new = coded[:, j] * self._second_step(self.Y[j], C[:, j], row_dots(V, phi[:, None]))
                V += (new - C[:, j])[:, :, None] * (phi[:, None] / beta)
                C[:, j] = new
        return self.valued(nodes)

    def children(self, nodes: Nodes) -> tuple[Nodes, Array]:
        """Each node's, and their points. They still have their parents' numbers.

        The point is the one for which one step gains the most, with the code that gains least.
        """
        problem, (_, _, Phi, D, C), codes = self.problem, nodes, self.codes
        psi, own = (self._G @ D)[:, :, None], self._own[:, None, None]
        D_new = self._first_step(codes, np.zeros(1), psi, own)  # node x point x code x unit
        gains = row_dots(D_new, codes / problem.k - psi - own / 2 * D_new)
        Y, B = self.Y[:, None], (codes @ (Phi.mT @ C) / problem.beta)[:, None]
        C_new = self._second_step(Y, np.zeros(1), B) * Y.sum(axis=2, keepdims=True)
        gains += problem.gamma * row_dots(C_new, Y - B - problem.k / (2 * problem.beta) * C_new)

        equal = (Phi[:, :, 1:] == Phi[:, :, :-1]).all(axis=1)
        allowed = ~(equal[:, None] & (codes[:, 1:] > codes[:, :-1])).any(axis=2)
        least = gains.min(axis=2, where=allowed[:, None], initial=np.inf)
        node, code = np.nonzero(allowed)
        point = np.where(Phi.any(axis=2), -np.inf, least).argmax(axis=1)[node]
        new, chosen, place = nodes.select(node), (node, point, code), (np.arange(len(node)), point)
        new.Phi[place], new.D[place], new.C[place] = codes[code], D_new[chosen], C_new[chosen]
        return new._replace(bounds=new.bounds + gains[chosen]), point
