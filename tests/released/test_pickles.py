"""Estimators that were pickled under each release load whole, and predict the same."""

import gzip
import pickle

import numpy as np
import pytest
from sklearn.base import clone

import cvx2
from tests.released import record

SAVED = {
    f"{path.name.split('.')[0]}: {name}": entry
    for path in sorted(record.FIXTURES.glob("estimators-*.pkl.gz"))
    for name, entry in pickle.loads(gzip.decompress(path.read_bytes())).items()
}
pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.InconsistentVersionWarning", "ignore:X does not have valid feature"
)


def test_every_estimator_is_among_them():
    assert len({type(pickle.loads(entry)[0]) for entry in SAVED.values()}) >= 23


@pytest.mark.parametrize("name", SAVED)
def test_it_predicts_the_same_and_its_certificate_still_holds(name):
    model, new, expected = pickle.loads(SAVED[name])
    for each in (model, pickle.loads(pickle.dumps(model))):
        found = record.outputs(each, new)
        for key, value in expected.items():
            if np.asarray(value).dtype.kind in "OU":
                np.testing.assert_array_equal(found[key], value)
            else:
                np.testing.assert_allclose(found[key], value, rtol=1e-9, atol=1e-12)
    assert repr(clone(model)) == repr(model)
    if (solution := getattr(model, "solution_", None)) is not None:
        again = solution.recheck()
        assert (again.lower, again.upper) == pytest.approx(
            (solution.lower_bound, solution.objective), rel=1e-6, abs=1e-9
        )
        assert isinstance(solution, cvx2.Solution)
        anew = cvx2.solve(solution.problem)
        assert anew.lower_bound <= again.upper and again.lower <= anew.objective
    if hasattr(model, "round") and solution is not None and not solution.problem.options:
        assert model.round().objective_ >= solution.lower_bound
