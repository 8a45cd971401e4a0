"""Algorithm 1 of the paper: ADMM on the split N = M, where N is PSD and M >= 0.

In units of k, with rho = k^2/mu and P = k Gamma, the augmented Lagrangian (21) is

    G(N) = F(N) + |P + rho (M - N)|^2/(2 rho)        plus a term that N and M do not change

Here N = HH', and Z = [H; W; V] also holds the weights. The rows of H have length 1, so N always
has the right diagonal, and only N >= 0 is left to the split. G is a `Lagrangian`, and holds M and
the multipliers. `first_order.run.AdmmRun` drives this loop, and certifies its iterates.
"""

from collections.abc import Callable, Iterator

from cvx2.fast import boosting, settings
from cvx2.fast.boosting import Effort, Searched
from cvx2.fast.first_order.lagrangian import Lagrangian
from cvx2.numerics.arrays import Array, Sparse
from cvx2.numerics.spectral import truncate_rank


def iterations(G: Lagrangian, Z: Array, effort: Callable[[], Effort]) -> Iterator[Array]:
    """Algorithm 1, which yields Z after each iteration.

    Line 1 is the caller's: the start comes from `first_order.start`, and is not M = I. So is
    stopping, for which the paper has no rule. `effort()` says how hard to work on each line 3.
    """
    while True:  # line 2
        found = n_step(G, Z, effort())  # line 3
        Q = m_step(G, found.mean)  # line 4
        multiplier_step(G, Q)  # line 5
        yield found.mean  # line 6
        Z = found.end


def n_step(G: Lagrangian, Z: Array, effort: Effort) -> Searched:
    """Line 3: minimise G over PSD N, by Algorithm 2.

    The paper starts Algorithm 2 from N = 0 and runs it to the end. We take one pass of its loop
    from the last iterate, and then drop the columns that have shrunk to nothing.
    """
    found = next(boosting.passes(G, Z.astype(effort.precision), effort))
    cut = settings.TRUNCATION * effort.tolerance_scale
    return Searched(*(G.normalised(truncate_rank(G.normalised(each), G.t, cut)) for each in found))


def m_step(G: Lagrangian, Z: Array) -> Sparse:
    """Line 4: the best M is max(N - P/rho, 0).

    That dense matrix is never formed. It equals N + (Q - P)/rho for Q = max(P - rho N, 0), which
    is sparse and is returned. With method="admm", the next line 3 holds M fixed, as printed. The
    default minimises over N and M together, and so needs to remember no M.
    """
    G(Z)  # G keeps the maximisers at the point that it last saw, and they must be Z's
    return G.split.minimise_over_m(Z[: G.t])


def multiplier_step(G: Lagrangian, Q: Sparse) -> None:
    """Line 5: P becomes P + rho (M - N), which is Q.

    The paper has only this multiplier. We smooth each max in F about multipliers of its own,
    Omega and Lambda, and they take the same kind of step.
    """
    G.split.P = Q
    G.loss.update_multipliers()
