"""`admm_iterates` against the boxes of Algorithm 1."""

from itertools import islice, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cvx2 import InputError, NotCertifiedWarning, fast
from cvx2.testing import instances
from cvx2.testing.strategies import problems
from tests.two_layer.support import assert_overlap

BEYOND_ADMM = ["large-X-7", "mixed-scales-9"]  # their entries reach 1e6
BINDING = instances.load("binding-8").problem


def assert_lines_4_and_5(problem, seen):
    for old, new in pairwise(seen):
        M = np.maximum(new.N - new.mu * old.Gamma, 0)
        np.fill_diagonal(M, problem.k)
        np.testing.assert_allclose(new.M, M, atol=1e-9)
        np.testing.assert_allclose(new.mu * (new.Gamma - old.Gamma), M - new.N, atol=1e-9)
        assert new.primal_residual == pytest.approx(np.linalg.norm(new.N - M), abs=1e-9)
        assert new.mu * new.dual_residual == pytest.approx(np.linalg.norm(M - old.M), abs=1e-9)


@given(problems(), st.sampled_from([None, 0.3, 20.0]))
def test_m_and_gamma_follow_from_n_as_printed(problem, mu):
    seen = list(islice(fast.admm_iterates(problem, mu), 6))
    assert_lines_4_and_5(problem, seen)
    assert mu is None or [row.mu for row in seen] == pytest.approx([mu] * len(seen))


@pytest.mark.parametrize(("k", "mu"), [(1, None), (1, 2.0), (3, 10.0)])
def test_the_copies_differ_at_first_and_meet_at_the_optimum(k, mu):
    problem = BINDING.replace(k=k)
    seen, truth = list(fast.admm_iterates(problem, mu, tol=1e-5)), fast.solve(problem, tol=1e-8)
    assert_lines_4_and_5(problem, seen)
    assert min(row.N.min() for row in seen) < -0.01 and seen[-1].Gamma.max() > 1e-3
    assert seen[-1].primal_residual < 1e-3 and seen[-1].rank >= truth.rank
    assert abs(seen[-1].eigenvalue) < 0.01 * seen[0].eigenvalue
    assert all(r.lower_bound <= truth.objective and truth.lower_bound <= r.objective for r in seen)
    assert seen[-1].objective == pytest.approx(truth.objective, rel=1e-5)


def test_a_bad_mu_is_refused_before_the_first_iterate():
    with pytest.raises(InputError, match="mu"):
        fast.admm_iterates(BINDING, mu=0)


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(set(instances.names()) - set(BEYOND_ADMM)))
def test_admm_gives_three_digits_on_the_library(name):
    assert fast.solve(instances.load(name).problem, method="admm").status == "optimal"


@pytest.mark.slow
@pytest.mark.parametrize("name", BEYOND_ADMM)
def test_on_huge_entries_it_names_the_scale_and_the_default_method_certifies(name):
    problem = instances.load(name).problem
    with pytest.warns(NotCertifiedWarning, match="ill_scaled"):
        rough = fast.solve(problem, method="admm")
    assert_overlap(rough, fast.solve(problem, tol=1e-6))
