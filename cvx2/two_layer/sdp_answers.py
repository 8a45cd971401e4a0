"""A full answer to the exported SDP in either form, as CSDP, DSDP or SDPA writes it."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cvx2.core.errors import InputError
from cvx2.core.files import PathLike
from cvx2.numerics.arrays import Array
from cvx2.two_layer.problem import Problem
from cvx2.two_layer.sdp import ConicForm, conic_form, lmi_form
from cvx2.two_layer.terms import Dual

_NUMBER = re.compile(r"[-+]?(?:\d[\d.]*(?:e[-+]?\d+)?|nan|inf)", re.IGNORECASE)
# The phases in which SDPA claims that there is no optimum. Its noINFO claims nothing.
_NO_OPTIMUM = dict.fromkeys(("pdINF", "pFEAS_dINF", "pINF_dFEAS"), "infeasible")
_NO_OPTIMUM |= dict.fromkeys(("pUNBD", "dUNBD"), "unbounded")


class SdpAnswer(NamedTuple):
    """A solution in the terms of `ConicForm`, with A'y + z = c, and x and z in the cone."""

    x: Array
    y: Array
    z: Array


def read(path: PathLike, problem: Problem) -> dict[str, Any]:
    """Read N and the file's claims about it, and compute the six DIMACS errors."""
    text = Path(path).read_text(encoding="utf-8-sig", errors="replace")
    form = conic_form(problem)
    by_sdpa = "phase.value" in text or "yMat" in text
    # The length of the solver's vector tells the two forms apart, or else the residuals do.
    lengths = len(form.b), len(lmi_form(problem).c)
    vector, slack, matrix = (
        _sdpa(text, form, lengths) if by_sdpa else _csdp(text, form, problem.t, lengths)
    )
    if not all(np.isfinite(part).all() for part in (vector, slack, matrix)):
        raise InputError("it holds NaN or infinity; the solver may have diverged or failed")
    readings = SdpAnswer(matrix, -vector, slack), _completed(form, problem.t, slack, matrix)
    answer = min(
        (each for each, length in zip(readings, lengths, strict=True) if length == len(vector)),
        key=lambda each: max(dimacs_errors(form, each)[:4]),
    )
    fields = _sdpa_claims(text, form, problem.t, lmi=answer is readings[1]) if by_sdpa else {}
    return {
        "N": problem.k * form.blocks(answer.x)[0][: problem.t, : problem.t],
        "objective": float(form.c @ answer.x),
        "dual": _multipliers(problem, answer.y),
        "dimacs": dimacs_errors(form, answer),
    } | fields


def _completed(form: ConicForm, t: int, x: Array, z: Array) -> SdpAnswer:
    """Add y. An inequality's y is its slack's z, and the others make G's diagonal stationary."""
    y = np.append(np.zeros(t), z[t - len(form.b) :])
    y[:t] = form.blocks(form.c - form.A.T @ y - z)[0].diagonal()[:t]
    return SdpAnswer(x, y, z)


def dimacs_errors(form: ConicForm, answer: SdpAnswer) -> tuple[float, ...]:
    """Primal residual and cone, dual residual and cone, duality gap, and complementarity.

    The dual residual's size is the sum of its blocks' norms, as in CSDP.
    """
    A, b, c = form[:3]
    x, y, z = answer

    def outside(vector: Array) -> float:
        square, diagonal = form.blocks(vector)
        return max(0.0, -np.linalg.eigvalsh(square)[0], -diagonal.min())

    primal = 1 + np.abs(b).max()
    dual = 1 + np.abs(c).max()
    both = 1 + abs(c @ x) + abs(b @ y)
    errors = (
        (np.linalg.norm(A @ x - b) / primal, outside(x) / primal),
        (sum(map(np.linalg.norm, form.blocks(A.T @ y + z - c))) / dual, outside(z) / dual),
        ((c @ x - b @ y) / both, x @ z / both),
    )
    return tuple(map(float, np.ravel(errors)))


