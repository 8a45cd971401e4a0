"""The lifted form of (20) in SDPA sparse format and as arrays, in two forms.

Both have one matrix in the cone, with two blocks. The first is G, the Gram matrix of the rows of
[H; W; V], so that N = k G[:t, :t]. The second is diagonal: xi, eta, and a slack for each
inequality. The standard form ties its entries by equations, and its value is MINUS that of (20).
The linear matrix inequality writes it in its free entries, which are fewer if X is narrow.
"""

from collections.abc import Iterator
from itertools import chain, count, pairwise, repeat
from typing import NamedTuple

import numpy as np
from scipy import sparse

from cvx2.core import limits
from cvx2.core.errors import InputError
from cvx2.core.files import PathLike, atomic_write
from cvx2.numerics.arrays import Array, Sparse, dense
from cvx2.numerics.factors import factor
from cvx2.two_layer.problem import Problem

FORMAT_VERSION = 1
FORMS = ("standard", "lmi")

_Entries = list[tuple[int, int, int, float]]  # block, row, column (from 0, row <= column), value


def write(problem: Problem, path: PathLike, form: str) -> None:
    """Write the SDP, atomically."""
    order, nonnegative, b, matrices = _sdp(problem)
    title = "lifted SDP"
    # SDPA's manual allows a comment 75 letters.
    meaning = ['"max tr(F0 X) is minus the optimum of (20); N = k X[1:t, 1:t] in block 1']
    if form == "lmi":
        lmi = lmi_form(problem)
        title = "lifted LMI"
        b = lmi.c.tolist()
        matrices = _lmi_matrices(lmi)
        meaning = [
            f"\"min c'x + {lmi.constant!r} is the optimum of (20)",
            '"N = k (sum Fi xi - F0)[1:t, 1:t] in block 1',
        ]
    t = problem.t
    m = problem.n_classes
    sizes = f"t = {t}, r = {order - t - m}, m = {m}, k = {problem.k}"
    header = [
        f'"cvx2 {title}, version {FORMAT_VERSION}: {sizes}',
        *meaning,
        f"{len(b)} = mDIM",
        "2 = nBLOCK",
        f"{order} {-nonnegative}",
        " ".join(map(str, b)),
    ]
    with atomic_write(path) as stream:
        stream.write(("\n".join(header) + "\n").encode())
        for number, entries in enumerate(matrices):
            lines = (f"{number} {block} {i + 1} {j + 1} {x!r}\n" for block, i, j, x in entries)
            stream.write("".join(lines).encode())


class ConicForm(NamedTuple):
    """Minimise c'x subject to Ax = b. The optimal value is that of (20).

    x is a PSD matrix of this `order`, row by row, and then `nonnegative` numbers. N is k times the
    leading t x t part of that matrix.
    """

    A: Sparse  #: The matrix of the equality constraints.
    b: Array  #: Their right sides.
    c: Array  #: The cost of each entry of x.
    order: int  #: The number of rows of the PSD matrix.
    nonnegative: int  #: How many nonnegative numbers follow that matrix in x.

    def blocks(self, x: Array) -> tuple[Array, Array]:
        """Split x into its matrix and its nonnegative numbers.

        Parameters
        ----------
        x : array
            A value of the SDP's variable, such as a solver's answer.
        """
        n = self.order
        return x[: n * n].reshape(n, n), x[n * n :]


def conic_form(problem: Problem) -> ConicForm:
    """Return the SDP that `write_problem` exports, as arrays, and as a minimisation.

    Parameters
    ----------
    problem : Problem
        An instance of problem (20) with the hinge loss.
    """
    order, nonnegative, b, matrices = _sdp(problem)
    flat = (x for number, entries in enumerate(matrices) for e in entries for x in (number, *e))
    *places, values = np.fromiter(flat, float).reshape(-1, 5).T
    number, block, i, j = np.array(places, dtype=int)
    mirrored = i != j
    columns = np.where(block == 1, i * order + j, order**2 + i), (j * order + i)[mirrored]
    index = np.append(number, number[mirrored]), np.concatenate(columns)
    shape = len(b) + 1, order**2 + nonnegative
    F = sparse.csr_array((np.append(values, values[mirrored]), index), shape)
    return ConicForm(F[1:], np.array(b, dtype=float), -F[:1].toarray()[0], order, nonnegative)


