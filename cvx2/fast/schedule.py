from typing import NamedTuple
from cvx2.status import Status
from cvx2.fast import start, multipliers, interior
from cvx2.fast import admm as paper
class Ending(NamedTuple):
    status: Status
    advice: str | None = None
def _start(best, earlier, rng):
    return start.cold_start(best.problem, rng) if earlier is None else start.warm_start(best.problem, earlier)
def admm(best, earlier, rng, max_memory):
    for i, _ in enumerate(paper.rounds(best, _start(best, earlier, rng))):
        if best.record("admm") or i > 1000:
            return Ending(Status.ITERATION_LIMIT)
def auto(best, earlier, rng, max_memory):
    it, t = None, best.problem.t
    if t > 20:
        for i, it in enumerate(multipliers.rounds(best, _start(best, earlier, rng), rng)):
            if best.record("multipliers") or i > 500:
                return Ending(Status.ITERATION_LIMIT)
            if t <= 500 and i >= 10 and (best.monitor.tol < 1e-2 or i > 100):
                break
    for i, _ in enumerate(interior.iterations(best, it)):
        if best.record("interior") or i > 80:
            break
    return Ending(Status.STALLED)
