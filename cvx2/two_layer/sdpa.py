"""The lifted form of (20) in SDPA sparse format, and the way back from CSDP's solution file.

The file states: maximise tr(F0 X) over PSD X with tr(Fi X) = c_i. Its value is MINUS that of
(20). X has two blocks. The first is G, the Gram matrix of the rows of [H; W; V], so that
N = k G[:t, :t]. The second is diagonal: xi, eta, and a slack for each inequality.
"""

import warnings
from collections.abc import Iterator
from itertools import count
from typing import IO

import numpy as np

from cvx2.core import limits
from cvx2.core.errors import InputError
from cvx2.core.files import atomic_write
from cvx2.core.interchange import PathLike
from cvx2.numerics.arrays import Array, dense
from cvx2.numerics.factors import factor
from cvx2.two_layer.problem import Problem

FORMAT_VERSION = 1

_Entries = list[tuple[int, int, int, float]]  # block, row, column (from 0, row <= column), value


def write(problem: Problem, path: PathLike) -> None:
    """Write the SDP, atomically."""
    t, l, m = problem.t, len(problem.labelled), problem.n_classes
    _require_small(problem, 0)  # before any factorisation
    R = factor(problem.data, problem.a).R
    _require_small(problem, R.shape[1])
    R = dense(R)
    r, inequalities = R.shape[1], _constraint_count(problem) - t

    cost = [(1, t + q, t + q, -problem.a / 2) for q in range(r)]
    cost += [(1, t + r + c, t + r + c, -problem.gamma * problem.b / 2) for c in range(m)]
    cost += [(2, j, j, -1.0 if j < t else -problem.gamma) for j in range(t + l)]
    right_sides = ["1"] * (t + l * (m - 1))
    right_sides += ["0"] * (t + inequalities - len(right_sides))
    header = [
        f'"cvx2 lifted SDP, version {FORMAT_VERSION}: t = {t}, r = {r}, m = {m}, k = {problem.k}',
        '"max tr(F0 X) is minus the optimum of (20); N = k X[1:t, 1:t] in block 1',
        f"{t + inequalities} = mDIM",
        "2 = nBLOCK",
        f"{t + r + m} {-(t + l + inequalities)}",
        " ".join(right_sides),
    ]
    with atomic_write(path) as stream:
        stream.write(("\n".join(header) + "\n").encode())
        _write_matrix(stream, 0, cost)
        for number, entries in enumerate(_constraints(problem, R), start=1):
            _write_matrix(stream, number, entries)


def read_kernel(path: PathLike, problem: Problem) -> Array:
    """N from a solution file in CSDP's format.

    Its first line is the dual vector. Each other line is `matrix block row column value`, for
    the upper triangle, where matrix 2 is X.
    """
    t, expected = problem.t, _constraint_count(problem)
    with open(path, encoding="utf-8-sig") as stream, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of an empty file
        found = len(stream.readline().split())
        if found != expected:
            raise InputError(
                f"its first line has {found} numbers, and this problem's export has {expected} "
                "constraints; pass the solution file that CSDP wrote for that export"
            )
        lines = np.loadtxt(stream, ndmin=2)
    if lines.shape[1] != 5 or not (lines[:, :2] == 2).all(axis=1).any():
        raise InputError("it ends before the second block of X; run the solver again")
    places = lines[:, 2:4]
    if not ((places >= 1) & (places == np.round(places))).all():
        raise InputError("a row or column number in it is not a positive integer")
    wanted = lines[(lines[:, 0] == 2) & (lines[:, 1] == 1) & (places <= t).all(axis=1)]
    i, j = wanted[:, 2:4].astype(int).T - 1
    N = np.zeros((t, t))
    N[i, j] = N[j, i] = problem.k * wanted[:, 4]
    return N


def _constraint_count(problem: Problem) -> int:
    t = problem.t
    return t + len(problem.labelled) * (problem.n_classes - 1) + 3 * t * (t - 1) // 2


def _require_small(problem: Problem, r: int) -> None:
    entries = 2 * r * problem.t**2 + 4 * _constraint_count(problem)
    limits.require(entries, "lines of an SDP", limits.SDPA_LINES, "use fewer points or features")


def _constraints(problem: Problem, R: Array) -> Iterator[_Entries]:
    """Each Fi. An entry off the diagonal stands for its mirror image too, so it is halved."""
    t, r = R.shape
    slacks = count(t + len(problem.labelled))

    def slack() -> tuple[int, int, int, float]:
        place = next(slacks)
        return (2, place, place, -1.0)

    for j in range(t):  # G_jj = 1
        yield [(1, j, j, 1.0)]
    for eta, j in enumerate(problem.labelled.tolist(), start=t):  # eta_j + B_jy - B_jc >= 1
        own = (1, j, t + r + int(problem.y[j]), 0.5)
        for c in range(problem.n_classes):
            if c != problem.y[j]:
                yield [own, (1, j, t + r + c, -0.5), (2, eta, eta, 1.0), slack()]
    for j in range(t):  # xi_j - u_j . (h_i - h_j) >= 0, for u_j = W'r_j - h_j
        halves = [(t + q, value / 2) for q, value in enumerate(R[j].tolist()) if value]
        own_terms = [(1, j, j, -1.0), *((1, j, w, half) for w, half in halves)]
        for i in range(t):
            if i != j:
                others = [(1, min(i, j), max(i, j), 0.5), *((1, i, w, -half) for w, half in halves)]
                yield [*own_terms, *others, (2, j, j, 1.0), slack()]
    for j in range(t):  # G_ij >= 0
        for i in range(j):
            yield [(1, i, j, 0.5), slack()]


def _write_matrix(stream: IO[bytes], number: int, entries: _Entries) -> None:
    lines = (f"{number} {block} {i + 1} {j + 1} {value!r}\n" for block, i, j, value in entries)
    stream.write("".join(lines).encode())