class LmiForm(NamedTuple):
    """Minimise c'v + `constant` such that `offset` + Bv is an x in the cone of `ConicForm`.

    v is the upper triangle of G, row by row and without its first t ones, and then the losses.
    """

    B: Sparse  #: The change in x for a unit of each variable.
    offset: Array  #: The value of x at v = 0.
    c: Array  #: The cost of each variable.
    constant: float  #: What is added to the cost. It is 0 unless there is a prior.
    order: int  #: The number of rows of the PSD matrix.
    nonnegative: int  #: How many nonnegative numbers follow that matrix in x.


def lmi_form(problem: Problem) -> LmiForm:
    """Return the SDP that `write_problem` exports with `form="lmi"`, as arrays.

    Parameters
    ----------
    problem : Problem
        An instance of problem (20) with the hinge loss.
    """
    A, b, c, n, nonnegative = conic_form(problem)
    t = problem.t
    i, j = np.triu_indices(n)
    free = (i != j) | (i >= t)
    i = i[free]
    j = j[free]
    size = n * n + t + len(problem.labelled)  # of x without its slacks
    losses = np.arange(n * n, size)
    identity = sparse.eye_array(size, format="csc")
    upper, lower = (identity[:, np.append(k, losses)] for k in (i * n + j, j * n + i))
    spread = upper.maximum(lower)
    ones = np.zeros(size)
    inequalities = A[t:, :size]
    ones[: t * (n + 1) : n + 1] = 1.0
    B = sparse.vstack([spread, inequalities @ spread], "csr")
    offset = np.append(ones, inequalities @ ones - b[t:])
    return LmiForm(B, offset, c @ B, float(c @ offset), n, nonnegative)


def _lmi_matrices(lmi: LmiForm) -> Iterator[_Entries]:
    F = sparse.vstack([sparse.csr_array(-lmi.offset[None]), lmi.B.T], "csr")
    n = lmi.order
    for start, end in pairwise(F.indptr):
        found = zip(F.indices[start:end].tolist(), F.data[start:end].tolist(), strict=True)
        yield [
            (1, k // n, k % n, x) if k < n * n else (2, k - n * n, k - n * n, x)
            for k, x in found
            if x and (k >= n * n or k // n <= k % n)
        ]


def _sdp(problem: Problem) -> tuple[int, int, list[float], Iterator[_Entries]]:
    """The orders of the two blocks, the right sides, and F0, F1, ..."""
    if not isinstance(problem, Problem):
        raise InputError(f"a {type(problem).__name__} has no SDPA form; use .npz, .mat or .json")
    if not problem.second_loss.has_linear_sdp:
        raise InputError(
            f'loss="{problem.loss}" makes no linear SDP; use .npz, .mat or .json, or the hinge'
        )
    t = problem.t
    l = len(problem.labelled)
    m = problem.n_classes
    _require_small(problem, 0)  # before any factorisation
    R = factor(problem.data, problem.a).R
    _require_small(problem, R.shape[1])
    r = R.shape[1]
    rows = _constraint_count(problem)
    ones = t + l * (m - 1)
    cost = [(1, t + q, t + q, -problem.a / 2) for q in range(r)]
    cost += [(1, t + r + c, t + r + c, -problem.gamma * problem.b / 2) for c in range(m)]
    upper = sparse.triu(problem.prior.taken_from(sparse.csr_array((t, t)))[0], format="coo")
    cost += zip(repeat(1), upper.row.tolist(), upper.col.tolist(), upper.data.tolist())
    weights = np.append(problem.f, problem.gamma * problem.w).tolist()
    cost += [(2, j, j, -weight) for j, weight in enumerate(weights) if weight]
    matrices = chain([cost], _constraints(problem, dense(R)))
    return t + r + m, l + rows, [*[1] * ones, *[0] * (rows - ones)], matrices


def _constraint_count(problem: Problem) -> int:
    t = problem.t
    return t + len(problem.labelled) * (problem.n_classes - 1) + 3 * t * (t - 1) // 2


def _require_small(problem: Problem, r: int) -> None:
    entries = 2 * r * problem.t**2 + 4 * _constraint_count(problem)
    limits.require(entries, "lines of an SDP", limits.SDPA_LINES, "use fewer points or features")


def _constraints(problem: Problem, R: Array) -> Iterator[_Entries]:
    """Yield each Fi. An entry off the diagonal stands for its mirror image too, so it is halved."""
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
