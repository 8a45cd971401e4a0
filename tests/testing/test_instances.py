"""The instance library. No stored number is trusted."""

import pytest

from cvx2 import InputError, Solution, fast
from cvx2.testing import instances
from cvx2.testing.instances.__main__ import main


@pytest.mark.parametrize("name", instances.names(model=None))
def test_the_stored_certificate_holds(name):
    instance = instances.load(name)
    stored, optimum = instance.problem, instance.solution.recheck()
    assert optimum == instance.optimum and optimum.gap <= 1e-7
    claimed = instance.solution.lower_bound, instance.solution.objective
    assert claimed == pytest.approx((optimum.lower, optimum.upper), rel=1e-9)
    assert name.endswith(f"-{stored.t}") and stored.model == instances.INDEX[name]["model"]


def test_the_library_runs_from_4_to_200_points_and_is_small_on_disk():
    sizes = [int(name.split("-")[-1]) for name in instances.names()]
    assert len(sizes) == 56 and sizes == sorted(sizes) and (sizes[0], sizes[-1]) == (4, 200)
    files = list(instances.FOLDER.glob("*.npz"))
    assert {path.stem for path in files} == set(instances.names(model=None))
    assert sum(path.stat().st_size for path in files) < 1.1e6


@pytest.mark.parametrize(
    "name", [name for name, e in instances.INDEX.items() if "binds" in e["note"]]
)
def test_nonnegativity_binds_where_the_note_says_so(name):
    instance = instances.load(name)
    assert fast.solve_relaxed(instance.problem, tol=1e-2).objective < 0.99 * instance.optimum.lower


def test_one_command_makes_them_again(tmp_path, capsys):
    assert main(["xor-4", "binding-8", "--out", str(tmp_path)]) == 0
    assert "binding-8" in capsys.readouterr().out
    again = Solution.load(tmp_path / "binding-8.npz").recheck()
    assert again.upper == pytest.approx(instances.load("binding-8").optimum.upper, rel=1e-7)


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(InputError, match="choose from xor-4, "):
        instances.load("xor")