def _multipliers(problem: Problem, y: Array) -> Dual:
    """The constraints stand in the order diagonal, class margins, first-layer margins, pairs."""
    t = problem.t
    wrong = problem.Y == 0
    diagonal, classes, margins, pairs = np.split(y, np.cumsum([t, wrong.sum(), t * (t - 1)]))
    Omega = np.zeros((t, t))
    Lambda = np.zeros(wrong.shape)
    P = np.zeros((t, t))
    Omega[~np.eye(t, dtype=bool)] = margins
    Lambda[wrong] = classes / problem.gamma
    for M, weights in ((Omega, problem.f), (Lambda, problem.w)):
        M *= np.divide(1, weights, out=0 * weights, where=weights > 0)[:, None]
    P[np.tril_indices(t, -1)] = pairs / 2
    Omega += np.diag(1 - Omega.sum(axis=1))
    Lambda += problem.Y * (1 - Lambda.sum(axis=1, keepdims=True))
    return Dual(Omega, Lambda, P + P.T, problem.level.mid - diagonal)


def _csdp(text: str, form: ConicForm, t: int, lengths: tuple[int, int]) -> tuple[Array, ...]:
    """The first line is its y. Each other is `matrix block row column value`: 1 is Z, 2 is X."""
    first, *others = text.strip().splitlines() or [""]
    y = first.split()
    if len(y) not in lengths:
        raise InputError(
            f"its first line has {len(y)} numbers, and this problem's export has {lengths[0]} "
            f"constraints ({lengths[1]} as an LMI); pass the solution file that the solver wrote "
            "for that export"
        )
    lines = np.loadtxt(others, ndmin=2) if others else np.empty((0, 5))
    # The losses come first in that block, so a file that has a slack has all of the objective.
    losses = form.nonnegative - len(form.b) + t
    if lines.shape[1] != 5 or not (lines[:, :3] >= [2, 2, losses + 1]).all(axis=1).any():
        raise InputError("it ends before the last entries of X; run the solver again")
    n = form.order
    places = lines[:, 2:4]
    sizes = np.where(lines[:, 1:2] == 1, n, form.nonnegative)
    if not ((places >= 1) & (places <= sizes) & (places == np.round(places))).all():
        raise InputError("a row or column number in it is not a positive integer within its block")
    matrix, block, i, j = lines[:, :4].astype(int).T - 1
    zx = np.zeros((2, len(form.c)))
    for row, column in ((i, j), (j, i)):
        zx[matrix, np.where(block == 0, row * n + column, n * n + row)] = lines[:, 4]
    return np.array(y, dtype=float), *zx


def _printed(text: str, name: str) -> list[str]:
    found = re.search(rf"^{name} =\s*(\{{[^=]*\}})", text, re.MULTILINE)
    return _NUMBER.findall(found[1]) if found else []


def _sdpa(text: str, form: ConicForm, lengths: tuple[int, int]) -> Iterator[Array]:
    """SDPA's xVec, xMat and yMat are CSDP's y, Z and X, each printed in full."""
    for name, sizes in (("xVec", lengths), ("xMat", [len(form.c)]), ("yMat", [len(form.c)])):
        words = _printed(text, name)
        if len(words) not in sizes:
            raise InputError(
                f"its {name} has {len(words)} numbers, and this problem's export needs "
                f"{' or '.join(map(str, sizes))}; pass SDPA's whole output for that export, with "
                "nothing set to NOPRINT"
            )
        yield np.array(words, dtype=float)


def _sdpa_claims(text: str, form: ConicForm, t: int, *, lmi: bool) -> dict[str, Any]:
    words = _printed(text, "xMat" if lmi else "yMat")
    mantissas = (word.lower().partition("e")[0] for word in words)
    fields: dict[str, Any] = {"digits": max(sum(map(str.isdigit, m)) for m in mantissas)}
    found = re.search(rf"^objVal{'Primal' if lmi else 'Dual'}\s*=\s*(\S+)", text, re.MULTILINE)
    if found:
        constant = form.blocks(form.c)[0].diagonal()[:t].sum()
        fields["objective"] = float(found[1]) + constant if lmi else -float(found[1])
    found = re.search(r"^phase\.value\s*=\s*(\S+)", text, re.MULTILINE)
    if found:
        word = _NO_OPTIMUM.get(found[1])
        fields["status"] = f"{found[1]} ({word})" if word else found[1]
    return fields
