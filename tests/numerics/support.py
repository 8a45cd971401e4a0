"""Strategies and exact arithmetic that the tests of soundness share."""

from decimal import Decimal, localcontext
from fractions import Fraction

import numpy as np
from hypothesis import strategies as st
from scipy import sparse

from tests.soak.regimes import REGIMES

seeds = st.integers(0, 2**32 - 1)
generators = seeds.map(np.random.default_rng)
scalings = st.sampled_from(REGIMES)
noise_levels = st.sampled_from([0.0, 1e-15, 1e-9, 1e-3, 1.0, 1e6])


def shaken(part, size, rng):
    """A witness with relative noise of this size, and absolute noise in a few entries."""
    part = part.toarray() if sparse.issparse(part) else part
    relative, absolute = size * rng.standard_normal((2, *part.shape))
    return part * (1 + relative) + absolute * (rng.random(part.shape) < 0.1)


def is_psd(Z):
    """By exact elimination, which shares nothing with the product's own arguments."""
    while len(Z):
        if Z[0, 0] < 0 or (Z[0, 0] == 0 and Z[0].any()):
            return False
        Z = Z[1:, 1:] - (np.outer(Z[1:, 0], Z[0, 1:]) / Z[0, 0] if Z[0, 0] else 0)
    return True


def _to_100_digits(name):
    def function(x):
        with localcontext(prec=100, Emin=-1000):
            return Fraction(getattr(Decimal(x.numerator) / x.denominator, name)())

    return np.frompyfunc(function, 1, 1)


log, exp = _to_100_digits("ln"), _to_100_digits("exp")


def log_sum_exp(Z):
    top = Z.max(axis=1)
    return top + log(exp(Z - top[:, None]).sum(axis=1))


def entropy(P):
    return -(P[P > 0] * log(P[P > 0])).sum()
