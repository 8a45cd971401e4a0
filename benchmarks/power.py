"""How many wrong solvers the default suite catches: python -m benchmarks.power

A case's power against a wrong solver is the proved error of that solver's N on it. The suite
catches the solver if some case's power is above 1e-3.
"""

import argparse
from fnmatch import fnmatchcase

from benchmarks.common import print_header, print_row
from benchmarks.wrong_solvers import WRONG_SOLVERS, Solver
from cvx2.checking.verdict import Tolerances
from cvx2.testing.cases import Case, Suite
from cvx2.testing.running import Runner

TOLERANCES = Tolerances.of(Suite.tol, Suite.feas_tol)


def power(case: Case, solver: Solver) -> float:
    """The proved error, or 0 if the case does not fail. A crash shows no power."""
    trial = Runner(solver, TOLERANCES).run(case)
    return trial.severity if trial.verdict is not None and trial.verdict.wrong else 0.0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("solvers", nargs="*", default=["*"], help="patterns, as in 'X clipped*'")
    parser.add_argument("--cases", nargs="+", default=[], help="patterns, as in 'library/*'")
    parser.add_argument("--options", nargs="+", default=[], help="further groups, such as units")
    args = parser.parse_args()
    cases = Suite(cases=args.cases, options=args.options).chosen()
    names = [name for name in WRONG_SOLVERS if any(fnmatchcase(name, x) for x in args.solvers)]
    caught = 0
    print_header("Wrong solver", "Cases failed", "Largest error", "In")
    for name in names:
        powers = {case.name: power(case, WRONG_SOLVERS[name]) for case in cases}
        failed = sum(value > 0 for value in powers.values())
        top = max(powers, key=powers.__getitem__)
        caught += failed > 0
        print_row(name, f"{failed} of {len(cases)}", f"{powers[top]:.1e}", top if failed else "")
    print(f"\n{caught} of {len(names)} wrong solvers are caught")


if __name__ == "__main__":
    main()
